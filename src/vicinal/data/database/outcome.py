"""Evaluates the user's SQL aggregate over groups of events.

DuckDB runs it in memory, and can reach no file, no network and no other table.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from vicinal.arrays import Array, ranges
from vicinal.data.cells import (
    as_numbers,
    as_text,
    filled,
    holds_codes,
    is_mostly_numbers,
    try_numbers,
)
from vicinal.data.database.moments import TimeFormat
from vicinal.data.database.streams import Stream
from vicinal.data.dates import as_moments
from vicinal.data.table import Table
from vicinal.errors import InputError

_SANDBOX: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,  # Sums are then added in one order, and `last` is the latest event.
    "lock_configuration": True,
}
_GROUP = "vicinal_group"
_EVENTS_AT_ONCE = 4_000_000
_SAMPLED_CELLS = 5000
_REMEDY = "Correct it or leave it blank, since --outcome needs it."
_EXAMPLE = "such as count(*) = 0 or coalesce(sum(amount), 0)"


class Outcome:
    """An aggregate, with the columns of the events that it names."""

    def __init__(self, sql: str, name: str, events: Table) -> None:
        self._sql = sql
        self._name = name
        named = names_in(sql)
        columns = [column for column in events.columns if column.casefold() in named]
        self._columns = [_typed(events, column) for column in columns]
        for cells in self._columns:
            if cells.dtype.is_float():
                events.refuse(cells.name, cells.is_infinite(), f"is not finite. {_REMEDY}")
        self._every_column = events.frame.clear().drop(pl.selectors.binary())
        try:
            self.of_no_events = self._evaluate_no_events()
        except InputError:  # One bad cell leaves a column as text, which cannot be added up.
            for column in columns:
                if events[column].dtype == pl.String and is_mostly_numbers(events[column]):
                    as_numbers(events, column, _REMEDY)
            raise

    def of_entries(self, stream: Stream, starts: Array, ends: Array) -> pl.Series:
        """Evaluate it over each range of the stream's entries. Equal ranges are evaluated once."""
        has_events = ends > starts
        numbered = starts[has_events] * (len(stream) + 1) + ends[has_events]
        distinct, group = np.unique(numbered, return_inverse=True)
        first, stop = np.divmod(distinct, len(stream) + 1)
        part_of_group = (stop - first).cumsum() // _EVENTS_AT_ONCE
        cuts = np.flatnonzero(np.diff(part_of_group)) + 1
        parts = [
            self._evaluate(stream.rows[ranges(own_starts, lengths)], lengths)
            for own_starts, lengths in zip(
                np.split(first, cuts), np.split(stop - first, cuts), strict=True
            )
        ]
        places = np.zeros(len(starts), int)
        places[has_events] = group + 1
        return pl.concat([self.of_no_events, *parts]).gather(places)

    def _evaluate(self, rows: Array, lengths: Array) -> pl.Series:
        import duckdb

        groups = pl.Series(_GROUP, np.repeat(np.arange(len(lengths)), lengths))
        frame = pl.DataFrame([groups, *(column.gather(rows) for column in self._columns)])
        with _sandbox(self._sql) as connection:
            events = connection.from_arrow(frame.to_arrow()).set_alias(self._name)
            group = duckdb.ColumnExpression(_GROUP).alias("group")
            value = duckdb.SQLExpression(self._sql).alias("outcome")
            found = events.aggregate([group, value], _GROUP).pl()
        return _plain(found.sort("group")["outcome"])

    def _evaluate_no_events(self) -> pl.Series:
        """The other columns are there too, so that an error can suggest them."""
        import duckdb

        frame = self._every_column.with_columns(column.clear() for column in self._columns)
        with _sandbox(self._sql) as connection:
            events = connection.from_arrow(frame.to_arrow()).set_alias(self._name)
            found = events.select(duckdb.SQLExpression(self._sql).alias("outcome")).pl()
        if len(found) != 1 or found.width != 1:
            raise InputError(f"--outcome must be one aggregate, {_EXAMPLE}, not {self._sql!r}.")
        return _plain(found["outcome"])


@contextmanager
def _sandbox(sql: str) -> Iterator[Any]:
    import duckdb

    try:
        with duckdb.connect(config=_SANDBOX) as connection:
            yield connection
    except duckdb.Error as error:
        reason = " ".join(str(error).partition("\n\n")[0].split())
        raise InputError(f"--outcome {sql!r} cannot be evaluated. {reason}") from error


def names_in(sql: str) -> set[str]:
    """Return an expression's names in lower case. Refuse anything that could see other rows."""
    import duckdb

    with _sandbox(sql) as connection:
        duckdb.SQLExpression(sql)
        (text,) = connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {sql}"]).fetchone()
    tree = json.loads(text)
    statements = tree.get("statements", [])
    nodes = list(_nodes(statements))
    is_one_query = sum(node.get("type") == "SELECT_NODE" for node in nodes) == 1
    query = statements[0]["node"] if is_one_query else {}
    has_clauses = any(map(query.get, ["where_clause", "group_expressions", "having", "modifiers"]))
    has_source = query.get("from_table", {}).get("type") != "EMPTY"
    if has_source or has_clauses or any(node.get("class") == "WINDOW" for node in nodes):
        raise InputError(
            f"--outcome must be one aggregate, {_EXAMPLE}, with no query or window in it. "
            "To choose rows, write count(*) FILTER (WHERE ...)."
        )
    return {name.casefold() for node in nodes for name in node.get("column_names", [])}


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(branch)


def _typed(table: Table, column: str) -> pl.Series:
    """Give a column of text the type that its cells have, so that SQL can compute with it."""
    cells = table[column]
    if cells.dtype != pl.String:
        return cells.fill_nan(None) if cells.dtype.is_float() else cells
    sample = cells.gather_every(len(cells) // _SAMPLED_CELLS + 1)
    written = TimeFormat.of(table, column)
    if written and written.kind == "date":
        return as_moments(table, column, written.written).alias(column)
    words = filled(sample).drop_nulls()
    if len(words) and words.is_in(["true", "false"]).all():
        return (filled(cells) == "true").alias(column)
    if words.str.contains(r"\d").any() and is_mostly_numbers(sample) and not holds_codes(sample):
        numbers, is_unreadable = try_numbers(cells)
        if not is_unreadable.any():
            is_whole = (numbers == numbers.round()).all() and numbers.abs().lt(2**53).all()
            return (numbers.cast(pl.Int64) if is_whole else numbers).alias(column)
    return as_text(cells).replace("\\N", None)


def _plain(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype.is_temporal() or values.dtype == pl.Binary:
        raise InputError(
            f"--outcome must give a number, a truth value or text, not {values.dtype}."
        )
    if not values.dtype.is_numeric():
        return values
    if values.dtype.is_integer():
        return values.cast(pl.Int64)
    numbers = values.cast(pl.Float64)
    return numbers.set(~numbers.is_finite().fill_null(False), None)  # 0 / 0 makes no example.
