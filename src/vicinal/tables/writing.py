"""Result tables as CSV or Parquet."""

from pathlib import Path
from typing import BinaryIO

import polars as pl

from vicinal.files import PathLike, replacing

_FORMULA_START = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[-+]?\d*\.?\d+([eE][-+]?\d+)?$"


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    with replacing(path) as file:
        frame.write_parquet(file) if Path(path).suffix == ".parquet" else write_csv(frame, file)


def write_csv(frame: pl.DataFrame, file: BinaryIO) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA_START) & ~text.str.contains(_NUMBER)
    frame.with_columns(
        pl.when(is_formula).then("'" + text).otherwise(text).name.keep(),
        pl.col(pl.Boolean).cast(pl.String).str.to_titlecase(),
    ).write_csv(file)
