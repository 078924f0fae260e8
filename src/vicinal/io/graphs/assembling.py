"""Reads node tables and edge tables as one graph."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.data.dataset import Dataset, EdgeSet, Schema, read_weights
from vicinal.data.nodes import NodeSet, joined, listed_nodes, named_nodes
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.graph.graph import ORDINARY, Relation
from vicinal.io.graphs.numbering import looked_up, name_ends
from vicinal.io.graphs.roles import (
    NODE_IDS,
    edge_ends,
    id_column,
    side_of,
    weight_column,
    with_ends_split_out,
    with_first_row_restored,
)
from vicinal.io.graphs.sources import edge_sources, node_sources
from vicinal.io.prepared.opening import open_prepared, prepared_folder
from vicinal.io.reading import read_table
from vicinal.notes import Notes, count
from vicinal.options import ColumnRoles, flag

TWO_SIDED = Relation("source", "edge", "target")


def read_dataset(
    nodes: Any,
    edges: Any,
    layout: ColumnRoles,
    notes: Notes,
    *,
    known: Schema | None = None,
    bipartite: bool = False,
    reserved: Collection[str] = (),
) -> Dataset:
    """`layout` is what the user stated. `reserved` columns are never taken for weights."""
    if folder := prepared_folder(nodes, edges):
        dataset = open_prepared(folder, layout, notes, known, reserved)
        if bipartite and ORDINARY in dataset.edges:
            raise InputError(f"{folder} was prepared without --bipartite. Prepare it again.")
        return dataset
    trained = list(known.edges) if known else [TWO_SIDED if bipartite else ORDINARY]
    sources = edge_sources(edges, trained[0] if len(trained) == 1 else None)
    if known and set(sources) != set(trained):
        wanted = " ".join(f"--edges {':'.join(relation)}=FILE" for relation in trained)
        raise InputError(f"The model was trained on other relations. Give {wanted}.")
    node_tables = {
        name: [read_table(source, "nodes", layout.encoding, notes) for source in each]
        for name, each in node_sources(nodes).items()
    }
    edge_tables = {
        relation: read_table(sources[relation], "edges", layout.encoding, notes)
        for relation in (trained if known else sources)
    }
    for relation, table in edge_tables.items():
        given = [each.name for tables in node_tables.values() for each in tables]
        if (
            table.own_nodes is not None
            and relation.source == relation.destination
            and table.own_nodes.name not in given
        ):
            node_tables.setdefault(relation.source, []).append(table.own_nodes)
    listed = [table for each in node_tables.values() for table in each if table.columns]
    ids = [table[table.find(layout.id, *NODE_IDS) or table.columns[0]] for table in listed]

    read = {}
    ends = dict[str, list[_End]]()
    for relation, table in edge_tables.items():
        stated = _stated_for(
            table, list(edge_tables.values()), layout, "source", "target", "weight"
        )
        table = with_first_row_restored(with_ends_split_out(table, stated), ids, stated, notes)
        before = known.edges[relation] if known else None
        used, start, end = read[relation] = _read_ends(
            table, relation, stated, before, reserved, notes
        )
        ends.setdefault(relation.source, []).append(start)
        ends.setdefault(relation.destination, []).append(end)
    node_sets = _node_sets(node_tables, ends, layout, known, notes)

    edge_sets = {}
    for relation, (used, start, end) in read.items():
        a = start.numbers(node_sets[relation.source])
        b = end.numbers(node_sets[relation.destination])
        weights = read_weights(start.table, used.weight)
        edge_sets[relation] = EdgeSet(start.table, used, a, b, weights)
        if weights is not None and (zeros := int((weights == 0).sum())):
            notes.say(f"{start.table.name} has {count(zeros, 'edge')} of weight 0.")
        if relation.source == relation.destination and (loops := int((a == b).sum())):
            notes.say(f"{start.table.name} has {count(loops, 'self-loop')}.")
    return Dataset(node_sets, edge_sets)


class _End(NamedTuple):
    table: Table
    column: str
    codes: NDArray[np.int64]
    keys: pl.Series

    def numbers(self, nodes: NodeSet) -> NDArray[np.int64]:
        return (
            self.codes
            if nodes.keys is self.keys
            else looked_up(nodes.numbers(self.keys).to_numpy(), self.codes)
        )


def _stated_for(table: Table, tables: list[Table], layout: ColumnRoles, *roles: str) -> ColumnRoles:
    """Among several tables, a stated column counts in those that have it."""
    for role in roles:
        name = getattr(layout, role)
        if name and not table.find(name):
            if not any(each.find(name) for each in tables):
                table.require(name, flag(role))
            layout = replace(layout, **{role: None})  # type: ignore[arg-type]
    return layout


def _read_ends(
    table: Table,
    relation: Relation,
    stated: ColumnRoles,
    known: ColumnRoles | None,
    reserved: Collection[str],
    notes: Notes,
) -> tuple[ColumnRoles, _End, _End]:
    source, target = edge_ends(table, stated, known, (relation.source, relation.destination))
    weight = weight_column(table, stated, known, [source, target, *reserved])
    weighted = f", weighted by {weight!r}" if weight else ""
    notes.say(f"{table.name}: edges run from {source!r} to {target!r}{weighted}.")
    together = (
        [[source, target]] if relation.source == relation.destination else [[source], [target]]
    )
    start, end = (
        _End(table, column, codes, named.keys)
        for columns in together
        for named in [name_ends(table, columns)]
        for column, codes in zip(columns, named.codes, strict=True)
    )
    return ColumnRoles(source=source, target=target, weight=weight), start, end


def _node_sets(
    tables: dict[str | None, list[Table]],
    ends: dict[str, list[_End]],
    layout: ColumnRoles,
    known: Schema | None,
    notes: Notes,
) -> dict[str, NodeSet]:
    every = [table for each in tables.values() for table in each]
    named = {name: _in_order_of_appearance(each) for name, each in ends.items()}
    usual = {name: [f"{name}_id", *(end.column for end in each)] for name, each in ends.items()}
    for table in reversed(tables.pop(None, [])):  # before a graph file's own, to set the order
        tables.setdefault(side_of(table, usual, named), []).insert(0, table)
    if unused := tables.keys() - ends.keys():
        raise InputError(f"No edges have the type {quoted(unused)}. They have {quoted(ends)}.")

    node_sets = {}
    for name, (first, *_) in ends.items():
        names = [known.ids[name] if known else None, *(usual[name] if len(ends) > 1 else [])]
        parts = []
        for table in tables.get(name, []):
            stated = _stated_for(table, every, layout, "id").id
            parts.append(listed_nodes(table, id_column(table, stated, names, named[name]), notes))
        if parts:
            listed = reduce(lambda a, b: joined(a, b, notes), parts)
            node_sets[name] = listed.including(named[name])
            if len(absent := node_sets[name].keys[len(listed) :]):
                notes.warn(
                    f"{first.table.name} names {count(len(absent), 'node')} with no row in "
                    f"{listed.table.name}, added with blank columns: {quoted(absent)}."
                )
        else:
            may_be_numbers = first.table.is_text or first.table[first.column].dtype.is_numeric()
            node_sets[name] = named_nodes(named[name], first.table.name, may_be_numbers)
        if len(node_sets[name]) == 0:
            raise InputError(f"{node_sets[name].table.name} has no rows.")
    return node_sets


def _in_order_of_appearance(ends: list[_End]) -> pl.Series:
    if all(end.keys is ends[0].keys for end in ends):
        return ends[0].keys
    return pl.concat([end.keys for end in ends]).unique(maintain_order=True)
