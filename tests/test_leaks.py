"""No label reaches a score that is meant to be held out from it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import naf
from naf.board.protocol import fit_turn
from naf.catalog import MODELS, capabilities_of, installed_models
from naf.data.rows import Rows
from naf.stack.features import rates_out_of_fold
from naf.stack.model import Stack
from naf.study.fitting import fit_and_score
from tests.test_models import small

ROLES = {"label": "fraud", "time": "month"}
FIRST_TEST_MONTH = 6  # of months 0 to 7
UPDATABLE = [name for name in MODELS if capabilities_of(small(name)).update]


def applications(count, months=range(8), towns=150, town_risk=0, seed=0):
    """A table in which the amount tells of fraud, and every third town adds `town_risk` to the log-odds."""
    random = np.random.default_rng(seed)
    amount = random.normal(size=count)
    town = random.integers(towns, size=count)
    return pd.DataFrame(
        {
            "month": np.repeat(months, count // len(months)),
            "amount": amount,
            "age": random.integers(18, 80, count),
            "town": [f"Town {number}" for number in town],
            "fraud": random.binomial(1, expit(1.2 * amount + town_risk * (town % 3 == 0) - 2)),
        }
    )


def rows_of(table):
    return Rows.of(table.drop(columns=["month", "fraud"]), table.fraud, period=table.month)


def flipped(rows, mask):
    return replace(rows, label=np.where(mask, 1 - rows.label, rows.label))


def with_labels_swapped(table, month):
    """`table`, in which 20 frauds of `month` trade labels with 20 legitimate rows. The counts decide what is held."""
    swapped = table[table.month == month].groupby("fraud").head(20).index
    return table.assign(fraud=table.fraud.mask(table.index.isin(swapped), 1 - table.fraud))


def raw_scores(detector):
    """Scores before the calibration, which is rightly fitted on the threshold rows."""
    return detector.model.fraud_probability(rows_of(applications(200, seed=9)).features)


@pytest.mark.parametrize("name", installed_models())
@pytest.mark.parametrize(
    "route",
    [partial(fit_and_score, seed=0), partial(fit_turn, turn=0, first_test_period=FIRST_TEST_MONTH)],
    ids=["study", "tables"],
)
def test_flipping_the_test_labels_changes_no_test_score(route, name):
    rows = rows_of(applications(1_200))
    scores = route(small(name), rows).scores["test"]
    after_flipping = route(small(name), flipped(rows, rows.period >= FIRST_TEST_MONTH)).scores["test"]
    assert np.ptp(scores) > 0
    assert np.array_equal(scores, after_flipping)


def test_flipping_the_test_labels_mirrors_the_auc_of_a_comparison():
    table = applications(4_000)
    mirrored = table.assign(fraud=table.fraud.mask(table.month >= FIRST_TEST_MONTH, 1 - table.fraud))
    auc = naf.compare(table, ["logistic"], **ROLES).table.roc_auc.item()
    mirrored_auc = naf.compare(mirrored, ["logistic"], **ROLES).table.roc_auc.item()
    assert auc > 0.7
    assert mirrored_auc == pytest.approx(1 - auc, abs=1e-9)


def test_a_town_of_one_customer_has_no_rate_in_that_customers_rows():
    customer = np.repeat(np.arange(300), 2)
    rows = Rows.of(pd.DataFrame(index=customer), label=customer % 5 == 0, entity=customer)
    towns = np.column_stack([customer, customer % 5])  # a town for each customer, and towns that many share
    lone, shared = rates_out_of_fold(towns, [300, 5], rows, seed=0).T
    assert not lone.any()
    assert np.array_equal(shared > 0, rows.label == 1)


def test_towns_that_tell_nothing_cost_the_stack_little_on_new_rows():
    """A town has three rows, so a rate that counted a row's label would give that label away."""
    stack = Stack(trees=60, epochs=0).fit_rows(rows_of(applications(3_000, towns=1_000)))
    new = rows_of(applications(6_000, towns=1_000, seed=1))
    best_auc = roc_auc_score(new.label, new.features.amount)
    auc = roc_auc_score(new.label, stack.fraud_probability(new.features))
    assert auc > best_auc - 0.015


def test_the_stacks_held_out_scores_are_as_good_as_those_of_new_rows():
    """A held label rightly moves the folds, the stopping and the weights, so these scores cannot be held equal."""
    training = rows_of(applications(6_000, towns=1_000, town_risk=2.5))
    new = rows_of(applications(12_000, towns=1_000, town_risk=2.5, seed=1))
    stack = Stack(trees=60, epochs=0).fit_rows(training)
    new_auc = roc_auc_score(new.label, stack.fraud_probability(new.features))
    assert new_auc > roc_auc_score(new.label, new.features.amount) + 0.03  # so the rates are in use
    assert roc_auc_score(training.label, stack.held_out_) == pytest.approx(new_auc, abs=0.03)


def test_training_does_not_learn_from_its_threshold_rows():
    """With a model that does not stop early, since others stop on those rows."""
    table = applications(2_400, months=range(3))

    def scores_after(history):
        return raw_scores(naf.train(history, "logistic", **ROLES))

    scores = scores_after(table)
    assert np.array_equal(scores, scores_after(with_labels_swapped(table, month=2)))
    assert not np.array_equal(scores, scores_after(with_labels_swapped(table, month=1)))


@pytest.mark.parametrize("name", UPDATABLE)
def test_an_update_does_not_learn_from_its_threshold_rows(name):
    detector = naf.train(applications(1_200), small(name), **ROLES)
    later = applications(2_400, months=range(8, 11), seed=1)

    def scores_after(table):
        return raw_scores(naf.update(detector, table)[0])

    updated, assessment = naf.update(detector, later)
    assert updated.card.set_aside.rows == 800  # the last month
    assert list(assessment.metrics.rows) == [800, 800]
    assert np.array_equal(raw_scores(updated), scores_after(with_labels_swapped(later, month=10)))
    assert not np.array_equal(raw_scores(updated), scores_after(with_labels_swapped(later, month=9)))
