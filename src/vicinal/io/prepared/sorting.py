"""`merge_arcs` for edges that need not fit in memory. DuckDB sorts them, spilling to the disk."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_MEMORY = "1GB"
_ARCS_AT_ONCE = 1 << 20
_THREADS = 4  # each needs its share of the memory

# A mention is a row's number, doubled, plus 1 where the row is read from its target to its source.
_ONE_WAY = "SELECT b * {n} + a AS key, 2 * row AS mention, weight FROM edges"
_OTHER_WAY = "SELECT a * {n} + b, 2 * row + 1, weight FROM edges WHERE a <> b"


class Run(NamedTuple):
    """Some distinct arcs, in order. An edge is known by the first row that lists it."""

    sources: NDArray[np.int64]
    destinations: NDArray[np.int64]
    weights: NDArray[np.float64]
    edges: NDArray[np.int64]
    ways: NDArray[np.int64]  # in how many of its two directions each is listed
    repeats: NDArray[np.int64]  # [2, rows]: those that are not their edge's first, and that first


def sorted_arcs(
    a: NDArray[np.int64],
    b: NDArray[np.int64],
    weights: NDArray[np.float64] | None,
    n: int,
    directed: bool,
    spill: Path,
) -> Iterator[Run]:
    """Raises `OSError` if the disk fills."""
    given = {"a": a, "b": b} | ({} if weights is None else {"weight": weights})
    table = pa.table(given)
    settings: Any = {"memory_limit": _MEMORY, "temp_directory": str(spill)}
    try:
        with duckdb.connect(config=settings | {"threads": min(pa.cpu_count(), _THREADS)}) as engine:
            engine.execute("SET enable_progress_bar = false")
            engine.register("given", pa.Table.from_batches(table.to_batches(1 << 16), table.schema))
            absent = ", true AS weight" * (weights is None)
            arcs = _ONE_WAY if directed else f"{_ONE_WAY} UNION ALL {_OTHER_WAY}"
            ordered = engine.sql(
                f"WITH edges AS NOT MATERIALIZED "
                f"(SELECT *, row_number() OVER () - 1 AS row {absent} FROM given) "
                f"SELECT * FROM ({arcs.format(n=int(n))}) ORDER BY key"
            )
            for columns in _whole_groups(ordered.to_arrow_reader(_ARCS_AT_ONCE)):
                yield _merged(*columns, n)
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise OSError(str(error).partition("\n")[0]) from error


def _whole_groups(batches: Any) -> Iterator[tuple[Any, Any, Any]]:
    """The same rows, with each batch's last key held over for the next."""
    held: Any = None
    for batch in batches:
        columns = [each.to_numpy(zero_copy_only=False) for each in batch.columns]
        columns = (
            columns if held is None else list(map(np.concatenate, zip(held, columns, strict=True)))
        )
        if cut := columns[0].searchsorted(columns[0][-1:]).sum():
            yield columns[0][:cut], columns[1][:cut], columns[2][:cut]
        held = [each[cut:] for each in columns]
    if held is not None and len(held[0]):
        yield tuple(held)


def _merged(keys: NDArray[Any], mentions: NDArray[Any], weights: NDArray[Any], n: int) -> Run:
    rows = mentions >> 1
    way = mentions & 1
    is_first = np.diff(keys, prepend=-1) != 0
    if is_first.all():
        edges = rows
        ways = np.ones(len(rows), np.int64)
        repeats = np.empty((2, 0), np.int64)
    else:
        starts = np.flatnonzero(is_first)
        edges = np.minimum.reduceat(rows, starts)
        ways = 1 + (np.bitwise_or.reduceat(1 << way, starts) == 3)
        keys = keys[starts]
        weights = np.add.reduceat(weights, starts, dtype=float) / ways
        pairs = np.stack([rows, edges[is_first.cumsum() - 1]])
        repeats = pairs[:, pairs[0] != pairs[1]]
    destinations, sources = np.divmod(keys, n)
    return Run(sources, destinations, weights, edges, ways, repeats)
