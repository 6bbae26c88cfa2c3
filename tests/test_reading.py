"""A table gives the same rows however it was saved."""

import csv
import gzip
import re
import zipfile
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naf.common.errors import NafError
from naf.detector.training import train
from naf.reading import cells as reading
from naf.reading.schema import Schema, column_key
from naf.reading.table import read_table
from tests.helpers import loans

SAVED = st.fixed_dictionaries(
    {
        "marks": st.sampled_from(
            [(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", "."), (",", ",")]
        ),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "ending": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "blank": st.sampled_from(["", "NA", "n/a", "NULL"]),
        "header": st.sampled_from([str, str.upper, " {} ".format]),
        "truths": st.sampled_from([("yes", "no"), ("TRUE", "FALSE"), ("1", "0"), ("Y", "N")]),
        "title": st.sampled_from(["", "Loans, spring\n\n"]),
        "index": st.booleans(),
        "columns": st.permutations(list(loans(1))),
        "suffix": st.sampled_from([".csv", ".CSV", ".csv.gz", ".zip"]),
    }
)


def assert_same_rows(table, expected):
    assert np.array_equal(table.rows.label, expected.rows.label)
    assert np.array_equal(table.rows.period, expected.rows.period)
    pd.testing.assert_frame_equal(
        table.rows.features.rename(columns=column_key), expected.rows.features.rename(columns=column_key)
    )


@cache
def clean_table(seed):
    return read_table(loans(150, seed))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(form=SAVED, seed=st.integers(0, 3))
def test_text_files(tmp_path_factory, form, seed):
    clean = loans(150, seed)
    table = clean.replace(dict(zip(("yes", "no"), form["truths"])))[form["columns"]].rename(columns=form["header"])
    separator, decimal = form["marks"]
    text = table.to_csv(
        sep=separator, decimal=decimal, quoting=form["quoting"], na_rep=form["blank"], index=form["index"]
    )
    content = (form["title"] + text + "\n").replace("\n", form["ending"]).encode(form["encoding"])
    path = tmp_path_factory.mktemp("saved") / f"loans{form['suffix']}"
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("export/loans.csv", content)
    else:
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    assert_same_rows(read_table(path), clean_table(seed))


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_typed_files(tmp_path, suffix):
    clean = loans(150)
    typed = clean.assign(applied=pd.to_datetime(clean.applied), verified=clean.verified == "yes")
    if suffix == ".xlsx":
        typed.to_excel(tmp_path / "loans.xlsx", startrow=2, startcol=1, index=False)
    else:
        typed.set_index(typed.index * 3 + typed.index % 2).to_parquet(tmp_path / "loans.parquet")
    table = read_table(tmp_path / f"loans{suffix}")
    assert_same_rows(table, read_table(clean))
    assert table.schema.id == "reference" and list(table.period_names.values())[-1] == "2025-04"


def test_chunks_change_no_score_and_keep_row_numbers(tmp_path, monkeypatch):
    table, path = loans(600), tmp_path / "loans.csv"
    detector = train(read_table(table), "logistic")
    table.to_csv(path, index=False, sep=";", decimal=",")
    whole = detector.score(path, reasons=2)
    monkeypatch.setattr(reading, "CHUNK_CELLS", 8 * 70)
    assert max(map(len, reading.read_chunks(path))) == 70
    pd.testing.assert_frame_equal(detector.score(path, reasons=2), whole)
    table.assign(age=table.age.astype(str).mask(table.index == 500, "old")).to_csv(path, index=False)
    with pytest.raises(NafError, match="Column 'age', row 502: 'old' is not a number"):
        detector.score(path)


def test_a_parquet_folder_and_a_workbook_with_a_hidden_sheet(tmp_path):
    clean = loans(150)
    typed = clean.assign(amount=[Decimal(f"{amount:.2f}") for amount in clean.amount], age=clean.age.map(Decimal))
    typed.assign(part=clean.applied.str[5:7]).to_parquet(tmp_path / "folder", partition_cols=["part"])
    (tmp_path / "folder" / "_SUCCESS").touch()
    assert_same_rows(read_table(tmp_path / "folder", Schema(ignore=["part"])), read_table(clean))
    typed.rename(columns=str.title).to_parquet(tmp_path / "folder" / "part=01" / "other.parquet")
    with pytest.raises(NafError, match="do not all have the column"):
        read_table(tmp_path / "folder")
    assert "tags" not in read_table(clean.assign(tags=[["a"]] * 150)).rows.features
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        loans(90, seed=1).to_excel(book, sheet_name="old", index=False)
        clean.to_excel(book, sheet_name="new", index=False)
        book.sheets["old"].sheet_state, book.book.active = "hidden", 1
    assert_same_rows(read_table(tmp_path / "book.xlsx"), read_table(clean))


@pytest.mark.parametrize(
    ("write", "scale"),
    [
        (lambda amount: f"{'-' * (amount < 0)}${abs(amount):,.2f}", 1),
        (lambda amount: f"£{amount:,.2f}" if amount >= 0 else f"(£{-amount:,.2f})", 1),
        (lambda amount: f"{amount:,.2f} €".translate(str.maketrans(",.", ".,")), 1),
        (lambda amount: f"CHF {amount:,.2f}".replace(",", "’"), 1),
        (lambda amount: f"{abs(amount):.2f}{'-' * (amount < 0)}", 1),
        (lambda amount: f"{amount:.2f}%", 0.01),
        (lambda amount: f"{amount:.2f} km", 1),
        (lambda amount: str(pd.Timedelta(milliseconds=round(1_000 * amount))), 1),
        (lambda amount: pd.Timedelta(milliseconds=round(1_000 * amount)), 1),
    ],
)
def test_numbers_as_exports_write_them(write, scale):
    table = loans(150)
    balance = (table.amount - 2_000).round(2)
    read = read_table(table.assign(balance=balance.map(write)).drop(columns="amount")).rows.features.balance
    assert np.allclose(read, scale * balance)


@pytest.mark.parametrize(
    ("code", "written"),
    [(-1, "-1.00"), ("-1", "-1"), (999, "999.0"), ("not given", "Not Given"), (-1, "-$1"), (1e38, "1E+38")],
)
def test_a_missing_code_in_any_format_and_at_any_share(code, written):
    table = loans(400)
    known = table.index % 10 == 0
    coded = table.assign(amount=table.amount.astype(str).where(known, written))
    amount = read_table(coded, Schema(missing={"amount": [code]})).rows.features.amount
    assert amount.equals(table.amount.where(known))


def test_none_and_na_are_answers_only_where_the_table_shows_it(tmp_path):
    table = loans(300).assign(claims=np.resize(["none", "1", "2 to 4"], 300), region=np.resize(["NA", "EU"], 300))

    def blanks(gap, **schema):
        table.to_csv(tmp_path / "loans.csv", index=False, na_rep=gap)
        features = read_table(tmp_path / "loans.csv", schema).rows.features
        return features[["claims", "region"]].isna().sum().tolist()

    assert blanks("") == [0, 150] and blanks("None") == [100, 150]
    assert blanks("", categorical=["region"]) == blanks("NA", not_missing={"region": ["NA"]}) == [0, 0]
    assert blanks("NA", categorical=["region"]) == [0, 150] and blanks("", missing={"claims": ["none"]}) == [100, 150]


def test_every_schema_line_that_an_error_prints_is_a_way_on(tmp_path):
    table = loans(900, start="2024-11-01")
    undated, days = table.drop(columns="applied"), pd.to_datetime(table.applied)
    unclear = [
        undated.assign(time=np.random.default_rng(0).integers(5, 900, 900)),
        undated.assign(month=days.dt.month),
        undated.assign(opened=days, checked=days.sample(frac=1, random_state=0).to_numpy()),
        table.assign(**{"row: 1": np.arange(900) * 41}),
        table.assign(fraud=table.fraud.where(table.applied < "2025-02", "no")),
    ]
    for cells in unclear:
        with pytest.raises(NafError) as stop:
            read_table(cells)
        lines = re.findall(r"`(\w+: .*?)`", str(stop.value))
        lines += [f"accept: [{check}]" for check in re.findall(r"accept='(.*?)'", str(stop.value))]
        assert len(lines) >= 2
        for line in lines:
            (tmp_path / "schema.yaml").write_text(line)
            assert read_table(cells, tmp_path / "schema.yaml").rows.frauds > 20
    assert list(read_table(unclear[1], time="month").period_names.values()) == ["11", "12", "1", "2"]


def test_too_few_frauds_are_shown_by_the_stretch_that_stopped_the_table():
    table = loans(1_000, seed=13)  # by chance, its last week has no fraud
    with pytest.raises(NafError, match="may not be in yet") as stop:
        read_table(table)
    start, since, before = re.search(
        r"From (.*) on, the fraud rate is (.*%); before, it was (.*%)", str(stop.value)
    ).groups()
    is_fraud = table.fraud == "yes"
    assert since == f"{is_fraud[table.applied >= start].mean():.2%}" == "0.00%"
    assert before == f"{is_fraud[table.applied < start].mean():.2%}"


@pytest.mark.parametrize("schema", [{}, {"date_format": "%Y-%m-%d"}])
@pytest.mark.parametrize("word", ["today", "now"])
def test_a_word_for_today_is_no_date(word, schema):
    table = loans(150)
    table.loc[149, "applied"] = word
    with pytest.raises(NafError, match=f"row 150: '{word}' is not a date"):
        read_table(table=table, schema=schema)


def test_a_schema_sets_codes_views_and_the_group():
    table = loans(300).fillna(999).replace({"fraud": {"yes": "bad", "no": "good"}})
    schema = Schema(
        fraud="BAD",
        missing={"Years Employed": [999]},
        views={"person": ["AGE"], "loan": ["amount"], "visit": ["channel"]},
        group={"column": "channel", "values": ["WEB"]},
        ignore=["verified"],
    )
    rows = read_table(table, schema).rows
    assert np.array_equal(rows.features["years employed"].isna(), table["years employed"] == 999)
    assert np.array_equal(rows.group, table.channel == "web") and np.array_equal(rows.label, table.fraud == "bad")
    assert "verified" not in rows.features


def test_the_variants_extra_features_are_used(applications):
    noise = np.random.default_rng(0).normal(size=(2, len(applications)))
    table = read_table(applications.assign(x1=noise[0], x2=noise[1]))
    assert {"x1", "x2"} <= set(train(table, "nafnet", epochs=1).model.columns_.numeric)


def test_real_files_as_people_saved_them(shared_data):
    with pytest.raises(NafError, match="Column 'weight' gives the label away"):
        read_table(shared_data / "baf-base-sample.csv")
    detector = train(read_table(shared_data / "baf-base-sample.csv", weight="weight"), "logistic")
    files = sorted((shared_data / "as-saved").glob("*.csv"))
    assert files
    for path in files:
        clean = pd.read_csv(path)[list(detector.card.typical)]
        assert np.allclose(detector.score(path).score, detector.score(clean).score), path.name


def test_a_narrow_file_with_unnamed_row_numbers_keeps_its_header(tmp_path):
    from naf.reading.cells import read_chunks

    (tmp_path / "from_r.csv").write_text('Scores of May,,\n"","row","score"\n"1","a",0.5\n"2","b",0.7\n"3","c",0.1\n')
    (cells,) = read_chunks(tmp_path / "from_r.csv")
    assert list(cells)[1:] == ["row", "score"] and len(cells) == 3
