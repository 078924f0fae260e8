"""Numbers distinct values, and lays out distinct edges.

Callers allocate, since NumPy asks for huge pages and Numba does not.
"""

import numba
import numpy as np

from vicinal.kernels.cpu.jit import lazily_compiled
from vicinal.kernels.cpu.vector import Array, prefetch_cell

_INTS = numba.int64[::1]
_AHEAD = 16


@lazily_compiled(_INTS, _INTS, numba.int64, _INTS)
def number_hashes(hashes: Array, table: Array, count: int, numbers: Array) -> int:
    """Number each in order of appearance, going on from `count`, which is returned.

    By linear probing: a slot of `table` is a hash, then its number plus 1. Some must stay empty.
    """
    mask = len(table) - 2
    for row in range(len(hashes)):
        prefetch_cell(table, hashes[min(row + _AHEAD, len(hashes) - 1)] & mask)
        slot = hashes[row] & mask
        while table[slot + 1] and table[slot] != hashes[row]:
            slot = (slot + 2) & mask
        if not table[slot + 1]:
            count += 1
            table[slot], table[slot + 1] = hashes[row], count
        numbers[row] = table[slot + 1] - 1
    return count


@lazily_compiled(_INTS, _INTS, _INTS, numba.int32[:, ::1])
def both_ways(low: Array, high: Array, cursors: Array, arcs: Array) -> None:
    """From sorted edges, each arc's source and edge. `cursors` start each destination's arcs."""
    for edge in range(len(low)):
        prefetch_cell(cursors, high[min(edge + 2 * _AHEAD, len(low) - 1)])
        prefetch_cell(arcs, 2 * cursors[high[min(edge + _AHEAD, len(low) - 1)]])
        u, v = np.uint64(low[edge]), np.uint64(high[edge])
        arcs[cursors[u], 0], arcs[cursors[u], 1] = v, edge
        cursors[u] += 1
        if u != v:
            arcs[cursors[v], 0], arcs[cursors[v], 1] = u, edge
            cursors[v] += 1
