"""What the short paths between two nodes say about a link between them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from vicinal.arrays import Array, Matrix, distinct
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.features.encoded import EncodedTables

NUM_PAIR_FEATURES = 11
_HUB_DEGREE = 1000  # Paths through a larger hub say little, and counting them is slow.


class PathCounts(NamedTuple):
    """Each is counted for a pair u, v, as if there were no edge between the two."""

    common_neighbours: Array
    adamic_adar: Array
    resource_allocation: Array
    paths_of_three: Array
    weighted_paths_of_three: Array
    source_degree: Array
    target_degree: Array


class Paths:
    """A graph without its directions, types, repeats and loops, laid out for counting paths."""

    def __init__(self, ends: Array, num_nodes: int, times: Array | None = None) -> None:
        """With `times`, an edge dates from the earliest row that joins its two nodes."""
        a, b = ends.astype(np.int64)
        is_kept = np.tile(a != b, 2)
        arcs = np.r_[a * num_nodes + b, b * num_nodes + a][is_kept]
        if times is None:
            arcs = distinct(arcs)
            self._times = np.zeros(len(arcs))
        else:
            rows = np.tile(np.arange(len(times)), 2)[is_kept]
            order = np.lexsort([rows, times[rows], arcs // num_nodes])
            order = order[np.sort(np.unique(arcs[order], return_index=True)[1])]
            arcs = arcs[order]
            self._times = times[rows[order]]
        nodes, self._neighbours = np.divmod(arcs, num_nodes)
        self._offsets = np.searchsorted(nodes, np.arange(num_nodes + 1))

    @classmethod
    def of(cls, data: EncodedTables) -> "Paths":
        dataset = data.dataset

        def build() -> Paths:
            times = None
            if data.clock:
                times = np.concatenate([timeline.edge_times(dataset, r) for r in dataset.edges])
            return cls(dataset.ends(), dataset.num_nodes, times)

        return data.derive("paths", build)

    @property
    def degrees(self) -> Array:
        """Each node's number of neighbours, at any time."""
        return np.diff(self._offsets).astype(float)

    def count(self, pairs: Array, times: Array | None = None) -> PathCounts:
        """`pairs` are global node numbers. A pair with a time sees only earlier edges."""
        from vicinal.kernels.cpu.paths import count_paths

        limits = np.zeros(pairs.shape[1]) if times is None else timeline.just_before(times)
        order = np.lexsort([limits, pairs[0]])
        u, v = np.ascontiguousarray(pairs[:, order])
        counts = np.empty((len(order), len(PathCounts._fields)))
        counts[order] = count_paths(
            self._offsets, self._neighbours, self._times, u, v, limits[order], _HUB_DEGREE
        )
        return PathCounts(*counts.T)

    def nearness(self, nodes: Array) -> Matrix:
        """Return a sparse row for each node: the flow that reaches others in two or three steps."""
        degree = np.diff(self._offsets)
        shape = len(degree), len(degree)
        share = np.repeat(np.where(degree <= _HUB_DEGREE, 1 / degree.clip(1), 0), degree)
        step = sparse.csr_array((share, self._neighbours, self._offsets), shape=shape, copy=True)
        step.eliminate_zeros()
        adjacency = sparse.csr_array((np.ones(len(share)), self._neighbours, self._offsets), shape)
        after_two_steps = adjacency[nodes] @ step
        return after_two_steps + after_two_steps @ step


def pair_features(data: EncodedTables, paths: Paths, examples: Examples) -> Array:
    """Describe each pair by its short paths, its degrees and how alike its own columns are."""
    counts = paths.count(data.global_seeds(examples), examples.time)
    logs = np.log1p(np.column_stack(counts))
    if not data.subject.pair_space(data.dataset).is_ordered:
        logs[:, -2:].sort(axis=1)  # These are the two degrees.
    either = counts.source_degree + counts.target_degree - counts.common_neighbours
    jaccard = counts.common_neighbours / np.maximum(either, 1)
    has_paths = [counts.common_neighbours > 0, counts.paths_of_three > 0]
    return np.column_stack([logs, *has_paths, 4 * jaccard, 4 * _cosines(data, examples)])


def _cosines(data: EncodedTables, examples: Examples) -> Array:
    source_type, target_type = data.subject.seed_types
    if source_type != target_type:
        return np.zeros(len(examples))

    def unit_rows() -> Matrix:
        x = data.features_and_blank_row(source_type) if data.clock else data.features[source_type]
        length = np.sqrt((x * x).sum(1))
        return sparse.diags_array(1 / np.where(length > 0, length, 1)) @ x

    x = data.derive("unit rows", unit_rows)
    u, v = (data.feature_rows(source_type, end, examples.time) for end in examples.seeds)
    return (x[u] * x[v]).sum(1)
