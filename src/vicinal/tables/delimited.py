"""Delimited text. Every cell stays a string, so that no id or label changes on the way in."""

import csv
import gzip
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import polars as pl

from vicinal.errors import InputError, quoted
from vicinal.notes import Notes, count
from vicinal.tables.table import Table

_SEPARATORS = ",\t;|"
_SAMPLED_LINES = 40
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_COMMENTS = re.compile(r"(?:(?:[#%].*|\s*)\n)*")


def read_delimited(path: Path, encoding: str, notes: Notes) -> Table:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding=encoding) as file:
        text = file.read().removeprefix("\ufeff")
    if "\0" in text:
        raise UnicodeError
    text = _without_comments(text)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    separator, width = _separator(text)
    if separator == " ":
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", re.sub(r"[ \t]{2,}|\t", " ", text))
    if title := _title_lines(text, separator, width):
        notes.say(f"{path}: skipped {count(title, 'line')} above the header.")
        text = text.split("\n", title)[-1]
    cells = _cells(text, separator, path)

    header = [(cell or "").strip() for cell in cells.row(0)]
    if _is_data(header, cells):
        notes.say(f"{path} has no header, so its columns are column_1, column_2 and so on.")
        return Table(
            cells.rename(dict(zip(cells.columns, numbered(cells), strict=True))), str(path), True
        )
    header = [name or default for name, default in zip(header, numbered(cells), strict=True)]
    if repeated := [name for name, times in Counter(header).items() if times > 1]:
        raise InputError(f"{path} has several columns named {quoted(repeated)}. Rename them.")
    return Table(cells[1:].rename(dict(zip(cells.columns, header, strict=True))), str(path), True)


def numbered(frame: pl.DataFrame) -> list[str]:
    return [f"column_{k + 1}" for k in range(frame.width)]


def _without_comments(text: str) -> str:
    """Drop the comments at the top, except a last one that is a header, such as `#id,label`."""
    end = _COMMENTS.match(text).end()  # type: ignore[union-attr]
    comments, rest = text[:end].strip().splitlines(), text[end:]
    if comments and rest:
        separator, width = _separator(rest)
        last = comments[-1].lstrip("% ")
        is_header = len(last.split(separator)) == width and (separator != " " or last[:2] != "# ")
        if is_header and comments[-1][0] == "#":
            return f"{last.removeprefix('# ')}\n{rest}"
    return rest


def _sample(text: str, separator: str) -> list[list[str]]:
    lines = [line[0] for line in islice(re.finditer(r".*\n?", text), _SAMPLED_LINES)]
    if separator == " ":
        return [line.split() for line in lines]
    try:
        return list(csv.reader(lines, delimiter=separator))
    except csv.Error:  # a cell too long for the sampler
        return [lines[0].split(separator)]


def _separator(text: str) -> tuple[str, int]:
    """The separator that gives the most rows one width above 1, and that width."""

    def agreement(separator: str) -> tuple[float, int]:
        widths = [len(row) for row in _sample(text, separator) if row]
        wide = Counter(width for width in widths if width > 1).most_common(1)
        return (wide[0][1] / len(widths), wide[0][0]) if wide else (0, 1)

    best = max(_SEPARATORS, key=agreement)
    if agreement(best)[0] < 0.5 and agreement(" ")[0] > max(agreement(best)[0], 0.9):
        best = " "
    return best, agreement(best)[1]


def _title_lines(text: str, separator: str, width: int) -> int:
    """How many lines at the top hold one cell at most, where the table has several."""
    for number, row in enumerate(_sample(text, separator)):
        filled = [cell for cell in row if cell.strip()]
        if len(filled) > 1 or (filled and len(row) == width <= 2):
            return number
    return 0


def _cells(text: str, separator: str, path: Path) -> pl.DataFrame:
    try:
        cells = pl.read_csv(
            text.encode(), has_header=False, separator=separator, infer_schema=False
        )
    except pl.exceptions.PolarsError as error:
        rows = csv.reader(text.splitlines(), delimiter=separator)
        width = len(next(rows))
        for number, row in enumerate(rows, 1):
            if len(row) > width:
                raise InputError(
                    f"{path}, row {number}: {len(row)} cells, but the first line has {width}. "
                    f"Put cells that hold {separator!r} in double quotes."
                ) from error
        raise InputError(f"{path} has a stray or unclosed double quote.") from error
    if cells.to_series().str.strip_chars().fill_null("").eq("").any():
        cells = cells.filter(pl.any_horizontal(pl.all().str.strip_chars().fill_null("") != ""))
    if cells.is_empty():
        raise InputError(f"{path} is empty.")
    return cells


def _is_data(first: list[str], cells: pl.DataFrame) -> bool:
    """Whether the first line is a row: it starts with a number, and has words only above words."""
    below = cells.row(min(1, cells.height - 1))
    return bool(_NUMBER.fullmatch(first[0])) and not any(
        cell and not _NUMBER.fullmatch(cell) and _NUMBER.fullmatch((under or "").strip())
        for cell, under in zip(first, below, strict=True)
    )
