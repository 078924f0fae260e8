"""Reads the tables of a DuckDB file's main schema."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vicinal.data.database.names import table_named
from vicinal.data.database.schema import Declared, Key
from vicinal.data.lists import plain_types
from vicinal.data.table import Table
from vicinal.files import parsing

_IN_MAIN_SCHEMA = "WHERE database_name = current_database() AND schema_name = current_schema()"


@contextmanager
def opened(path: Path) -> Iterator["_File"]:
    import duckdb

    with parsing(path):
        connection = duckdb.connect(path, read_only=True)
    with connection:
        yield _File(connection, path)


class _File:
    def __init__(self, connection: Any, path: Path) -> None:
        self._connection = connection
        self._path = path
        rows = connection.execute(f"SELECT table_name FROM duckdb_tables() {_IN_MAIN_SCHEMA}")
        self.names = [name for (name,) in rows.fetchall()]

    def table(self, name: str) -> Table:
        with parsing(f"{self._path}, table {name!r},"):
            rows = self._connection.sql(f"FROM {_quoted(name)}")
            columns = map(_readable, rows.columns, map(str, rows.types))
            frame = rows.project(", ".join(columns)).pl()
        return Table(plain_types(frame), name)

    def declared(self) -> Declared:
        constraints = self._connection.execute(
            "SELECT constraint_type, table_name, constraint_column_names, referenced_table, "
            f"referenced_column_names FROM duckdb_constraints() {_IN_MAIN_SCHEMA}"
        )
        declared = Declared({}, [])
        for kind, name, columns, referred, targets in constraints.fetchall():
            if kind == "PRIMARY KEY":
                declared.primary_keys[name] = tuple(columns)
            elif kind == "FOREIGN KEY" and (parent := table_named(referred, self.names)):
                declared.keys.append(Key(name, tuple(columns), parent, tuple(targets)))
        return declared


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _readable(name: str, sql_type: str) -> str:
    """Select a column in a type that Polars has. An infinite date is one that has not come."""
    column = expression = _quoted(name)
    if sql_type == "INTERVAL":
        expression = f"epoch({column})"
    elif re.fullmatch(r"DATE|TIMESTAMP[\w ]*", sql_type):
        expression = f"CASE WHEN isfinite({column}) THEN {column} END"
    elif re.search(r"\b(INTERVAL|UNION|MAP|BIT|BIGNUM|VARIANT|GEOMETRY|TIME WITH)\b", sql_type):
        expression = f"CAST({column} AS VARCHAR)"
    return f"{expression} AS {column}"
