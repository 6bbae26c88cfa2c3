"""Saved models give the same scores, in this version and in every later one."""

import json
import sys
import zipfile
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

from naf.catalog import MODELS, Entry, capabilities_of, make_model
from naf.common.errors import NafError
from naf.detector.training import train
from naf.detector.updating import update
from naf.models.classifier import Classifier
from naf.models.columns import Design
from naf.models.state import IMPORTED_KINDS, Saved
from naf.monitoring.evaluating import evaluate
from naf.reading.table import read_table
from naf.saving.folder import load, save
from naf.saving.migrations import read_format_1
from tests.helpers import ROOT, loans, run

FORMAT_1 = ROOT / "tests" / "saved_models" / "format-1"
FORMAT_2 = ROOT / "tests" / "saved_models" / "format-2"
UPDATABLE = {"stack", "nafnet-plus", "blend", "nafnet", "mlp", "tabm"}
NOT_SAVED = {"held_out_"}  # a score for each training row, which only training needs


@pytest.mark.parametrize(
    "folder", sorted(FORMAT_1.parent.glob("format-*/*/")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_committed_models_still_load(folder, tmp_path):
    """Never regenerate these folders: a change that breaks one needs a new format and a migration."""
    applications, expected = folder.parent / "applications.csv", pd.read_csv(folder.parent / "scores.csv")[folder.name]
    scores = load(folder).score(applications, reasons=1)
    assert np.allclose(scores.score, expected, atol=1e-5)
    if (alerts := folder.parent / "alerts.csv").exists():
        assert scores.alert.equals(pd.read_csv(alerts)[folder.name])
    save(load(folder), tmp_path / "migrated")
    assert np.allclose(load(tmp_path / "migrated").probability(applications), expected, atol=1e-5)


def test_a_model_in_format_1_knows_its_rows_and_can_be_updated():
    detector = load(FORMAT_1 / "nafnet-plus")
    assert "375 rows that the model has already learned from" in str(evaluate(detector, loans(500)))
    assert "already learned" not in str(evaluate(detector, loans(500, seed=1)))
    assert update(detector, loans(900, seed=1))[0].card.thresholds != detector.card.thresholds
    with pytest.raises(NafError, match="'amount' seems to be in another unit"):
        detector.score(loans(100).assign(amount=lambda rows: 100 * rows.amount))


def test_a_category_of_format_1_does_not_become_a_blank():
    card = json.loads((FORMAT_1 / "logistic" / "model.json").read_text())["card"]
    card["categories"]["channel"].append(".")
    assert read_format_1(FORMAT_1 / "logistic", card, "cpu")[1]["table"]["not_missing"] == {"channel": ["."]}


@pytest.mark.parametrize("name", ["blend", "xgboost", "cascade", "nafnet", "splines"])
def test_a_saved_model_is_plain_data(tmp_path, name):
    save(load(FORMAT_1 / name), tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model" / "fitted.zip") as archive:
        assert {file.rpartition(".")[2] for file in archive.namelist()} <= {"json", "npy", "txt"}
        fitted = archive.read("fitted.json").decode()
    json.loads(fitted, parse_constant=pytest.fail)
    assert "naf." not in fitted and "sklearn." not in fitted


class Bayes(Classifier):
    def _fit(self, training, validation):
        self.design_ = Design(training.features, "flag", "quantile")
        self.model_ = GaussianNB().fit(self.design_(training.features), training.label)

    def _probability(self, features):
        return self.model_.predict_proba(self.design_(features))[:, 1]


def test_a_users_own_model_is_saved_with_its_estimator(tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "bayes", Entry(Bayes))
    save(detector := train(read_table(loans(900)), "bayes"), tmp_path / "model")
    assert load(tmp_path / "model").score(loans(50, 1)).equals(detector.score(loans(50, 1)))
    monkeypatch.delitem(MODELS, "bayes")
    with pytest.raises(NafError, match="'Bayes', which naf does not load"):
        load(tmp_path / "model")


class CachedBayes(Bayes):
    """Its fit lives in a cached property, which a class that declares no state must not lose."""

    @cached_property
    def model_(self):
        return GaussianNB()

    def _fit(self, training, validation):
        self.design_ = Design(training.features, "flag", "quantile")
        self.model_.fit(self.design_(training.features), training.label)


class DeclaredBayes(Bayes):
    saved_state: ClassVar[dict[str, str]] = {"design_": "design_", "model_": "model_"}


class RenamedBayes(Classifier, kind="DeclaredBayes"):
    saved_state: ClassVar[dict[str, str]] = {"design_": "matrix_of_", "model_": "bayes_"}

    def _probability(self, features):
        return self.bayes_.predict_proba(self.matrix_of_(features))[:, 1]


@pytest.mark.parametrize(("saved_as", "loaded_as"), [(DeclaredBayes, RenamedBayes), (CachedBayes, CachedBayes)])
def test_a_model_loads_after_its_class_and_attributes_are_renamed(tmp_path, monkeypatch, saved_as, loaded_as):
    monkeypatch.setitem(MODELS, "bayes", Entry(saved_as))
    detector = train(loans(900), "bayes")
    save(detector, tmp_path / "model")
    monkeypatch.setitem(MODELS, "bayes", Entry(loaded_as))
    loaded = load(tmp_path / "model")
    assert type(loaded.model) is loaded_as and loaded.score(loans(50, 1)).equals(detector.score(loans(50, 1)))
    assert loaded.model.to_state().keys() == detector.model.to_state().keys()


def test_loading_and_scoring_a_stack_imports_no_other_model(tmp_path):
    save(load(FORMAT_2 / "stack-awkward"), tmp_path / "model")
    code = "import sys, naf; naf.load(sys.argv[1]).score(sys.argv[2], reasons=1); print(*sys.modules)"
    imported = run(sys.executable, "-c", code, tmp_path / "model", FORMAT_2 / "applications.csv", cwd=ROOT)
    libraries = {"torch", "xgboost", "lightgbm", "catboost", "skops", "onnx"}
    models = {"models.deep", "models.external", "nafnet.model", "cascade.experts", "stack.plus"}
    assert set(imported.split()) & (libraries | {f"naf.{module}" for module in models}) == set()


def test_no_two_classes_share_a_kind():
    def subclasses(base):
        return {base}.union(*map(subclasses, base.__subclasses__()))

    for name in MODELS:
        make_model(name)
    ours = [saved for saved in subclasses(Saved) - {Saved} if saved.__module__.startswith("naf.")]
    assert [saved for saved in ours if IMPORTED_KINDS[saved.saved_kind] is not saved] == []


def saved_parts(value):
    """Every `Saved` object that is saved with `value`."""
    if isinstance(value, Saved):
        return [value, *saved_parts(value.to_state())]
    if isinstance(value, dict):
        return saved_parts(list(value.values()))
    if isinstance(value, list | tuple):
        return [part for item in value for part in saved_parts(item)]
    return []


def assert_all_state_is_declared(model):
    """No attribute is saved by accident, or silently left out."""
    for part in saved_parts(model):
        undeclared = part.__getstate__().keys() - part.saved_attributes().values() - NOT_SAVED
        assert undeclared == set(), type(part)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_trains_saves_scores_and_evaluates(tmp_path, name):
    known = make_model(name).get_params()
    short = {setting: value for setting, value in {"trees": 30, "epochs": 2, "width": 8}.items() if setting in known}
    detector = train(read_table(loans(900)), name, **short)
    save(detector, tmp_path / "model")
    loaded = load(tmp_path / "model")
    new = loans(600, seed=1)
    scores = loaded.score(new, reasons=2)
    pd.testing.assert_frame_equal(scores, detector.score(new, reasons=2), check_exact=True)
    assert (scores.reason_1 != "").any() and evaluate(loaded, new).metrics.rows["all"] == 600
    assert_all_state_is_declared(detector.model)

    assert capabilities_of(loaded.model).update == (name in UPDATABLE)
    if name not in UPDATABLE:
        with pytest.raises(NafError, match=r"Run naf\.train"):
            update(loaded, new)
        return
    updated, _ = update(loaded, new)
    assert updated.score(new).equals(update(detector, new)[0].score(new))
    assert_all_state_is_declared(updated.model)
    save(updated, tmp_path / "updated")
    assert load(tmp_path / "updated").score(new).equals(updated.score(new))
    features = read_table(new).rows.features
    assert not np.allclose(updated.model.fraud_probability(features), loaded.model.fraud_probability(features))


def test_the_parts_that_a_plain_fit_lacks_declare_their_state(monkeypatch):
    """The fairness penalty, every member of the stack, and the wrapper of a user's estimator."""
    monkeypatch.setattr("naf.stack.model.LEAST_WEIGHT", 0)
    schema = {"group": {"column": "age", "at_least": 50}}
    stack = train(loans(900), schema=schema, fairness="penalty", trees=10, epochs=1).model
    assert {"Parity", "RampNetwork", "Ramps"} <= {part.saved_kind for part in saved_parts(stack)}
    assert_all_state_is_declared(stack)
    assert_all_state_is_declared(train(loans(900), GaussianNB()).model)


NAMES = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8).map("x{}x".format)


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(
    column=NAMES,
    level=NAMES,
    seed=st.integers(0, 99),
    scale=st.sampled_from([1e-9, -1, 1e12]),
    fpr=st.floats(0.01, 0.5),
)
def test_round_trip_with_any_names_and_scales(tmp_path_factory, column, level, seed, scale, fpr):
    table = (
        loans(400, seed)
        .assign(amount=lambda rows: scale * rows.amount)
        .replace("web", level)
        .rename(columns={"channel": column})
    )
    detector, folder = (
        train(read_table(table), seed=seed, fpr=fpr, epochs=1, trees=10),
        tmp_path_factory.mktemp("model"),
    )
    save(detector, folder)
    assert load(folder).card == detector.card and len(detector.card.categories[column]) == 3
    pd.testing.assert_frame_equal(
        load(folder).score(table, reasons=2), detector.score(table, reasons=2), check_exact=True
    )


@pytest.mark.parametrize("file", ["model.json", "fitted.zip", "learned.npy"])
def test_a_cut_file_is_refused(tmp_path, file):
    save(load(FORMAT_1 / "nafnet-plus"), tmp_path / "model")
    path = tmp_path / "model" / file
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(NafError, match="is damaged"):
        load(tmp_path / "model")
