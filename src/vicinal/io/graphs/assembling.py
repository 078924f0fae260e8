"""This module reads node tables and edge tables as one graph."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.data.dataset import Dataset, EdgeSet, Schema, read_weights
from vicinal.data.nodes import NodeSet, joined, listed_nodes, named_nodes
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.graph.graph import ORDINARY, Relation
from vicinal.io.formats.objects import is_hetero_data
from vicinal.io.graphs.ends import (
    edge_ends,
    with_ends_split_out,
    with_first_row_restored,
)
from vicinal.io.graphs.hetero_data import read_hetero_data
from vicinal.io.graphs.id_spaces import warn_of_two_id_spaces, with_id_spaces_apart
from vicinal.io.graphs.numbering import looked_up, number_ids
from vicinal.io.graphs.roles import (
    NODE_IDS,
    id_column,
    node_type_of,
    warn_of_unused_roles,
    weight_column,
)
from vicinal.io.graphs.sources import edge_sources, entries, may_be_text, node_sources
from vicinal.io.prepared.opening import open_prepared, prepared_folder
from vicinal.io.reading import read_table
from vicinal.notes import Notes, count
from vicinal.options import ColumnRoles, flag, no_effect

TWO_SIDED = Relation("source", "edge", "target")


class _EndColumn(NamedTuple):
    """This is the source or target column of an edge table. Row r holds the id `keys[codes[r]]`."""

    table: Table
    column: str
    codes: NDArray[np.int64]
    keys: pl.Series

    def node_numbers(self, nodes: NodeSet) -> NDArray[np.int64]:
        """Return the node that each row names."""
        if nodes.keys is self.keys:
            return self.codes
        return looked_up(nodes.numbers(self.keys).to_numpy(), self.codes)


class _EdgeColumns(NamedTuple):
    """These are the columns of an edge table, before its ids are matched with the nodes."""

    roles: ColumnRoles
    source: _EndColumn
    target: _EndColumn


def read_dataset(
    nodes: Any,
    edges: Any,
    stated: ColumnRoles,
    notes: Notes,
    *,
    known: Schema | None = None,
    bipartite: bool | None = None,
    reserved: Collection[str] = (),
    time_column: str | None = None,
    one_way_messages: bool | None = False,
) -> Dataset:
    """Read node and edge tables, a prepared folder or a `HeteroData` object as one graph.

    `stated` holds the columns that the user named, and `known` those that a model was trained with.
    The columns in `reserved` have other roles, and include any `time_column`. `bipartite` is None
    unless the user settled it. `one_way_messages` is as in `read_hetero_data`.
    """
    used = ["id", "source", "target", "weight", *_encoding_if_used(nodes, edges)]
    warn_of_unused_roles(stated, used, "on these tables", notes)
    folder = prepared_folder(nodes, edges)
    if folder is not None:
        dataset = open_prepared(folder, stated, notes, known, reserved)
        if bipartite and ORDINARY in dataset.edges:
            raise InputError(f"{folder} was prepared without --bipartite. Prepare it again.")
        return dataset
    if is_hetero_data(edges):
        typed = read_hetero_data(edges, notes, known.edges if known else (), one_way_messages)
        nodes = [typed.nodes, None if nodes is edges else nodes]
        edges = typed.edges
        # An attribute such as user_id must not be taken for the ids that the edges use.
        stated = replace(stated, id=stated.id or "id")

    source_of_relation = _edge_sources(edges, known, bool(bipartite))
    if bipartite and TWO_SIDED not in source_of_relation:
        notes.warn(no_effect("bipartite", "on edges whose types are named"))
    node_tables, edge_tables = _read_tables(nodes, source_of_relation, stated, notes)
    likely_ids = [
        table[table.find(stated.id, *NODE_IDS) or table.columns[0]]
        for table in _all_tables(node_tables)
        if table.columns and not table[table.columns[0]].dtype.is_nested()
    ]
    # A node label named "target" or "column_2" must not hide the edges' column of that name.
    # Only the time column has its role in every table.
    taken = [
        name
        for name in reserved
        if name == time_column or not any(table.find(name) for table in _all_tables(node_tables))
    ]

    edge_columns = {}
    ends_by_type: dict[str, list[_EndColumn]] = {}
    for relation, table in edge_tables.items():
        roles = _stated_for(table, list(edge_tables.values()), stated, "source", "target", "weight")
        table = with_ends_split_out(table, roles)
        table = with_first_row_restored(table, likely_ids, roles, notes)
        trained = known.edges[relation] if known else None
        source, target = edge_ends(
            table, roles, trained, notes, (relation.source, relation.destination), taken
        )
        if relation == ORDINARY and bipartite is None and known is None:
            warn_of_two_id_spaces(table, source, target, notes)
        weight = weight_column(table, roles, trained, [source, target, *reserved])
        found = ColumnRoles(source=source, target=target, weight=weight)
        columns = _read_edge_columns(table, relation, found, notes)
        edge_columns[relation] = columns
        ends_by_type.setdefault(relation.source, []).append(columns.source)
        ends_by_type.setdefault(relation.destination, []).append(columns.target)

    node_sets = _node_sets(node_tables, ends_by_type, stated, known, reserved, notes)
    edge_sets = {
        relation: _edge_set(relation, columns, node_sets, notes)
        for relation, columns in edge_columns.items()
    }
    return Dataset(node_sets, edge_sets)


def _read_tables(
    nodes: Any, source_of_relation: dict[Relation, Any], stated: ColumnRoles, notes: Notes
) -> tuple[dict[str | None, list[Table]], dict[Relation, Table]]:
    """Return the node tables of each type, and the edge table of each relation."""
    node_tables = {
        name: [read_table(source, "nodes", stated.encoding, notes, name) for source in sources]
        for name, sources in node_sources(nodes).items()
    }
    edge_tables = {}
    for relation, source in source_of_relation.items():
        title = ":".join(relation) if len(source_of_relation) > 1 else None
        edge_tables[relation] = read_table(source, "edges", stated.encoding, notes, title)
    _add_nodes_of_graph_files(node_tables, edge_tables, notes)
    if stated.id and not node_tables:
        notes.warn(no_effect("id", "without --nodes"))
    if ORDINARY in edge_tables:
        _keep_id_spaces_apart(node_tables, edge_tables, notes)
    return node_tables, edge_tables


def _edge_sources(edges: Any, known: Schema | None, bipartite: bool) -> dict[Relation, Any]:
    """Return each relation's source, in the model's order if there is a trained model."""
    if known is None:
        return edge_sources(edges, unnamed=TWO_SIDED if bipartite else ORDINARY)
    trained = list(known.edges)
    sources = edge_sources(edges, unnamed=trained[0] if len(trained) == 1 else None)
    if set(sources) != set(trained):
        wanted = " ".join(f"--edges {':'.join(relation)}=FILE" for relation in trained)
        raise InputError(f"The model was trained on other relations. Give {wanted}.")
    return {relation: sources[relation] for relation in trained}


def _encoding_if_used(nodes: Any, edges: Any) -> list[str]:
    sources = [source for _, source in entries(nodes) + entries(edges)]
    return ["encoding"] if any(map(may_be_text, sources)) else []


def _keep_id_spaces_apart(
    node_tables: dict[str | None, list[Table]], edge_tables: dict[Relation, Table], notes: Notes
) -> None:
    tables = iter(with_id_spaces_apart([*_all_tables(node_tables), *edge_tables.values()], notes))
    for name, of_type in node_tables.items():
        node_tables[name] = [next(tables) for _ in of_type]
    edge_tables.update(zip(list(edge_tables), tables, strict=True))


def _all_tables(tables_by_type: dict[str | None, list[Table]]) -> list[Table]:
    return [table for tables in tables_by_type.values() for table in tables]


def _add_nodes_of_graph_files(
    node_tables: dict[str | None, list[Table]], edge_tables: dict[Relation, Table], notes: Notes
) -> None:
    """Add the nodes that a graph file lists, unless the file was also given as a node table."""
    for relation, edges in edge_tables.items():
        own = edges.own_nodes
        if own is None or any(table.name == own.name for table in _all_tables(node_tables)):
            continue
        if relation.source == relation.destination:
            node_tables.setdefault(relation.source, []).append(own)
        elif unused := own.without(["id"]):
            notes.warn(
                f"{own.name}: left out {quoted(unused)}, since the file does not say which type "
                "each node has. Give each type's table as --nodes."
            )


def _stated_for(table: Table, tables: list[Table], stated: ColumnRoles, *roles: str) -> ColumnRoles:
    """Drop the stated columns that this table lacks. Refuse any that none of `tables` has."""
    for role in roles:
        name = getattr(stated, role)
        if name and not table.find(name):
            if not any(other.find(name) for other in tables):
                table.require(name, flag(role))
            stated = replace(stated, **{role: None})  # type: ignore[arg-type]
    return stated


def _read_edge_columns(
    table: Table, relation: Relation, roles: ColumnRoles, notes: Notes
) -> _EdgeColumns:
    """Number the ids in an edge table's source and target columns."""
    source = str(roles.source)
    target = str(roles.target)
    weight = roles.weight
    weighted = f", weighted by {weight!r}" if weight else ""
    notes.say(f"{table.name}: edges run from {source!r} to {target!r}{weighted}.")
    if relation.source == relation.destination:
        source_ids = target_ids = number_ids(table, [source, target])
    else:
        source_ids = number_ids(table, [source])
        target_ids = number_ids(table, [target])
    return _EdgeColumns(
        roles,
        _EndColumn(table, source, source_ids.codes[0], source_ids.keys),
        _EndColumn(table, target, target_ids.codes[-1], target_ids.keys),
    )


def _edge_set(
    relation: Relation, columns: _EdgeColumns, node_sets: dict[str, NodeSet], notes: Notes
) -> EdgeSet:
    table = columns.source.table
    sources = columns.source.node_numbers(node_sets[relation.source])
    targets = columns.target.node_numbers(node_sets[relation.destination])
    weights = read_weights(table, columns.roles.weight)
    zero_weights = 0 if weights is None else int((weights == 0).sum())
    if zero_weights:
        notes.say(f"{table.name} has {count(zero_weights, 'edge')} of weight 0.")
    self_loops = int((sources == targets).sum()) if relation.source == relation.destination else 0
    if self_loops:
        notes.say(f"{table.name} has {count(self_loops, 'self-loop')}.")
    return EdgeSet(table, columns.roles, sources, targets, weights)


def _node_sets(
    tables: dict[str | None, list[Table]],
    ends_by_type: dict[str, list[_EndColumn]],
    stated: ColumnRoles,
    known: Schema | None,
    reserved: Collection[str],
    notes: Notes,
) -> dict[str, NodeSet]:
    """Return the nodes of each type, from its node tables and from the ids that edges use."""
    all_tables = _all_tables(tables)
    edge_ids = {name: _ids_in_order_of_appearance(ends) for name, ends in ends_by_type.items()}
    usual_columns = {
        name: [f"{name}_id", *(end.column for end in ends)] for name, ends in ends_by_type.items()
    }
    # A type's first table sets the order of its nodes, so the user's go before a graph file's.
    for table in reversed(tables.pop(None, [])):
        tables.setdefault(node_type_of(table, usual_columns, edge_ids), []).insert(0, table)
    unused = tables.keys() - ends_by_type.keys()
    if unused:
        raise InputError(
            f"No edges have the type {quoted(unused)}. They have {quoted(ends_by_type)}."
        )

    node_sets = {}
    for name, ends in ends_by_type.items():
        id_names = [known.ids[name]] if known else []
        if len(ends_by_type) > 1:
            id_names += usual_columns[name]
        listed = []
        for table in tables.get(name, []):
            stated_id = _stated_for(table, all_tables, stated, "id").id
            column = id_column(table, stated_id, id_names, edge_ids[name], reserved)
            listed.append(listed_nodes(table, column, notes))
        nodes = _combined_nodes(listed, edge_ids[name], ends[0], notes)
        if len(nodes) == 0:
            raise InputError(f"{nodes.table.name} has no rows.")
        node_sets[name] = nodes
    return node_sets


def _combined_nodes(
    listed: list[NodeSet], edge_ids: pl.Series, first_end: _EndColumn, notes: Notes
) -> NodeSet:
    """Join one type's node tables, and add the nodes that only the edges name."""
    edges = first_end.table
    if not listed:
        may_be_numbers = edges.is_text or edges[first_end.column].dtype.is_numeric()
        return named_nodes(edge_ids, edges.name, may_be_numbers)
    with_rows = listed[0]
    for other in listed[1:]:
        with_rows = joined(with_rows, other, notes)
    nodes = with_rows.including(edge_ids)
    added = nodes.keys[len(with_rows) :]
    if len(added):
        notes.warn(
            f"{edges.name} names {count(len(added), 'node')} with no row in "
            f"{with_rows.table.name}, added with blank columns: {quoted(added)}."
        )
    return nodes


def _ids_in_order_of_appearance(ends: list[_EndColumn]) -> pl.Series:
    if all(end.keys is ends[0].keys for end in ends):
        return ends[0].keys
    return pl.concat([end.keys for end in ends]).unique(maintain_order=True)
