"""What the graph around a pair says about a link between them."""

from typing import Any

import numpy as np
from scipy import sparse

from vicinal.arrays import Array
from vicinal.data.pairs import distinct
from vicinal.features.encoders import Block
from vicinal.graph import Adjacency

NUM_PAIR_FEATURES = 11
_HUB = 1000  # paths through such a node say little, and counting them is slow


class Neighbourhoods:
    """Of the graph with its directions, types, repeats and loops forgotten."""

    def __init__(self, arcs: Adjacency) -> None:
        (a, b), n = arcs.edge_index().numpy(force=True), arcs.num_sources
        rows, self._neighbours = np.divmod(
            distinct(np.r_[a * n + b, b * n + a][np.tile(a != b, 2)]), n
        )
        self._offsets = np.searchsorted(rows, np.arange(n + 1))

    def _counts(self, u: Array, v: Array) -> Array:
        from vicinal.kernels.cpu.paths import count_paths

        order, counts = np.argsort(u, kind="stable"), np.empty((len(u), 7))
        counts[order] = count_paths(self._offsets, self._neighbours, u[order], v[order], _HUB)
        return counts

    def score(self, name: str, u: Array, v: Array, one_type: bool) -> Array:
        """Two sides of a bipartite graph have no common neighbours, so paths of three serve."""
        if name == "popularity":
            degree = np.diff(self._offsets).astype(float)
            return degree[u] * degree[v]
        _, adamic_adar, _, _, flow, _, _ = self._counts(u, v).T
        return adamic_adar if one_type else flow

    def features(self, u: Array, v: Array, ordered: bool, similarity: Array) -> Array:
        counts = self._counts(u, v)
        common, degrees = counts[:, 0], counts[:, 5:]
        if not ordered:
            degrees.sort(axis=1)
        jaccard = common / np.maximum(degrees.sum(1) - common, 1)
        exists = counts[:, [0, 3]] > 0
        return np.column_stack([np.log1p(counts), exists, 4 * jaccard, 4 * similarity])

    def nearness(self, rows: Array) -> Any:
        """For each of these nodes, a sparse row of the flow that reaches others in 2 or 3 steps."""
        degree = np.diff(self._offsets)
        share = np.repeat(np.where(degree <= _HUB, 1 / degree.clip(1), 0), degree)
        shape = len(degree), len(degree)
        step = sparse.csr_array((share, self._neighbours, self._offsets), shape=shape, copy=True)
        step.eliminate_zeros()
        first = sparse.csr_array(
            (np.ones(len(share)), self._neighbours, self._offsets), shape=shape
        )
        two = first[rows] @ step
        return two + two @ step


class Similarity:
    """The cosine between two nodes' own features."""

    def __init__(self, x: Block | None) -> None:
        self._x = x
        if x is not None:
            length = np.sqrt((x * x).sum(1))
            self._x = sparse.diags_array(1 / np.where(length > 0, length, 1)) @ x

    def __call__(self, a: Array, b: Array) -> Array:
        return np.zeros(len(a)) if self._x is None else (self._x[a] * self._x[b]).sum(1)
