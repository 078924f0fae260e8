"""This module reads many graphs from shared tables, in which a column names each row's graph."""

from dataclasses import replace

import polars as pl

from vicinal.data.collection import Collection, collect, no_attributes
from vicinal.data.dataset import read_weights
from vicinal.data.nodes import keys_of, listed_nodes, named_nodes
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.io.graphs.ends import edge_ends
from vicinal.io.graphs.roles import NODE_IDS, weight_column
from vicinal.notes import Notes
from vicinal.options import ColumnRoles

_GRAPH_IDS = ["graph_id", "graph", "gid", "molecule_id", "mol_id"]
_KEY_SEPARATOR = "\0"


def read_grouped(
    graphs: Table | None,
    nodes: Table | None,
    edges: Table,
    stated: ColumnRoles,
    directed: bool,
    of_graphs: list[str],
    notes: Notes,
) -> Collection:
    """Read a collection from a table of edges, and optional tables of graphs and nodes.

    `of_graphs` are the columns that describe whole graphs. Without a table of graphs, they are
    repeated on the rows of the nodes, or else of the edges. If the edges name their graph too, node
    ids need only be distinct within a graph.
    """
    id_names = [stated.graph_id] if stated.graph_id else _GRAPH_IDS
    members = edges if nodes is None else nodes
    graph_column = members.find(*id_names) or members.require(id_names[0], "--graph-id")
    notes.say(f"{members.name}: each row's graph is in {graph_column!r}.")
    if graphs is None:
        graphs = _one_row_for_each_graph(members, graph_column, of_graphs)
    key = graphs.find(*id_names, graph_column, "id") or graphs.require(graph_column, "--graph-id")
    listed_graphs = listed_nodes(graphs, key, Notes(quiet=True))
    graph_of_member = listed_graphs.numbers(keys_of(members, graph_column))
    members.refuse(graph_column, graph_of_member.is_null(), f"is not a graph in {graphs.name}.")

    edge_graph_column = edges.find(*id_names, graph_column)
    edge_columns = edges.drop([edge_graph_column])
    taken = of_graphs if members is edges else []
    source, target = edge_ends(edge_columns, stated, None, notes, reserved=taken)
    weight = weight_column(edge_columns, stated, None, [source, target, *of_graphs])
    notes.say(f"{edges.name}: edges run from {source!r} to {target!r}.")

    source_keys = _node_keys(edges, source, edge_graph_column)
    target_keys = _node_keys(edges, target, edge_graph_column)
    if nodes is None:
        end_keys = pl.concat([source_keys, target_keys])
        is_first = end_keys.is_first_distinct()
        node_keys = end_keys.filter(is_first)
        graph_of_node = pl.concat([graph_of_member, graph_of_member]).filter(is_first).to_numpy()
        node_attributes = no_attributes("nodes")
    else:
        id_column = nodes.require(stated.id or nodes.find(*NODE_IDS) or "id", "--id")
        node_keys = _node_keys(nodes, id_column, graph_column if edge_graph_column else None)
        nodes.refuse(id_column, ~node_keys.is_first_distinct(), "is a repeated id. Keep one row.")
        graph_of_node = graph_of_member.to_numpy()
        node_attributes = _without(nodes, [id_column, graph_column, *of_graphs])

    node_set = named_nodes(node_keys, "nodes", may_be_numbers=False)
    sources = node_set.numbers(source_keys)
    targets = node_set.numbers(target_keys)
    problem = f"is not a node of its graph in {members.name}."
    edges.refuse(source, sources.is_null(), problem)
    edges.refuse(target, targets.is_null(), problem)
    collection = collect(
        listed_graphs.table,
        node_attributes,
        graph_of_node,
        _without(edge_columns, [source, target, weight, *of_graphs]),
        (sources.to_numpy(), targets.to_numpy()),
        notes,
        directed=directed,
        weights=read_weights(edges, weight),
    )
    node_ids = node_keys.str.split(_KEY_SEPARATOR).list.last()
    node_names = node_ids.gather(graph_of_node.argsort(kind="stable"))
    return replace(collection, key=key, node_names=node_names)


def _node_keys(table: Table, id_column: str, graph_column: str | None) -> pl.Series:
    """Return node ids, each prefixed with the id of its graph if there is a `graph_column`."""
    keys = keys_of(table, id_column)
    if not graph_column:
        return keys
    return keys_of(table, graph_column) + _KEY_SEPARATOR + keys


def _without(table: Table, names: list[str | None]) -> Table:
    return table.drop(table.find(name) for name in names)


def _one_row_for_each_graph(members: Table, graph_column: str, wanted: list[str]) -> Table:
    """Build the table of graphs from columns whose values are repeated on each graph's rows."""
    found = dict.fromkeys(members.find(name) for name in wanted)
    names = [name for name in found if name and name != graph_column]
    frame = pl.DataFrame([members[name] for name in [graph_column, *names]])
    values = frame.group_by(graph_column, maintain_order=True).agg(pl.all().drop_nulls().unique())
    for name in names:
        mixed = values[graph_column].filter(values[name].list.len() > 1)
        if len(mixed):
            raise InputError(f"{members.name}: {name!r} differs within graph {quoted(mixed)}.")
    return members.with_frame(values.with_columns(values[name].list.first() for name in names))
