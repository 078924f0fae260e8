"""Frames whose cells stay in a file, so that they need not fit in memory."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vicinal import scratch
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.io.reading import Source, table_parts
from vicinal.notes import Notes

_ROWS_AT_ONCE = 1 << 16
_ALIGNMENT = 64


def stacked_frames(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """`pl.concat`, in a temporary file once it is large."""
    frames = iter(frames)
    held = []
    size = 0.0
    for frame in frames:
        held.append(frame)
        if (size := size + frame.estimated_size()) > scratch.LARGE_BYTES:
            break
    else:
        return pl.concat(held, how="vertical_relaxed", rechunk=False)
    import pyarrow as pa

    frames = chain(iter(held), frames)
    held = []
    bounds = [0]
    with scratch.own_file() as file:
        for frame in frames:
            file.write(frame.write_ipc_stream(None).getbuffer())
            file.write(bytes(-file.tell() % _ALIGNMENT))
            bounds.append(file.tell())
        file.flush()
        whole = pa.py_buffer(np.memmap(file, np.uint8, "r"))
    parts = (pa.ipc.open_stream(whole[a:b]).read_all() for a, b in pairwise(bounds))
    return pl.concat(map(from_arrow, parts), how="vertical_relaxed", rechunk=False)


def from_arrow(table: Any) -> pl.DataFrame:
    """Without a copy."""
    frame = pl.from_arrow(table, rechunk=False)
    assert isinstance(frame, pl.DataFrame)
    return frame


def mapped_tables(sources: list[Source], role: str, encoding: str, notes: Notes) -> list[Table]:
    """One for each set of columns, with the rows of all the sources that have it."""
    groups: dict[frozenset[str], list[Table]] = {}
    for source in chain.from_iterable(map(_files, sources)):
        table = _mapped_table(source, role, encoding, notes)
        groups.setdefault(frozenset(table.columns), []).append(table)
    return list(map(_end_to_end, groups.values()))


def _files(source: Source) -> list[Source]:
    """A folder or a pattern stands for its files, in the order of their names."""
    if not isinstance(source, str | os.PathLike) or Path(source).is_file():
        return [source]
    pattern = os.fspath(source)
    pattern = f"{glob.escape(pattern)}/**/[!_]*" if Path(source).is_dir() else pattern
    found = sorted(name for name in glob.glob(pattern, recursive=True) if Path(name).is_file())  # noqa: PTH207
    if not found:
        raise InputError(f"Cannot read {source}: no such file.")
    return found


def _mapped_table(source: Source, role: str, encoding: str, notes: Notes) -> Table:
    parts = table_parts(source, role, encoding, notes, _ROWS_AT_ONCE)
    first = next(parts)

    def frames() -> Iterator[pl.DataFrame]:
        for part in chain([first], parts):
            if odd := set(part.columns) ^ set(first.columns):
                raise InputError(
                    f"{first.name}: from row {part.rows_before + 1:,} on, its lists are of another "
                    f"kind or length, in {quoted(sorted(odd))}."
                )
            yield part.frame

    return replace(first, frame=stacked_frames(frames()), is_mapped=True)


def _end_to_end(tables: list[Table]) -> Table:
    first, *rest = tables
    if not rest:
        return first
    name = f"{first.name} and {len(rest):,} more"
    if any(each.own_nodes is not None for each in tables):
        raise InputError(f"{name} each hold a whole graph. Give one.")
    try:
        frames = [each.frame.select(first.columns) for each in tables]
        frame = pl.concat(frames, how="vertical_relaxed", rechunk=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{name} hold different types in one column: {error}") from error
    pieces = tuple((each.name, len(each)) for each in tables)
    is_text = any(each.is_text for each in tables)
    return replace(first, frame=frame, name=name, is_text=is_text, pieces=pieces)
