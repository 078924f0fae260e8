"""These functions merge edge rows into arcs, the directed edges that messages pass along.

Rows that repeat an edge add their weights. An undirected edge that is listed in both directions
gets the mean of the two directions' totals. `merge_repeats` and `count_merges` hold this rule, both
for graphs in memory and for those that `prepare` sorts on disk.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vicinal.data.dataset import Dataset, SortedArcs, StoredArcs
from vicinal.errors import InputError
from vicinal.graph.graph import Relation
from vicinal.notes import Notes, count


class Arcs(NamedTuple):
    """Arcs are sorted by destination and then source, so the order of the rows does not matter."""

    sources: NDArray[Any]  # Node numbers have 32 or 64 bits.
    destinations: NDArray[Any]
    weights: NDArray[np.float64] | None
    edge_of_arc: NDArray[Any]  # The two arcs of an undirected edge have the same number.
    edge_of_row: NDArray[np.intp]
    duplicates: int  # This many rows repeat an earlier row in the same direction.


class MergedEdges(NamedTuple):
    """Each array has one entry for each distinct edge."""

    weights: NDArray[np.float64] | None
    is_mirrored: NDArray[np.bool_]  # The edge is undirected, and listed in both directions.


class MergeCounts(NamedTuple):
    """Each row is the first to list its edge, or a duplicate, or the first to mirror its edge."""

    edges: int
    duplicates: int
    mirrored: int


def merge_repeats(
    edges: int,
    edge_of_row: NDArray[Any],
    is_reversed: NDArray[np.bool_] | None,
    total_weights: NDArray[Any] | None,
) -> MergedEdges:
    """Merge the rows of each of `edges` distinct edges.

    `is_reversed` says in which direction each row lists its edge, and may be None if no edge can
    be mirrored. `total_weights` holds the sum of the weights of each edge's rows.
    """
    if is_reversed is None:
        is_mirrored = np.zeros(edges, bool)
    else:
        is_listed = np.zeros((edges, 2), bool)
        is_listed[edge_of_row, is_reversed.view(np.int8)] = True
        is_mirrored = is_listed[:, 0] & is_listed[:, 1]
    if total_weights is None:
        return MergedEdges(None, is_mirrored)
    directions = 1 + is_mirrored.view(np.int8)
    return MergedEdges(total_weights / directions, is_mirrored)


def count_merges(rows: int, edges: int, mirrored: int) -> MergeCounts:
    """Work out how many rows are duplicates, given the distinct and the mirrored edges."""
    return MergeCounts(edges, duplicates=rows - edges - mirrored, mirrored=mirrored)


def note_merges(name: str, duplicates: int, mirrored: int, notes: Notes) -> None:
    """Tell the user how many rows of the table `name` were merged."""
    if duplicates:
        notes.say(f"{name}: merged {count(duplicates, 'duplicate edge')}.")
    if mirrored:
        notes.say(f"{name}: {count(mirrored, 'edge')} listed both ways round.")


def is_one_way(relation: Relation, directed: bool) -> bool:
    """Return whether arcs run only from source to target, as they do between two node types."""
    return directed or relation.source != relation.destination


def merged_arcs(dataset: Dataset, relation: Relation, directed: bool, notes: Notes) -> Arcs:
    """Return the arcs of one relation, taking them from a prepared folder where possible."""
    stored = stored_arcs(dataset, relation, directed, notes)
    if stored is not None:
        return _expanded(stored)
    edges = dataset.edges[relation]
    nodes = max(dataset.sizes.values())
    one_way = is_one_way(relation, directed)
    return merge_arcs(
        edges.sources, edges.targets, edges.weights, nodes, one_way, edges.table.name, notes
    )


def _expanded(stored: StoredArcs) -> Arcs:
    """Turn the offsets of stored arcs into a destination for each arc."""
    arcs = stored.forward
    degrees = np.diff(arcs.offsets)
    destinations = np.repeat(np.arange(len(degrees), dtype=arcs.sources.dtype), degrees)
    weights = None if arcs.weights is None else np.array(arcs.weights)
    return Arcs(
        arcs.sources, destinations, weights, arcs.edges, stored.edge_of_row, stored.duplicates
    )


def stored_arcs(
    dataset: Dataset, relation: Relation, directed: bool, notes: Notes
) -> StoredArcs | None:
    """Return the arcs that a prepared folder holds, or None if there are none that can be used.

    Nodes that were added after the folder was opened get no arcs.
    """
    edges = dataset.edges[relation]
    stored = edges.stored
    if stored is None:
        return None
    was_one_way = stored.reverse is not None
    if was_one_way != is_one_way(relation, directed):
        prepared_as = "directed" if was_one_way else "undirected"
        notes.warn(
            f"{edges.table.name} was prepared as {prepared_as}, so it is sorted again in memory."
        )
        return None
    forward = _padded(stored.forward, dataset.sizes[relation.destination])
    if stored.reverse is None:
        return stored._replace(forward=forward)
    reverse = _padded(stored.reverse, dataset.sizes[relation.source])
    return stored._replace(forward=forward, reverse=reverse)


def _padded(arcs: SortedArcs, destinations: int) -> SortedArcs:
    added = destinations + 1 - len(arcs.offsets)
    if not added:
        return arcs
    return arcs._replace(offsets=np.pad(arcs.offsets, (0, added), "edge"))


def merge_arcs(
    sources: NDArray[np.int64],
    targets: NDArray[np.int64],
    weights: NDArray[np.float64] | None,
    nodes: int,
    directed: bool,
    name: str,
    notes: Notes,
) -> Arcs:
    """Return one arc for each distinct edge, or one in each direction if edges are undirected."""
    from vicinal.kernels.cpu.numbering import both_ways

    rows = len(sources)
    if max(nodes, rows) >= 2**31:
        raise InputError(f"{name} has over 2 billion nodes or edges. Use `vicinal prepare`.")
    # An edge's key is major * nodes + minor. The major end is the target, or the lower end if the
    # edge is undirected. The steps work in place, since allocating costs more than the arithmetic.
    keys = targets.astype(np.int64) if directed else np.minimum(sources, targets, dtype=np.int64)
    keys *= nodes - 1
    keys += sources
    keys += targets
    distinct_keys, edge_of_row = _unique_with_inverse(keys, nodes)
    edges = len(distinct_keys)
    major, minor = np.divmod(distinct_keys, nodes, out=(distinct_keys, keys[:edges]))

    may_be_mirrored = not directed and edges < rows
    is_reversed = sources > targets if may_be_mirrored else None
    total_weights = None if weights is None else np.bincount(edge_of_row, weights, edges)
    merged = merge_repeats(edges, edge_of_row, is_reversed, total_weights)
    counts = count_merges(rows, edges, int(np.count_nonzero(merged.is_mirrored)))
    note_merges(name, counts.duplicates, counts.mirrored, notes)
    if directed:
        return Arcs(minor, major, merged.weights, np.arange(edges), edge_of_row, counts.duplicates)

    degrees = np.bincount(major, minlength=nodes) + np.bincount(minor, minlength=nodes)
    degrees[major[major == minor]] -= 1  # A self-loop is only one arc.
    arcs = np.empty((degrees.sum(), 2), np.int32)
    both_ways(major, minor, degrees.cumsum() - degrees, arcs)
    arc_sources, edge_of_arc = arcs.T
    destinations = np.repeat(np.arange(nodes, dtype=np.int32), degrees)
    arc_weights = None if merged.weights is None else merged.weights[edge_of_arc]
    return Arcs(arc_sources, destinations, arc_weights, edge_of_arc, edge_of_row, counts.duplicates)


def _unique_with_inverse(keys: NDArray[np.int64], nodes: int) -> tuple[Any, Any]:
    """Return what `np.unique` would, for keys below `nodes` squared. This overwrites `keys`."""
    row_bits = len(keys).bit_length()
    if nodes**2 << row_bits > 2**64:
        return np.unique(keys, return_inverse=True)
    # Sorting keys with their row numbers in the low bits is several times faster than argsort.
    packed = keys.view(np.uint64)
    rows = np.arange(len(keys), dtype=np.uint64)
    packed <<= row_bits
    packed |= rows
    packed.sort()
    np.bitwise_and(packed, (1 << row_bits) - 1, out=rows)
    packed >>= row_bits
    is_new = np.r_[False, keys[1:] != keys[:-1]][: len(keys)]
    inverse = np.empty_like(keys)
    inverse[rows.view(np.int64)] = is_new.cumsum(dtype=np.min_scalar_type(len(keys)))
    is_new[:1] = True
    return keys[is_new], inverse
