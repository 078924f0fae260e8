"""These functions read files, frames and other libraries' graphs as tables."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from vicinal.data.lists import plain_types
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.files import is_path, reading
from vicinal.forks import check_polars_threads
from vicinal.io.formats.columnar import ARROW_SUFFIXES, read_arrow, read_parquet
from vicinal.io.formats.delimited import read_delimited
from vicinal.io.formats.excel import read_sheet
from vicinal.io.formats.extra_rows import without_extra_rows
from vicinal.io.formats.gexf import read_gexf
from vicinal.io.formats.gml import read_gml
from vicinal.io.formats.graphml import read_graphml
from vicinal.io.formats.json_files import JSON_LINES, read_json, read_json_lines
from vicinal.io.formats.left_out import warn_left_out
from vicinal.io.formats.matrix_market import read_matrix_market
from vicinal.io.formats.numpy_files import read_npy, read_npz
from vicinal.io.formats.pajek import read_pajek
from vicinal.io.formats.records import GraphFrames
from vicinal.io.formats.sif import read_sif
from vicinal.io.formats.signatures import check_signature
from vicinal.io.frames import from_memory
from vicinal.notes import Notes

# A source is a path, a Polars or pandas frame, or a NetworkX, SciPy or PyG graph.
Source: TypeAlias = Any

_GRAPH_READERS = {
    ".graphml": read_graphml,
    ".gexf": read_gexf,
    ".gml": read_gml,
    ".net": read_pajek,
    ".paj": read_pajek,
    ".pajek": read_pajek,
    ".sif": read_sif,
    ".mtx": read_matrix_market,
}


def suffix_of(source: Source) -> str:
    """Return a path's suffix in lower case, ignoring any .gz. Return "" for other sources."""
    if not is_path(source):
        return ""
    return Path(os.fspath(source).lower().removesuffix(".gz")).suffix


def read_table(
    source: Source, role: str, encoding: str, notes: Notes, title: str | None = None
) -> Table:
    """Read a whole table. `role` says what it is for, such as "nodes" or "edges".

    Messages call a file by its path, and a frame by its `title`, or else by its role.
    """
    (table,) = table_parts(source, role, encoding, notes, title=title)
    return table


def table_parts(
    source: Source,
    role: str,
    encoding: str,
    notes: Notes,
    rows: int | None = None,
    is_datum: Callable[[str], bool] | None = None,
    title: str | None = None,
) -> Iterator[Table]:
    """Yield the table in parts of about `rows` rows, or whole if `rows` is None.

    If the source is a whole graph, the role "nodes" gets its nodes, and any other role its edges.
    In delimited text, the first line is not a header if `is_datum` is true of any of its cells.
    """
    if isinstance(source, Table):
        yield source
        return
    check_polars_threads()
    name = os.fspath(source) if is_path(source) else f"The {title or role} frame"
    with reading(name, encoding):
        if is_path(source):
            content = _read_by_suffix(Path(name), role, encoding, notes, rows)
        else:
            content = from_memory(source, role, notes)
        if isinstance(content, GraphFrames):
            warn_left_out(name, content.left_out, notes)
            if content.has_drawing:
                notes.say(f"{name}: its drawing, such as positions and colours, is not read.")
            yield _graph_table(content, name, role)
            return
        is_delimited = content is None
        frames: Iterable[pl.DataFrame]
        if content is None:
            frames = read_delimited(Path(name), role, encoding, notes, rows, is_datum)
        elif isinstance(content, pl.DataFrame):
            frames = content.iter_slices(rows) if rows and len(content) else [content]
        else:
            frames = content
        is_typed_by_hand = is_delimited or suffix_of(source) in (".xlsx", ".xlsm")
        if is_typed_by_hand:
            frames = without_extra_rows(frames, name, notes)
        rows_before = 0
        for frame in frames:
            yield Table(plain_types(frame), name, is_text=is_delimited, rows_before=rows_before)
            rows_before += len(frame)


def _graph_table(graph: GraphFrames, name: str, role: str) -> Table:
    nodes = Table(plain_types(graph.nodes), f"{name} (nodes)", graph.is_text)
    if role == "nodes":
        return nodes
    return Table(
        plain_types(graph.edges),
        name,
        is_text=graph.is_text,
        own_nodes=nodes if nodes.columns else None,
        directed=graph.directed,
    )


def _read_by_suffix(
    path: Path, role: str, encoding: str, notes: Notes, rows: int | None
) -> GraphFrames | pl.DataFrame | Iterator[pl.DataFrame] | None:
    """Read a file in the format that its suffix names. Return None if the suffix is unknown."""
    if path.is_dir():
        raise InputError(
            f"{path} is a folder, but not one that `vicinal prepare` finished. "
            "Give a file, or prepare the folder's files."
        )
    suffix = suffix_of(path)
    check_signature(path, suffix)
    match suffix:
        case ".parquet" | ".pq":
            return read_parquet(path, rows)
        case ".xlsx" | ".xlsm":
            return read_sheet(path, role, notes)
        case ".json" | ".cyjs":
            return read_json(path, encoding, role, notes)
        case ".npz":
            return read_npz(path)
        case ".npy":
            return from_memory(read_npy(path, role, notes), role, notes)
        case ".xls" | ".ods" | ".pkl" | ".pickle" | ".pt" | ".zip" | ".g6" | ".sdf":
            raise InputError(f"{path}: {suffix} files are not read as {role}. Save it as CSV.")
    if suffix in ARROW_SUFFIXES:
        return read_arrow(path)
    if suffix in JSON_LINES:
        return read_json_lines(path, encoding)
    if suffix in _GRAPH_READERS:
        return _GRAPH_READERS[suffix](path, encoding)
    return None
