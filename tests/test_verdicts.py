"""Each claim's verdict follows a planted winner and a planted loser, through the real plan and analyses."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from naf.cascade.protocol import paper_split
from naf.data.rows import Rows
from naf.data.schema import Schema
from naf.experiments import (
    ablations,
    adaptation,
    attribution,
    cascade_controls,
    cascade_table,
    clusters,
    comparison,
    ensembles,
    gains,
    imputation,
)
from naf.experiments.registry import EXPERIMENTS
from naf.study.fitting import Outcome
from naf.study.preparing import Provenance, Study
from naf.study.running import evaluate, plan, write_index
from naf.study.settings import Settings
from naf.study.store import save_outcome

pytestmark = pytest.mark.xdist_group("verdicts")
FEATURES = ["device_os", "housing_status", *"abcdef"]
JUDGED = [experiment for experiment in EXPERIMENTS if experiment.claims]
CLAIMS = [claim for experiment in JUDGED for claim in experiment.claims]
FIXED = {comparison.FIGURES: "not testable on these data", cascade_table.ANY_ORDER: "supported"}  # an OR has no order
PLANTED = [claim for claim in CLAIMS if claim not in FIXED]
# In the n-th world a claim is true if its number has a 1 in the n-th binary place. So each claim is true in one
# world and false in another, and no two claims agree in all of them.
WORLDS = [{claim: bool(number >> place & 1) for number, claim in enumerate(PLANTED, 1)} for place in range(5)]


class Planter:
    """Makes up each experiment's outcomes, so that the claims in `true` hold and the others fail."""

    def __init__(self, study, true):
        self.rows, self.true, self.random = study.rows, true, np.random.default_rng(0)
        self.split, self.last = study.split, paper_split(study.rows)[1]

    def ranked(self, rows, skill):
        return expit(self.random.normal(skill * rows.label - 2))

    def rival(self, claim):
        """The skill of a rival to a model of skill 2."""
        return 1 if self.true[claim] else 3

    def decided(self, recall, fpr):
        """Scores on either side of 0.5, with this recall and FPR on the last month."""
        place = pd.Series(self.last.label).groupby(self.last.label).rank(method="first", pct=True)
        return np.where(place <= np.where(self.last.label, recall, fpr), 0.9, 0.1)

    def sorted_under_half(self, well):
        return 0.1 + 0.1 * self.last.label * well + 0.01 * self.random.random(len(self.last))

    def common(self, skill):
        scores = {"validation": self.ranked(self.split.validation, skill), "test": self.ranked(self.split.test, skill)}
        return Outcome(scores, {"history": pd.DataFrame({"epoch": [0]})})

    def comparison(self, run):
        rivals = {"xgboost": self.rival(comparison.BEATS_TREES), "tabm": self.rival(comparison.BEATS_DEEP)}
        return self.common((rivals | {"nafnet": 2}).get(run.model, 1))

    def gains(self, run):
        return self.common(2 * self.true[gains.CLAIMS[run.model]] if run.model in gains.CLAIMS else 1)

    def ablations(self, run):
        return self.common(self.rival(ablations.CLAIMS[run.variant]) if run.variant in ablations.CLAIMS else 2)

    def ensembles(self, run):
        return self.common({"Full": 2, "hybrid": self.rival(ensembles.BEATS_ENSEMBLES)}.get(run.variant, 1))

    def imputation(self, run):
        skill, test = (
            {"learnable": 2, "knn": self.rival(imputation.BEATS_IMPUTERS)}.get(run.variant, 1),
            self.split.test,
        )
        scores = [self.ranked(test, skill if share == 0.4 else 1) for share in imputation.HIDDEN_SHARES]
        gates = pd.DataFrame({"feature": ["a"], "gate": 0.5, "lowest": 0.5, "highest": 0.5})
        return Outcome({"test": np.array(scores), "squared error": np.ones(len(test))}, {"gates": gates})

    def adaptation(self, run):
        skills = {"frozen": self.rival(adaptation.TRACKS_DRIFT), "fine-tuned": 2, "retrained": 0}
        return Outcome(
            {
                strategy: np.array([self.ranked(self.rows, 1 if delay else skill) for delay in adaptation.DELAYS])
                for strategy, skill in skills.items()
            }
        )

    def cascade_table(self, run):
        true, claims = self.true, cascade_table
        if run.model == "cascade":
            score = self.decided(0.93 if true[claims.RECALL] else 0.72, 0.08 if true[claims.ACCURACY] else 0.26)
            others = (
                score * self.last.label * (not true[claims.BEATS_ENSEMBLE])
            )  # agreeing on frauds suits the ensemble
            return Outcome({"experts": np.column_stack([score, others, others])})
        if (run.model, run.size) == ("logistic", 20_000) and not true[claims.BEATS_BASELINES]:
            return Outcome({"test": self.decided(1, 0)})
        smallest = run.size == 5_000
        recall = 0.6 if smallest == true[claims.LESS_RECALL] else 0.35
        return Outcome({"test": self.decided(recall, 0.7 if smallest == true[claims.MORE_ACCURACY] else 0.5)})

    def cascade_controls(self, run):
        true, claims = self.true, cascade_controls
        if run.model == "random-forest":
            return Outcome({"test": self.sorted_under_half(not true[claims.SEVERAL_EXPERTS])})
        scores = {
            "as published": self.decided(0.8, 0.2),
            "random clusters": self.sorted_under_half(not true[claims.PATTERNS_HELP]),
            "svm experts": self.decided(0.5, 0.5) if true[claims.FORESTS_BEST] else self.decided(1, 0),
        }
        return Outcome({"experts": np.tile(scores.get(run.variant, self.decided(0.5, 0.5))[:, None], 3)})

    def clusters(self, run):
        best = 3 if self.true[clusters.THREE_CLUSTERS] == (run.variant == "scaled") else 5
        silhouettes = np.array([self.random.normal(0.3 * (k == best), 0.1, 200) for k in clusters.CLUSTER_COUNTS])
        tables = {
            "inertia": pd.DataFrame({"k": range(1, 9), "inertia": 1 / np.arange(1, 9)}),
            "profile": pd.DataFrame({"high a": [1, 0, -1]}),
        }
        return Outcome({"silhouettes": silhouettes, "labels": np.arange(200) % 3}, tables)

    def attribution(self, run):
        size = np.array([3, 3 if self.true[attribution.LEADING_FEATURES] else 0.1, 1, 1, 1, 1, 1, 1])
        return Outcome({method: size * self.random.uniform(0.5, 1.5, (30, 8)) for method in ("SHAP", "LIME")})


@pytest.fixture(scope="module")
def study():
    position, names = np.arange(24_000), {month: str(month) for month in range(8)}
    rows = Rows.of(pd.DataFrame(0.0, position, FEATURES), position % 12 == 0, period=position // 3_000)
    about = {"kind": "official", "file": "Base.csv", "sha256": None, "official_baf_file": "Base.csv"}
    counts = {"rows": len(rows), "frauds": rows.frauds}
    return Study(rows, Provenance(**about, **counts, columns=Schema(numeric=FEATURES), period_names=names), Settings())


def test_every_claim_is_planted_both_ways():
    assert all({own[claim] for own in WORLDS} == {True, False} for claim in PLANTED) and len(PLANTED) >= 22


@pytest.mark.parametrize("true", WORLDS, ids=range(len(WORLDS)))
def test_the_verdicts_are_those_planted(study, true, tmp_path):
    planter, jobs = Planter(study, true), plan(study, JUDGED)
    files = [tmp_path / f"{number}.npz" for number in range(len(jobs))]
    for job, file in zip(jobs, files):
        save_outcome(getattr(planter, job.run.experiment)(job.run), file)
    write_index(jobs, files, "CPU", tmp_path)
    verdicts = dict(zip(CLAIMS, evaluate(study, JUDGED, tmp_path).tables["claims"].verdict, strict=True))
    assert verdicts == {claim: "supported" if holds else "contradicted" for claim, holds in true.items()} | FIXED
