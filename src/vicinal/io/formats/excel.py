"""This module reads one sheet of an .xlsx workbook."""

import re
import zipfile
from pathlib import Path

import polars as pl

from vicinal.errors import InputError, quoted
from vicinal.io.formats.headers import column_names, default_names, is_data_row, without_blank_rows
from vicinal.limits import check_archive, check_dense
from vicinal.notes import Notes, count

_SAMPLED_ROWS = 40
_BYTES_PER_CELL = 32
_MAX_COLUMNS = 16_384
_SHORT_SHEET_ROWS = 10_000
# These match references to cells, such as r="AB12345".
_LARGE_ROW_NUMBER = re.compile(rb'r="A?[A-Z]{0,2}(\d{5,})"')
_COLUMN_LETTERS = re.compile(rb'r="([A-Z]+)\d')


def read_sheet(path: Path, role: str, notes: Notes) -> pl.DataFrame:
    """Read the sheet that is named after `role`, such as "Nodes", or else the first sheet."""
    import fastexcel

    _check_extent(path)
    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheet = _choose_sheet(book.sheet_names, role)
        if len(book.sheet_names) > 1:
            notes.say(f"{path}: read the sheet {sheet!r}, of {quoted(book.sheet_names)}.")
        text = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if text.is_empty():
            raise InputError(f"{path}: the sheet {sheet!r} is empty.")
        top = _find_top_row(text, path, notes)
        first_row = [(cell or "").strip() for cell in text.row(top)]
        has_header = not is_data_row(first_row, text[top:])
        # Reading as text rounds the numbers, so the data is read again with its own types.
        first_data_row = top + 1 if has_header else top
        cells = book.load_sheet(
            sheet, header_row=None, skip_rows=first_data_row, schema_sample_rows=None
        ).to_polars()
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path} is not a readable workbook: {str(error)[:200]!r}") from error
    cells.columns = column_names(first_row, path) if has_header else default_names(cells.width)
    used_columns = [
        column
        for column, heading in zip(cells, first_row, strict=True)
        if column.count() or (has_header and heading)
    ]
    return without_blank_rows(pl.DataFrame(used_columns), path, notes)


def _choose_sheet(names: list[str], role: str) -> str:
    singular = role[:-1]
    return next((name for name in names if name.strip().lower() in (role, singular)), names[0])


def _find_top_row(text: pl.DataFrame, path: Path, notes: Notes) -> int:
    """Return the row where the table starts, below any title and blank rows."""
    filled_cells = [sum(map(bool, row)) for row in text[:_SAMPLED_ROWS].rows()]
    needed = min(2, max(filled_cells))
    top = next(row for row, filled in enumerate(filled_cells) if filled >= needed)
    title_lines = sum(map(bool, filled_cells[:top]))
    if title_lines:
        notes.say(f"{path}: skipped {count(title_lines, 'line')} above the header.")
    return top


def _check_extent(path: Path) -> None:
    """Refuse a sheet whose cells lie far apart, since the reader allocates all that is between."""
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, str(path))
        for member in archive.namelist():
            if "worksheets/" not in member:
                continue
            content = archive.read(member)
            rows = max(map(int, _LARGE_ROW_NUMBER.findall(content)), default=_SHORT_SHEET_ROWS)
            letters = max(map(len, set(_COLUMN_LETTERS.findall(content))), default=0)
            columns = min(26**letters, _MAX_COLUMNS)
            # `check_dense` counts cells of 4 bytes.
            check_dense((rows * _BYTES_PER_CELL // 4, columns), str(path))
