"""`naf links` counts what a live system could have known, however the files are written."""

import numpy as np
import pandas as pd
import pytest

from naf import NafError, links, read_table, train
from naf.data.simulator import simulate, with_identifiers
from tests.helpers import loans

ON = ["device", "phone"]


def applications(rows=1_500, seed=0):
    random = np.random.default_rng(seed)
    table = loans(rows, seed)
    return table.assign(
        applied=pd.to_datetime(table.applied) + pd.to_timedelta(random.integers(0, 24 * 60, rows), "min"),
        device=pd.Series(random.integers(10**8, 10**8 + rows, rows)).astype("str").mask(random.random(rows) < 0.05),
        phone=[f"07700 9{number:05d}" for number in random.integers(0, rows, rows)],
    )


def added(table):
    return table.filter(regex="^link_").astype(float).reset_index(drop=True)


TABLE = applications()
LINKED = added(links(TABLE, ON))


def test_the_values_are_those_of_the_definitions():
    for row in range(0, len(TABLE), 7):
        this = TABLE.iloc[row]
        earlier = TABLE[(TABLE.phone == this.phone) & (TABLE.applied < this.applied)]
        days_ago = (this.applied - earlier.applied) / pd.Timedelta(days=1)
        expected = {f"count_{days}d": np.sum(days_ago <= days) for days in (1, 7, 30)}
        expected["device_partners"] = earlier.device.nunique()
        expected["earlier_frauds"] = np.sum((earlier.fraud == "yes") & (days_ago >= 62))
        expected["minutes_since_last"] = round(1_440 * days_ago.min(), 6) if len(earlier) else np.nan
        assert LINKED.iloc[row].filter(like="link_phone").tolist() == pytest.approx(
            list(expected.values()), nan_ok=True
        )
    assert (LINKED.max() > 0).all() and LINKED.filter(like="link_device")[TABLE.device.isna()].isna().all(axis=None)


def test_the_future_and_late_labels_change_nothing():
    is_past = TABLE.applied < "2025-03-15"
    future = TABLE[~is_past].assign(phone=TABLE.phone[0], fraud="yes")
    assert added(links(pd.concat([future, TABLE[is_past]]), ON).loc[TABLE.index[is_past]]).equals(LINKED[is_past])

    relabelled = added(links(TABLE.assign(fraud=TABLE.fraud.mask(TABLE.applied >= "2025-02-01", "yes")), ON))
    first_change = TABLE.applied[(relabelled.fillna(-1) != LINKED.fillna(-1)).any(axis=1)].min()
    assert pd.Timestamp("2025-04-04") <= first_change < pd.Timestamp("2025-04-15")


def test_a_label_counts_from_the_day_after_its_date_and_never_for_its_own_row():
    times = ["2025-01-01 09:00", "2025-01-01 09:00", "2025-01-05 18:00", "2025-01-06 08:00"]
    table = pd.DataFrame({"applied": times, "device": "a", "fraud": [1, 0, 0, 0], "found": ["2025-01-05", *[None] * 3]})
    assert links(table, "device", label_date="found").link_device_earlier_frauds.tolist() == [0, 0, 0, 1]
    assert links(table, "device", label_delay=0).link_device_earlier_frauds.tolist() == [0, 0, 1, 1]


def test_numbered_periods_are_counted_in_their_own_unit():
    table = pd.DataFrame({"month": [11, 12, 12, 1], "year": [2024] * 3 + [2025], "device": "a", "fraud": [1, 1, 0, 0]})
    linked = links(table[3:], "device", table[:3], time="month", windows=[1, 2])
    assert added(linked).iloc[0].tolist() == [2, 3, 1, 1]
    with pytest.raises(NafError, match="unknown unit"):
        links(TABLE.assign(applied=60 * TABLE.index), ON, time="applied")


@pytest.mark.parametrize("written", ["%d/%m/%Y %H:%M", "%b %d %Y %I:%M%p", "%Y-%m-%dT%H:%M:%SZ"])
def test_a_new_file_with_its_history_gets_the_joint_values(naf, tmp_path, written):
    is_new = TABLE.applied >= "2025-04-10 12:00"
    history = TABLE[~is_new].assign(device=TABLE.device.astype(float))
    history.to_parquet(tmp_path / "history.parquet")
    new = TABLE[is_new].drop(columns="fraud").sample(frac=1, random_state=0)
    new = new.assign(applied=new.applied.dt.strftime(written), phone="+44 " + new.phone.str[1:]).rename(
        columns=str.upper
    )
    new.to_csv(tmp_path / "new.csv", index=False)
    naf(
        "links",
        tmp_path / "new.csv",
        "--on",
        *ON,
        "--history",
        tmp_path / "history.parquet",
        "--out",
        tmp_path / "out.csv",
    )
    assert added(pd.read_csv(tmp_path / "out.csv").rename(columns=str.lower)).equals(added(LINKED.loc[new.index]))


def test_twins_by_chance_count_and_copies_do_not():
    days = pd.DataFrame({"applied": pd.date_range("2025-01-01", periods=20).repeat(2), "device": list("ab") * 20})
    other_branch = days.assign(device=["a"] * 4 + ["c"] * 36)
    joint = added(links(pd.concat([other_branch, days]), "device")[40:])
    assert added(links(days, "device", other_branch)).equals(joint)
    assert added(links(days[10:], "device", days)).equals(added(links(days, "device")[10:]))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_other_columns_mean_what_they_did(naf, tmp_path, suffix):
    table = TABLE.assign(
        balance=(TABLE.age - 40) / 8, tiny=-1e-7 * TABLE.age, note=np.resize(["=1+1", "-", "a;b"], 1_500)
    )
    table["debt"] = [f"-{age} €" for age in table.age]
    table.to_csv(file := tmp_path / "table.csv", index=False, sep=";", decimal=",")
    naf("links", "--on", *ON, file, "--out", out := tmp_path / f"linked.{suffix}")
    before, after = read_table(file, entity=["device"]), read_table(out, entity=["device"])
    numbers = before.schema.numeric
    assert {"balance", "tiny", "debt"} <= set(numbers) and after.rows.features[numbers].equals(
        before.rows.features[numbers]
    )
    assert after.rows.features.note.isna().equals(before.rows.features.note.isna())
    assert set(after.schema.numeric) - set(numbers) == set(LINKED) and after.cells.reference.equals(
        before.cells.reference
    )
    assert suffix == "parquet" or ";=1+1" not in out.read_text()


def test_types_survive_from_parquet_to_parquet(naf, tmp_path):
    table = TABLE.assign(branch=pd.Categorical(TABLE.age % 5), is_new=TABLE.age > 30)
    table.to_parquet(tmp_path / "table.parquet")
    naf("links", tmp_path / "table.parquet", "--on", "device", "--out", tmp_path / "out.parquet")
    assert "branch" in read_table(tmp_path / "out.parquet", entity=["device"]).schema.categorical
    assert pd.read_parquet(tmp_path / "out.parquet")[["applied", "is_new"]].equals(table[["applied", "is_new"]])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"on": "devise"}, "Did you mean 'device'"),
        ({}, {"on": "fraud", "label": "fraud"}, "cannot be linked on"),
        ({}, {"label": "outcome"}, "outcome"),
        ({}, {"windows": [0]}, "longer than 0"),
        ({}, {"label_delay": -1}, "0 or more"),
        ({}, {"schema": {"ignore": ["applied"]}}, "order in which the rows arrived"),
        ({"applied": TABLE.applied.mask(TABLE.index == 4)}, {}, "row 5"),
        ({"phone": "4.47701E+11"}, {}, "rounded by a spreadsheet"),
        ({"device": 1e17 + TABLE.age}, {}, "lost digits"),
        ({"link_device_count_1d": 0}, {}, "already has"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(NafError, match=message):
        links(TABLE.assign(**change), **{"on": ON} | options)


def test_forgotten_links_and_a_forgotten_history_are_named():
    linked = links(TABLE, "device")
    assert "--history" in linked.attrs["notices"][-1]
    assert "--history" not in " ".join(links(TABLE[-50:], "device", history=TABLE[:-50]).attrs["notices"])
    with pytest.raises(NafError, match=r"link_device.* naf links"):
        train(linked, "logistic", {"entity": "device"}).score(TABLE)


def test_the_command_replaces_only_its_own_output(naf, tmp_path):
    TABLE.to_csv(file := tmp_path / "table.csv", index=False)
    TABLE.to_csv(other := tmp_path / "other.csv", index=False)
    for _ in range(2):
        assert "62 days" in naf("links", file, "--on", "device", "--out", out := tmp_path / "out.csv")
    assert "input file" in naf("links", file, "--on", "device", "--history", out, "--out", out, fails=True)
    assert "not written by" in naf("links", file, "--on", "device", "--out", other, fails=True)


@pytest.mark.parametrize(("rings", "least", "most"), [("planted", 0.08, 1), ("control", -0.04, 0.04)])
def test_training_points_to_links_and_gains_from_them_only_on_rings(rings, least, most):
    plain = with_identifiers(simulate(60_000), rings)
    linked = links(plain, ["device", "email", "phone"])
    assert "naf links can make features of device, email, phone" in read_table(plain).summary()
    assert "naf links" not in read_table(linked).summary()
    is_test = plain.applied >= "2024-06-01"
    recalls = []
    for table in (plain, linked):
        alert = train(table[~is_test], "logistic").score(table[is_test]).alert
        recalls.append(alert[table.fraud_bool == 1].mean())
    assert least < recalls[1] - recalls[0] < most
