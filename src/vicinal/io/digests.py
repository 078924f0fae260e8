"""Digests tell whether a job has been given the same data as before."""

import hashlib
import os
from collections.abc import Mapping
from numbers import Number
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.data.collection import Collection
from vicinal.data.table import Table
from vicinal.files import is_path
from vicinal.io.collections.in_memory import graph_objects, selected_graphs
from vicinal.io.collections.objects import read_objects
from vicinal.io.databases import sql
from vicinal.io.formats.objects import is_graph_object, is_hetero_data
from vicinal.io.frames import column_frame, is_column
from vicinal.io.graphs.hetero_data import read_hetero_data
from vicinal.io.graphs.sources import entries
from vicinal.io.prepared.opening import MANIFEST, is_prepared
from vicinal.io.reading import read_table
from vicinal.notes import Notes
from vicinal.options import ColumnRoles


def digest_of(given: Any) -> list[Any]:
    """Return digests of one of `fit`'s table arguments, which depend on contents and not paths."""
    quiet = Notes(quiet=True)
    if is_hetero_data(given):
        typed = read_hetero_data(given, quiet, one_way_messages=True)
        tables = [*typed.nodes.values(), *typed.edges.values()]
        return [(table.name, _digest_of_tables([table])) for table in tables]
    if (selected := selected_graphs(given)) is not None:
        return [selected.label, selected.label_type, _digest_of_collection(selected)]
    if (objects := graph_objects(given)) is not None and len(objects) > 1:
        return [_digest_of_collection(read_objects(objects, ColumnRoles(), None, [], quiet))]
    if is_column(given) and not isinstance(given, list):
        given = list(given)
    return [(name, _digest(source)) for name, source in entries(given)]


def digest_of_database(given: Any) -> list[Any]:
    """A server's rows are not read again for this, and its URL may hold a password."""
    if isinstance(given, Mapping):
        return [(str(name), _digest(source)) for name, source in given.items()]
    text = os.fspath(given)
    path = sql.file_of(text) if sql.is_url(text) else Path(text)
    if path is None:
        return []
    files = sorted(path.glob("*.*")) + sorted(path.glob("*/*.parquet")) if path.is_dir() else [path]
    return [_digest(file) for file in files if file.is_file()]


def _digest(source: Any) -> str:
    if source is None or isinstance(source, Number):
        return str(source)
    if not is_path(source):
        return _digest_of_frame(source)
    # Unlike Path.exists, this accepts a SMILES string that is too long for a file name.
    if not os.path.exists(source):  # noqa: PTH110
        return str(source)
    digest = hashlib.sha256()
    for path in _files_to_digest(Path(source)):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _files_to_digest(path: Path) -> list[Path]:
    if is_prepared(path):
        return [path / MANIFEST]  # The manifest holds the checksums of the other files.
    if path.is_dir():
        return sorted(path.rglob("*.txt"))  # The folder is in the TU format.
    return [path] if path.is_file() else []


def _digest_of_frame(source: Any) -> str:
    is_table = hasattr(source, "shape") or is_graph_object(source) or isinstance(source, list)
    if not is_table and not isinstance(source, pl.LazyFrame):
        source = column_frame([source], "value")  # It is one item of a list, such as a molecule.
    table = read_table(source, "graphs", "utf-8", Notes(quiet=True))
    return _digest_of_tables([table] if table.own_nodes is None else [table, table.own_nodes])


def _digest_of_collection(graphs: Collection) -> str:
    digest = hashlib.sha256(_digest_of_tables([graphs.table, graphs.nodes, graphs.edges]).encode())
    for array in graphs.sizes, graphs.sources, graphs.destinations, graphs.weights:
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()


def _digest_of_tables(tables: list[Table]) -> str:
    digest = hashlib.sha256()
    for each in tables:
        digest.update(each.frame.drop(pl.selectors.binary()).write_json().encode())
    return digest.hexdigest()
