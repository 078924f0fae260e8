"""The nodes of one type, under the user's ids."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.cells import as_text, narrowed
from vicinal.data.table import Table, stacked_tables
from vicinal.errors import InputError, quoted
from vicinal.notes import Notes, count

ZERO_FRACTION = r"\.0+$"
_FEW_KEYS = 8  # For more keys than one in this many nodes, hashing is faster than searching.


@dataclass(frozen=True)
class NodeSet:
    """Nodes are numbered by their row. Those that only the edges name come last, with blanks."""

    ids: pl.Series  # They are as the user gave them.
    keys: pl.Series  # Ids are matched as these stripped strings.
    table: Table
    id_column: str | None  # It is None if no table was given.
    times: Array | None = None  # A blank time is NaN.
    # These are the keys in order, and their nodes. With them, a few keys are found quickly.
    index: tuple[pl.Series, pl.Series] | None = None

    def __len__(self) -> int:
        return len(self.keys)

    def numbers(self, keys: pl.Series) -> pl.Series:
        """Return each key's node number, or null if there is no such node."""
        if self.index is None or len(keys) > len(self) // _FEW_KEYS:
            return keys.cast(pl.Enum(self.keys), strict=False).to_physical().cast(pl.Int64)
        in_order, nodes = self.index
        places = in_order.search_sorted(keys.fill_null("")).clip(upper_bound=len(self) - 1)
        is_absent = in_order.gather(places).ne_missing(keys)
        return nodes.gather(places).set(is_absent, None)

    def indexed(self) -> "NodeSet":
        nodes = self.keys.arg_sort().cast(pl.Int64)
        return replace(self, index=(self.keys.gather(nodes).rechunk(), nodes))

    def is_listed(self) -> Array:
        """Say which nodes have a row of their own, and are not merely named by an edge."""
        if self.id_column is None:
            return np.zeros(len(self), bool)
        return self.table.frame.select(pl.any_horizontal(pl.all().is_not_null()))[:, 0].to_numpy()

    def take(self, rows: Array) -> "NodeSet":
        table = self.table.with_frame(self.table.frame[rows])
        times = None if self.times is None else self.times[rows]
        return NodeSet(self.ids[rows], self.keys[rows], table, self.id_column, times)

    def including(self, keys: pl.Series) -> "NodeSet":
        """Add a blank row for each of these distinct keys that has none."""
        absent = keys.filter(self.numbers(keys).is_null())
        if absent.is_empty():
            return self
        return NodeSet(
            joined_ids(self.ids, absent),
            pl.concat([self.keys, absent]),
            self.table.with_blank_rows(after=len(absent)),
            self.id_column,
            None if self.times is None else np.r_[self.times, np.full(len(absent), np.nan)],
        )


def joined_ids(ids: pl.Series, keys: pl.Series) -> pl.Series:
    """Add some keys to ids. Numbers stay numbers, if the keys are numbers too."""
    if keys.is_empty():
        return ids
    if ids.dtype == pl.Int64:
        return pl.concat(
            [ids.to_frame("id"), narrowed(keys).to_frame("id")], how="vertical_relaxed"
        )["id"]
    text = pl.concat([as_text(ids), keys])
    return narrowed(text) if ids.dtype.is_numeric() else text


def numbers_among(keys: pl.Series, listed: pl.Series) -> Array:
    """Return where each key is among distinct ones, or −1 if it is not there."""
    numbers = keys.cast(pl.Enum(listed), strict=False).to_physical().cast(pl.Int64)
    return numbers.fill_null(-1).to_numpy(writable=True)


def keys_of(table: Table, column: str) -> pl.Series:
    keys = as_keys(table[column])
    table.refuse(column, keys.is_null(), "is not an id. Fill it in or remove the row.")
    problem = "has lost some digits by being stored as a float. Save the ids as text or integers."
    table.refuse(column, is_rounded(table[column]), problem)
    return keys


def as_keys(values: pl.Series) -> pl.Series:
    """Return ids as text. In a column of nothing but numbers, 7.0 is the id 7."""
    text = as_text(values)
    if values.dtype.is_integer() or not text.str.contains(ZERO_FRACTION).any():
        return text
    are_numbers = text.str.contains(r"^-?\d+(\.\d+)?$").all()
    return text.str.replace(ZERO_FRACTION, "") if are_numbers else text


def is_rounded(ids: pl.Series) -> pl.Series:
    """Mark the ids that are too long for the floats that held them, such as 1.23457E+15."""
    if ids.dtype == pl.String:
        return ids.str.contains(r"^\s*\d[.,]\d+[eE]\+\d\d\s*$").fill_null(False)
    if not ids.dtype.is_float():
        return pl.repeat(False, len(ids), eager=True)
    exact_bits = 53 if ids.dtype == pl.Float64 else 24
    return (ids.fill_nan(None).abs() >= 2.0**exact_bits).fill_null(False)


def ids_of(table: Table, column: str) -> pl.Series:
    """Return ids as they were given. Text cells that are all integers become integers."""
    return narrowed(as_text(table[column])) if table.is_text else table[column]


def named_nodes(keys: pl.Series, name: str, may_be_numbers: bool) -> NodeSet:
    """Make a set of nodes that have no table."""
    table = Table(pl.DataFrame({"id": keys}), name)
    return NodeSet(narrowed(keys) if may_be_numbers else keys, keys, table, None)


def listed_nodes(table: Table, column: str, notes: Notes) -> NodeSet:
    notes.say(f"{table.name}: ids are in {column!r}.")
    keys = keys_of(table, column)
    if not (is_first := keys.is_first_distinct()).all():
        cells = table.frame.with_columns(keys.alias(column)).select(pl.struct(pl.all())).to_series()
        differs = ~is_first & cells.is_first_distinct()
        table.refuse(column, differs, "is a repeated id, with other values. Keep one row.")
        notes.warn(f"{table.name}: merged {count(int((~is_first).sum()), 'repeated row')}.")
        table = table.with_frame(table.frame.filter(is_first))
        keys = keys.filter(is_first)
    return NodeSet(ids_of(table, column), keys, table, column)


def joined(first: NodeSet, second: NodeSet, notes: Notes) -> NodeSet:
    """Join two tables by id. Every node of either is kept, in the order of the first."""
    fewer, more = sorted([set(first.table.columns), set(second.table.columns)], key=len)
    is_alike = fewer <= more and first.id_column == second.id_column
    if is_alike and first.numbers(second.keys).is_null().all():
        return _end_to_end(first, second, notes)
    added = [name for name in second.table.columns if name != second.id_column]
    shared = [name for name in added if name in first.table.columns]
    if shared:
        notes.warn(f"{second.table.name}: {quoted(shared)} came before, so these get a '_2'.")
    both = first.including(second.keys)
    for each in first, second:
        if missing := len(both) - len(each):
            notes.warn(
                f"{each.table.name} lacks {count(missing, 'node')}, left blank in its columns."
            )
    columns = pl.DataFrame(
        [second.table[name].alias(f"{name}_2" if name in shared else name) for name in added]
    )
    if set(columns.columns) & set(first.table.columns):
        raise InputError(f"Several node tables have {quoted(shared)}. Rename those columns.")
    rows = second.numbers(both.keys)
    frame = both.table.frame.hstack([column.gather(rows) for column in columns])
    name = f"{first.table.name} + {second.table.name}" if added else first.table.name
    table = Table(frame, name, first.table.is_text)
    return NodeSet(both.ids, both.keys, table, both.id_column)


def _end_to_end(first: NodeSet, second: NodeSet, notes: Notes) -> NodeSet:
    """Stack two parts of one table. One of them may lack some columns, such as the label."""
    keys = pl.concat([first.keys, second.keys])
    parts = [
        _with_columns_of(first.table, second.table, notes),
        _with_columns_of(second.table, first.table, notes),
    ]
    table = stacked_tables(parts, f"{first.table.name} + {second.table.name}")
    ids = pl.concat([first.ids, second.ids]) if first.ids.dtype == second.ids.dtype else keys
    return NodeSet(ids, keys, table, first.id_column)


def _with_columns_of(table: Table, other: Table, notes: Notes) -> Table:
    absent = [name for name in other.columns if name not in table.columns]
    if not absent:
        return table
    notes.warn(f"{table.name} lacks {quoted(absent)}, left blank in its rows.")
    return table.with_frame(table.frame.hstack([other[name].clear(len(table)) for name in absent]))
