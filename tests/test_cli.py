import errno
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from naf import benchmark
from naf.common.errors import NafError
from naf.detector.training import train
from naf.reading.table import read_table
from naf.saving.folder import load, save
from tests.helpers import loans, run


@pytest.fixture(scope="module")
def detector():
    return train(read_table(loans(1_500)), epochs=1, trees=20)


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch, detector):
    """A working folder with a model and a labelled table."""
    monkeypatch.chdir(tmp_path)
    loans(800, seed=1).to_csv("loans.csv", index=False)
    save(detector, "model")
    return tmp_path


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_help_imports_no_heavy_library():
    code = "import sys, naf.cli\ntry: naf.cli.main(['--help'])\nfinally: print({'torch', 'pandas'} & set(sys.modules))"
    output = run(sys.executable, "-c", code)
    assert "train" in output and output.endswith("set()\n")


@pytest.mark.parametrize("name", ["nafnet-plus", "logistic", "stack"])
def test_scoring_imports_only_what_the_model_needs(name):
    settings = {"nafnet-plus": {"epochs": 1, "evidence": -1e9}, "stack": {"trees": 20, "epochs": 2}}.get(name, {})
    save(train(read_table(loans(800)), name, **settings), "own")
    code = """import sys, naf.cli
try: naf.cli.main("score own loans.csv --out scores.csv --reasons 1".split())
finally: print(sorted(set("torch lightgbm catboost xgboost skops tabm matplotlib".split()) & set(sys.modules)))"""
    assert run(sys.executable, "-c", code).splitlines()[-1] == "[]"


def test_a_scheduler_gets_json_and_an_exit_code(naf):
    months = loans(4_000, seed=2, start="2025-05-01").drop(columns="fraud")
    months.to_csv("sound.csv", index=False)
    months.assign(age=months.age.mask(months.applied > "2025-08-22", 18)).to_csv("broken.csv", index=False)
    assert "No alarm" in naf("evaluate", "model", "sound.csv", "--check", "--out", "health.json")
    assert "ALARM. In 2025-08: Column 'age'" in naf("evaluate", "model", "broken.csv", "--max-psi", "0.2")
    assert (
        naf("evaluate", "model", "broken.csv", "--max-psi", "0.2", "--check", "--out", "health.json", fails=True) == "3"
    )
    record = json.loads(Path("health.json").read_text(), parse_constant=pytest.fail)
    psi = pd.DataFrame(record["features"]).query("feature == 'age'").set_index("period").psi
    assert len(record["alarms"]) == 1 and record["metrics"] == [] and psi["all"] < 0.1 < psi["2025-08"]


def test_compare_takes_names_and_import_paths(naf):
    output = naf("compare", "loans.csv", "--model", "sklearn.dummy.DummyClassifier", "--model", "logistic")
    assert "Use logistic" in output and "clearly ahead of DummyClassifier" in output


def test_training_is_quiet_in_a_log():
    code = "from naf.common import display; real = display.progress\n"
    code += "display.progress = lambda *given, **options: real(*given, **options, delay=0)\n"
    code += "import naf; naf.train('loans.csv', trees=5, epochs=1)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert done.stdout == done.stderr == b""


def test_scores_keep_order_ids_and_text(naf):
    table = loans(50).assign(amount=7e3, age=18, channel="web")
    table.loc[3, "reference"], table.loc[4, "channel"] = "=HYPERLINK(1)", "phone"
    table.to_csv("new.csv", index=False)
    output = naf("score", "model", "new.csv", "--out", "scores.csv", "--reasons", "2", "--accept", "alert-rate")
    scores = pd.read_csv("scores.csv", dtype=str)
    assert list(scores) == ["reference", "score", "alert", "reason_1", "reason_2", "factor_1", "factor_2", "unusual"]
    assert scores.reference.tolist() == [*table.reference[:3], "'=HYPERLINK(1)", *table.reference[4:]]
    assert scores.reason_1[scores.alert == "1"].mode().item() == "amount = 7000"
    assert "not seen in training, scored all the same: 1 (channel 1)" in output
    assert scores.unusual.dropna().to_dict() == {4: "channel not seen in training"}


def test_train_says_what_it_understood(naf):
    loans(800).drop(columns="applied").to_csv("undated.csv")
    output = naf("train", "undated.csv", "--out", "new", "--model", "logistic", "--capacity", "0.1")
    for fact in ("Rows: 800", "held out at random", "Unnamed: 0 (a row index)", "Id: reference", "10% of applications"):
        assert fact in output


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train empty.csv --out new", "empty.csv is empty"),
        ("train absent.csv --out new", "no file absent.csv"),
        ("train honest.csv --out new", "one class only"),
        ("train loans.csv --out new --label frau", "no column 'frau'. Did you mean 'fraud'?"),
        ("train loans.csv --out new --model lightgmb", "Did you mean 'lightgbm'?"),
        ("train loans.csv --out new --fpr 5", "fpr: Input should be less than 1"),
        ("train loans.csv --out new --schema typo.yaml", "unknown setting 'sead'"),
        ("train loans.csv --out new --fairness thresholds", "needs a protected group"),
        ("train loans.csv --out new --device gpu", "no device 'gpu'"),
        ("train loans.csv --out new --device cuda:99", "cannot use the device cuda:99"),
        ("train absent.csv --out loans.csv/new", "loans.csv is not a folder"),
        ("score model absent.csv --out scores.txt", "must end in .csv or .parquet"),
        ("train loans.csv --out loans.csv", "is not a model that naf wrote"),
        ("train loans.csv --out .", "holds the current folder"),
        ("score model narrow.csv --out scores.csv", "no column 'amount'"),
        ("score model loans.csv --out loans.csv", "is the input file"),
        ("score model loans.csv --out honest.csv", "was not written by this command"),
        ("score loans.csv loans.csv --out scores.csv", "is not a saved model"),
        ("simulate --out loans.csv", "was not written by this command"),
        ("update model loans.csv --out model", "must be a new folder"),
        ("evaluate model loans.csv --out typo.yaml", "must end in .json"),
        ("evaluate model loans.csv --out mine.json", "was not written by this command"),
        ("evaluate model loans.csv --audit sex", "no column 'sex'"),
        ("evaluate model loans.csv --max-psi 0", "must be a positive number"),
        ("report model --out mine.html", "was not written by this command"),
        ("report model --out page.html --audit age", "applies to a later table"),
        ("export model --out mine.onnx", "was not written by this command"),
        ("threshold model loans.csv --out model", "must be a new folder"),
        ("threshold model loans.csv --fpr 0.1 --capacity 0.1", "either an FPR or a capacity"),
        ("threshold model loans.csv --miss-cost -1", "must be positive"),
        ("compare loans.csv --model sklearn.svm.Nothing", "cannot be made"),
        ("compare loans.csv --model os.getcwd", "must be a name, or a scikit-learn classifier"),
        ("fetch --table claims", "Did you mean 'vehicle-claims'?"),
        ("study --out report --params typo.yaml", "unknown setting 'sead'. Did you mean 'seed'?"),
        ("study loans.csv --out model", "is not a report that naf wrote"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(naf, desk, command, cause):
    (desk / "empty.csv").touch()
    (desk / "typo.yaml").write_text("sead: 1")
    loans(50).assign(fraud="no").to_csv("honest.csv", index=False)
    loans(50).drop(columns="amount").to_csv("narrow.csv", index=False)
    loans(50).drop(columns="fraud").to_csv("unlabelled.csv", index=False)
    for suffix in ("json", "html", "onnx"):
        (desk / f"mine.{suffix}").write_text("my own")
    before = snapshot(desk)
    message = naf(*command.split(), fails=True)
    assert cause in message and "\n" not in message
    assert snapshot(desk) == before


@pytest.mark.parametrize(
    "command", ["train loans.csv --out model --model logistic", "score model loans.csv --out s.csv"]
)
def test_a_full_disk_leaves_earlier_work_whole(naf, desk, monkeypatch, command):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    naf("score", "model", "loans.csv", "--out", "s.csv", "--reasons", "1")
    before = snapshot(desk)
    monkeypatch.setattr("os.fsync", full)
    assert "No space left" in naf(*command.split(), fails=True)
    assert snapshot(desk) == before


@pytest.mark.parametrize("renames", [0, 1])
def test_a_kill_leaves_the_earlier_model_whole(detector, renames):
    code = f"""
import os, pathlib, signal
from naf.common.files import atomic_folder
rename, left = pathlib.Path.rename, iter(range({renames}, -1, -1))
pathlib.Path.rename = lambda *paths: rename(*paths) if next(left) else os.kill(os.getpid(), signal.SIGKILL)
with atomic_folder(pathlib.Path("model"), "model") as draft:
    (draft / "model.json").write_text("new")
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert load("model").card == detector.card


@pytest.mark.slow
def test_the_benchmark_measures_every_model(naf, monkeypatch):
    monkeypatch.setattr(benchmark, "REPEATS", 1)
    random = np.random.default_rng(0)
    table = pd.DataFrame({"amount": random.normal(size=900), "device": random.choice(["ios", "web"], 900)})
    table["label"] = (random.logistic(2 * table.amount - 2) > 0).astype(int)
    table.assign(test=table.index >= 600).to_parquet("mine.parquet")
    naf("benchmark", "mine.parquet", "--rows", "50000", "--out", "speed")
    times, ratios = pd.read_csv("speed/times.csv", index_col="model"), pd.read_csv("speed/ratios.csv")
    assert list(times.index) == ["stack", *benchmark.PEERS] and set(times.table) == {"mine"}
    assert (times[list(benchmark.COSTS)] > 0).all(axis=None) and times.roc_auc.min() > 0.7
    assert set(ratios.measure) == {*benchmark.COSTS, *benchmark.TARGETS}


@pytest.mark.parametrize("table", ["absent.parquet", "plain.parquet", "one-class.parquet"])
def test_the_benchmark_says_what_a_table_needs(table):
    pd.DataFrame({"label": [0, 1]}).to_parquet("plain.parquet")
    pd.DataFrame({"label": [0, 1], "test": [False, True]}).to_parquet("one-class.parquet")
    with pytest.raises(NafError, match="label"):
        benchmark.benchmark(50_000, tables=[table])
