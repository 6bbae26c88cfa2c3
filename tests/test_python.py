"""`import naf`, as an analyst uses it in a notebook."""

import ast
import inspect
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from scipy.special import logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import naf
from naf.detector.scoring import Detector
from tests.helpers import ROOT, loans

SCHEMA = {"label": "outcome", "group": {"column": "age", "at_least": 50}, "audit": ["channel"]}
OLD, NEW = (loans(900, seed).rename(columns={"fraud": "outcome"}) for seed in (0, 1))


def as_file(table, folder):
    table.to_csv(path := folder / f"{table.amount.sum()}.csv", index=False)
    return path


FORMS = {
    "path": lambda table, folder: str(as_file(table, folder)),
    "polars": lambda table, folder: pl.from_pandas(table).with_columns(
        pl.col("channel").cast(pl.Categorical), pl.col("applied").str.to_date()
    ),
    "arrow": lambda table, folder: pa.Table.from_pandas(table),
    "records": lambda table, folder: table.to_dict("records"),
    "Table": lambda table, folder: naf.read_table(table, SCHEMA),
    "Table of a file": lambda table, folder: naf.read_table(as_file(table, folder), SCHEMA),
}


def results(old, new):
    detector = naf.train(old, "nafnet-plus", schema=SCHEMA, epochs=0)
    return {
        "scores": detector.score(new, reasons=1).reset_index(drop=True).astype(object),
        "effects": detector.effects(new).importance.to_frame(),
        "metrics": naf.evaluate(detector, new).metrics,
        "choices": naf.thresholds(detector, new).table,
        "update": naf.update(detector, new)[1].metrics,
        "comparison": naf.compare(old, "logistic", SCHEMA).table.drop(columns="seconds"),
    }


@pytest.fixture(scope="module")
def from_pandas():
    return results(OLD, NEW)


@pytest.fixture(scope="module")
def detector():
    return naf.train(OLD, "logistic", schema=SCHEMA)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_gives_the_same_results(form, from_pandas, tmp_path):
    for name, result in results(FORMS[form](OLD, tmp_path), FORMS[form](NEW, tmp_path)).items():
        pd.testing.assert_frame_equal(result, from_pandas[name], obj=name)


def test_a_table_stays_as_it_was_read(detector, tmp_path):
    frame = NEW.copy()
    path = as_file(frame, tmp_path)
    table = naf.read_table(frame, SCHEMA)
    of_a_file = naf.read_table(path, SCHEMA)
    frame.loc[:, "amount"] = 1.0
    assert detector.score(table).equals(detector.score(NEW))
    frame.to_csv(path, index=False)
    with pytest.raises(naf.NafError, match="has changed since it was read"):
        detector.score(of_a_file)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda detector: naf.train(np.zeros((9, 2))), "not ndarray"),
        (lambda detector: naf.train(None), "not NoneType"),
        (lambda detector: naf.train(OLD), "Name it with label=..."),
        (lambda detector: naf.train(OLD, schema=["outcome"]), "The schema"),
        (lambda detector: naf.train(OLD, schema={"lable": "outcome"}), "Did you mean 'label'?"),
        (lambda detector: naf.train(OLD, label="outcome", tres=3), "Did you mean 'trees'?"),
        (lambda detector: naf.train(OLD, label="outcome", seed="one"), "seed must be a whole number"),
        (lambda detector: naf.train(OLD, GaussianNB, label="outcome"), "with its brackets"),
        (lambda detector: naf.train(OLD, LinearRegression(), label="outcome"), "classifier"),
        (
            lambda detector: naf.train(
                OLD, KNeighborsClassifier(weights=lambda distance: 1 / (1 + distance)), label="outcome"
            ),
            "saveable=False",
        ),
        (lambda detector: naf.train(OLD, "svm", fairness="reweighting", schema=SCHEMA), "Use fairness='thresholds'"),
        (lambda detector: naf.compare(OLD, [], SCHEMA), "at least one model"),
        (lambda detector: naf.evaluate(NEW, detector), "Expected a detector"),
        (lambda detector: naf.update("model", NEW), "naf.load"),
        (lambda detector: naf.save("model", detector), "Expected a detector"),
        (lambda detector: naf.evaluate(detector, NEW, tim="applied"), "Did you mean 'time'?"),
        (lambda detector: detector.score(NEW.assign(amount=np.nan)), "force=True"),
        (lambda detector: detector.score(NEW, reasons="3"), "whole number"),
        (lambda detector: naf.write_report(detector, NEW, "report.html"), "not DataFrame"),
        (lambda detector: naf.load(None), "Expected the path"),
        (lambda detector: detector.score({}), "is empty"),
        (lambda detector: detector.explain(NEW), "one application"),
        (lambda detector: detector.effects().plot(["amout"]), "Did you mean 'amount'?"),
        (lambda detector: detector.effects().plot([]), "at least one feature"),
    ],
)
def test_bad_input_is_worded_for_python(detector, call, cause):
    with pytest.raises(naf.NafError) as stop:
        call(detector)
    assert cause in str(stop.value) and "--" not in str(stop.value)


def test_results_show_as_a_short_table_and_a_plot(detector):
    import matplotlib as mpl

    style = dict(mpl.rcParams)
    evaluation = naf.evaluate(detector, NEW)
    shown = [naf.read_table(OLD, SCHEMA), detector, detector.effects(), detector.explain(NEW.iloc[0]), evaluation]
    shown += [evaluation.audit, naf.thresholds(detector, NEW), naf.compare(OLD, "logistic", SCHEMA)]
    for result in shown:
        assert 2 < len(repr(result).splitlines()) < 30 and result._repr_html_().count("<img") == 1
    assert dict(mpl.rcParams) == style


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/saved_models/format-1/*/")), ids=lambda path: path.name)
def test_any_model_shows_what_it_learned(folder):
    detector = naf.load(folder)
    table = loans(10, seed=1)
    amount = detector.effects(table).curves.query("feature == 'amount'")
    scored = [
        logit(detector.probability(table.assign(amount=value))).mean() for value in amount.value.iloc[[0, -2, -1]]
    ]
    assert np.allclose(np.diff(amount.effect.iloc[[0, -2, -1]]), np.diff(scored), atol=1e-4) and np.ptp(scored) > 0


@pytest.mark.parametrize(
    "estimator",
    [
        LGBMClassifier(n_estimators=10, verbose=-1),
        CalibratedClassifierCV(GaussianNB()),
        make_pipeline(
            make_column_transformer(
                (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder=SimpleImputer()
            ),
            LogisticRegression(solver="liblinear"),
        ),
    ],
    ids=["LightGBM", "calibrated", "pipeline"],
)
def test_a_users_estimator_is_a_detector(estimator, tmp_path):
    naf.save(trained := naf.train(OLD, estimator, label="outcome"), tmp_path / "model")
    assert naf.load(tmp_path / "model").score(NEW, reasons=1).equals(trained.score(NEW, reasons=1))
    assert naf.evaluate(trained, NEW).metrics.roc_auc["all"] > 0.7 and not hasattr(estimator, "classes_")


@pytest.mark.parametrize(("model", "settings"), [("stack", {"trees": 20}), ("nafnet-plus", {})])
def test_reweighting_evens_out_false_alarms_and_an_update_keeps_that(model, settings):
    schema = {"group": {"column": "age", "at_least": 50}}
    later = loans(8_000, seed=2)
    plain, even = (
        naf.train(loans(3_000), model, fairness=method, schema=schema, epochs=0, **settings)
        for method in (None, "reweighting")
    )
    updated = naf.update(even, loans(6_000, seed=1))[0]
    gaps = [abs(np.log(naf.evaluate(version, later).metrics.fpr_ratio["all"])) for version in (plain, even, updated)]
    assert max(gaps[1:]) < gaps[0] / 2


def documented_calls():
    """The calls in the first column of the table in docs/python.md, such as "naf.evaluate(detector, table)"."""
    first_cells = re.findall(r"(?m)^\| (`(?:naf|detector)\..*?) \|", (ROOT / "docs/python.md").read_text())
    return [call for cell in first_cells for call in re.findall(r"`((?:naf|detector)\.\w+\(.*?\))`", cell)]


def public_function(name):
    """The function behind a name such as "naf.train" or "detector.score"."""
    owner, attribute = name.split(".")
    return getattr(naf if owner == "naf" else Detector, attribute)


def parameters_of(name):
    parameters = inspect.signature(public_function(name)).parameters
    return [parameter for parameter in parameters.values() if parameter.name != "self"]


FUNCTIONS = [f"naf.{name}" for name in dir(naf) if inspect.isfunction(getattr(naf, name))]
METHODS = ["detector.score", "detector.explain", "detector.effects"]


def test_the_docs_show_a_call_of_every_public_function():
    assert {call.split("(")[0] for call in documented_calls()} >= {*FUNCTIONS, *METHODS}


@pytest.mark.parametrize("text", documented_calls())
def test_a_documented_call_works_by_position_and_by_name(text):
    call = ast.parse(text, mode="eval").body
    parameters = parameters_of(ast.unparse(call.func))
    signature = inspect.Signature(parameters)
    positional = [ast.unparse(argument) for argument in call.args]
    keywords = {keyword.arg: None for keyword in call.keywords if keyword.arg}

    by_position = signature.bind(*positional, **keywords).arguments
    names = list(by_position)[: len(positional)]
    for name, argument in zip(names, call.args):
        if isinstance(argument, ast.Name):  # and not a value such as "report.html"
            assert argument.id == name
    assert signature.bind(**dict(zip(names, positional)), **keywords).arguments == by_position
    # `**roles` and `**settings` would bind any keyword at all.
    assert set(keywords) <= {parameter.name for parameter in parameters}


@pytest.mark.parametrize("name", FUNCTIONS + METHODS)
def test_functions_that_take_a_table_share_their_order(name):
    order = ["detector", "out", "table", "application", "model", "models", "on", "history", "schema"]
    parameters = parameters_of(name)
    assert "source" not in [parameter.name for parameter in parameters]
    positional = [parameter.name for parameter in parameters if parameter.kind == parameter.POSITIONAL_OR_KEYWORD]
    if {"table", "application"} & set(positional):
        assert positional == [argument for argument in order if argument in positional]
        assert positional[-1] == "schema"


@pytest.mark.parametrize("name", FUNCTIONS + METHODS)
def test_a_docstring_names_every_parameter(name):
    docstring = inspect.getdoc(public_function(name))
    section = re.search(r"(?s)\nParameters\n-+\n(.*?)(\n\w+\n-+\n|$)", docstring)
    assert section, "There is no section Parameters."
    headings = re.findall(r"(?m)^([*\w][*\w, ]*?)(?: :.*)?$", section[1])  # such as "fpr, capacity : float"
    described = [word for heading in headings for word in re.findall(r"\w+", heading)]
    assert sorted(described) == sorted(parameter.name for parameter in parameters_of(name))
