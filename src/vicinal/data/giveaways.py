"""Finds columns that predict a label too well to be true."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.data.cells import as_text, is_mostly_numbers, try_numbers
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.notes import Notes

_SAMPLE = 2000
_FEWEST_ROWS = 30
_UNEXPLAINED = 0.02


def warn_of_giveaways(
    table: Table,
    columns: list[str],
    label: str,
    y: NDArray[np.float64],
    is_class: bool,
    notes: Notes,
) -> None:
    """Sorted by such a column, rows have nearly the labels of the rows beside them.

    `y` is NaN in the rows that must not be looked at.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(y)))[:_SAMPLE]
    if len(rows) < _FEWEST_ROWS:
        return
    y = y[rows]
    sample = table.frame[rows]
    names = [name for name in columns if not sample[name].dtype.is_nested()]
    if not names:
        return
    ordered = y[np.stack([_sortable(sample[name]) for name in names]).argsort(kind="stable")]
    if is_class:
        shares = np.bincount(y.astype(int)) / len(y)
        boundaries = int(np.count_nonzero(shares)) - 1
        chance = len(y) * (1 - shares @ shares)
        # One more is allowed, for a class that lies on both sides of another.
        changes = np.count_nonzero(np.diff(ordered), axis=1) - boundaries - 1
        found = (changes <= _UNEXPLAINED * chance) & (chance >= 8 * max(boundaries, 1))
    else:
        found = (np.diff(ordered) ** 2).mean(1) < _UNEXPLAINED * 2 * y.var()
    if found.any():
        notes.warn(
            f"{table.name}: {quoted(np.array(names)[found].tolist())} alone gives away {label!r}. "
            "If it will not be known when you predict, --ignore it."
        )


def _sortable(cells: pl.Series) -> NDArray[np.float64]:
    if cells.dtype.is_integer() or cells.dtype.is_float():
        return cells.to_numpy().astype(float)
    if cells.dtype in (pl.Binary, pl.Object):
        return np.zeros(len(cells))
    is_number = cells.dtype != pl.String or is_mostly_numbers(cells)
    if is_number and not cells.dtype.is_temporal():
        return try_numbers(cells)[0].to_numpy()
    return (
        (cells if is_number else as_text(cells).str.to_lowercase())
        .rank("dense")
        .cast(float)
        .to_numpy()
    )
