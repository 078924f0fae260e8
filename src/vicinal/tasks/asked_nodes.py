"""Reads the tables that say what a model is asked: --pairs and --for."""

from collections.abc import Collection
from numbers import Integral
from pathlib import Path

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset
from vicinal.data.nodes import NodeSet, keys_of
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.graph.graph import Relation
from vicinal.io.formats.headers import column_names, default_names
from vicinal.io.frames import column_frame, is_column
from vicinal.io.graphs.ends import edge_ends, with_first_row_restored
from vicinal.io.graphs.roles import NODE_IDS
from vicinal.io.reading import read_table, table_parts
from vicinal.notes import Notes, count
from vicinal.options import ColumnRoles
from vicinal.tasks.base import Query

_ROWS_BEFORE_HEADER = 5


def read_pairs(dataset: Dataset, relation: Relation, query: Query) -> Table:
    if isinstance(query.pairs, Table):
        return query.pairs
    notes = query.run.notes
    pairs = read_table(query.pairs, "pairs", query.roles.encoding, notes)
    known_ids = [dataset.nodes[name].keys for name in (relation.source, relation.destination)]
    return with_first_row_restored(pairs, known_ids, ColumnRoles(), notes)


def pair_ends(
    dataset: Dataset, relation: Relation, pairs: Table, also_used: Collection[str], notes: Notes
) -> list[tuple[str, str]]:
    """Find the columns of the pairs' two ends, and give each with its node type."""
    types = relation.source, relation.destination
    trained = dataset.edges[relation].roles
    if set(pairs.find_all(also_used)) & set(pairs.find_all([trained.source, trained.target])):
        trained = ColumnRoles()
    columns = edge_ends(pairs, ColumnRoles(), trained, notes, types, also_used)
    if unused := pairs.without([*columns, *pairs.find_all(also_used)]):
        notes.warn(f"{pairs.name}: a pair's score does not depend on {quoted(unused)}.")
    return list(zip(types, columns, strict=True))


def with_nodes(
    dataset: Dataset, table: Table, columns: list[tuple[str, str]], notes: Notes
) -> tuple[Dataset, Array]:
    """Number the ids in some columns, each given with its node type, and add any new nodes."""
    ends = [(name, keys_of(table, column)) for name, column in columns]
    before = dataset.sizes
    for name, keys in ends:
        dataset = dataset.including(name, keys)
    added = pl.concat([each.keys[before[name] :] for name, each in dataset.nodes.items()])
    if len(added):
        notes.warn(
            f"{table.name} names {count(len(added), 'node')} with no row and no edge: "
            f"{quoted(added)}."
        )
    return dataset, np.stack([dataset.nodes[name].numbers(keys).to_numpy() for name, keys in ends])


def read_ids(dataset: Dataset, relation: Relation, query: Query, others: list[str]) -> Table:
    """Read the --for table, whose header may be missing. `others` may name its further columns."""
    target = dataset.edges[relation].roles.target
    names = [*source_names(dataset, relation), target, *others]
    return table_of_ids(query, dataset.nodes[relation.source].keys, names)


def read_node_ids(nodes: NodeSet, node_type: str, query: Query) -> tuple[Table, str]:
    """Read the --for table of a model of nodes, and find its column of ids."""
    names = [nodes.id_column, node_type, f"{node_type}_id", *NODE_IDS]
    table = table_of_ids(query, nodes.keys, names)
    column = table.find(*names)
    if column is None and len(table.columns) != 1 and table.columns[:1] != default_names(1):
        raise InputError(
            f"{table.name} has {quoted(table.columns)}. "
            f"Name the column of ids {nodes.id_column or 'id'!r}."
        )
    column = column or table.columns[0]
    mention_unused(table, column, [], query.run.notes)
    return table, column


def with_ids(query: Query, keys: pl.Series) -> Query:
    return query._replace(ids=Table(keys.to_frame("id"), "The list of ids"))


def table_of_ids(query: Query, keys: pl.Series, names: list[str | None]) -> Table:
    """`keys` are the known ids as text, and a row with any of the `names` is a header."""
    ids = query.ids
    if isinstance(ids, Table):
        return ids
    is_one_id = isinstance(ids, Integral) or (isinstance(ids, str) and ids in keys)
    if is_one_id or isinstance(ids, set | frozenset | range):
        ids = [ids] if is_one_id else list(ids)
    if isinstance(ids, list | tuple) and any(isinstance(row, list | tuple) for row in ids):
        if len({len(row) if isinstance(row, list | tuple) else 0 for row in ids}) > 1:
            raise InputError("Either every one of the ids has a relation beside it, or none does.")
        ids = list(map(tuple, ids))
    elif is_column(ids):
        return Table(column_frame(ids, "id"), "The list of ids")
    (table,) = table_parts(ids, "ids", query.roles.encoding, query.run.notes, is_datum=bool)
    return _with_any_header(table, names, keys, query.run.notes) if table.is_text else table


def source_column(
    dataset: Dataset, relation: Relation, table: Table, also_used: Collection[str], notes: Notes
) -> str:
    """Find the column of the --for table that holds the sources."""
    names = source_names(dataset, relation)
    others = table.without(also_used)
    column = table.find(*names)
    has_targets = relation.source != relation.destination and table.find(
        dataset.edges[relation].roles.target
    )
    is_unnamed = table.columns[:1] == default_names(1)
    if column is None and not is_unnamed and (has_targets or len(others) != 1):
        raise InputError(
            f"{table.name} has {quoted(table.columns)}. Name the column of ids {names[0]!r}."
        )
    column = column or others[0]
    mention_unused(table, column, also_used, notes)
    return column


def mention_unused(table: Table, of_ids: str, also_used: Collection[str], notes: Notes) -> None:
    if unused := table.without([of_ids, *also_used]):
        notes.say(f"{table.name}: the ids are in {of_ids!r}, and {quoted(unused)} is not used.")


def source_names(dataset: Dataset, relation: Relation) -> list[str | None]:
    trained = dataset.edges[relation].roles.source, dataset.nodes[relation.source].id_column
    return [*trained, relation.source, f"{relation.source}_id", "source", "head", *NODE_IDS]


def _with_any_header(table: Table, names: list[str | None], keys: pl.Series, notes: Notes) -> Table:
    """A row is the header if it has one of these names, or a word where every id has a digit."""
    cells = table.frame.filter(pl.any_horizontal(pl.all().str.contains(r"\S")))
    have_digits = keys.str.contains(r"\d").all()
    for place, row in enumerate(cells.head(_ROWS_BEFORE_HEADER).rows()):
        header = [(cell or "").strip() for cell in row]
        unknown = pl.DataFrame(schema=[c for c in dict.fromkeys(header) if c and c not in keys])
        if Table(unknown, table.name).find(*names):
            cells = cells[place:]
            break
    else:
        first = (cells[0, 0] or "") if len(cells) else "0"
        if not have_digits or any(map(str.isdigit, first)):
            return table.with_frame(cells)
        notes.warn(f"{table.name}: {first!r} is unlike the ids, so it is taken for a header.")
    header = column_names([(cell or "").strip() for cell in cells.row(0)], Path(table.name))
    return table.with_frame(cells[1:].rename(dict(zip(cells.columns, header, strict=True))))
