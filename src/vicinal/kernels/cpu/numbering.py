"""Numbers distinct values from their hashes."""

import numba
import numpy as np

from vicinal.kernels.cpu.jit import lazily_compiled
from vicinal.kernels.cpu.vector import Array


@lazily_compiled(numba.types.Array(numba.uint64, 1, "C", readonly=True))
def number_hashes(hashes: Array) -> tuple[Array, Array]:
    """Each one's number, in order of appearance, and where each number first appears."""
    numbers, first, count = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.int64), 0
    table = np.zeros((1024, 2), np.uint64)  # a hash and its number plus 1, by linear probing
    for row in range(len(hashes)):
        if 2 * count > len(table):
            old, table = table, np.zeros((4 * len(table), 2), np.uint64)
            for k in range(len(old)):
                if old[k, 1]:
                    slot = np.int64(old[k, 0]) & (len(table) - 1)
                    while table[slot, 1]:
                        slot = (slot + 1) & (len(table) - 1)
                    table[slot, 0], table[slot, 1] = old[k, 0], old[k, 1]
        slot = np.int64(hashes[row]) & (len(table) - 1)
        while table[slot, 1] and table[slot, 0] != hashes[row]:
            slot = (slot + 1) & (len(table) - 1)
        if not table[slot, 1]:
            table[slot, 0], table[slot, 1], first[count] = hashes[row], count + 1, row
            count += 1
        numbers[row] = np.int64(table[slot, 1]) - 1
    return numbers, first[:count].copy()
