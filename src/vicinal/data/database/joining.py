"""Matches the ids in one table with those in another."""

from collections.abc import Sequence

import polars as pl

from vicinal.arrays import Array
from vicinal.data.cells import as_text, narrowed
from vicinal.data.nodes import as_keys
from vicinal.data.table import Table

NO_ROW = -1
ORPHAN = -2  # The key is filled in, but no row has that id.

_NO_ID = ["\\N", "NULL", "null", "NaN", "nan", "N/A", "#N/A", "<NA>"]


def id_values(table: Table, columns: Sequence[str]) -> pl.Series:
    """Return each row's id as an integer or as text. Several columns are joined with a |."""
    parts = [_column_ids(table[table.require(name, "a key")]) for name in columns]
    if len(parts) == 1:
        return parts[0]
    return pl.select(pl.concat_str(parts, separator="|")).to_series()


def _column_ids(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_integer() and cells.dtype != pl.UInt64:
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype in (pl.Date, pl.Datetime):
        return as_text(cells.cast(pl.Datetime("us"))).str.replace(r"( 00:00:00)?\.0+$", "")
    text = as_keys(cells)
    text = text.set(text.is_in(_NO_ID).fill_null(False), None)
    is_absent = text == "NA"  # Among numbers it is a blank, and among codes it may be Namibia.
    numbers = narrowed(text.set(is_absent.fill_null(False), None))
    return numbers if numbers.dtype.is_integer() and numbers.count() else text


def rows_of(ids: pl.Series, listed: pl.Series) -> Array:
    """Return the first row of `listed` that holds each id, or else `NO_ROW` or `ORPHAN`."""
    if ids.dtype != listed.dtype:
        ids = ids.cast(pl.String)
        listed = listed.cast(pl.String)
    index = listed.to_frame("id").with_row_index("row").filter(listed.is_first_distinct())
    found = ids.to_frame("id").join(index, "id", "left", maintain_order="left")
    is_blank = pl.col("id").is_null() | (pl.col("id") == "NA" if ids.dtype == pl.String else False)
    absent = pl.when(is_blank).then(NO_ROW).otherwise(ORPHAN)
    return found.select(pl.col("row").cast(pl.Int32).fill_null(absent)).to_series().to_numpy()
