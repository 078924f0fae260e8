"""These functions read files, frames and other libraries' graphs as tables."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from vicinal.data.lists import plain_types
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.files import is_path, reading
from vicinal.io.formats import text_graphs, xml_graphs
from vicinal.io.formats.arrays import read_npz
from vicinal.io.formats.delimited import read_delimited
from vicinal.io.formats.excel import read_sheet
from vicinal.io.formats.json_files import JSON_LINES, read_json, read_json_lines
from vicinal.io.formats.objects import from_object, is_graph_object
from vicinal.io.formats.records import GraphFrames
from vicinal.notes import Notes

# A source is a path, a Polars or pandas frame, or a NetworkX, SciPy or PyG graph.
Source: TypeAlias = Any

_GRAPH_READERS = {
    ".graphml": xml_graphs.read_graphml,
    ".gexf": xml_graphs.read_gexf,
    ".gml": text_graphs.read_gml,
    ".net": text_graphs.read_pajek,
    ".paj": text_graphs.read_pajek,
    ".pajek": text_graphs.read_pajek,
    ".sif": text_graphs.read_sif,
    ".mtx": text_graphs.read_matrix_market,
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
    if isinstance(source, Table):
        return source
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
    name = os.fspath(source) if is_path(source) else f"The {title or role} frame"
    with reading(name, encoding, pl.exceptions.PolarsError):
        if is_path(source):
            content = _read_by_suffix(Path(name), role, encoding, notes, rows)
        else:
            content = _from_memory(source, role, notes)
        if isinstance(content, GraphFrames):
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
    match suffix:
        case ".parquet" | ".pq":
            return _read_parquet(path, rows)
        case ".xlsx" | ".xlsm":
            return read_sheet(path, role, notes)
        case ".json" | ".cyjs":
            return read_json(path, encoding, role)
        case ".npz":
            return read_npz(path, notes)
        case ".xls" | ".ods" | ".pkl" | ".pickle" | ".pt" | ".zip" | ".g6" | ".sdf":
            raise InputError(f"{path}: {suffix} files are not read as {role}. Save it as CSV.")
    if suffix in JSON_LINES:
        return read_json_lines(path, encoding)
    if suffix in _GRAPH_READERS:
        return _GRAPH_READERS[suffix](path, encoding)
    return None


def _read_parquet(path: Path, rows: int | None) -> Iterator[pl.DataFrame]:
    # Given a name and not an open file, Polars would expand patterns and fetch URLs.
    with path.open("rb") as file:
        if rows:
            from pyarrow.parquet import ParquetFile

            parquet = ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            if parquet.metadata.num_rows:
                yield from map(pl.DataFrame, parquet.iter_batches(rows))
                return
        yield pl.read_parquet(file)


def _from_memory(source: Any, role: str, notes: Notes) -> pl.DataFrame | GraphFrames:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if is_graph_object(source):
        return from_object(source, notes)
    if not type(source).__module__.startswith("pandas") or source.ndim != 2:
        raise InputError(
            f"`{role}` must be a path, a Polars or pandas frame, or a NetworkX, SciPy or PyG "
            f"graph, not {type(source).__name__}."
        )
    index = source.index
    may_hold_ids = index.name or index.dtype.kind == "O"
    if may_hold_ids and index.name not in source.columns:
        source = source.reset_index()
    repeated = [name for name, times in Counter(map(str, source.columns)).items() if times > 1]
    if repeated:
        raise InputError(f"The {role} frame has several columns named {quoted(repeated)}.")
    return pl.from_pandas(source.rename(columns=str))
