"""Saved models give the same scores, in this version and in every later one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naf.common.errors import NafError
from naf.data.table import read_table
from naf.detector.catalog import MODELS, make_model
from naf.detector.monitoring import evaluate, update
from naf.detector.saving import load, save
from naf.detector.training import train
from tests.helpers import ROOT, loans

FORMAT_1 = ROOT / "tests" / "saved_models" / "format-1"
UPDATABLE = {"nafnet-plus", "blend", "nafnet", "mlp", "tabm"}


@pytest.mark.parametrize(
    "folder", sorted(path for path in FORMAT_1.iterdir() if path.is_dir()), ids=lambda path: path.name
)
def test_committed_models_still_load(folder):
    """Never regenerate these folders: a change that breaks one needs a new format and a migration."""
    expected = pd.read_csv(FORMAT_1 / "scores.csv")[folder.name]
    assert np.allclose(load(folder).score(FORMAT_1 / "applications.csv", reasons=1).score, expected, atol=1e-5)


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
        with pytest.raises(NafError, match="Run naf train"):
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
    detector, folder = train(read_table(table), seed=seed, fpr=fpr, epochs=1), tmp_path_factory.mktemp("model")
    save(detector, folder)
    assert load(folder).card == detector.card and len(detector.card.categories[column]) == 3
    pd.testing.assert_frame_equal(
        load(folder).score(table, reasons=2), detector.score(table, reasons=2), check_exact=True
    )


@pytest.mark.parametrize("file", ["model.json", "model.skops", "learned.npy"])
def test_a_cut_file_is_refused(tmp_path, file):
    save(load(FORMAT_1 / "nafnet-plus"), tmp_path / "model")
    path = tmp_path / "model" / file
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(NafError, match="is damaged"):
        load(tmp_path / "model")
