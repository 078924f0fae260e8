"""These functions build memory-mapped frames, whose cells need not fit in memory."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from vicinal import scratch
from vicinal.data.table import Table, stacked_tables
from vicinal.errors import InputError, quoted
from vicinal.files import is_path
from vicinal.io.reading import Source, table_parts
from vicinal.notes import Notes

_ROWS_AT_ONCE = 1 << 16
_ALIGNMENT = 64


def stacked_frames(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames as `pl.concat` does, but in a temporary file if the result is large."""
    remaining = iter(frames)
    held = []
    size = 0.0
    for frame in remaining:
        held.append(frame)
        size += frame.estimated_size()
        if size > scratch.LARGE_BYTES:
            # The iterator now has the only reference, so the held frames can be freed.
            remaining = chain(iter(held), remaining)
            del held
            return _concatenated(_spilled(remaining))
    return _concatenated(held)


def _concatenated(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="vertical_relaxed", rechunk=False)


def _spilled(frames: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
    """Write frames to a temporary file, and return them mapped from it."""
    import pyarrow as pa

    offsets = [0]
    with scratch.own_file() as file:
        for frame in frames:
            file.write(frame.write_ipc_stream(None).getbuffer())
            padding = -file.tell() % _ALIGNMENT
            file.write(bytes(padding))
            offsets.append(file.tell())
        file.flush()
        buffer = _mapped(file)
    streams = (pa.ipc.open_stream(buffer[start:end]) for start, end in pairwise(offsets))
    return [from_arrow(stream.read_all()) for stream in streams]


def _mapped(file: IO[bytes]) -> Any:
    """Let Arrow own the mapping where it can.

    Freeing a Python buffer needs the GIL, for which Polars' threads wait for ever during a pickle.
    """
    import pyarrow as pa

    if sys.platform == "win32":
        return pa.py_buffer(np.memmap(file, np.uint8, "r"))
    with pa.memory_map(f"/dev/fd/{file.fileno()}") as mapping:
        return mapping.read_buffer()


def from_arrow(table: Any) -> pl.DataFrame:
    """Wrap an Arrow table as a frame, without copying it."""
    frame = pl.from_arrow(table, rechunk=False)
    assert isinstance(frame, pl.DataFrame)
    return frame


def mapped_tables(sources: list[Source], role: str, encoding: str, notes: Notes) -> list[Table]:
    """Return a table for each set of columns, with the rows of all sources that have it."""
    groups: dict[frozenset[str], list[Table]] = {}
    for source in chain.from_iterable(map(_expand, sources)):
        table = _mapped_table(source, role, encoding, notes)
        groups.setdefault(frozenset(table.columns), []).append(table)
    return [_stacked(tables) for tables in groups.values()]


def _expand(source: Source) -> list[Source]:
    """Replace a folder or a pattern with its files, in the order of their names."""
    if not is_path(source) or Path(source).is_file():
        return [source]
    pattern = os.fspath(source)
    if Path(source).is_dir():
        pattern = f"{glob.escape(pattern)}/**/[!_]*"  # This skips markers such as _SUCCESS.
    matches = glob.glob(pattern, recursive=True)  # noqa: PTH207
    found = sorted(name for name in matches if Path(name).is_file())
    if not found:
        raise InputError(f"Cannot read {source}: no such file.")
    return found


def _mapped_table(source: Source, role: str, encoding: str, notes: Notes) -> Table:
    parts = table_parts(source, role, encoding, notes, _ROWS_AT_ONCE)
    first = next(parts)

    def frames() -> Iterator[pl.DataFrame]:
        for part in chain([first], parts):
            unshared = set(part.columns) ^ set(first.columns)
            if unshared:
                raise InputError(
                    f"{first.name}: from row {part.rows_before + 1:,} on, its lists are of another "
                    f"kind or length, in {quoted(sorted(unshared))}."
                )
            yield part.frame

    return replace(first, frame=stacked_frames(frames()), is_mapped=True)


def _stacked(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    name = f"{tables[0].name} and {len(tables) - 1:,} more"
    if any(table.own_nodes is not None for table in tables):
        raise InputError(f"{name} each hold a whole graph. Give one.")
    return stacked_tables(tables, name)
