"""This module opens a prepared folder. Its files are memory-mapped, and read only where used."""

import json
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
from vicinal.files import is_path, parsing, reading
from vicinal.forks import check_polars_threads
from vicinal.graph.graph import Relation
from vicinal.io import ranks
from vicinal.io.graphs.roles import weight_column
from vicinal.io.graphs.sources import entries
from vicinal.io.mapped import from_arrow
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, flag
from vicinal.store.records import PreparedNodesRecord, PreparedRecord, PreparedRelationRecord

FORMAT = "vicinal graph"
FORMAT_VERSION = 1
MANIFEST = "vicinal-graph.json"
_OWN_FILE = re.compile(
    r"(nodes|edges)-\d+\.((ids|columns)\.arrow|edge_of_row|sources|targets|weights"
    r"|(forward|reverse)\.(offsets|sources|edges|weights))"
)


def index_type(count: int) -> str:
    """Return the NumPy type in which indices into `count` items are stored."""
    return "<i4" if count < 2**31 else "<i8"


def is_prepared(source: Any) -> bool:
    """Return whether `source` is the path of a folder that `prepare` finished."""
    return is_path(source) and Path(source, MANIFEST).is_file()


def foreign_files(folder: Path) -> list[str]:
    """Return the names of the files in a folder that `prepare` did not write."""
    names = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
    if not is_prepared(folder):
        return names
    return [name for name in names if name != MANIFEST and not _OWN_FILE.fullmatch(name)]


def prepared_folder(nodes: Any, edges: Any) -> Path | None:
    """Return the prepared folder that was given in place of tables, or None if there is none."""
    sources = [source for _, source in entries(edges) + entries(nodes)]
    folders = [source for source in sources if is_prepared(source)]
    if not folders:
        return None
    distinct_folders = {Path(folder).resolve() for folder in folders}
    if len(folders) < len(sources) or len(distinct_folders) > 1:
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
    """Open a prepared folder as a dataset. `read_dataset` describes the other arguments."""
    check_polars_threads()
    with reading(str(folder)):
        reader = _FolderReader(folder)
        nodes = {
            record["type"]: reader.nodes(number, record)
            for number, record in enumerate(reader.manifest["nodes"])
        }
        edges = {
            Relation(*record["relation"]): reader.edges(number, record, nodes)
            for number, record in enumerate(reader.manifest["relations"])
        }
    if known:
        if known.edges.keys() != edges.keys():
            held = quoted(":".join(relation) for relation in edges)
            needed = quoted(":".join(relation) for relation in known.edges)
            raise InputError(f"{folder} holds the relations {held}, but the model needs {needed}.")
        # The model expects the types and relations in the order that it was trained with.
        nodes = {name: nodes[name] for name in known.ids}
        edges = {relation: edges[relation] for relation in known.edges}
    _check_stated_roles(folder, stated, list(nodes.values()), list(edges.values()))
    for relation, edge_set in edges.items():
        stored = edge_set.stored
        assert stored is not None
        note_merges(edge_set.table.name, stored.duplicates, stored.mirrored, notes)
        trained = known.edges[relation] if known else None
        edges[relation] = _with_wanted_weights(edge_set, stated, trained, reserved)
    return Dataset(nodes, edges)


def _check_stated_roles(
    folder: Path, stated: ColumnRoles, node_sets: list[NodeSet], edge_sets: list[EdgeSet]
) -> None:
    """Refuse an id, source or target column other than the one the folder was prepared with."""
    prepared_columns = {
        "id": [(nodes.table, nodes.id_column) for nodes in node_sets],
        "source": [(edges.table, edges.roles.source) for edges in edge_sets],
        "target": [(edges.table, edges.roles.target) for edges in edge_sets],
    }
    for role, columns in prepared_columns.items():
        name = getattr(stated, role)
        if name and not any(table.find(name) == column for table, column in columns):
            raise InputError(f"{folder} was prepared with another {flag(role)}. Prepare it again.")
    if stated.weight and not any(edges.table.find(stated.weight) for edges in edge_sets):
        edge_sets[0].table.require(stated.weight, "--weight")


def _with_wanted_weights(
    edges: EdgeSet, stated: ColumnRoles, trained: ColumnRoles | None, reserved: Collection[str]
) -> EdgeSet:
    """Give the edges the weights that this command wants, which may not be the prepared ones."""
    table = edges.table
    prepared = edges.roles.weight
    wanted = table.find(stated.weight)
    if trained is not None:
        wanted = weight_column(table, ColumnRoles(weight=wanted), trained, ())
    elif wanted is None and prepared not in map(table.find, reserved):
        wanted = prepared
    if wanted == prepared:
        return edges
    # The stored arcs still serve without weights, but other weights must be merged afresh.
    stored = None
    if wanted is None and edges.stored is not None:
        stored = _without_weights(edges.stored)
    roles = replace(edges.roles, weight=wanted)
    return replace(edges, roles=roles, weights=read_weights(table, wanted), stored=stored)


def _without_weights(stored: StoredArcs) -> StoredArcs:
    forward = stored.forward._replace(weights=None)
    reverse = None if stored.reverse is None else stored.reverse._replace(weights=None)
    return stored._replace(forward=forward, reverse=reverse)


def _read_manifest(folder: Path) -> PreparedRecord:
    from pydantic import TypeAdapter

    content = (folder / MANIFEST).read_bytes()
    with parsing(folder / MANIFEST):
        stored = json.loads(content)
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{folder} is in format {version}, and this Vicinal reads formats up to "
            f"{FORMAT_VERSION}. Upgrade Vicinal."
        )
    validator = TypeAdapter(PreparedRecord)
    try:
        manifest = validator.validate_python(stored)
    except ValueError as error:
        raise _damaged(folder, MANIFEST) from error
    types = {record["type"] for record in manifest["nodes"]}
    used_types = {name for record in manifest["relations"] for name in record["relation"][::2]}
    if not used_types or not used_types <= types:
        raise _damaged(folder, MANIFEST)
    return manifest


def _damaged(folder: Path, name: str) -> InputError:
    return InputError(f"{folder} is damaged: {name} is missing or altered. Prepare it again.")


class _FolderReader:
    """This class maps the files of a prepared folder, and checks them against the manifest."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.manifest = _read_manifest(folder)
        self._is_typed = len(self.manifest["nodes"]) + len(self.manifest["relations"]) > 2

    def nodes(self, number: int, record: PreparedNodesRecord) -> NodeSet:
        ids = self._frame(f"nodes-{number}.ids.arrow", record["count"])
        columns = self._frame(f"nodes-{number}.columns.arrow", record["count"])
        if not {"id", "key"} <= set(ids.columns):
            raise _damaged(self._folder, f"nodes-{number}.ids.arrow")
        if record["id_column"] not in (None, *columns.columns):
            raise _damaged(self._folder, MANIFEST)
        title = record["type"] if self._is_typed else "nodes"
        table = Table(columns, f"{self._folder} ({title})", record["is_text"], is_mapped=True)
        return NodeSet(ids["id"], ids["key"], table, record["id_column"])

    def edges(
        self, number: int, record: PreparedRelationRecord, nodes: dict[str, NodeSet]
    ) -> EdgeSet:
        stem = f"edges-{number}"
        rows = record["rows"]
        relation = Relation(*record["relation"])
        roles = ColumnRoles(
            source=record["source_column"],
            target=record["target_column"],
            weight=record["weight_column"],
        )
        sources = self._array(f"{stem}.sources", "<i8", rows)
        targets = self._array(f"{stem}.targets", "<i8", rows)
        columns = [pl.Series(roles.source, sources), pl.Series(roles.target, targets)]
        if f"{stem}.columns.arrow" in self.manifest["files"]:
            columns += self._frame(f"{stem}.columns.arrow", rows).get_columns()
        names = [column.name for column in columns]
        if len(set(names)) < len(names) or roles.weight not in (None, *names):
            raise _damaged(self._folder, MANIFEST)
        title = relation.name if self._is_typed else "edges"
        table = Table(
            pl.DataFrame(columns),
            f"{self._folder} ({title})",
            is_text=record["is_text"],
            directed=self.manifest["directed"],
            is_mapped=True,
        )

        source_nodes = len(nodes[relation.source])
        target_nodes = len(nodes[relation.destination])
        forward = self._arcs(f"{stem}.forward", record, source_nodes, target_nodes)
        reverse = None
        if record["one_way"]:
            reverse = self._arcs(f"{stem}.reverse", record, target_nodes, source_nodes)
        edge_of_row = self._array(f"{stem}.edge_of_row", index_type(rows), rows)
        stored = StoredArcs(forward, reverse, edge_of_row, record["duplicates"], record["mirrored"])
        weights = self._array(f"{stem}.weights", "<f8", rows) if roles.weight else None
        return EdgeSet(table, roles, sources, targets, weights, stored)

    def _arcs(
        self, stem: str, record: PreparedRelationRecord, source_nodes: int, target_nodes: int
    ) -> SortedArcs:
        arcs = record["arcs"]
        offsets = self._array(f"{stem}.offsets", "<i8", target_nodes + 1)
        sources = self._array(f"{stem}.sources", index_type(source_nodes), arcs)
        weights = self._array(f"{stem}.weights", "<f8", arcs) if record["weight_column"] else None
        edges = self._array(f"{stem}.edges", index_type(record["rows"]), arcs)
        # The kernels do not check bounds, so one process on each machine checks them here.
        if ranks.local_rank() == 0:
            if offsets[0] != 0 or offsets[-1] != arcs or (offsets[1:] < offsets[:-1]).any():
                raise _damaged(self._folder, f"{stem}.offsets")
            # Viewed as unsigned, a negative number is too large, so one pass finds both faults.
            if sources.view(f"<u{sources.itemsize}").max(initial=0) >= source_nodes:
                raise _damaged(self._folder, f"{stem}.sources")
        return SortedArcs(offsets, sources, weights, edges)

    def _array(self, name: str, dtype: str, length: int) -> Any:
        path = self._path(name)
        if path.stat().st_size != length * np.dtype(dtype).itemsize:
            raise _damaged(self._folder, name)
        return np.memmap(path, dtype, "r") if length else np.empty(0, dtype)

    def _frame(self, name: str, rows: int) -> pl.DataFrame:
        import pyarrow as pa

        path = self._path(name)
        with parsing(path):
            stored = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
            stored.validate()
        frame = from_arrow(stored)
        if len(frame) != rows:
            raise _damaged(self._folder, name)
        return frame

    def _path(self, name: str) -> Path:
        path = self._folder / name
        listed = self.manifest["files"].get(name)
        if not listed or not path.is_file() or path.stat().st_size != listed["bytes"]:
            raise _damaged(self._folder, name)
        return path
