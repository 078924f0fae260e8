"""Edge rows as the arcs that messages pass along."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vicinal.data.dataset import Dataset, SortedArcs, StoredArcs
from vicinal.errors import InputError
from vicinal.graph.graph import Relation
from vicinal.notes import Notes, count


class Arcs(NamedTuple):
    """Sorted by destination, then source, so the order of the rows does not matter."""

    sources: NDArray[Any]  # of 32 or 64 bits
    destinations: NDArray[Any]
    weights: NDArray[np.float64] | None
    edge_of_arc: NDArray[Any]  # distinct edges are numbered, both ways round alike
    edge_of_row: NDArray[np.intp]
    duplicates: int  # rows that repeat an earlier one, the same way round


def merged_arcs(dataset: Dataset, relation: Relation, directed: bool, notes: Notes) -> Arcs:
    """Between two node types, arcs run from source to target only."""
    edges = dataset.edges[relation]
    nodes = max(dataset.sizes.values())
    one_way = directed or relation.source != relation.destination
    if stored := stored_arcs(dataset, relation, directed, notes):
        offsets, sources, weights, edge_of_arc = stored.forward
        destinations = np.repeat(np.arange(len(offsets) - 1, dtype=sources.dtype), np.diff(offsets))
        weights = None if weights is None else np.array(weights)
        return Arcs(sources, destinations, weights, edge_of_arc, *stored[2:4])
    ends = edges.sources, edges.targets
    return merge_arcs(*ends, edges.weights, nodes, one_way, edges.table.name, notes)


def stored_arcs(
    dataset: Dataset, relation: Relation, directed: bool, notes: Notes
) -> StoredArcs | None:
    """A prepared folder's, if they serve. Any nodes that were added since have none."""
    edges = dataset.edges[relation]
    if edges.stored is None:
        return None
    if (edges.stored.reverse is None) == (directed or relation.source != relation.destination):
        notes.warn(
            f"{edges.table.name} was prepared the other way, so it is sorted again in memory."
        )
        return None

    def padded(arcs: SortedArcs, name: str) -> SortedArcs:
        added = dataset.sizes[name] + 1 - len(arcs.offsets)
        return arcs._replace(offsets=np.pad(arcs.offsets, (0, added), "edge")) if added else arcs

    forward, reverse = edges.stored[:2]
    reverse = reverse and padded(reverse, relation.source)
    return edges.stored._replace(forward=padded(forward, relation.destination), reverse=reverse)


def note_merges(name: str, duplicates: int, mirrored: int, notes: Notes) -> None:
    if duplicates:
        notes.say(f"{name}: merged {count(duplicates, 'duplicate edge')}.")
    if mirrored:
        notes.say(f"{name}: {count(mirrored, 'edge')} listed both ways round.")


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
    from vicinal.kernels.cpu.numbering import both_ways

    if max(n, len(a)) >= 2**31:
        raise InputError(f"{name} has over 2 billion nodes or edges. Use `vicinal prepare`.")
    keys = b.astype(np.int64) if directed else np.minimum(a, b, dtype=np.int64)
    keys *= n - 1  # in place, since fresh memory costs more than the arithmetic
    keys += a
    keys += b
    pairs, edge_of_row = _distinct(keys, n)
    low, high = np.divmod(pairs, n, out=(pairs, keys[: len(pairs)]))
    ways = np.ones(len(pairs), np.int8)  # in how many of its two directions each edge is listed
    if not directed and len(pairs) < len(a):
        is_listed = np.zeros((len(pairs), 2), bool)
        is_listed[edge_of_row, (a > b).view(np.int8)] = True
        ways += is_listed[:, 0] & is_listed[:, 1]
    repeats = len(a) - int(ways.sum())
    note_merges(name, repeats, int(ways.sum()) - len(pairs), notes)
    if weights is not None:
        weights = np.bincount(edge_of_row, weights, len(pairs)) / ways
    if directed:
        return Arcs(high, low, weights, np.arange(len(pairs)), edge_of_row, repeats)

    degrees = np.bincount(low, minlength=n) + np.bincount(high, minlength=n)
    degrees[low[low == high]] -= 1
    arcs = np.empty((degrees.sum(), 2), np.int32)
    both_ways(low, high, degrees.cumsum() - degrees, arcs)
    sources, edge = arcs.T
    destinations = np.repeat(np.arange(n, dtype=np.int32), degrees)
    weights = None if weights is None else weights[edge]
    return Arcs(sources, destinations, weights, edge, edge_of_row, repeats)


def _distinct(keys: NDArray[np.int64], n: int) -> tuple[Any, Any]:
    """`np.unique` with its inverse, for keys below n², which it overwrites."""
    bits = len(keys).bit_length()
    if n**2 << bits > 2**64:
        return np.unique(keys, return_inverse=True)
    # Sorting numbers that end in their row's is several times faster than finding their order.
    packed = keys.view(np.uint64)
    rows = np.arange(len(keys), dtype=np.uint64)
    packed <<= bits
    packed |= rows
    packed.sort()
    np.bitwise_and(packed, (1 << bits) - 1, out=rows)
    packed >>= bits
    is_new = np.r_[False, keys[1:] != keys[:-1]][: len(keys)]
    inverse = np.empty_like(keys)
    inverse[rows.view(np.int64)] = is_new.cumsum(dtype=np.min_scalar_type(len(keys)))
    is_new[:1] = True
    return keys[is_new], inverse
