"""Node tables and edge tables as one graph, under the user's ids."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal import scratch
from vicinal.data.cells import as_numbers
from vicinal.data.nodes import NodeSet
from vicinal.data.table import Table
from vicinal.graph.graph import Relation
from vicinal.notes import Notes
from vicinal.options import ColumnRoles


class SortedArcs(NamedTuple):
    """Distinct arcs by destination. An edge's number is that of the first row that lists it."""

    offsets: NDArray[np.int64]
    sources: NDArray[Any]
    weights: NDArray[np.float64] | None
    edges: NDArray[Any]


class StoredArcs(NamedTuple):
    """A relation's arcs, as a prepared folder holds them."""

    forward: SortedArcs
    reverse: SortedArcs | None  # None if `forward` runs both ways
    edge_of_row: NDArray[Any]
    duplicates: int
    mirrored: int


@dataclass(frozen=True)
class EdgeSet:
    """The rows of one relation. Ends are numbered within their own node types."""

    table: Table
    roles: ColumnRoles  # the columns that were used
    sources: NDArray[np.int64]
    targets: NDArray[np.int64]
    weights: NDArray[np.float64] | None
    stored: StoredArcs | None = None

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, rows: NDArray[np.intp]) -> "EdgeSet":
        table = self.table.with_frame(self.table.frame[rows])
        weights = None if self.weights is None else self.weights[rows]
        return EdgeSet(table, self.roles, self.sources[rows], self.targets[rows], weights)


class Schema(NamedTuple):
    """The columns that a model was trained with."""

    ids: dict[str, str | None]
    edges: dict[Relation, ColumnRoles]


@dataclass(frozen=True)
class Dataset:
    """An ordinary graph has one node set and one relation."""

    nodes: dict[str, NodeSet]
    edges: dict[Relation, EdgeSet]

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(each) for name, each in self.nodes.items()}

    @property
    def starts(self) -> dict[str, int]:
        """Each type's first number, where all nodes are numbered together."""
        return dict(zip(self.nodes, accumulate(self.sizes.values(), initial=0), strict=False))

    def ends(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Of every relation's rows, in that numbering."""
        starts = self.starts
        every = self.edges.items()
        return (
            np.concatenate([edges.sources + starts[r.source] for r, edges in every]),
            np.concatenate([edges.targets + starts[r.destination] for r, edges in every]),
        )

    def degrees(self, name: str) -> NDArray[np.int64]:
        """The edge rows at each node of a type, or in a prepared folder the distinct edges."""
        counts = np.zeros(self.sizes[name], np.int64)
        for relation, edges in self.edges.items():
            if edges.stored is None:
                found = [np.bincount(end) for end in (edges.targets, edges.sources)]
            else:
                found = [np.diff(each.offsets) for each in edges.stored[:2] if each]
            for end, each in zip((relation.destination, relation.source), found, strict=False):
                if end == name:
                    counts[: len(each)] += each
        return counts

    @property
    def tables(self) -> list[Table]:
        return [each.table for each in (*self.nodes.values(), *self.edges.values())]  # type: ignore[attr-defined]

    def is_directed(self, stated: bool | None, notes: Notes) -> bool:
        """As stated, or else as the files declare, or else not."""
        if stated is not None:
            return stated
        tables = [each.table for each in self.edges.values()]
        if declared := all(map(declared_direction, tables)):
            notes.say(f"{tables[0].name} declares its edges directed (or give --no-directed).")
        return declared

    def with_edges(self, relation: Relation, edges: EdgeSet) -> "Dataset":
        return replace(self, edges=self.edges | {relation: edges})

    def including(self, name: str, keys: pl.Series) -> "Dataset":
        return replace(self, nodes=self.nodes | {name: self.nodes[name].including(keys)})


def read_weights(edges: Table, column: str | None) -> NDArray[np.float64] | None:
    if column is None:
        return None
    if edges.is_mapped:
        return scratch.by_parts(lambda rows: _weights(edges.part(rows), column), len(edges))
    return _weights(edges, column)


def _weights(edges: Table, column: str) -> NDArray[np.float64]:
    remedy = "Correct it, or --ignore the column."
    weights = as_numbers(edges, column, remedy)
    edges.refuse(column, pl.Series(~(weights >= 0)), f"is not a weight of 0 or more. {remedy}")
    return weights


def declared_direction(edges: Table) -> bool | None:
    """What a graph file says, or the Type column that Gephi writes."""
    if (name := edges.find("type")) and len(edges) and edges[name].dtype == pl.String:
        kinds = set(edges[name].unique().str.to_lowercase())
        if kinds in ({"directed"}, {"undirected"}):
            return kinds == {"directed"}
    return edges.directed
