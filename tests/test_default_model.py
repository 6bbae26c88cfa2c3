"""What `naf train` does with no options: all rows, an honest threshold, and earlier dates."""

import numpy as np
import pandas as pd
import pytest

from naf import catalog
from naf.common.errors import NafError
from naf.detector.training import train
from naf.detector.updating import update
from naf.monitoring.evaluating import evaluate
from naf.reading.schema import Schema
from naf.reading.table import read_table
from naf.saving.folder import load, save
from tests.helpers import loans

QUICK = {"trees": 40, "epochs": 0}


def weak(rows, seed, signal=0.3):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 8)).round(3)).add_prefix("x")
    return table.assign(fraud=random.logistic(signal * table.x0 - 3) > 0)


def test_every_row_is_learned_from_and_sets_the_threshold():
    table = loans(1_200).drop(columns="applied")
    detector = train(read_table(table), **QUICK)
    assert detector.card.model == "stack" and detector.card.set_aside.rows == 1_200
    assert "The model learned from every one of these rows" in str(evaluate(detector, table))


def test_the_latest_rows_set_the_threshold():
    table = loans(12_000)
    late = table.applied >= "2025-04"
    table["fraud"] = table.fraud.mask(late & (table.index % 8 == 0), "yes")
    detector = train(read_table(table), **QUICK)
    assert detector.card.set_aside.rows == late.sum()
    assert detector.probability(loans(5_000, 1)).mean() == pytest.approx((table.fraud[late] == "yes").mean(), rel=0.15)


def test_the_budget_is_spent_where_the_signal_is_weak():
    """There the folds differ most, and their mean is least like any one of them."""
    new = weak(20_000, 9)
    alerts = [train(read_table(weak(2_000, seed)), fpr=0.02, **QUICK).score(new).alert for seed in range(4)]
    assert np.mean([alert[~new.fraud].mean() for alert in alerts]) == pytest.approx(0.02, abs=0.004)


def test_luck_that_all_folds_share_is_not_taken_for_skill():
    tables = (read_table(weak(1_000, seed, signal=0)) for seed in range(12))
    assert all(train(table, **QUICK).card.forecast.skill in ("none", "unclear") for table in tables)
    assert train(read_table(weak(1_000, 0, signal=1.2)), **QUICK).card.forecast.skill == "shown"


def test_the_stated_recall_is_that_of_new_customers():
    people = weak(900, 0, signal=0.8).assign(customer_id=np.arange(900))
    table = pd.concat([people.assign(x7=people.x7 + visit) for visit in range(4)], ignore_index=True)
    detector = train(read_table(table), trees=150, epochs=0)
    new = weak(20_000, 1, signal=0.8)
    realised = detector.score(new.assign(x7=new.x7 + new.index % 4)).alert[new.fraud].mean()
    assert detector.card.forecast.recall.share == pytest.approx(realised, abs=0.12)


def with_dates(rows, seed, start="2025-01-01"):
    table = loans(rows, seed, start)
    random = np.random.default_rng([seed, 1])
    applied = pd.to_datetime(table.applied)
    email_age = random.integers(1, 400, rows)
    has_new_email = email_age < 40
    fraud = (table.fraud == "yes") | (has_new_email & (random.random(rows) < 0.75))
    return table.assign(
        fraud=fraud & (random.random(rows) < 0.8),
        email_seen=(applied - pd.to_timedelta(email_age, "D")).dt.strftime("%d/%m/%Y").mask(table.index % 20 == 0),
        last_login=(applied + pd.to_timedelta(np.where(fraud, 5, -2), "D")).dt.strftime("%Y-%m-%d"),
    )


def test_an_earlier_date_is_learned_from_and_a_later_one_is_not(tmp_path):
    table = read_table(with_dates(2_000, 0))
    new = with_dates(2_000, 1, "2026-03-01").drop(columns="last_login")
    assert "Days before applied: email_seen" in table.summary() and "leak" in table.left_out["last_login"]
    save(train(table, **QUICK), tmp_path / "model")
    detector = load(tmp_path / "model")
    blind = train(table.without(["email_seen"]), **QUICK)
    assert evaluate(detector, new).metrics.roc_auc["all"] > evaluate(blind, new).metrics.roc_auc["all"] + 0.08

    scores = detector.score(new, reasons=1)
    assert (scores.reason_1 == "email_seen = " + new.email_seen).sum() > 0.5 * scores.alert.sum()
    unclear = new[new.email_seen.str[:2] < "12"][:1]
    typed = new.assign(email_seen=pd.to_datetime(new.email_seen, dayfirst=True), applied=pd.to_datetime(new.applied))
    for same in (unclear, typed, new.rename(columns=str.upper)):
        assert np.allclose(detector.probability(same), scores.score[same.index])
    assert update(detector, new)[0].card.columns.dates == ["email_seen"]
    with pytest.raises(NafError, match="no column 'applied'"):
        detector.score(new.drop(columns="applied"))


def test_dates_saved_as_day_numbers_are_still_dates():
    table = with_dates(500, 0)
    days = {
        name: (pd.to_datetime(table[name], dayfirst=name == "email_seen") - pd.Timestamp("1899-12-30")).dt.days
        for name in ("applied", "email_seen", "last_login")
    }
    table["salary"] = np.random.default_rng(0).integers(33_000, 45_000, 500)
    assert read_table(table.assign(**days)).rows.features.equals(read_table(table).rows.features)


def born(table):
    days = 365.25 * table.age + np.random.default_rng(0).integers(1, 360, len(table))
    return pd.to_datetime(table.applied) - pd.to_timedelta(days.round(), "D")


def test_one_row_is_read_as_its_column_was_in_training():
    table = loans(600)
    seen = pd.to_datetime(table.applied) - pd.to_timedelta(table.age, "D")
    table = table.assign(
        applied=pd.to_datetime(table.applied).dt.strftime("%d/%m/%Y"),
        opened=seen.dt.strftime("%m/%d/%Y"),
        birth=born(table).dt.strftime("%Y%m%d"),
        batch=pd.to_datetime(table.applied).dt.to_period("M").dt.start_time,
    )
    detector = train(read_table(table, Schema(time="applied", date_format="%d/%m/%Y", dates=["birth"])), "logistic")
    assert detector.card.columns.dates == ["birth", "opened"]
    alone = [detector.probability(table[row : row + 1])[0] for row in range(0, 600, 30)]
    assert np.allclose(alone, detector.probability(table)[::30])
    with pytest.raises(NafError, match="row 2: '19891301' is not a date"):
        detector.score(table[:3].assign(birth=["19891201", "19891301", "20000101"]))


def test_the_penalty_does_without_a_date_of_birth():
    table = with_dates(800, 0).assign(birth=born)
    table = read_table(table, Schema(group={"column": "age", "at_least": 50}))
    assert table.schema.dates == ["email_seen", "birth"]
    assert train(table, fairness="penalty", **QUICK).card.columns.dates == ["email_seen"]


def test_someone_who_applies_again_stays_one_entity():
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.choice(list("abcde"), (300, 8))).add_prefix("answer ")
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(1_500, size=300), "D")
    table = pd.concat([people.assign(opened=opened, fraud=random.random(300) < 0.15)] * 3, ignore_index=True)
    rows = read_table(table.assign(applied=loans(900).applied)).rows
    assert "opened" in rows.features and len(set(rows.entity)) > 250
    assert np.array_equal(rows.entity, np.tile(rows.entity[:300], 3))


def test_without_the_extra_a_study_goes_on_and_training_says_what_to_install(monkeypatch):
    monkeypatch.setattr(catalog, "find_spec", lambda name: None)
    assert set(catalog.MODELS) - set(catalog.installed_models()) == {"ebm"}
    with pytest.raises(NafError, match=r"\[rivals\]"):
        train(read_table(loans(500)), "ebm")
