"""Files, frames and other libraries' graphs as tables."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from vicinal.data.lists import plain_types
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.files import reading
from vicinal.io.formats import text_graphs, xml_graphs
from vicinal.io.formats.arrays import read_npz
from vicinal.io.formats.delimited import read_delimited
from vicinal.io.formats.excel import read_sheet
from vicinal.io.formats.json_files import JSON_LINES, read_json, read_json_lines
from vicinal.io.formats.objects import from_object, is_graph_object
from vicinal.io.formats.records import GraphFrames
from vicinal.notes import Notes

# A path, a Polars or pandas frame, or a NetworkX, SciPy or PyG graph.
Source: TypeAlias = Any

_GRAPH_FILES = {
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
    """In lower case, without any .gz. A frame has none."""
    is_file = isinstance(source, str | os.PathLike)
    return Path(os.fspath(source).lower().removesuffix(".gz")).suffix if is_file else ""


def read_table(source: Source, role: str, encoding: str, notes: Notes) -> Table:
    if isinstance(source, Table):
        return source
    (table,) = table_parts(source, role, encoding, notes)
    return table


def table_parts(
    source: Source,
    role: str,
    encoding: str,
    notes: Notes,
    rows: int | None = None,
    is_datum: Callable[[str], bool] | None = None,
) -> Iterator[Table]:
    """The table in parts of about `rows`, or whole. A line with an `is_datum` cell is no header.

    Of a whole graph, the role "nodes" gets the nodes, and any other the edges.
    """
    is_file = isinstance(source, str | os.PathLike)
    done = 0
    name = os.fspath(source) if is_file else f"The {role} frame"
    with reading(name, encoding, pl.exceptions.PolarsError):
        content = (
            _content(Path(name), role, encoding, notes, rows)
            if is_file
            else _held(source, role, notes)
        )
        if isinstance(content, GraphFrames):
            nodes = Table(plain_types(content.nodes), f"{name} (nodes)", content.is_text)
            own = nodes if nodes.columns else None
            edges = Table(
                plain_types(content.edges), name, content.is_text, 0, own, content.directed
            )
            yield nodes if role == "nodes" else edges
            return
        frames: Iterable[pl.DataFrame]
        if content is None:
            frames = read_delimited(Path(name), role, encoding, notes, rows, is_datum)
        elif isinstance(content, pl.DataFrame):
            frames = content.iter_slices(rows) if rows and len(content) else [content]
        else:
            frames = content
        for frame in frames:
            yield Table(plain_types(frame), name, content is None, done)
            done += len(frame)


def _content(
    path: Path, role: str, encoding: str, notes: Notes, rows: int | None
) -> GraphFrames | pl.DataFrame | Iterator[pl.DataFrame] | None:
    """None for delimited text, which is any file with an ending that is not known."""
    if path.is_dir():
        raise InputError(
            f"{path} is a folder, but not one that `vicinal prepare` finished. "
            "Give a file, or prepare the folder's files."
        )
    match suffix := suffix_of(path):
        case ".parquet" | ".pq":
            return _parquet(path, rows)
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
    return _GRAPH_FILES[suffix](path, encoding) if suffix in _GRAPH_FILES else None


def _parquet(path: Path, rows: int | None) -> Iterator[pl.DataFrame]:
    with path.open("rb") as file:  # given a name, Polars would take globs and URLs
        if rows:
            from pyarrow.parquet import ParquetFile

            if (
                parquet := ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            ).metadata.num_rows:
                yield from map(pl.DataFrame, parquet.iter_batches(rows))
                return
        yield pl.read_parquet(file)


def _held(source: Any, role: str, notes: Notes) -> pl.DataFrame | GraphFrames:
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
    if index.name not in source.columns and (index.name or index.dtype.kind == "O"):
        source = source.reset_index()  # such an index holds ids
    if repeated := [name for name, n in Counter(map(str, source.columns)).items() if n > 1]:
        raise InputError(f"The {role} frame has several columns named {quoted(repeated)}.")
    return pl.from_pandas(source.rename(columns=str))
