"""Grows and walks regression trees. `tests/job/test_trees.py` holds them to scikit-learn's.

Importing that would take longer than the rest of a small job.
"""

import numpy as np

from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import launch_serial, launch_untiled
from vicinal.kernels.cpu.vector import Array
from vicinal.kernels.csr import even_chunks

_ROWS_PER_CHUNK = 256
_LEAST_GAIN = 1e-9

# fmt: off


def best_splits(
    columns: tuple[Array, Array, Array], features: Array, node_of_row: Array,
    y: Array, nodes: int, fewest: int,
) -> tuple[Array, Array]:
    """For each node, the feature (or -1) and threshold that most lower the squared error of `y`.

    `columns` are CSC's offsets, rows and values, without zeros, and ascending in each column. A row
    whose node is -1 takes no part, and each side of a split has at least `fewest`.
    """
    totals, sums = np.zeros((2, nodes, y.shape[1] + 1))  # each ends in its count of rows
    best, last = np.zeros((nodes, 3)), np.zeros(nodes)
    best[:, 0], best[:, 1] = _LEAST_GAIN, -1
    given = *columns, features, node_of_row, y, fewest
    launch_serial(_best_splits, len(features), *given, totals, sums, last, best)
    return best[:, 1].astype(np.int64), best[:, 2]


@helper
def _best_splits(
    start: int, stop: int, offsets: Array, rows: Array, values: Array, features: Array,
    node_of_row: Array, y: Array, fewest: int, totals: Array, sums: Array, last: Array, best: Array,
) -> None:
    for row in range(len(y)):
        if node_of_row[row] >= 0:
            _add(totals, node_of_row[row], y, row)
    # Each side is walked from its far end towards zero, so the zeros need no visit.
    for side in range(2 * start, 2 * stop):
        feature, step = features[side // 2], 1 - 2 * (side % 2)
        first, end = offsets[feature], offsets[feature + 1]
        entry = first if step > 0 else end - 1
        while entry >= first and entry < end and step * values[entry] < 0:
            node = node_of_row[rows[entry]]
            if node >= 0:
                if values[entry] != last[node]:
                    middle = (last[node] + values[entry]) / 2
                    _consider(totals, sums, node, fewest, feature, middle, best)
                _add(sums, node, y, rows[entry])
                last[node] = values[entry]
            entry += step
        for node in range(len(sums)):
            if sums[node, -1]:
                _consider(totals, sums, node, fewest, feature, last[node] / 2, best)
                for k in range(sums.shape[1]):
                    sums[node, k] = 0


@helper
def _add(sums: Array, node: int, y: Array, row: int) -> None:
    for k in range(y.shape[1]):
        sums[node, k] += y[row, k]
    sums[node, y.shape[1]] += 1


@helper
def _consider(
    totals: Array, sums: Array, node: int, fewest: int, feature: int, threshold: float, best: Array
) -> None:
    width = sums.shape[1] - 1
    count, everyone = sums[node, width], totals[node, width]
    if fewest <= count <= everyone - fewest:
        share, gap = count / everyone, 0.0
        for k in range(width):
            gap += (sums[node, k] - share * totals[node, k]) ** 2
        if gap > best[node, 0] * count * (1 - share):
            best[node, 0] = gap / (count * (1 - share))
            best[node, 1], best[node, 2] = feature, threshold


def add_leaves(
    x: Array, roots: Array, firsts: Array, features: Array, thresholds: Array,
    children: Array, values: Array, out: Array,
) -> None:
    """Add each tree's leaf for each row of `x`. A node is a leaf unless its children follow it."""
    trees = roots, firsts, features, thresholds, children, values
    launch_untiled(_add_leaves, even_chunks(len(x), _ROWS_PER_CHUNK), x, *trees, out)


@helper
def _add_leaves(
    start: int, stop: int, x: Array, roots: Array, firsts: Array, features: Array,
    thresholds: Array, children: Array, values: Array, out: Array,
) -> None:
    for tree in range(len(roots)):
        for row in range(start, stop):
            node = roots[tree]
            while min(children[node, 0], children[node, 1]) > node:
                node = children[node, int(x[row, features[node]] > thresholds[node])]
            for k in range(values.shape[1]):
                out[row, firsts[tree] + k] += values[node, k]
