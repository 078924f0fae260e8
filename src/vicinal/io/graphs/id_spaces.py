"""Keeps apart the id spaces that Neo4j declares in headers such as personId:ID(Actor)."""

import re

import polars as pl

from vicinal.data.nodes import as_keys
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.notes import Notes

_ID_IN_SPACE = re.compile(r".*:(?:START_|END_)?ID\((.+?)\).*")


def with_id_spaces_apart(tables: list[Table], notes: Notes) -> list[Table]:
    """Put the name of its space before each id, if any id is used in two spaces."""
    spaces = [_spaces_in(table) for table in tables]
    ids_by_space: dict[str, list[pl.Series]] = {}
    for table, by_column in zip(tables, spaces, strict=True):
        for column, space in by_column.items():
            ids_by_space.setdefault(space, []).append(as_keys(table[column]).drop_nulls())
    if len(ids_by_space) < 2:
        return tables
    distinct = pl.concat([pl.concat(ids).unique() for ids in ids_by_space.values()])
    if not distinct.is_duplicated().any():
        return tables
    notes.say(f"The id spaces {quoted(ids_by_space)} share ids, so each id starts with its space.")
    return [
        table.with_frame(
            table.frame.with_columns(
                (f"{space}:" + as_keys(table[column])).alias(column)
                for column, space in by_column.items()
            )
        )
        for table, by_column in zip(tables, spaces, strict=True)
    ]


def _spaces_in(table: Table) -> dict[str, str]:
    matches = map(_ID_IN_SPACE.fullmatch, table.columns)
    return {match[0]: match[1] for match in matches if match}
