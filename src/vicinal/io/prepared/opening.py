"""Opens a folder that `vicinal prepare` wrote. Its files are mapped, and read only where used."""

import json
import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vicinal.data.arcs import note_merges
from vicinal.data.dataset import Dataset, EdgeSet, Schema, SortedArcs, StoredArcs, read_weights
from vicinal.data.nodes import NodeSet
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.files import reading
from vicinal.graph.graph import Relation
from vicinal.io import ranks
from vicinal.io.graphs.roles import weight_column
from vicinal.io.graphs.sources import entries
from vicinal.io.mapped import from_arrow
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, flag

FORMAT = "vicinal graph"
FORMAT_VERSION = 1
MANIFEST = "vicinal-graph.json"
_OWN_FILE = re.compile(
    r"(nodes|edges)-\d+\.((ids|columns)\.arrow|edge_of_row|sources|targets|weights"
    r"|(forward|reverse)\.(offsets|sources|edges|weights))"
)


def index_type(count: int) -> str:
    return "<i4" if count < 2**31 else "<i8"


def is_prepared(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source, MANIFEST).is_file()


def foreign_files(folder: Path) -> list[str]:
    """Those in a folder that `prepare` did not write."""
    names = sorted(each.name for each in folder.iterdir()) if folder.is_dir() else []
    if not is_prepared(folder):
        return names
    return [name for name in names if name != MANIFEST and not _OWN_FILE.fullmatch(name)]


def prepared_folder(nodes: Any, edges: Any) -> Path | None:
    """The one that stands in for a command's tables, if any does."""
    tables = [source for _, source in entries(edges) + entries(nodes)]
    if not (folders := list(filter(is_prepared, tables))):
        return None
    if len(folders) < len(tables) or len({Path(each).resolve() for each in folders}) > 1:
        raise InputError(
            f"{folders[0]} holds a whole graph, so give it alone as --edges. "
            "To add a table, prepare them all again."
        )
    return Path(folders[0])


def open_prepared(
    folder: Path,
    stated: ColumnRoles,
    notes: Notes,
    known: Schema | None = None,
    reserved: Collection[str] = (),
) -> Dataset:
    """The arguments are those of `read_dataset`."""
    with reading(str(folder), "utf-8", pl.exceptions.PolarsError):
        files = _Files(folder)
        nodes = {
            each["type"]: files.nodes(k, each) for k, each in enumerate(files.manifest["nodes"])
        }
        edges = {
            Relation(*each["relation"]): files.edges(k, each, nodes)
            for k, each in enumerate(files.manifest["relations"])
        }
    if known:
        if known.edges.keys() != edges.keys():
            has, wanted = (quoted(map(":".join, each)) for each in (edges, known.edges))
            raise InputError(f"{folder} holds the relations {has}, but the model needs {wanted}.")
        nodes = {t: nodes[t] for t in known.ids}
        edges = {r: edges[r] for r in known.edges}
    _refuse_other_roles(folder, stated, nodes, edges)
    for relation, each in edges.items():
        assert each.stored is not None
        note_merges(each.table.name, each.stored.duplicates, each.stored.mirrored, notes)
        edges[relation] = _weighted(
            each, stated, known.edges[relation] if known else None, reserved
        )
    return Dataset(nodes, edges)


def _refuse_other_roles(
    folder: Path, stated: ColumnRoles, nodes: dict[str, NodeSet], edges: dict[Relation, EdgeSet]
) -> None:
    fixed = [("id", each.table, each.id_column) for each in nodes.values()]
    fixed += [
        (r, e.table, getattr(e.roles, r)) for e in edges.values() for r in ("source", "target")
    ]
    for role in "id", "source", "target":
        name = getattr(stated, role)
        if name and not any(r == role and table.find(name) == own for r, table, own in fixed):
            raise InputError(f"{folder} was prepared with another {flag(role)}. Prepare it again.")
    if stated.weight and not any(each.table.find(stated.weight) for each in edges.values()):
        next(iter(edges.values())).table.require(stated.weight, "--weight")


def _weighted(
    edges: EdgeSet, stated: ColumnRoles, known: ColumnRoles | None, reserved: Collection[str]
) -> EdgeSet:
    """With the weights that this command wants, which are not always the prepared ones."""
    table = edges.table
    own = edges.roles.weight
    stored = edges.stored
    wanted = table.find(stated.weight)
    if known is not None:
        wanted = weight_column(table, ColumnRoles(weight=wanted), known, ())
    elif wanted is None and own not in map(table.find, reserved):
        wanted = own
    if wanted == own:
        return edges
    if wanted is None and stored is not None:
        forward, reverse = (each and each._replace(weights=None) for each in stored[:2])
        stored = StoredArcs(forward, reverse, *stored[2:])  # type: ignore[arg-type]
    layout = replace(edges.roles, weight=wanted)
    weights = read_weights(table, wanted)
    return replace(edges, roles=layout, weights=weights, stored=None if wanted else stored)


class _Files:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.manifest = json.loads((folder / MANIFEST).read_bytes())
        if (version := self.manifest["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{folder} is in format {version}, and this Vicinal reads formats up to "
                f"{FORMAT_VERSION}. Upgrade Vicinal."
            )
        self._is_typed = len(self.manifest["nodes"]) + len(self.manifest["relations"]) > 2

    def nodes(self, number: int, facts: dict[str, Any]) -> NodeSet:
        ids, cells = (
            self._frame(f"nodes-{number}.{n}", facts["count"]) for n in ("ids", "columns")
        )
        name = f"{self._folder} ({facts['type'] if self._is_typed else 'nodes'})"
        table = Table(cells, name, facts["is_text"], is_mapped=True)
        return NodeSet(ids["id"], ids["key"], table, facts["id_column"])

    def edges(self, number: int, facts: dict[str, Any], nodes: dict[str, NodeSet]) -> EdgeSet:
        stem = f"edges-{number}"
        rows = facts["rows"]
        relation = Relation(*facts["relation"])
        layout = ColumnRoles(**{r: facts[f"{r}_column"] for r in ("source", "target", "weight")})
        a, b = (self._array(f"{stem}.{end}", "<i8", rows) for end in ("sources", "targets"))
        columns = [pl.Series(layout.source, a), pl.Series(layout.target, b)]
        if f"{stem}.columns.arrow" in self.manifest["files"]:
            columns += self._frame(f"{stem}.columns", rows).get_columns()
        name = f"{self._folder} ({relation.name if self._is_typed else 'edges'})"
        traits = {"directed": self.manifest["directed"], "is_mapped": True}
        table = Table(pl.DataFrame(columns), name, facts["is_text"], **traits)

        sizes = [len(nodes[name]) for name in relation[::2]]
        stored = StoredArcs(
            self._arcs(f"{stem}.forward", facts, *sizes),
            self._arcs(f"{stem}.reverse", facts, *sizes[::-1]) if facts["one_way"] else None,
            self._array(f"{stem}.edge_of_row", index_type(rows), rows),
            facts["duplicates"],
            facts["mirrored"],
        )
        weights = self._array(f"{stem}.weights", "<f8", rows) if layout.weight else None
        return EdgeSet(table, layout, a, b, weights, stored)

    def _arcs(self, stem: str, facts: dict[str, Any], sources: int, targets: int) -> SortedArcs:
        count = facts["arcs"]
        arcs = SortedArcs(
            self._array(f"{stem}.offsets", "<i8", targets + 1),
            self._array(f"{stem}.sources", index_type(sources), count),
            self._array(f"{stem}.weights", "<f8", count) if facts["weight_column"] else None,
            self._array(f"{stem}.edges", index_type(facts["rows"]), count),
        )
        if ranks.local_rank() == 0:  # kernels trust these
            ends = arcs.offsets[[0, -1]].tolist()
            unsigned = f"<u{arcs.sources.itemsize}"
            if ends != [0, count] or (arcs.offsets[1:] < arcs.offsets[:-1]).any():
                raise self._damaged(f"{stem}.offsets")
            if arcs.sources.view(unsigned).max(initial=0) >= sources:
                raise self._damaged(f"{stem}.sources")
        return arcs

    def _array(self, name: str, dtype: str, length: int) -> Any:
        if (path := self._path(name)).stat().st_size != length * np.dtype(dtype).itemsize:
            raise self._damaged(name)
        return np.memmap(path, dtype, "r") if length else np.empty(0, dtype)

    def _frame(self, stem: str, rows: int) -> pl.DataFrame:
        import pyarrow as pa

        mapped = pa.memory_map(str(self._path(f"{stem}.arrow")))
        if len(frame := from_arrow(pa.ipc.open_file(mapped).read_all())) != rows:
            raise self._damaged(f"{stem}.arrow")
        return frame

    def _path(self, name: str) -> Path:
        path = self._folder / name
        if not path.is_file() or path.stat().st_size != self.manifest["files"][name]["bytes"]:
            raise self._damaged(name)
        return path

    def _damaged(self, name: str) -> InputError:
        return InputError(
            f"{self._folder} is damaged: {name} is missing or altered. Prepare it again."
        )
