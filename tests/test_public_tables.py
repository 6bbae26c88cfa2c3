"""Every command runs on four real tables that are not BAF."""

import io
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import yaml
from scipy.io import arff

from naf.data.public import TABLES
from naf.reading.table import read_public
from tests.helpers import ROOT, metrics_in

SCHEMAS = {
    "fraud_oracle.csv": {
        "label": "FraudFound_P",
        "missing": {"Age": [0]},
        "group": {"column": "Sex", "values": ["Female"]},
    },
    "UCI_Credit_Card.csv": {"label": "default.payment.next.month", "group": {"column": "SEX", "values": [2]}},
    "bank+marketing.zip": {"label": "y", "ignore": ["duration"], "categorical": ["month"]},
    "5year.arff": {},
}


@pytest.fixture(params=SCHEMAS)
def table(request, shared_data, tmp_path, monkeypatch):
    """The table's cells. Its schema is in the working folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "schema.yaml").write_text(yaml.safe_dump(SCHEMAS[request.param]))
    path = shared_data / "tables" / request.param
    if path.suffix == ".arff":
        return pd.DataFrame(arff.loadarff(path)[0]).astype({"class": int})
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as outer, zipfile.ZipFile(io.BytesIO(outer.read("bank-additional.zip"))) as inner:
            return pd.read_csv(inner.open("bank-additional/bank-additional-full.csv"), sep=";")
    return pd.read_csv(path, keep_default_na=False)


def test_from_training_to_an_update(naf, table):
    table = table[:: 1 + len(table) // 7_000]  # a part is enough, and quicker
    new = table.Year == 1996 if "Year" in table else table.index.isin(table.sample(frac=0.3, random_state=0).index)
    table[~new].to_csv("old.csv", index=False)
    table[new].to_csv("new.csv", index=False)
    assert "chance" not in naf(*["train", "old.csv", "--schema", "schema.yaml", "--out", "model"])
    naf("score", "model", "new.csv", "--out", "scores.csv")
    scores = pd.read_csv("scores.csv")
    assert len(scores) == new.sum() and scores.unusual.notna().mean() < 0.05
    assert "selected" not in naf("evaluate", "model", "new.csv", "--out", "health.json")
    assert json.loads(Path("health.json").read_text())["metrics"][-1]["roc_auc"] > 0.7
    assert "Wrote newer" in naf("update", "model", "new.csv", "--out", "newer")


@pytest.mark.skipif("not config.getoption('--studies')", reason="takes minutes for each table; pass --studies")
def test_a_study(naf, table, tmp_path):
    table.to_csv("table.csv", index=False)
    naf("study", "table.csv", "--schema", "schema.yaml", "--size", "demo", "--out", "report")
    assert metrics_in(tmp_path / "report")["lightgbm"]["roc_auc"] > 0.7


def test_the_artefact_that_the_report_names(shared_data):
    rows = read_public(TABLES["bankruptcy"], shared_data / "tables").rows
    equal = rows.label[rows.features.Attr24 == rows.features.Attr7]
    failed, others = equal.sum(), len(equal) - equal.sum()
    page = " ".join((ROOT / "reports/leaderboard/README.md").read_text().split())
    assert f"in {failed} of its {rows.frauds} failed firms, and in {others} of the {rows.legitimate:,} others" in page
