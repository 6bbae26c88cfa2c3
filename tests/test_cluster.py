"""Studies on a Dask cluster of real processes on loopback. Each has a working folder of its own."""

import importlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from naf.common.errors import NafError
from naf.experiments.registry import EXPERIMENTS
from naf.models.external import External
from naf.study import workers as clusters
from naf.study.experiment import plan
from naf.study.fitting import Outcome, fit_and_score
from naf.study.lessons import tiny_study
from naf.study.preparing import save_rows
from naf.study.runs import Job, Run
from naf.study.settings import Settings
from naf.study.store import load_outcome, run_jobs
from tests.helpers import ROOT

distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]
STUDY = tiny_study()


class Machines:
    """A scheduler, and the workers that a test starts."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        about = folder / "scheduler.json"
        self.scheduler = self.start(
            "scheduler", "--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={about}"
        )
        deadline = time.monotonic() + 60
        while not (about.exists() and about.read_text().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        self.address = json.loads(about.read_text())["address"]

    def start(self, *arguments, **environment):
        (home := self.folder / f"machine-{len(self.processes)}").mkdir()
        command = [Path(sys.executable).with_name("dask"), *arguments, "--host=127.0.0.1", "--no-dashboard"]
        environment = os.environ | environment | {"TMPDIR": str(home)}
        self.processes.append(subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def workers(self, count, **environment):
        options = ["--nthreads=1", "--memory-limit=0", "--no-nanny", "--dashboard-address=127.0.0.1:0"]
        started = [self.start("worker", self.address, *options, **environment) for _ in range(count)]
        with distributed.Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=60)
        return started

    def run(self, jobs):
        files = run_jobs(jobs, STUDY.rows, self.folder / "store", Settings(cluster=self.address)).files
        return list(map(load_outcome, files))


@pytest.fixture
def machines(tmp_path):
    machines = Machines(tmp_path)
    yield machines
    for process in machines.processes:
        process.kill()
        process.wait()


def jobs_of(task, count, **options):
    return [Job(Run("test", "none", seed), task, None, options) for seed in range(count)]


def test_a_cluster_gives_the_numbers_of_a_local_run(machines, tmp_path):
    jobs = [job for job in plan(STUDY, EXPERIMENTS) if job.run.seed == 0]
    one_of_each = {job.run.experiment: job for job in jobs}.values()
    jobs = [*(job for job in jobs if job.run.experiment == "comparison"), *one_of_each]
    machines.workers(2)
    local = run_jobs(jobs, STUDY.rows, tmp_path / "local", Settings()).files
    for job, there, here in zip(jobs, machines.run(jobs), map(load_outcome, local), strict=True):
        for name, scores in here.scores.items():
            assert np.array_equal(scores, there.scores[name], equal_nan=True), job.run
        for name, table in here.tables.items():
            assert table.equals(there.tables[name]), job.run
    assert {file.name for file in local} == {file.name for file in (tmp_path / "store").iterdir()}


def test_the_rows_go_once_to_each_worker(machines):
    def count_uses(model, rows, seed):
        time.sleep(0.5)
        uses = vars(rows).setdefault("uses", [])
        uses.append(seed)
        return Outcome({"seen": np.array([os.getpid(), len(uses), len(rows)])})

    machines.workers(2)
    worker, uses, length = np.array([outcome.scores["seen"] for outcome in machines.run(jobs_of(count_uses, 8))]).T
    assert (uses == 1).sum() == len(set(worker)) and set(length) == {len(STUDY.rows)}


def test_a_killed_worker_loses_nothing(machines):
    def fit(model, rows, seed, doomed):
        if os.getpid() == doomed:
            os.kill(doomed, 9)
        return Outcome({"seed": np.array([seed])})

    doomed, _ = machines.workers(2)
    assert [outcome.scores["seed"][0] for outcome in machines.run(jobs_of(fit, 8, doomed=doomed.pid))] == [*range(8)]
    assert doomed.wait(5) == -9


def test_a_users_module_goes_along(machines, tmp_path, monkeypatch):
    (desk := tmp_path / "desk").mkdir()
    monkeypatch.syspath_prepend(desk)
    (desk / "far_model.py").write_text("from sklearn.naive_bayes import GaussianNB\nclass Mine(GaussianNB): pass")
    job = Job(Run("test", "mine", 0), fit_and_score, External(importlib.import_module("far_model").Mine()))
    machines.workers(1)
    assert np.allclose(machines.run([job])[0].scores["test"], job.outcome(STUDY.rows).scores["test"], atol=1e-6)


@pytest.mark.parametrize(
    ("file", "addition", "message"),
    [("__init__.py", '__version__ = "0.0.1"', "its naf is 0.0.1"), ("stack/plus.py", "X = 1", "its naf's source is")],
)
def test_another_naf_is_refused(machines, tmp_path, file, addition, message):
    shutil.copytree(ROOT / "naf", tmp_path / "other/naf")
    with (tmp_path / "other/naf" / file).open("a") as source:
        source.write(f"\n{addition}\n")
    machines.workers(1, PYTHONPATH=str(tmp_path / "other"))
    with pytest.raises(NafError, match=f"cannot take part: {message}"):
        machines.run(jobs_of(fit_and_score, 1))


ANOTHER_PYTHON = """
import os, sys
import cloudpickle.cloudpickle

def dask_setup(worker):
    for maker in ("_make_function", "_make_skeleton_class"):
        setattr(cloudpickle.cloudpickle, maker, lambda *_: os._exit(1))  # as foreign bytecode ends a real one
    sys.version_info = (3, 99, 0, "final", 0)
"""


@pytest.mark.parametrize("joins_later", [False, True])
def test_a_worker_of_another_python_is_refused_and_survives(machines, tmp_path, joins_later):
    def wait_for_the_other(model, rows, seed):
        time.sleep(1)
        return Outcome({"seed": np.array([seed])})

    def start_the_other():
        (tmp_path / "other_python.py").write_text(ANOTHER_PYTHON)
        return machines.workers(1, DASK_DISTRIBUTED__WORKER__PRELOAD=str([str(tmp_path / "other_python.py")]))[0]

    if joins_later:
        machines.workers(1)
        save_rows(STUDY.rows, tmp_path / "rows.parquet")
        jobs = {Path(str(job.run.seed)): job for job in jobs_of(wait_for_the_other, 60)}
        with closing(clusters.Cluster(machines.address)) as cluster:
            outcomes = cluster.outcomes(jobs, tmp_path / "rows.parquet", {})
            next(outcomes)
            other = start_the_other()
            with pytest.raises(NafError, match=r"joined later cannot take part: its Python is 3\.99"):
                list(outcomes)
    else:
        other = start_the_other()
        with pytest.raises(NafError, match=r"cannot take part: its Python is 3\.99"):
            machines.run(jobs_of(wait_for_the_other, 1))
    assert other.poll() is None


def test_a_cluster_without_workers_is_an_error(machines, monkeypatch):
    def die(model, rows, seed):
        os._exit(1)

    with pytest.raises(NafError, match="has no workers"):
        machines.run(jobs_of(die, 1))
    monkeypatch.setattr(clusters, "PATIENCE_SECONDS", 1)
    machines.workers(1)
    with pytest.raises(NafError, match="has lost all its workers"):
        machines.run(jobs_of(die, 1))


def test_a_scheduler_that_dies_is_an_error(machines):
    def end_scheduler(model, rows, seed, scheduler):
        os.kill(scheduler, 9)
        time.sleep(5)

    machines.workers(1)
    with pytest.raises(NafError, match="is gone"):
        machines.run(jobs_of(end_scheduler, 1, scheduler=machines.scheduler.pid))


def test_a_dead_address_is_an_error(naf, tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        error = naf("study", "--cluster", address, "--out", tmp_path / "out", "--store", tmp_path / "store", fails=True)
    assert f"No Dask scheduler answers at {address}" in error
