"""`naf compare` with a vendor's scores, and with a split of one's own."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import roc_auc_score

from naf import NafError, compare, read_table
from tests.helpers import loans


@pytest.fixture
def table():
    rows = loans(3_000)
    random = np.random.default_rng(5)
    vendor = (rows.fraud == "yes") + random.normal(size=len(rows))  # it knows something that no column holds
    return rows.assign(vendor=vendor.round(4), held=random.random(len(rows)) < 0.3)


class Spy(ClassifierMixin, BaseEstimator):
    seen = None

    def fit(self, table, label):
        Spy.seen = table
        return self

    def predict_proba(self, table):
        return np.full((len(table), 2), 0.5)


def test_neither_column_is_a_feature_and_the_split_is_the_users(table):
    found = compare(read_table(table), [Spy(), "logistic"], scores="Vendor", test="held")
    tested = table[table.held]
    assert not {"vendor", "held"} & set(Spy.seen) and sorted(Spy.seen.amount) == pytest.approx(
        sorted(table.amount[~table.held])
    )
    assert found.table.roc_auc["vendor"] == pytest.approx(roc_auc_score(tested.fraud == "yes", tested.vendor))
    assert f"Measured on {len(tested):,} rows" in found.protocol and found.notes == []


@pytest.mark.parametrize("timed", [True, False])
def test_the_overlap_adds_up_and_a_copy_catches_nothing_more(table, timed):
    table = table.assign(copy=2 * table.vendor + 1).drop(columns=[] if timed else ["applied"])
    found = compare(table, "logistic", scores=["vendor", "copy"], ignore=["held"])
    with_model, with_copy = found.overlap.loc["vendor", "logistic"], found.overlap.loc["vendor", "copy"]
    assert with_model[["both", "only_scores", "only_other", "neither"]].sum() == pytest.approx(1)
    assert with_model.both + with_model.only_scores == pytest.approx(found.table.recall_at_fpr["vendor"])
    assert with_model.only_scores_low > 0 and with_model.only_other_low > 0 and 0.08 < with_model.fpr_of_either <= 0.1
    assert with_copy.only_scores_high == with_copy.only_other_high == 0 and with_copy.fpr_of_either <= 0.05


def test_a_file_as_people_save_it_gives_the_same(naf, table, tmp_path):
    table.to_csv(tmp_path / "clean.csv", index=False)
    untidy = table.assign(held=np.where(table.held, " Test", "TRAIN"), vendor=table.vendor.where(table.held))
    untidy.to_csv(tmp_path / "untidy.csv", index=False, sep=";", decimal=",")
    options = ["--model", "logistic", "--scores", "vendor", "--test", "held"]
    clean, other = (
        naf("compare", tmp_path / name, *options).partition("\nUse")[2] for name in ("clean.csv", "untidy.csv")
    )
    assert "only vendor" in clean and clean == other


def test_a_reversed_score_is_turned_and_one_that_knows_the_label_is_doubted(table):
    whole_numbers = (table.fraud == "yes") * 500 + np.arange(len(table)) % 400
    scores = ["vendor", "credit", "leak"]
    found = compare(table.assign(credit=-table.vendor, leak=whole_numbers), "logistic", scores=scores, test="held")
    assert found.table.roc_auc["credit"] == found.table.roc_auc["vendor"] and "not learned" not in found.protocol
    assert [note.split()[0] for note in found.notes] == ["Frauds", "leak"] and "data leakage" in found.notes[1]


@pytest.mark.parametrize("placeholder", [0, 9999, "none yet"])
def test_a_placeholder_in_the_untested_rows_changes_nothing(table, placeholder):
    table = table.assign(held=table.index >= 2_000, credit=(700 - 50 * table.vendor).astype(object))
    clean = compare(table, [], scores=["credit", "vendor"], test="held")
    table.loc[~table.held, "credit"] = placeholder
    found = compare(table, [], scores=["credit", "vendor"], test="held")
    assert (
        found.table.equals(clean.table)
        and found.table.roc_auc["credit"] > 0.7
        and "later periods" not in found.protocol
    )


def test_bands_that_cannot_meet_the_budget_and_a_split_against_time_are_pointed_out(table):
    banded = table.assign(vendor=np.digitize(table.vendor, [0, 1]))
    found = compare(banded, [], scores="vendor", test="held")
    top_band = (banded.vendor[banded.held & (banded.fraud == "no")] == 2).mean()
    assert f"either 0.0% or {top_band:.1%}" in found.notes[0] and "later periods" in found.protocol


def test_copies_of_test_rows_are_not_learned_from(table):
    doubled = table.iloc[[*range(len(table)), *np.flatnonzero(table.held)[:50]]].reset_index(drop=True)
    doubled.loc[len(table) :, "held"] = False
    found = compare(doubled.drop(columns=["reference", "vendor"]), Spy(), test="held")
    assert len(Spy.seen) == (~table.held).sum() and "50 other rows were not learned from" in found.protocol


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("vendor", None, "a blank is no score"),
        ("vendor", "high", "'high'"),
        ("held", "maybe", "neither true nor false"),
    ],
)
def test_a_bad_cell_is_named(table, column, value, message):
    table = table.astype({column: object})
    table.loc[table.index[table.held.astype(bool)][0], column] = value
    with pytest.raises(NafError, match=f"Column '{column}', row .*{message}"):
        compare(table, "logistic", scores="vendor", test="held")


def test_a_split_with_nothing_to_test_and_a_misspelt_column_are_refused(table):
    with pytest.raises(NafError, match="The test rows hold 0 frauds"):
        compare(table.assign(held=False), "logistic", test="held")
    with pytest.raises(NafError, match="Did you mean 'vendor'"):
        compare(table, "logistic", scores="vendr")
