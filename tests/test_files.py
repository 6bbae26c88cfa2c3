"""Users' files keep their protection, and no copy of their rows is left behind."""

import os
import signal
import stat
import subprocess
import sys
import time

import pytest

from naf.data.table import read_table
from naf.detector.saving import save
from naf.detector.training import train
from tests.helpers import loans

TRAIN, SCORE = "train loans.csv --out model --model logistic", "score model loans.csv --out scores.csv"


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans(500).to_csv("loans.csv", index=False)
    save(train(read_table("loans.csv"), "logistic"), "model")
    return tmp_path


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("command", "protected"), [(SCORE, "scores.csv"), (TRAIN, "model"), (TRAIN, "model/fitted.zip")]
)
def test_what_is_write_protected_is_refused_before_the_work(naf, desk, command, protected):
    naf(*SCORE.split())
    (desk / protected).chmod(0o555)
    (desk / "loans.csv").unlink()
    assert f"{protected} is write-protected" in naf(*command.split(), fails=True)


def test_replacing_keeps_permissions(naf, desk):
    naf(*SCORE.split())
    for path in [desk / "scores.csv", *desk.glob("model/*")]:
        path.chmod(0o640)
    (desk / "model").chmod(0o750)
    before = modes(desk)
    naf(*TRAIN.split())
    naf(*SCORE.split(), "--reasons", 1)
    assert modes(desk) == before and "reason_1" in (desk / "scores.csv").read_text()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    ("command", "held_up"), [(SCORE, "os.fsync"), ("study loans.csv --out report --workers 1", "store.fingerprint")]
)
def test_drafts_are_private_and_go_on_sigterm_or_at_the_next_run(naf, desk, stop, command, held_up):
    code = f"""
import os, time, naf.cli
{"from naf.study import store" if "store" in held_up else ""}
{held_up} = lambda *_, **__: (open("waiting", "w").close(), time.sleep(60))
naf.cli.main({command.split()})"""
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(desk)}) as process:
        while not (desk / "waiting").exists():
            assert process.poll() is None
            time.sleep(0.05)
        drafts = list(desk.glob(".naf-draft-*/"))
        assert any(path.is_file() for draft in drafts for path in draft.rglob("*"))
        assert all(draft.stat().st_mode & 0o077 == 0 for draft in drafts)
        process.send_signal(stop)
    assert {draft.exists() for draft in drafts} == {stop == signal.SIGKILL}
    if stop == signal.SIGKILL:
        naf(*SCORE.split())
    assert list(desk.glob(".naf-*")) == []
