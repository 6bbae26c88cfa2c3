"""The study across tables, from rows to a report, as someone without the BAF sample runs it."""

import json
import shutil

import pandas as pd
import pytest

from naf.common.errors import NafError
from naf.experiments.tables import Prepared, contenders, earlier, run_tables, write_report
from naf.models.linear import Logistic
from naf.reading.table import read_table
from naf.stack.model import Stack
from naf.study.search import Tuned
from naf.study.settings import Settings
from tests.helpers import ROOT, loans

COMMITTED = ROOT / "reports" / "tables"


def quick(seed, views):
    """Every contender's name, for two models that fit in no time."""
    models = dict.fromkeys(contenders(seed), Tuned(Logistic(), [{"C": 1e-5}, {"C": 1.0}]))
    return models | {"stack": Stack(trees=5, epochs=0)}


def test_a_table_that_is_not_at_hand_is_carried_over_and_a_second_run_fits_nothing(tmp_path, capsys):
    out = tmp_path / "tables"
    shutil.copytree(COMMITTED, out)
    before = pd.read_csv(out / "metrics.csv", index_col="table")
    file = tmp_path / "rows.parquet"
    Prepared(read_table(loans(600)).rows, first_test_period=3).save(file)
    for _ in range(2):
        run_tables({"vehicle-claims": Prepared.load(file)}, tmp_path / "store", Settings(workers=1), out, models=quick)
    assert capsys.readouterr().out.splitlines()[-1] == "0 fits to run, 8 already in the store"

    after = pd.read_csv(out / "metrics.csv", index_col="table")
    page = (out / "README.md").read_text()
    pd.testing.assert_frame_equal(after.drop("vehicle-claims"), before.drop("vehicle-claims"))
    assert after.roc_auc["vehicle-claims"].nunique() == 2
    assert json.loads((out / "run.json").read_bytes())["tables"]["vehicle-claims"]["rows"] == 600
    assert "`baf-sample` was not at hand" in page and "`vehicle-claims` was not at hand" not in page

    differences = pd.read_csv(out / "differences.csv").set_index(["model", "against", "metric", "table"])
    assert (differences.value_low <= differences.value).all() and (differences.value <= differences.value_high).all()
    values = differences.value.unstack("table")
    assert values["mean"].to_numpy() == pytest.approx(values.drop(columns="mean").mean(axis=1).to_numpy(), abs=1e-7)


def test_the_committed_page_follows_from_the_committed_numbers(tmp_path):
    by_table, _ = earlier(COMMITTED)
    write_report(by_table, json.loads((COMMITTED / "run.json").read_bytes()), tmp_path / "again")
    assert (tmp_path / "again" / "README.md").read_text("utf-8") == (COMMITTED / "README.md").read_text("utf-8")


def test_a_folder_of_the_users_is_refused_before_any_fit(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(NafError, match="is not a report across tables"):
        run_tables({"bankruptcy": Prepared(read_table(loans(600)).rows)}, tmp_path / "store", Settings(), tmp_path)
