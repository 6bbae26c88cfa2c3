"""A user's estimator gets the table that its author wrote it for, and stock parts can be saved."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import loguniform
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer, StandardScaler, TargetEncoder

import naf
from tests.helpers import loans

OLD, NEW = loans(1_500), loans(1_500, seed=1)


def auc(detector, table=NEW):
    return roc_auc_score(table.fraud == "yes", detector.probability(table))


class Recording(ClassifierMixin, BaseEstimator):
    seen = []  # noqa: RUF012  (shared with its clones on purpose)

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        self.seen.append(X)
        chance = X.amount.to_numpy() / (X.amount.to_numpy() + 1e4)
        return np.column_stack([1 - chance, chance])


def test_it_gets_the_users_columns_in_their_order_and_types(tmp_path):
    def typed(table):
        return table.astype({"channel": "category", "age": "int16"}).assign(region=pd.Categorical(table.index % 4 + 1))

    detector = naf.train(typed(OLD), Recording(), saveable=False)
    typed(NEW).to_csv(tmp_path / "new.csv", index=False)
    detector.score(tmp_path / "new.csv")
    pd.testing.assert_frame_equal(Recording.seen[-1], typed(NEW).drop(columns=["reference", "applied", "fraud"]))


@pytest.mark.parametrize("source", ["frame", "file"])
def test_a_pipeline_that_selects_categories_gets_them(source, tmp_path):
    parts = (OneHotEncoder(), make_column_selector(dtype_include="category")), (StandardScaler(), ["amount"])
    OLD.to_csv(tmp_path / "old.csv", index=False)
    table = OLD.astype({"channel": "category"}) if source == "frame" else tmp_path / "old.csv"
    detector = naf.train(table, make_pipeline(make_column_transformer(*parts), LogisticRegression()))
    means = detector.score(NEW).score.groupby(NEW.channel).mean()
    assert means["web"] > 2 * means["app"]


def test_a_histogram_booster_that_is_given_categories_saves(tmp_path):
    trees = HistGradientBoostingClassifier(max_iter=20, max_depth=2)
    naf.save(detector := naf.train(OLD.astype({"channel": "category"}), trees), tmp_path / "model")
    assert detector.model.estimator_.is_categorical_.sum() == 1 and auc(naf.load(tmp_path / "model")) > 0.75


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_network_does_as_well_with_no_text_in_the_table():
    columns = ["amount", "age", "fraud"]
    without, with_text = (naf.train(OLD[columns + more], MLPClassifier(16)) for more in ([], ["verified", "channel"]))
    assert auc(without) > 0.75 and auc(with_text) > 0.75


class NotANumber(Recording):
    def predict_proba(self, X):
        return np.where(X[["age"]].to_numpy() > 75, np.nan, super().predict_proba(X))


def test_scores_that_are_not_numbers_are_an_error():
    with pytest.raises(naf.NafError, match="score is NaN"):
        naf.train(OLD, NotANumber(), saveable=False)
    with pytest.raises(naf.NafError, match=r"'mine'.* is NaN"):
        naf.compare(OLD, {"mine": NotANumber(), "logistic": "logistic"})


def catboost(**settings):
    from catboost import CatBoostClassifier

    return CatBoostClassifier(iterations=30, depth=3, verbose=0, allow_writing_files=False, **settings)


STOCK = {
    "grid search": lambda: GridSearchCV(
        LogisticRegression(), {"C": [0.1, 1]}, cv=StratifiedKFold(3), scoring=make_scorer(roc_auc_score)
    ),
    "random search": lambda: RandomizedSearchCV(LogisticRegression(), {"C": loguniform(0.1, 10)}, n_iter=2, cv=3),
    "logistic with folds": lambda: LogisticRegressionCV(Cs=3, cv=3, scoring="roc_auc"),
    "neighbours": lambda: KNeighborsClassifier(40, algorithm="kd_tree"),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=20),
    "gradient steps": lambda: SGDClassifier("log_loss", alpha=0.01),
    "stacking": lambda: StackingClassifier(
        [("bayes", GaussianNB()), ("bag", BaggingClassifier(GaussianNB(), 3))], cv=3
    ),
    "selection": lambda: make_pipeline(
        StandardScaler(), SelectKBest(mutual_info_classif, k="all"), PCA(), GaussianNB()
    ),
    "encoders": lambda: make_pipeline(
        make_column_transformer(
            (TargetEncoder(), ["channel"]),
            (make_pipeline(FunctionTransformer(np.log1p), SplineTransformer()), ["amount"]),
            (make_pipeline(KNNImputer(), StandardScaler()), ["age", "years employed"]),
        ),
        LogisticRegression(),
    ),
    "gaussian process": GaussianProcessClassifier,
    "catboost": catboost,
    "catboost with categories": lambda: catboost(cat_features=["channel", "verified"]),
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", STOCK)
def test_stock_parts_train_and_save(name, tmp_path):
    naf.save(detector := naf.train(OLD, STOCK[name]()), tmp_path / "model")
    assert naf.load(tmp_path / "model").score(NEW).equals(detector.score(NEW)) and auc(detector) > 0.62
