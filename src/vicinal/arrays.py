"""Types and small operations for NumPy arrays, which many packages share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # A float32 NumPy array or SciPy sparse array.


def distinct(values: Array) -> Array:
    """Return the different values of an array of whole numbers, in order.

    `np.unique` hashes its values, which takes several times as long.
    """
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) != 0]


def positions(values: Array, ordered: Array) -> Array:
    """Return where each value is in a sorted array, or -1 if it is not there."""
    found = np.searchsorted(ordered, values)
    if len(ordered) == 0:
        return found - 1
    return np.where(ordered.take(found, mode="clip") == values, found, -1)


def ranges(starts: Array, lengths: Array) -> Array:
    """Return `range(start, start + length)` for each start, end to end."""
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
