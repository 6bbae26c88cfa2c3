"""Each exercise links to its lesson, and its check tells the hidden solution from no answer and from a wrong one."""

import re

import nbformat
import pytest

from tests.helpers import ROOT

BLANK = "raise NotImplementedError"
WRONG_ANSWERS = ("return 0.5", "return None", "return [0.5, 0.5, 0.5]")
SHEETS = sorted(ROOT.glob("nbs/*/*exercises.ipynb"))


@pytest.mark.parametrize("path", SHEETS, ids=lambda path: path.parent.name)
def test_a_sheet_of_exercises(path, capsys, monkeypatch):
    monkeypatch.chdir(path.parent)
    cells, names, lessons = nbformat.read(path, 4).cells, {"__name__": "__main__"}, []

    def verdict(answer, check):
        exec(answer, names)
        exec(check, names)
        return capsys.readouterr().out.splitlines()[-1]

    for place, cell in enumerate(cells):
        if cell.cell_type == "markdown":
            lessons += re.findall(r"^Lesson: \[.+?\]\((.+?)\)", cell.source, re.MULTILINE)
        elif BLANK in cell.source:
            check, hidden = cells[place + 1].source, cells[place + 2].source
            assert hidden.startswith("<details>") and hidden.endswith("</details>")
            assert verdict(cell.source, check).startswith("Not tried yet")
            for wrong in WRONG_ANSWERS:
                said = verdict(cell.source.replace(BLANK, wrong), check)
                assert re.match(r"Wrong\. \S", said), f"No hint for {wrong!r} in {cell.source}"
            assert verdict(re.search(r"```python\n(.*?)```", hidden, re.DOTALL)[1], check) == "Right."
        elif not cell.source.startswith("with checked():"):
            exec(cell.source, names)
    assert len(lessons) == sum(BLANK in cell.source for cell in cells) > 0
    assert all((path.parent / lesson).exists() for lesson in lessons)
