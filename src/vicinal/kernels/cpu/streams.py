"""Searches and summarises entries that are grouped by owner, and in order of time within a group.

`tests/future/test_aggregates.py` has the plain versions.
"""

import math

import numba
import numpy as np

from vicinal.kernels.cpu.jit import lazily_compiled
from vicinal.kernels.cpu.vector import Array

HALF_LIVES = 2.0, 6.0, 20.0  # These count values, and not time.
RECENT_ENTRIES = 10
FIXED_STATISTICS = 8

_PLACES = numba.types.Array(numba.int64, 1, "A", readonly=True)
_TIMES = numba.types.Array(numba.float64, 1, "A", readonly=True)
_VALUES = numba.types.Array(numba.float32, 1, "A", readonly=True)


@lazily_compiled(_PLACES, _TIMES, _PLACES, _TIMES)
def stream_ends(offsets: Array, times: Array, owners: Array, limits: Array) -> Array:
    """Return the place after each owner's last entry that is no later than its limit."""
    out = np.zeros(len(owners), np.int64)
    for query in range(len(owners)):
        if owners[query] < 0:
            continue
        low = offsets[owners[query]]
        high = offsets[owners[query] + 1]
        while low < high:
            middle = (low + high) // 2
            if times[middle] <= limits[query]:
                low = middle + 1
            else:
                high = middle
        out[query] = low
    return out


@lazily_compiled(_VALUES, _PLACES, _PLACES, numba.int64[:, :])
def summaries(values: Array, starts: Array, ends: Array, span_starts: Array) -> Array:
    """Summarise `values[start:end]` for each query, skipping NaN. Queries come in order of `ends`.

    The columns are the last value; three decayed means; the least and the greatest recent value;
    the greatest of all; the deviation; and the sum and the mean from each of the `span_starts`.
    """
    out = np.full((len(ends), FIXED_STATISTICS + 2 * span_starts.shape[1]), np.nan, np.float32)
    longest = (ends - starts).max() if len(ends) else 0
    sums = np.zeros(longest + 1)
    counts = np.zeros(longest + 1)
    decays = 0.5 ** (1 / np.array(HALF_LIVES))
    decayed = np.zeros(len(decays))
    weights = np.zeros(len(decays))
    start = done = -1
    last = greatest = squares = 0.0
    for query in range(len(ends)):
        end = ends[query]
        if starts[query] != start or end < done:
            start = done = starts[query]
            decayed[:] = weights[:] = squares = 0.0
            greatest = -math.inf
        for entry in range(done, end):
            place = entry - start
            is_known = not math.isnan(values[entry])
            counts[place + 1] = counts[place] + is_known
            sums[place + 1] = sums[place] + (values[entry] if is_known else 0.0)
            if is_known:
                last = np.float64(values[entry])
                greatest = max(greatest, last)
                squares += last * last
                for k in range(len(decays)):
                    decayed[k] = decays[k] * decayed[k] + last
                    weights[k] = decays[k] * weights[k] + 1
        done = end

        total = sums[end - start]
        known = counts[end - start]
        for span in range(span_starts.shape[1]):
            before = span_starts[query, span] - start
            out[query, FIXED_STATISTICS + 2 * span] = total - sums[before]
            if known > counts[before]:
                mean = (total - sums[before]) / (known - counts[before])
                out[query, FIXED_STATISTICS + 2 * span + 1] = mean
        if known == 0:
            continue
        out[query, 0] = last
        for k in range(len(decays)):
            out[query, 1 + k] = decayed[k] / weights[k]
        least = most = last
        for entry in range(max(start, end - RECENT_ENTRIES), end):
            if not math.isnan(values[entry]):
                least = min(least, values[entry])
                most = max(most, values[entry])
        out[query, 4] = least
        out[query, 5] = most
        out[query, 6] = greatest
        out[query, 7] = math.sqrt(max(squares / known - (total / known) ** 2, 0.0))
    return out
