"""`import naf`, as an analyst uses it in a notebook."""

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
    for name, found in results(FORMS[form](OLD, tmp_path), FORMS[form](NEW, tmp_path)).items():
        pd.testing.assert_frame_equal(found, from_pandas[name], obj=name)


def test_a_table_stays_as_it_was_read(detector, tmp_path):
    frame = NEW.copy()
    table, of_a_file = naf.read_table(frame, SCHEMA), naf.read_table(path := as_file(frame, tmp_path), SCHEMA)
    frame.loc[:, "amount"] = 1.0
    assert detector.score(table).equals(detector.score(NEW))
    frame.to_csv(path, index=False)
    with pytest.raises(naf.NafError, match="has changed since it was read"):
        detector.score(of_a_file)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda own: naf.train(np.zeros((9, 2))), "not ndarray"),
        (lambda own: naf.train(None), "not NoneType"),
        (lambda own: naf.train(OLD), "Name it with label=..."),
        (lambda own: naf.train(OLD, schema=["outcome"]), "The schema"),
        (lambda own: naf.train(OLD, schema={"lable": "outcome"}), "Did you mean 'label'?"),
        (lambda own: naf.train(OLD, label="outcome", tres=3), "Did you mean 'trees'?"),
        (lambda own: naf.train(OLD, label="outcome", seed="one"), "seed must be a whole number"),
        (lambda own: naf.train(OLD, GaussianNB, label="outcome"), "with its brackets"),
        (lambda own: naf.train(OLD, LinearRegression(), label="outcome"), "classifier"),
        (
            lambda own: naf.train(
                OLD, KNeighborsClassifier(weights=lambda distance: 1 / (1 + distance)), label="outcome"
            ),
            "saveable=False",
        ),
        (lambda own: naf.train(OLD, "svm", fairness="reweighting", schema=SCHEMA), "Use fairness='thresholds'"),
        (lambda own: naf.compare(OLD, [], SCHEMA), "at least one model"),
        (lambda own: naf.evaluate(NEW, own), "Expected a detector"),
        (lambda own: naf.update("model", NEW), "naf.load"),
        (lambda own: naf.save("model", own), "Expected a detector"),
        (lambda own: naf.evaluate(own, NEW, tim="applied"), "Did you mean 'time'?"),
        (lambda own: own.score(NEW.assign(amount=np.nan)), "force=True"),
        (lambda own: own.score(NEW, reasons="3"), "whole number"),
        (lambda own: naf.write_report(own, NEW, "report.html"), "not DataFrame"),
        (lambda own: naf.load(None), "Expected the path"),
        (lambda own: own.score({}), "is empty"),
        (lambda own: own.explain(NEW), "one application"),
        (lambda own: own.effects().plot(["amout"]), "Did you mean 'amount'?"),
    ],
)
def test_bad_input_is_worded_for_python(detector, call, cause):
    with pytest.raises(naf.NafError) as stop:
        call(detector)
    assert cause in str(stop.value) and "--" not in str(stop.value)


def test_results_show_as_a_short_table_and_a_plot(detector):
    import matplotlib as mpl

    style, evaluation = dict(mpl.rcParams), naf.evaluate(detector, NEW)
    shown = [naf.read_table(OLD, SCHEMA), detector, detector.effects(), detector.explain(NEW.iloc[0]), evaluation]
    shown += [evaluation.audit, naf.thresholds(detector, NEW), naf.compare(OLD, "logistic", SCHEMA)]
    for result in shown:
        assert 2 < len(repr(result).splitlines()) < 30 and result._repr_html_().count("<img") == 1
    assert dict(mpl.rcParams) == style


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/saved_models/format-1/*/")), ids=lambda path: path.name)
def test_any_model_shows_what_it_learned(folder):
    detector, table = naf.load(folder), loans(10, seed=1)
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
    schema, later = {"group": {"column": "age", "at_least": 50}}, loans(8_000, seed=2)
    plain, even = (
        naf.train(loans(3_000), model, fairness=own, schema=schema, epochs=0, **settings)
        for own in (None, "reweighting")
    )
    updated = naf.update(even, loans(6_000, seed=1))[0]
    gaps = [abs(np.log(naf.evaluate(own, later).metrics.fpr_ratio["all"])) for own in (plain, even, updated)]
    assert max(gaps[1:]) < gaps[0] / 2
