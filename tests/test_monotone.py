"""A monotone column holds for every row: when trained, updated, loaded and exported."""

import numpy as np
import pandas as pd
import pytest
from onnxruntime import InferenceSession

import naf
from tests.helpers import awkward

MONOTONE = {"score": "up", "balance": "down", "opened": "down"}
MODELS = {"stack": {"trees": 60}, "nafnet-plus": {"epochs": 2}, "lightgbm": {"trees": 60, "learning_rate": 0.2}}


def table(rows, seed=0):
    """Risk is highest in the middle of `score`, and `balance` goes with the amount, so the data fight both rules."""
    cells = awkward(rows, seed).assign(opened=lambda rows: rows.opened.mask(rows.opened == "1900-01-01"))
    is_middle = cells.score.between(500, 650) & (np.random.default_rng(seed).random(rows) < 0.25)
    return cells.assign(fraud=cells.fraud.mask(is_middle, "yes"))


def sweep(column):
    """80 applications, each with 40 rising values of one column, also far outside those of training."""
    rows = table(80, 5).drop(columns="fraud")
    rows = rows.loc[rows.index.repeat(40)].reset_index(drop=True)
    if column == "opened":  # whose feature is its age
        ages = pd.to_timedelta(np.tile(np.geomspace(1, 5_000, 40).round(), 80), "D")
        return rows.assign(opened=(pd.to_datetime(rows.applied) - ages).astype(str))
    values = {"score": np.linspace(-100, 1_500, 40), "balance": np.sinh(np.linspace(-10, 12, 40))}[column]
    return rows.assign(**{column: np.tile(values, 80)})


def wrong_way(scores, column):
    """The largest step of any application against the column's direction."""
    steps = np.diff(np.reshape(scores, (80, 40)))
    return np.max(-steps if MONOTONE[column] == "up" else steps)


def exported_scores(session, rows):
    inputs = {}
    for given in session.get_inputs():
        cells = rows[given.name.removeprefix("input ")]
        if given.type == "tensor(string)":
            inputs[given.name] = cells.to_numpy(object)
        elif given.name in ("applied", "opened"):
            inputs[given.name] = ((pd.to_datetime(cells) - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
        else:
            inputs[given.name] = cells.to_numpy(float)
    return session.run(["score"], inputs)[0]


@pytest.mark.parametrize("model", MODELS)
def test_it_holds_for_every_row(model, tmp_path):
    free = naf.train(table(4_000), model, **MODELS[model])
    assert wrong_way(free.probability(sweep("score"), force=True), "score") > 0.02

    versions = [naf.train(table(4_000), model, monotone=MONOTONE, **MODELS[model])]
    if model != "lightgbm":
        later = table(4_000, 1)
        naf.save(versions[0], tmp_path / "model")
        versions.append(naf.update(naf.load(tmp_path / "model"), later.assign(score=1_200 - later.score))[0])
    for detector in versions:
        naf.to_onnx(detector, tmp_path / "model.onnx")
        session = InferenceSession(tmp_path / "model.onnx")
        for column in MONOTONE:
            assert wrong_way(detector.probability(sweep(column), force=True), column) <= 1e-12
            assert wrong_way(exported_scores(session, sweep(column)), column) <= 1e-12
    assert np.ptp(versions[0].probability(sweep("score"), force=True).reshape(80, 40), axis=1).mean() > 0.02


@pytest.mark.parametrize("fairness", ["reweighting", "penalty"])
@pytest.mark.parametrize("model", ["stack", "nafnet-plus"])
def test_it_holds_under_a_fairness_method(model, fairness):
    schema = {"monotone": MONOTONE, "group": {"column": "age", "at_least": 50}}
    detector = naf.train(table(3_000), model, schema, fairness=fairness, **MODELS[model])
    assert max(wrong_way(detector.probability(sweep(column), force=True), column) for column in MONOTONE) <= 1e-12


def test_what_cannot_keep_it_refuses_it(tmp_path):
    cells = table(1_000)
    for model in ("logistic", "cascade", "nafnet", "sklearn.naive_bayes.GaussianNB"):
        with pytest.raises(naf.NafError, match="cannot keep the schema's 'monotone'"):
            naf.train(cells, model, monotone={"score": "up"})
    for monotone, message in [
        ({"channel": "up"}, "no order"),
        ({"score": "higher"}, "'up' or 'down'"),
        ({"scor": "up"}, "Did you"),
    ]:
        with pytest.raises(naf.NafError, match=message):
            naf.train(cells, monotone=monotone)
    with pytest.raises(naf.NafError, match="not trained to go up"):
        naf.update(naf.train(cells, "nafnet-plus", epochs=0), table(1_000, 1), {"monotone": {"score": "up"}})
