"""The committed paper interprets only what its numbers bear out, and links to its evidence."""

import re
from dataclasses import replace

import nbformat
import pandas as pd
import pytest

from naf.experiments.registry import EXPERIMENTS
from naf.study.blocks import Blocks, Links
from naf.study.paper import COMPANIONS, WITHDRAWN, paper_text, write_report
from naf.study.results import Numbers
from tests.helpers import ROOT

REPORT = ROOT / "reports" / "baf-sample"


def table(name):
    return pd.read_csv(REPORT / "tables" / f"{name}.csv")


@pytest.fixture(scope="module")
def real():
    return Numbers.of_report(REPORT)


def words_of(numbers, folder):
    return " ".join(paper_text(numbers, EXPERIMENTS, folder, REPORT).split())


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(Blocks, "figure", lambda *arguments, **options: "")


def test_every_interpretation_holds_and_is_printed(real, undrawn, tmp_path):
    page = (REPORT / "README.md").read_text()
    assert WITHDRAWN not in words_of(real, tmp_path) and WITHDRAWN not in page and "## Discussion" in page
    for name, path in COMPANIONS.items():
        pd.testing.assert_frame_equal(table(name), pd.read_csv(ROOT / path), rtol=1e-5)


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        ("Beats the tree-based baselines", "All three claims are contradicted"),
        ("Attention helps", "under a third of the size"),
        ("Fine-tuning tracks drift", "no evidence that it tracks drift"),
        ("Beats every baseline", "one plain forest has the lower"),
        ("The experts gain from fraud patterns", "one reproduces"),
    ],
)
def test_a_reversed_verdict_withdraws_its_interpretation(real, undrawn, tmp_path, claim, words):
    claims = real.tables["claims"]
    reversed_ = claims.assign(verdict=claims.verdict.mask(claims.claim == claim, "supported"))
    text = words_of(replace(real, tables=real.tables | {"claims": reversed_}), tmp_path)
    assert words in words_of(real, tmp_path) and words not in text and WITHDRAWN in text


@pytest.mark.parametrize("change", [{"data": {"kind": "official"}}, {"settings": {"seed": 1}}], ids=str)
def test_the_same_numbers_from_another_study_are_not_interpreted(real, undrawn, tmp_path, change):
    text = words_of(replace(real, run=real.run | {key: real.run[key] | change[key] for key in change}), tmp_path)
    assert not [words for words in ("one reproduces", "are contradicted", "# Discussion", WITHDRAWN) if words in text]


def as_official(numbers, file):
    """A stand-in for the study of an official file, which has no weights, and more rows than any model is given."""
    columns = numbers.run["data"]["columns"] | {"weight": None}
    data = numbers.run["data"] | {"kind": "official", "official_baf_file": file, "file": file, "columns": columns}
    parts = numbers.tables["data"]
    parts = parts.assign(rows=parts.frauds + 200_000)
    return replace(numbers, run=numbers.run | {"data": data}, tables=numbers.tables | {"data": parts})


def test_the_report_on_an_official_file_is_typeset_and_says_which_rows_were_used(real, tmp_path):
    write_report(as_official(real, "Base.csv"), EXPERIMENTS, tmp_path / "report")
    words = " ".join((tmp_path / "report" / "README.md").read_text().split())
    assert "tested on BAF’s Base.csv" in words and (tmp_path / "report" / "paper.pdf").exists()
    assert "60,000 of the 200,000 legitimate training rows" in words and "do not reach the whole table" in words
    about_the_sample = ("This sample", "Row weights", "Weighted prevalence", "have not been run", "need all of BAF")
    assert not [phrase for phrase in about_the_sample if phrase in words]
    assert all(phrase in " ".join((REPORT / "README.md").read_text().split()) for phrase in about_the_sample)


@pytest.mark.parametrize(("file", "is_judged"), [("Base.csv", True), ("Variant III.csv", False)])
def test_only_the_paper_on_base_judges_the_published_recall(real, undrawn, tmp_path, file, is_judged):
    words = words_of(as_official(real, file), tmp_path)
    assert ("published recall is 84.31%" in words) == is_judged
    assert ("need all of BAF Base" in words) != is_judged


def test_every_table_figure_and_claim_links_to_its_evidence():
    page = (REPORT / "README.md").read_text()
    captions = re.findall(r"^\*\*(?:Table|Figure) .*", page, re.MULTILINE)
    assert len(captions) > 40
    for caption in captions:
        assert ".ipynb)" in caption and (".csv)" in caption or "plots.ipynb" in caption), caption
    linked = [line for line in page.splitlines() if re.search(r"^\|.*ipynb\).*csv\)", line)]
    assert len(linked) == len(table("claims").query("paper != 'This study'").drop_duplicates(["claim", "metric"]))
    links = set(re.findall(r"\]\((?!http|#)([^)]+)\)", page))
    pdf = (REPORT / "paper.pdf").read_bytes()
    assert [link for link in links if not (REPORT / link).exists()] == []
    assert [link for link in links if not link.endswith(".svg") and link.encode() not in pdf] == []


@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda experiment: experiment.name)
def test_a_table_links_to_the_notebook_that_defines_its_experiment(real, experiment):
    notebooks = Links(real, EXPERIMENTS, REPORT).notebooks
    (notebook,) = {notebooks[name] for name in real.run["experiments"][experiment.name]["tables"]}
    code = "\n".join(cell.source for cell in nbformat.read(ROOT / notebook, 4).cells)
    assert re.search(rf'Experiment\(\s*(name=)?"{experiment.name}"', code)
