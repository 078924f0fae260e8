"""Reads a table of entities' ids, which may have a time for each."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.database.database import Database
from vicinal.data.database.goal import Goal
from vicinal.data.database.joining import id_values, rows_of
from vicinal.data.database.moments import TimeFormat
from vicinal.data.database.schema import Schema
from vicinal.data.database.time_search import time_columns
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.notes import Notes, count


class Asked(NamedTuple):
    seeds: Array
    ids: pl.Series  # These are the database's ids, and then any others that the table has.
    id_columns: list[str]
    times: Array | None
    time_column: str | None
    time_format: TimeFormat


def read_asked(
    table: Table, database: Database, goal: Goal, notes: Notes, besides: Collection[str] = ()
) -> Asked:
    """The columns `besides` hold neither ids nor times."""
    if len(table) == 0:
        raise InputError(f"{table.name} has no rows.")
    columns = _id_columns(table, database, goal.entity)
    wanted = id_values(table, columns)
    table.refuse(columns[0], wanted.is_null(), "is not an id. Fill it in or remove the row.")
    ids = database.ids(goal.entity)
    absent = wanted.filter(rows_of(wanted, ids) < 0).unique(maintain_order=True)
    if len(absent):
        notes.warn(
            f"{table.name} has {count(len(absent), 'id')} that {goal.entity} lacks: "
            f"{quoted(absent)}. They are taken to have no rows."
        )
        ids = pl.concat([ids.to_frame(), absent.to_frame("id")], how="vertical_relaxed")["id"]
    seeds = rows_of(wanted, ids).astype(int)

    column = table.find("time", "timestamp", "date", "at")
    if column is None and besides:
        dates = list(time_columns(table, table.without([*columns, *besides])))
        column = dates[0] if len(dates) == 1 else table.find("year")
    if column is None:
        return Asked(seeds, ids, columns, None, None, goal.time_format)
    written = _time_format(table, column, goal.time_format)
    times = written.read(table, column)
    table.refuse(column, pl.Series(np.isnan(times)), "is not a time. Every row needs one.")
    return Asked(seeds, ids, columns, times, column, written)


def id_names(schema: Schema, entity: str) -> list[str | None]:
    """List the names that a table's columns of ids may have."""
    return [name for names in _id_columns_by_name(schema, entity) for name in names]


def _id_columns_by_name(schema: Schema, entity: str) -> list[tuple[str, ...]]:
    """The ids are under `id`, or under a name that they have somewhere in the database."""
    own = schema.primary_keys[entity]
    elsewhere = [key.columns for key in schema.keys_to(entity) if key.parent_columns == own]
    return [("id",), own, *elsewhere]


def _id_columns(table: Table, database: Database, entity: str) -> list[str]:
    for names in _id_columns_by_name(database.schema, entity):
        columns = list(filter(None, map(table.find, names)))
        if columns and len(columns) == len(names):
            return columns
    if len(table.columns) == 1:
        return table.columns
    raise InputError(f"{table.name} needs a column 'id', with the ids of {entity!r}.")


def _time_format(table: Table, column: str, usual: TimeFormat) -> TimeFormat:
    written = TimeFormat.of(table, column)
    if not usual.is_calendar and written and written.kind != "date":
        return usual
    if written is None or written.is_calendar != usual.is_calendar:
        wanted = "dates such as 2024-12-31" if usual.is_calendar else "plain numbers"
        raise InputError(f"{table.name}: {column!r} must hold {wanted}, as the database does.")
    return written
