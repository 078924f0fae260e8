"""Columns of ids as numbers, without handling each cell as text more than once."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal import scratch
from vicinal.data.cells import as_text
from vicinal.data.nodes import as_keys, keys_of
from vicinal.data.table import Table

_ROWS_AT_ONCE = 1 << 18  # so that temporaries reuse their memory


class Named(NamedTuple):
    """Cell r of column c holds `keys[codes[c][r]]`. Keys are in order of appearance, row by row."""

    codes: list[NDArray[np.int64]]
    keys: pl.Series


def name_ends(table: Table, columns: list[str]) -> Named:
    values = [table[name] for name in columns]
    allocate = scratch.zeros if table.is_mapped else np.empty
    if (
        all(each.dtype.is_signed_integer() for each in values)
        and values[0].dtype != values[-1].dtype
    ):
        values = [each.cast(pl.Int64) for each in values]
    if len({each.dtype for each in values}) > 1 or values[0].dtype.is_nested():
        values = list(map(as_text, values))
    codes, distinct = _numbered(values, allocate)
    keys = as_text(distinct)
    if keys.has_nulls():
        for name in columns:
            keys_of(table, name)  # raises, naming the row
    if keys.str.ends_with(".0").any():  # whether these are floats is for each column to say
        codes, keys = _numbered(list(map(as_keys, values)), allocate)
    elif keys.dtype == distinct.dtype and not keys.equals(distinct):  # there were stray spaces
        (merged,), keys = _numbered([keys], np.empty)
        codes = [looked_up(merged, each) for each in codes]
    return Named(codes, keys)


def looked_up(values: NDArray[np.int64], codes: NDArray[np.int64]) -> NDArray[np.int64]:
    if scratch.is_mapped(codes):
        return scratch.by_parts(lambda rows: values[codes[rows]], len(codes))
    return values[codes]


def _numbered(columns: list[pl.Series], allocate: Any) -> tuple[list[NDArray[np.int64]], pl.Series]:
    starts = range(0, len(columns[0]), _ROWS_AT_ONCE)
    blocks = [[each.slice(start, _ROWS_AT_ONCE) for each in columns] for start in starts]
    for seed in count():
        codes = allocate((len(columns), len(columns[0])), np.int64)
        distinct = _by_hash(blocks, seed, codes) if blocks else columns[0]
        # Two ids with one hash would be a silent merge, so every cell is checked.
        cells = [cell for block in blocks for cell in block]
        numbers = [each[start : start + _ROWS_AT_ONCE] for start in starts for each in codes]
        with ThreadPoolExecutor(2) as pool:
            is_exact = all(pool.map(partial(_spells, distinct), numbers, cells))
        if is_exact:
            return list(codes), distinct
    raise AssertionError


def _spells(distinct: pl.Series, numbers: NDArray[np.int64], cells: pl.Series) -> bool:
    return distinct.gather(numbers).eq_missing(cells).all()


def _by_hash(blocks: list[list[pl.Series]], seed: int, codes: NDArray[np.int64]) -> pl.Series:
    """Fills in `codes`."""
    from vicinal.kernels.cpu.numbering import number_hashes

    width = len(codes)
    table = np.zeros(0, int)
    known = 0
    done = 0
    distinct = []
    seen = [np.empty(0, int)]
    for block in blocks:
        hashes = np.column_stack([each.hash(seed).to_numpy() for each in block]).ravel().view(int)
        if len(table) < 3 * (known + len(hashes)):
            table = np.zeros(4 << (known + len(hashes)).bit_length(), int)
            number_hashes(np.concatenate(seen), table, 0, np.empty(known, int))
        numbers = np.empty(len(hashes), int)
        before = known
        known = number_hashes(hashes, table, known, numbers)
        first = np.searchsorted(np.maximum.accumulate(numbers), np.arange(before, known))
        row, column = np.divmod(first, width)
        distinct.append(pl.concat(block).gather(column * len(block[0]) + row))
        seen.append(hashes[first])
        codes[:, done : done + len(block[0])] = numbers.reshape(-1, width).T
        done += len(block[0])
    compacted = pl.concat(distinct).to_arrow(compat_level=pl.CompatLevel.oldest())
    return pl.Series(compacted)
