"""What must hold for every model in the catalog."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from naf.catalog import MODELS, Capabilities, Lazy, capabilities_of, with_settings
from naf.data.simulator import example_rows
from naf.data.split import split_rows
from naf.models.external import External
from naf.models.linear import Logistic
from naf.models.trees import RandomForest
from naf.study.fitting import fit_and_score

SINGLE_PRECISION = {
    "check_methods_sample_order_invariance": "It allows 1e-7; in single precision the last bit depends on the batch."
}


def small(name, **settings):
    short = {"trees": 20, "epochs": 2, "width": 8, "members": 2, "expert": RandomForest(5), "device": "cpu"}
    short["evidence"] = -1e9  # so that nafnet-plus keeps its network
    return with_settings(MODELS[name].make(), **short | settings)


@pytest.fixture(scope="module")
def rows():
    return example_rows(15_000)


@pytest.fixture(scope="module", params=MODELS)
def fitted(request, rows):
    model = small(request.param)
    return model, fit_and_score(model, rows, seed=0).scores


def test_one_seed_gives_one_result_whatever_the_test_months_hold(fitted, rows):
    model, scores = fitted
    later, features = rows.period >= 6, rows.features.astype({"device_os": str})
    features.loc[later, ["income", "velocity_6h"]] *= 100
    features.loc[later, ["device_os", "zip_count_4w"]] = "android", np.nan
    changed = replace(
        rows,
        features=features.astype({"device_os": "category"}),
        label=np.where(later, 1 - rows.label, rows.label),
        weight=np.where(later, 7, rows.weight),
    )
    again = clone(model)
    assert np.array_equal(fit_and_score(again, changed, seed=0).scores["validation"], scores["validation"])
    assert np.array_equal(again.fraud_probability(split_rows(rows).test.features), scores["test"])


def test_a_score_does_not_depend_on_its_batch(fitted, rows):
    model, scores = fitted
    features = split_rows(rows).test.features
    alone = [model.fraud_probability(features[position : position + 1])[0] for position in range(5)]
    assert np.allclose(alone, scores["test"][:5], atol=1e-6)
    assert np.allclose(model.fraud_probability(features[::-1]), scores["test"][::-1], atol=1e-6)
    assert np.ptp(scores["test"]) > 0


@pytest.mark.parametrize("name", MODELS)
def test_an_entry_declares_what_its_class_has(name):
    model = small(name)
    can = capabilities_of(model)
    assert MODELS[name].makes(type(model))
    assert can.update == hasattr(model, "updated")
    assert can.patterns == hasattr(model, "pattern_of")
    assert can.rough_effects == hasattr(model, "rough_effects")
    assert can.what_if == hasattr(model, "what_if")
    assert can.fairness == ({"reweighting", "fairness", "fpr"} <= model.get_params().keys())
    assert can.export is None or (isinstance(can.export, Lazy) and callable(can.export.imported()))


def test_each_declared_capability_works(fitted, rows):
    """Updates are tried in test_saved_models.py, and writers in test_export.py."""
    model, _ = fitted
    can = capabilities_of(model)
    features = rows.features[:20]
    if can.patterns:
        assert len(model.pattern_of(features)) == 20
    if can.rough_effects:
        effects = model.rough_effects(features)
        assert len(effects) == 20 and set(effects) <= set(features)
    if can.held_out_scores:
        assert clone(model).fit_rows(rows).held_out_.shape == (len(rows),)
    if can.fairness:
        plain = clone(model).fit_rows(rows).fraud_probability(features)
        for setting in ({"reweighting": True}, {"fairness": 1.0}):
            fair = clone(model).set_params(**setting).fit_rows(rows)
            assert not np.allclose(fair.fraud_probability(features), plain)


def test_the_capabilities_of_a_users_models():
    class Boosted(type(small("lightgbm"))):
        pass

    class Updatable(Logistic):
        def updated(self, rows):
            return self

    assert capabilities_of(Boosted()) == MODELS["lightgbm"].capabilities
    assert capabilities_of(Updatable()) == Capabilities(update=True)
    assert capabilities_of(External(GaussianNB())) == capabilities_of(GaussianNB()) == Capabilities()


@pytest.fixture(scope="module", params=MODELS)
def with_risky_blanks(request):
    random = np.random.default_rng(0)
    amount, blank = random.normal(size=1_500), random.random(1_500) < 0.1
    branch = pd.Series(random.choice([1, 2], 1_500), dtype=object).mask(blank)
    label = random.logistic(amount - 3 + 4 * blank) > 0
    model = small(request.param, trees=60, epochs=10, learning_rate=0.03, column_share=0.5, expert=RandomForest(20, 10))
    return model.fit(pd.DataFrame({"amount": amount, "branch": branch}), label), pd.DataFrame({"amount": amount[:200]})


def test_a_blank_has_its_own_effect_and_an_unseen_value_none(with_risky_blanks):
    model, new = with_risky_blanks
    one, two, unseen, blank = (
        model.fraud_probability(new.assign(branch=pd.Series([value] * len(new), dtype=object)))
        for value in (1, 2, 3, None)
    )
    assert (np.minimum(one, two) - 1e-5 <= unseen).all() and (unseen <= np.maximum(one, two) + 1e-5).all()
    assert blank.mean() > 1.3 * max(one.mean(), two.mean())


def test_a_number_is_one_category_however_it_is_written(with_risky_blanks):
    model, new = with_risky_blanks
    scores = [model.fraud_probability(new.assign(branch=value)) for value in (2, 2.0, "2.00")]
    assert np.array_equal(scores[0], scores[1]) and np.array_equal(scores[0], scores[2])


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_a_driver_that_is_too_old_does_not_break_the_cpu(rows, monkeypatch, device):
    def too_old(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.cuda.get_rng_state", too_old)
    model = small("blend", device=device).fit_rows(rows)
    assert np.isfinite(model.plus_.updated(rows).fraud_probability(rows.features)).all()


@pytest.mark.parametrize("kind", ["number", "category"])
def test_a_table_of_one_kind_of_column_is_enough(fitted, rows, kind):
    features = rows.features.select_dtypes(kind).iloc[:, :2]
    assert np.isfinite(clone(fitted[0]).fit(features, rows.label).predict_proba(features)).all()


@pytest.mark.parametrize("name", [name for name in MODELS if name != "lightgbm-reference"])
def test_scikit_learn_checks(name):
    model = small(name, learning_rate=0.02 if name in ("mlp", "tabm", "nafnet") else 0.1, epochs=3, clusters=2)
    excused = SINGLE_PRECISION if name in ("mlp", "tabm", "nafnet", "nafnet-plus", "blend", "stack") else None
    results = check_estimator(model, expected_failed_checks=excused, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {check["check_name"]: check["exception"] for check in results if check["status"] == "failed"} == {}


def test_pipeline_and_grid_search(rows):
    pipeline = make_pipeline(FunctionTransformer(lambda table: table.drop(columns="income")), small("nafnet-plus"))
    search = GridSearchCV(pipeline, {"nafnetplus__products": [True, False]}, scoring="roc_auc", cv=2)
    search.fit(rows.features, rows.label, nafnetplus__weight=rows.weight)
    assert search.best_score_ > 0.75
    assert "income" not in search.best_estimator_[-1].feature_names_in_
