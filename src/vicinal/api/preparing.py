"""`prepare` turns tables of any size into a folder that every command can memory-map."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from vicinal.data.dataset import Dataset, EdgeSet
from vicinal.data.nodes import NodeSet
from vicinal.data.table import Table, require_in_any
from vicinal.errors import InputError, quoted
from vicinal.files import PathLike
from vicinal.io.graphs.assembling import read_dataset
from vicinal.io.graphs.sources import entries
from vicinal.io.mapped import mapped_tables
from vicinal.io.prepared.opening import foreign_files, is_prepared
from vicinal.io.reading import Source
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, DataOptions, refuse_unknown_columns, take
from vicinal.replacing import check_folder, replacing_folder
from vicinal.settings import label_names

_Rows = TypeVar("_Rows", NodeSet, EdgeSet)


def prepare(
    *,
    edges: Source,
    out: PathLike,
    nodes: Source | None = None,
    directed: bool | None = None,
    bipartite: bool = False,
    label: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    **columns: str | None,
) -> dict[str, int]:
    """Convert tables of any size into a graph that is stored on disk.

    The tables need not fit in memory. Give the folder to the other functions as their `edges`.

    Args:
        edges: The table of edges: a file, a list or a folder of files, or a pattern such as
            `"edges/*.csv"`. A graph with types takes a table for each relation, as in `fit`.
        out: The folder to write.
        nodes: The table of nodes, in any form that `edges` takes.
        directed: Whether edges run from source to target only. By default they run both ways,
            unless the file says otherwise.
        bipartite: Whether sources and targets are different things, such as users and films.
        label: The column or columns to predict later, which are never taken for edge weights.
        ignore: The column or columns to leave out.
        **columns: The names of the columns `id`, `source`, `target` and `weight`, and the
            `encoding` of text files.

    Returns:
        The numbers of `nodes`, `edges`, `arcs` and `bytes` that were written.
    """
    from vicinal.io.prepared.writing import write_prepared

    refuse_unknown_columns(columns)
    options = take(DataOptions, {"ignore": ignore, "directed": directed, "bipartite": bipartite})
    stated = take(ColumnRoles, columns)
    notes = Notes()
    folder = Path(out)
    check_folder(folder)
    other_files = foreign_files(folder)
    if other_files:
        raise InputError(
            f"{folder} holds other files: {quoted(other_files)}. Give a new folder as --out."
        )

    node_tables = _map_tables(nodes, "nodes", stated.encoding, notes)
    edge_tables = _map_tables(edges, "edges", stated.encoding, notes)
    for tables in edge_tables.values():
        _check_one_header(tables)
    reserved = [*label_names(label), *options.ignore]
    dataset = read_dataset(
        node_tables, edge_tables, stated, notes, bipartite=bipartite or None, reserved=reserved
    )
    for name in reserved:
        require_in_any(dataset.tables, name, "--ignore" if name in options.ignore else "--label")
    is_directed = dataset.is_directed(options.directed, notes)

    with replacing_folder(folder) as draft:
        kept = _without_ignored(dataset, options.ignore)
        manifest = write_prepared(kept, is_directed, draft, notes)
    return {
        "nodes": sum(dataset.sizes.values()),
        "edges": sum(relation["edges"] for relation in manifest["relations"]),
        "arcs": sum(relation["arcs"] for relation in manifest["relations"]),
        "bytes": sum(file["bytes"] for file in manifest["files"].values()),
    }


def _map_tables(given: Any, role: str, encoding: str, notes: Notes) -> dict[Any, list[Table]]:
    """Read the tables of each node type or relation, with one table for each set of columns."""
    sources_by_name: dict[Any, list[Source]] = {}
    for name, source in entries(given):
        if is_prepared(source):
            raise InputError(f"{source} is already prepared. Give it to the other commands.")
        sources_by_name.setdefault(name, []).append(source)
    return {
        name: mapped_tables(sources, role, encoding, notes)
        for name, sources in sources_by_name.items()
    }


def _check_one_header(tables: list[Table]) -> None:
    """Refuse the files of one relation if their columns differ, and so gave several tables."""
    if len(tables) > 1:
        first, second = tables[:2]
        raise InputError(
            f"{first.name} has the columns {quoted(first.columns)}, but {second.name} has "
            f"{quoted(second.columns)}. Give each file the same header."
        )


def _without_ignored(dataset: Dataset, ignored: Sequence[str]) -> Dataset:
    """Drop the ignored columns, except those that hold ids, edge ends or weights."""

    def drop(rows: _Rows, needed: set[str | None]) -> _Rows:
        dropped = set(rows.table.find_all(ignored)) - needed
        return replace(rows, table=rows.table.drop(dropped))

    node_sets = {
        name: drop(nodes, {nodes.id_column or "id"}) for name, nodes in dataset.nodes.items()
    }
    edge_sets = {
        relation: drop(edges, {edges.roles.source, edges.roles.target, edges.roles.weight})
        for relation, edges in dataset.edges.items()
    }
    return Dataset(node_sets, edge_sets)
