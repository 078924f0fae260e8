"""Labels such as >1000, which bound a number and do not state it.

A bound travels as its number, with its side in the last two bits of the float64. So splits, batches
and scores carry it as they do any label. Only a target that `has_bounds` reads those bits.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.cells import as_text

_SIGN = r"^(?:[<>]=?|[≤≥＜＞])\s*"
_ABOVE = r"^[>≥＞]"
_SIDE_BITS = 3


class Bounded(NamedTuple):
    bare: pl.Series  # These are the cells without their signs.
    sides: Array  # 1 says that the truth is above the number, −1 below, and 0 that it is exact.


def without_signs(cells: pl.Series) -> Bounded:
    if cells.dtype != pl.String:
        return Bounded(cells, np.zeros(len(cells), int))
    text = as_text(cells)
    has_sign = text.str.contains(_SIGN).fill_null(False).to_numpy()
    is_above = text.str.contains(_ABOVE).fill_null(False).to_numpy()
    return Bounded(
        text.str.replace(_SIGN, "").str.replace(r"^=\s*", ""), np.where(is_above, 1, -1) * has_sign
    )


def with_sides(values: Array, sides: Array | int) -> Array:
    bits = values.astype(np.float64).view(np.int64)
    return ((bits & ~_SIDE_BITS) | (sides & _SIDE_BITS)).view(np.float64)


def sides_of(values: Array) -> Array:
    low_bits = np.ascontiguousarray(values, np.float64).view(np.int64) & _SIDE_BITS
    return np.where(np.isnan(values), 0, np.where(low_bits == _SIDE_BITS, -1, low_bits))


def nearest_allowed(estimate: Array, truth: Array) -> Array:
    """An estimate on the right side of a bound has no error, so it stands for the truth."""
    return np.where(sides_of(truth) * (estimate - truth) > 0, estimate, truth)
