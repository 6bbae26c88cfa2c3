"""Alarms and remarks say what is so, and no more."""

import numpy as np
import pandas as pd
import pytest

import naf
from tests.helpers import loans


def customers(count, seed):
    """Each applies five times on one day, with the same details."""
    table = loans(count, seed).assign(customer=lambda rows: f"{seed}-" + rows.reference).drop(columns="reference")
    return table.loc[table.index.repeat(5)]


@pytest.fixture(scope="module")
def detector():
    return naf.train(loans(2_000), "logistic", audit=["channel"])


def test_repeated_customers_raise_no_false_alarms():
    detector = naf.train(customers(1_500, 0), "logistic", schema={"entity": "customer"})
    assert sum(bool(naf.evaluate(detector, customers(240, seed)).alarms) for seed in range(1, 9)) <= 1
    assert naf.evaluate(detector, customers(240, 1).assign(age=lambda rows: rows.age // 2 + 9)).alarms


@pytest.mark.parametrize("blank", [["02"], ["02", "04"]])
def test_a_month_without_labels_costs_no_other_month(detector, blank):
    table = loans(2_400, seed=1)
    table["fraud"] = table.fraud.mask(table.applied.str[5:7].isin(blank))
    assert len(naf.read_table(table).rows) == table.fraud.count()
    assessment = naf.evaluate(detector, table)
    assert assessment.metrics.rows["all"] == table.fraud.count()
    assert assessment.drift.periods.rows["all"] == len(table)


def test_the_audit_follows_the_schema_and_not_the_order_of_columns(detector):
    later = loans(900, seed=1).assign(sex=np.resize(["F", "M"], 900))
    in_order = naf.evaluate(detector, later, audit=["sex", "channel"])
    in_reverse = naf.evaluate(detector, later.iloc[:, ::-1], audit=["sex", "channel"])
    assert in_order.audit.table.equals(in_reverse.audit.table)


def test_what_is_not_measured_is_said():
    table = loans(1_200).assign(sex=np.resize(["F", "M"], 1_200))
    detector = naf.train(table, "logistic", schema={"audit": ["sex"], "ignore": ["sex"]})
    later = loans(900, seed=1)
    assert "Not audited, since the table lacks it: 'sex'" in str(naf.evaluate(detector, later))
    misspelt = {"group": {"column": "channel", "values": ["website"]}}
    assert "No labelled row is in the group" in str(naf.evaluate(detector, later, misspelt))
    moved = naf.move_threshold(detector, later, capacity=0.1)
    assert "set the threshold, so" not in str(naf.evaluate(detector, later))
    assert "set the threshold, so" in str(naf.evaluate(moved, later))
    with pytest.raises(naf.NafError, match="'unknown' is not a number"):
        naf.evaluate(detector, later.assign(years=pd.Series(["unknown", *map(str, range(899))])), audit="years")


def test_a_column_that_the_table_is_sorted_by_still_raises_alarms():
    table = loans(3_000).assign(applied=lambda rows: rows.applied.str[:7]).sort_values(["applied", "channel"])
    alarms = naf.evaluate(naf.train(table, "logistic"), loans(900, seed=1).assign(channel="app")).alarms
    assert any("'channel' has drifted" in alarm for alarm in alarms)
