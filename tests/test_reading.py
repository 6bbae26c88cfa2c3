"""A table gives the same rows however it was saved."""

import csv
import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naf.common.errors import NafError
from naf.data import reading
from naf.data.schema import Schema, column_key
from naf.data.table import read_table
from naf.detector.training import train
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
    assert_same_rows(read_table(path), read_table(clean))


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
