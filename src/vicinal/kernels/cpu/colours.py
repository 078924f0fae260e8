"""Weisfeiler-Lehman refinement on NumPy arrays. `tests/methods/test_wl.py` has the plain version.

The partition is an ordering of the nodes in which each class is a run. A round looks only at nodes
with a neighbour that changed class, and the largest piece of a split class counts as unchanged. So
a node changes at most log₂ n times, however many rounds there are.
"""

import numba
import numpy as np

from vicinal.kernels.cpu.jit import lazily_compiled, subroutine
from vicinal.kernels.cpu.vector import Array

_INTS, _WORDS = numba.int64[::1], numba.uint64[:, ::1]
_SHORT = 24
_OUTGOING = 1 << 62  # subtracted, so that a shorter list of incoming colours sorts first

# fmt: off


@lazily_compiled(*[_INTS] * 9, numba.int64, numba.int64)
def refine(
    offsets: Array, neighbours: Array, labels: Array,
    order: Array, position: Array, colour: Array, start: Array, size: Array,
    changed: Array, num_labels: int, rounds: int,
) -> Array:
    """Advance the partition by up to `rounds`, and return the nodes that the last one changed.

    Rows 2v and 2v + 1 list node v's incoming and outgoing arcs. Class c is the `size[c]` nodes from
    `order[start[c]]`, and unused class numbers have size 0.
    """
    nodes, classes = len(order), np.count_nonzero(size)
    keys, front = np.empty(len(neighbours), np.int64), np.zeros(nodes, np.int64)
    touched, moved = np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    scratch = np.empty(2 * nodes + 2, np.int64)
    for _ in range(rounds):
        count = 0
        for node in changed:
            for other in neighbours[offsets[2 * node] : offsets[2 * node + 2]]:
                c = colour[other]
                if size[c] > 1 and position[other] >= start[c] + front[c]:
                    if front[c] == 0:
                        touched[count], count = c, count + 1
                    _swap(order, position, position[other], start[c] + front[c])
                    front[c] += 1
        for c in touched[:count]:
            front[c] = min(front[c] + 1, size[c])  # one untouched node stands for the rest
            for node in order[start[c] : start[c] + front[c]]:
                for row in range(2 * node, 2 * node + 2):
                    for entry in range(offsets[row], offsets[row + 1]):
                        key = start[colour[neighbours[entry]]] * num_labels + labels[entry]
                        keys[entry] = key - row % 2 * _OUTGOING
                    sort(keys[offsets[row] : offsets[row + 1]])
        total = 0
        for c in touched[:count]:
            pieces = _split(offsets, keys, order, position, start[c], front[c], size[c], scratch)
            front[c], largest = 0, 0
            for k in range(pieces):
                if scratch[k + 1] - scratch[k] > scratch[largest + 1] - scratch[largest]:
                    largest = k
            start[c], size[c] = scratch[largest], scratch[largest + 1] - scratch[largest]
            for k in range(pieces):
                if k != largest:
                    start[classes], size[classes] = scratch[k], scratch[k + 1] - scratch[k]
                    for node in order[scratch[k] : scratch[k + 1]]:
                        colour[node], moved[total], total = classes, node, total + 1
                    classes += 1
        changed = moved[:total].copy()
        if total == 0:
            break
    return changed


@subroutine
def _split(
    offsets: Array, keys: Array, order: Array, position: Array,
    first: int, signed: int, size: int, bounds: Array,
) -> int:
    """Sort a class whose last signed node stands for all after it. Fills in the pieces' bounds."""
    stand_in, rest = order[first + signed - 1], size - signed
    _sort_by_signature(offsets, keys, order, position, first, first + signed, bounds)
    pieces, bounds[0] = 1, first
    for k in range(first + 1, first + signed):
        if _compare(offsets, keys, order[k - 1], order[k]) != 0:
            bounds[pieces], pieces = k + (rest if k > position[stand_in] else 0), pieces + 1
    bounds[pieces] = first + size
    for k in range(first + signed - 1, position[stand_in], -1):
        _swap(order, position, k, k + rest)
    return pieces


@subroutine
def _sort_by_signature(
    offsets: Array, keys: Array, order: Array, position: Array, low: int, high: int, stack: Array
) -> None:
    """Three-way quicksort, since most signatures repeat."""
    stack[0], stack[1], depth, random = low, high, 2, low
    while depth:
        depth -= 2
        low, high = stack[depth], stack[depth + 1]
        random = (random * 1103515245 + 12345) % 2**31
        pivot, less, k, more = order[low + random * (high - low) // 2**31], low, low, high
        while k < more:
            sign = _compare(offsets, keys, order[k], pivot)
            if sign > 0:
                more -= 1
                _swap(order, position, k, more)
                continue
            if sign < 0:
                _swap(order, position, k, less)
                less += 1
            k += 1
        for begin, end in (low, less), (more, high):
            if end - begin > 1:
                stack[depth], stack[depth + 1], depth = begin, end, depth + 2


@subroutine
def _compare(offsets: Array, keys: Array, a: int, b: int) -> int:
    i, j = offsets[2 * a], offsets[2 * b]
    length_a, length_b = offsets[2 * a + 2] - i, offsets[2 * b + 2] - j
    for k in range(min(length_a, length_b)):
        if keys[i + k] != keys[j + k]:
            return -1 if keys[i + k] < keys[j + k] else 1
    return length_a - length_b


@subroutine
def _swap(order: Array, position: Array, i: int, j: int) -> None:
    order[i], order[j] = order[j], order[i]
    position[order[i]], position[order[j]] = i, j


@subroutine
def sort(values: Array) -> None:
    """Shell's sort, which allocates nothing and is insertion sort on a short list."""
    gap = len(values) // 3 if len(values) > _SHORT else 1
    while True:
        for k in range(gap, len(values)):
            value = values[k]
            while k >= gap and values[k - gap] > value:
                values[k], k = values[k - gap], k - gap
            values[k] = value
        if gap == 1:
            return
        gap = max(gap * 5 // 11, 1)


@lazily_compiled(_INTS, _INTS, _WORDS, _WORDS, _INTS, numba.int64, numba.int64)
def digest(
    sources: Array, destinations: Array, nodes: Array, edges: Array,
    graph_of: Array, graphs: int, rounds: int,
) -> Array:
    """Two words for each graph, from two for each node and edge. Sums ignore the order."""
    for _ in range(rounds):
        sums = np.zeros_like(nodes)
        for arc in range(len(sources)):
            a, b = sources[arc], destinations[arc]
            for word in range(2):
                sums[b, word] += _mix(nodes[a, word] + edges[arc, word])
                sums[a, word] += _mix(nodes[b, word] - edges[arc, word])
        for node in range(len(nodes)):
            for word in range(2):
                sums[node, word] = _mix(_mix(nodes[node, word]) + sums[node, word])
        nodes = sums
    totals = np.zeros((graphs, 2), np.uint64)
    for node in range(len(nodes)):
        for word in range(2):
            totals[graph_of[node], word] += _mix(nodes[node, word])
    return totals


@subroutine
def _mix(bits: Array) -> Array:
    """SplitMix64. Users store the hashes, so this must never change."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
