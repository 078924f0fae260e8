"""Reads a database from a folder, an SQLite or DuckDB file, a map of frames, or a URL."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from vicinal.data.database.schema import Declared
from vicinal.data.table import Table, stacked_tables
from vicinal.errors import InputError, quoted
from vicinal.files import first_bytes, is_path, reading
from vicinal.io.databases import duckdb_files, sql
from vicinal.io.formats.columnar import ARROW_SUFFIXES
from vicinal.io.formats.json_files import JSON_LINES
from vicinal.io.reading import read_table, suffix_of
from vicinal.notes import Notes

_TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".parquet", ".pq", ".xlsx", ".xlsm", ".json"),
    *ARROW_SUFFIXES,
    *JSON_LINES,
}
_PROSE = re.compile(r"(?i)(read_?me|licen[cs]e|notes?|changelog)\b")
_MAY_HOLD_PASSWORD = re.compile(r"(?i)@|pass|pwd")


class Catalogue(Protocol):
    """An open database."""

    names: list[str]

    def table(self, name: str) -> Table: ...

    def declared(self) -> Declared: ...


def read_database(
    source: Any, encoding: str, notes: Notes, choose: Callable[[list[str]], list[str]] = list
) -> tuple[dict[str, Table], Declared]:
    """Read the tables that `choose` picks from all the names, and the keys between those."""
    with _opened(source, encoding, notes) as catalogue:
        if not catalogue.names:
            raise InputError("The database has no tables.")
        names = choose(sorted(catalogue.names))
        tables = {name: replace(catalogue.table(name), name=name) for name in names}
        primary_keys, keys = catalogue.declared()
    return tables, Declared(primary_keys, [k for k in keys if {k.table, k.parent} <= set(names)])


@contextmanager
def _opened(source: Any, encoding: str, notes: Notes) -> Iterator[Catalogue]:
    if source is None:
        raise InputError("Give the tables as --database: a folder, a file or a URL.")
    if isinstance(source, Mapping):
        yield _Files({str(name): [each] for name, each in source.items()}, encoding, notes)
        return
    if not is_path(source):
        kinds = "a path, a URL, or a map from names to frames"
        raise InputError(f"`database` must be {kinds}, not {type(source).__name__}.")
    text = os.fspath(source)
    path = sql.file_of(text) if sql.is_url(text) else Path(text)
    if path is None:
        with sql.server(text) as catalogue:
            yield catalogue
    elif path.is_dir():
        yield _Files(_files_in(path, notes), encoding, notes)
    else:
        with _reader_of(path)(path) as catalogue:
            yield catalogue


def _reader_of(path: Path) -> Callable[[Path], Any]:
    if not path.exists() and _MAY_HOLD_PASSWORD.search(str(path)):
        raise InputError("--database names no file, and is no URL such as postgresql://host/name.")
    with reading(str(path)):
        start = first_bytes(path, unpack=False)
    if start.startswith(b"SQLite format 3"):
        return sql.sqlite_file
    if start[8:12] == b"DUCK":
        return duckdb_files.opened
    raise InputError(
        f"{path} is not an SQLite or DuckDB file. For tables in files, give their folder."
    )


class _Files:
    """Each table is one source, or several parts to stack."""

    def __init__(self, sources: dict[str, list[Any]], encoding: str, notes: Notes) -> None:
        self.names = list(sources)
        self._sources = sources
        self._encoding = encoding
        self._notes = notes

    def table(self, name: str) -> Table:
        parts = [
            read_table(each, "table", self._encoding, self._notes, name)
            for each in self._sources[name]
        ]
        for part in parts:
            if set(part.columns) != set(parts[0].columns):
                raise InputError(f"{part.name} and {parts[0].name} have different columns.")
        return parts[0] if len(parts) == 1 else stacked_tables(parts, f"The files of {name}")

    def declared(self) -> Declared:
        return Declared({}, [])


def _files_in(folder: Path, notes: Notes) -> dict[str, list[Any]]:
    """A file is a table, and so is a folder of Parquet parts."""
    found: dict[str, list[Any]] = {}
    skipped = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")):
            continue
        files = sorted(path.glob("[!._]*.parquet")) if path.is_dir() else [path]
        if not files or suffix_of(files[0]) not in _TABLE_SUFFIXES or _is_prose(path):
            skipped.append(path.name)
            continue
        name = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
        if name in found:
            raise InputError(f"{folder} has two files for the table {name!r}. Keep one.")
        found[name] = files
    if skipped:
        notes.say(f"{folder}: {quoted(skipped)} are not read as tables.")
    return found


def _is_prose(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and bool(_PROSE.match(path.name))
