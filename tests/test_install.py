"""The package works from a wheel and from a git URL, outside the checkout and without its tools."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

from naf import to_onnx, train
from naf.catalog import MODELS
from naf.experiments.registry import EXPERIMENTS
from naf.study.experiment import plan
from naf.study.preparing import Study
from naf.study.settings import load_settings
from naf.study.store import run_jobs
from tests.helpers import ROOT, loans, metrics_in, run
from tests.made_up_board import HER_MODULE, commit_entries, score_splits

pytestmark = pytest.mark.slow


USERS_MARK = "# the user's own build\n"


def give_it_an_xgboost(site_packages):
    """Install our CPU build under the name `xgboost`, as a user's own, which saves downloading CUDA libraries."""
    ours = Path(find_spec("xgboost").origin).parent.parent
    for folder in ours.glob("xgboost*"):
        shutil.copytree(folder, site_packages / folder.name.replace("xgboost_cpu-", "xgboost-"))
    (about,) = site_packages.glob("xgboost-*.dist-info/METADATA")
    about.write_text(re.sub(r"(?m)^Name: .*", "Name: xgboost", about.read_text()))
    with (marked := site_packages / "xgboost/__init__.py").open("a") as source:
        source.write(USERS_MARK)
    return marked


def drop_some_fits(store):
    """Remove every compared model and a fit of each experiment, so that these run in the clean install."""
    study = Study.load(ROOT / "work/demo/data", load_settings(ROOT / "params.yaml"))
    jobs = [job for job in plan(study, EXPERIMENTS) if job.run.seed == 0]
    fits = pd.DataFrame({"experiment": [job.run.experiment for job in jobs]})
    fits["file"] = run_jobs(jobs, study.rows, store, study.settings).files
    for file in set(fits.file[(fits.experiment == "comparison") | ~fits.experiment.duplicated()]):
        file.unlink()


def enter_the_leaderboard(environment, desk):
    """A pipeline with SMOTE, a torch module and files of scores: on a real table if one is at hand, or else made up."""
    run(environment / "bin/pip", "install", "--no-compile", "-c", ROOT / "requirements.lock", "imbalanced-learn")
    run(environment / "bin/naf", "leaderboard", "--out", "committed", cwd=desk)
    standings = "tables/standings.csv"
    assert (desk / "committed" / standings).read_text() == (ROOT / "reports/leaderboard" / standings).read_text()

    real = ROOT.parent / "shared/data/tables"
    if real.is_dir():
        command = [environment / "bin/naf", "leaderboard", "--data", real, "--table", "checkout"]
    else:
        commit_entries(desk / "board")
        command = [environment / "bin/python", ROOT / "tests/made_up_board.py", desk / "board", "leaderboard"]
    (desk / "her.py").write_text(HER_MODULE)
    run(*command, "--splits", "splits", cwd=desk)
    score_splits(desk / "splits", lambda training, test: test.get("amount", -test.get("trustLevel", 0)))
    run(*command, "--model", "her.smote", "--model", "her.Net", "--scores", "splits", "--out", "hers", cwd=desk)
    lowest = pd.read_csv(desk / "hers/tables/metrics.csv").groupby("model").roc_auc.min()
    assert (lowest[["smote", "Net", "splits"]] > 0.7).all() and "## Ablation" in (desk / "hers/README.md").read_text()


def test_a_clean_environment(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each command would compile torch again
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, tmp_path / "clone")
    run(sys.executable, "-m", "venv", tmp_path / "env")
    pip, naf = tmp_path / "env/bin/pip", tmp_path / "env/bin/naf"
    shutil.copytree(ROOT / "work/store", tmp_path / "store")
    drop_some_fits(tmp_path / "store")

    xgboost = give_it_an_xgboost(next(tmp_path.glob("env/lib/*/site-packages")))

    def install(source):
        """Install `source`, and return the files of its package."""
        run(pip, "uninstall", "--yes", "naf")
        run(pip, "install", "--no-compile", "--constraint", ROOT / "requirements.lock", source)
        assert not {"nbdev", "dvc", "papermill", "jupyterlab"} & set(run(pip, "list").split())
        assert "xgboost-cpu" not in run(pip, "list") and xgboost.read_text().endswith(USERS_MARK)
        (package,) = tmp_path.glob("env/lib/*/site-packages/naf")
        files = (file for file in package.rglob("*") if file.is_file() and file.suffix != ".pyc")
        return {file: file.read_bytes() for file in files}

    assert install(f"git+{ROOT.as_uri()}") == install(next(tmp_path.glob("naf-*.whl")))
    (desk := tmp_path / "desk").mkdir()
    loans(1_000).to_csv(desk / "old.csv", index=False)
    loans(600, seed=2).to_csv(desk / "new.csv", index=False)
    for command in (
        "train old.csv --out model",
        "score model new.csv --out scores.csv --reasons 3",
        "evaluate model new.csv",
        "update model new.csv --out newer",
        "report newer --out report.html",
        "study --out report --store ../store",
    ):
        run(naf, *command.split(), cwd=desk)
    assert len(pd.read_csv(desk / "scores.csv")) == 600
    refused = subprocess.run([naf, "export", "model", "--out", "model.onnx"], cwd=desk, capture_output=True, text=True)
    assert refused.stderr.endswith("pip install '.[onnx]'\n") and refused.stderr.count("\n") == 1
    without_the_extra = {
        name: figures for name, figures in metrics_in(ROOT / "reports/demo").items() if not MODELS[name].needs
    }
    assert metrics_in(desk / "report") == without_the_extra
    enter_the_leaderboard(tmp_path / "env", desk)


def test_serving_needs_only_onnx_runtime(tmp_path):
    detector, new = train(loans(1_000), trees=20, epochs=1), loans(1, seed=1).fillna(3)
    to_onnx(detector, tmp_path / "model.onnx")
    new.to_csv(tmp_path / "new.csv", index=False)
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(tmp_path / "env/bin/pip", "install", "--no-compile", "--constraint", ROOT / "requirements.lock", "onnxruntime")
    assert not {"naf", "onnx", "pandas", "lightgbm", "torch"} & set(run(tmp_path / "env/bin/pip", "list").split())
    code = (ROOT / "docs/guide.md").read_text().partition("## Export")[2].split("```python")[1].partition("```")[0]
    score, alert = run(tmp_path / "env/bin/python", "-I", "-c", code, cwd=tmp_path).split()
    expected = detector.score(new).iloc[0]
    assert float(score) == pytest.approx(expected.score, abs=1e-6) and int(alert) == expected.alert
