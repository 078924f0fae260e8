"""Node tables and edge tables as one graph, under the user's ids."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from vicinal import scratch
from vicinal.arrays import Array, distinct
from vicinal.data.cells import as_numbers
from vicinal.data.nodes import NodeSet
from vicinal.data.table import Table
from vicinal.data.triples import RelationCodes
from vicinal.graph.graph import Relation
from vicinal.notes import Notes
from vicinal.options import ColumnRoles


class SortedArcs(NamedTuple):
    """Distinct arcs by destination. An edge's number is that of the first row that lists it."""

    offsets: Array
    sources: Array
    weights: Array | None
    edges: Array


class StoredArcs(NamedTuple):
    """A relation's arcs, as a prepared folder holds them."""

    forward: SortedArcs
    reverse: SortedArcs | None  # It is None if `forward` runs both ways.
    edge_of_row: Array
    duplicates: int
    mirrored: int


@dataclass(frozen=True)
class EdgeSet:
    """The rows of one relation. Their ends are numbered within their own node types."""

    table: Table
    roles: ColumnRoles
    sources: Array
    targets: Array
    weights: Array | None
    stored: StoredArcs | None = None
    times: Array | None = None  # A blank time is NaN.
    relations: RelationCodes | None = None  # These make the rows a knowledge graph's triples.

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def other_columns(self) -> list[str]:
        return self.table.without([self.roles.source, self.roles.target, self.roles.weight])

    def take(self, rows: Array) -> "EdgeSet":
        return EdgeSet(
            self.table.with_frame(self.table.frame[rows]),
            self.roles,
            self.sources[rows],
            self.targets[rows],
            weights=None if self.weights is None else self.weights[rows],
            times=None if self.times is None else self.times[rows],
            relations=None if self.relations is None else self.relations.take(rows),
        )


class Schema(NamedTuple):
    """The columns that a model was trained with."""

    ids: dict[str, str | None]
    edges: dict[Relation, ColumnRoles]


@dataclass(frozen=True)
class Dataset:
    """A graph's tables. An ordinary graph has one node set and one relation.

    Nodes have a number within their type, and a global one, which runs on through all the types.
    """

    nodes: dict[str, NodeSet]
    edges: dict[Relation, EdgeSet]
    directed: bool = False
    # If the predicted edges that had no time were given one, this is it.
    time_of_undated: float | None = None

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(each) for name, each in self.nodes.items()}

    @property
    def num_nodes(self) -> int:
        return sum(self.sizes.values())

    @property
    def num_edge_rows(self) -> int:
        return sum(map(len, self.edges.values()))

    @property
    def starts(self) -> dict[str, int]:
        """The global number of each type's first node."""
        return dict(zip(self.nodes, accumulate(self.sizes.values(), initial=0), strict=False))

    @property
    def row_sets(self) -> list[NodeSet | EdgeSet]:
        return [*self.nodes.values(), *self.edges.values()]

    @cached_property
    def latest_time(self) -> float:
        """The time of the latest row, or −∞ if no row has one."""
        dated = [rows.times for rows in self.row_sets if rows.times is not None]
        return max((np.fmax.reduce(times, initial=-np.inf) for times in dated), default=-np.inf)

    @property
    def tables(self) -> list[Table]:
        return [rows.table for rows in self.row_sets]

    @property
    def schema(self) -> Schema:
        return Schema(
            {name: each.id_column for name, each in self.nodes.items()},
            {relation: each.roles for relation, each in self.edges.items()},
        )

    def rows_of(self, node_type: str) -> slice:
        """Return the global numbers of one type's nodes."""
        start = self.starts[node_type]
        return slice(start, start + len(self.nodes[node_type]))

    def ends_of(self, relation: Relation) -> Array:
        """Return the global numbers of a relation's sources and targets, as [2, rows]."""
        edges = self.edges[relation]
        sources = edges.sources + self.starts[relation.source]
        return np.stack([sources, edges.targets + self.starts[relation.destination]])

    def ends(self) -> Array:
        """Return `ends_of` every relation, one after another."""
        return np.hstack([self.ends_of(relation) for relation in self.edges])

    def is_one_way(self, relation: Relation) -> bool:
        return self.directed or relation.source != relation.destination

    def degrees(self, node_type: str) -> Array:
        """Count the edge rows at each node, or in a prepared folder the distinct edges."""
        degrees = np.zeros(self.sizes[node_type], np.int64)
        for relation, edges in self.edges.items():
            if edges.stored is None:
                counts = [np.bincount(edges.targets), np.bincount(edges.sources)]
            else:
                directions = edges.stored.forward, edges.stored.reverse
                counts = [np.diff(arcs.offsets) for arcs in directions if arcs]
            for end, count in zip((relation.destination, relation.source), counts, strict=False):
                if end == node_type:
                    degrees[: len(count)] += count
        return degrees

    def connected_nodes(self, node_type: str) -> Array:
        """List the nodes of a type that have an edge."""
        ends = [np.empty(0, np.int64)]
        for relation, edges in self.edges.items():
            if relation.source == node_type:
                ends.append(edges.sources)
            if relation.destination == node_type:
                ends.append(edges.targets)
        return distinct(np.concatenate(ends))

    def is_directed(self, stated: bool | None, notes: Notes) -> bool:
        """Take the user's word, or else the files'. Without either, edges run both ways."""
        if stated is not None:
            return stated
        tables = [each.table for each in self.edges.values()]
        is_declared = all(map(_declared_direction, tables))
        if is_declared:
            notes.say(f"{tables[0].name} declares its edges directed (or give --no-directed).")
        return is_declared

    def with_edges(self, relation: Relation, edges: EdgeSet) -> "Dataset":
        return replace(self, edges=self.edges | {relation: edges})

    def including(self, node_type: str, keys: pl.Series) -> "Dataset":
        """Add a node for each of these keys that names none."""
        nodes = self.nodes[node_type].including(keys.unique(maintain_order=True))
        if nodes is self.nodes[node_type]:
            return self
        return replace(self, nodes=self.nodes | {node_type: nodes})


def read_weights(edges: Table, column: str | None) -> Array | None:
    if column is None:
        return None
    if edges.is_mapped:
        return scratch.by_parts(lambda rows: _weights(edges.part(rows), column), len(edges))
    return _weights(edges, column)


def _weights(edges: Table, column: str) -> Array:
    remedy = "Correct it, or --ignore the column."
    weights = as_numbers(edges, column, remedy)
    edges.refuse(column, pl.Series(~(weights >= 0)), f"is not a weight of 0 or more. {remedy}")
    return weights


def _declared_direction(edges: Table) -> bool | None:
    """Return what a graph file says, or what the Type column that Gephi writes says."""
    column = edges.find("type")
    if column and len(edges) and edges[column].dtype == pl.String:
        kinds = set(edges[column].unique().str.to_lowercase())
        if kinds in ({"directed"}, {"undirected"}):
            return kinds == {"directed"}
    return edges.directed
