"""`naf backtest` sees nothing before its time, holds the budget, and hides no attack."""

import numpy as np
import pandas as pd
import pytest

from naf import NafError, backtest, evaluate, links, move_threshold, train
from naf.monitoring.backtest import rows_of_cells, with_frauds_held_back
from naf.reading.table import read_table
from tests.helpers import loans

MONTHS = [f"2025-{month:02d}" for month in range(1, 10)]
QUICK = {"trees": 20}
DECIDED = ["alerts", "alert_rate", "estimated_precision", "estimated_recall", "alert_rate_if_still", "alarm", "note"]


def year(rows=900, months=MONTHS):
    parts = []
    for number, month in enumerate(months):
        part = loans(rows, seed=number)
        days = [f"{month}-{1 + 28 * row // rows:02d}" for row in range(rows)]
        parts.append(part.assign(applied=days, reference=f"{number}-" + part.reference))
    return pd.concat(parts, ignore_index=True)


def month_of(table):
    return table.applied.str[:7]


def changed_periods(before, after):
    """By strategy, the periods in which anything differs that was decided or seen before the labels came."""
    before, after = (found.periods.set_index(["strategy", "period"])[DECIDED] for found in (before, after))
    differs = (before != after.reindex(before.index)).any(axis=1)
    return {name: [period for _, period in rows.index[rows]] for name, rows in differs.groupby("strategy")}


@pytest.mark.parametrize("delay", [0, 2])
def test_no_label_is_seen_before_it_is_in(delay):
    table = year(months=MONTHS[:8]).assign(loss=lambda rows: rows.amount.where(rows.fraud == "yes"))
    in_may = month_of(table) == "2025-05"
    relabelled = table.copy()
    relabelled.loc[in_may, ["fraud", "loss"]] = (
        table.loc[in_may, ["fraud", "loss"]].sample(frac=1, random_state=0).values
    )
    options = {"schema": {"amount": "loss", "ignore": ["loss"]}, "delay": delay, "start": "2025-05", **QUICK}
    changed = changed_periods(backtest(table, **options), backtest(relabelled, **options))
    may_know = MONTHS[5 + delay : 8]
    assert changed == {"frozen": [], "following": [], "updated": may_know, "retrained": may_know}


def with_devices(table):
    devices = np.random.default_rng(0).integers(0, len(table) // 3, len(table))
    return table.assign(device=[f"d{number}" for number in devices])


def test_no_label_is_seen_through_a_link_that_was_made_with_a_shorter_delay():
    table = with_devices(year(months=MONTHS[:8]))
    in_may = month_of(table) == "2025-05"
    relabelled = table.copy()
    relabelled.loc[in_may, "fraud"] = table.fraud[in_may].sample(frac=1, random_state=0).values
    before, after = (
        backtest(links(cells, "device", label_delay=0), "logistic", delay=1, start="2025-05")
        for cells in (table, relabelled)
    )
    assert changed_periods(before, after) == {"frozen": MONTHS[6:8], "following": MONTHS[6:8], "retrained": MONTHS[6:8]}


def test_links_that_are_late_enough_keep_their_counts_and_their_history():
    table = with_devices(year())
    is_recent = month_of(table) >= "2025-07"
    for linked in (
        links(table, "device"),
        links(table[is_recent], "device", history=table[month_of(table) < "2025-05"]),
    ):
        counts = linked.link_device_earlier_frauds.to_numpy(float)
        read = read_table(linked)
        held_back = with_frauds_held_back(rows_of_cells(read), read, delay=1).features.link_device_earlier_frauds
        assert counts.sum() > 100 and np.array_equal(held_back, counts)


def test_no_row_is_seen_before_it_arrives():
    table = year(months=MONTHS[:7])
    is_july = month_of(table) == "2025-07"
    other_july = table.assign(
        amount=table.amount.mask(is_july, 3 * table.amount), channel=table.channel.mask(is_july, "WEB")
    )
    other_july = other_july.sort_values("applied", key=lambda days: days < "2025-07", kind="stable")  # July comes first
    options = {"model": "nafnet-plus", "epochs": 0, "start": "2025-05"}
    as_it_was = backtest(table, **options)
    for future in (other_july, table[~is_july]):
        assert list(changed_periods(as_it_was, backtest(future, **options)).values()) == [["2025-07"]] * 4


def test_later_rows_of_a_period_change_no_earlier_alert():
    detector = train(loans(3_000), "logistic", capacity=0.05)
    month = loans(3_000, 1).assign(amount=lambda rows: 1.5 * rows.amount)
    alerts = detector.score(month, follow=True).alert
    assert detector.score(month[:1_000], follow=True).alert.equals(alerts[:1_000])
    assert abs(alerts.mean() - 0.05) < 0.005 and detector.score(month).alert.mean() > 0.08


@pytest.fixture(scope="module")
def drifting():
    """Amounts grow by a tenth each month, for frauds and everyone else alike."""
    table = year(2_000)
    return table.assign(amount=table.amount * 1.1 ** month_of(table).map(MONTHS.index))


@pytest.mark.parametrize(("budget", "spent", "largest_error"), [("capacity", "alert_rate", 0.05), ("fpr", "fpr", 0.35)])
def test_following_holds_the_budget_where_a_frozen_threshold_does_not(drifting, budget, spent, largest_error):
    """An FPR is held less well: without labels, which alerts are false is a guess from scores that have drifted."""
    found = backtest(drifting, "logistic", **{budget: 0.05})
    errors = (found.periods.pivot(index="period", columns="strategy", values=spent) / 0.05 - 1).abs()
    assert errors.following.median() < largest_error and errors.frozen.median() > 1
    assert np.allclose(found.overall.median_budget_error[errors.columns], errors.median())
    assert found.strategy in ("following", "retrained") and f"Use the strategy '{found.strategy}'" in str(found)
    assert "a larger budget may pay" in found.advice
    assert "larger budget" not in backtest(drifting, "logistic", miss_cost=2, **{budget: 0.05}).advice


def test_the_figures_are_those_of_the_public_functions(drifting):
    found = backtest(drifting, "logistic", start="2025-06", amount="amount", review_cost=30)
    detector = train(drifting[month_of(drifting) <= "2025-04"], "logistic", amount="amount")
    later = drifting[month_of(drifting) >= "2025-06"]
    frozen = found.periods.query("strategy == 'frozen'").set_index("period")
    names = ["alert_rate", "fpr", "recall", "precision", "roc_auc", "money_caught"]
    assert np.allclose(frozen[names], evaluate(detector, later).metrics[names].drop("all"))

    alert = detector.score(later).alert == 1
    cost = 30 * alert + later.amount * ((later.fraud == "yes") & ~alert)
    assert np.allclose(frozen.cost, cost.groupby(month_of(later)).mean())
    overall = found.overall
    assert overall.cost["frozen"] == pytest.approx(cost.mean())
    assert np.allclose(overall.cost_change, overall.cost - cost.mean())
    paired, unpaired = (overall[f"{name}_high"] - overall[f"{name}_low"] for name in ("recall_change", "recall"))
    assert (paired < unpaired).all()


def attacked(table, shares):
    """`table` with a share of each month's rows turned into large frauds through the web."""
    is_attack = np.random.default_rng(0).random(len(table)) < month_of(table).map(shares).fillna(0)
    attack = table.assign(amount=table.amount.quantile(0.97) + table.amount, channel="web", fraud="yes")[is_attack]
    return pd.concat([table[~is_attack], attack]).sort_index()


@pytest.mark.parametrize(
    ("shares", "months_with_alarm"),
    [
        ({}, []),
        ({"2025-07": 0.08}, ["2025-07"]),
        (dict(zip(MONTHS[4:], [0.01, 0.02, 0.04, 0.07, 0.11])), ["2025-07", "2025-08", "2025-09"]),
    ],
    ids=["control", "sudden", "slow"],
)
def test_holding_the_rate_hides_no_attack(shares, months_with_alarm):
    found = backtest(attacked(year(3_000), shares), "logistic", capacity=0.05, accept="few-frauds")
    following = found.periods.query("strategy == 'following'").set_index("period")
    says_more_alerts = following.alarm.str.contains("hiding an attack")
    assert following.index[says_more_alerts].tolist() == months_with_alarm
    assert following.alert_rate.between(0.04, 0.06).all() and (shares or (following.alarm == "").all())


def test_a_threshold_that_is_moved_each_month_still_shows_a_slow_attack():
    table = attacked(year(3_000), dict(zip(MONTHS[4:], [0.01, 0.02, 0.04, 0.07, 0.11])))
    detector = train(table[month_of(table) <= "2025-04"], "logistic", capacity=0.05)
    unlabelled = table.drop(columns="fraud")
    for month in MONTHS[4:8]:
        detector = move_threshold(detector, unlabelled[month_of(table) == month])
    assert "hiding an attack" in str(evaluate(detector, unlabelled[month_of(table) == "2025-09"]).alarms)


def test_an_unsteady_past_does_not_excuse_a_broken_capacity():
    table = year(2_000)
    factor = month_of(table).map(dict(zip(MONTHS, [1, 0.2, 2.5, 0.2, 2.5, 1, 1, 1, 2.2])))
    table["amount"] *= factor
    detector = train(table[month_of(table) <= "2025-06"], "logistic", capacity=0.05)
    later = table[month_of(table) >= "2025-08"].drop(columns="fraud")
    in_september = month_of(later) == "2025-09"
    moved = move_threshold(detector, later[in_september])
    assert detector.score(later[in_september], force=True).alert.mean() > 0.11
    assert "of the rows are alerts" in str(evaluate(detector, later[in_september]).alarms)
    assert "hiding an attack" in str(evaluate(moved, later[in_september]).alarms)
    assert not evaluate(detector, later[~in_september]).alarms


def test_when_fraud_changes_the_estimates_go_wrong_and_learning_pays():
    steady = year(2_000)
    is_later = month_of(steady) >= "2025-05"
    turned = steady.assign(amount=steady.amount.mask(is_later, 1_800**2 / steady.amount))  # small loans are now risky
    errors, strategies = {}, {}
    for name, table in {"steady": steady, "turned": turned}.items():
        found = backtest(table, "logistic", capacity=0.1, delay=0)
        frozen = found.periods.query("strategy == 'frozen' and period >= '2025-05'")
        errors[name] = (frozen.estimated_recall - frozen.recall).median()
        strategies[name] = found.strategy
    assert abs(errors["steady"]) < 0.1 and errors["turned"] > 0.25
    assert strategies["steady"] in ("frozen", "following") and strategies["turned"] == "retrained"


def test_a_model_without_skill_is_not_advised():
    table = year()
    found = backtest(table.assign(fraud=table.fraud.sample(frac=1, random_state=0).to_numpy()), "logistic")
    assert found.strategy is None and "Use none" in str(found)


def test_a_period_that_cannot_be_fitted_is_reported_and_passed_over():
    table = year(months=MONTHS[:7])
    table["fraud"] = table.fraud.mask(month_of(table).isin(["2025-01", "2025-04"]), "no")
    table["fraud"] = table.fraud.mask(month_of(table) == "2025-07")
    found = backtest(table, "nafnet-plus", epochs=0, delay=0, start="2025-02")
    periods = found.periods.set_index(["period", "strategy"]).sort_index()
    assert periods.alerts["2025-02"].isna().all() and periods.note["2025-02"].str.contains("one class").all()
    assert periods.alerts.drop("2025-02").notna().all()
    assert periods.drop("2025-02").query("note != ''").index.tolist() == [("2025-05", "updated")]
    assert periods.recall["2025-07"].isna().all() and periods.estimated_recall["2025-07"].notna().all()
    assert "passed the period over" in str(found) and "updated kept the earlier model" in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delay": -1}, "0 or more"),
        ({"delay": 0.5}, "whole number"),
        ({"delay": 4}, "at least 6 periods"),
        ({"start": "2025-02"}, "Choose from '2025-03'"),
        ({"schema": {"ignore": ["applied"]}}, "order in which the rows arrived"),
        ({"model": "logistik"}, "Did you mean"),
        ({"rank": "loss"}, "'amount'"),
        ({"miss_cost": -1}, "positive"),
        ({"fpr": 0.1, "capacity": 0.1}, "either"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(NafError, match=message):
        backtest(year(300, MONTHS[:5]), **{"model": "logistic"} | options)


def test_the_command_writes_a_row_for_each_strategy_and_period(naf, tmp_path):
    year(400, MONTHS[:6]).to_csv(file := tmp_path / "year.csv", index=False, sep=";", decimal=",")
    out, figure = tmp_path / "periods.csv", tmp_path / "year.png"
    for _ in range(2):  # its own files may be replaced
        printed = naf("backtest", file, "--model", "cascade", "--capacity", 0.1, "--out", out, "--figure", figure)
    periods = pd.read_csv(out)
    assert periods.strategy.unique().tolist() == ["frozen", "following", "replaced", "retrained"]
    assert len(periods) == 4 * 3 and periods[["alert_rate", "fpr", "recall", "precision", "cost"]].notna().all(
        axis=None
    )
    assert "Use the strategy" in printed and figure.read_bytes().startswith(b"\x89PNG")
    assert "was not written by this command" in naf("backtest", file, "--out", file, fails=True)
