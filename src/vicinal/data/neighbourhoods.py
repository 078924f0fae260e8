"""Finds the rows within a few hops of some nodes, in time that does not grow with the graph."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vicinal.arrays import Array, distinct, ranges
from vicinal.data.dataset import Dataset
from vicinal.graph.graph import Relation

Nodes = dict[str, Array]  # These are distinct node numbers of each type, in ascending order.


class RowsByNode:
    """Lists the rows of a table by the node that one of its columns names."""

    def __init__(self, nodes: Array, size: int) -> None:
        rows = len(nodes)
        marks = np.ones(rows, bool), nodes, np.arange(rows + 1)
        by_node = sparse.csc_array(marks, shape=(size, rows)).tocsr()
        self._offsets = by_node.indptr
        self._rows = by_node.indices

    def at(self, nodes: Array) -> Array:
        """A node that is beyond the size has no rows."""
        nodes = nodes[nodes < len(self._offsets) - 1]
        starts = self._offsets[nodes]
        return self._rows[ranges(starts, self._offsets[nodes + 1] - starts)]


class Links(NamedTuple):
    """Rows that each join two nodes. They are followed in both directions."""

    types: tuple[str, str]
    ends: tuple[Array, Array]
    by_end: tuple[RowsByNode, RowsByNode] | None = None  # Without this, every row is looked at.

    @classmethod
    def of(cls, relation: Relation, sources: Array, targets: Array) -> "Links":
        return cls((relation.source, relation.destination), (sources, targets))

    def indexed(self, dataset: Dataset) -> "Links":
        by_source, by_target = (
            RowsByNode(end, dataset.sizes[name])
            for name, end in zip(self.types, self.ends, strict=True)
        )
        return self._replace(by_end=(by_source, by_target))

    def rows_at(self, nodes: Nodes) -> Array:
        """List the rows that have either end among these nodes."""
        found = [
            self.by_end[k].at(nodes[name])
            if self.by_end
            else np.flatnonzero(np.isin(self.ends[k], nodes[name]))
            for k, name in enumerate(self.types)
        ]
        return distinct(np.concatenate(found))

    def nodes_of(self, rows: Array) -> Iterator[tuple[str, Array]]:
        return ((name, end[rows]) for name, end in zip(self.types, self.ends, strict=True))


def nodes_within(hops: int, seeds: Nodes, links: list[Links]) -> Nodes:
    """List the nodes that are no more than this many hops from a seed."""
    reached = frontier = seeds
    for _ in range(hops):
        found = [pair for each in links for pair in each.nodes_of(each.rows_at(frontier))]
        before = reached
        reached = with_nodes(reached, found)
        frontier = {name: np.setdiff1d(reached[name], before[name], True) for name in reached}
    return reached


def with_nodes(nodes: Mapping[str, Array], more: list[tuple[str, Array]]) -> Nodes:
    """Add to some nodes. Each of `more` is a type with some of its node numbers."""
    return {
        name: distinct(np.concatenate([own, *(each for kind, each in more if kind == name)]))
        for name, own in nodes.items()
    }
