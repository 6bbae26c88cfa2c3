"""With an amount, the money is counted, and alerts can be ranked by expected loss."""

import numpy as np
import pandas as pd
import pytest
from onnxruntime import InferenceSession

from naf import NafError, evaluate, load, move_threshold, thresholds, train
from tests.helpers import loans


def table(rows, seed=0):
    """`loans` with a `limit` that is at stake, and says nothing about fraud."""
    return loans(rows, seed).assign(limit=np.random.default_rng(seed + 9).lognormal(7, 1.3, rows).round())


LATER = table(8_000, 1)
MONEY = LATER.limit * (LATER.fraud == "yes")


def test_evaluate_and_thresholds_count_the_money_caught():
    detector = train(table(4_000), "logistic", amount="limit")
    alert = detector.score(LATER).alert
    metrics = evaluate(detector, LATER).metrics.loc["all"]
    assert metrics.money_caught == pytest.approx(MONEY @ alert)
    assert metrics.money_recall == pytest.approx(MONEY @ alert / MONEY.sum())
    as_it_is = thresholds(detector, LATER, review_cost=20).table.loc["as it is"]
    assert as_it_is.money_caught == pytest.approx(MONEY @ alert)
    assert as_it_is.cost == pytest.approx((20 * alert + MONEY * (1 - alert)).mean())
    doubled = evaluate(detector, LATER.assign(weight=2), weight="weight").metrics.loc["all"]
    assert doubled.money_caught == pytest.approx(2 * metrics.money_caught)


def test_a_loss_that_is_known_only_later_is_counted_and_never_learned():
    def with_loss(cells):
        return cells.assign(loss=cells.limit.where(cells.fraud == "yes") / 2)

    schema = {"amount": "loss", "ignore": ["loss"]}
    detector = train(with_loss(table(4_000)), "logistic", schema)
    scores = detector.score(LATER)
    assert evaluate(detector, with_loss(LATER)).metrics.money_caught["all"] == pytest.approx(MONEY @ scores.alert / 2)
    assert "expected_loss" not in scores and "no money is counted" in str(evaluate(detector, LATER))
    with pytest.raises(NafError, match="must be known when the application arrives"):
        train(with_loss(table(4_000)), "logistic", schema, rank="loss")


def test_ranking_by_loss_catches_more_money_with_as_many_alerts(naf, tmp_path):
    table(6_000).to_csv(tmp_path / "history.csv", index=False)
    (tmp_path / "schema.yaml").write_text("amount: limit")
    caught = {}
    for rank in ("score", "loss"):
        options = ["--schema", tmp_path / "schema.yaml", "--model", "lightgbm", "--capacity", 0.05, "--rank", rank]
        naf("train", tmp_path / "history.csv", *options, "--out", tmp_path / rank)
        detector = move_threshold(load(tmp_path / rank), LATER.drop(columns="fraud"))
        scores = detector.score(LATER)
        assert 395 <= scores.alert.sum() <= 400 and np.allclose(scores.expected_loss, scores.score * LATER.limit)
        caught[rank] = MONEY @ scores.alert
    assert caught["loss"] > 1.5 * caught["score"]
    assert scores.expected_loss[scores.alert == 1].min() > scores.expected_loss[scores.alert == 0].max()

    detector = load(tmp_path / "loss")
    rows = LATER[:600].assign(limit=LATER.limit.mask(LATER.index % 20 == 0))
    alerts = detector.score(rows).alert
    alone = pd.concat(detector.score(rows[row : row + 1]) for row in range(100))
    assert alone.alert.equals(alerts[:100])
    naf("export", tmp_path / "loss", "--out", tmp_path / "model.onnx")
    session = InferenceSession(tmp_path / "model.onnx")
    inputs = {
        given.name: rows[given.name].to_numpy(object if "string" in given.type else float)
        for given in session.get_inputs()
    }
    assert np.array_equal(session.run(["alert"], inputs)[0], alerts) and alerts.any()
