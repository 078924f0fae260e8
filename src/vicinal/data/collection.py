"""Many graphs, packed into a few arrays and tables."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.data.arcs import merge_arcs
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.notes import Notes

Ints = NDArray[np.int64]


class Molecules(NamedTuple):
    smiles: pl.Series
    problems: pl.Series  # why a row could not be read; its graph is then empty
    descriptors: Table


@dataclass(frozen=True)
class Collection:
    """Nodes are numbered graph by graph, and arcs are sorted by destination."""

    table: Table  # a row for each graph
    sizes: Ints
    sources: Ints
    destinations: Ints
    weights: NDArray[np.float64] | None
    nodes: Table  # attributes
    edges: Table  # attributes, in the rows that `row_of_arc` gives
    row_of_arc: Ints
    categorical: tuple[str, ...]  # attributes that are codes, not amounts
    key: str | None = None  # the column of `table` that names or spells each graph
    molecules: Molecules | None = None
    duplicates: int = 0  # edge rows that were merged
    node_names: pl.Series | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    def graph_of_node(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.sizes)

    def arcs(self, kept: Any) -> "Collection":
        """With only these."""
        weights = None if self.weights is None else self.weights[kept]
        ends = {"sources": self.sources[kept], "destinations": self.destinations[kept]}
        return replace(self, **ends, weights=weights, row_of_arc=self.row_of_arc[kept])

    def only(self, row: int) -> "Collection":
        """One graph, which is not a molecule."""
        nodes = slice(start := int(self.sizes[:row].sum()), start + int(self.sizes[row]))
        own = self.arcs(slice(*np.searchsorted(self.destinations, [nodes.start, nodes.stop])))
        return replace(
            own,
            table=self.table.with_frame(self.table.frame.slice(row, 1)),
            sizes=self.sizes[[row]],
            sources=own.sources - start,
            destinations=own.destinations - start,
            nodes=self.nodes.with_frame(self.nodes.frame[nodes]),
            node_names=None if self.node_names is None else self.node_names[nodes],
        )

    def is_readable(self) -> NDArray[np.bool_]:
        if self.molecules is None:
            return np.ones(len(self), bool)
        return self.molecules.problems.is_null().to_numpy()


def collect(
    table: Table,
    nodes: Table,
    graph_of_node: Ints,
    edges: Table,
    ends: tuple[Ints, Ints],
    notes: Notes,
    *,
    directed: bool,
    weights: NDArray[np.float64] | None = None,
    categorical: tuple[str, ...] = (),
) -> Collection:
    """From nodes and edge rows in any order. A merged edge keeps its first row's attributes."""
    a, b = ends
    if len(crossing := np.flatnonzero(graph_of_node[a] != graph_of_node[b])):
        raise InputError(f"{edges.name}, row {crossing[0] + 1}: the edge joins two graphs.")
    order = np.argsort(graph_of_node, kind="stable")
    number = np.argsort(order)
    arcs = merge_arcs(number[a], number[b], weights, len(order), directed, edges.name, notes)
    _, first_row = np.unique(arcs.edge_of_row, return_index=True)
    return Collection(
        table,
        np.bincount(graph_of_node, minlength=len(table)),
        arcs.sources.astype(np.int64),
        arcs.destinations.astype(np.int64),
        arcs.weights,
        nodes.with_frame(nodes.frame[order]) if nodes.columns else nodes,
        edges,
        first_row[arcs.edge_of_arc],
        categorical,
        duplicates=arcs.duplicates,
    )


def no_attributes(name: str) -> Table:
    return Table(pl.DataFrame(), name)
