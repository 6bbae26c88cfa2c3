"""The promised FPR and the stated recall come true in the months that follow."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import naf
from naf.catalog import MODELS
from naf.data.public import TABLES
from naf.detector.forecast import interval_of_rate
from naf.experiments.fairness import BY_GROUP, FAIRNESS, FPR_BUDGET, alerts_under
from naf.reading.schema import load_schema
from naf.reading.table import read_public
from naf.study.preparing import Provenance, Study
from naf.study.settings import load_settings

QUICK = {"epochs": 0, "trees": 200}


def month(number, rows, seed=0, ring=0.0):
    """One month of 2025. With `ring`, five of 100 dealers are that much riskier, and other ones each month."""
    random = np.random.default_rng([seed, number])
    size, dealer = random.normal(size=rows), random.integers(100, size=rows)
    is_web = random.random(rows) < 0.3
    risk = -4 + 0.9 * size + is_web + ring * (dealer // 5 == number)
    days = np.sort(random.integers(1, 29, rows))
    return pd.DataFrame(
        {
            "id": [f"{seed}-{number}-{row}" for row in range(rows)],
            "applied": [f"2025-{number:02d}-{day:02d}" for day in days],
            "amount": np.exp(7 + 0.8 * size).round(2),
            "channel": np.where(is_web, "web", "app"),
            "dealer": [f"dealer {chr(65 + code % 26)}{chr(65 + code // 26)}" for code in dealer],
            "fraud": 1 * (random.logistic(risk) > 0),
        }
    )


def months(numbers, rows, **world):
    return pd.concat([month(number, rows, **world) for number in numbers], ignore_index=True)


def realised(detector, table):
    alert = detector.score(table).alert
    return alert[table.fraud == 1].mean(), alert[table.fraud == 0].mean()


HISTORY, LATER = months(range(1, 7), 1_000), months(range(7, 10), 3_000)


@pytest.fixture(scope="module")
def detector():
    return naf.train(HISTORY.drop(columns="dealer"), "nafnet-plus", epochs=0)


@pytest.mark.parametrize(("model", "count"), [("stack", 6), ("stack", 2), ("lightgbm", 6), ("logistic", 2)])
def test_a_ring_that_moves_each_month_is_not_in_the_stated_recall(model, count):
    history, later = months(range(1, count + 1), 9_000 // count, ring=3.5), months(range(8, 12), 3_000, ring=3.5)
    settings = {"stack": QUICK, "lightgbm": {"trees": 200, "learning_rate": 0.1}, "logistic": {}}[model]
    detector = naf.train(history.assign(applied=history.applied.str[:7]), model, **settings)
    low, high = map(int, re.search(r"catches \d+% \(95% interval (\d+)% to (\d+)%", detector.summary()).groups())
    recall, fpr = realised(detector, later)
    assert low <= round(100 * recall) <= high < 30 and "measured forward" in detector.summary()
    lowest, highest = interval_of_rate(detector.card.forecast.fpr)
    assert 0.03 < lowest < 0.05 < highest < 0.075 and fpr == pytest.approx(0.05, abs=0.015)
    on_the_page = next(row for row in detector.card.evidence.metrics if row["metric"] == "recall")
    assert on_the_page["value"] == pytest.approx(detector.card.forecast.recall.share)


@pytest.mark.parametrize(("model", "settings", "highest"), [("stack", QUICK, 0.075), ("logistic", {}, 0.09)])
def test_a_small_table_lends_its_threshold_enough_rows(model, settings, highest):
    tables = (months(range(1, 7), 100, seed=seed).drop(columns="dealer") for seed in range(1, 7))
    fprs = [realised(naf.train(table, model, **settings), LATER)[1] for table in tables]
    assert min(fprs) > 0.025 and max(fprs) < highest


@pytest.mark.parametrize(
    ("model", "run", "policy", "options"),
    [
        ("stack", (None, None), FPR_BUDGET, {}),
        ("stack", (None, None), BY_GROUP, {"fairness": "thresholds"}),
        ("stack", (None, None), "capacity 2%", {"capacity": 0.02}),
        ("stack", ("reweighting", None), FPR_BUDGET, {"fairness": "reweighting"}),
        ("stack", ("penalty", 0.3), FPR_BUDGET, {"fairness": "penalty"}),
        ("mine", (None, None), FPR_BUDGET, {}),
        ("mine", (None, None), "capacity 1%", {"capacity": 0.01}),
    ],
)
def test_the_study_measures_the_alerts_that_train_gives(model, run, policy, options, monkeypatch):
    monkeypatch.setitem(MODELS, "mine", None)  # so that the entry is removed afterwards
    naf.add_model("mine", LogisticRegression())
    applications = months(range(1, 9), 700).drop(columns="dealer")
    applications["applied"] = applications.applied.str[:7]
    schema = {"group": {"column": "channel", "values": ["web"]}}
    chosen = {"trees": 20, "epochs": 0} if model == "stack" else {}

    table = naf.read_table(applications, schema)
    study = Study(table.rows, Provenance.of(table), load_settings(size="full", seed=3, models={model: chosen}))
    job = next(
        job for job in FAIRNESS.jobs(study) if (job.run.model, job.run.variant, job.run.strength) == (model, *run)
    )
    outcome = job.outcome(study.rows)

    is_tested = applications.applied >= "2025-07"
    detector = naf.train(applications[~is_tested], model, schema, seed=3, **options, **chosen)
    scores = detector.score(applications[is_tested])
    assert scores.alert.any() and np.array_equal(alerts_under(outcome, policy), scores.alert == 1)
    assert np.allclose(outcome.scores[f"score, {policy}"], scores.score)


def test_a_time_proxy_is_left_out_unless_the_schema_lists_it():
    when = pd.to_datetime(HISTORY.applied)
    table = HISTORY.assign(
        base_rate=when.dt.month.map({1: 3.1, 2: 3.4, 3: 2.9, 4: 3.0, 5: 4.2, 6: 4.4}),
        reported_in=(when + pd.to_timedelta(HISTORY.index % 15, "D")).dt.strftime("%B"),
        weekday=when.dt.day_name(),
    )
    read = naf.read_table(table)
    assert set(read.left_out) == {"base_rate", "reported_in"} and "base_rate (stands in for the time" in str(read)
    assert not naf.read_table(table, {"numeric": ["base_rate"], "categorical": ["reported_in"]}).left_out


def test_the_proxies_of_the_real_tables(shared_data):
    economy = {"emp.var.rate", "cons.price.idx", "cons.conf.idx", "euribor3m", "nr.employed"}
    for name, expected in {"vehicle-claims": {"MonthClaimed"}, "bank-marketing": economy, "baf-sample": set()}.items():
        folder = shared_data if name == "baf-sample" else shared_data / "tables"
        left_out = read_public(TABLES[name], folder).left_out
        assert {column for column, reason in left_out.items() if "stands in" in reason} == expected


def test_a_flood_stops_scoring_and_each_way_on_works(detector):
    flood = LATER.drop(columns="fraud").assign(amount=3.5 * LATER.amount)
    with pytest.raises(naf.NafError, match=r"are alerts, against .* moved most: 'amount' \(median"):
        detector.score(flood)
    assert "are alerts" in detector.score(flood, accept="alert-rate").attrs["notices"][-1]
    assert naf.move_threshold(detector, flood, capacity=0.05).score(flood).alert.mean() == pytest.approx(0.05, abs=1e-3)
    with pytest.raises(naf.NafError, match="'channel' is blank"):
        detector.score(flood.assign(channel=None), accept="alert-rate")
    with pytest.raises(naf.NafError, match="are alerts"):
        detector.score(flood.assign(channel=None), accept="column:channel")


@pytest.mark.parametrize("labels", ["none", "blank", "alerts only", "not in yet"])
def test_a_threshold_needs_no_labels(detector, labels):
    flagged = detector.score(LATER).alert == 1
    fraud = {
        "blank": np.nan,
        "alerts only": LATER.fraud.where(flagged),
        "not in yet": LATER.fraud * (LATER.index % 9 == 0),
    }
    table = LATER.assign(fraud=fraud[labels]) if labels in fraud else LATER.drop(columns="fraud")
    assert naf.move_threshold(detector, table, capacity=0.02).score(LATER).alert.sum() == 180
    strict = naf.move_threshold(detector, table, fpr=0.02)
    recall, fpr = realised(strict, LATER)
    low, high = interval_of_rate(strict.card.forecast.recall)
    assert fpr == pytest.approx(0.02, abs=0.002) and low < recall < high
    assert "Labels were not used" in str(naf.thresholds(detector, table))


def test_without_labels_risen_scores_are_not_taken_for_more_fraud(detector):
    inflated = LATER.assign(amount=4.3 * LATER.amount)
    moved = naf.move_threshold(detector, inflated.drop(columns="fraud"))
    assert realised(moved, inflated)[1] == pytest.approx(0.05, abs=0.006)


def test_a_listed_time_proxy_excuses_no_flood():
    def with_rate(table, rates):
        rate = pd.to_datetime(table.applied).dt.month.map(rates)
        return table.assign(rate=rate, fraud=table.fraud | (table.index % 100 < 5 * (rate - 3)))

    history = with_rate(HISTORY, {1: 3, 2: 4, 3: 5, 4: 3, 5: 4, 6: 3})
    detector = naf.train(history, "logistic", schema={"numeric": ["rate"]})
    with pytest.raises(naf.NafError, match="moved most: 'rate'"):
        detector.score(LATER.drop(columns="fraud").assign(rate=7))


@pytest.mark.parametrize("factor", [0.4, 2, 4.5])
def test_a_month_that_has_drifted_far_can_move_the_threshold(detector, factor):
    drifted = LATER.assign(amount=factor * LATER.amount)
    assert realised(naf.move_threshold(detector, drifted), drifted)[1] == pytest.approx(0.05, abs=0.002)


def test_an_fpr_far_over_its_budget_is_an_alarm(detector):
    assert not naf.evaluate(detector, LATER).alarms
    alarms = naf.evaluate(detector, LATER.assign(amount=1.5 * LATER.amount)).alarms
    assert alarms[-1].startswith("In all: The FPR is 1") and alarms[-1].endswith("far over its budget of 5%.")


def test_the_files_of_single_days_and_hours_are_ordinary():
    def with_calendar(table):
        when = pd.to_datetime(table.applied)
        hour = np.random.default_rng(0).integers(24, size=len(table))
        on_sunday = (when.dt.day_of_week == 6) & (table.index % 3 == 0)
        return table.assign(
            fraud=table.fraud | on_sunday, wd=when.dt.day_of_week, dom=when.dt.day, name=when.dt.day_name(), hour=hour
        )

    detector, later = naf.train(with_calendar(HISTORY), "logistic"), with_calendar(LATER)
    assert {"wd", "dom", "name", "hour"} <= set(detector.card.expected)
    for rows in ("wd == 0", "wd == 6", "dom == 1", "hour == 0", "hour == 1"):
        assert len(detector.score(later.query(rows).drop(columns="fraud"))) > 200
    assert not naf.evaluate(detector, later[later.applied < "2025-07-15"]).alarms


def test_the_training_table_raises_no_alarm(shared_data):
    claims = pd.read_csv(shared_data / "tables/fraud_oracle.csv", keep_default_na=False).query("Year < 1996")
    schema = load_schema(TABLES["vehicle-claims"].schema).changed(ignore=[], id="PolicyNumber")
    detector = naf.train(claims, schema=schema, **QUICK)
    as_if_new = claims.assign(PolicyNumber=claims.PolicyNumber + 100_000)
    assessment = naf.evaluate(detector, as_if_new)
    assert not naf.evaluate(detector, claims).alarms and not assessment.alarms and len(assessment.metrics) == 25


@pytest.mark.parametrize(("model", "since"), [("stack", "07"), ("stack", "09-22"), ("blend", "07"), ("mlp", "07")])
def test_an_update_learns_a_new_category(model, since, tmp_path):
    def with_partner(table):
        is_partner = (table.index % (12 if since == "07" else 4) == 0) & (table.applied >= f"2025-{since}")
        fraud = np.random.default_rng(1).random(len(table)) < 0.5
        return table.assign(
            channel=table.channel.mask(is_partner, "partner"), fraud=table.fraud.mask(is_partner, 1 * fraud)
        )

    older = naf.train(HISTORY, model, **({"epochs": 5} if model == "mlp" else QUICK))
    naf.save(naf.update(older, with_partner(LATER))[0], tmp_path / "newer")
    new = with_partner(month(10, 2_400))
    before, after = (version.score(new) for version in (older, naf.load(tmp_path / "newer")))
    is_partner = new.channel == "partner"
    assert before.score[is_partner].mean() < 0.1 and after.score[is_partner].mean() == pytest.approx(0.5, abs=0.12)
    assert after.score[~is_partner].mean() == pytest.approx(new.fraud[~is_partner].mean(), abs=0.015)
    assert (before.unusual[is_partner] != "").all() and (after.unusual == "").all()
    if model != "mlp":
        assert naf.to_onnx(naf.load(tmp_path / "newer"), tmp_path / "model.onnx") < 1e-4


def with_customers(table, seed):
    """Two rows in three are of 800 regular customers, who are far safer than the new ones."""
    random = np.random.default_rng(seed)
    is_regular = random.random(len(table)) < 2 / 3
    customer = np.where(is_regular, [f"C{number}" for number in random.integers(800, size=len(table))], table.id)
    risk = -10 + np.log(table.amount) + np.where(is_regular, -1.5, 1)
    return table.drop(columns="dealer").assign(
        customer_id=customer, known=1 * is_regular, fraud=1 * (random.logistic(risk) > 0)
    )


@pytest.mark.parametrize(("model", "settings"), [("stack", QUICK), ("nafnet-plus", {"epochs": 0})])
def test_returning_customers_count_as_often_as_they_apply(model, settings):
    detector = naf.train(with_customers(months(range(1, 7), 1_500), 0), model, **settings)
    later, latest = with_customers(LATER, 1), with_customers(months([10, 11], 8_000), 2)
    assert detector.card.columns.entity == ["customer_id"]
    for version in (detector, naf.update(detector, later)[0], naf.move_threshold(detector, later)):
        assert realised(version, latest)[1] == pytest.approx(0.05, abs=0.015)
    assert naf.move_threshold(detector, later, capacity=0.1).score(later).alert.sum() == 900


def test_a_trusted_label_lifts_only_the_checks_of_the_fraud_rate():
    fallen = HISTORY.assign(fraud=HISTORY.fraud * ((HISTORY.applied < "2025-05") | (HISTORY.index % 8 == 0)))
    both = fallen.assign(fraud=fallen.fraud.mask(fallen.amount < 600))
    assert len(naf.read_table(fallen, trusted=["fraud"]).rows) == len(fallen)
    for schema, left in [({"trusted": ["fraud"]}, "blank-labels"), ({"accept": ["blank-labels"]}, "few-frauds")]:
        with pytest.raises(naf.NafError, match=f"accept='{left}'"):
            naf.read_table(both, schema)
    assert len(naf.read_table(both, {"accept": ["blank-labels"]}, accept="few-frauds").rows) == both.fraud.count()


def test_tables_that_are_only_easy_are_no_leaks(shared_data):
    for name in ("ethereum", "checkout", "sales", "hmeq"):
        table = pd.read_parquet(shared_data / f"development/{name}.parquet").drop(columns="test")
        assert len(naf.read_table(table).rows) == len(table)
