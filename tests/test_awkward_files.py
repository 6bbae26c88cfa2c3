"""What databases, Spark and spreadsheets write is read rightly, or refused by name."""

import re
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from naf.common.errors import NafError
from naf.detector.training import train
from naf.reading.cells import read_chunks
from naf.reading.table import read_table
from tests.helpers import loans

ROWS = 400
TABLE = loans(ROWS)


def cells_of(source):
    return pd.concat(read_chunks(source))


@pytest.mark.parametrize("asked", ["lake/loans", "lake/loans/data/day=1", "lake"])
@pytest.mark.parametrize(
    ("kind", "log"),
    [("Delta Lake", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/0.commit")],
)
def test_a_table_with_versions_is_refused(tmp_path, kind, log, asked):
    rows, log = tmp_path / "lake/loans/data/day=1/0.parquet", tmp_path / "lake/loans" / log
    rows.parent.mkdir(parents=True)
    TABLE.to_parquet(rows)
    assert len(cells_of(tmp_path / asked)) == ROWS
    log.parent.mkdir()
    log.write_text("{}")
    with pytest.raises(NafError, match=kind):
        cells_of(tmp_path / asked)
    assert len(cells_of(rows)) == ROWS


def test_far_dates_from_spark(tmp_path):
    days = np.array(["9999-12-31", "0001-01-01", "2025-04-03T10:00:00.123456"], "datetime64[us]")
    path = tmp_path / "spark.parquet"
    parquet.write_table(pa.table({"day": days}), path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert np.array_equal(cells_of(path).day, days) and np.array_equal(cells_of(tmp_path).day, days)


def workbook(path, rows, merged=(), margin=0, edits=()):
    """A workbook whose second sheet holds `rows`. `edits` replace text in its XML, to imitate other writers."""
    book = openpyxl.Workbook()
    sheet = book.create_sheet("loans")
    for row in rows:
        sheet.append([None] * margin + row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            for pattern, replacement in edits:
                text = re.sub(pattern, replacement, text)
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("margin", [0, 27])
@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#VALUE!"])
def test_an_error_cell_is_its_text(tmp_path, error, margin):
    path = workbook(tmp_path / "book.xlsx", [[], ["id", "amount"], [1, 5], [2, error]], margin=margin)
    assert cells_of(path).amount.to_dict() == {3: "5", 4: error}


def test_a_cell_that_is_not_available_is_a_blank(tmp_path):
    TABLE.to_excel(tmp_path / "book.xlsx", index=False, na_rep="#N/A")
    assert read_table(tmp_path / "book.xlsx").rows.features["years employed"].equals(TABLE["years employed"])


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("><f>A3*2</f><v/>", None),
        ("><f>A3*2</f>", None),
        ('><f t="shared" si="0"/>', None),
        ("><f>A3*2</f><v>0</v>", None),  # XlsxWriter's stand-in, in a workbook that asks to be calculated
        ("><f>A3*2</f><v>14</v>", "14"),
        (' t="str"><f>""</f><v></v>', ""),
        (' t="e"><f>1/0</f><v>#DIV/0!</v>', "#DIV/0!"),
    ],
)
def test_a_formula_needs_its_value(tmp_path, cell, value):
    rows = [["=TODAY()"], ["id", "amount"], [7, "=A3*2"]]
    path = workbook(tmp_path / "book.xlsx", rows, edits=[('<c r="B3".*?</c>', f'<c r="B3"{cell}</c>')])
    if value is None:
        with pytest.raises(NafError, match="Column 'amount', row 3: its formula has no calculated value"):
            cells_of(path)
    else:
        assert cells_of(path).amount.tolist() == [value]


def test_a_calculated_zero_is_a_zero(tmp_path):
    edits = [("<v ?/>|<v></v>", "<v>0</v>"), ('fullCalcOnLoad="1"', "")]
    path = workbook(tmp_path / "book.xlsx", [["id", "amount"], [7, "=A2*0"]], edits=edits)
    assert cells_of(path).amount.tolist() == ["0"]


def test_merged_cells_are_read_as_shown(tmp_path):
    rows = [
        ["Loans in March"],
        ["id", "city", "channel", None],
        [None, None, "first", "last"],
        [1, "Köln", "web", "app"],
        [2, None, "app"],
        [],
        [3, "Rome", "web", "web"],
    ]
    merged = ["B1:E1", "B2:B3", "C2:C3", "D2:E2", "C4:C6", "D5:E5"]
    assert cells_of(workbook(tmp_path / "book.xlsx", rows, merged, margin=1)).to_dict("list") == {
        "id": ["1", "2", "3"],
        "city": ["Köln", "Köln", "Rome"],
        "first": ["web", "app", "web"],
        "last": ["app", "app", "web"],
    }


SECONDS = np.random.default_rng(0).integers(30, 5_000, ROWS)
SHORT = [f"{seconds // 60}:{seconds % 60:02}" for seconds in SECONDS]
LONG = [f"{seconds // 3_600}:{seconds % 3_600 // 60:02}:{seconds % 60:02}" for seconds in SECONDS]
STOPWATCH = np.where(SECONDS < 3_600, SHORT, LONG)


def test_a_stopwatch_needs_its_unit_once(tmp_path):
    table = TABLE.assign(session=STOPWATCH)
    with pytest.raises(NafError, match=r"Column 'session'.*hours or with minutes") as stop:
        read_table(table)
    (tmp_path / "schema.yaml").write_text(re.findall("`(.*?)`", str(stop.value))[-1])
    read = read_table(table, tmp_path / "schema.yaml")
    assert np.array_equal(read.rows.features.session, SECONDS)
    detector = train(read, "logistic")
    for written in (SHORT, LONG, STOPWATCH):
        assert detector.score(TABLE.assign(session=written)).equals(detector.score(TABLE.assign(session=SECONDS)))


@pytest.mark.parametrize(("trained", "later"), [(SHORT, LONG), (LONG, SHORT)])
def test_a_later_file_with_the_other_clock_is_refused(trained, later):
    detector = train(TABLE.assign(session=trained), "logistic")
    assert len(detector.score(TABLE.assign(session=trained))) == ROWS
    with pytest.raises(NafError, match=r"Column 'session'.*minutes:seconds"):
        detector.score(TABLE.assign(session=later)[:1])


def test_a_saved_unit_of_duration_has_its_hours_first():
    table = read_table(TABLE.assign(session=STOPWATCH), {"units": {"session": "duration"}})
    assert np.array_equal(table.rows.features.session, np.where(SECONDS < 3_600, 60 * SECONDS, SECONDS))


@pytest.mark.parametrize(
    "write",
    [lambda value: Decimal(value).quantize(Decimal("1e-10")), "{:.18e}".format, "{:.10f}".format, "{}.0E0".format],
)
@pytest.mark.parametrize("schema", [{}, {"fraud": 1}, {"fraud": "1.0000000000"}])
def test_labels_flags_and_codes_written_as_decimals(write, schema):
    plain = TABLE.assign(fraud=(TABLE.fraud == "yes") * 1, verified=(TABLE.verified == "yes") * 1, branch=TABLE.age % 4)
    written = plain.assign(**{name: list(map(write, plain[name].tolist())) for name in ("fraud", "verified", "branch")})
    schema = schema | {"categorical": ["branch"], "group": {"column": "branch", "values": [0]}}
    rows, expected = (read_table(table, schema).rows for table in (written, plain))
    assert np.array_equal(rows.label, plain.fraud) and np.array_equal(rows.group, plain.branch == 0)
    pd.testing.assert_frame_equal(rows.features, expected.features)
    detector = train(read_table(plain, schema), "logistic")
    assert detector.score(written).equals(detector.score(plain))


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("slow", ["", '\n9,"two\nlines"'])  # a line break in a cell takes the block from Arrow
@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ('"12"00', None),
        ('""12', None),
        ('"1"2"3"', None),
        ('"12" ', "12"),
        ('  "12"', "12"),
        ('"1""2"', '1"2'),
        ("5'10\"", "5'10\""),
    ],
)
def test_both_parsers_agree_on_quotes(tmp_path, separator, slow, cell, value):
    path = tmp_path / "table.csv"
    path.write_text(("id,size\n" + "1,2\n" * 50 + f"3,{cell}{slow}\n").replace(",", separator))
    if value is None:
        with pytest.raises(NafError, match="Row 52 has a stray quote"):
            cells_of(path)
    else:
        assert cells_of(path)["size"][52] == value


@pytest.mark.parametrize("name", ["phone", "reach"])
@pytest.mark.parametrize(
    "write",
    [
        "+44770090{:04}".format,
        "+44 7700 90{:04}".format,
        "+1 202 555 {:04}".format,
        "(202) 555-{:04}".format,
        "202.555.{:04}".format,
        "0770090{:04}".format,
        lambda number: f"612 34{number // 1_000} {number % 1_000:03}",
        lambda number: (44_770_090 if number % 2 else 1_202_555) * 10_000 + number,
        lambda number: (770_090 if number % 2 else 1_202_555) * 1e4 + number,
    ],
)
def test_phone_numbers_are_ids_that_tie_rows(name, write):
    people = np.arange(ROWS) // 2 * 37
    table = read_table(TABLE.assign(**{name: list(map(write, people.tolist()))}))
    assert table.left_out[name] == "an id" and len(set(table.rows.entity)) == ROWS / 2


@pytest.mark.parametrize(
    "write", ["{:+.2f}".format, "+{:.0f}".format, lambda amount: f"{1e7 * round(amount):+.0f}", "{:.9f}".format]
)
@pytest.mark.parametrize("name", ["change", "mobile_spend"])
def test_signed_and_long_amounts_are_numbers(name, write):
    written = TABLE.amount.map(write)
    assert np.allclose(read_table(TABLE.assign(**{name: written})).rows.features[name], written.astype(float))


def test_categories_of_codes_stay_categories(tmp_path):
    undated = TABLE.drop(columns="applied")  # sorted codes would stand in for the time
    codes = np.sort(undated.age % 7)
    table = undated.assign(branch=pd.Categorical(codes))
    in_arrow = pa.table(undated).append_column("branch", pa.array(codes).dictionary_encode())
    in_polars = pl.DataFrame(undated).with_columns(branch=pl.Series(codes).cast(pl.String).cast(pl.Categorical))
    (tmp_path / "parts").mkdir()
    for number, rows in enumerate([slice(200), slice(200, None)]):  # each file has its own categories
        undated[rows].assign(branch=pd.Categorical(codes[rows])).to_parquet(tmp_path / f"parts/{number}.parquet")
    for source in (table, in_arrow, in_arrow.to_pandas(types_mapper=pd.ArrowDtype), in_polars, tmp_path / "parts"):
        assert read_table(source).rows.features.branch.tolist() == list(map(str, codes))
        assert read_table(source, {"numeric": ["branch"]}).rows.features.branch.tolist() == list(codes)
    table.to_parquet(tmp_path / "hive", partition_cols=["branch"])
    assert "branch" in read_table(tmp_path / "hive").schema.numeric


def test_a_month_that_is_a_category_is_still_the_time():
    months = pd.Categorical(pd.to_datetime(TABLE.applied).dt.month)
    assert read_table(TABLE.drop(columns="applied").assign(month=months)).schema.time == "month"


@pytest.mark.parametrize(("word", "other_case"), [("Straße", "STRASSE"), ("οδος", "ΟΔΟΣ"), ("οδος", "οδοσ")])
def test_case_is_folded_wherever_cells_are_compared(word, other_case):
    either, is_web = np.resize([word, other_case], ROWS), TABLE.channel == "web"
    table = TABLE.assign(
        channel=TABLE.channel.mask(is_web, either),
        fraud=np.where(TABLE.fraud == "yes", either, "fine"),
        age=TABLE.age.astype(str).mask(is_web, either),
        town=np.where(is_web, either, "Rome"),
        customer=[f"{spelling} {row // 2}" for row, spelling in enumerate(either)],
    )
    schema = {
        "fraud": other_case,
        "entity": "customer",
        "missing": {"age": [other_case], "town": [other_case]},
        "group": {"column": "channel", "values": [other_case]},
    }
    read = read_table(table, schema)
    rows = read.rows
    assert rows.features.channel.nunique() == 3 and len(set(rows.entity)) == ROWS / 2
    assert np.array_equal(rows.label, TABLE.fraud == "yes")
    for marked in (rows.group, rows.features.age.isna(), rows.features.town.isna()):
        assert np.array_equal(marked, is_web)
    detector, application = train(read, "logistic"), table[~is_web].iloc[0].to_dict() | {"age": 30}
    first, second = (detector.score(application | {"channel": spelling}) for spelling in (word, other_case))
    assert np.allclose(first.score, second.score) and first.unusual[0] == second.unusual[0] == ""
