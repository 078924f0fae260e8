"""This module writes a prepared folder. docs/large.md describes its files."""

import json
import zlib
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vicinal import __version__, scratch
from vicinal.data.arcs import MergeCounts, count_merges, is_one_way, note_merges
from vicinal.data.cells import CODE
from vicinal.data.dataset import Dataset, EdgeSet
from vicinal.data.nodes import NodeSet
from vicinal.data.table import Table
from vicinal.graph.graph import Relation
from vicinal.io.prepared.opening import FORMAT, FORMAT_VERSION, MANIFEST, index_type
from vicinal.io.prepared.sorting import sorted_arcs
from vicinal.notes import Notes
from vicinal.store.records import (
    PreparedFileRecord,
    PreparedNodesRecord,
    PreparedRecord,
    PreparedRelationRecord,
)

_ROWS_PER_BATCH = 1 << 18


def write_prepared(dataset: Dataset, directed: bool, folder: Path, notes: Notes) -> PreparedRecord:
    """Write a dataset into an empty folder, and return the manifest."""
    node_records = [
        _write_nodes(name, nodes, folder / f"nodes-{number}")
        for number, (name, nodes) in enumerate(dataset.nodes.items())
    ]
    relation_records = [
        _write_edges(dataset, relation, directed, folder / f"edges-{number}", notes)
        for number, relation in enumerate(dataset.edges)
    ]
    paths = [path for path in sorted(folder.iterdir()) if path.is_file()]
    manifest: PreparedRecord = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "directed": directed,
        "nodes": node_records,
        "relations": relation_records,
        "files": {path.name: _size_and_sum(path) for path in paths},
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1))
    return manifest


def _write_nodes(name: str, nodes: NodeSet, stem: Path) -> PreparedNodesRecord:
    ids = pl.DataFrame({"id": nodes.ids, "key": nodes.keys})
    _write_frame(ids.lazy(), stem.with_suffix(".ids.arrow"))
    columns = _with_numbers(nodes.table, id_column=nodes.id_column or "id")
    _write_frame(columns, stem.with_suffix(".columns.arrow"))
    return {
        "type": name,
        "count": len(nodes),
        "id_column": nodes.id_column,
        "is_text": nodes.table.is_text,
    }


def _write_edges(
    dataset: Dataset, relation: Relation, directed: bool, stem: Path, notes: Notes
) -> PreparedRelationRecord:
    edges = dataset.edges[relation]
    _write_edge_rows(edges, stem)

    source_nodes = dataset.sizes[relation.source]
    target_nodes = dataset.sizes[relation.destination]
    one_way = is_one_way(relation, directed)
    arcs, counts = _write_arcs(edges, source_nodes, target_nodes, one_way, stem, "forward")
    if one_way:
        reversed_edges = replace(edges, sources=edges.targets, targets=edges.sources)
        _write_arcs(reversed_edges, target_nodes, source_nodes, one_way, stem, "reverse")
    note_merges(edges.table.name, counts.duplicates, counts.mirrored, notes)

    assert edges.roles.source is not None
    assert edges.roles.target is not None
    return {
        "relation": relation,
        "source_column": edges.roles.source,
        "target_column": edges.roles.target,
        "weight_column": edges.roles.weight,
        "rows": len(edges),
        "one_way": one_way,
        "is_text": edges.table.is_text,
        "edges": counts.edges,
        "arcs": arcs,
        "duplicates": counts.duplicates,
        "mirrored": counts.mirrored,
    }


def _write_edge_rows(edges: EdgeSet, stem: Path) -> None:
    """Write the files that have one entry for each row of the edge table."""
    table = edges.table
    names = table.without([edges.roles.source, edges.roles.target])
    if names:
        attributes = table.with_frame(table.frame.select(pl.lit(table[name]) for name in names))
        _write_frame(_with_numbers(attributes, id_column=None), stem.with_suffix(".columns.arrow"))
    _write_array(edges.sources, stem.with_suffix(".sources"))
    _write_array(edges.targets, stem.with_suffix(".targets"))
    if edges.weights is not None:
        _write_array(edges.weights, stem.with_suffix(".weights"))
    # Each row starts as an edge of its own. `_write_arcs` corrects the rows that are repeats.
    with stem.with_suffix(".edge_of_row").open("wb") as file:
        for rows in scratch.slices(len(edges)):
            file.write(np.arange(rows.start, rows.stop, dtype=index_type(len(edges))).data)


def _write_arcs(
    edges: EdgeSet, source_nodes: int, target_nodes: int, one_way: bool, stem: Path, direction: str
) -> tuple[int, MergeCounts]:
    """Write the sorted arcs of one direction. Return their number, and what was merged."""
    edge_type = index_type(len(edges))
    # Each of these fields of a batch is appended to a file of the same name.
    dtypes = {"sources": index_type(source_nodes), "edges": edge_type}
    if edges.weights is not None:
        dtypes["weights"] = "<f8"
    degrees = np.zeros(target_nodes + 1, "<i8")  # The leading zero becomes the first offset.
    distinct = 0
    mirrored = 0
    with ExitStack() as stack:
        paths = {name: stem.with_suffix(f".{direction}.{name}") for name in dtypes}
        files = {name: stack.enter_context(path.open("wb")) for name, path in paths.items()}
        for batch in sorted_arcs(edges, source_nodes, one_way, stem.with_name("spill")):
            for name, dtype in dtypes.items():
                files[name].write(getattr(batch, name).astype(dtype).data)

            first = int(batch.destinations[0])
            batch_degrees = np.bincount(batch.destinations - first)
            degrees[1 + first : 1 + first + len(batch_degrees)] += batch_degrees

            is_mirrored = batch.is_mirrored
            if not one_way:  # Count only one of each edge's two arcs.
                is_mirrored = is_mirrored[batch.sources >= batch.destinations]
            distinct += len(is_mirrored)
            mirrored += int(np.count_nonzero(is_mirrored))

            if len(batch.repeated_rows):
                edge_of_row = np.memmap(stem.with_suffix(".edge_of_row"), edge_type, "r+")
                edge_of_row[batch.repeated_rows] = batch.edge_of_repeated_row
    _write_array(degrees.cumsum(), stem.with_suffix(f".{direction}.offsets"))
    return int(degrees.sum()), count_merges(len(edges), distinct, mirrored)


def _write_array(values: Any, path: Path) -> None:
    little_endian = values.dtype.newbyteorder("<")
    with path.open("wb") as file:
        for rows in scratch.slices(len(values)):
            file.write(np.ascontiguousarray(values[rows], little_endian).data)


def _write_frame(frame: pl.LazyFrame, path: Path) -> None:
    with path.open("wb") as file:
        frame.sink_ipc(file, compression="uncompressed", record_batch_size=_ROWS_PER_BATCH)


def _with_numbers(table: Table, id_column: str | None) -> pl.LazyFrame:
    """Parse the text columns that hold only plain numbers, so that later commands need not."""
    casts = []
    for position, name in enumerate(table.columns):
        if table.is_text and name != id_column:
            dtype = _number_type(table[name])
            if dtype is not None:
                casts.append(pl.nth(position).cast(dtype))
    return table.frame.lazy().with_columns(casts)


def _number_type(cells: pl.Series) -> Any:
    """Return Int64 or Float64 if every cell parses as that type, and otherwise None."""
    if cells.dtype != pl.String:
        return None
    candidates = [pl.Int64, pl.Float64]
    for rows in scratch.slices(len(cells), 8):
        text = cells[rows]
        while candidates and not _all_parse_as(text, candidates[0]):
            del candidates[0]
        if not candidates or text.str.contains(CODE).any():
            return None
    return candidates[0]


def _all_parse_as(text: pl.Series, dtype: Any) -> bool:
    return text.cast(dtype, strict=False).null_count() == text.null_count()


def _size_and_sum(path: Path) -> PreparedFileRecord:
    """Return a file's size and checksum."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return {"bytes": path.stat().st_size, "crc32": checksum}
