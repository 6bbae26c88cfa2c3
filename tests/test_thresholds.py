"""A detector's stated recall, its budget and its probabilities hold on fresh rows, or training stops."""

import numpy as np
import pandas as pd
import pytest

from naf.cascade.experts import paper_split
from naf.common.errors import NafError
from naf.data.split import set_aside, split_rows
from naf.detector.training import train
from naf.detector.updating import update
from naf.experiments.adaptation import stages
from naf.experiments.development import development_folds
from naf.monitoring.evaluating import evaluate
from naf.reading.table import read_table
from tests.helpers import loans

FRESH = loans(20_000, seed=9)


def later(rows=8_000):
    return loans(rows, seed=1, start="2025-05-01")


def assert_true_on_fresh_rows(detector):
    scores = detector.score(FRESH)
    fraud = FRESH.fraud == "yes"
    assert 0.035 < scores.alert[~fraud].mean() < 0.065 and 0.8 < scores.score.mean() / fraud.mean() < 1.2


@pytest.fixture(scope="module")
def detector():
    return train(read_table(loans(8_000)), epochs=0)


def returning(how):
    """1,200 people with four rows each, and each row's person."""
    people = loans(1_200).assign(**dict(zip("pqr", np.random.default_rng(0).normal(size=(3, 1_200)).round(4))))
    table = pd.concat([people] * 4, ignore_index=True)
    table["applied"] = loans(4_800).applied
    person = np.tile(np.arange(1_200), 4)
    if how != "copies":
        table["amount"] += np.repeat(np.arange(4), 1_200)
    names = {"customer_id": person, "email": [f"p{key}@example.org" for key in person], "holder": person + 10_000}
    return table.drop(columns="reference").assign(**({how: names[how]} if how in names else {})), person


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("how", ["customer_id", "email", "holder", "no key", "copies"])
def test_no_person_is_on_both_sides_of_any_split(how, timed):
    table, person = returning(how)
    rows = read_table(table if timed else table.drop(columns="applied")).rows
    rows.features["person"] = person
    aside = set_aside(rows, 0.05, 0)
    stage = stages(rows)[0]
    splits = [
        split_rows(rows),
        paper_split(rows),
        (rows[aside.held], rows[aside.learned]),
        [rows[stage == number] for number in range(4)] if timed else [],
    ]
    for parts in [*splits, *([rows[mask] for mask in fold] for fold in development_folds(rows))]:
        people = [set(part.features.person) for part in parts]
        assert all(people) and sum(map(len, people)) == len(set().union(*people))


def test_the_stated_recall_is_that_of_new_customers():
    """A forest that was measured on customers whom it knows would state nearly 100%."""
    table = read_table(returning("customer_id")[0])
    gaps = []
    new = FRESH[:8_000].assign(**dict(zip("pqr", np.random.default_rng(1).normal(size=(3, 8_000)))))
    for seed in range(4):
        detector = train(table, "random-forest", seed=seed, trees=40)
        gaps.append(detector.card.forecast.recall.share - detector.score(new).alert[new.fraud == "yes"].mean())
    assert abs(np.mean(gaps)) < 0.12


@pytest.mark.parametrize(("name", "customers"), [("customer_id", 150), ("card", 600), ("holder", 1_500)])
def test_a_customer_whose_rows_are_only_partly_frauds_stays_together(name, customers):
    random = np.random.default_rng(0)
    person = random.integers(customers, size=5_000)
    fraud = (random.random(customers) < 0.1)[person] & (random.random(5_000) < 0.55)
    key = [f"c{number}" for number in person] if name == "holder" else person + 1_000
    rows = read_table(loans(5_000).assign(fraud=fraud, **{name: key})).rows
    assert pd.Series(rows.entity).groupby(person).nunique().max() == 1


def test_a_useless_model_is_called_so(detector):
    table = loans(4_000)
    shuffled = table.assign(fraud=table.fraud.sample(frac=1, random_state=0).to_numpy())
    assert "no better than chance" in train(read_table(shuffled), "logistic").summary()
    assert "chance" not in detector.summary()


@pytest.mark.parametrize("reported", [(1, 1, 1, 0), (1, 1, 0.5, 0.2), (1, 1, 1, 0.45)])
def test_labels_still_coded_0_stop_training(reported):
    table = loans(12_000)
    share = np.array(reported)[pd.to_datetime(table.applied).dt.month - 1]
    table.loc[np.random.default_rng(0).random(len(table)) >= share, "fraud"] = "no"
    start = f"2025-0{1 + reported.count(1)}"
    with pytest.raises(NafError, match=f"`incomplete_from: {start}`"):
        read_table(table)
    if reported.count(1) == 2:
        with pytest.raises(NafError, match="may not be in yet"):
            read_table(table, incomplete_from="2025-04")
    assert_true_on_fresh_rows(train(read_table(table, incomplete_from=f"{start}-01"), "splines"))


def test_blank_labels_are_counted_and_do_not_bend_the_threshold():
    table = loans(16_000)
    latest = table.applied >= "2025-04-10"
    scattered = np.random.default_rng(0).random(len(table)) < 0.3
    for blank in (latest, scattered, latest | scattered):
        read = read_table(table.assign(fraud=table.fraud.mask(blank)))
        assert len(read.rows) == (~blank).sum() == len(table) - len(read.unlabelled) - len(read.awaited)
        assert_true_on_fresh_rows(train(read, "splines"))
    assert f"{latest.sum():,} rows are the latest" in read.summary()


@pytest.mark.parametrize("known", ["amount > 3000", "fraud == 'yes' or index % 10 == 0"])
def test_a_biased_draw_of_labels_sets_no_threshold(detector, known):
    table = later()
    table["fraud"] = table.fraud.where(table.eval(known))
    for command in (read_table, lambda cells: update(detector, cells)):
        with pytest.raises(NafError, match="biased draw"):
            command(table)
    metrics = evaluate(detector, table).metrics
    assert metrics.rows["all"] == table.fraud.count() and metrics.fpr.isna().all()


@pytest.mark.parametrize(
    "chosen",
    [
        "alert == 1",
        "alert == 0",
        "alert == 1 or fraud == 'yes'",
        "alert == 1 or index % 3 == 0",
        "score > score.median()",
    ],
)
def test_update_refuses_rows_that_the_model_selected(detector, chosen):
    table = later()
    with pytest.raises(NafError, match="selected by the model's own score"):
        update(detector, table[detector.score(table).assign(fraud=table.fraud).eval(chosen)])


def test_update_says_that_a_smooth_excess_of_alerts_is_taken_for_drift(detector):
    table = later(20_000)
    reviewed = np.random.default_rng(0).random(len(table)) < 0.02 + 2 * detector.probability(table)
    assert "If risky ones were likelier to be included" in str(update(detector, table[reviewed])[1])


def test_update_follows_drift_and_accepts_a_weighted_audit(detector):
    table = later(20_000)
    inflated = table.assign(amount=1.5 * table.amount)
    newer = update(detector, inflated, accept="few-frauds")[0]
    before, after = (version.score(inflated).alert[table.fraud == "no"].mean() for version in (detector, newer))
    assert before > 0.1 and 0.04 < after < 0.06

    alert = detector.score(table).alert == 1
    audit = table.assign(w=np.where(alert, 1, 4))[alert | (table.index % 4 == 0)]
    assert_true_on_fresh_rows(update(detector, audit, weight="w")[0])


def test_update_checks_its_labels_as_training_does(detector):
    table = later()
    fraud = table.fraud == "yes"
    broken = {
        "'years employed' gives the label away": table.assign(
            **{"years employed": table["years employed"].fillna(1).mask(fraud)}
        ),
        "may not be in yet": table.assign(fraud=table.fraud.where(table.index % 3 == 0, "no")),
        "probably inverted": table.assign(fraud=~fraud),
        "give their weights": table[fraud | (table.index % 6 == 0)],
        "'amount' seems to be in another unit": table.assign(amount=100 * table.amount),
    }
    for cause, cells in broken.items():
        with pytest.raises(NafError, match=cause):
            update(detector, cells)


def test_a_corrected_label_is_learned_but_never_set_aside(detector):
    old = loans(8_000)
    corrected = old[:3_000].query("fraud == 'no'")[::60].assign(fraud="yes")
    remarks = update(detector, pd.concat([old[3_000:5_000], corrected, later()]))[1].remarks
    assert "2,000 rows that the model has already learned from were left out." in remarks
    assert f"{len(corrected)} rows were learned again, since their label has changed." in remarks
    held = (later().applied >= "2025-08").sum()
    assert remarks[0].startswith(
        f"Learned from {8_000 - held + len(corrected):,} rows, and compared on {held:,} others"
    )
