"""Grows and walks regression trees. `tests/job/test_trees.py` holds them to scikit-learn's.

Importing that would take longer than the rest of a small job.
"""

import numba
import numpy as np

from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import launch_serial, launch_untiled
from vicinal.kernels.cpu.vector import Array, load, place, store
from vicinal.kernels.csr import even_chunks

_ROWS_PER_CHUNK = 256
_LEAST_GAIN = 1e-7
LANES = 4
_THRESHOLDS = 512  # that are tried in a column, over all of a level's nodes

# fmt: off


def best_splits(
    columns: tuple[Array, Array, Array], features: Array, node_of_row: Array,
    y: Array, nodes: int, fewest: int,
) -> tuple[Array, Array]:
    """For each node, the feature (or -1) and threshold that most lower the squared error of `y`.

    `columns` are CSC's offsets, rows and values, without zeros, and ascending in each column. A row
    whose node is -1 takes no part, and each side of a split has at least `fewest`. `y` has a
    multiple of `LANES` columns, and the last is 1, so that each sum ends in its number of rows.
    """
    totals, chunks = np.zeros((nodes, y.shape[1]), np.float32), even_chunks(len(features), 8)
    launch_serial(_totals, len(y), node_of_row, y, totals)
    sums = np.zeros((len(chunks) - 1, nodes, y.shape[1] + LANES), np.float32)
    best = np.tile([_LEAST_GAIN, -1, 0], (len(chunks) - 1, nodes, 1))  # gain, feature, threshold
    stride = max(int(totals[:, -1].sum()) // _THRESHOLDS, 1)
    given = *columns, features, node_of_row, y, totals, fewest, stride
    launch_untiled(_best_splits, chunks, *given, *(a.reshape(-1, a.shape[2]) for a in (sums, best)))
    _, feature, threshold = best[best[:, :, 0].argmax(0), np.arange(nodes)].T
    return feature.astype(np.int64), threshold


@helper
def _totals(start: int, stop: int, node_of_row: Array, y: Array, totals: Array) -> None:
    for row in range(start, stop):
        if node_of_row[row] >= 0:
            _add(totals, node_of_row[row], y, row)


@helper
def _best_splits(
    start: int, stop: int, offsets: Array, rows: Array, values: Array, features: Array,
    node_of_row: Array, y: Array, totals: Array, fewest: int, stride: int,
    every_sums: Array, every_best: Array,
) -> None:
    nodes, width = totals.shape
    chunk = ((start + 1) * (len(every_best) // nodes) - 1) // max(len(features), 1)
    sums, best = every_sums[chunk * nodes :], every_best[chunk * nodes :]
    count, last, due = width - 1, width, width + 1  # where `sums` keeps each
    # Each side is walked from its far end towards zero, so the zeros need no visit.
    for side in range(2 * start, 2 * stop):
        feature, step = features[side // 2], 1 - 2 * (side % 2)
        first, end = offsets[feature], offsets[feature + 1]
        entry = first if step > 0 else end - 1
        while entry >= first and entry < end and step * values[entry] < 0:
            row, value = rows[numba.uint64(entry)], values[numba.uint64(entry)]
            node = node_of_row[numba.uint32(row)]
            if node >= 0:
                if sums[node, count] >= sums[node, due] and value != sums[node, last]:
                    middle = (np.float64(sums[node, last]) + value) / 2
                    _consider(totals, sums, node, fewest, feature, middle, best)
                    sums[node, due] = sums[node, count] + stride
                _add(sums, node, y, row)
                sums[node, last] = value
            entry += step
        for node in range(nodes):
            if sums[node, count]:
                _consider(totals, sums, node, fewest, feature, sums[node, last] / 2, best)
                for k in range(sums.shape[1]):
                    sums[node, k] = 0


@helper
def _add(sums: Array, node: int, y: Array, row: int) -> None:
    for first in range(0, y.shape[1], LANES):
        tile = place(y, 1, LANES, 0, 0, first, y.shape[1])
        store(sums, node, tile, load(sums, node, tile) + load(y, row, tile))


@helper
def _consider(
    totals: Array, sums: Array, node: int, fewest: int, feature: int, threshold: float, best: Array
) -> None:
    width = totals.shape[1] - 1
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
