"""Many graphs in one node table and one edge table, with a column that says which is which."""

from dataclasses import replace

import polars as pl

from vicinal.data.collection import Collection, collect, no_attributes
from vicinal.data.dataset import read_weights
from vicinal.data.nodes import keys_of, listed_nodes, named_nodes
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.io.graphs.roles import NODE_IDS, edge_ends, weight_column
from vicinal.notes import Notes
from vicinal.options import ColumnRoles

_GRAPH_IDS = ["graph_id", "graph", "gid", "molecule_id", "mol_id"]


def read_grouped(
    graphs: Table | None,
    nodes: Table | None,
    edges: Table,
    layout: ColumnRoles,
    directed: bool,
    of_graphs: list[str],
    notes: Notes,
) -> Collection:
    """Without a table of graphs, its columns `of_graphs` are repeated on the nodes or edges.

    Node ids need only be distinct within a graph, if the edges name their graph too.
    """
    names = [layout.graph_id] if layout.graph_id else _GRAPH_IDS
    members = edges if nodes is None else nodes
    column = members.find(*names) or members.require(names[0], "--graph-id")
    notes.say(f"{members.name}: each row's graph is in {column!r}.")
    if graphs is None:
        graphs = _one_row_for_each_graph(members, column, of_graphs)
    key = graphs.find(*names, column, "id") or graphs.require(column, "--graph-id")
    listed = listed_nodes(graphs, key, Notes(quiet=True))
    owner = listed.numbers(keys_of(members, column))
    members.refuse(column, owner.is_null(), f"is not a graph in {graphs.name}.")

    in_edges = edges.find(*names, column)
    others = edges.with_frame(edges.frame.drop(filter(None, [in_edges])))
    source, target = edge_ends(others, layout, None)
    weight = weight_column(others, layout, None, [source, target, *of_graphs])
    notes.say(f"{edges.name}: edges run from {source!r} to {target!r}.")

    def scoped(table: Table, name: str, graph: str | None) -> pl.Series:
        keys = keys_of(table, name)
        return keys_of(table, graph) + "\0" + keys if graph and in_edges else keys

    ends = [scoped(edges, name, in_edges) for name in (source, target)]
    if nodes is None:
        keys = pl.concat(ends)
        owner = pl.concat([owner, owner])
        attributes = no_attributes("nodes")
        keys, owner = (each.filter(keys.is_first_distinct()) for each in (keys, owner))
    else:
        name = nodes.require(layout.id or nodes.find(*NODE_IDS) or "id", "--id")
        keys = scoped(nodes, name, column)
        nodes.refuse(name, ~keys.is_first_distinct(), "is a repeated id. Keep one row.")
        attributes = _without(nodes, [name, column, *of_graphs])
    a, b = map(named_nodes(keys, "nodes", False).numbers, ends)
    for name, numbers in (source, a), (target, b):
        edges.refuse(name, numbers.is_null(), f"is not a node of its graph in {members.name}.")
    collection = collect(
        listed.table,
        attributes,
        owner.to_numpy(),
        _without(others, [source, target, weight, *of_graphs]),
        (a.to_numpy(), b.to_numpy()),
        notes,
        directed=directed,
        weights=read_weights(edges, weight),
    )
    names_in_order = (
        keys.str.split("\0").list.last().gather(owner.to_numpy().argsort(kind="stable"))
    )
    return replace(collection, key=key, node_names=names_in_order)


def _without(table: Table, names: list[str | None]) -> Table:
    kept = table.without(map(table.find, names))
    return table.with_frame(pl.DataFrame([table[name] for name in kept]))


def _one_row_for_each_graph(members: Table, column: str, wanted: list[str]) -> Table:
    names = [name for name in dict.fromkeys(map(members.find, wanted)) if name and name != column]
    groups = pl.DataFrame([members[name] for name in [column, *names]])
    values = groups.group_by(column, maintain_order=True).agg(pl.all().drop_nulls().unique())
    for name in names:
        if len(mixed := values[column].filter(values[name].list.len() > 1)):
            raise InputError(f"{members.name}: {name!r} differs within graph {quoted(mixed)}.")
    return members.with_frame(values.with_columns(values[name].list.first() for name in names))
