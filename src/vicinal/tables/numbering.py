"""Columns of ids as numbers, without handling each cell as text more than once."""

from itertools import count
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.tables.cells import as_text
from vicinal.tables.nodes import as_keys, keys_of
from vicinal.tables.table import Table


class Named(NamedTuple):
    """Cell r of column c holds `keys[codes[c][r]]`. Keys are in order of appearance, row by row."""

    codes: list[NDArray[np.int64]]
    keys: pl.Series


def name_ends(table: Table, columns: list[str]) -> Named:
    values = [table[name] for name in columns]
    if len({each.dtype for each in values}) > 1 or values[0].dtype.is_nested():
        values = list(map(as_text, values))
    codes, distinct = _numbered(values)
    keys = as_text(distinct)
    if keys.has_nulls():
        for name in columns:
            keys_of(table, name)  # raises, naming the row
    if keys.str.ends_with(".0").any():  # whether these are floats is for each column to say
        codes, keys = _numbered(list(map(as_keys, values)))
    elif keys.dtype == distinct.dtype and not keys.equals(distinct):  # there were stray spaces
        (merged,), keys = _numbered([keys])
        codes = [merged[each] for each in codes]
    return Named(codes, keys)


def _numbered(columns: list[pl.Series]) -> tuple[list[NDArray[np.int64]], pl.Series]:
    from vicinal.kernels.cpu.numbering import number_hashes

    for seed in count():
        hashes = np.column_stack([each.hash(seed).to_numpy() for each in columns]).ravel()
        numbers, first = number_hashes(hashes)
        row, column = np.divmod(first, len(columns))
        distinct = pl.concat(columns, rechunk=False).gather(column * len(columns[0]) + row)
        distinct = pl.Series(distinct.to_arrow(compat_level=pl.CompatLevel.oldest()))  # compacted
        codes = [np.ascontiguousarray(each) for each in numbers.reshape(-1, len(columns)).T]
        # Two ids with one hash would be a silent merge, so every cell is checked.
        if all(
            distinct.gather(c).eq_missing(each).all()
            for c, each in zip(codes, columns, strict=True)
        ):
            return codes, distinct
    raise AssertionError
