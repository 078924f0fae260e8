"""Edge rows as the arcs that messages pass along."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from vicinal.graph.graph import Relation
from vicinal.kernels import backend_for
from vicinal.notes import Notes, count
from vicinal.tables.network import Network


class Arcs(NamedTuple):
    """Sorted by destination, then source, so the order of the rows does not matter."""

    sources: NDArray[np.int64]
    destinations: NDArray[np.int64]
    weights: NDArray[np.float64] | None
    edge_of_arc: NDArray[np.intp]  # distinct edges are numbered, both ways round alike
    edge_of_row: NDArray[np.intp]
    duplicates: int  # rows that repeat an earlier one, the same way round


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
    first, second = (b, a) if directed else (np.minimum(a, b), np.maximum(a, b))
    pairs, edge_of_row = _distinct(first, second, n)
    low, high = np.divmod(pairs, n)
    ways = np.ones(len(pairs), np.int8)  # in how many of its two directions each edge is listed
    if not directed and len(pairs) < len(a):
        is_listed = np.zeros((len(pairs), 2), bool)
        is_listed[edge_of_row, (a > b).view(np.int8)] = True
        ways += is_listed.all(1)
    if repeats := len(a) - int(ways.sum()):
        notes.say(f"{name}: merged {count(repeats, 'duplicate edge')}.")
    if both_ways := int(ways.sum()) - len(pairs):
        notes.say(f"{name}: {count(both_ways, 'edge')} listed both ways round.")
    if weights is not None:
        weights = np.bincount(edge_of_row, weights, len(pairs)) / ways
    if directed:
        return Arcs(high, low, weights, np.arange(len(pairs)), edge_of_row, repeats)

    # Each destination's lower sources come first, and both halves are in order of source already.
    upward = np.flatnonzero(low != high)
    destinations = torch.from_numpy(np.concatenate([high[upward], low]))
    offsets, order = (each.numpy() for each in backend_for(destinations).group_by(destinations, n))
    edge = np.concatenate([upward, np.arange(len(pairs))])[order]
    sources = np.concatenate([low[upward], high])[order]
    weights = None if weights is None else weights[edge]
    return Arcs(
        sources, np.repeat(np.arange(n), np.diff(offsets)), weights, edge, edge_of_row, repeats
    )


def _distinct(first: NDArray[np.int64], second: NDArray[np.int64], n: int) -> tuple[Any, Any]:
    """The sorted distinct values of first · n + second, and which of them each row has."""
    keys, bits = first * n + second, len(first).bit_length()
    if n**2 << bits > 2**64:
        return np.unique(keys, return_inverse=True)
    # Sorting numbers that end in their row's is several times faster than finding their order.
    packed = keys.view(np.uint64) << np.uint64(bits) | np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    keys, rows = (packed >> np.uint64(bits)).view(np.int64), packed & np.uint64((1 << bits) - 1)
    is_new, inverse = np.diff(keys, prepend=-1) != 0, np.empty(len(keys), np.intp)
    inverse[rows.view(np.int64)] = is_new.cumsum() - 1
    return keys[is_new], inverse
