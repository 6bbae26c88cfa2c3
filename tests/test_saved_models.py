"""Saved models give the same scores, in this version and in every later one."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

from naf.catalog import MODELS, Entry, make_model
from naf.common.errors import NafError
from naf.detector.training import train
from naf.models.classifier import Classifier
from naf.models.columns import Design
from naf.monitoring.evaluating import evaluate, update
from naf.reading.table import read_table
from naf.saving.folder import load, save
from naf.saving.migrations import migrated
from tests.helpers import ROOT, loans

FORMAT_1 = ROOT / "tests" / "saved_models" / "format-1"
FORMAT_2 = ROOT / "tests" / "saved_models" / "format-2"
UPDATABLE = {"stack", "nafnet-plus", "blend", "nafnet", "mlp", "tabm"}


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
    assert migrated(FORMAT_1 / "logistic", card, "cpu")[1]["table"]["not_missing"] == {"channel": ["."]}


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


@pytest.mark.parametrize("name", MODELS)
def test_every_model_trains_saves_scores_and_evaluates(tmp_path, name):
    own = make_model(name).get_params()
    detector = train(
        read_table(loans(900)),
        name,
        **{key: value for key, value in {"trees": 30, "epochs": 2, "width": 8}.items() if key in own},
    )
    save(detector, tmp_path / "model")
    loaded, new = load(tmp_path / "model"), loans(600, seed=1)
    scores = loaded.score(new, reasons=2)
    pd.testing.assert_frame_equal(scores, detector.score(new, reasons=2), check_exact=True)
    assert (scores.reason_1 != "").any() and evaluate(loaded, new).metrics.rows["all"] == 600
    if name in UPDATABLE:
        save(updated := update(loaded, new)[0], tmp_path / "updated")
        assert load(tmp_path / "updated").score(new).equals(updated.score(new))
        assert not np.allclose(
            updated.model.fraud_probability(rows := read_table(new).rows.features), loaded.model.fraud_probability(rows)
        )
    else:
        with pytest.raises(NafError, match=r"Run naf\.train"):
            update(loaded, new)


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
        .assign(amount=lambda own: scale * own.amount)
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
