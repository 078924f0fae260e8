"""These functions handle headers and blank rows, for both delimited text and worksheets."""

import re
from pathlib import Path

import polars as pl

from vicinal.data.table import literal_name, repeated_names
from vicinal.errors import InputError, quoted
from vicinal.notes import Notes, count

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


def is_data_row(first_row: list[str], cells: pl.DataFrame) -> bool:
    """Return whether the first row of `cells` is data and not a header.

    It is data if it has no word above a number, and it starts with a number or has a fraction.
    DuckDB's sniffer goes by column types alone, so it takes the header `id,2020,2021` for data.
    """
    if not (NUMBER.fullmatch(first_row[0]) or _has_measurements(first_row)):
        return False
    second_row = cells.row(min(1, cells.height - 1))
    for cell, below in zip(first_row, second_row, strict=True):
        is_word = cell and not NUMBER.fullmatch(cell)
        if is_word and NUMBER.fullmatch((below or "").strip()):
            return False
    return True


def _has_measurements(row: list[str]) -> bool:
    """Numbers that rise from column to column, such as wavelengths, may be names."""
    cells = [cell for cell in row if NUMBER.fullmatch(cell)]
    numbers = [float(cell.replace(",", ".")) for cell in cells]
    are_rising = len(numbers) > 2 and numbers == sorted(set(numbers))
    return (
        bool(row[0]) and not are_rising and not all(cell.lstrip("+-").isdigit() for cell in cells)
    )


def names_groups(rows: list[list[str]]) -> bool:
    """Return whether the first row only names groups of columns, and the next is the header."""
    if len(rows) < 3 or len(set(map(len, rows[:3]))) > 1 or not any(rows[0]):
        return False
    row, header, *body = rows
    names = list(filter(None, header))
    if any(map(NUMBER.fullmatch, names)) or any(cell in names for each in body for cell in each):
        return False
    unnamed = [column for column, name in enumerate(header) if name and not row[column]]
    first_group = next(column for column, name in enumerate(row) if name)
    # A header may leave its first cells blank, above an index.
    if len(names) <= sum(map(bool, row)) or max(unnamed) < first_group:
        return False
    above_number = any(
        name and NUMBER.fullmatch(cell) for name, cell in zip(header, body[0], strict=True)
    )
    return len(unnamed) > 1 or above_number


def default_names(width: int) -> list[str]:
    """Return the column names of a table that has no header."""
    return [f"column_{number}" for number in range(1, width + 1)]


def column_names(header: list[str], path: Path) -> list[str]:
    """Return the names in a header, with a default for each blank one. Refuse repeated names."""
    defaults = default_names(len(header))
    names = [literal_name(name) or default for name, default in zip(header, defaults, strict=True)]
    repeated = repeated_names(names)
    if repeated:
        raise InputError(f"{path} has several columns named {quoted(repeated)}. Rename them.")
    return names


def without_blank_rows(cells: pl.DataFrame, path: Path, notes: Notes) -> pl.DataFrame:
    """Drop the rows in which every cell is blank, and note how many there were."""
    is_blank_row = pl.repeat(True, len(cells), eager=True)
    for column in cells:
        is_blank_row = is_blank_row & _is_blank(column)
        if not is_blank_row.any():
            return cells
    notes.say(f"{path}: skipped {count(int(is_blank_row.sum()), 'blank row')}.")
    return cells.filter(~is_blank_row)


def _is_blank(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return ~column.str.contains(r"\S").fill_null(False)
    return column.is_null()
