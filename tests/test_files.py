"""Users' files keep their protection, and no copy of their rows is left behind."""

import errno
import os
import pickle
import resource
import shutil
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import pytest

from naf.common.errors import NafError
from naf.common.files import read_whole
from naf.detector.training import train
from naf.reading.table import read_table
from naf.saving.folder import load, save
from tests.helpers import ROOT, loans

TRAIN = "train loans.csv --out model --model logistic"
SCORE = "score model loans.csv --out scores.csv"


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


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def file_size_limit(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("size", [0, 300, 2_500])
@pytest.mark.parametrize(
    "command",
    [
        TRAIN,
        SCORE,
        "score model loans.csv --out scores.parquet",
        "report model --out report.html",
        "export trees --out model.onnx",
    ],
)
def test_a_write_that_fails_names_its_place_and_loses_nothing(naf, desk, command, size):
    shutil.copytree(ROOT / "tests/saved_models/format-1/lightgbm", "trees")
    arguments = command.split()
    naf(*arguments)
    before = contents(desk)
    with file_size_limit(size):
        error = naf(*arguments, fails=True)
    assert error.startswith(f"Error: {arguments[arguments.index('--out') + 1]} could not be written: ")
    assert ".naf-" not in error and contents(desk) == before and not list(desk.glob(".naf-*"))


def test_in_python_a_failed_write_is_nafs_error_and_the_systems():
    pytest.importorskip("distributed")  # it changes how errors are pickled
    detector = load("model")
    with pytest.raises(NafError, match="model could not be written: File too large") as caught, file_size_limit(100):
        save(detector, "model")
    assert isinstance(caught.value, OSError) and caught.value.errno == errno.EFBIG
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


WRITE_OFTEN = """
import pathlib, sys
from naf.common.files import atomic_folder
for turn in range(60):
    with atomic_folder(pathlib.Path("shared"), "model") as draft:
        for name in ("first", "second", f"only-{sys.argv[1]}"):
            (draft / name).write_text(f"{sys.argv[1]} {turn}")
"""


def test_writers_and_readers_at_once_see_one_whole_folder(desk):
    folder = desk / "shared"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}

    def texts():
        return {(folder / name).read_text() for name in ("first", "second")}

    writers = [subprocess.Popen([sys.executable, "-c", WRITE_OFTEN, name], env=environment) for name in "abc"]
    was_written = False
    while any(writer.poll() is None for writer in writers):
        was_written = was_written or folder.exists()
        if was_written:
            assert len(read_whole(folder, texts)) == 1
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert len(texts()) == len(list(folder.glob("only-*"))) == 1 and not list(desk.glob(".naf-*"))


def test_a_load_between_the_renames_of_a_save_waits_for_it(desk, monkeypatch):
    detector = load("model")
    rename = Path.rename
    loads = []

    def rename_and_load(path, target):
        rename(path, target)
        if path == desk / "model":
            loads.append(reader.submit(load, "model"))
            wait(loads, timeout=0.5)

    monkeypatch.setattr(Path, "rename", rename_and_load)
    with ThreadPoolExecutor(1) as reader:
        save(detector, "model")
    assert loads[0].result().card == detector.card


@pytest.mark.parametrize("code", [errno.ENOTSUP, errno.ENOSYS, errno.EINVAL, errno.EPERM])
def test_a_disk_without_owners_or_permissions(naf, desk, monkeypatch, code):
    def unsupported(*_, **__):
        raise OSError(code, os.strerror(code))

    naf(*SCORE.split())
    (desk / "model/notes").mkdir()
    (desk / "model/notes/mine.txt").write_text("mine")
    (desk / "model/link").symlink_to("notes")
    for call in ("chown", "chmod", "utime"):
        monkeypatch.setattr(os, call, unsupported)
    naf(*TRAIN.split())
    naf(*SCORE.split(), "--reasons", 1)
    assert (desk / "model/link/mine.txt").read_text() == "mine" and (desk / "model/link").is_symlink()
    assert "reason_1" in (desk / "scores.csv").read_text()
