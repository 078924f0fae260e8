"""Features that message passing cannot compute, which tell apart graphs that WL cannot."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from vicinal.arrays import Array, Matrix
from vicinal.errors import InputError
from vicinal.features.encoded import EncodedGraphs, EncodedTables
from vicinal.store.records import CyclesRecord

AnyGraph: TypeAlias = EncodedTables | EncodedGraphs

_SHORTEST = 3
_LONGEST = 12
_STARTS_AT_ONCE = 16
_MAX_SPECTRAL_NODES = 300
# The work for an arc is the number of nodes in its component.
_MAX_WORK = 1e8
_MAX_WORK_PER_ARC = 200


@dataclass(frozen=True)
class Cycles:
    """Standardises `cycle_features`."""

    centre: list[float]
    scale: list[float]

    @classmethod
    def fit(cls, data: AnyGraph) -> "Cycles":
        if not are_affordable(data):
            raise InputError("The graph's components are too large for --cycles.")
        x = cycles_of(data)
        return cls(x.mean(0).tolist(), x.std(0).clip(min=0.01).tolist())

    def encode(self, x: Array) -> Array:
        return ((x - self.centre) / self.scale).clip(-10, 10).astype(np.float32)

    def state(self) -> CyclesRecord:
        return {"centre": self.centre, "scale": self.scale}

    @classmethod
    def load(cls, record: CyclesRecord) -> "Cycles":
        return cls(record["centre"], record["scale"])


def are_affordable(data: AnyGraph) -> bool:
    a = _adjacency_matrix(data)
    component = csgraph.connected_components(a, directed=False)[1]
    work = np.bincount(component)[component] @ np.diff(a.indptr)
    return bool(work <= max(_MAX_WORK, _MAX_WORK_PER_ARC * a.nnz))


def cycles_of(data: AnyGraph) -> Array:
    return data.derive("cycles", lambda: cycle_features(_adjacency_matrix(data)))


def _adjacency_matrix(data: AnyGraph) -> Matrix:
    if isinstance(data, EncodedTables):
        return simple_graph(data.dataset.ends(), data.dataset.num_nodes)
    graphs = data.graphs
    return simple_graph(np.stack([graphs.sources, graphs.destinations]), int(graphs.sizes.sum()))


def simple_graph(ends: Array, nodes: int) -> Matrix:
    """Build the adjacency matrix without directions, weights, repeats or loops."""
    u, v = ends
    a = sparse.csr_array((u != v, (u, v)), shape=(nodes, nodes))
    a = (a + a.T).astype(float)
    a.eliminate_zeros()
    return a


def cycle_features(a: Matrix) -> Array:
    """For each node: cycles, a random walk's returns, and its component's size and spectrum."""
    component = csgraph.connected_components(a, directed=False)[1]
    sizes = np.bincount(component)[component]
    order = np.lexsort([component, sizes])
    a = a[order][:, order]
    sizes = sizes[order]
    is_first = np.diff(component[order], prepend=-1) != 0
    place = np.arange(len(order)) - np.flatnonzero(is_first)[is_first.cumsum() - 1]

    walks = np.zeros((len(order), 2 * (_LONGEST - _SHORTEST + 1)))
    # Components never meet, so one column follows the walks from a node of each.
    for start in range(0, sizes.max(initial=0), _STARTS_AT_ONCE):
        rest = slice(np.searchsorted(sizes, start, "right"), None)
        nodes = np.flatnonzero((place[rest] >= start) & (place[rest] < start + _STARTS_AT_ONCE))
        walks[rest][nodes] = _closed_walks(a[rest, rest], nodes, place[rest][nodes] - start)
    x = np.column_stack([walks, np.log(sizes), _eigenvalues(a, sizes, place)])
    return x[order.argsort()].round(9)  # Otherwise the nodes' order would show in the last digits.


def _closed_walks(a: Matrix, nodes: Array, columns: Array) -> Array:
    """For each length, count non-backtracking closed walks, and a random walk's returns."""
    degree = a.sum(1)[:, None]
    shorter = np.zeros((a.shape[0], _STARTS_AT_ONCE))
    shorter[nodes, columns] = 1
    walks = a @ shorter
    chance = walks / degree.clip(1)
    found = []
    for length in range(2, _LONGEST + 1):
        backtracking = (degree if length == 2 else degree - 1) * shorter
        shorter = walks
        walks = a @ walks - backtracking
        chance = a @ chance / degree.clip(1)
        if length >= _SHORTEST:
            found += [np.log1p(walks[nodes, columns].clip(0)), chance[nodes, columns]]
    return np.column_stack(found)


def _eigenvalues(a: Matrix, sizes: Array, place: Array) -> Array:
    """Return the logarithms of the Laplacian's two lowest eigenvalues above 0, and its highest."""
    found = np.zeros((len(sizes), 3))
    for size in np.unique(sizes[(sizes > 2) & (sizes <= _MAX_SPECTRAL_NODES)]):
        rows = slice(*np.searchsorted(sizes, [size, size + 1]))
        u, v = a[rows].nonzero()
        laplacians = np.zeros((rows.stop - rows.start, size))
        laplacians[u, place[v]] = -1
        laplacians[np.arange(len(laplacians)), place[rows]] = -laplacians.sum(1)
        values = np.linalg.eigvalsh(laplacians.reshape(-1, size, size))
        found[rows] = np.log(values[:, [1, 2, -1]]).repeat(size, axis=0)
    return found
