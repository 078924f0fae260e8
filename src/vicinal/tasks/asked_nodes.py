"""Reads the tables that say what a link model is asked: --pairs and --for."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset
from vicinal.data.nodes import keys_of
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.graph.graph import Relation
from vicinal.io.formats.headers import default_names
from vicinal.io.frames import column_frame, is_column
from vicinal.io.graphs.ends import edge_ends, with_first_row_restored
from vicinal.io.graphs.roles import NODE_IDS
from vicinal.io.reading import read_table, table_parts
from vicinal.notes import Notes, count
from vicinal.options import ColumnRoles
from vicinal.tasks.base import Query


def read_pairs(dataset: Dataset, relation: Relation, query: Query) -> Table:
    notes = query.run.notes
    pairs = read_table(query.pairs, "pairs", query.roles.encoding, notes)
    known_ids = [dataset.nodes[name].keys for name in (relation.source, relation.destination)]
    return with_first_row_restored(pairs, known_ids, ColumnRoles(), notes)


def with_pairs(
    dataset: Dataset, relation: Relation, pairs: Table, also_used: Collection[str], notes: Notes
) -> tuple[Dataset, Array]:
    """Number the pairs' ends, and add the nodes that only they name."""
    types = relation.source, relation.destination
    trained = dataset.edges[relation].roles
    if set(pairs.find_all(also_used)) & set(pairs.find_all([trained.source, trained.target])):
        trained = ColumnRoles()
    columns = edge_ends(pairs, ColumnRoles(), trained, notes, types, also_used)
    if unused := pairs.without([*columns, *pairs.find_all(also_used)]):
        notes.warn(f"{pairs.name}: {quoted(unused)} has no effect on a pair's score.")
    return with_nodes(dataset, pairs, list(zip(types, columns, strict=True)), notes)


def with_nodes(
    dataset: Dataset, table: Table, columns: list[tuple[str, str]], notes: Notes
) -> tuple[Dataset, Array]:
    """Number the ids in some columns, each given with its node type, and add any new nodes."""
    ends = [(name, keys_of(table, column)) for name, column in columns]
    before = dataset.num_nodes
    for name, keys in ends:
        dataset = dataset.including(name, keys)
    if added := dataset.num_nodes - before:
        notes.warn(f"{table.name} names {count(added, 'node')} with no row and no edge.")
    return dataset, np.stack([dataset.nodes[name].numbers(keys).to_numpy() for name, keys in ends])


def read_ids(dataset: Dataset, relation: Relation, query: Query) -> Table:
    """A first line that holds a node's id is no header."""
    ids: Any = list(query.ids) if isinstance(query.ids, set | frozenset | range) else query.ids
    is_rows = isinstance(ids, list | tuple) and any(
        isinstance(row, list | tuple) for row in ids[:1]
    )
    if is_rows:
        ids = [tuple(row) for row in ids]
    elif is_column(ids):
        return Table(column_frame(ids, "id"), "The list of ids")
    keys = dataset.nodes[relation.source].keys
    parts = table_parts(
        ids, "ids", query.roles.encoding, query.run.notes, is_datum=lambda cell: cell in keys
    )
    (table,) = parts
    if isinstance(ids, list):
        return table.with_frame(pl.DataFrame(table.frame, schema=default_names(len(table.columns))))
    return table


def source_column(
    dataset: Dataset, relation: Relation, table: Table, also_used: Collection[str], notes: Notes
) -> str:
    """Find the column of the --for table that holds the sources."""
    names = [dataset.edges[relation].roles.source, dataset.nodes[relation.source].id_column]
    names += [relation.source, f"{relation.source}_id", "source", "head", *NODE_IDS]
    others = table.without(also_used)
    column = table.find(*names)
    if column is None and len(others) != 1 and table.columns[:1] != default_names(1):
        raise InputError(
            f"{table.name} has {quoted(table.columns)}. Name the column of ids {names[0]!r}."
        )
    column = column or others[0]
    if unused := table.without([column, *also_used]):
        notes.say(f"{table.name}: the ids are in {column!r}, and {quoted(unused)} is not used.")
    return column
