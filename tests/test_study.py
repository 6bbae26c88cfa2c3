"""A very small study of a table that is not BAF, checked against its saved scores."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, recall_score, roc_auc_score

from naf.baselines.linear import Logistic
from naf.detector.catalog import MODELS, Entry
from naf.report.evaluation import evaluate_study
from naf.report.paper import abstract, write_report
from naf.report.results import Results
from naf.report.wording import Writer
from naf.study import running
from naf.study.settings import SIZES, Settings, Size
from tests.helpers import loans, metrics_in

pytestmark = pytest.mark.xdist_group("study")
HOSTILE = '=cmd|$\\frac{$ #panic("x") <b>'


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("study"), loans(1_400).rename(columns={"amount": HOSTILE})
    table.assign(w=1 + table.index % 3).to_csv(folder / "loans.csv", index=False)
    settings = Settings(fpr=0.1, columns={"weight": "w", "group": {"column": "age", "at_least": 50}})
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SIZES, "demo", Size(2, 100, 300, 300, 4, 8_000, 1, 8))
        patch.setitem(MODELS, "mine", Entry(Logistic, {"C": 0.001}))
        running.prepare(folder / "loans.csv", settings, folder / "data")
        running.train(folder / "data", settings, folder / "store", folder / "scores", workers=1)
        numbers = evaluate_study(folder / "data", folder / "scores", settings)
        write_report(numbers, folder / "report")
    return SimpleNamespace(
        report=folder / "report", numbers=numbers, results=Results(folder / "data", folder / "scores", settings)
    )


def test_the_report_is_complete(study):
    assert (study.report / "paper.pdf").read_bytes().startswith(b"%PDF")
    assert set(metrics_in(study.report)) == {*MODELS, "mine"}
    assert all(own["recall_at_5_fpr"] <= own["recall_at_fpr"] for own in metrics_in(study.report).values())
    assert json.loads((study.report / "run.json").read_text())["data"]["kind"] == "other"
    assert {"fairness", "adaptation", "imputation", "development"} <= {
        path.stem for path in study.report.glob("tables/*.tex")
    }


def test_the_main_table_follows_from_the_scores(study):
    held, test, table = (
        study.results.validation,
        study.results.test,
        study.numbers.tables["comparison"].set_index("model"),
    )
    for name in table.index:
        figures = []
        for outcome in study.results.outcomes("comparison", name):
            legitimate = np.sort(np.repeat(outcome.scores["validation"], (held.weight * (held.label == 0)).astype(int)))
            alert = outcome.scores["test"] > legitimate[-1 - len(legitimate) // 10]
            auc = roc_auc_score(test.label, outcome.scores["test"], sample_weight=test.weight)
            figures.append([auc, recall_score(test.label, alert, sample_weight=test.weight)])
        assert np.allclose(table.loc[name, ["roc_auc", "recall"]], np.mean(figures, axis=0), atol=1e-5), name


def test_the_other_tables_agree_with_it(study):
    tables, test = (
        {name: table.set_index(table.columns[0]) for name, table in study.numbers.tables.items()},
        study.results.test,
    )
    plus, ablations = tables["comparison"].loc["nafnet-plus"], tables["ablations"]
    assert np.isclose(ablations.roc_auc["Full"], tables["comparison"].roc_auc["nafnet"])
    assert np.isclose(tables["fairness"].fpr_ratio["none"], plus.fpr_ratio)
    assert np.isclose(tables["budget"].fpr["frozen"], plus.fpr)
    assert np.isclose(tables["workload"].alerts["FPR budget"], 1e4 * plus.alert_rate)
    assert tables["workload"].caught[:4].is_monotonic_increasing
    brier = [
        brier_score_loss(test.label, one.scores["test"], sample_weight=test.weight)
        for one in study.results.outcomes("comparison", "svm")
    ]
    assert np.isclose(tables["calibration"].raw["svm"], np.mean(brier))

    claims, variants = study.numbers.tables["claims"].set_index("claim"), tables["cascade_variants"]
    assert np.isclose(claims.margin["Attention helps"], ablations.roc_auc["Full"] - ablations.roc_auc["NoAtt"])
    assert np.isclose(
        claims.margin["The cascade beats the ensemble"],
        variants.fpr_plus_fnr["ensemble rule"] - variants.fpr_plus_fnr["as published"],
    )
    assert variants.recall_at_fpr["as published"] >= variants.recall["as published"] - 1e-6
    assert claims.verdict["Recall reaches 84.31%"] == "not testable on these data"


def test_the_prose_follows_the_numbers(study):
    gains = study.numbers.tables["gains"]
    for shift, word in ((2, "is above the better LightGBM"), (-2, "is below the better LightGBM")):
        moved = gains.assign(**{name: gains[name] + shift for name in gains if name.startswith("roc_auc")})
        numbers = replace(study.numbers, tables=study.numbers.tables | {"gains": moved})
        assert word in list(abstract(Writer(numbers)))[1].text


def test_a_column_name_stays_text_everywhere(study):
    assert "'" + HOSTILE in set(pd.read_csv(study.report / "tables" / "attributions.csv").feature)
    readme, latex = (study.report / "README.md").read_text(), (study.report / "tables" / "clusters.tex").read_text()
    assert "panic" in readme and "<b>" not in readme
    assert "panic" in latex and "\\frac" not in latex
