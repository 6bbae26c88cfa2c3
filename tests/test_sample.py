"""`make sample` finds the real sample among other rows. Kaggle's file itself has not been tried."""

import sys

import numpy as np
import pandas as pd
import pytest

from naf.board.entering import tables_at_hand
from naf.board.protocol import ENTRIES, Committed
from naf.data.simulator import simulate
from naf.study.preparing import prepare
from naf.study.settings import Settings
from tests.helpers import ROOT, run

pytestmark = pytest.mark.xdist_group("sample")
WEIGHTED = Settings(columns={"weight": "weight"})


@pytest.fixture(scope="module")
def sample(shared_data):
    return pd.read_csv(shared_data / "baf-base-sample.csv")


def picked_from(rows, folder):
    """What the first stage prints, and the study of what it writes."""
    hidden = pd.concat([rows.drop(columns="weight"), simulate(30_000)]).sample(frac=1, random_state=0)
    hidden.to_csv(folder / "Base.csv", index=False)
    stage = ROOT / "nbs" / "stages"
    files = [f"base={folder / 'Base.csv'}", f"out={folder / 'picked.csv'}"]
    printed = run(sys.executable, stage / "run.py", stage / "pick_sample.ipynb", folder / "run.ipynb", *files, cwd=ROOT)
    return printed, prepare(folder / "picked.csv", WEIGHTED)


def test_the_very_rows_come_back_in_their_order(sample, shared_data, tmp_path):
    printed, study = picked_from(sample, tmp_path)
    original = prepare(shared_data / "baf-base-sample.csv", WEIGHTED)
    assert "Picked 14,085 of 14,085 rows.\n0 not found.\n0 labelled otherwise" in printed
    assert "not the official" in printed
    assert study.provenance.kind == original.provenance.kind == "sample"
    assert study.rows.features.equals(original.rows.features) and np.array_equal(study.rows.label, original.rows.label)
    assert np.allclose(study.rows.weight, original.rows.weight, rtol=1e-12)

    (tmp_path / "picked.csv").rename(tmp_path / "baf-base-sample.csv")
    prepared, _ = tables_at_hand(["baf-sample"], tmp_path, Committed.load(ENTRIES))  # so the leaderboard takes it
    assert len(prepared["baf-sample"].rows) == 14_085


def test_the_files_labels_win_and_are_reported(sample, tmp_path):
    corrected = sample.assign(fraud_bool=np.where(sample.index == 41, 1 - sample.fraud_bool, sample.fraud_bool))
    printed, study = picked_from(corrected, tmp_path)
    assert "1 labelled otherwise in this file, whose labels we take: lines 42 of" in printed
    assert np.array_equal(study.rows.label, corrected.fraud_bool) and study.provenance.kind == "sample"


@pytest.mark.parametrize("change", ["a row less", "no weights", "another cell", "other labels", "no month", "no age"])
def test_other_rows_are_not_taken_for_the_sample(sample, tmp_path, change):
    other = {
        "a row less": sample[1:],
        "no weights": sample.assign(weight=1),
        "another cell": sample.assign(velocity_24h=sample.velocity_24h + (sample.index == 0)),
        "other labels": sample.assign(fraud_bool=np.random.default_rng(0).permutation(sample.fraud_bool)),
        "no month": sample.drop(columns="month"),
        "no age": sample.drop(columns="customer_age"),
    }
    other[change].to_csv(tmp_path / "other.csv", index=False)
    assert prepare(tmp_path / "other.csv", WEIGHTED).provenance.kind == "unverified"
