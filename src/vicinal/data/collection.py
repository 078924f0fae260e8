"""Many graphs, packed into a few arrays and tables."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.arrays import Array
from vicinal.data.arcs import merge_arcs
from vicinal.data.cells import as_text
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.notes import Notes

Ints = NDArray[np.int64]

# With several columns of SMILES, this attribute of an atom says which one it is from.
PLACE = "smiles_column"


class Molecules(NamedTuple):
    columns: list[pl.Series]  # These hold SMILES. A row's graph has the atoms of all of them.
    problems: pl.Series  # These say why a row could not be read. Its graph is then empty.
    descriptors: Table

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def smiles(self) -> pl.Series:
        """Each row's molecules as one SMILES."""
        if len(self.columns) == 1:
            return self.columns[0]
        joined = pl.concat_str(map(as_text, self.columns), separator=".", ignore_nulls=True)
        return pl.select(joined).to_series()


@dataclass(frozen=True)
class Collection:
    """Nodes are numbered graph by graph, and arcs are sorted by destination."""

    table: Table  # It has a row for each graph.
    sizes: Ints
    sources: Ints
    destinations: Ints
    weights: NDArray[np.float64] | None
    nodes: Table  # It holds the nodes' attributes.
    edges: Table  # It holds the edges' attributes, in the rows that `row_of_arc` gives.
    row_of_arc: Ints
    categorical: tuple[str, ...]  # These attributes are codes, not amounts.
    key: str | None = None  # This column of `table` holds each graph's id or first SMILES.
    molecules: Molecules | None = None
    duplicates: int = 0  # This many edge rows were merged.
    node_names: pl.Series | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    def graph_of_node(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.sizes)

    def with_arcs(self, kept: Array) -> "Collection":
        return replace(
            self,
            sources=self.sources[kept],
            destinations=self.destinations[kept],
            weights=None if self.weights is None else self.weights[kept],
            row_of_arc=self.row_of_arc[kept],
        )

    def take(self, rows: Array) -> "Collection":
        """Keep only these graphs. The rows must be in ascending order."""
        has_node = np.isin(self.graph_of_node(), rows)
        nodes = np.flatnonzero(has_node)
        new_number = has_node.cumsum() - 1
        kept = self.with_arcs(has_node[self.destinations])
        edge_rows, row_of_arc = np.unique(kept.row_of_arc, return_inverse=True)
        molecules = self.molecules and Molecules(
            [column[rows] for column in self.molecules.columns],
            self.molecules.problems[rows],
            _rows_of(self.molecules.descriptors, rows),
        )
        return replace(
            kept,
            table=_rows_of(self.table, rows),
            sizes=self.sizes[rows],
            sources=new_number[kept.sources],
            destinations=new_number[kept.destinations],
            nodes=_rows_of(self.nodes, nodes),
            edges=_rows_of(self.edges, edge_rows),
            row_of_arc=row_of_arc,
            molecules=molecules,
            node_names=None if self.node_names is None else self.node_names[nodes],
        )

    def names(self, rows: Array) -> list[str]:
        if self.key is None:
            return [f"row {row}" for row in rows]
        keys = self.molecules.smiles if self.molecules else self.table[self.key]
        return as_text(keys).gather(rows).fill_null("").to_list()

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
    """Pack nodes and edges in any order. A merged edge keeps its first row's attributes."""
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
        _rows_of(nodes, order),
        edges,
        first_row[arcs.edge_of_arc],
        categorical,
        duplicates=arcs.duplicates,
    )


def no_attributes(name: str) -> Table:
    return Table(pl.DataFrame(), name)


def _rows_of(table: Table, rows: Array) -> Table:
    return table.with_frame(table.frame[rows]) if table.columns else table
