"""The rows of a database, each with its parents and its time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.database import time_search
from vicinal.data.database.joining import ORPHAN, id_values, rows_of
from vicinal.data.database.schema import Key, Path, Schema
from vicinal.data.database.streams import Stream
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.notes import Notes, count

ALWAYS = -np.inf  # This is the time of a row that has always been there.
NEVER = np.inf  # This is the time of a row that no example may see.


@dataclass(frozen=True, eq=False)
class Database:
    """An example at the time t may see the rows whose `times` are t or earlier."""

    schema: Schema
    tables: Mapping[str, Table]
    parents: Mapping[Key, Array]  # Each child has its parent's row, or a negative number.
    times: Mapping[str, Array]
    present: float = np.inf
    whole: "Database | None" = None  # If rows were hidden, this is the database before that.
    # These are made when first asked for. They depend only on `parents` and `times`.
    streams: dict[Path, Stream] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        schema: Schema,
        tables: Mapping[str, Table],
        parents: Mapping[Key, Array],
        times: Mapping[str, Array],
    ) -> "Database":
        """`times` has the dated tables, with NaN for blanks.

        Without a time, a row that dated rows refer to has always been there. Any other is unseen.
        """
        settled = {}
        for name, table in tables.items():
            own = times.get(name, np.full(len(table), ALWAYS))
            if_blank = ALWAYS if schema.has_dated_children(name) else NEVER
            settled[name] = np.where(np.isnan(own), if_blank, own)
        database = cls(schema, tables, parents, settled)
        for name in schema.derived:
            settled[name] = database.first_mentions(name)
        return database

    @classmethod
    def with_schema(cls, schema: Schema, tables: Mapping[str, Table]) -> "Database":
        """Join and date tables as those of an earlier day were."""
        to_derived = [key for key in schema.keys if key.parent in schema.derived]
        tables = with_derived_tables(tables, to_derived)
        parents = {
            key: rows_of(
                id_values(tables[key.table], key.columns),
                id_values(tables[key.parent], key.parent_columns),
            )
            for key in schema.keys
        }
        times = {
            name: time_search.read_own_time(tables[name], own)
            for name, own in schema.own_times.items()
        }
        for name, key in schema.inherited_times.items():
            times[name] = time_search.inherited(key, times, parents.__getitem__)
        return cls.of(schema, tables, parents, times)

    def until(self, present: float) -> "Database":
        """Hide every later row."""
        times = {name: np.where(own > present, NEVER, own) for name, own in self.times.items()}
        return Database(self.schema, self.tables, self.parents, times, present)

    def joined_to(self, table: str) -> "Database":
        """Keep only the tables that some chain of keys joins to this one."""
        schema = self.schema.joined_to(table)
        tables = {name: self.tables[name] for name in schema.tables}
        return replace(self, schema=schema, tables=tables)

    def with_tables(self, tables: Mapping[str, Table]) -> "Database":
        """Take other columns for the same rows."""
        return replace(self, tables={**self.tables, **tables})

    def hiding(self, table: str, rows: Array | slice) -> "Database":
        times = self.times[table].copy()
        times[rows] = NEVER
        whole = self.whole or self
        return replace(self, times={**self.times, table: times}, whole=whole, streams={})

    def dated_times(self, table: str) -> Array:
        """Return the times of a table's rows that have one and are not hidden."""
        times = self.times[table]
        return times[np.isfinite(times)]

    @cached_property
    def last_time(self) -> float:
        self.require_times()
        return float(max(self.dated_times(name).max(initial=-np.inf) for name in self.tables))

    @property
    def first_time(self) -> float:
        return float(min(self.dated_times(name).min(initial=np.inf) for name in self.tables))

    def require_times(self) -> None:
        if not self.schema.own_times:
            raise InputError("No table has a time. Name one with --time TABLE.COLUMN.")
        if self.first_time == np.inf:
            raise InputError("No row of the database is dated at or before the present (--at).")

    def visible(self, table: str, rows: Array, times: Array) -> Array:
        """Replace each row that is not there by the matching time with −1."""
        return np.where(_looked_up(self.times[table], rows, NEVER) <= times, rows, -1)

    def ages(self, table: str, rows: Array, times: Array) -> Array:
        """Return the rows' ages, with NaN for the row −1 and for those without a time."""
        ages = times - _looked_up(self.times[table], rows, np.nan)
        return np.where(np.isfinite(ages), ages, np.nan)

    def ancestors(self, path: Path, rows: Array, times: Array) -> Array:
        """Follow keys up from some rows. Give −1 where no row is there by the matching time."""
        for key in path:
            rows = self.visible(key.parent, _looked_up(self.parents[key], rows, -1), times)
        return rows

    def stream(self, path: Path) -> Stream:
        """Group the rows of the path's first table by the rows that it leads to."""
        if path in self.streams:
            return self.streams[path]
        times = self.times[path[0].table]
        if self.whole is None:
            return self.streams.setdefault(path, self.stream_by(path, times))
        stream = self.whole.stream(path)
        if all(self.times[key.table] is self.whole.times[key.table] for key in path):
            return stream
        visible = self.visible(path[0].table, stream.rows, stream.times)
        is_kept = self.ancestors(path[:-1], visible, stream.times) >= 0
        return self.streams.setdefault(path, stream.only(is_kept))

    def stream_by(self, path: Path, times: Array) -> Stream:
        """A row enters the stream once it, and each row on the way to its owner, is there."""
        owners = self.parents[path[0]]
        for key in path[1:]:
            times = np.maximum(times, _looked_up(self.times[key.table], owners, NEVER))
            owners = _looked_up(self.parents[key], owners, -1)
        return Stream.of(owners, times, len(self.tables[path[-1].parent]))

    def ids(self, table: str) -> pl.Series:
        """Return the values of a table's primary key, or else the numbers of its rows."""
        columns = self.schema.primary_keys[table]
        if not columns:
            return pl.Series("id", np.arange(1, len(self.tables[table]) + 1))
        return id_values(self.tables[table], columns).alias("id")

    def first_mentions(self, table: str, passed: tuple[str, ...] = ()) -> Array:
        """Return the time of the first dated row that leads to each of a table's rows."""
        first = np.full(len(self.tables[table]), NEVER)
        for key in self.schema.keys_to(table):
            times = self.times[key.table]
            if not self.schema.is_dated(key.table) and key.table not in (table, *passed):
                times = self.first_mentions(key.table, (table, *passed))
            rows = self.parents[key]
            is_dated = (rows >= 0) & np.isfinite(times)
            np.minimum.at(first, rows[is_dated], times[is_dated])
        return first

    def warn_of_gaps(self, notes: Notes) -> None:
        """Name the rows that have no parent, no time, or another row's id."""
        for key, rows in self.parents.items():
            if orphans := int((rows == ORPHAN).sum()):
                notes.warn(
                    f"{key.name} names no row of {key.parent} in {count(orphans, 'row')}. "
                    "Each is read as having no such key."
                )
        for name, columns in dict.fromkeys(key[2:] for key in self.schema.keys):
            ids = id_values(self.tables[name], columns).drop_nulls()
            if repeats := len(ids) - ids.n_unique():
                notes.warn(
                    f"{name}.{'+'.join(columns)} repeats an id in {count(repeats, 'row')}. "
                    "Keys lead to the first row that has it."
                )
        for name in filter(self.schema.is_dated, self.tables):
            for time, effect in (
                (ALWAYS, "are taken to have always been there"),
                (NEVER, "are unused"),
            ):
                if blanks := int((self.times[name] == time).sum()):
                    notes.warn(
                        f"{name} has {count(blanks, 'row')} with no time. Such rows {effect}."
                    )

    def warn_of_undated_children(self, notes: Notes) -> None:
        schema = self.schema
        undated = [name for name in self.tables if not schema.is_dated(name)]
        if counted := [
            name for name in undated if schema.keys_from(name) and schema.can_list(name)
        ]:
            notes.warn(
                f"The rows of {quoted(counted)} have no time, so every example sees them all. "
                "If they were added as time went by, give --time or --ignore."
            )


def with_derived_tables(tables: Mapping[str, Table], keys: list[Key]) -> dict[str, Table]:
    """Make the one table that these keys refer to, of the distinct ids in their columns."""
    if not keys:
        return dict(tables)
    parts = [id_values(tables[key.table], key.columns).drop_nulls().unique() for key in keys]
    if len({part.dtype for part in parts}) > 1:
        parts = [part.cast(pl.String) for part in parts]
    name = keys[0].parent
    ids = pl.concat(parts).unique().sort().alias(keys[0].parent_columns[0])
    return {**tables, name: Table(ids.to_frame(), name)}


def _looked_up(values: Array, rows: Array, default: float) -> Array:
    """Return `values[rows]`, with the default where a row is negative."""
    if len(values) == 0:
        return np.full(len(rows), default, values.dtype)
    return np.where(rows < 0, default, values[rows.clip(0)])
