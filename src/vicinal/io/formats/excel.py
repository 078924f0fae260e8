"""A sheet of an .xlsx workbook."""

import re
import zipfile
from pathlib import Path

import polars as pl

from vicinal.errors import InputError, quoted
from vicinal.io.formats.delimited import column_names, is_data, numbered, without_blank_rows
from vicinal.limits import check_archive, check_dense
from vicinal.notes import Notes, count

_SAMPLED_ROWS = 40
_BYTES_PER_CELL = 32


def read_sheet(path: Path, role: str, notes: Notes) -> pl.DataFrame:
    """The one named for `role`, such as "Nodes", or else the first."""
    import fastexcel

    _check_extent(path)
    try:
        book = fastexcel.read_excel(path.read_bytes())
        names = book.sheet_names
        sheet = next((n for n in names if n.strip().lower() in (role, role[:-1])), names[0])
        if len(names) > 1:
            notes.say(f"{path}: read the sheet {sheet!r}, of {quoted(names)}.")
        text = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if text.is_empty():
            raise InputError(f"{path}: the sheet {sheet!r} is empty.")
        widths = [sum(map(bool, row)) for row in text[:_SAMPLED_ROWS].rows()]
        top = next(k for k, width in enumerate(widths) if width >= min(2, max(widths)))
        if titles := sum(map(bool, widths[:top])):
            notes.say(f"{path}: skipped {count(titles, 'line')} above the header.")
        header = [(cell or "").strip() for cell in text.row(top)]
        has_header = not is_data(header, text[top:])
        # Read again, since as text its numbers are rounded.
        rows = {"header_row": None, "skip_rows": top + has_header, "schema_sample_rows": None}
        cells = book.load_sheet(sheet, **rows).to_polars()  # type: ignore[call-overload]
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path} is not a readable workbook: {str(error)[:200]!r}") from error
    cells.columns = column_names(header, path) if has_header else numbered(cells.width)
    used = [c for c, name in zip(cells, header, strict=True) if c.count() or (name and has_header)]
    return without_blank_rows(pl.DataFrame(used), path, notes)


def _check_extent(path: Path) -> None:
    """The reader allocates the whole rectangle between a sheet's furthest cells."""
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, str(path))
        for member in filter(lambda name: "worksheets/" in name, archive.namelist()):
            content = archive.read(member)
            rows = max(map(int, re.findall(rb'r="A?[A-Z]{0,2}(\d{5,})"', content)), default=10_000)
            letters = max(set(re.findall(rb'r="([A-Z]+)\d', content)), key=len, default=b"")
            check_dense((rows * _BYTES_PER_CELL // 4, min(26 ** len(letters), 16_384)), str(path))
