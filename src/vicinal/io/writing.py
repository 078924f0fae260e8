"""These functions write tables of results, in the format that a file's ending names."""

import gzip
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from vicinal import scratch
from vicinal.errors import InputError
from vicinal.files import PathLike
from vicinal.io import ranks
from vicinal.notes import Notes
from vicinal.replacing import replacing

_FORMULA_START = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[-+]?\d*\.?\d+([eE][-+]?\d+)?$"
_EXCEL_ROWS = 1 << 20
_EXCEL_COLUMNS = 1 << 14
_EXCEL_EXACT_INTEGERS = 10**15

Frames = Iterator[pl.DataFrame]


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    write_parts([frame], path)


def write_parts(frames: Iterable[pl.DataFrame], path: PathLike) -> int:
    """Write frames as one table, holding only one at a time. Return the number of rows."""
    if ranks.rank() != 0:  # Every process helps to compute the frames, but only rank 0 writes.
        return sum(map(len, frames))
    rows = 0

    def counted() -> Frames:
        nonlocal rows
        for frame in frames:
            rows += len(frame)
            yield frame

    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in _WRITERS:
        Notes().warn(f"{path} is written as CSV, since {suffix} files are not written.")
    write = _WRITERS.get(suffix, _write_commas)
    with replacing(path) as file:
        if name.endswith(".gz"):
            with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as compressed:
                write(counted(), compressed)
        else:
            write(counted(), file)
    return rows


def _write_commas(frames: Frames, file: Any) -> None:
    for number, frame in enumerate(frames):
        write_csv(frame, file, header=number == 0)


def _write_tabs(frames: Frames, file: Any) -> None:
    for number, frame in enumerate(frames):
        write_csv(frame, file, header=number == 0, separator="\t")


def _write_json_lines(frames: Frames, file: Any) -> None:
    for frame in frames:
        file.write(frame.write_ndjson().encode())


def _write_json(frames: Frames, file: Any) -> None:
    """Write one list of records."""
    file.write(b"[")
    for number, frame in enumerate(filter(len, frames)):
        records = frame.write_json().removeprefix("[").removesuffix("]")
        file.write((records if number == 0 else f",{records}").encode())
    file.write(b"]\n")


def _write_parquet(frames: Frames, file: Any) -> None:
    from pyarrow.parquet import ParquetWriter

    _write_arrow_tables(frames, lambda schema: ParquetWriter(file, schema))


def _write_feather(frames: Frames, file: Any) -> None:
    from pyarrow import ipc

    _write_arrow_tables(frames, lambda schema: ipc.new_file(file, schema))


def _write_arrow_tables(frames: Frames, open_writer: Callable[[Any], Any]) -> None:
    tables = (frame.to_arrow() for frame in frames)
    first = next(tables)
    with open_writer(first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _write_workbook(frames: Frames, file: Any) -> None:
    from xlsxwriter import Workbook

    content = io.BytesIO()  # A zip file is not written in order, which gzip would refuse.
    with Workbook(content, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        row = 0
        for frame in frames:
            if row + len(frame) >= _EXCEL_ROWS or frame.width > _EXCEL_COLUMNS:
                raise InputError("The table is too large for a worksheet. Write CSV or Parquet.")
            header = [frame.columns] if row == 0 else []
            for cells in chain(header, frame.iter_rows()):
                for column, cell in enumerate(cells):
                    _write_cell(sheet, row, column, cell)
                row += 1
    file.write(content.getbuffer())


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    """Text is never taken for a formula, and an id that Excel would round is written as text."""
    is_number = isinstance(cell, float) or (
        isinstance(cell, int) and abs(cell) < _EXCEL_EXACT_INTEGERS
    )
    if is_number:
        sheet.write(row, column, cell)
    elif cell is not None:
        sheet.write_string(row, column, str(cell))


_WRITERS: dict[str, Callable[[Frames, Any], None]] = {
    **dict.fromkeys(["", ".csv", ".txt"], _write_commas),
    **dict.fromkeys([".tsv", ".tab"], _write_tabs),
    **dict.fromkeys([".jsonl", ".ndjson"], _write_json_lines),
    **dict.fromkeys([".parquet", ".pq"], _write_parquet),
    **dict.fromkeys([".arrow", ".feather"], _write_feather),
    ".json": _write_json,
    ".xlsx": _write_workbook,
}


def write_csv(
    frame: pl.DataFrame, file: BinaryIO, header: bool = True, separator: str = ","
) -> None:
    """Write CSV, putting an apostrophe before text that a spreadsheet would run as a formula."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA_START) & ~text.str.contains(_NUMBER)
    for rows in scratch.slices(frame.height, frame.width):
        safe = frame[rows].with_columns(
            pl.when(is_formula).then("'" + text).otherwise(text).name.keep(),
            pl.col(pl.Boolean).cast(pl.String).str.to_titlecase(),
        )
        # Given the file, Polars would write past any compression, and hide a closed pipe's error.
        has_header = header and rows.start == 0
        file.write(safe.write_csv(include_header=has_header, separator=separator).encode())
