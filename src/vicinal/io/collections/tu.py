"""This module reads the TU format (Morris et al., 2020).

A data set is a folder or zip file that holds NAME_A.txt and other files with the same prefix.
"""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from vicinal.data.collection import Collection, Ints, collect
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.files import open_archive, parsing, reading
from vicinal.io.formats.left_out import warn_left_out
from vicinal.notes import Notes


def read_tu(path: Path, directed: bool, notes: Notes) -> Collection:
    """Read the graphs in a TU folder or zip file."""
    with reading(str(path)):
        if path.is_dir():
            members = [str(member) for member in path.rglob("*.txt")]
            files = _TuFiles(str(path), members, lambda member: Path(member).read_bytes())
            return _read_graphs(files, directed, notes)
        with open_archive(path) as archive:
            files = _TuFiles(str(path), archive.namelist(), archive.read)
            return _read_graphs(files, directed, notes)


class _TuFiles:
    """This class reads the files of one data set. The part "A" is the file NAME_A.txt."""

    def __init__(self, name: str, members: list[str], read: Callable[[str], bytes]) -> None:
        # macOS adds a file that starts with "._" beside each real one.
        prefixes = [
            member.removesuffix("A.txt")
            for member in members
            if member.endswith("_A.txt") and "/._" not in member
        ]
        if len(prefixes) != 1 or f"{prefixes[0]}graph_indicator.txt" not in members:
            raise InputError(f"{name} must hold one NAME_A.txt, beside NAME_graph_indicator.txt.")
        self.name = name
        self._members = members
        self._read = read
        self._prefix = prefixes[0]
        self._used: set[str] = set()

    def unused(self) -> list[str]:
        """Return the names of the data set's files that were not read, other than its manuals."""
        own = (member for member in self._members if member.startswith(self._prefix))
        names = (Path(member).name for member in own if member not in self._used)
        return sorted(name for name in names if "readme" not in name.lower())

    def columns(self, part: str, rows: int | None = None) -> list[pl.Series]:
        """Return a file's columns as text, or none if it is missing or empty."""
        member = f"{self._prefix}{part}.txt"
        if member not in self._members:
            return []
        self._used.add(member)
        with parsing(f"{self.name}: {part}.txt"):
            text = self._read(member).strip()
            if not text:
                return []
            cells = pl.read_csv(io.BytesIO(text), has_header=False, infer_schema=False)
        if rows is not None and cells.height != rows:
            raise InputError(f"{self.name}: {part}.txt has {cells.height:,} lines, not {rows:,}.")
        return [column.str.strip_chars() for column in cells]

    def attributes(self, level: str, rows: int) -> Table:
        """Return the labels and attributes at one level: "graph", "node" or "edge"."""
        columns = []
        for kind in ("label", "attribute"):
            found = self.columns(f"{level}_{kind}s", rows)
            title = kind if level == "graph" else f"{level}_{kind}"
            for number, column in enumerate(found, 1):
                columns.append(column.alias(title if len(found) == 1 else f"{title}_{number}"))
        return Table(pl.DataFrame(columns), f"{self.name} ({level}s)", is_text=True)

    def indices(self, column: pl.Series, largest: int, part: str) -> Ints:
        """Turn numbers from 1 to `largest` into indices from 0, and refuse any other cell."""
        numbers = column.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        bad_rows = np.flatnonzero((numbers < 1) | (numbers > largest))
        if len(bad_rows):
            row = int(bad_rows[0])
            raise InputError(
                f"{self.name}: {part}.txt, line {row + 1}: {column[row]!r} is not 1 to {largest}."
            )
        return numbers - 1


def _read_graphs(files: _TuFiles, directed: bool, notes: Notes) -> Collection:
    indicator = files.columns("graph_indicator")
    ends = files.columns("A") or [pl.Series(dtype=pl.String), pl.Series(dtype=pl.String)]
    if len(indicator) != 1 or len(ends) != 2:
        raise InputError(f"{files.name}: A.txt needs two columns, and graph_indicator.txt one.")
    num_nodes = len(indicator[0])

    graph_columns = files.columns("graph_labels") or files.columns("graph_attributes")
    max_graphs = len(graph_columns[0]) if graph_columns else num_nodes
    graph_of_node = files.indices(indicator[0], max_graphs, "graph_indicator")
    num_graphs = max_graphs if graph_columns else int(graph_of_node.max()) + 1
    graph_numbers = pl.Series("graph", range(1, num_graphs + 1))
    graph_frame = pl.DataFrame([*files.attributes("graph", num_graphs).frame, graph_numbers])

    nodes = files.attributes("node", num_nodes)
    edges = files.attributes("edge", len(ends[0]))
    sources = files.indices(ends[0], num_nodes, "A")
    targets = files.indices(ends[1], num_nodes, "A")
    warn_left_out(files.name, (f"the file {name!r}" for name in files.unused()), notes)
    return collect(
        table=Table(graph_frame, files.name, is_text=True),
        nodes=nodes,
        graph_of_node=graph_of_node,
        edges=edges,
        ends=(sources, targets),
        notes=notes,
        directed=directed,
        categorical=tuple(name for name in nodes.columns + edges.columns if "label" in name),
    )
