"""The page of `naf report`, as text and in a real browser."""

import base64
import re

import numpy as np
import pytest

import naf
from tests.helpers import ROOT, loans

NAMES = {"amount": "金額 <b>$x$", "age": "العمر", "channel": '"><img src=x onerror=alert(1)>'}
LEVELS = {"web": "<script>alert(2)</script>", "app": "ऐप &amp; Ω"}


def foreign(rows, seed):
    table = loans(rows, seed).replace(LEVELS).rename(columns=NAMES)
    table.loc[:8, NAMES["channel"]] = "R9-00000"  # a category so rare that it points to people
    return table.assign(reference=[f"R{seed}-{number:05d}" for number in range(rows)], note="x")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    foreign(2_000, 0).to_csv(history := folder / "<i>history.csv", index=False)
    detector = naf.train(history, "logistic", audit=[NAMES["age"], NAMES["channel"], "reference"])
    naf.write_report(detector, folder / "report.html", foreign(2_000, 1))
    return folder / "report.html", detector


def test_the_page_holds_the_figures_and_no_row(report):
    path, detector = report
    page = path.read_text()
    pictures = "".join(base64.b64decode(picture).decode() for picture in re.findall(r'base64,([^"]+)', page))
    auc = naf.evaluate(detector, foreign(2_000, 1)).metrics.roc_auc["all"]
    assert f"<td>{auc:.3f} (" in page and "note (constant)" in page and "applied 2025-01-01 to 2025-04-30" in page
    assert not re.search(r"R\d-\d{5}", page + pictures) and str(path.parent) not in page
    assert all(name in pictures for name in ("金額 &lt;b&gt;$x$", "العمر", "ऐप &amp;amp; Ω"))


def test_without_a_later_table_the_figures_are_trainings(report, tmp_path):
    naf.save(report[1], tmp_path / "model")
    naf.write_report(naf.load(tmp_path / "model"), page := tmp_path / "report.html")
    assert f"<td>{report[1].card.forecast.recall.share:.3f} (" in page.read_text()
    assert page.read_text().count("<img") == 4
    naf.write_report(naf.load(ROOT / "tests/saved_models/format-1/logistic"), page)
    assert "kept no record" in page.read_text() and "Not measured" in page.read_text()
    naf.write_report(report[1], page, foreign(500, 1).assign(fraud=np.nan))
    assert "drift alone" in page.read_text() and "They were held out" in page.read_text()


@pytest.mark.parametrize("width", [1280, 420])
def test_the_page_in_a_browser(report, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 900})
    events = []
    for event in ("request", "dialog", "console", "pageerror"):
        page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
    page.goto(report[0].as_uri())
    text = page.inner_text("body")
    assert all(words in text for words in [*NAMES.values(), *LEVELS.values(), "<i>history.csv"])
    assert page.locator("script, b, i").count() == 0
    assert page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 300)") == [True] * 5
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.click("nav >> text=Fairness")
    assert 0 <= page.locator("#Fairness").bounding_box()["y"] + 1 < 50
    assert events == [report[0].as_uri()]


def text_of(detector, folder, *table):
    naf.write_report(detector, folder / "report.html", *table)
    page = (folder / "report.html").read_text()
    return page + "".join(base64.b64decode(picture).decode() for picture in re.findall(r'base64,([^"]+)', page))


@pytest.mark.parametrize("people", [500, 100])
def test_applicants_who_come_often_are_not_named(tmp_path, people):
    names = np.array([f"Pat {chr(65 + number % 26)}{chr(97 + number // 26)}son" for number in range(people)])
    table = loans(3_000).assign(applicant=names[np.random.default_rng(0).integers(people, size=3_000)])
    page = text_of(naf.train(table, "lightgbm", trees=100, learning_rate=0.2, min_leaf=3), tmp_path)
    assert "a rare value" in page and "Köln branch" in page and not [name for name in names if name in page]


def test_the_summary_counts_new_rows_alone_and_says_what_is_wrong(tmp_path):
    def summary(table):
        return re.search('id="Summary"(.*)id="Data"', text_of(detector, tmp_path, table), re.DOTALL)[1]

    table = loans(5_000)
    detector = naf.train(table[:2_500], "stack", trees=50, epochs=0)
    new = table[2_500:]
    cumulative = summary(table)
    recall = detector.score(new).alert[new.fraud == "yes"].mean()
    assert f"later table, it catches {recall:.1%}" in cumulative
    assert "2,500 rows that the model has already" in cumulative
    assert "chance" not in cumulative and "over its budget" not in cumulative
    assert "no better than chance" in summary(new.assign(fraud=new.fraud.sample(frac=1, random_state=0).to_numpy()))
    assert "over its budget of 5% FPR" in summary(new.assign(amount=1.6 * new.amount))
    for export in (table.assign(age=table.age + (table.index < 2_500)), table.drop(columns="reference")):
        assert f"later table, it catches {recall:.1%}" in summary(export)
    assert "selected by the model" in summary(new[detector.score(new).alert == 1])
    assert "learned from every one of these rows" in summary(table[:2_500])
