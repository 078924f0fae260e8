"""Each lesson runs from its notebook's cells, and shows what those cells print and draw."""

import re

import nbformat
import pytest
from PIL import Image

from tools.lessons import (
    CODE_KEY,
    COURSE,
    DOTS_PER_INCH,
    LESSONS,
    hash_of,
    notebook_of,
    run,
    shown_in,
)

REDRAW = "Run `python -m tools.lessons`."


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_lesson(lesson):
    for shown, outcome in zip(shown_in(lesson), run(lesson), strict=True):
        assert outcome.printed == shown.printed
        assert (outcome.figure is None) == (shown.picture is None), outcome.code
        if shown.picture is not None:
            with Image.open(shown.picture) as picture:
                assert picture.info[CODE_KEY] == hash_of(outcome.code), REDRAW
                size = outcome.figure.get_size_inches() * DOTS_PER_INCH
                assert picture.size == pytest.approx(tuple(size), abs=1), REDRAW


def test_every_picture_follows_a_block():
    after_blocks = [each.picture for lesson in LESSONS for each in shown_in(lesson) if each.picture]
    assert sorted(after_blocks) == sorted((COURSE / "pictures").iterdir())
    assert sum(lesson.read_text("utf-8").count("![") for lesson in LESSONS) == len(after_blocks)


def test_notebooks_are_valid_and_refer_to_no_files():
    for lesson in LESSONS:
        notebook = nbformat.reads(notebook_of(lesson), as_version=4)
        nbformat.validate(notebook)
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        assert "**Notice**" in prose
        assert not re.search(r"\]\((?!https:)|```", prose)


def test_a_notebook_is_the_same_at_every_build():
    assert notebook_of(LESSONS[0]) == notebook_of(str(LESSONS[0]))
