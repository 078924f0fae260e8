"""A node table and an edge table as one graph, under the user's ids."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.errors import InputError, quoted
from vicinal.notes import Notes, count
from vicinal.options import Layout
from vicinal.tables.cells import as_numbers, as_text, narrowed
from vicinal.tables.reading import Source, read_table
from vicinal.tables.roles import edge_ends, id_column, weight_column, with_first_row_restored
from vicinal.tables.table import Table


@dataclass(frozen=True)
class Network:
    """Nodes are numbered by their row. Those that only the edges name come last, with blanks."""

    ids: pl.Series  # as the user gave them
    keys: pl.Series  # the same as stripped text, which is how ids are matched
    nodes: Table
    edges: Table
    layout: Layout  # the columns that were used
    sources: NDArray[np.int64]  # these three have an entry for each edge row
    targets: NDArray[np.int64]
    weights: NDArray[np.float64] | None

    @property
    def num_nodes(self) -> int:
        return len(self.ids)


def read_network(
    nodes: Source | None,
    edges: Source,
    layout: Layout,
    notes: Notes,
    *,
    known: Layout | None = None,
    reserved: Collection[str] = (),
) -> Network:
    """`layout` is what the user stated, and `known` what a model was trained with.

    `reserved` columns are never taken for weights.
    """
    node_table = None if nodes is None else read_table(nodes, "nodes", layout.encoding, notes)
    edge_table = read_table(edges, "edges", layout.encoding, notes)
    edge_table = with_first_row_restored(edge_table, node_table, layout, notes)
    source, target = edge_ends(edge_table, layout, known)
    weight = weight_column(edge_table, layout, known, [source, target, *reserved])
    weighted = f", weighted by {weight!r}" if weight else ""
    notes.say(f"{edge_table.name}: edges run from {source!r} to {target!r}{weighted}.")

    starts, ends = (_keys(edge_table, column) for column in (source, target))
    order = np.arange(2 * len(starts)).reshape(2, -1).T.ravel()  # as they appear in the file
    named = pl.concat([starts, ends]).gather(order).unique(maintain_order=True)
    if node_table is None:
        id_name, keys = None, named
        node_table = Table(pl.DataFrame({"id": keys}), edge_table.name)
        ids = _as_given(keys, edge_table, source)
    else:
        id_name = id_column(node_table, layout, known, named)
        notes.say(f"{node_table.name}: ids are in {id_name!r}.")
        keys = _keys(node_table, id_name)
        node_table.refuse(id_name, ~keys.is_first_distinct(), "is a repeated id. Keep one row.")
        given = node_table[id_name]
        if len(absent := named.filter(~named.is_in(keys.implode()))):
            notes.warn(
                f"{edge_table.name} names {count(len(absent), 'node')} with no row in "
                f"{node_table.name}, added with blank columns: {quoted(absent)}."
            )
            keys = pl.concat([keys, absent])
            blanks = node_table.frame.clear(len(absent))
            node_table = node_table.with_frame(pl.concat([node_table.frame, blanks]))
        ids = _as_given(keys, node_table, id_name) if len(absent) or node_table.is_text else given
    if keys.is_empty():
        raise InputError(f"{node_table.name} has no rows.")

    used = Layout(id=id_name, source=source, target=target, weight=weight)
    a, b = (node_numbers(column, keys).to_numpy() for column in (starts, ends))
    return Network(ids, keys, node_table, edge_table, used, a, b, _weights(edge_table, weight))


def node_numbers(names: pl.Series, keys: pl.Series) -> pl.Series:
    """Each name's position among the keys, or null."""
    return names.cast(pl.Enum(keys), strict=False).to_physical().cast(pl.Int64)


def _keys(table: Table, column: str) -> pl.Series:
    keys = as_text(table[column])
    table.refuse(column, keys.is_null(), "is not an id. Fill it in or remove the row.")
    return keys


def _as_given(keys: pl.Series, table: Table, column: str) -> pl.Series:
    return narrowed(keys) if table.is_text or table[column].dtype.is_numeric() else keys


def _weights(edges: Table, column: str | None) -> NDArray[np.float64] | None:
    if column is None:
        return None
    remedy = "Correct it, or --ignore the column."
    weights = as_numbers(edges, column, remedy)
    edges.refuse(column, pl.Series(~(weights >= 0)), f"is not a weight of 0 or more. {remedy}")
    return weights
