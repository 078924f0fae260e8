"""These functions write tables of results as CSV or Parquet."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import polars as pl

from vicinal import scratch
from vicinal.files import PathLike, replacing
from vicinal.io import ranks

_FORMULA_START = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[-+]?\d*\.?\d+([eE][-+]?\d+)?$"


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Write a table as Parquet if the path ends in .parquet, and otherwise as CSV."""
    write_parts([frame], path)


def write_parts(frames: Iterable[pl.DataFrame], path: PathLike) -> int:
    """Write frames as one table, holding only one at a time. Return the number of rows."""
    if ranks.rank() != 0:  # Every process helps to compute the frames, but only rank 0 writes.
        return sum(map(len, frames))
    rows = 0
    parquet_writer = None
    with replacing(path) as file, ExitStack() as writers:
        for number, frame in enumerate(frames):
            rows += len(frame)
            if Path(path).suffix.lower() != ".parquet":
                write_csv(frame, file, header=number == 0)
                continue
            from pyarrow.parquet import ParquetWriter

            part = frame.to_arrow()
            if parquet_writer is None:
                parquet_writer = writers.enter_context(ParquetWriter(file, part.schema))
            parquet_writer.write_table(part)
    return rows


def write_csv(frame: pl.DataFrame, file: BinaryIO, header: bool = True) -> None:
    """Write CSV, putting an apostrophe before text that a spreadsheet would run as a formula."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA_START) & ~text.str.contains(_NUMBER)
    for rows in scratch.slices(frame.height, frame.width):
        frame[rows].with_columns(
            pl.when(is_formula).then("'" + text).otherwise(text).name.keep(),
            pl.col(pl.Boolean).cast(pl.String).str.to_titlecase(),
        ).write_csv(file, include_header=header and rows.start == 0)
