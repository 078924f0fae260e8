"""This module warns of label leakage: a column that predicts the label too well to be true."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.data.cells import as_text, is_mostly_numbers, try_numbers
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.notes import Notes

_SAMPLED_ROWS = 2000
_FEWEST_ROWS = 30
_MAX_UNEXPLAINED = 0.02  # A leaking column leaves at most this share of the label's variation.


def warn_of_giveaways(
    table: Table,
    columns: list[str],
    label: str,
    y: NDArray[np.float64],
    is_class: bool,
    notes: Notes,
) -> None:
    """Warn of each column that puts the labels `y` almost in order when rows are sorted by it.

    `y` is NaN in the rows that must not be looked at.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(y)))[:_SAMPLED_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return
    y = y[rows]
    sample = table.frame[rows]
    names = [name for name in columns if not sample[name].dtype.is_nested()]
    if not names:
        return
    sort_keys = np.stack([_sort_key(sample[name]) for name in names])
    sorted_labels = y[sort_keys.argsort(kind="stable")]
    leaks = _separates_classes(sorted_labels, y) if is_class else _orders_numbers(sorted_labels, y)
    leaking = [name for name, is_leak in zip(names, leaks, strict=True) if is_leak]
    if leaking:
        notes.warn(
            f"{table.name}: {quoted(leaking)} alone gives away {label!r}. "
            "If it will not be known when you predict, --ignore it."
        )


def _separates_classes(
    sorted_labels: NDArray[np.float64], y: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Return, for each ordering, whether the class changes far less often than by chance."""
    shares = np.bincount(y.astype(int)) / len(y)
    boundaries = int(np.count_nonzero(shares)) - 1
    changes_by_chance = len(y) * (1 - shares @ shares)
    changes = np.count_nonzero(np.diff(sorted_labels), axis=1)
    # One more change is allowed, for a class that lies on both sides of another.
    extra_changes = changes - boundaries - 1
    has_enough_rows = changes_by_chance >= 8 * max(boundaries, 1)
    return (extra_changes <= _MAX_UNEXPLAINED * changes_by_chance) & has_enough_rows


def _orders_numbers(
    sorted_labels: NDArray[np.float64], y: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Return, for each ordering, whether adjacent labels differ far less than by chance."""
    squared_steps = (np.diff(sorted_labels) ** 2).mean(axis=1)
    squared_steps_by_chance = 2 * y.var()
    return squared_steps < _MAX_UNEXPLAINED * squared_steps_by_chance


def _sort_key(cells: pl.Series) -> NDArray[np.float64]:
    """Return numbers that sort as the cells do."""
    if cells.dtype.is_integer() or cells.dtype.is_float():
        return cells.to_numpy().astype(float)
    if cells.dtype in (pl.Binary, pl.Object):
        return np.zeros(len(cells))
    if cells.dtype.is_temporal():
        return _ranks(cells)
    if cells.dtype == pl.String and not is_mostly_numbers(cells):
        return _ranks(as_text(cells).str.to_lowercase())
    numbers, _ = try_numbers(cells)
    return numbers.to_numpy()


def _ranks(cells: pl.Series) -> NDArray[np.float64]:
    return cells.rank("dense").cast(float).to_numpy()
