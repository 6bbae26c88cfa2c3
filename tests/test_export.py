"""An exported detector gives the scores and alerts of `naf score`, on rows other than those of its own check."""

import sys

import numpy as np
import onnx
import pandas as pd
import pytest

import naf
from naf.catalog import exportable_models
from naf.detector.scoring import Detector
from naf.reading.values import category_key
from naf.saving import exporting as writing
from naf.saving.graph import WHOLE, Graph, session_of
from naf.saving.graph_inputs import GraphInputs, input_name
from tests.helpers import AWKWARD_SCHEMA, ROOT, awkward, loans, run

QUICK = {
    "stack": {"trees": 15, "epochs": 0},
    "nafnet-plus": {"epochs": 1, "evidence": -1e9},
    "lightgbm": {"trees": 40, "min_leaf": 5},
    "blend": {"trees": 15, "epochs": 0},
}


def served(path, table):
    """What a program with nothing but ONNX Runtime makes of `table`."""
    session, inputs = session_of(path.read_bytes()), {}
    for given in session.get_inputs():
        cells = table[given.name.removeprefix("input ")]
        if given.name in ("applied", "opened"):
            cells = (pd.to_datetime(cells) - pd.Timestamp(0)).dt.days
        inputs[given.name] = (
            cells.fillna("").to_numpy(object) if given.type == "tensor(string)" else cells.to_numpy(float)
        )
    return pd.DataFrame(dict(zip(["score", "alert"], session.run(["score", "alert"], inputs))), table.index)


def assert_agrees(detector, table, path):
    assert naf.to_onnx(detector, path) < 1e-4
    onnx.checker.check_model(path, full_check=True)
    expected, found = detector.score(table, force=True), served(path, table)
    assert np.abs(found.score - expected.score).max() < 1e-5 and found.alert.equals(expected.alert)
    assert 0 < expected.alert.mean() < 1 and np.isclose(served(path, table[:1]).score.item(), found.score.iloc[0])


@pytest.fixture(scope="module")
def table():
    return naf.read_table(awkward(1_500), AWKWARD_SCHEMA)


@pytest.fixture(scope="module")
def later():
    table = awkward(900, seed=1, start="2025-06-01")
    for step, (name, value) in enumerate(
        [
            ("channel", "fax"),
            ("town", "TOWN 7"),
            ("town", "Atlantis"),
            ("sex", None),
            ("amount", np.nan),
            ("verified", "Y"),
        ]
    ):
        table.loc[step :: 11 + step, name] = value
    return table


@pytest.mark.parametrize(
    ("model", "fairness"),
    [
        ("stack", "penalty"),
        ("stack", "reweighting"),
        ("nafnet-plus", None),
        ("lightgbm", "thresholds"),
        ("blend", None),
    ],
)
def test_an_export_agrees_before_and_after_an_update(table, later, tmp_path, model, fairness):
    detector = naf.train(table, model, fairness=fairness, **QUICK[model])
    assert table.schema.dates == ["opened"] and detector.card.worded == ["verified"]
    assert_agrees(detector, later, tmp_path / "model.onnx")
    if model != "lightgbm":
        naf.save(naf.update(detector, awkward(900, seed=2, start="2025-06-01"))[0], tmp_path / "updated")
        assert_agrees(naf.load(tmp_path / "updated"), later, tmp_path / "model.onnx")


def test_every_member_of_the_stack(table, later, tmp_path, monkeypatch):
    monkeypatch.setattr("naf.stack.model.LEAST_WEIGHT", 0)
    monkeypatch.setattr("naf.stack.model.stacking_weights", lambda logits, *_: (np.full(logits.shape[1], 0.25), 0.1))
    detector = naf.train(table, trees=15, epochs=1)
    assert len(detector.model.weights_) == 4 and detector.model.rare_.codes and detector.model.contrasts_.pairs.size
    assert_agrees(detector, later, tmp_path / "model.onnx")


@pytest.mark.parametrize("model", exportable_models())
@pytest.mark.parametrize("columns", [["amount"], ["channel", "town"]])
def test_numbers_alone_and_categories_alone(later, tmp_path, model, columns):
    detector = naf.train(awkward(900)[[*columns, "fraud"]], model, fpr=0.3, **QUICK.get(model, {}))
    assert_agrees(detector, later, tmp_path / "model.onnx")


@pytest.mark.parametrize(
    "schema",
    [
        {"group": {"column": "age", "at_least": 50}, "missing": {"age": [30]}},
        {"group": {"column": "age", "at_least": 50}, "ignore": ["age"]},
        {"group": {"column": "age", "values": list(range(20, 50))}},
        {"group": {"column": "verified", "values": ["yes"]}},
        {"group": {"column": "channel", "values": ["web"]}, "ignore": ["channel"]},
    ],
)
def test_thresholds_by_group(later, tmp_path, schema):
    detector = naf.train(loans(1_200), "lightgbm", fairness="thresholds", schema=schema, **QUICK["lightgbm"])
    assert_agrees(detector, later, tmp_path / "model.onnx")


@pytest.mark.parametrize("model", ["nafnet-plus", "blend", "lightgbm"])
def test_a_model_in_format_1(later, tmp_path, model):
    as_numbers = later.assign(verified=later.verified != "no")  # format 1 did not record that the column held words
    assert_agrees(naf.load(ROOT / "tests/saved_models/format-1" / model), as_numbers, tmp_path / "model.onnx")


@pytest.mark.parametrize("model", ["stack", "stack-awkward", "stack-fair-updated", "plus-network-by-group", "blend"])
def test_a_model_in_format_2(tmp_path, model):
    kept = ROOT / "tests/saved_models/format-2"
    naf.to_onnx(naf.load(kept / model), tmp_path / "model.onnx")
    found = served(tmp_path / "model.onnx", pd.read_csv(kept / "applications.csv"))
    assert np.allclose(found.score, pd.read_csv(kept / "scores.csv")[model], atol=1e-5)


def test_trainings_own_spellings_and_codes(tmp_path):
    table, schema = awkward(1_200), {"missing": {"opened": ["01/01/1900"], "used": ["999%"]}}
    used = (table.amount.rank(pct=True) * 100).round().mask(table.fraud.eq("yes") & (table.index % 5 == 0), 999)
    table = table.assign(channel=table.channel.str.ljust(12).mask(table.index % 4 == 0, "wEb"), used=used / 100)
    written = table.assign(used=used.map("{:.0f}%".format), opened=pd.to_datetime(table.opened).dt.strftime("%d/%m/%Y"))
    detector = naf.train(written, "nafnet-plus", schema=schema, epochs=0)
    naf.to_onnx(detector, tmp_path / "model.onnx")
    assert detector.card.columns.dates == ["opened"] and detector.card.grids["used"].shares[-1] > 0
    assert np.abs(served(tmp_path / "model.onnx", table).score - detector.score(written).score).max() < 1e-5


def test_what_cannot_be_served_is_refused(later, tmp_path, monkeypatch):
    detector, path = naf.train(loans(900), "lightgbm", **QUICK["lightgbm"]), tmp_path / "model.onnx"
    naf.to_onnx(detector, path)
    with pytest.raises(Exception, match="verified must be yes, no or blank"):
        served(path, later.assign(verified="perhaps"))
    with pytest.raises(naf.NafError, match="logistic cannot be exported"):
        naf.to_onnx(naf.train(loans(900), "logistic"), path)

    before, logits = path.read_bytes(), writing.model_logits
    monkeypatch.setattr(writing, "model_logits", lambda model, inputs: inputs.graph("Add", logits(model, inputs), 0.01))
    with pytest.raises(naf.NafError, match="Nothing was written"):
        naf.to_onnx(detector, path)
    assert path.read_bytes() == before


TOWNS = ["New York", "Straße", "Köln", "Việt Trì", "서울", "m²", "St. Ives", "2", "17.10", "yes", "none", "a|b (c)"]
UNTIDY = [
    *(" new  york ", "nEW\tyORK.", "New\u00a0York\u3000", "New York\n", "newyork", "New York..", "New York ."),
    *("STRASSE", "strasse ", "STRAẞE", "straße.", "Ko\u0308ln", "KÖLN ", "Koln", "\u212aöln", "Viê\u0323t trì"),
    *("\u1109\u1165\u110b\u116e\u11af", " 서울", "M² ", "m2.", "st. ives.", "st ives", "A|B (C) ", "a", "Köln\0"),
    *("02", "2.00", "2,0", "002.0.", "20", "2,000", "17.1", " 17.10", "TRUE ", "01", "Y", " NONE", "none."),
    *("-5", "−3.5 ", " -x", " ", " N/A ", "nUll.", "Atlantis", "Атлантида", np.nan),
]


def towns(rows, seed=0):
    """Each town has a risk of its own, so that a mistaken town shows in the score."""
    random, table = np.random.default_rng(seed), loans(rows, seed).drop(columns=["applied", "reference"])
    town = random.integers(len(TOWNS), size=rows)
    return table.assign(
        town=np.array(TOWNS, object)[town],
        used=[f"{share}%" for share in random.integers(0, 101, rows)],
        fraud=random.random(rows) < 0.05 + 0.04 * town + 0.2 * (table.verified == "no"),
    )


@pytest.fixture(scope="module")
def by_town():
    schema = {
        "missing": {"town": "negative", "verified": "negative"},
        "not_missing": {"town": ["none"]},
        "group": {"column": "town", "values": ["Köln", "New York", "2"]},
    }
    detector = naf.train(towns(3_000), "nafnet-plus", schema=schema, fairness="thresholds", fpr=0.3, epochs=0)
    return detector, session_of(writing.graph_of(detector))


def applications_with(session, **changes):
    """The inputs for one application, once for each of the changed values."""
    rows = max(map(len, changes.values()), default=1)
    usual = towns(1).assign(used=0.5, town="Köln").iloc[0]
    kinds = {given.name: object if given.type == "tensor(string)" else float for given in session.get_inputs()}
    return {name: np.array(changes.get(name, [usual[name]] * rows), kind) for name, kind in kinds.items()}


@pytest.mark.parametrize(
    ("column", "cells"),
    [("town", [cell]) for cell in UNTIDY]
    + [("town", [*TOWNS, *UNTIDY]), ("channel", [None, "web ", "fax"])]
    + [("verified", [cell]) for cell in (" yEs", "NO\u00a0", "01", "0.00", " n ", "-3", "-0.5", " ", None)],
)
def test_untidy_text_is_read_as_naf_reads_it(by_town, column, cells):
    detector, session = by_town
    inputs = applications_with(session, **{column: cells})
    score, alert = session.run(None, inputs)
    expected = detector.score(pd.DataFrame(inputs), force=True)
    assert np.allclose(score, expected.score, rtol=0, atol=1e-6) and alert.tolist() == expected.alert.tolist()


def test_an_untidy_group_gets_its_own_threshold(by_town):
    detector, session = by_town
    cells = ["Köln", " KO\u0308LN.", "02", "St. Ives ", "-4", "Atlantis"]
    card = detector.card.model_copy(update={"thresholds": [1.0, 0.0, 1.0]})  # only the group gets alerts
    session = session_of(writing.graph_of(Detector(detector.model, card, detector.learned)))
    assert session.run(None, applications_with(session, town=cells))[1].tolist() == [1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("column", "cell", "rule"),
    [
        ("amount", np.inf, "amount must be finite"),
        ("age", -np.inf, "age must be finite"),
        ("amount", 2e30, "amount must be finite"),
        ("used", 1.01, "used must be a fraction"),
        ("town", "Ｋöln", "town must be in the Unicode form NFKC"),
        ("town", None, "a blank town must be empty text"),
        ("verified", "yes.", "verified must be yes, no or blank"),
    ],
)
def test_what_cannot_be_read_as_naf_reads_it_fails_by_name(by_town, column, cell, rule):
    _, session = by_town
    with pytest.raises(Exception, match=rule):
        session.run(None, applications_with(session, **{column: [cell]}))


@pytest.mark.parametrize("lengths", [(3, 1), (1, 3), (2, 4), (0, 1), (1, 0)])
@pytest.mark.parametrize(
    "columns", [["age"], ["town"], ["verified"], ["town", "channel", "verified"], ["age", "amount"]]
)
def test_inputs_of_unequal_length_fail_by_name(by_town, columns, lengths):
    _, session = by_town
    inputs = applications_with(session)
    inputs = {name: cells.repeat(lengths[name in columns]) for name, cells in inputs.items()}
    with pytest.raises(Exception, match="every input must have the same length"):
        session.run(None, inputs)


def test_a_day_must_be_given_and_be_a_day(table):
    session = session_of(writing.graph_of(detector := naf.train(table, "lightgbm", **QUICK["lightgbm"])))
    inputs = {input_name(name): cells for name, cells in writing.made_up_inputs(detector.card, 1).items()}
    for column, day, rule in (("applied", np.nan, "not be blank"), ("opened", np.inf, "be in days")):
        with pytest.raises(Exception, match=f"{column} must {rule}"):
            session.run(None, inputs | {column: np.array([day])})


def test_a_percentage_may_pass_100_if_it_did_in_training():
    table = towns(900).assign(used=[f"{share % 150}%" for share in range(900)])
    detector = naf.train(table, "lightgbm", **QUICK["lightgbm"])
    session = session_of(writing.graph_of(detector))
    inputs = applications_with(session, used=[1.2])
    expected = detector.score(pd.DataFrame(inputs).assign(used="120%")).score
    assert np.allclose(session.run(None, inputs)[0], expected)
    with pytest.raises(Exception, match="used must be a fraction"):
        session.run(None, inputs | {"used": np.array([45.0])})


def test_ten_thousand_categories(by_town):
    names = [f"Großhändler Nummer {number}" for number in range(10_000)]
    card = by_town[0].card.model_copy(update={"categories": by_town[0].card.categories | {"channel": names}})
    graph = Graph()
    inputs = GraphInputs(graph, card)
    ids = graph.columns(inputs.ids, inputs.categorical.index("channel"))
    session = session_of(graph.model(id=(ids, WHOLE)).SerializeToString())
    (found,) = session.run(None, applications_with(session, channel=[f" {name}." for name in names[::7]]))
    assert found.tolist() == [inputs.id_of["channel", category_key(name)] for name in names[::7]]


def test_the_check_tries_untidy_spellings(by_town, tmp_path, monkeypatch):
    assert naf.to_onnx(by_town[0], tmp_path / "model.onnx") < 1e-6
    monkeypatch.setattr("naf.saving.graph_inputs.Patterns.category", lambda self, key: self.word(key))
    with pytest.raises(naf.NafError, match="The export differs"):
        naf.to_onnx(by_town[0], tmp_path / "model.onnx")


WATCH_THE_IMPORT = """
import os, sys
class Watcher:
    def find_spec(self, name, *_):
        if name == "onnxruntime.capi":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)  # before the runtime's library is loaded
sys.meta_path.insert(0, Watcher())
"""
GUIDES_CODE = (ROOT / "docs/guide.md").read_text().partition("## Export")[2].split("```python")[1].partition("```")[0]


@pytest.mark.parametrize(
    "code",
    [
        "import naf; naf.to_onnx(naf.load(sys.argv[1]), 'model.onnx')",
        "import naf, naf.benchmark as latency; latency._onnx_calls(naf.load(sys.argv[1]), [])",
        GUIDES_CODE,
    ],
    ids=["export", "benchmark", "guide"],
)
def test_telemetry_is_off_before_the_runtime_is_imported(code, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    model = ROOT / "tests/saved_models/format-1/lightgbm"
    assert run(sys.executable, "-c", WATCH_THE_IMPORT + code, model, cwd=tmp_path) == "1\n"
