"""The notebooks are the source, and the repository says so truthfully."""

import os
import re
import shutil
import sys
import tomllib
from functools import cache
from importlib.metadata import metadata
from pathlib import Path

import nbformat
import pytest
import yaml
from packaging.specifiers import SpecifierSet

from naf.study.fingerprint import Reader
from tests.helpers import ROOT, run

BIN, READER = Path(sys.executable).parent, Reader()
NOTEBOOKS = sorted(path for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
LAYERS = [
    *("common", "data", "evaluation", "models", "baselines", "nafnet", "cascade", "plus", "stack"),
    *("study", "report", "experiments", "tables", "detector", "export"),
]
MODULES = [f"naf.{path.parent.name}.{path.stem}" for path in sorted(ROOT.glob("naf/*/[!_]*.py"))]


def test_the_export_is_in_sync(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "settings.ini", tmp_path)
    run(BIN / "nbdev_export", cwd=tmp_path, env=os.environ | {"IN_TEST": ""})
    fresh, kept = (
        {path.relative_to(root): path.read_text() for path in root.glob("naf/**/*.py")} for root in (tmp_path, ROOT)
    )
    assert len(fresh) > 50
    assert [name for name in fresh | kept if fresh.get(name) != kept.get(name)] == [], "run nbdev_export"


def test_the_lock_installs_on_the_first_python_3_11():
    pins = re.findall(r"^([\w.-]+)==([^;\s]+)$", (ROOT / "requirements.lock").read_text(), re.MULTILINE)
    needs = {name: SpecifierSet(metadata(name).get("Requires-Python") or "") for name, _ in pins}
    assert len(needs) > 100 and [name for name in needs if "3.11.0" not in needs[name]] == []


def test_installing_leaves_a_users_xgboost_alone_and_make_has_the_cpu_build():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert [name for name in needed if "xgboost" in name] == ["xgboost>=3.0"]
    (locked,) = re.findall(r"^xgboost-cpu==([\d.]+)", (ROOT / "requirements.lock").read_text(), re.MULTILINE)
    assert f"xgboost=={locked}" in (ROOT / "constraints.txt").read_text().splitlines()


def test_cleaning_changes_no_notebook(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "settings.ini", tmp_path)
    run(BIN / "nbdev_clean", cwd=tmp_path)
    changed = [path.name for path in NOTEBOOKS if path.read_bytes() != (tmp_path / path.relative_to(ROOT)).read_bytes()]
    assert changed == [], "run nbdev_clean"


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {"naf", "naf.paper"} | {module.rpartition(".")[0] for module in MODULES}


@cache
def needed_by(module):
    """The modules of naf that importing `module` may run."""
    return [
        name for name in READER.modules(module) if name.startswith("naf.") and READER.files[name].stem != "__init__"
    ]


def test_imports_run_one_way():
    for module in MODULES:
        imported = {LAYERS.index(name.split(".")[1]) for name in needed_by(module)}
        assert max(imported) == LAYERS.index(module.split(".")[1]), module


@pytest.mark.parametrize("stage", ["prepare", "train", "evaluate", "report", "compare_tables"])
def test_a_stage_depends_on_all_the_code_that_it_runs(stage):
    name, _, study = stage.partition("_")
    pipeline = ROOT / "studies" / study / "dvc.yaml" if study else ROOT / "dvc.yaml"
    listed = yaml.safe_load(pipeline.read_text())["stages"][name]["deps"]
    code = "\n".join(cell.source for cell in nbformat.read(ROOT / f"nbs/stages/{stage}.ipynb", 4).cells)
    modules = {name for module in re.findall(r"from (naf\S+) import", code) for name in needed_by(module)}
    files = [Path(module.replace(".", "/") + ".py") for module in modules]
    assert len(files) > 10 and [file for file in files if not any(map(file.is_relative_to, listed))] == []
    assert study or ("paper" in listed) == ("naf/report" in listed) == (stage == "report")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_outputs_are_small_and_clean(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.output_type == "error"]
    assert not [output for output in outputs if output.get("name") == "stderr" and output.text.strip()]
    text = " ".join(output.get("text") or output.data.get("text/plain", "") for output in outputs)
    assert not re.search(r"/(tmp|home|work|root|Users)/|Warning", text)
    assert path.stat().st_size < 250_000


def test_links_lead_somewhere():
    pages = {path: path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
    for path in NOTEBOOKS:
        pages[path] = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    links = [(path, link) for path, text in pages.items() for link in re.findall(r"\]\((?!http)([^)#\s]+)", text)]
    assert len(links) > 30
    assert [(path.name, link) for path, link in links if not (path.parent / link).exists()] == []
