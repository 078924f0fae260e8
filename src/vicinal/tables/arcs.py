"""Edge rows as the arcs that messages pass along."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vicinal.graph.graph import Relation
from vicinal.notes import Notes, count
from vicinal.tables.network import Network


class Arcs(NamedTuple):
    """Sorted by destination, then source, so the order of the rows does not matter."""

    sources: NDArray[np.int64]
    destinations: NDArray[np.int64]
    weights: NDArray[np.float64] | None
    edge_of_arc: NDArray[np.intp]  # distinct edges are numbered, both ways round alike
    edge_of_row: NDArray[np.intp]


def merged_arcs(network: Network, relation: Relation, directed: bool, notes: Notes) -> Arcs:
    """Between two node types, arcs run from source to target only."""
    edges, nodes = network.edges[relation], max(network.sizes.values())
    one_way = directed or relation.source != relation.destination
    ends = edges.sources, edges.targets
    return merge_arcs(*ends, edges.weights, nodes, one_way, edges.table.name, notes)


def merge_arcs(
    a: NDArray[np.int64],
    b: NDArray[np.int64],
    weights: NDArray[np.float64] | None,
    n: int,
    directed: bool,
    name: str,
    notes: Notes,
) -> Arcs:
    """One arc for each distinct edge, or one each way.

    Repeated rows add their weights. An undirected edge that is listed both ways round gets the
    mean of the two.
    """
    ordered, ordered_of_row = np.unique(b * n + a, return_inverse=True)
    b, a = np.divmod(ordered, n)
    if weights is not None:
        weights = np.bincount(ordered_of_row, weights, len(ordered)).astype(float)
    if repeats := len(ordered_of_row) - len(ordered):
        notes.say(f"{name}: merged {count(repeats, 'duplicate edge')}.")
    if directed:
        return Arcs(a, b, weights, np.arange(len(a)), ordered_of_row)

    pairs, pair_of = np.unique(np.minimum(a, b) * n + np.maximum(a, b), return_inverse=True)
    if both_ways := len(ordered) - len(pairs):
        notes.say(f"{name}: {count(both_ways, 'edge')} listed both ways round.")
    low, high = np.divmod(pairs, n)
    edge = np.concatenate([np.arange(len(pairs)), np.flatnonzero(low != high)])
    keys = np.concatenate([pairs, (high * n + low)[low != high]])
    order = np.argsort(keys)
    destinations, sources = np.divmod(keys[order], n)
    if weights is not None:
        weights = (np.bincount(pair_of, weights) / np.bincount(pair_of))[edge[order]]
    return Arcs(sources, destinations, weights, edge[order], pair_of[ordered_of_row])
