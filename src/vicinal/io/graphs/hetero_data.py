"""This module turns PyG's `HeteroData` into a table for each node type and each relation."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.graph.graph import Relation
from vicinal.io.formats.arrays import checked_edge_index, pop_ids, pop_split_columns
from vicinal.io.formats.left_out import warn_left_out
from vicinal.io.formats.objects import as_array
from vicinal.io.formats.records import array_columns, has_plain_cells, with_distinct_names
from vicinal.limits import check_declared_nodes
from vicinal.notes import Notes

_NAME = "The HeteroData object"
_REVERSE_PREFIX = "rev_"  # PyG's ToUndirected names the relations that it adds in this way.


class TypedTables(NamedTuple):
    """The nodes have a column "id", and the edges have the columns "source" and "target"."""

    nodes: dict[str, Table]
    edges: dict[Relation, Table]


def read_hetero_data(
    data: Any,
    notes: Notes,
    trained: Collection[Relation] = (),
    one_way_messages: bool | None = False,
) -> TypedTables:
    """Read every type and relation, except for a relation that only reverses another.

    `trained` has the relations of a model, which are always read. So are all the relations if the
    network will add no reverses of its own: if `one_way_messages` is true, or if it is None and the
    graph is directed. A graph is directed if a relation within one type is not symmetric.
    """
    if not data.edge_types:
        raise InputError(f"{_NAME} has no edges.")
    relations = [Relation(*each) for each in data.edge_types]
    linked_types = [name for each in relations for name in (each.source, each.destination)]
    unlinked = [name for name in data.node_types if name not in linked_types]
    warn_left_out(_NAME, (f"the type {name!r}, which has no edges" for name in unlinked), notes)

    nodes = {name: _node_table(data, name, notes) for name in dict.fromkeys(linked_types)}
    edges = {each: _edge_table(data[tuple(each)], each, nodes, notes) for each in relations}
    directed = any(
        relation.source == relation.destination and not _reverses(table, table)
        for relation, table in edges.items()
    )
    needs_reverses = directed if one_way_messages is None else one_way_messages
    if not needs_reverses:
        edges = _without_reverses(edges, trained, notes)
    return TypedTables(nodes, {key: replace(t, directed=directed) for key, t in edges.items()})


def _node_table(data: Any, node_type: str, notes: Notes) -> Table:
    name = f"{_NAME} ({node_type})"
    # Looking up a type that is absent would add it to the user's object.
    num_nodes = data[node_type].num_nodes if node_type in data.node_types else None
    if num_nodes is None:
        raise InputError(f"{name} does not count its nodes. Set data[{node_type!r}].num_nodes.")
    check_declared_nodes(num_nodes, name)
    arrays = {key: as_array(value) for key, value in data[node_type].items() if key != "num_nodes"}
    ids = pop_ids(arrays, num_nodes, name)
    return Table(with_distinct_names([ids, *_columns(arrays, num_nodes, name, notes)]), name)


def _edge_table(store: Any, relation: Relation, nodes: dict[str, Table], notes: Notes) -> Table:
    name = f"{_NAME} ({':'.join(relation)})"
    if "edge_index" not in store:
        raise InputError(f"{name} has no edge_index.")
    arrays = {key: as_array(value) for key, value in store.items()}
    edge_index = checked_edge_index(arrays.pop("edge_index"), "edge_index", name)
    if arrays.pop("edge_label_index", None) is not None:
        arrays.pop("edge_label", None)
        phrase = "'edge_label_index' and its labels. Give the graph as it was before it was split"
        warn_left_out(name, [phrase], notes)

    ends = []
    node_types = {"source": relation.source, "target": relation.destination}
    for (role, node_type), numbers in zip(node_types.items(), edge_index, strict=True):
        ids = nodes[node_type]["id"]
        if numbers.max(initial=-1) >= len(ids):
            raise InputError(
                f"{name}: an edge names {node_type} {numbers.max()}, but there are {len(ids):,}."
            )
        ends.append(ids.gather(numbers).alias(role))
    columns = _columns(arrays, edge_index.shape[1], name, notes)
    return Table(with_distinct_names([*ends, *columns]), name)


def _columns(arrays: dict[str, Any], rows: int, name: str, notes: Notes) -> list[pl.Series]:
    """Return the arrays that have this many rows as columns. Masks become a column "split"."""
    columns = pop_split_columns(arrays, rows)
    left_out = []
    for key, array in arrays.items():
        if array.shape[:1] != (rows,):
            left_out.append(f"{key!r}, which does not have {rows:,} rows")
        elif not has_plain_cells(array):
            left_out.append(f"{key!r}, which holds {array.dtype.name}")
        else:
            columns += array_columns(key, array)
    warn_left_out(name, left_out, notes)
    return columns


def _without_reverses(
    edges: dict[Relation, Table], trained: Collection[Relation], notes: Notes
) -> dict[Relation, Table]:
    """Networks add their own reverses. A given one would repeat held-out links and their labels."""
    kept = {relation: table for relation, table in edges.items() if relation in trained}
    for relation, table in edges.items():
        if relation in kept:
            continue
        source, name, destination = relation
        named = Relation(destination, name.removeprefix(_REVERSE_PREFIX), source)
        if name.startswith(_REVERSE_PREFIX) and named in edges:
            original: Relation | None = named
        else:
            opposite = (r for r in kept if (r.destination, r.source) == (source, destination))
            original = next((r for r in opposite if _reverses(table, edges[r])), None)

        if original is None:
            kept[relation] = table
        elif _reverses(table, edges[original]):
            notes.say(f"{table.name} only reverses {':'.join(original)}, so it is not needed.")
        else:
            notes.warn(
                f"{table.name} is left out as the reverse of {':'.join(original)}, though their "
                f"edges differ. To keep it, give it a name without {_REVERSE_PREFIX!r}."
            )
    return {relation: table for relation, table in edges.items() if relation in kept}


def _reverses(table: Table, other: Table) -> bool:
    """Say whether the table holds the other's rows from target to source, and nothing more."""
    if len(table) != len(other) or not set(table.columns) <= set(other.columns):
        return False
    backwards = table.frame.with_columns(source=table["target"], target=table["source"])
    forwards = pl.DataFrame([other[name] for name in table.columns])
    return backwards.sort(pl.all()).equals(forwards.sort(pl.all()))
