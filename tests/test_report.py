"""The page of `naf report`, as text and in a real browser."""

import base64
import io
import json
import re
from datetime import date
from unicodedata import normalize

import numpy as np
import pytest
from bs4 import BeautifulSoup
from pypdf import PdfReader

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
    assert f"<td>{auc:.3f} <span" in page and "note (constant)" in page and "applied 2025-01-01 to 2025-04-30" in page
    assert not re.search(r"R\d-\d{5}", page + pictures) and str(path.parent) not in page
    assert all(name in pictures for name in ("金額 &lt;b&gt;$x$", "العمر", "ऐप &amp;amp; Ω"))


def test_without_a_later_table_the_figures_are_trainings(report, tmp_path):
    naf.save(report[1], tmp_path / "model")
    naf.write_report(naf.load(tmp_path / "model"), page := tmp_path / "report.html")
    assert f"<td>{report[1].card.forecast.recall.share:.1%} <span" in page.read_text()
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


A4_TEXT_WIDTH = 680  # pixels: 210 mm less two margins of 15


def lost_on_paper(browser, html):
    """The cells that the printed page lacks, or that reach over its margin."""
    page = browser.new_page(viewport={"width": A4_TEXT_WIDTH, "height": 900})
    page.set_content(html)
    page.emulate_media(media="print")
    cells = page.locator("td, th").evaluate_all("all => all.map(c => [c.innerText, c.getBoundingClientRect().right])")
    sheets = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    printed = "".join(normalize("NFKC", "".join(sheet.extract_text() for sheet in sheets)).split())
    assert len(cells) > 250
    return [text for text, right in cells if right > A4_TEXT_WIDTH + 1 or "".join(text.split()) not in printed]


def test_every_cell_is_on_the_printed_page(browser, tmp_path):
    def table(seed):
        cells = loans(3_000, seed).replace({"app": "a_channel_with_a_very_long_name_" * 3})
        return cells.assign(amount=1_000_000 * cells.amount)

    schema = {"amount": "amount", "audit": ["channel"], "group": {"column": "age", "at_least": 50}}
    naf.write_report(naf.train(table(0), "logistic", schema), tmp_path / "report.html", table(1))
    html = (tmp_path / "report.html").read_text()
    assert lost_on_paper(browser, html) == []
    assert lost_on_paper(browser, html.replace("@media print", "@media none")) != []


def test_the_summary_names_the_model_and_what_is_wrong_with_it(tmp_path):
    def summary(detector, *table):
        text_of(detector, tmp_path, *table)
        page = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
        parts = page.find(id="Data").find_previous_siblings(["p", "table"])
        return " ".join(part.text for part in parts), " ".join(
            part.text for part in parts if "alarm" in part.get("class", "")
        )

    detector = naf.train(loans(6_000), "logistic", audit=["channel"])
    naf.save(detector, tmp_path / "loans-v3")
    checksum = json.loads((tmp_path / "loans-v3/model.json").read_text())["checksum"]
    assert checksum in summary(detector)[0]
    text, alarms = summary(naf.load(tmp_path / "loans-v3"), loans(3_000, 1).assign(age=lambda rows: rows.age + 30))
    assert all(words in text for words in ("loans-v3", checksum, str(date.today()), "a simple scorecard"))
    assert (
        "with channel web are flagged more" in alarms and "'age' has drifted" in alarms and "channel app" not in alarms
    )
    assert checksum not in summary(naf.move_threshold(detector, loans(3_000, 1)))[0]

    stump = naf.train(loans(6_000), "lightgbm", trees=3, leaves=2, learning_rate=0.01, fpr=0.3)
    assert "is beaten by a simple scorecard" in summary(stump, loans(6_000, 1))[1]


def test_the_page_speaks_in_words_and_gives_one_fraud_no_auc(report, tmp_path):
    text = BeautifulSoup(report[0].read_text(), "html.parser").get_text(" ")
    assert not re.search("roc_auc|score_psi|alert_rate|fpr_ratio", text) and "population stability index" in text
    later = foreign(400, 1)
    later = later.drop(later.index[later.fraud == "yes"][1:]).assign(applied="2025-06-01")
    assert not re.search(r"<td>[01]\.\d{3} \(", text_of(report[1], tmp_path, later))


def text_of(detector, folder, *table):
    naf.write_report(detector, folder / "report.html", *table)
    page = (folder / "report.html").read_text()
    return page + "".join(base64.b64decode(picture).decode() for picture in re.findall(r'base64,([^"]+)', page))


def test_a_page_and_a_notebook_give_the_forecast_like_any_other_rate(tmp_path):
    detector = naf.train(loans(2_000), "logistic")
    for shown in (text_of(detector, tmp_path), detector._repr_html_()):
        assert f"That catches {detector.card.forecast.recall.share:.1%} (" in shown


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
