"""Delimited text. Cells stay strings, so that no id or label changes on the way in."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.data.cells import CODE
from vicinal.errors import InputError, quoted
from vicinal.files import open_text
from vicinal.notes import Notes, count

_SEPARATORS = ",\t;|"
_SAMPLED_LINES = 40
_WIDE = 80
_CHARACTERS_AT_ONCE = 1 << 21  # copies of this size reuse their memory
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_COMMENTS = re.compile(r"(?:(?:[#%].*|\s*)\n)*")


def read_delimited(
    path: Path,
    role: str,
    encoding: str,
    notes: Notes,
    rows: int | None,
    is_datum: Callable[[str], bool] | None,
) -> Iterator[pl.DataFrame]:
    parts = _texts(path, encoding, rows, -1 if role == "nodes" else _CHARACTERS_AT_ONCE)
    text = _without_comments(re.sub(r"\A\ufeff?(sep=.\n)?", "", next(parts, ""), count=1))
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    separator, width = _separator(text)
    if (
        role == "nodes"
        and (separator == " " or width == 1)
        and (lists := _ragged(text)) is not None
    ):
        notes.say(f"{path}: each line is an id, column_1, and a list, column_2.")
        yield lists
        yield from map(_as_lists, map(_words, parts))
        return
    text = _single_spaced(text, separator)
    if title := _title_lines(text, separator, width):
        notes.say(f"{path}: skipped {count(title, 'line')} above the header.")
        text = text.split("\n", title)[-1]

    def tidy(cells: pl.DataFrame) -> pl.DataFrame:
        is_list = is_datum and cells.width == 1  # where a blank line is a blank cell
        return cells if is_list else without_blank_rows(cells, path, notes)

    def rest(done: int) -> Iterator[pl.DataFrame]:
        first_line = separator.join("x" * first.width) + "\n"
        for text in filterfalse(str.isspace, parts):
            cells = _cells(first_line + _single_spaced(text, separator), separator, path, done)[1:]
            done += len(cells)
            yield cells

    first = _cells(text, separator, path, 0)
    later = rest(len(first) - 1)
    if (cells := tidy(first if rows else pl.concat([first, *later]))).is_empty():
        raise InputError(f"{path} is empty.")
    header = [(cell or "").strip() for cell in cells.row(0)]
    if is_data(header, cells) or (is_datum and any(map(is_datum, header))):
        notes.say(f"{path} has no header, so its columns are column_1, column_2 and so on.")
        header = numbered(cells.width)
    else:
        header = column_names(header, path)
        cells = cells[1:]
    cells.columns = header
    yield cells if rows else _with_numbers(cells)
    for cells in map(tidy, later):
        cells.columns = header
        yield cells


def _with_numbers(cells: pl.DataFrame) -> pl.DataFrame:
    """In a wide table, plain numbers are parsed all at once, and not later one column at a time."""
    if cells.width < _WIDE or cells.is_empty():
        return cells
    rest = cells[:, _WIDE // 4 :]  # ids come early
    text = pl.concat(rest.get_columns())
    numbers = pl.DataFrame(
        {"real": text.cast(pl.Float64, strict=False), "whole": text.cast(pl.Int64, strict=False)}
    )
    is_code = text.str.contains(CODE).fill_null(False)

    def fits(column: pl.Series) -> Any:
        is_read = (column.is_not_null() & ~is_code) | text.is_null()
        return is_read.to_numpy().reshape(rest.width, -1).all(1)

    columns = cells[:, : _WIDE // 4].get_columns()
    real, whole = numbers
    for k, (column, is_real, is_whole) in enumerate(
        zip(rest, fits(real), fits(whole), strict=True)
    ):
        parsed = (whole if is_whole else real).slice(k * len(rest), len(rest))
        columns.append(parsed.alias(column.name) if is_real else column)
    return pl.DataFrame(columns)


def column_names(header: list[str], path: Path) -> list[str]:
    names = [name or default for name, default in zip(header, numbered(len(header)), strict=True)]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"{path} has several columns named {quoted(repeated)}. Rename them.")
    return names


def without_blank_rows(cells: pl.DataFrame, path: Path, notes: Notes) -> pl.DataFrame:
    def is_blank(column: pl.Series) -> pl.Series:
        is_text = column.dtype == pl.String
        return ~column.str.contains(r"\S").fill_null(False) if is_text else column.is_null()

    blank = pl.repeat(True, len(cells), eager=True)
    for column in cells:
        if not (blank := blank & is_blank(column)).any():
            return cells
    notes.say(f"{path}: skipped {count(int(blank.sum()), 'blank row')}.")
    return cells.filter(~blank)


def _ragged(text: str) -> pl.DataFrame | None:
    """Lines of a number and then any number of items, if they differ in length."""
    if not _NUMBER.fullmatch(text.split(None, 1)[0]) or '"' in text:
        return None
    words = _words(text)
    if (lengths := words.list.len()).n_unique() == 1 or max(lengths) < 3:
        return None
    if (lengths == max(lengths)).sum() > 0.9 * len(words):  # a table with a few short rows
        return None
    return _as_lists(words)


def _words(text: str) -> pl.Series:
    words = pl.Series(text.splitlines()).str.extract_all(r"\S+")
    return words.filter(words.list.len() > 0)


def _as_lists(words: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"column_1": words.list.first(), "column_2": words.list.slice(1)})


def _texts(path: Path, encoding: str, rows: int | None, characters: int) -> Iterator[str]:
    """Pieces of about `rows` lines, or else `characters`, that end outside quotes and on a cell."""
    with open_text(path, encoding) as file:

        def piece() -> str:
            return "".join(islice(file, rows)) if rows else file.read(characters) + file.readline()

        while text := piece():
            lines = [text]
            quotes = text.count('"') if '"' in text else 0
            while (quotes % 2 or lines[-1][-2:] in ("\n", "\n\n")) and (more := file.readline()):
                lines.append(more)
                quotes += more.count('"')
            if "\0" in (text := "".join(lines)):
                raise UnicodeError
            yield text


def _single_spaced(text: str, separator: str) -> str:
    if separator != " ":
        return text
    return re.sub(r"(?m)^[ \t]+|[ \t]+$", "", re.sub(r"[ \t]{2,}|\t", " ", text))


def numbered(width: int) -> list[str]:
    return [f"column_{k + 1}" for k in range(width)]


def _without_comments(text: str) -> str:
    """Drop the comments at the top, except a last one that is a header, such as `#id,label`."""
    end = _COMMENTS.match(text).end()  # type: ignore[union-attr]
    comments = text[:end].strip().splitlines()
    rest = text[end:]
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


def _cells(text: str, separator: str, path: Path, done: int) -> pl.DataFrame:
    try:
        return pl.read_csv(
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


def is_data(first: list[str], cells: pl.DataFrame) -> bool:
    """Whether the first line is a row: it starts with a number, and has words only above words."""
    below = cells.row(min(1, cells.height - 1))
    return bool(_NUMBER.fullmatch(first[0])) and not any(
        cell and not _NUMBER.fullmatch(cell) and _NUMBER.fullmatch((under or "").strip())
        for cell, under in zip(first, below, strict=True)
    )
