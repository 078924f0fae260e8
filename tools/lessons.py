"""Turns the course's lessons into notebooks, and runs them.

`python -m tools.lessons` draws the pictures of all lessons again, or of those whose paths follow.
A picture is the figure that is the last value of a block, and its file is the image that the lesson
shows after that block.
"""

import ast
import hashlib
import io
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import jupytext
import nbformat
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

COURSE = Path(__file__).parents[1] / "docs" / "course"
LESSONS = sorted(COURSE.glob("[0-9]*.md"))
DOTS_PER_INCH = 110
CODE_KEY = "Code"  # Under this key, a picture's file holds a hash of the block that drew it.

_BLOCK = re.compile(
    r"(?ms)^(?P<block>```python\n.*?^```\n)"
    r"(?:\n```text\n(?P<printed>.*?)^```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>[^)]+)\)\n)?"
)
_RELATIVE_LINK = re.compile(r"\[([^\]]+)\]\([\w./-]+\.md(?:#[\w-]+)?\)")
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_PICTURE_COLOURS = 256


class Shown(NamedTuple):
    """What a lesson shows after one block."""

    printed: str
    picture: Path | None


class Outcome(NamedTuple):
    """What came of running one block."""

    code: str
    printed: str
    figure: Figure | None


def notebook_of(path: str | Path) -> str:
    """Return a lesson as the JSON of a notebook that has not been run.

    The notebook makes its own pictures and output, so those of the page are left out. It is opened
    away from the manual, so a link to another page becomes plain text.
    """
    text = _BLOCK.sub(r"\g<block>", Path(path).read_text("utf-8"))
    notebook = jupytext.reads(text, fmt="md")
    notebook.metadata = nbformat.from_dict({"kernelspec": _KERNEL})
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # A random id would change the file at every build.
        if cell.cell_type == "markdown":
            cell.source = _RELATIVE_LINK.sub(r"\1", cell.source)
    return jupytext.writes(notebook, fmt="ipynb")


def shown_in(path: Path) -> list[Shown]:
    return [
        Shown(match["printed"] or "", path.parent / match["picture"] if match["picture"] else None)
        for match in _BLOCK.finditer(path.read_text("utf-8"))
    ]


def run(path: Path) -> Iterator[Outcome]:
    """Run the cells of a lesson's notebook in order."""
    names: dict[str, Any] = {}
    cells = nbformat.reads(notebook_of(path), as_version=4).cells
    for number, code in enumerate(cell.source for cell in cells if cell.cell_type == "code"):
        with redirect_stdout(io.StringIO()) as printed:
            value = _last_value(code, f"{path.name}, block {number + 1}", names)
        yield Outcome(code, printed.getvalue(), value if isinstance(value, Figure) else None)


def _last_value(code: str, place: str, names: dict[str, Any]) -> Any:
    """Run a cell, and return what a notebook would show for it."""
    module = ast.parse(code)
    last = module.body[-1]
    if isinstance(last, ast.Expr):
        module.body.pop()
    exec(compile(module, place, "exec"), names)
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), place, "eval"), names)
    return None


def hash_of(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()


def _save_picture(figure: Figure, code: str, path: Path) -> None:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=DOTS_PER_INCH)
    notes = PngInfo()
    notes.add_text(CODE_KEY, hash_of(code))
    path.parent.mkdir(exist_ok=True)
    # A palette makes the file a third of the size.
    picture = Image.open(file).convert("RGB").quantize(_PICTURE_COLOURS, Image.Quantize.MAXCOVERAGE)
    picture.save(path, optimize=True, pnginfo=notes)


def main(lessons: list[Path]) -> None:
    for lesson in lessons:
        for shown, outcome in zip(shown_in(lesson), run(lesson), strict=True):
            if (shown.picture is None) != (outcome.figure is None):
                sys.exit(
                    f"{lesson.name}: a block must end in a figure exactly when an image follows "
                    f"it.\n\n{outcome.code}"
                )
            if shown.picture is not None and outcome.figure is not None:
                _save_picture(outcome.figure, outcome.code, shown.picture)
            if outcome.printed != shown.printed:
                print(f"{lesson.name} does not show what a block prints:\n{outcome.printed}")


if __name__ == "__main__":
    main([Path(each) for each in sys.argv[1:]] or LESSONS)
