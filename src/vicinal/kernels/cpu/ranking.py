"""Scores and ranks the targets of each source. `tests/kernels/test_ranking.py` has dense versions.

A sparse matrix is given by the offsets, columns and values of its rows.
"""

import numba
import numpy as np

from vicinal.kernels.cpu.jit import helper, lazily_compiled
from vicinal.kernels.cpu.vector import Array

_INTS = numba.int64[::1]
_FLOATS = numba.float32[::1]
_MATRIX = numba.float32[:, ::1]
_SPARSE = _INTS, _INTS, _FLOATS
_STRIDE = 64


@lazily_compiled(_MATRIX, numba.int64)
def best_columns(scores: Array, wanted: int) -> Array:
    """List the columns of each row's highest scores, highest first. −∞ gives no column, but −1."""
    best = np.full((len(scores), wanted), -1)
    values = np.empty(wanted, np.float32)
    for row in range(len(scores)):
        own = scores[row]
        values[:] = -np.inf
        for start in range(0, len(own), _STRIDE):
            part = own[start : start + _STRIDE]
            least = values[-1]
            entrants = 0
            for k in range(len(part)):  # This loop has no branch, so it runs on whole vectors.
                entrants += part[k] > least
            for k in range(len(part) if entrants else 0):
                if part[k] > values[-1]:
                    place = wanted - 1
                    while place > 0 and values[place - 1] < part[k]:
                        values[place] = values[place - 1]
                        best[row, place] = best[row, place - 1]
                        place -= 1
                    values[place] = part[k]
                    best[row, place] = start + k
    return best


@helper
def _lot(row: int, column: int) -> int:
    """A number that differs for each column of a row, and has nothing to do with their order."""
    return ((column + 7919 * row + 1) * 2654435761) & 0xFFFFFFFF


@lazily_compiled(_MATRIX, _INTS, _INTS)
def ranks_in_rows(scores: Array, rows: Array, columns: Array) -> Array:
    """Rank each of these cells in its row, from 1 for the highest. Ties are settled by lot."""
    ranks = np.empty(len(rows))
    for cell in range(len(rows)):
        row = rows[cell]
        own = scores[row]
        score = own[columns[cell]]
        above = tied = 0
        for column in range(len(own)):
            above += own[column] > score
            tied += own[column] == score
        lot = _lot(row, columns[cell])
        for column in range(len(own) if tied > 1 else 0):
            above += (own[column] == score) & (_lot(row, column) < lot)
        ranks[cell] = 1 + above
    return ranks


@lazily_compiled(*_SPARSE, _MATRIX, _INTS, _MATRIX)
def add_dense_product(
    offsets: Array, columns: Array, values: Array, weights: Array, places: Array, out: Array
) -> None:
    """out[:, places] += X W, for a sparse X and a dense W. A place of −1 is left out."""
    sums = np.empty(len(places), np.float32)
    for row in range(len(out)):
        sums[:] = 0
        for entry in range(offsets[row], offsets[row + 1]):
            value = values[entry]
            own = weights[columns[entry]]
            for k in range(len(sums)):
                sums[k] += value * own[k]
        for k in range(len(sums)):
            if places[k] >= 0:
                out[row, places[k]] += sums[k]


@lazily_compiled(*_SPARSE, *_SPARSE, _MATRIX)
def add_sparse_product(
    offsets: Array,
    columns: Array,
    values: Array,
    weight_offsets: Array,
    weight_columns: Array,
    weights: Array,
    out: Array,
) -> None:
    """out += X W, for a sparse X and a sparse W."""
    for row in range(len(out)):
        for entry in range(offsets[row], offsets[row + 1]):
            inner = columns[entry]
            for k in range(weight_offsets[inner], weight_offsets[inner + 1]):
                out[row, weight_columns[k]] += values[entry] * weights[k]


@lazily_compiled(*_SPARSE, _MATRIX, _INTS, _INTS)
def dense_product_at(
    offsets: Array, columns: Array, values: Array, weights: Array, bounds: Array, wanted: Array
) -> Array:
    """Return some cells of X W, for a dense W. A column of −1 gives 0.

    The columns of row r are wanted[bounds[r] : bounds[r + 1]].
    """
    out = np.zeros(len(wanted), np.float32)
    for row in range(len(bounds) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            own = weights[columns[entry]]
            for cell in range(bounds[row], bounds[row + 1]):
                if wanted[cell] >= 0:
                    out[cell] += values[entry] * own[wanted[cell]]
    return out


@lazily_compiled(*_SPARSE, *_SPARSE, _INTS, _INTS)
def sparse_product_at(
    offsets: Array,
    columns: Array,
    values: Array,
    weight_offsets: Array,
    weight_columns: Array,
    weights: Array,
    bounds: Array,
    wanted: Array,
) -> Array:
    """Work like `dense_product_at`, for a square and sparse W that is given as its transpose."""
    out = np.zeros(len(wanted), np.float32)
    x = np.zeros(len(weight_offsets) - 1, np.float32)
    for row in range(len(bounds) - 1):
        for entry in range(offsets[row], offsets[row + 1]):
            x[columns[entry]] += values[entry]
        for cell in range(bounds[row], bounds[row + 1]):
            total = np.float32(0)
            for k in range(weight_offsets[wanted[cell]], weight_offsets[wanted[cell] + 1]):
                total += x[weight_columns[k]] * weights[k]
            out[cell] = total
        for entry in range(offsets[row], offsets[row + 1]):
            x[columns[entry]] = 0
    return out
