"""This module sorts and merges edges that need not fit in memory. DuckDB spills them to disk."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vicinal.data.arcs import MergedEdges, merge_repeats
from vicinal.data.dataset import EdgeSet

_MEMORY = "1GB"
_MAX_THREADS = 4  # Each thread needs its own share of the memory.
_ROWS_PER_INPUT_BATCH = 1 << 16
_ARCS_AT_ONCE = 1 << 20


class ArcBatch(NamedTuple):
    """A batch holds distinct arcs, sorted by destination and then source.

    An edge's number is that of the first row that lists it.
    """

    sources: NDArray[np.int64]
    destinations: NDArray[np.int64]
    weights: NDArray[np.float64] | None
    edges: NDArray[np.int64]
    is_mirrored: NDArray[np.bool_]
    repeated_rows: NDArray[np.int64]  # These rows list an edge that an earlier row lists.
    edge_of_repeated_row: NDArray[np.int64]


def sorted_arcs(
    edges: EdgeSet, source_nodes: int, one_way: bool, spill_folder: Path
) -> Iterator[ArcBatch]:
    """Yield the arcs of `edges` in order. Raise `OSError` if the disk fills up."""
    columns: dict[str, NDArray[Any]] = {"source": edges.sources, "target": edges.targets}
    if edges.weights is not None:
        columns["weight"] = edges.weights
    table = pa.table(columns)
    table = pa.Table.from_batches(table.to_batches(_ROWS_PER_INPUT_BATCH), table.schema)
    query = _sorting_query(int(source_nodes), one_way, is_weighted=edges.weights is not None)
    settings: dict[str, Any] = {
        "memory_limit": _MEMORY,
        "temp_directory": str(spill_folder),
        "threads": min(pa.cpu_count(), _MAX_THREADS),
    }
    try:
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.register("given", table)
            batches = connection.sql(query).to_arrow_reader(_ARCS_AT_ONCE)
            for batch in _with_equal_keys_together(batches):
                yield _merge_batch(batch, source_nodes)
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise OSError(str(error).partition("\n")[0]) from error


def _sorting_query(source_nodes: int, one_way: bool, is_weighted: bool) -> str:
    """Return SQL that lists each row as an arc, or as two if it is undirected, sorted by key.

    To keep the sorted data small, `key` packs an arc's destination and source. Likewise `origin`
    is twice the row's number, plus 1 if the arc runs from the row's target to its source.
    """
    weight = ", weight" if is_weighted else ""
    arcs = f"SELECT target * {source_nodes} + source AS key, 2 * row AS origin {weight} FROM edges"
    if not one_way:
        arcs += (
            f" UNION ALL SELECT source * {source_nodes} + target, 2 * row + 1 {weight}"
            " FROM edges WHERE source <> target"
        )
    return (
        "WITH edges AS NOT MATERIALIZED (SELECT *, row_number() OVER () - 1 AS row FROM given) "
        f"SELECT * FROM ({arcs}) ORDER BY key"
    )


def _with_equal_keys_together(batches: Iterable[Any]) -> Iterator[dict[str, NDArray[Any]]]:
    """Yield the same rows, but hold each batch's last key over in case the next continues it."""
    held: dict[str, NDArray[Any]] = {}
    for batch in batches:
        columns = {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}
        if held:
            columns = {name: np.concatenate([held[name], columns[name]]) for name in columns}
        keys = columns["key"]
        if len(keys) == 0:
            continue
        cut = keys.searchsorted(keys[-1])
        if cut:
            yield {name: column[:cut] for name, column in columns.items()}
        held = {name: column[cut:] for name, column in columns.items()}
    if held:
        yield held


def _merge_batch(batch: dict[str, NDArray[Any]], source_nodes: int) -> ArcBatch:
    """Merge the sorted rows that have the same key into one arc."""
    keys = batch["key"]
    rows = batch["origin"] >> 1
    weights = batch.get("weight")
    is_first = np.diff(keys, prepend=-1) != 0
    if is_first.all():
        edges = rows
        merged = MergedEdges(weights, is_mirrored=np.zeros(len(rows), bool))
        repeated_rows = edge_of_repeated_row = np.empty(0, np.int64)
    else:
        starts = np.flatnonzero(is_first)
        keys = keys[starts]
        edges = np.minimum.reduceat(rows, starts)
        arc_of_row = is_first.cumsum() - 1
        is_reversed = (batch["origin"] & 1).astype(bool)
        total_weights = None if weights is None else np.add.reduceat(weights, starts, dtype=float)
        merged = merge_repeats(len(starts), arc_of_row, is_reversed, total_weights)
        edge_of_row = edges[arc_of_row]
        is_repeat = rows != edge_of_row
        repeated_rows = rows[is_repeat]
        edge_of_repeated_row = edge_of_row[is_repeat]
    destinations, sources = np.divmod(keys, source_nodes)
    return ArcBatch(
        sources=sources,
        destinations=destinations,
        weights=merged.weights,
        edges=edges,
        is_mirrored=merged.is_mirrored,
        repeated_rows=repeated_rows,
        edge_of_repeated_row=edge_of_repeated_row,
    )
