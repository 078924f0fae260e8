"""Writes a prepared folder. docs/large.md describes its files."""

import json
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vicinal import __version__, scratch
from vicinal.data.arcs import note_merges
from vicinal.data.cells import CODE
from vicinal.data.dataset import Dataset, EdgeSet
from vicinal.data.table import Table
from vicinal.graph.graph import Relation
from vicinal.io.prepared.opening import FORMAT, FORMAT_VERSION, MANIFEST, index_type
from vicinal.io.prepared.sorting import sorted_arcs
from vicinal.notes import Notes

_ROWS_PER_BATCH = 1 << 18


def write_prepared(dataset: Dataset, directed: bool, folder: Path, notes: Notes) -> dict[str, Any]:
    """Into an empty folder. Returns the manifest."""
    types = []
    relations = []
    for number, (name, nodes) in enumerate(dataset.nodes.items()):
        ids = pl.DataFrame({"id": nodes.ids, "key": nodes.keys})
        _write_frame(ids.lazy(), folder / f"nodes-{number}.ids.arrow")
        kept = nodes.id_column or "id"
        _write_frame(_with_numbers(nodes.table, kept), folder / f"nodes-{number}.columns.arrow")
        facts = {"id_column": nodes.id_column, "is_text": nodes.table.is_text}
        types.append({"type": name, "count": len(nodes), **facts})
    for number, relation in enumerate(dataset.edges):
        relations.append(
            _write_edges(dataset, relation, directed, folder / f"edges-{number}", notes)
        )

    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
    files = {path.name: _size_and_sum(path) for path in sorted(folder.iterdir()) if path.is_file()}
    whole = manifest | {
        "directed": directed,
        "nodes": types,
        "relations": relations,
        "files": files,
    }
    (folder / MANIFEST).write_text(json.dumps(whole, indent=1))
    return whole


def _write_edges(
    dataset: Dataset, relation: Relation, directed: bool, stem: Path, notes: Notes
) -> dict[str, Any]:
    edges = dataset.edges[relation]
    sizes = [dataset.sizes[name] for name in relation[::2]]
    table = edges.table
    layout = edges.roles
    if others := table.without([layout.source, layout.target]):
        rest = table.with_frame(table.frame.select(map(pl.lit, map(table.__getitem__, others))))
        _write_frame(_with_numbers(rest, None), stem.with_suffix(".columns.arrow"))
    for name in "sources", "targets", "weights":
        if (values := getattr(edges, name)) is not None:
            _write_array(values, stem.with_suffix(f".{name}"))
    with stem.with_suffix(".edge_of_row").open("wb") as file:
        for rows in scratch.slices(len(edges)):
            file.write(np.arange(rows.start, rows.stop, dtype=index_type(len(edges))).data)

    one_way = directed or relation.source != relation.destination
    counts = _write_arcs(edges, sizes, one_way, stem, "forward")
    if one_way:
        turned = EdgeSet(table, layout, edges.targets, edges.sources, edges.weights)
        _write_arcs(turned, sizes[::-1], True, stem, "reverse")
    note_merges(table.name, counts["duplicates"], counts["mirrored"], notes)
    columns = {f"{role}_column": getattr(layout, role) for role in ("source", "target", "weight")}
    facts = {"rows": len(edges), "one_way": one_way, "is_text": table.is_text}
    return {"relation": list(relation), **columns, **facts, **counts}


def _write_arcs(
    edges: EdgeSet, sizes: list[int], one_way: bool, stem: Path, direction: str
) -> dict[str, int]:
    offsets = np.zeros(sizes[1] + 1, "<i8")
    distinct = 0
    listings = 0
    types = {"sources": index_type(sizes[0]), "edges": index_type(len(edges))}
    types |= {} if edges.weights is None else {"weights": "<f8"}
    ends = (edges.sources, edges.targets)
    spill = stem.with_name("spill")
    with ExitStack() as stack:
        paths = {name: stem.with_suffix(f".{direction}.{name}") for name in types}
        files = {name: stack.enter_context(path.open("wb")) for name, path in paths.items()}
        for run in sorted_arcs(*ends, edges.weights, sizes[0], one_way, spill):
            for name, dtype in types.items():
                files[name].write(getattr(run, name).astype(dtype).data)
            first = int(run.destinations[0])
            degrees = np.bincount(run.destinations - first)
            offsets[1 + first :][: len(degrees)] += degrees
            ways = run.ways if one_way else run.ways[run.sources >= run.destinations]
            distinct = distinct + len(ways)
            listings = listings + int(ways.sum())
            if run.repeats.size:
                edge_of_row = np.memmap(stem.with_suffix(".edge_of_row"), types["edges"], "r+")
                edge_of_row[run.repeats[0]] = run.repeats[1]
    _write_array(offsets.cumsum(), stem.with_suffix(f".{direction}.offsets"))
    repeats = {"duplicates": len(edges) - listings, "mirrored": listings - distinct}
    return {"edges": distinct, "arcs": int(offsets.sum()), **repeats}


def _write_array(values: Any, path: Path) -> None:
    with path.open("wb") as file:
        for rows in scratch.slices(len(values)):
            file.write(np.ascontiguousarray(values[rows], values.dtype.newbyteorder("<")).data)


def _write_frame(frame: pl.LazyFrame, path: Path) -> None:
    with path.open("wb") as file:
        frame.sink_ipc(file, compression="uncompressed", record_batch_size=_ROWS_PER_BATCH)


def _with_numbers(table: Table, id_column: str | None) -> pl.LazyFrame:
    """Text that is nothing but plain numbers is parsed now, and not by every later command."""
    names = table.without([id_column]) if table.is_text else []
    types = {table.columns.index(n): t for n in names if (t := _number_type(table[n]))}
    return table.frame.lazy().with_columns(pl.nth(k).cast(dtype) for k, dtype in types.items())


def _number_type(cells: pl.Series) -> Any:
    fitting = [pl.Int64, pl.Float64] if cells.dtype == pl.String else []
    for text in map(cells.__getitem__, scratch.slices(len(cells), 8)):
        while fitting and text.cast(fitting[0], strict=False).null_count() > text.null_count():
            del fitting[0]
        if not fitting or text.str.contains(CODE).any():
            return None
    return fitting[0]


def _size_and_sum(path: Path) -> dict[str, int]:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return {"bytes": path.stat().st_size, "crc32": checksum}
