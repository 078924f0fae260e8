"""These functions number the ids in columns, by hashing so that each cell is handled cheaply."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal import scratch
from vicinal.data.cells import as_text
from vicinal.data.nodes import ZERO_FRACTION, as_keys, is_rounded, keys_of
from vicinal.data.table import Table

_ROWS_AT_ONCE = 1 << 18  # The allocator reuses the memory of temporary arrays this small.


class NumberedIds(NamedTuple):
    """Row r of column c holds `keys[codes[c][r]]`. Keys are in order of appearance, row by row."""

    codes: list[NDArray[np.int64]]
    keys: pl.Series


def number_ids(table: Table, columns: list[str]) -> NumberedIds:
    """Number the ids in one or two columns, so that equal ids get equal numbers in both."""
    values = _with_one_type([table[name] for name in columns])
    allocate = scratch.zeros if table.is_mapped else np.empty
    codes, distinct = _factorize(values, allocate)
    keys = as_text(distinct)
    if keys.has_nulls() or is_rounded(distinct).any():
        for name in columns:
            keys_of(table, name)  # This raises an error that names the row.
    if keys.str.contains(ZERO_FRACTION).any():
        # Whether 1.0 means the id 1 depends on the rest of its column.
        codes, keys = _factorize([as_keys(column) for column in values], allocate)
    elif keys.dtype == distinct.dtype and not keys.equals(distinct):
        # Stripping spaces may have made some of the distinct ids equal.
        (new_codes,), keys = _factorize([keys], np.empty)
        codes = [looked_up(new_codes, column) for column in codes]
    return NumberedIds(codes, keys)


def _with_one_type(columns: list[pl.Series]) -> list[pl.Series]:
    """Give the columns one type, so that equal ids have equal hashes."""
    dtypes = {column.dtype for column in columns}
    if len(dtypes) == 1 and not columns[0].dtype.is_nested():
        return columns
    if all(dtype.is_signed_integer() for dtype in dtypes):
        return [column.cast(pl.Int64) for column in columns]
    return [as_text(column) for column in columns]


def looked_up(values: NDArray[np.int64], codes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return `values[codes]`, a part at a time if the codes are memory-mapped."""
    if scratch.is_mapped(codes):
        return scratch.by_parts(lambda rows: values[codes[rows]], len(codes))
    return values[codes]


def _factorize(
    columns: list[pl.Series], allocate: Any
) -> tuple[list[NDArray[np.int64]], pl.Series]:
    """Return each column's codes, and the distinct values that the codes index."""
    rows = len(columns[0])
    starts = range(0, rows, _ROWS_AT_ONCE)
    chunks = [[column.slice(start, _ROWS_AT_ONCE) for column in columns] for start in starts]
    cell_slices = [cells for chunk in chunks for cells in chunk]
    seed = 0
    while True:
        codes = allocate((len(columns), rows), np.int64)
        distinct = _fill_codes_by_hash(chunks, seed, codes) if chunks else columns[0]
        # A hash collision would silently merge two ids, so every cell is checked.
        code_slices = [
            column[start : start + _ROWS_AT_ONCE] for start in starts for column in codes
        ]
        with ThreadPoolExecutor(2) as pool:
            is_exact = all(pool.map(partial(_codes_match, distinct), code_slices, cell_slices))
        if is_exact:
            return list(codes), distinct
        seed += 1


def _codes_match(distinct: pl.Series, codes: NDArray[np.int64], cells: pl.Series) -> bool:
    return distinct.gather(codes).eq_missing(cells).all()


def _fill_codes_by_hash(
    chunks: list[list[pl.Series]], seed: int, codes: NDArray[np.int64]
) -> pl.Series:
    """Fill `codes` with a number for each distinct hash, and return one value for each number."""
    from vicinal.kernels.cpu.numbering import number_hashes

    width = len(codes)
    hash_table = np.zeros(0, int)
    id_count = 0
    start = 0
    distinct_values = []
    distinct_hashes = [np.empty(0, int)]
    for chunk in chunks:
        rows = len(chunk[0])
        hash_columns = [column.hash(seed).to_numpy() for column in chunk]
        hashes = np.column_stack(hash_columns).ravel().view(int)

        # The table takes two entries for each id, and some of it must stay empty.
        max_ids = id_count + len(hashes)
        if len(hash_table) < 3 * max_ids:
            hash_table = np.zeros(4 << max_ids.bit_length(), int)
            number_hashes(np.concatenate(distinct_hashes), hash_table, 0, np.empty(id_count, int))

        numbers = np.empty(len(hashes), int)
        old_count = id_count
        id_count = number_hashes(hashes, hash_table, id_count, numbers)
        codes[:, start : start + rows] = numbers.reshape(-1, width).T
        start += rows

        # New numbers are given out in order, so each first occurs where the maximum rises to it.
        first_cells = np.maximum.accumulate(numbers).searchsorted(np.arange(old_count, id_count))
        first_rows, first_columns = np.divmod(first_cells, width)
        distinct_values.append(pl.concat(chunk).gather(first_columns * rows + first_rows))
        distinct_hashes.append(hashes[first_cells])
    # This copy stops the strings from keeping the buffers of the whole columns alive.
    compacted = pl.concat(distinct_values).to_arrow(compat_level=pl.CompatLevel.oldest())
    return pl.Series(compacted)
