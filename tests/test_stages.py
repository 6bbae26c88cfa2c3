"""A stage fails if what it depends on changes while it runs, tried with DVC in a small project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import yaml

from tests.helpers import ROOT

BIN = Path(sys.executable).parent
RUN = f"{sys.executable} nbs/stages/run.py"


def repro(project, pipeline, command):
    """Run a stage that depends on a table, a folder and the setting `seed`."""
    (project / "nbs/stages").mkdir(parents=True)
    shutil.copy(ROOT / "nbs/stages/run.py", project / "nbs/stages")
    (project / ".dvc").mkdir()
    (project / ".dvc/config").write_text((ROOT / ".dvc/config").read_text() + "    no_scm = true\n")
    (project / "code").mkdir()
    for name, text in {"my table.csv": "a\n", "code/model.py": "", "params.yaml": "seed: 0\nworkers: 1\n"}.items():
        (project / name).write_text(text)
    folder = (project / pipeline).parent
    folder.mkdir(parents=True, exist_ok=True)
    stage = {
        "cmd": command,
        "wdir": os.path.relpath(project, folder),
        "deps": ["my table.csv", "code"],
        "params": ["seed"],
    }
    (project / pipeline).write_text(yaml.safe_dump({"stages": {"work": stage}}))
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run([BIN / "dvc", "repro"], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ("sed -i s/a/b/ my*.csv", "my table.csv"),
        ("sed -i s/0/1/ params.yaml", "params.yaml"),
        ("echo : [ >> params.yaml", "params.yaml"),
        ("touch code/new.py", "code"),
    ],
)
def test_a_change_during_a_command_fails_the_stage(tmp_path, edit, changed):
    done = repro(tmp_path, "dvc.yaml", f"{RUN} -- sh -c '{edit}'")
    assert done.returncode and f"Error: {changed} changed while the stage ran" in done.stderr
    assert not (tmp_path / "dvc.lock").exists()


def test_a_change_during_another_studys_notebook_fails_the_stage(tmp_path):
    cell = nbformat.v4.new_code_cell("open('my table.csv', 'a').write('b')")
    kernel = {"kernelspec": {"name": "python3", "display_name": "python3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "stage.ipynb")
    done = repro(tmp_path, "studies/mine/dvc.yaml", f"{RUN} stage.ipynb work/stage.ipynb 'source=my table.csv'")
    assert done.returncode and "Error: my table.csv changed while the stage ran" in done.stderr


def test_what_changes_nothing_that_the_stage_reads_is_no_failure(tmp_path):
    done = repro(tmp_path, "dvc.yaml", f"{RUN} -- sh -c 'touch my*.csv; sed -i s/1/2/ params.yaml'")
    assert done.returncode == 0 and (tmp_path / "dvc.lock").exists(), done.stderr


def test_a_command_that_fails_fails_the_stage(tmp_path):
    assert repro(tmp_path, "dvc.yaml", f"{RUN} -- false").returncode


@pytest.mark.parametrize("pipeline", ["dvc.yaml", "studies/tables/dvc.yaml"])
def test_every_stage_is_watched(pipeline):
    stages = yaml.safe_load((ROOT / pipeline).read_text())["stages"]
    assert all("nbs/stages/run.py" in stage["cmd"] for stage in stages.values())
