"""The stack's shortcuts give what the long way gives: its reasons, its export, its threads and its saved form."""

import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import naf
from naf.detector.explaining import effects, effects_for_reasons, made_up_rows, typical_values
from naf.evaluation.calibration import log_odds
from naf.stack.derived import Derived
from naf.stack.model import Stack
from tests.helpers import AWKWARD_SCHEMA, ROOT, awkward, loans
from tests.test_export import assert_agrees

OLD = ROOT / "tests/saved_models/format-2"


def every_kind(cells, sizes, groups, *_):
    """In place of the choice: each kind of derived column, for a group with few categories and one with many."""
    few, many = min(groups), max(groups)
    return [
        *(Derived(kind, (0, 1)) for kind in ("difference", "relative difference", "product")),
        Derived("deviation", (0,), many),
        Derived("deviation", (0, 2), many),
        Derived("share", (), few),
        Derived("share", (), many),
    ]


@pytest.fixture
def with_every_input(monkeypatch):
    monkeypatch.setattr("naf.stack.model.choose_derived", every_kind)
    monkeypatch.setattr("naf.stack.model.LEAST_WEIGHT", 0)
    monkeypatch.setattr("naf.stack.model.stacking_weights", lambda logits, *_: (np.full(logits.shape[1], 0.3), 0.1))


def with_unseen(count, seed):
    table = awkward(count, seed, start="2025-06-01")
    table.loc[::2, "channel"] = "fax"
    table.loc[::3, "town"] = "Atlantis"
    table.loc[::7, "town"] = None
    table.loc[::5, "years employed"] = 0  # a quotient's divisor
    return table


def assert_quick_effects_are_exact(model, features, typical):
    quickly = effects_for_reasons(model, log_odds, features, typical, reasons=3)
    by_copies = effects(lambda table: log_odds(model.fraud_probability(table)), features, typical)
    assert by_copies.abs().to_numpy().max() > 0.1
    pd.testing.assert_frame_equal(quickly, by_copies, atol=1e-5, rtol=0)


@pytest.mark.parametrize("settings", [{}, {"fairness": "penalty"}, {"epochs": 1}])
def test_reasons_and_export_follow_every_input_and_an_update(with_every_input, settings, tmp_path):
    detector = naf.train(awkward(1_200), schema=AWKWARD_SCHEMA, trees=20, **settings)
    model = detector.model
    assert set(model.folds_[0].tree_inputs(model.encoding)[-7:]) & set(model.scorer_.program.formulas)
    updated, _ = naf.update(detector, with_unseen(700, seed=2), force=True)
    assert updated.model.vocabulary_.shifts and "fax" in updated.card.typical["channel"]

    naf.save(updated, tmp_path / "model")
    new = with_unseen(300, seed=3)
    assert naf.load(tmp_path / "model").score(new, force=True).equals(updated.score(new, force=True))
    for version in (detector, updated):
        features = naf.read_table(new, AWKWARD_SCHEMA).rows.features[list(version.card.typical)]
        assert_quick_effects_are_exact(version.model, features[:30], version.card.typical)
    assert_agrees(updated, new, tmp_path / "model.onnx")


def test_a_column_that_the_model_does_not_read_has_no_effect():
    rows = naf.read_table(awkward(600), AWKWARD_SCHEMA).rows
    rows.features.insert(0, "constant", 1.0)
    model = Stack(trees=10).fit_rows(rows)
    assert_quick_effects_are_exact(model, rows.features[:10].assign(constant=5.0), typical_values(rows))


@pytest.mark.parametrize("name", ["stack-awkward", "stack-fair-updated"])
def test_a_stack_of_format_2_has_exact_reasons(name):
    detector = naf.load(OLD / name)
    features = made_up_rows(detector.card.grids, 10)
    assert_quick_effects_are_exact(detector.model, features, detector.card.typical)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    rows = naf.read_table(awkward(1_500), AWKWARD_SCHEMA).rows
    scores = []
    for threads in (1, 2, 10):
        monkeypatch.setattr("naf.stack.model.allowed_threads", lambda threads=threads: threads)
        monkeypatch.setattr("naf.stack.scorer.allowed_threads", lambda threads=threads: threads)
        scores.append(Stack(trees=15).fit_rows(rows).fraud_probability(pd.concat([rows.features] * 3)))
    assert np.ptp(scores[0]) > 0.1 and (scores[0] == scores[1]).all() and (scores[0] == scores[2]).all()


def test_a_second_fit_forgets_the_first():
    rows = naf.read_table(awkward(600), AWKWARD_SCHEMA).rows
    model = Stack(trees=10).fit_rows(rows)
    model.what_if(rows.features[:2], rows.features[:2])
    flipped = model.fit(rows.features, 1 - rows.label)
    fresh = Stack(trees=10).fit(rows.features, 1 - rows.label)
    assert (flipped.fraud_probability(rows.features) == fresh.fraud_probability(rows.features)).all()
    assert (
        flipped.what_if(rows.features[:2], rows.features[2:4]) == fresh.what_if(rows.features[:2], rows.features[2:4])
    ).all()


def test_a_blank_and_an_unseen_value_of_a_wide_column_differ():
    random = np.random.default_rng(0)
    town = pd.Series(random.integers(150, size=3_000).astype(str)).mask(random.random(3_000) < 0.1)
    model = Stack(trees=20).fit(town.to_frame("town"), random.random(3_000) < np.where(town.isna(), 0.8, 0.05))
    model.vocabulary_.stand_ins.clear()  # as for the group of a deviation
    blank, unseen = model.fraud_probability(pd.DataFrame({"town": [None, "Atlantis"]}))
    assert blank > 0.6 and unseen < 0.15


# The signal comes when two folds have begun, and they go on only once the main thread waits for them.
INTERRUPTED_TRAINING = """
import signal, sys, threading
import naf.cli, naf.stack.members as members, naf.stack.model as model

begun, awaited = threading.Semaphore(0), threading.Event()
grow, join = members.Boosting.symmetric, threading.Thread.join

def grow_when_awaited(self, *data):
    begun.release()
    awaited.wait()
    trees = grow(self, *data)
    sys.stdout.write(f"fitted {self.seed}\\n")
    return trees

def announce_and_join(self, *timeout):
    awaited.set()
    join(self, *timeout)

def interrupt(*_, **__):
    begun.acquire(), begun.acquire()
    threading.Thread.join = announce_and_join
    signal.raise_signal(int(sys.argv[1]))

signal.signal(signal.SIGINT, signal.default_int_handler)
members.Boosting.symmetric = grow_when_awaited
model.allowed_threads = lambda: 2
model.progress = interrupt
naf.cli.main("train loans.csv --out model".split())
"""


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_after_a_signal_the_folds_that_have_begun_finish_and_no_other_starts(signal_number, tmp_path):
    loans(3_000).to_csv(tmp_path / "loans.csv", index=False)
    command = [sys.executable, "-c", INTERRUPTED_TRAINING, str(int(signal_number))]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 128 + signal_number and not (tmp_path / "model").exists()
    assert {line for line in ended.stdout.splitlines() if line.startswith("fitted")} == {"fitted 0", "fitted 1"}
