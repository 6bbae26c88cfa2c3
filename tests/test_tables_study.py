"""The study across tables, from rows to a report, as someone without the BAF sample runs it."""

import json
import shutil

import pandas as pd
import pytest

from naf.board.protocol import ENTRIES, OUTSIDE, Committed, Entry, Prepared
from naf.common.errors import NafError
from naf.experiments.tables import contenders, earlier, run_tables, write_report
from naf.models.linear import Logistic
from naf.reading.table import read_table
from naf.stack.model import Stack
from naf.study.search import Tuned
from naf.study.settings import Settings
from tests.helpers import ROOT, loans

COMMITTED = ROOT / "reports" / "tables"


def quick(seed, table):
    """Every contender's name, for two models that fit in no time."""
    models = dict.fromkeys(contenders(seed, table), Tuned(Logistic(), [{"C": 1e-5}, {"C": 1.0}]))
    return models | {"stack": Stack(trees=5, epochs=0)}


def test_a_table_that_is_not_at_hand_is_carried_over_and_a_second_run_fits_nothing(tmp_path, capsys):
    out = shutil.copytree(COMMITTED, tmp_path / "tables")
    entries = shutil.copytree(ENTRIES, tmp_path / "entries")
    kept = Committed.load(entries)
    Entry("hers", OUTSIDE, {"sales": kept.entries["stack"].results["sales"]}).save(entries)
    before = pd.read_csv(out / "metrics.csv", index_col="table")
    file = tmp_path / "rows.parquet"
    Prepared(read_table(loans(600)).rows, first_test_period=3).save(file)
    for _ in range(2):
        run_tables(
            {"vehicle-claims": Prepared.load(file)}, tmp_path / "store", Settings(workers=1), out, entries, quick
        )
    assert capsys.readouterr().out.splitlines()[-1] == "0 fits to run, 8 already in the store"

    after = pd.read_csv(out / "metrics.csv", index_col="table")
    page = (out / "README.md").read_text()
    pd.testing.assert_frame_equal(after.drop("vehicle-claims"), before.drop("vehicle-claims"))
    assert after.roc_auc["vehicle-claims"].nunique() == 2
    assert "`baf-sample` was not at hand" in page and "`vehicle-claims` was not at hand" not in page

    now = Committed.load(entries)
    assert now.facts["vehicle-claims"]["rows"] == 600 and list(now.entries["hers"].results) == ["sales"]
    assert (now.entries["ebm"].results["baf-sample"].auc - kept.entries["ebm"].results["baf-sample"].auc).interval == (
        0,
        0,
    )


def test_a_gain_is_over_the_better_form_of_a_rival_and_summarised_by_its_median():
    auc = pd.read_csv(COMMITTED / "metrics.csv").pivot(index="table", columns="model", values="roc_auc")
    differences = pd.read_csv(COMMITTED / "differences.csv").query("metric == 'roc_auc'")
    found = differences.set_index(["model", "against", "table"]).value.sort_index()
    fraud = ["vehicle-claims", "checkout", "ethereum", "sales", "baf-sample"]
    for rival, untuned in {"lightgbm": "lightgbm-reference", "catboost": "catboost, defaults"}.items():
        gain = auc["stack"] - auc[[rival, untuned]].max(axis=1)
        assert found["stack", rival][gain.index].to_numpy() == pytest.approx(gain.to_numpy(), abs=1e-7)
        assert found["stack", rival, "fraud, median"] == pytest.approx(gain[fraud].median(), abs=1e-7)
        assert found["stack", rival, "other, median"] == pytest.approx(gain.drop(fraud).median(), abs=1e-7)


def test_the_committed_page_follows_from_the_committed_numbers(tmp_path):
    by_table, _ = earlier(COMMITTED)
    record = json.loads((COMMITTED / "run.json").read_bytes())
    write_report(by_table, Committed.load(ENTRIES), record, tmp_path / "again")
    assert (tmp_path / "again" / "README.md").read_text("utf-8") == (COMMITTED / "README.md").read_text("utf-8")


def test_a_folder_of_the_users_is_refused_before_any_fit(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    prepared = {"bankruptcy": Prepared(read_table(loans(600)).rows)}
    with pytest.raises(NafError, match="is not a report across tables"):
        run_tables(prepared, tmp_path / "store", Settings(), tmp_path, tmp_path / "entries")
