"""What DVC reruns after an edit, tried on a copy of the checkout with its finished demo."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from tests.helpers import ROOT, metrics_in, run

pytestmark = pytest.mark.slow


def edit(notebook, old, new):
    content = nbformat.read(notebook, 4)
    (cell,) = (cell for cell in content.cells if old in cell.source)
    cell.source = cell.source.replace(old, new)
    nbformat.write(content, notebook)


def test_only_what_changed_runs_again(tmp_path):
    copy = tmp_path / "checkout"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".venv", ".*_cache", "Base.csv", "Variant *.csv"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def repro():
        output = run("dvc", "repro", cwd=copy, env=os.environ | {"PYTHONPATH": str(copy), "PATH": path})
        return re.findall(r"Running stage '(\w+)'", output), output

    assert repro()[0] == []

    (copy / "reports/demo/notes.txt").write_text("mine")
    edit(copy / "nbs/9_report/10_figures.ipynb", '"Epoch"', '"Pass over the rows"')
    assert repro()[0] == ["export", "report"]
    assert "Pass over the rows" in (copy / "reports/demo/figures/training.svg").read_text()
    assert (copy / "reports/demo/notes.txt").read_text() == "mine"

    edit(copy / "nbs/4_nafnet/10_hybrid.ipynb", "[features, embedding]", "[features, embedding.round()]")
    stages, output = repro()
    assert stages == ["export", "train", "evaluate", "report"]
    assert re.search(r"(\d+) fits to run", output)[1] == "2"  # the hybrid, for each of the demo's seeds


def test_naf_study_gives_the_pipelines_metrics(naf, tmp_path):
    shutil.copytree(ROOT / "work/store", tmp_path / "store")
    naf("study", "--out", tmp_path / "report", "--store", tmp_path / "store")
    assert metrics_in(tmp_path / "report") == metrics_in(ROOT / "reports/demo")

    readme = (tmp_path / "report/README.md").read_text()
    captions = re.findall(r"^\*\*Table .*|^\*\*Figure (?![123]\.).*", readme, re.MULTILINE)
    assert len(captions) > 25 and all("simulated data" in caption for caption in captions)
    assert "| supported |" not in readme and "| contradicted |" not in readme


def test_a_stage_reports_bad_input_in_one_line(tmp_path):
    shutil.copy(ROOT / "settings.ini", tmp_path)
    (tmp_path / "params.yaml").write_text("sede: 1")
    command = [sys.executable, ROOT / "nbs/stages/run.py", ROOT / "nbs/stages/prepare.ipynb", "executed.ipynb"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and line.endswith("unknown setting 'sede'. Did you mean 'seed'?")
