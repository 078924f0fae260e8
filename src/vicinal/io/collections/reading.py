"""Reads whole graphs from any of their formats."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from vicinal.data.cells import as_text
from vicinal.data.collection import Collection, collect, no_attributes
from vicinal.data.dataset import Dataset
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.files import reading
from vicinal.io.collections.grouped import read_grouped
from vicinal.io.collections.tu import read_tu
from vicinal.io.formats.graph6 import GRAPH6_SUFFIXES, read_graph6
from vicinal.io.prepared.opening import open_prepared, prepared_folder
from vicinal.io.reading import Source, read_table, suffix_of, table_parts
from vicinal.notes import Notes
from vicinal.options import ColumnRoles

SDF_SUFFIXES = (".sdf", ".sd", ".mol")
_SMILES_COLUMNS = ["smiles", "canonical_smiles", "isomeric_smiles", "smile", "smi", "structure"]
_SAMPLED_CELLS = 20


def read_collections(
    graphs: Source | None,
    nodes: Source | None,
    edges: Source | None,
    layout: ColumnRoles,
    notes: Notes,
    *,
    directed: bool,
    of_graphs: list[str],
    known: Mapping[str, str | None] | None = None,
    rows: int | None = None,
) -> Iterator[Collection]:
    """One collection. With `rows`, molecules come that many at a time instead.

    `known` are the `smiles` or `graph_id` column that a model was trained with.
    """
    known = known or {}
    nodes, edges = (_only_table(each) for each in (nodes, edges))
    if folder := prepared_folder(nodes, edges):
        nodes, edges = _as_given(open_prepared(folder, layout, notes))
    if edges is not None:
        tables = {"graphs": graphs, "nodes": nodes, "edges": edges}
        read = {
            k: read_table(v, k, layout.encoding, notes) for k, v in tables.items() if v is not None
        }
        if any(table.find(known.get("graph_id")) for table in read.values()):
            layout = replace(layout, graph_id=layout.graph_id or known["graph_id"])
        yield read_grouped(
            read.get("graphs"), read.get("nodes"), read["edges"], layout, directed, of_graphs, notes
        )
    elif graphs is None or nodes is not None:
        raise InputError("Give --graphs, or --edges with a column that names each edge's graph.")
    elif suffix_of(graphs) == ".zip" or (
        isinstance(graphs, str | os.PathLike) and Path(graphs).is_dir()
    ):
        yield read_tu(Path(graphs), directed, notes)
    elif suffix_of(graphs) in GRAPH6_SUFFIXES:
        yield _graph6(Path(graphs))
    elif suffix_of(graphs) in SDF_SUFFIXES:
        yield from _sdf(Path(graphs), layout.encoding, rows)
    else:
        yield from _smiles(graphs, layout, known.get("smiles"), notes, rows)


def _as_given(dataset: Dataset) -> tuple[Table | None, Table]:
    """The tables that a folder was prepared from."""
    if len(dataset.nodes) + len(dataset.edges) > 2:
        raise InputError("Whole graphs take one table of nodes and one of edges, without types.")
    (nodes,) = dataset.nodes.values()
    (edges,) = dataset.edges.values()
    ends = {edges.roles.source: edges.sources, edges.roles.target: edges.targets}
    frame = edges.table.frame.with_columns(nodes.ids[k].alias(str(n)) for n, k in ends.items())
    return nodes.table if nodes.id_column else None, edges.table.with_frame(frame)


def _only_table(given: Source | None) -> Source | None:
    if isinstance(given, list) and len(given) > 1:
        raise InputError("Whole graphs take one table of nodes and one of edges.")
    return next(iter(given), None) if isinstance(given, list) else given


def _graph6(path: Path) -> Collection:
    graphs = read_graph6(path)
    sizes = np.array([nodes for nodes, _ in graphs], np.int64)
    starts = np.repeat(sizes.cumsum() - sizes, [len(edges) for _, edges in graphs])
    a, b = np.array([e for _, edges in graphs for e in edges], np.int64).reshape(-1, 2).T + starts
    table = Table(pl.DataFrame({"graph": range(1, len(graphs) + 1)}), str(path))
    owner = np.repeat(np.arange(len(sizes)), sizes)
    nothing = no_attributes(str(path))
    return collect(table, nothing, owner, nothing, (a, b), Notes(quiet=True), directed=False)


def _sdf(path: Path, encoding: str, rows: int | None) -> Iterator[Collection]:
    from vicinal.io.collections.chemistry import molecule_graphs
    from vicinal.io.collections.molecules import read_sdf, to_smiles

    with reading(str(path), encoding):
        records = read_sdf(path, encoding)
        done = 0
        while part := list(islice(records, rows)):
            molecules, fields = zip(*part, strict=True)
            frame = pl.DataFrame(fields, infer_schema_length=None)
            frame = frame.with_columns(smiles=pl.Series(map(to_smiles, molecules), dtype=pl.String))
            yield molecule_graphs(Table(frame, str(path), True, done), "smiles", molecules)
            done += len(part)
    if done == 0:
        raise InputError(f"{path} is empty.")


def _smiles(
    source: Source, layout: ColumnRoles, known: str | None, notes: Notes, rows: int | None
) -> Iterator[Collection]:
    from vicinal.io.collections.chemistry import molecule_graphs
    from vicinal.io.collections.molecules import from_smiles

    if isinstance(source, list | tuple | pl.Series):
        source = pl.DataFrame({layout.smiles or "smiles": pl.Series(source, strict=False)})
    column = None
    for table in table_parts(source, "graphs", layout.encoding, notes, rows, _is_molecule):
        if column is None:
            column = _smiles_column(table, layout.smiles or table.find(known))
            notes.say(f"{table.name}: SMILES are in {column!r}.")
        yield molecule_graphs(table, column, map(from_smiles, as_text(table[column])))


def _is_molecule(cell: str | None) -> bool:
    from vicinal.io.collections.molecules import from_smiles

    # A single letter is more likely a column's name than methane or water.
    return len(cell or "") > 1 and not isinstance(from_smiles(cell), str)


def _smiles_column(table: Table, stated: str | None) -> str:
    if stated:
        return table.require(stated, "--smiles")
    if usual := table.find(*_SMILES_COLUMNS):
        return usual

    def holds_molecules(name: str) -> bool:
        cells = table[name].drop_nulls()[:_SAMPLED_CELLS]
        return cells.dtype == pl.String and sum(map(_is_molecule, cells)) > len(cells) / 2

    if len(found := list(filter(holds_molecules, table.columns))) != 1:
        which = (
            f"could be any of {quoted(found)}" if found else f"is none of {quoted(table.columns)}"
        )
        raise InputError(f"{table.name}: name the column of SMILES with --smiles. It {which}.")
    return found[0]
