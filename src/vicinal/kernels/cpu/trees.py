"""Walks regression trees. `tests/estimators/test_trees.py` holds it to scikit-learn's results."""

import numba
import numpy as np

from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import launch_untiled
from vicinal.kernels.cpu.vector import Array
from vicinal.kernels.csr import even_chunks

_ROWS_PER_CHUNK = 256

# fmt: off


def add_leaves(
    x: Array, roots: Array, firsts: Array, features: Array, thresholds: Array,
    children: Array, values: Array, out: Array,
) -> None:
    """Add each tree's leaf for each row of `x`. A node is a leaf unless its children follow it."""
    own = np.arange(len(children))[:, None]
    steps = np.where((children > own).all(1, keepdims=True), children, own)  # a leaf stays put
    trees, nodes = (roots, firsts, features, thresholds, steps, values), np.empty(len(x), np.int64)
    launch_untiled(_add_leaves, even_chunks(len(x), _ROWS_PER_CHUNK), x, *trees, nodes, out)


@helper
def _add_leaves(
    start: int, stop: int, x: Array, roots: Array, firsts: Array, features: Array,
    thresholds: Array, steps: Array, values: Array, nodes: Array, out: Array,
) -> None:
    rows = range(numba.uint64(start), numba.uint64(stop))
    for tree in range(len(roots)):
        for row in rows:
            nodes[row] = roots[tree]
        has_moved = True
        while has_moved:  # all rows go down together, so that none waits for the one before
            has_moved = False
            for row in rows:
                node = numba.uint64(nodes[row])
                is_right = x[row, numba.uint64(features[node])] > thresholds[node]
                nodes[row] = steps[node, numba.uint64(is_right)]
                has_moved |= numba.uint64(nodes[row]) != node
        for row in rows:
            for k in range(values.shape[1]):
                out[row, numba.uint64(firsts[tree] + k)] += values[numba.uint64(nodes[row]), k]
