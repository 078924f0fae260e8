"""The TU format (Morris et al., 2020): a folder or zip of NAME_A.txt and its companions."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from vicinal.data.collection import Collection, Ints, collect
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.files import reading
from vicinal.limits import check_archive
from vicinal.notes import Notes


def read_tu(path: Path, directed: bool, notes: Notes) -> Collection:
    with reading(str(path), "utf-8", pl.exceptions.PolarsError):
        if path.is_dir():
            files = {str(each): each for each in path.rglob("*.txt")}
            return _read(str(path), list(files), lambda n: files[n].read_bytes(), directed, notes)
        with zipfile.ZipFile(path) as archive:
            check_archive(archive, str(path))
            return _read(str(path), archive.namelist(), archive.read, directed, notes)


def _read(
    name: str, members: list[str], content: Callable[[str], bytes], directed: bool, notes: Notes
) -> Collection:
    stems = [m.removesuffix("A.txt") for m in members if m.endswith("_A.txt") and "/._" not in m]
    if len(stems) != 1 or f"{stems[0]}graph_indicator.txt" not in members:
        raise InputError(f"{name} must hold one NAME_A.txt, beside NAME_graph_indicator.txt.")

    def part(suffix: str, rows: int | None = None) -> list[pl.Series]:
        member = f"{stems[0]}{suffix}.txt"
        if member not in members or not (text := content(member).strip()):
            return []
        cells = pl.read_csv(io.BytesIO(text), has_header=False, infer_schema=False)
        if rows is not None and cells.height != rows:
            raise InputError(f"{name}: {suffix}.txt has {cells.height:,} lines, not {rows:,}.")
        return [column.str.strip_chars() for column in cells]

    def attributes(kind: str, rows: int) -> Table:
        columns: list[pl.Series] = []
        for what in "label", "attribute":
            found = part(f"{kind}_{what}s", rows)
            title = f"{kind}_{what}".removeprefix("graph_")
            names = [title] if len(found) == 1 else [f"{title}_{k + 1}" for k in range(len(found))]
            columns += map(pl.Series.alias, found, names)
        return Table(pl.DataFrame(columns), f"{name} ({kind}s)", is_text=True)

    def positions(column: pl.Series, most: int, suffix: str) -> Ints:
        numbers = column.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        if len(bad := np.flatnonzero((numbers < 1) | (numbers > most))):
            cell = column[int(bad[0])]
            raise InputError(
                f"{name}: {suffix}.txt, line {bad[0] + 1}: {cell!r} is not 1 to {most}."
            )
        return numbers - 1

    owners = part("graph_indicator")
    arcs = part("A") or [pl.Series(dtype=pl.String)] * 2
    if len(owners) != 1 or len(arcs) != 2:
        raise InputError(f"{name}: A.txt needs two columns, and graph_indicator.txt one.")
    nodes = len(owners[0])
    listed = part("graph_labels") or part("graph_attributes")
    owner = positions(owners[0], len(listed[0]) if listed else nodes, "graph_indicator")
    graphs = len(listed[0]) if listed else int(owner.max()) + 1
    table = attributes("graph", graphs)
    table = Table(table.frame.hstack([pl.Series("graph", range(1, graphs + 1))]), name, True)
    node_table = attributes("node", nodes)
    edge_table = attributes("edge", len(arcs[0]))
    ends = positions(arcs[0], nodes, "A"), positions(arcs[1], nodes, "A")
    codes = tuple(column for column in node_table.columns + edge_table.columns if "label" in column)
    return collect(
        table, node_table, owner, edge_table, ends, notes, directed=directed, categorical=codes
    )
