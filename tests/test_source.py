"""The notebooks are the source, and the repository says so truthfully."""

import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
import yaml

from naf.study.fingerprint import imported_modules
from tests.helpers import ROOT, run

NOTEBOOKS = sorted(path for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
CHAPTERS = [folder.name.partition("_")[2] for folder in sorted((ROOT / "nbs").glob("[0-9]_*"))]
MODULES = [f"naf.{path.parent.name}.{path.stem}" for path in sorted(ROOT.glob("naf/*/[!_]*.py"))]


def test_the_export_is_in_sync(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "settings.ini", tmp_path)
    run(Path(sys.executable).with_name("nbdev_export"), cwd=tmp_path, env=os.environ | {"IN_TEST": ""})
    fresh, kept = (
        {path.relative_to(root): path.read_text() for path in root.glob("naf/**/*.py")} for root in (tmp_path, ROOT)
    )
    assert len(fresh) > 50
    assert [name for name in fresh | kept if fresh.get(name) != kept.get(name)] == [], "run nbdev_export"


def test_imports_run_one_way():
    for module in MODULES:
        imported = {CHAPTERS.index(name.split(".")[1]) for name in imported_modules(module)}
        assert max(imported) == CHAPTERS.index(module.split(".")[1]), module


def test_the_train_stage_depends_on_all_the_code_that_it_runs():
    listed = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]["train"]["deps"]
    files = [module.replace(".", "/") + ".py" for module in imported_modules("naf.study.running")]
    assert [file for file in files if not any(Path(file).is_relative_to(dependency) for dependency in listed)] == []
    assert not any("report" in dependency or "style" in dependency for dependency in listed)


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
