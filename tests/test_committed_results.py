"""The committed reports, the catalog and the docs say the same, and the code still gives those figures."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

from naf.data.split import split_rows
from naf.data.table import read_table
from naf.detector.catalog import MODELS
from naf.evaluation.metrics import ranking_metrics
from naf.report.document import cells_of, markdown_table, with_interval
from naf.report.figures import HEADLINE
from naf.study.plan import Maker, comparison
from naf.study.search import TRIALS, candidates
from naf.study.settings import Settings
from tests.helpers import ROOT, metrics_in

REPORT = ROOT / "reports" / "baf-sample"
# Another processor rounds differently, and a network's training then takes another path.
AUC_TOLERANCE, RECALL_TOLERANCE = 0.003, 0.02


def table(name):
    return pd.read_csv(REPORT / "tables" / f"{name}.csv")


def headline_table():
    shown = table("comparison").query(
        "model in ('logistic', 'tabm', 'lightgbm-reference') or model in @HEADLINE", local_dict={"HEADLINE": HEADLINE}
    )
    columns = {
        "model": "Model",
        "recall_at_5_fpr": ("Recall at 5% FPR", ".3f"),
        "roc_auc": ("ROC AUC", ".3f"),
        "fpr_ratio": ("FPR ratio", ".2f"),
    }
    return markdown_table(cells_of(shown.sort_values("roc_auc", ascending=False), columns))


def test_the_readme_quotes_the_report():
    readme = " ".join((ROOT / "README.md").read_text().split())
    assert " ".join(headline_table().split()) in readme
    for _, own in table("gains").groupby("model"):
        assert with_interval(own.loc[own.roc_auc.idxmin()], "roc_auc", "+.4f") in readme
    for paper, own in table("claims").query("paper != 'This study'").groupby("paper"):
        counts = [
            (own.verdict == verdict).sum()
            for verdict in ("supported", "contradicted", "inconclusive", "not testable on these data")
        ]
        assert f"| {paper} | {' | '.join(map(str, counts))} |" in readme


def test_the_speed_page_quotes_the_benchmark():
    page = (ROOT / "docs" / "speed.md").read_text()
    for row in pd.read_csv(ROOT / "reports" / "benchmark" / "ratios.csv").itertuples():
        assert f"| {row.rule} {row.target} | {row.ratio:g} | {'yes' if row.met else 'no'} |" in page


def test_the_catalog_holds_the_searched_settings():
    chosen = yaml.safe_load((ROOT / "reports/search/params.yaml").read_text())["models"]
    assert {name: entry.settings for name, entry in MODELS.items() if entry.space} == chosen
    for name, trials in pd.read_csv(ROOT / "reports/search/trials.csv").groupby("model"):
        assert list(map(json.loads, trials.settings)) == candidates(name, TRIALS)
        assert json.loads(trials.settings[trials.validation_auc.idxmax()]) == chosen[name]


@pytest.mark.slow
@pytest.mark.parametrize("name", HEADLINE)
def test_a_refit_gives_the_committed_figures(shared_data, name):
    sample, settings = read_table(shared_data / "baf-base-sample.csv", weight="weight"), Settings(size="full")
    test, refits = split_rows(sample.rows).test, []
    for seed in settings.seeds:
        (job,) = (job for job in comparison(Maker(sample.rows, sample.schema, settings, seed)) if job.name == name)
        refits.append(
            ranking_metrics(
                test.label, job.task(job.model, sample.rows, seed, **job.options).scores["test"], test.weight
            )
        )
    committed = metrics_in(REPORT)[name]
    assert np.mean([one["roc_auc"] for one in refits]) == pytest.approx(committed["roc_auc"], abs=AUC_TOLERANCE)
    assert np.mean([one["recall_at_fpr"] for one in refits]) == pytest.approx(
        committed["recall_at_5_fpr"], abs=RECALL_TOLERANCE
    )
