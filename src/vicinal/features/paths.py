"""What the short paths between two nodes say about a link between them."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy import sparse

from vicinal import scratch
from vicinal.arrays import Array, Matrix, distinct
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.features.encoded import EncodedTables
from vicinal.sampling.prefetch import prefetched

NUM_PAIR_FEATURES = 11
HUB_DEGREE = 1000  # Paths through a larger hub say little, and counting them is slow.
_FEW_PAIRS = 20_000
_MOST_STEPS = 100_000_000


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
        self._two_steps: dict[int, Array] = {}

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

    def affordable_hub_degree(self) -> int:
        """Return the highest degree that paths can be counted through in a second or so."""
        degrees = np.sort(self.degrees)
        too_costly = degrees[np.square(degrees).cumsum() > _MOST_STEPS]
        return int(min(too_costly.min(initial=np.inf) - 1, HUB_DEGREE))

    def count(self, pairs: Array, times: Array | None = None, hub: int = HUB_DEGREE) -> PathCounts:
        """`pairs` are global node numbers. A pair with a time sees only earlier edges."""
        from vicinal.kernels.cpu.paths import count_paths

        limits = np.zeros(pairs.shape[1]) if times is None else timeline.just_before(times)
        is_swapped = self._is_cheaper_from_target(pairs, hub, shares_work=times is None)
        pairs = np.where(is_swapped, pairs[::-1], pairs)
        order = np.lexsort([limits, pairs[0]])
        counts = np.empty((len(order), len(PathCounts._fields)))

        def count_part(rows: Array) -> Array:
            graph = self._offsets, self._neighbours, self._times
            return count_paths(*graph, *np.ascontiguousarray(pairs[:, rows]), limits[rows], hub)

        threads = torch.get_num_threads() if len(order) > _FEW_PAIRS else 0
        parts = np.array_split(order, max(threads, 1))
        counts[order] = np.concatenate(list(prefetched(count_part, parts, threads)))
        counts[is_swapped, -2:] = counts[is_swapped, :-3:-1]  # These are the two degrees.
        return PathCounts(*counts.T)

    def _is_cheaper_from_target(self, pairs: Array, hub: int, shares_work: bool) -> Array:
        """Counting walks two steps from one end, once for all its pairs, and one from the other."""
        degrees = self.degrees
        if hub not in self._two_steps:
            steps = np.r_[0, np.where(degrees <= hub, degrees, 1)[self._neighbours].cumsum()]
            self._two_steps[hub] = np.diff(steps[self._offsets])
        two_steps = self._two_steps[hub][pairs]
        if shares_work:
            two_steps /= np.bincount(pairs.ravel())[pairs]
        from_source, from_target = two_steps + degrees[pairs[::-1]]
        return from_target < from_source

    def nearness(
        self, nodes: Array, times: Array | None, others: slice, hub: int, factors: list[float]
    ) -> Array:
        """Return [nodes, others]: `adamic_adar` and `weighted_paths_of_three`, by their factors."""
        from vicinal.kernels.cpu.paths import add_nearness

        limits = np.zeros(len(nodes)) if times is None else timeline.just_before(times)
        out = np.zeros((len(nodes), others.stop - others.start), np.float32)
        graph = self._offsets, self._neighbours, self._times
        add_nearness(
            *graph, nodes.astype(np.int64), limits, hub, np.array(factors, float), others.start, out
        )
        return out

    def two_steps_from(self, nodes: Array, random: Generator) -> Array:
        """Return the end of a random walk from each node, or −1 if it has no neighbour."""
        ends = np.full(len(nodes), -1)
        degrees = np.diff(self._offsets)
        can_walk = degrees[nodes] > 0
        nodes = nodes[can_walk]
        for _ in range(2):
            nodes = self._neighbours[self._offsets[nodes] + random.integers(degrees[nodes])]
        ends[can_walk] = nodes
        return ends

    def chance_of_two_steps(self, pairs: Array) -> Array:
        """Return the chance that `two_steps_from` each source ends at its target."""
        return self.count(pairs, hub=0).resource_allocation / self.degrees[pairs[0]].clip(1)

    def degrees_before(self, times: Array, nodes: slice) -> Array:
        """Return [times, nodes]. If the edges have no times, they are all at 0."""
        from vicinal.kernels.cpu.paths import degrees_at

        limits = timeline.just_before(times)
        return degrees_at(self._offsets, self._times, nodes.start, nodes.stop, limits)


def by_busier_end(pairs: Array) -> Array:
    """Order pairs so that those of one node are together, and its paths are walked only once."""
    uses = np.bincount(pairs.ravel())[pairs]
    return np.argsort(np.where(uses[0] >= uses[1], *pairs), kind="stable")


def pair_features(data: EncodedTables, paths: Paths, examples: Examples, hub: int) -> Array:
    """Describe each pair by its short paths, its degrees and how alike its own columns are."""
    counts = paths.count(data.global_seeds(examples), examples.time, hub)
    logs = np.log1p(np.column_stack(counts))
    if not data.subject.pair_space(data.dataset).is_ordered:
        logs[:, -2:].sort(axis=1)  # These are the two degrees.
    either = counts.source_degree + counts.target_degree - counts.common_neighbours
    jaccard = counts.common_neighbours / np.maximum(either, 1)
    has_paths = [counts.common_neighbours > 0, counts.paths_of_three > 0]
    return np.column_stack([logs, *has_paths, 4 * jaccard, 4 * cosines(data, examples)])


def unit_rows(data: EncodedTables, node_type: str) -> Matrix:
    """Scale each row of a type's features to a length of 1."""

    def build() -> Matrix:
        x = data.dated_features(node_type)
        length = np.sqrt((x * x).sum(1))
        return sparse.diags_array(1 / np.where(length > 0, length, 1)) @ x

    return data.derive(("unit rows", node_type), build)


def cosines(data: EncodedTables, examples: Examples) -> Array:
    source_type, target_type = data.subject.seed_types
    if source_type != target_type:
        return np.zeros(len(examples))
    x = unit_rows(data, source_type)
    u, v = (data.feature_rows(source_type, end, examples.time) for end in examples.seeds)
    parts = scratch.slices(len(u), x.size // x.shape[0])
    return np.concatenate([(x[u[rows]] * x[v[rows]]).sum(1) for rows in parts])
