"""Reads the tables of a DuckDB file's main schema."""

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
        identifier = '"' + name.replace('"', '""') + '"'
        with parsing(self._path):
            frame = self._connection.sql(f"FROM {identifier}").pl()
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
