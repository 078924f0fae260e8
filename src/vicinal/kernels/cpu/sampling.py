"""Draws neighbours. Each kernel is serial, so that batches can be drawn on threads side by side.

`tests/sampling/test_sampler.py` holds them to the definitions. A row's draw depends on the seed
and the row's number alone, and so not on what else is in its batch.
"""

import math

import numba
import numpy as np

from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import launch_serial
from vicinal.kernels.cpu.vector import Array, prefetch_cell

_AHEAD = 16
_MOST_BY_FLOYD = 64  # whose time grows with the square of the fan-out
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)

# fmt: off


def spans(offsets: Array, rows: Array, times: Array | None, limits: Array | None) -> Array:
    """Each row's first entry and the one after its last, among those no later than its limit."""
    bounds = np.empty((len(rows), 2), np.int64)
    launch_serial(_spans, len(rows), offsets, rows, times, limits, bounds)
    return bounds


@helper
def _spans(
    start: int, stop: int, offsets: Array, rows: Array, times: Array, limits: Array, bounds: Array
) -> None:
    for k in range(start, stop):
        first, last = offsets[rows[k]], offsets[rows[k] + 1]
        bounds[k, 0] = first
        bounds[k, 1] = last if times is None else position_after(times, first, last, limits[k])


@helper
def position_after(ordered: Array, low: int, high: int, value: float) -> int:
    """The first position from `low` to `high` that holds more than `value`."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] <= value else (low, middle)
    return low


@helper
def _bars_any(barred: Array, low: int, high: int) -> bool:
    """Whether the sorted `barred` holds a number from `low` to `high`."""
    position = position_after(barred, 0, len(barred), high)
    return position > 0 and barred[position - 1] >= low


@helper
def _mixed(bits: int) -> int:
    """SplitMix64's finaliser."""
    bits = (bits ^ (bits >> numba.uint64(30))) * _MIXERS[0]
    bits = (bits ^ (bits >> numba.uint64(27))) * _MIXERS[1]
    return bits ^ (bits >> numba.uint64(31))


@helper
def _uniform(stream: int, draw: int) -> float:
    """In (0, 1)."""
    bits = _mixed(stream + _GOLDEN * numba.uint64(draw + 1))
    return (numba.int64(bits >> numba.uint64(12)) + 0.5) * 2.0**-52


def pick(
    rows: Array, bounds: Array, neighbours: Array, weights: Array | None,
    barred: Array, width: int, fanout: int, seed: int,
) -> tuple[Array, Array, Array]:
    """Up to `fanout` entries of each row: their offsets, positions, and 1 / chance of being drawn.

    `barred` holds row · `width` + neighbour for the arcs that may not be.
    """
    sizes = bounds[:, 1] - bounds[:, 0]
    fanout = min(fanout, int(sizes.max(initial=0)))
    room = int(np.minimum(sizes, fanout).sum()) + 2  # A weighted draw keeps one more key.
    offsets, entries = np.zeros(len(rows) + 1, np.int64), np.empty(room, np.int64)
    scale, keys = np.empty(room, np.float32), np.empty(fanout + 2)
    given = rows, bounds, neighbours, weights, barred, width, fanout, seed
    launch_serial(_pick, len(rows), *given, keys, offsets, entries, scale)
    return offsets, entries[: offsets[-1]], scale[: offsets[-1]]


@helper
def _pick(
    start: int, stop: int, rows: Array, bounds: Array, neighbours: Array, weights: Array,
    barred: Array, width: int, fanout: int, seed: int,
    keys: Array, offsets: Array, entries: Array, scale: Array,
) -> None:
    for k in range(start, stop):
        first, size, base = bounds[k, 0], bounds[k, 1] - bounds[k, 0], rows[k] * width
        stream = _mixed(numba.uint64(seed) + _GOLDEN * numba.uint64(rows[k]))
        out, shares, count = entries[offsets[k] :], scale[offsets[k] :], min(size, fanout)
        is_clear = not _bars_any(barred, base, base + width - 1)
        if weights is None and is_clear and (size <= fanout or fanout <= _MOST_BY_FLOYD):
            _floyd(first, size, count, stream, out)
            for place in range(count):
                shares[place] = size / count
        else:
            count = eligible = 0
            for entry in range(first, first + size):
                weight = 1.0 if weights is None else weights[entry]
                pair = base + neighbours[entry]
                if weight > 0 and (is_clear or not _bars_any(barred, pair, pair)):
                    # The lowest of these keys are a draw by weight (Efraimidis and Spirakis).
                    key = -math.log(_uniform(stream, entry - first)) / weight
                    count = _enter(entry, key if size > fanout else 0.0, count, fanout, keys, out)
                    eligible += 1
            count = min(count, fanout)
            for place in range(count):
                shares[place] = eligible / count
                if weights is not None:  # noqa: SIM102 (Numba prunes one test at a time)
                    if eligible > count:  # The chance of a key below the first one not drawn.
                        shares[place] = -1 / math.expm1(-weights[out[place]] * keys[count])
        offsets[k + 1] = offsets[k] + count


@helper
def _floyd(first: int, size: int, count: int, stream: int, out: Array) -> None:
    """Floyd's draw of `count` among `size`, in a time that does not depend on `size`."""
    for place in range(count):
        out[place] = first + size - count + place
        if count < size:
            drawn = first + int(_uniform(stream, place) * (size - count + place + 1))
            is_taken = False
            for earlier in range(place):
                is_taken |= out[earlier] == drawn
            out[place] = out[place] if is_taken else drawn


@helper
def _enter(entry: int, key: float, count: int, fanout: int, keys: Array, out: Array) -> int:
    """Keep the `fanout` + 1 lowest keys in order, and return how many are kept."""
    place = count
    while place > 0 and keys[place - 1] > key:
        keys[place], out[place] = keys[place - 1], out[place - 1]
        place -= 1
    keys[place], out[place] = key, entry
    return min(count + 1, fanout + 1)


def renumber(lists: list[Array], space: int) -> tuple[Array, list[Array]]:
    """The distinct values, all below `space`, in order of appearance; and each list's numbers."""
    room = min(sum(map(len, lists)), space)
    bits = min(2 * room, space).bit_length()
    # Where every value has a slot of its own, there is nothing to hash.
    factor, shift = (1, 0) if space <= 1 << bits else (int(_GOLDEN.view(np.int64)), 64 - bits)
    table, distinct = np.zeros(1 << bits, np.int32), np.empty(room, np.int64)
    count, numbers = np.zeros(1, np.int64), [np.empty(len(each), np.int32) for each in lists]
    for values, out in zip(lists, numbers, strict=True):
        launch_serial(_renumber, len(values), values, factor, shift, table, distinct, count, out)
    return distinct[: count[0]], numbers


@helper
def _slot(value: int, factor: int, shift: int) -> int:
    return numba.int64((numba.uint64(value) * numba.uint64(factor)) >> numba.uint64(shift))


@helper
def _renumber(
    start: int, stop: int, values: Array, factor: int, shift: int,
    table: Array, distinct: Array, count: Array, out: Array,
) -> None:
    found = count[0]
    for k in range(start, stop):
        prefetch_cell(table, _slot(values[min(k + _AHEAD, stop - 1)], factor, shift))
        slot = _slot(values[k], factor, shift)
        while shift and table[slot] and distinct[table[slot] - 1] != values[k]:
            slot = (slot + 1) & (len(table) - 1)
        if not table[slot]:  # a slot holds a number plus 1
            distinct[found], table[slot] = values[k], found + 1
            found += 1
        out[k] = table[slot] - 1
    count[0] = found


def degrees(
    rows: Array, bounds: Array, neighbours: Array, weights: Array | None, barred: Array, width: int
) -> Array:
    """For each row, the weight of its arcs, of those that are loops, and of the last or NaN."""
    out = np.empty((len(rows), 3))
    launch_serial(_degrees, len(rows), rows, bounds, neighbours, weights, barred, width, out)
    return out


@helper
def _degrees(
    start: int, stop: int, rows: Array, bounds: Array, neighbours: Array, weights: Array,
    barred: Array, width: int, out: Array,
) -> None:
    for k in range(start, stop):
        total, loops, last, base = 0.0, 0.0, math.nan, rows[k] * width
        is_clear = not _bars_any(barred, base, base + width - 1)
        for entry in range(bounds[k, 0], bounds[k, 1]):
            pair = base + neighbours[entry]
            if is_clear or not _bars_any(barred, pair, pair):
                weight = 1.0 if weights is None else weights[entry]
                total += weight
                if neighbours[entry] == rows[k]:
                    loops, last = loops + weight, weight
        out[k, 0], out[k, 1], out[k, 2] = total, loops, last
