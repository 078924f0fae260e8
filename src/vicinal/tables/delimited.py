"""Delimited text. Every cell stays a string, so that no id or label changes on the way in."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from vicinal.errors import InputError, quoted
from vicinal.files import open_text
from vicinal.notes import Notes, count
from vicinal.tables.table import Table

_SEPARATORS = ",\t;|"
_SAMPLED_LINES = 40
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_COMMENTS = re.compile(r"(?:(?:[#%].*|\s*)\n)*")


def read_delimited(
    path: Path,
    encoding: str,
    notes: Notes,
    rows: int | None,
    is_datum: Callable[[str], bool] | None,
) -> Iterator[Table]:
    parts = _texts(path, encoding, rows)
    text = _without_comments(next(parts).removeprefix("\ufeff"))
    if not text.strip():
        raise InputError(f"{path} is empty.")
    separator, width = _separator(text)
    text = _single_spaced(text, separator)
    if title := _title_lines(text, separator, width):
        notes.say(f"{path}: skipped {count(title, 'line')} above the header.")
        text = text.split("\n", title)[-1]
    cells = _cells(text, separator, path, 0, is_datum is not None)

    header = [(cell or "").strip() for cell in cells.row(0)]
    if _is_data(header, cells) or (is_datum and any(map(is_datum, header))):
        notes.say(f"{path} has no header, so its columns are column_1, column_2 and so on.")
        header = numbered(cells)
    else:
        header = [name or default for name, default in zip(header, numbered(cells), strict=True)]
        cells = cells[1:]
    if repeated := [name for name, times in Counter(header).items() if times > 1]:
        raise InputError(f"{path} has several columns named {quoted(repeated)}. Rename them.")
    cells.columns = header
    yield Table(cells, str(path), True)

    done, first_line = len(cells), separator.join("x" * len(header)) + "\n"
    for text in filter(str.strip, parts):
        cells = _cells(first_line + _single_spaced(text, separator), separator, path, done, True)[
            1:
        ]
        cells.columns = header
        yield Table(cells, str(path), True, done)
        done += len(cells)


def _texts(path: Path, encoding: str, rows: int | None) -> Iterator[str]:
    """The whole file, or pieces of about `rows` lines that end outside quotes and on a cell."""
    with open_text(path, encoding) as file:
        while True:
            text = "".join(islice(file, rows)) if rows else file.read()
            while (
                rows
                and (text.count('"') % 2 or text.endswith("\n\n"))
                and (more := file.readline())
            ):
                text += more + "".join(islice(file, rows))
            if "\0" in text:
                raise UnicodeError
            yield text
            if not rows or not text:
                return


def _single_spaced(text: str, separator: str) -> str:
    if separator != " ":
        return text
    return re.sub(r"(?m)^[ \t]+|[ \t]+$", "", re.sub(r"[ \t]{2,}|\t", " ", text))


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


def _cells(text: str, separator: str, path: Path, done: int, keep_gaps: bool) -> pl.DataFrame:
    """Blank rows are dropped, unless `keep_gaps` and there is one column: then they are cells."""
    try:
        cells = pl.read_csv(
            text.rstrip("\n").encode(), has_header=False, separator=separator, infer_schema=False
        )
    except pl.exceptions.PolarsError as error:
        rows = csv.reader(text.splitlines(), delimiter=separator)
        width = len(next(rows))
        for number, row in enumerate(rows, done + 1):
            if len(row) > width:
                raise InputError(
                    f"{path}, row {number}: {len(row)} cells, but the first line has {width}. "
                    f"Put cells that hold {separator!r} in double quotes."
                ) from error
        raise InputError(f"{path} has a stray or unclosed double quote.") from error
    if keep_gaps and cells.width == 1:
        return cells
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
