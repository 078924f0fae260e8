"""This module reads delimited text. Cells stay strings, so that no id or label is altered."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.data.cells import CODE
from vicinal.errors import InputError
from vicinal.files import open_text
from vicinal.io.formats.dialect import (
    FIRST_SPACE,
    SPACES,
    count_title_lines,
    detect_dialect,
    detect_smiles_dialect,
    without_preamble,
)
from vicinal.io.formats.headers import (
    NUMBER,
    column_names,
    default_names,
    is_data_row,
    without_blank_rows,
)
from vicinal.notes import Notes, count

_WIDE_TABLE_COLUMNS = 80
_POSSIBLE_ID_COLUMNS = 20  # Ids are among the first columns, and they must stay text.
_CHARACTERS_AT_ONCE = 1 << 21  # The allocator reuses the memory of strings this small.
_WHOLE_FILE = -1
_SMILES_SUFFIXES = {".smi", ".smiles", ".ism", ".can"}


def read_delimited(
    path: Path,
    role: str,
    encoding: str,
    notes: Notes,
    rows: int | None,
    is_datum: Callable[[str], bool] | None,
) -> Iterator[pl.DataFrame]:
    """Yield the table in parts of about `rows` rows, or whole if `rows` is None.

    The first line is not a header if `is_datum` is true of any of its cells.
    """
    # Whether a node file holds lists depends on all of its lines.
    characters = _WHOLE_FILE if role == "nodes" else _CHARACTERS_AT_ONCE
    chunks = _read_chunks(path, encoding, rows, characters)
    text = without_preamble(next(chunks, ""))
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    is_smiles_file = not _SMILES_SUFFIXES.isdisjoint(map(str.lower, path.suffixes))
    dialect = detect_smiles_dialect(text) if is_smiles_file else detect_dialect(text)

    if role == "nodes" and (dialect.separator == SPACES or dialect.width == 1):
        lists = _try_id_lists(text)
        if lists is not None:
            notes.say(f"{path}: each line is an id, column_1, and a list, column_2.")
            yield lists
            for chunk in chunks:
                yield _id_lists(_words_by_line(chunk))
            return

    text = _single_spaced(text, dialect.separator)
    title_lines = 0 if dialect.separator == FIRST_SPACE else count_title_lines(text, dialect)
    if title_lines:
        notes.say(f"{path}: skipped {count(title_lines, 'line')} above the header.")
        text = text.split("\n", title_lines)[-1]

    def drop_blank_rows(cells: pl.DataFrame) -> pl.DataFrame:
        # In a plain list of values, such as SMILES, a blank line is a missing value.
        is_plain_list = is_datum is not None and cells.width == 1
        return cells if is_plain_list else without_blank_rows(cells, path, notes)

    first_part = _parse(text, dialect.separator, path, rows_before=0)
    later_parts = _parse_later_chunks(chunks, first_part, dialect.separator, path)
    cells = drop_blank_rows(first_part if rows else pl.concat([first_part, *later_parts]))
    if cells.is_empty():
        raise InputError(f"{path} is empty.")
    cells = _with_column_names(cells, path, notes, is_datum)
    names = cells.columns
    yield cells if rows else _with_numbers_if_wide(cells)
    for part in later_parts:
        cells = drop_blank_rows(part)
        cells.columns = names
        yield cells


def _read_chunks(path: Path, encoding: str, rows: int | None, characters: int) -> Iterator[str]:
    """Yield the text in chunks of about `rows` lines, or else of about `characters` characters.

    A chunk never ends inside quotes. Nor does it end on a blank line, which parsing would drop.
    """
    with open_text(path, encoding) as file:
        while True:
            text = "".join(islice(file, rows)) if rows else file.read(characters) + file.readline()
            if not text:
                return
            pieces = [text]
            quotes = text.count('"') if '"' in text else 0  # Searching is faster than counting.
            while quotes % 2 or pieces[-1][-2:] in ("\n", "\n\n"):
                line = file.readline()
                if not line:
                    break
                pieces.append(line)
                quotes += line.count('"')
            text = "".join(pieces)
            if "\0" in text:
                raise InputError(
                    f"{path} holds a NUL character, so it may not be {encoding} text. "
                    "Give its --encoding (such as utf-16), or remove that character."
                )
            yield text


def _single_spaced(text: str, separator: str) -> str:
    """Leave exactly one separator between cells, if spaces separate them."""
    if separator == FIRST_SPACE:
        return "\n".join(map(_smiles_and_name, text.split("\n")))
    if separator != SPACES:
        return text
    text = re.sub(r"[ \t]{2,}|\t", " ", text)
    return re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)


def _smiles_and_name(line: str) -> str:
    smiles, _, name = line.strip().partition(" ")
    quoted_name = '"' + name.strip().replace('"', '""') + '"' if name else ""
    return f"{smiles}{FIRST_SPACE}{quoted_name}" if smiles else ""


def _parse(text: str, separator: str, path: Path, rows_before: int) -> pl.DataFrame:
    """Split text into cells, treating the first line like any other."""
    try:
        return pl.read_csv(
            text.rstrip("\n").encode(), has_header=False, separator=separator, infer_schema=False
        )
    except pl.exceptions.PolarsError as error:
        # Polars does not say which row is at fault, so look for it.
        rows = csv.reader(text.splitlines(), delimiter=separator)
        width = len(next(rows))
        for number, row in enumerate(rows, rows_before + 1):
            if len(row) > width:
                raise InputError(
                    f"{path}, row {number}: {len(row)} cells, but the first line has {width}. "
                    f"Put cells that hold {separator!r} in double quotes."
                ) from error
        raise InputError(f"{path} has a stray or unclosed double quote.") from error


def _parse_later_chunks(
    chunks: Iterator[str], first_part: pl.DataFrame, separator: str, path: Path
) -> Iterator[pl.DataFrame]:
    # Polars takes the width from the first line, so each chunk gets a line of the right width.
    placeholder = separator.join(["x"] * first_part.width) + "\n"
    rows_before = len(first_part) - 1
    for chunk in chunks:
        if chunk.isspace():
            continue
        text = placeholder + _single_spaced(chunk, separator)
        cells = _parse(text, separator, path, rows_before)[1:]
        rows_before += len(cells)
        yield cells


def _with_column_names(
    cells: pl.DataFrame, path: Path, notes: Notes, is_datum: Callable[[str], bool] | None
) -> pl.DataFrame:
    """Turn the first row into the column names, unless it is data."""
    first_row = [(cell or "").strip() for cell in cells.row(0)]
    if is_data_row(first_row, cells) or (is_datum and any(map(is_datum, first_row))):
        if is_datum is not bool:  # A caller that takes every cell for data finds the header itself.
            notes.say(f"{path} has no header, so its columns are column_1, column_2 and so on.")
        cells.columns = default_names(cells.width)
        return cells
    body = cells[1:]
    body.columns = column_names(first_row, path)
    return body


def _with_numbers_if_wide(cells: pl.DataFrame) -> pl.DataFrame:
    """Parse the plain numbers of a wide table in one pass, which beats a pass for each column."""
    if cells.width < _WIDE_TABLE_COLUMNS or cells.is_empty():
        return cells
    columns = cells[:, :_POSSIBLE_ID_COLUMNS].get_columns()
    candidates = cells[:, _POSSIBLE_ID_COLUMNS:].get_columns()
    text = pl.concat(candidates)
    floats = text.cast(pl.Float64, strict=False)
    integers = text.cast(pl.Int64, strict=False)
    is_code = text.str.contains(CODE).fill_null(False)

    def parsed_columns(numbers: pl.Series) -> NDArray[np.bool_]:
        is_parsed = (numbers.is_not_null() & ~is_code) | text.is_null()
        return np.all(is_parsed.to_numpy().reshape(len(candidates), -1), axis=1)

    holds_floats = parsed_columns(floats)
    holds_integers = parsed_columns(integers)
    for position, column in enumerate(candidates):
        if holds_floats[position]:
            numbers = integers if holds_integers[position] else floats
            columns.append(numbers.slice(position * len(cells), len(cells)).alias(column.name))
        else:
            columns.append(column)
    return pl.DataFrame(columns)


def _try_id_lists(text: str) -> pl.DataFrame | None:
    """Read lines of a numeric id and a varying number of items. Return None for other text."""
    first_word = text.split(None, 1)[0]
    if not NUMBER.fullmatch(first_word) or '"' in text:
        return None
    words = _words_by_line(text)
    lengths = words.list.len()
    longest = max(lengths)
    if lengths.n_unique() == 1 or longest < 3:
        return None
    if (lengths == longest).sum() > 0.9 * len(words):  # It is a table with a few short rows.
        return None
    return _id_lists(words)


def _words_by_line(text: str) -> pl.Series:
    words = pl.Series(text.splitlines()).str.extract_all(r"\S+")
    return words.filter(words.list.len() > 0)


def _id_lists(words: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"column_1": words.list.first(), "column_2": words.list.slice(1)})
