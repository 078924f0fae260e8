"""Breadth-first searches over a CSR of NumPy arrays that has no repeated arcs."""

import numba
import numpy as np

from vicinal.kernels.cpu.colours import sort
from vicinal.kernels.cpu.jit import lazily_compiled
from vicinal.kernels.cpu.vector import Array

_INTS = numba.int64[::1]


@lazily_compiled(_INTS, _INTS, _INTS, numba.int64)
def nearest(offsets: Array, neighbours: Array, roots: Array, size: int) -> Array:
    """Each root's first `size` nodes by (distance, number), padded with -1.

    Rows must be sorted. Only the head of one can then matter, so a hub costs no more than a leaf.
    """
    fields = np.full((len(roots), size), -1, np.int64)
    seen_by, found = np.full(len(offsets) - 1, -1, np.int64), np.empty(size * size + 1, np.int64)
    for field, root in enumerate(roots):
        if root < 0:
            continue
        found[0], seen_by[root], level, count = root, field, 0, 1
        while level < count < size:
            frontier, level = found[level:count], count
            for node in frontier:
                for other in neighbours[offsets[node] : offsets[node + 1]][:size]:
                    if seen_by[other] != field:
                        seen_by[other], found[count], count = field, other, count + 1
            sort(found[level:count])
        for place in range(min(count, size)):
            fields[field, place] = found[place]
    return fields


@lazily_compiled(_INTS, _INTS, numba.int64[:, ::1])
def entries_within(offsets: Array, neighbours: Array, fields: Array) -> Array:
    """[field, i, j]: the entry of sorted row fields[i] that holds fields[j], or -1."""
    count, size = fields.shape
    entries = np.full((count, size, size), -1, np.int64)
    for field, i, j in np.ndindex(count, size, size):
        row, wanted = fields[field, i], fields[field, j]
        if row >= 0 and wanted >= 0:
            low, high = offsets[row], offsets[row + 1]
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if neighbours[middle] < wanted else (low, middle)
            if low < offsets[row + 1] and neighbours[low] == wanted:
                entries[field, i, j] = low
    return entries


@lazily_compiled(_INTS, _INTS)
def betweenness(offsets: Array, neighbours: Array) -> Array:
    """Brandes's algorithm: the shortest paths through each node, over ordered pairs."""
    nodes = len(offsets) - 1
    total, paths, owed = np.zeros(nodes), np.zeros(nodes), np.zeros(nodes)
    distance, queue = np.full(nodes, -1, np.int64), np.empty(nodes, np.int64)
    for root in range(nodes):
        queue[0], distance[root], paths[root], head, count = root, 0, 1, 0, 1
        while head < count:
            node, head = queue[head], head + 1
            for other in neighbours[offsets[node] : offsets[node + 1]]:
                if distance[other] < 0:
                    distance[other], queue[count], count = distance[node] + 1, other, count + 1
                if distance[other] == distance[node] + 1:
                    paths[other] += paths[node]
        for node in queue[1:count][::-1]:
            for other in neighbours[offsets[node] : offsets[node + 1]]:
                if distance[other] == distance[node] + 1:
                    owed[node] += paths[node] / paths[other] * (1 + owed[other])
            total[node] += owed[node]
        for node in queue[:count]:
            distance[node], paths[node], owed[node] = -1, 0, 0
    return total
