"""What the store of fits keeps, and what it makes again."""

import importlib
import re
import sys

import numpy as np
import pytest

from naf.common.errors import NafError
from naf.data.simulator import example_rows
from naf.models.external import External
from naf.models.linear import Logistic
from naf.study.fitting import fit_and_score
from naf.study.runs import Job, Run
from naf.study.settings import Settings
from naf.study.store import load_outcome, run_jobs

pytestmark = pytest.mark.xdist_group("store")
ROWS = example_rows(10_000)
MODEL = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from my_helpers.constants import SCORE


class Constant(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return np.tile([1 - SCORE, SCORE], (len(X), 1))
"""


@pytest.fixture
def fits(tmp_path, capsys):
    """Runs jobs. Returns how many were fitted, and each one's file."""

    def run(jobs, rows=ROWS):
        files = run_jobs(jobs, rows, tmp_path / "store", Settings(workers=1)).files
        return int(re.findall(r"(\d+) fits to run", capsys.readouterr().out)[-1]), files

    return run


def logistic(*penalties):
    return [Job(Run("test", "logistic", 0, strength=C), fit_and_score, Logistic(C=C)) for C in penalties]


def test_a_study_resumes_after_a_dead_worker_and_mends_damaged_files(fits, tmp_path):
    def die(model, rows, seed):
        import os

        os._exit(1)

    jobs = logistic(0.1, 1.0, 10.0)
    with pytest.raises(NafError, match=r"A worker died.*Finished fits are kept"):
        fits([*jobs, Job(Run("test", "none", 0), die, None)])
    fitted, files = fits(jobs)
    scores = [load_outcome(file).scores["test"] for file in files]
    assert fitted == 0

    content = bytearray(files[1].read_bytes())
    content[-1_000] ^= 1
    files[0].write_bytes(content[:100])
    files[1].write_bytes(content)
    assert fits(jobs) == (2, files)
    assert all(np.array_equal(before, load_outcome(file).scores["test"]) for before, file in zip(scores, files))
    assert fits(jobs, ROWS[1:])[0] == 3


def test_editing_a_module_that_a_users_model_imports_refits_it(fits, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "my_helpers").mkdir()
    (tmp_path / "my_helpers/__init__.py").touch()
    constants = tmp_path / "my_helpers/constants.py"
    constants.write_text("SCORE = 0.25")
    (tmp_path / "my_model.py").write_text(MODEL)
    mine = External(importlib.import_module("my_model").Constant())
    jobs = [Job(Run("test", "mine", 0), fit_and_score, mine), *logistic(1.0)]
    fitted, files = fits(jobs)
    assert fitted == 2 and set(load_outcome(files[0]).scores["test"]) == {0.25}

    constants.write_text("SCORE = 0.25  # a comment changes no result")
    assert fits(jobs)[0] == 0

    constants.write_text("SCORE = 0.75")
    fitted, files = fits(jobs)
    assert fitted == 1 and set(load_outcome(files[0]).scores["test"]) == {0.75}
