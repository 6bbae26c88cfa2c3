"""An application gets the same result alone as in a table, whatever its cells hold."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

import naf
from tests.helpers import AWKWARD_SCHEMA, ROOT, awkward, loans

CELLS = {
    "amount": [None, np.nan, 0, np.float32(900.5), True, "1,200.50", "many", 1e9, np.inf],
    "age": [999, 999.0, pd.NA],
    "balance": [-0.01],
    "verified": ["YES", "n", " yes", False, 1, "", None, "perhaps"],
    "channel": [" WEB", "fax", "", None, "n/a", 3],
    "town": ["unknown", "town 7"],
    "applied": [date(2025, 6, 1), datetime(2025, 6, 1, 23, 59), pd.Timestamp("2025-06-01 00:30+09:00"), pd.NaT, None],
    "opened": [None, "2024-02-30", "20240101", date(2024, 1, 1), "1900-01-01"],
    "reference": [7, None],
    "AMOUNT": [5],
}


def outcome(detector, source):
    try:
        scores = detector.score(source)
    except naf.NafError as error:
        return str(error)
    return scores.assign(score=scores.score.round(5)).astype(object).fillna("").to_dict("records"), scores.attrs


@pytest.mark.parametrize(
    "codes", [AWKWARD_SCHEMA["missing"], {"balance": "negative", "age": [999]}], ids=["all", "some"]
)
def test_any_cell(codes):
    table = awkward(900) if "opened" in codes else awkward(900).replace("1900-01-01", None)
    detector, application = naf.train(table, "logistic", schema={"missing": codes}), table.iloc[0].to_dict()
    changed = [application | {name: cell} for name, cells in CELLS.items() for cell in cells]
    changed += [{name.upper(): cell for name, cell in application.items()}, dict(list(application.items())[3:])]
    assert [case for case in changed if outcome(detector, case) != outcome(detector, [case])] == []
    read_alone = sum(detector._reader.ordinary_features(case) is not None for case in changed)
    assert read_alone > 15 or "opened" in codes


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/saved_models/format-1/*/")), ids=lambda path: path.name)
def test_any_model(folder):
    detector, table = naf.load(folder), loans(6, seed=1).set_axis(list("abcdef"))
    alone = pd.concat(detector.score(table.loc[[row]]) for row in table.index)
    pd.testing.assert_frame_equal(alone, detector.score(table), atol=1e-6)
