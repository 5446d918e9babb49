"""The notebooks as they are committed. tests/browser runs them."""

import re
from pathlib import Path

import nbformat
import pytest

from simkit import cli, course

FOLDER = Path(__file__).parents[2] / "notebooks"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_reads_without_a_kernel(path):
    text = path.read_text("utf-8")
    outputs = [out for cell in nbformat.reads(text, 4).cells for out in cell.get("outputs", ())]
    assert "vnd.jupyter.widget" not in text and len(text) < 600_000
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output for output in outputs if output.output_type == "error"]


@pytest.mark.parametrize(("lesson", "names"), course.exercises().items())
def test_a_lesson_says_how_long_it_takes_and_sets_its_exercises(lesson, names):
    cells = nbformat.read(FOLDER / f"{lesson}.ipynb", 4).cells
    assert re.search(r"\d+ minutes", cells[0].source)
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    assert re.findall(r'course\.check\("(\w+)"', code) == names and len(names) >= 3


def test_marking_runs_the_answers_and_ignores_saved_outputs(tmp_path, monkeypatch, capsys):
    forged = nbformat.v4.new_markdown_cell("Trust me.")
    cells = [
        "from simkit import course",
        "course.check('chunk_of', lambda x: x // 16)",
        "1 / 0",
        "course.check('spacing', lambda x: 1.0)",
        "course.check('rebase', ...)",
        "",
    ]
    handed_in = nbformat.v4.new_notebook(cells=[forged, *map(nbformat.v4.new_code_cell, cells)])
    claim = {"application/vnd.simkit.check+json": {"name": "split", "status": "passed"}}
    handed_in.cells[-1].outputs = [nbformat.v4.new_output("display_data", claim)]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(FOLDER.parent))
    nbformat.write(handed_in, "=1+1.ipynb")
    Path("essay.ipynb").write_text("My essay")

    assert cli.main(["mark", "essay.ipynb", "=1+1.ipynb"]) == 1
    printed, complaints = capsys.readouterr()
    heads, row = (line.split(",") for line in printed.splitlines())
    assert {head: mark for head, mark in zip(heads, row, strict=True) if mark} == {
        "notebook": "./=1+1.ipynb",
        "passed": "1",
        "spacing": "failed",
        "rebase": "unsolved",
        "chunk_of": "passed",
    }
    assert "essay.ipynb is not a notebook" in complaints
