"""This module reads one sheet of an .xlsx workbook."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.errors import InputError, quoted
from vicinal.files import parsing
from vicinal.io.formats.headers import (
    column_names,
    default_names,
    is_data_row,
    names_groups,
    without_blank_rows,
)
from vicinal.io.formats.left_out import part, warn_left_out
from vicinal.io.formats.workbook import Sheet, check_extent, filled_sheets, warn_of_lost_values
from vicinal.notes import Notes, count

_SAMPLED_ROWS = 40
_OTHER_NAMES = {"nodes": ("vertices", "vertex")}
_NAMES_OF_PROSE = ("notes", "readme", "read me", "about", "info", "cover", "instructions")
_PROBLEM = "is not a readable workbook"

# Without a handler, Python would print fastexcel's remark on each empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def read_sheet(path: Path, role: str, notes: Notes) -> pl.DataFrame:
    """Read the sheet that is named after `role`, such as "Nodes", or else the first visible one."""
    import fastexcel

    sheet = _chosen_sheet(path, role, notes)
    content = path.read_bytes()
    with parsing(path, _PROBLEM):
        book = fastexcel.read_excel(content)

    def load(**options: Any) -> pl.DataFrame:
        with parsing(path, _PROBLEM):
            return book.load_sheet(sheet, header_row=None, **options).to_polars()

    text = load(skip_rows=0, dtypes="string")
    top = _find_top_row(text, path, notes)
    if top is None:
        raise InputError(f"{path}: the sheet {sheet!r} is empty.")
    first_row = [(cell or "").strip() for cell in text.row(top)]
    has_header = not is_data_row(first_row, text[top:])
    # Reading as text rounds the numbers, so the data is read again with its own types.
    first_data_row = top + 1 if has_header else top
    cells = load(skip_rows=first_data_row, schema_sample_rows=None)
    if any(_has_rounded_numbers(column) for column in cells):
        numbers = load(skip_rows=first_data_row, dtypes="float")
        cells = pl.DataFrame(list(map(_with_exact_numbers, cells, numbers)))
    cells.columns = column_names(first_row, path) if has_header else default_names(cells.width)
    used_columns = [
        column
        for column, heading in zip(cells, first_row, strict=True)
        if column.count() or (has_header and heading)
    ]
    return without_blank_rows(pl.DataFrame(used_columns), path, notes)


def _chosen_sheet(path: Path, role: str, notes: Notes) -> str:
    """Return the name of the sheet to read, after checking it and naming the others."""
    sheets = filled_sheets(path)
    if not sheets:
        raise InputError(f"{path} is empty.")
    sheet = _sheet_for(role, sheets)
    if len(sheets) > 1:
        notes.say(f"{path}: read the sheet {sheet.name!r}, of {quoted(s.name for s in sheets)}.")
    # One workbook may be given as both the nodes and the edges.
    used = {_sheet_for(each, sheets).name for each in (role, "nodes", "edges")}
    others = [each for each in sheets if each.name not in used]
    parts = [part("sheet" if each.is_visible else "hidden sheet", each.name) for each in others]
    warn_left_out(path, parts, notes)
    check_extent(sheet, path)
    warn_of_lost_values(sheet, path, notes)
    return sheet.name


def _sheet_for(role: str, sheets: list[Sheet]) -> Sheet:
    names = (role, role[:-1], *_OTHER_NAMES.get(role, ()))
    named = [sheet for sheet in sheets if sheet.name.strip().lower() in names]
    return min(named or sheets, key=lambda sheet: (not sheet.is_visible, _is_prose(sheet)))


def _is_prose(sheet: Sheet) -> bool:
    return sheet.name.strip().lower() in _NAMES_OF_PROSE


def _find_top_row(text: pl.DataFrame, path: Path, notes: Notes) -> int | None:
    """Return the row where the table starts, below any title, names of groups and blank rows."""
    rows = text.with_row_index("row").filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
    numbers = rows["row"][:_SAMPLED_ROWS].to_list()
    sample = [[(cell or "").strip() for cell in text.row(number)] for number in numbers]
    filled_cells = [sum(map(bool, row)) for row in sample]
    if not any(filled_cells):
        return None
    needed = min(2, max(filled_cells))
    top = next(row for row, filled in enumerate(filled_cells) if filled >= needed)
    if names_groups(sample[top:]):
        top += 1
    title_lines = sum(map(bool, filled_cells[:top]))
    if title_lines:
        notes.say(f"{path}: skipped {count(title_lines, 'line')} above the header.")
    return numbers[top]


def _has_rounded_numbers(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.cast(pl.Float64, strict=False).count() > 0


def _with_exact_numbers(column: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore the digits that numbers lose in a column that also holds text."""
    if column.dtype != pl.String:
        return column
    is_rounded = (column.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(is_rounded, column).alias(column.name)
