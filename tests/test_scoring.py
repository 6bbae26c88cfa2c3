"""A later file gets the right scores, a mark on its odd rows, or a stop."""

import numpy as np
import pandas as pd
import pytest

from naf.common.errors import NafError
from naf.detector.training import train
from naf.monitoring.evaluating import evaluate
from naf.reading import cells as reading
from naf.reading.schema import Schema
from naf.reading.table import read_table
from naf.reading.totals import checked_cells
from naf.saving.folder import save
from tests.helpers import loans

NEW = loans(600, seed=1)


@pytest.fixture(scope="module")
def detector():
    table = loans(4_000).fillna(-1).assign(amount=lambda rows: rows.amount.map("{:,.2f}".format))
    return train(read_table(table, Schema(missing={"years employed": [-1]})), "splines")


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("amount", np.nan),
        ("channel", ""),
        ("years employed", -1),
        ("amount", NEW.amount * 100),
        ("amount", NEW.amount / 1_000),
        ("age", NEW.age * 12),
        ("age", 2025 - NEW.age),
        ("channel", NEW.channel.str[0]),
    ],
)
def test_a_broken_column_stops_the_file_unless_forced(naf, detector, tmp_path, column, values):
    save(detector, tmp_path / "model")
    NEW.assign(**{column: values}).to_csv(tmp_path / "new.csv", index=False)
    command = ("score", tmp_path / "model", tmp_path / "new.csv", "--out", tmp_path / "scores.csv")
    message = naf(*command, fails=True)
    assert repr(column) in message and "--force" in message and not (tmp_path / "scores.csv").exists()
    assert f"Column {column!r}" in naf(*command, "--force") and len(pd.read_csv(tmp_path / "scores.csv")) == 600


def test_ordinary_work_is_not_refused(detector):
    ordinary = [
        NEW[:1].assign(amount=np.nan),
        NEW.assign(amount=2 * NEW.amount),
        NEW.assign(channel=NEW.channel.mask(NEW.index % 3 == 0, "phone")),
        NEW.query("channel == 'web' and age < 30"),
        NEW.query("fraud == 'yes'"),
        *(NEW[start : start + 20] for start in range(0, 600, 20)),
    ]
    assert [len(detector.score(table)) for table in ordinary] == list(map(len, ordinary))


def test_the_real_test_months_are_ordinary(shared_data):
    sample = pd.read_csv(shared_data / "baf-base-sample.csv")
    detector = train(read_table(sample[sample.month < 3], weight="weight"), "logistic")
    for month in (6, 7):
        assert (detector.score(sample[sample.month == month]).unusual != "").mean() < 0.01


@pytest.mark.parametrize("renamed", [{"F": "Female", "M": "Male"}, {"F": "W"}])
def test_a_group_spelt_otherwise_stops_thresholds_by_group(renamed):
    old, new = (table.assign(sex=np.resize([*"FMMMM"], len(table))) for table in (loans(2_000), NEW))
    schema = Schema(group={"column": "sex", "values": ["F"]}, ignore=["sex"])
    detector = train(read_table(old, schema), "logistic", fairness="thresholds")
    assert detector.score(new.assign(sex=new.sex.str.lower())).equals(detector.score(new))
    with pytest.raises(NafError, match="'sex' is spelt otherwise"):
        detector.score(new.replace({"sex": renamed}))
    with pytest.raises(NafError, match="No row is in the protected group"):
        read_table(old.replace({"sex": renamed}), schema)


def test_odd_rows_are_marked_and_keep_their_row_number(detector, tmp_path):
    rows = ["900,30,1,web,yes", "", "9e9,30,1,web,yes", "900,30,1,fax,yes", ",,,web,", "900,30,,web,yes"]
    (tmp_path / "new.csv").write_text("\n".join(["amount,age,years employed,channel,verified", *rows]))
    scores = detector.score(tmp_path / "new.csv", reasons=1)
    assert list(scores) == ["row", "score", "alert", "reason_1", "factor_1", "unusual"]
    assert scores.row.tolist() == [2, 4, 5, 6, 7]
    assert scores.unusual.tolist() == [
        "",
        "amount far out of range",
        "channel not seen in training",
        "nearly no values",
        "",
    ]


@pytest.mark.parametrize("rows", [1, 3, 60])
def test_one_cell_never_changes_how_another_is_read(detector, rows):
    table = NEW[: rows + 1].assign(amount="9,500")
    assert np.array_equal(detector.probability(table), detector.probability(table.assign(amount=9_500), force=True))
    table.loc[rows, "amount"] = "12,5"
    with pytest.raises(NafError, match="decimal="):
        detector.score(table)


def test_probability_takes_raw_cells(detector):
    raw = NEW.fillna(-1).rename(columns=str.upper)
    assert np.array_equal(detector.probability(raw), detector.score(NEW).score)


def test_a_misspelt_column_in_a_later_schema_is_refused(detector):
    coded = NEW.assign(age=NEW.age.mask(NEW.index < 5, 999))
    with pytest.raises(NafError, match=r"no column 'agee'\. Did you mean 'age'"):
        detector.score(coded, {"missing": {"agee": [999]}})
    blank = NEW.assign(age=NEW.age.mask(NEW.index < 5))
    assert detector.score(coded, {"missing": {"AGE": [999]}}).score.equals(detector.score(blank).score)

    for_absent_label = {"missing": {"fraud": ["open"]}}
    assert len(detector.score(NEW.drop(columns="fraud"), for_absent_label)) == len(NEW)


def test_a_number_in_the_place_of_the_schema_is_refused(detector):
    with pytest.raises(NafError, match="reasons=0"):
        detector.score(NEW.iloc[0].to_dict(), 0)
    with pytest.raises(NafError, match="force=True"):
        detector.probability(NEW, True)
    with pytest.raises(NafError, match="seed=7"):
        train(NEW, "logistic", 7)


def test_a_later_missing_code_adds_to_the_saved_ones(detector):
    raw = NEW.fillna(-1).astype({"years employed": str}).replace("-1.0", "unknown", regex=False)
    raw.loc[::2, "years employed"] = raw["years employed"].replace("unknown", "-1")
    scores = detector.score(raw, schema=Schema(missing={"years employed": ["unknown"]}))
    assert scores.score.equals(detector.score(NEW).score)


@pytest.mark.parametrize("copies", [1, 200])  # 200 copies are several chunks
@pytest.mark.parametrize("place", [0, 0.6, 1])
@pytest.mark.parametrize("summed", [["amount"], ["amount", "age"]])
def test_a_sum_anywhere_among_the_rows_is_never_scored(detector, summed, place, copies):
    rows = pd.concat([NEW] * copies)
    above = int(place * len(rows))
    total = rows[summed].sum().to_frame().T
    with pytest.raises(NafError, match=f"Row {above + 1} is a line of totals"):
        detector.score(pd.concat([rows.iloc[:above], total, rows.iloc[above:]]), force=True)


@pytest.mark.parametrize("groups", [1, 4])
@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("summed", [["amount"], ["amount", "age"]])
def test_subtotals_and_sums_with_both_signs_are_never_scored(detector, summed, above, groups):
    signed = NEW.assign(amount=NEW.amount - 2_500)
    size, lines = len(signed) // groups, []
    for start in range(0, len(signed), size):
        rows = signed.iloc[start : start + size]
        total = rows[summed].sum().round(2).to_frame().T
        lines += [total, rows] if above else [rows, total]
    with pytest.raises(NafError, match=f"Row {1 if above else size + 1} is a line of totals"):
        detector.score(pd.concat(lines), force=True)
    assert len(detector.score(signed, force=True)) == len(signed)


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize(
    ("summed", "beside"),
    [(["amount"], {}), (["amount", "age"], {}), (["amount", "age"], {"channel": "all"})],
)
def test_the_sum_of_a_few_rows_is_never_scored(detector, summed, beside, above, size):
    rows = NEW.head(size)
    total = rows[summed].sum().to_frame().T.assign(**beside)
    with pytest.raises(NafError, match=f"Row {1 if above else size + 1} is a line of totals"):
        detector.score(pd.concat([total, rows] if above else [rows, total])[rows.columns], force=True)
    assert len(detector.score(rows)) == size


@pytest.mark.parametrize(
    "line",
    [
        "Total,,76",
        "Subtotal,,76",
        ",March Total,76",
        "Total under rule 1: 98765,,",
        "Exported on Monday,,",
        "Subtotal,Köln,76",
        "Totaal,,",
    ],
)
def test_a_line_is_known_by_its_words(tmp_path, line):
    path, rows = tmp_path / "table.csv", "id,city,age\n007,Köln,31\n008,Paris,45\n{}\n009,Rome,50\n"
    path.write_text(rows.format(line), "utf-8")
    with pytest.raises(NafError, match=r"Row 4 is a line of totals.*accept='totals'"):
        checked_cells(path, Schema())
    path.write_text(rows.format("A9,Total,\n010,,"), "utf-8")
    assert len(checked_cells(path, Schema())) == 5


@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize(
    "write",
    ["{:.2f}".format, "${:,.2f}".format, lambda amount: f"{amount:,.2f} €".translate(str.maketrans(",.", ".,"))],
)
def test_a_written_sum_with_both_signs_is_found_across_chunks(tmp_path, monkeypatch, write, above):
    rows = NEW.assign(amount=NEW.amount - 2_500)
    total = rows[["amount"]].sum().to_frame().T
    table = pd.concat([total, rows] if above else [rows, total])[rows.columns]
    table.assign(amount=table.amount.map(write)).to_csv(tmp_path / "new.csv", index=False, sep=";")
    monkeypatch.setattr(reading, "CHUNK_CELLS", 8 * 70)
    with pytest.raises(NafError, match=f"Row {2 if above else 602} is a line of totals"):
        checked_cells(tmp_path / "new.csv", Schema())


def test_every_command_refuses_totals_unless_they_are_accepted(naf, tmp_path):
    table = loans(2_000, seed=2, start="2025-05-01")
    total = table[["amount", "age"]].sum().to_frame().T.assign(applied=table.applied.max())
    pd.concat([table, total]).to_csv(path := tmp_path / "new.csv", index=False)
    save(train(loans(2_000), "logistic"), model := tmp_path / "model")
    for command in (
        ("train", path, "--model", "logistic", "--out", tmp_path / "trained"),
        ("evaluate", model, path),
        ("threshold", model, path, "--force", "--out", tmp_path / "moved"),
        ("score", model, path, "--force", "--out", tmp_path / "scores.csv"),
    ):
        message = naf(*command, fails=True)
        assert "Row 2002 is a line of totals" in message and " --accept totals" in message
        naf(*command, "--accept", "totals")


def test_one_application_is_no_total(detector):
    application = NEW.iloc[0].to_dict() | {"reference": "Total", "channel": None, "verified": None}
    assert np.allclose(detector.score(application).score, detector.score([application]).score)


def test_a_gappy_row_that_equals_the_rows_above_in_one_of_its_numbers_is_scored(detector):
    rows = NEW.head(20).copy()
    rows.loc[5, ["amount", "years employed", "channel", "verified"]] = [rows.amount[:5].sum(), None, None, None]
    assert len(detector.score(rows)) == 20


def test_small_whole_numbers_that_add_up_by_chance_are_scored(detector):
    rows = NEW.head(12).assign(**{"years employed": [-2, 1, 3, -3, 0, 4, 3, 2, 5, 1, 1, 2]})
    rows.loc[6, ["amount", "age", "channel", "verified"]] = np.nan
    assert len(detector.score(rows)) == 12


def test_one_amount_that_equals_the_rest_by_chance_is_scored(detector):
    assert len(detector.score(NEW.dropna().head(6).assign(amount=[900, 900, 4_500, 900, 900, 900]))) == 6


@pytest.mark.parametrize("out", ["scores.csv", "scores.parquet"])
@pytest.mark.parametrize(
    "ids",
    [
        pd.array([2**62 + 1, None, -3], "Int64"),
        pd.array([2**63 + 1, 0, None], "UInt64"),
        ["007", "NA", "1e5"],
        [" a", "1.50", "none"],
    ],
)
def test_ids_come_out_as_they_went_in(naf, detector, tmp_path, ids, out):
    save(detector, tmp_path / "model")
    table, written = NEW[:3].assign(reference=ids), ["" if pd.isna(cell) else str(cell) for cell in ids]
    table.to_parquet(tmp_path / "new.parquet")
    table.to_csv(tmp_path / "new.csv", index=False)
    for source in ("new.parquet", "new.csv"):
        naf("score", tmp_path / "model", tmp_path / source, "--out", tmp_path / out)
        if out.endswith("csv"):
            scores = pd.read_csv(tmp_path / out, dtype=str, keep_default_na=False)
        else:
            scores = pd.read_parquet(tmp_path / out, dtype_backend="pyarrow")
        assert ["" if pd.isna(cell) else str(cell) for cell in scores.reference] == written


def test_evaluate_compares_the_group_in_its_schema(detector):
    new = loans(4_000, seed=2)
    flagged = detector.score(new).alert[new.fraud == "no"].groupby(new.channel == "web").mean()
    assessment = evaluate(detector, new, Schema(group={"column": "Channel", "values": ["web"]}))
    assert np.isclose(assessment.metrics.fpr_ratio["all"], flagged[False] / flagged[True])


def test_the_order_of_day_and_month_is_kept_from_training():
    def day_first(table):
        return table.assign(applied=pd.to_datetime(table.applied).dt.strftime("%d/%m/%Y"))

    detector = train(read_table(day_first(loans(1_000))), "logistic")
    first_days = day_first(loans(1_000, start="2025-06-01")[:25])
    assert evaluate(detector, first_days).metrics.index.tolist() == ["2025-06-01", "2025-06-02", "2025-06-03", "all"]


def test_no_spare_column_upsets_the_search_for_totals(detector):
    spare = {
        "key": pd.Categorical([b"\xff"] * len(NEW)),
        "huge": [10**400] * len(NEW),
        "ratio": np.inf,
        "nothing": None,
    }
    assert detector.score(NEW.assign(**spare)).equals(detector.score(NEW))
