"""This module reads the node and edge tables that one call adds to a graph held in memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from vicinal.arrays import Array
from vicinal.data.additions import Additions, NewNodes
from vicinal.data.clock import Clock, table_key
from vicinal.data.dataset import Dataset, EdgeSet, read_weights
from vicinal.data.examples import Subject
from vicinal.data.nodes import NodeSet, joined, keys_of, listed_nodes, numbers_among
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.graph.graph import Relation
from vicinal.io.graphs.ends import edge_ends, with_first_row_restored
from vicinal.io.graphs.roles import NODE_IDS, weight_column
from vicinal.io.graphs.sources import edge_sources, node_sources
from vicinal.io.reading import read_table
from vicinal.notes import Notes, count
from vicinal.options import ColumnRoles


class AdditionsReader:
    """Reads the tables of one call. Their columns have the names that the held tables gave them."""

    def __init__(
        self, held: Dataset, subject: Subject, clock: Clock | None, roles: ColumnRoles, notes: Notes
    ) -> None:
        self._held = held
        self._subject = subject
        self._clock = clock
        self._roles = roles
        self._notes = notes
        self._new_keys = {name: nodes.keys.clear() for name, nodes in held.nodes.items()}

    def read(self, nodes: Any, edges: Any) -> Additions:
        """A table that is given without its type or relation belongs to the predicted one."""
        given = {name: self._node_rows(name, each) for name, each in self._by_type(nodes).items()}
        new_nodes = {
            name: NewNodes(rows, self._numbers(name, rows.keys)) for name, rows in given.items()
        }
        for name, new in new_nodes.items():
            if replaced := int((new.numbers < self._held.sizes[name]).sum()):
                rows = count(replaced, "held row")
                self._notes.say(f"{new.rows.table.name} replaces {rows}, for this call alone.")
        new_edges = {
            relation: self._edge_rows(relation, source)
            for relation, source in self._by_relation(edges).items()
        }
        new_keys = {name: keys for name, keys in self._new_keys.items() if len(keys)}
        return Additions(new_nodes, new_edges, new_keys)

    def _by_type(self, nodes: Any) -> Mapping[str, list[Any]]:
        types = self._held.nodes
        usual = set(self._subject.seed_types)
        if len(usual) > 1:
            usual = {name for name in usual if types[name].id_column}
        sources: dict[str, list[Any]] = {}
        for name, each in node_sources(nodes).items():
            if name not in types and (name is not None or len(usual) != 1):
                raise InputError(f"Give each table of nodes with its type: {quoted(types)}.")
            sources.setdefault(name or min(usual), []).extend(each)
        return sources

    def _by_relation(self, edges: Any) -> Mapping[Relation, Any]:
        relations = list(self._held.edges)
        usual = relations[0] if len(relations) == 1 else self._subject.relation
        sources = {} if edges is None else edge_sources(edges, unnamed=usual)
        if sources.keys() - set(relations):
            names = quoted(map(table_key, relations))
            raise InputError(f"Give each table of edges with its relation: {names}.")
        return sources

    def _node_rows(self, node_type: str, sources: list[Any]) -> NodeSet:
        held_column = self._held.nodes[node_type].id_column
        rows = None
        for source in sources:
            table = read_table(source, "nodes", self._roles.encoding, self._notes)
            name = self._roles.id or table.find(held_column, "id", f"{node_type}_id", *NODE_IDS)
            column = table.require(name or held_column or "id", "the nodes' ids")
            listed = listed_nodes(table, column, self._notes)
            rows = listed if rows is None else joined(rows, listed, self._notes)
        assert rows is not None
        return replace(rows, times=self._times(node_type, rows.table))

    def _edge_rows(self, relation: Relation, source: Any) -> EdgeSet:
        notes = self._notes
        held = self._held
        trained = held.edges[relation].roles
        types = relation.source, relation.destination
        table = read_table(source, "edges", self._roles.encoding, notes)
        if not table.find(trained.source):
            table = with_first_row_restored(
                table, [held.nodes[name].keys for name in types], self._roles, notes
            )
        ends = edge_ends(table, self._roles, trained, notes, types)
        weight = weight_column(table, self._roles, trained, ends)
        before = {name: len(keys) for name, keys in self._new_keys.items()}
        sources, targets = map(self._numbers, types, (keys_of(table, end) for end in ends))
        for name in dict.fromkeys(types):
            blank = self._new_keys[name][before[name] :]
            if len(blank) and held.nodes[name].id_column:
                notes.warn(
                    f"{table.name} names {count(len(blank), 'node')} with no row, added with "
                    f"blank columns: {quoted(blank)}."
                )
        return EdgeSet(
            table,
            ColumnRoles(source=ends[0], target=ends[1], weight=weight),
            sources,
            targets,
            read_weights(table, weight),
            times=self._times(table_key(relation), table),
        )

    def _numbers(self, node_type: str, keys: pl.Series) -> Array:
        """Return each key's node number, and take note of the nodes that are new."""
        nodes = self._held.nodes[node_type]
        found = nodes.numbers(keys)
        numbers = found.fill_null(-1).to_numpy(writable=True)
        if found.has_nulls():
            absent = keys.filter(found.is_null())
            new = pl.concat([self._new_keys[node_type], absent]).unique(maintain_order=True)
            self._new_keys[node_type] = new
            numbers[numbers < 0] = len(nodes) + numbers_among(absent, new)
        return numbers

    def _times(self, name: str, table: Table) -> Array | None:
        return self._clock.read(name, table) if self._clock else None
