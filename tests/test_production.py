"""The docs quote `reports/production/`, and their verdicts on it hold."""

import pandas as pd
import pytest

from naf.common.text import with_interval
from tests.helpers import ROOT

TABLES = ["baf-sample", "vehicle-claims", "bank-marketing"]


def read(name):
    return pd.read_csv(ROOT / f"reports/production/{name}.csv")


def lines(rows):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def rules():
    found = read("rules").set_index(["rule", "table"])
    return lines(
        [rule, *("{0.error:.1%} ({0.error_later:.1%})".format(found.loc[rule, table]) for table in TABLES)]
        for rule in found.index.unique("rule")
    )


def recall_of_following():
    found = read("rules").set_index(["rule", "table"])
    return lines(
        [rule, *(with_interval(found.loc[rule, table], "recall_change", "+.1%") for table in TABLES)]
        for rule in ("following", "following, gain 80")
    )


def strategies():
    return lines(
        [
            row.table,
            f"**{row.strategy}**" if row.advised else row.strategy,
            f"{row.median_budget_error:.1%}",
            f"{row.alert_rate:.1%}",
            with_interval(row, "recall", ".1%"),
        ]
        for _, row in read("strategies").iterrows()
    )


def estimates():
    def errors(periods, name):
        points = 100 * (periods[f"estimated_{name}"] - periods[name]).abs()
        return f"{points.median():.1f} ({points.max():.1f})"

    periods = read("periods").query("strategy == 'following' and frauds >= 5").groupby("table", sort=False)
    return lines([table, str(len(of)), errors(of, "precision"), errors(of, "recall")] for table, of in periods)


def cascade():
    recall = read("cascade").pivot(index="table", columns="strategy", values="recall")
    return lines(
        [table, *(f"{recall[name][table]:.1%}" for name in ("following", "replaced", "retrained"))]
        for table in read("cascade").table.unique()
    )


def changes(row):
    return [with_interval(row, "roc_auc_change", "+.4f"), with_interval(row, "recall_at_fpr_change", "+.1%")]


def monotone():
    return lines(
        [row.model, row.monotone, *changes(row)] for _, row in read("monotone").query("monotone != 'none'").iterrows()
    )


def rings():
    recall = read("rings").set_index(["rings", "features"]).recall_at_fpr
    return lines(
        [row.rings, f"{recall[row.rings, 'without links']:.1%}", f"{row.recall_at_fpr:.1%}", changes(row)[1]]
        for _, row in read("rings").query("features == 'with links'").iterrows()
    )


QUOTED = {
    "backtest": [rules, recall_of_following, strategies, estimates, cascade],
    "models": [monotone],
    "links": [rings],
}


@pytest.mark.parametrize(("page", "table"), [(page, table) for page in QUOTED for table in QUOTED[page]])
def test_the_docs_quote_the_figures(page, table):
    assert table() in (ROOT / f"docs/{page}.md").read_text()


def test_only_following_keeps_every_table_within_a_tenth_of_its_budget():
    found = read("rules").set_index("rule")
    worst = found[["error", "error_later"]].max(axis=1).groupby("rule").max()
    assert worst["following"] <= 0.1 < worst[["frozen", "last month", "last 3 months", "last 12 months"]].min()
    errors = read("strategies").query("strategy == 'following'").median_budget_error
    assert errors.max() <= 0.1
    assert "{:.1%}, {:.1%} and {:.1%}".format(*errors) in (ROOT / "README.md").read_text()


def test_monotone_effects_hold_on_baf_at_no_clear_cost():
    found = read("monotone").set_index("monotone")
    kept = found.loc[["credit_risk_score", "five columns"]]
    assert (kept.falls == 0).all() and (kept.roc_auc_change_high > 0).all() and (kept.roc_auc_change_low > -0.002).all()
    share = found.query("model == 'stack'").falls["none"]
    assert f"lowers the score of {share:.0%}" in (ROOT / "docs/models.md").read_text()
