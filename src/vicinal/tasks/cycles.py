"""Features that message passing cannot compute, so they tell Weisfeiler-Lehman twins apart."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from vicinal.arrays import Array
from vicinal.errors import InputError
from vicinal.graph import Adjacency

_LONGEST = 12
_STARTS_AT_ONCE = 16
_MAX_SPECTRAL_NODES = 300
_MAX_WORK, _MAX_WORK_PER_ARC = 1e8, 200  # an arc costs the nodes of its component

_latest: dict[bytes, Array] = {}  # a search asks about one graph many times


@dataclass(frozen=True)
class Cycles:
    centre: list[float]
    scale: list[float]

    @classmethod
    def fit(cls, arcs: Adjacency) -> "Cycles":
        if not are_affordable(arcs):
            raise InputError("The graph's components are too large for --cycles.")
        x = cycle_features(arcs)
        return cls(x.mean(0).tolist(), x.std(0).clip(min=0.01).tolist())

    def encode(self, arcs: Adjacency) -> Array:
        return ((cycle_features(arcs) - self.centre) / self.scale).clip(-10, 10).astype(np.float32)


def are_affordable(arcs: Adjacency) -> bool:
    a, component = _simple(arcs)
    work = np.bincount(component)[component] @ np.diff(a.indptr)
    return bool(work <= max(_MAX_WORK, _MAX_WORK_PER_ARC * a.nnz))


def cycle_features(arcs: Adjacency) -> Array:
    """For each node: cycles, a random walk's returns, and its component's size and spectrum.

    Directions, weights and loops are left out.
    """
    a, component = _simple(arcs)
    key = hashlib.sha256(a.indptr.tobytes() + a.indices.tobytes()).digest()
    if (x := _latest.get(key)) is None:
        _latest.clear()
        x = _latest[key] = _features(a, component)
    return x


def _simple(arcs: Adjacency) -> tuple[Any, Array]:
    u, v = arcs.edge_index().numpy(force=True)
    a = sparse.csr_array((u != v, (u, v)), shape=arcs.shape)
    a = (a + a.T).astype(float)
    a.eliminate_zeros()
    return a, csgraph.connected_components(a, directed=False)[1]


def _features(a: Any, component: Array) -> Array:
    sizes = np.bincount(component)[component]
    order = np.lexsort([component, sizes])
    a, sizes, component = a[order][:, order], sizes[order], component[order]
    is_first = np.diff(component, prepend=-1) != 0
    place = np.arange(len(order)) - np.flatnonzero(is_first)[is_first.cumsum() - 1]

    walks = np.zeros((len(order), 2 * (_LONGEST - 2)))
    # Components never meet, so one column follows the walks from a node of each.
    for start in range(0, sizes.max(initial=0), _STARTS_AT_ONCE):
        rest = slice(np.searchsorted(sizes, start, "right"), None)
        nodes = np.flatnonzero((place[rest] >= start) & (place[rest] < start + _STARTS_AT_ONCE))
        walks[rest][nodes] = _closed_walks(a[rest, rest], nodes, place[rest][nodes] - start)
    x = np.column_stack([walks, np.log(sizes), _eigenvalues(a, sizes, place)])
    return x[order.argsort()].round(9)  # or the nodes' order would show in the last digits


def _closed_walks(a: Any, nodes: Array, columns: Array) -> Array:
    """Walks that never turn straight back, which a tree has none of, then random ones."""
    degree, before = a.sum(1)[:, None], np.zeros((a.shape[0], _STARTS_AT_ONCE))
    before[nodes, columns] = 1
    onward, found = a @ before, []
    chance = onward / degree.clip(1)
    for length in range(2, _LONGEST + 1):
        before, onward = onward, a @ onward - (degree - (length > 2)) * before
        chance = a @ chance / degree.clip(1)
        found += [np.log1p(onward[nodes, columns].clip(0)), chance[nodes, columns]] * (length > 2)
    return np.column_stack(found)


def _eigenvalues(a: Any, sizes: Array, place: Array) -> Array:
    """The Laplacian's two lowest above 0, and its highest."""
    found = np.zeros((len(sizes), 3))
    for size in np.unique(sizes[(sizes > 2) & (sizes <= _MAX_SPECTRAL_NODES)]):
        rows = slice(*np.searchsorted(sizes, [size, size + 1]))
        (u, v), stacked = a[rows].nonzero(), np.zeros((rows.stop - rows.start, size))
        stacked[u, place[v]] = -1
        stacked[np.arange(len(stacked)), place[rows]] = -stacked.sum(1)
        values = np.linalg.eigvalsh(stacked.reshape(-1, size, size))
        found[rows] = np.log(values[:, [1, 2, -1]]).repeat(size, axis=0)
    return found
