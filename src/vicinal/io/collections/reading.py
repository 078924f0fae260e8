"""This module reads a collection of whole graphs, from any of the supported formats."""

from collections.abc import Iterator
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
from vicinal.files import is_path, reading
from vicinal.forks import check_polars_threads
from vicinal.io.collections.grouped import read_grouped
from vicinal.io.collections.in_memory import DescribedCollection, graph_objects, selected_graphs
from vicinal.io.collections.objects import read_objects
from vicinal.io.collections.tu import read_tu
from vicinal.io.formats.graph6 import GRAPH6_SUFFIXES, read_graph6
from vicinal.io.formats.objects import is_graph_object
from vicinal.io.frames import column_frame, is_column
from vicinal.io.graphs.roles import warn_of_unused_roles
from vicinal.io.graphs.sources import may_be_text
from vicinal.io.prepared.opening import open_prepared, prepared_folder
from vicinal.io.reading import Source, read_table, suffix_of, table_parts
from vicinal.notes import Notes, count
from vicinal.options import ColumnRoles, no_effect

SDF_SUFFIXES = (".sdf", ".sd", ".mol")
_SMILES_COLUMNS = ["smiles", "canonical_smiles", "isomeric_smiles", "smile", "smi", "structure"]
_SAMPLED_CELLS = 20


def read_collections(
    graphs: Source | None,
    nodes: Source | None,
    edges: Source | None,
    stated: ColumnRoles,
    notes: Notes,
    *,
    directed: bool | None,
    of_graphs: list[str],
    known: ColumnRoles | None = None,
    rows: int | None = None,
    ignored: tuple[str, ...] = (),
) -> Iterator[Collection]:
    """Yield one collection or, if `rows` is given, molecules in collections of that many.

    `known` has the columns that a model was trained with. `directed` is None unless the user or
    the model has settled it.
    """
    check_polars_threads()
    is_fitting = known is None
    known = known or ColumnRoles()
    nodes = _only_table(nodes)
    edges = _only_table(edges)

    def take_only(*roles: str, has_direction: bool = False) -> None:
        used = [role for role in roles if role != "encoding" or has_text]
        warn_of_unused_roles(stated, used, "on these graphs", notes)
        if directed and not has_direction and is_fitting:
            notes.warn(no_effect("directed", "on these graphs"))

    has_text = any(map(may_be_text, [graphs, nodes, edges]))
    folder = prepared_folder(nodes, edges)
    if folder is not None:
        nodes, edges = _original_tables(open_prepared(folder, stated, notes))
    if edges is not None:
        of_nodes = [] if nodes is None else ["id"]
        take_only(
            "source", "target", "weight", "graph_id", "encoding", *of_nodes, has_direction=True
        )
        sources = {"graphs": graphs, "nodes": nodes, "edges": edges}
        tables = {
            role: read_table(source, role, stated.encoding, notes)
            for role, source in sources.items()
            if source is not None
        }
        if any(table.find(known.graph_id) for table in tables.values()):
            stated = replace(stated, graph_id=stated.graph_id or known.graph_id)
        yield read_grouped(
            tables.get("graphs"),
            tables.get("nodes"),
            tables["edges"],
            stated,
            bool(directed),
            of_graphs,
            notes,
        )
    elif graphs is None or nodes is not None:
        raise InputError("Give --graphs, or --edges with a column that names each edge's graph.")
    elif (selected := selected_graphs(graphs)) is not None:
        take_only(has_direction=selected.molecules is None)
        _check_selected(selected, directed, known.smiles)
        yield selected
    elif (objects := graph_objects(graphs)) is not None:
        take_only("weight", has_direction=True)
        yield read_objects(objects, stated, directed, of_graphs, notes, ignored)
    elif is_graph_object(graphs):
        raise InputError("`graphs` takes a list of graphs. Give a single one as [graph].")
    elif suffix_of(graphs) == ".zip" or (is_path(graphs) and Path(graphs).is_dir()):
        take_only(has_direction=True)
        yield read_tu(Path(graphs), bool(directed), notes)
    elif suffix_of(graphs) in GRAPH6_SUFFIXES:
        take_only()
        yield _from_graph6(Path(graphs))
    elif suffix_of(graphs) in SDF_SUFFIXES:
        take_only("encoding")
        _require_as_many(known.smiles, 1)
        yield from _from_sdf(Path(graphs), stated.encoding, rows)
    else:
        take_only("smiles", "encoding")
        yield from _from_smiles_table(graphs, stated, known.smiles, notes, rows)


def _check_selected(
    graphs: DescribedCollection, directed: bool | None, known_smiles: tuple[str, ...]
) -> None:
    """Refuse a data set that was read in another way than the job or the model needs."""
    if len(graphs) == 0:
        raise InputError("The data set is empty.")
    if graphs.molecules is None:
        if directed not in (None, graphs.directed):
            raise InputError(
                f"The data set was read with directed={graphs.directed}. "
                f"Read it again with directed={directed}."
            )
        return
    columns = graphs.molecules.column_names
    _require_as_many(known_smiles, len(columns))
    if set(columns) == set(known_smiles) and tuple(columns) != known_smiles:
        raise InputError(f"Read the data set with smiles={list(known_smiles)}, in that order.")


def _original_tables(dataset: Dataset) -> tuple[Table | None, Table]:
    """Return the node and edge tables that a folder was prepared from."""
    if len(dataset.nodes) + len(dataset.edges) > 2:
        raise InputError("Whole graphs take one table of nodes and one of edges, without types.")
    (nodes,) = dataset.nodes.values()
    (edges,) = dataset.edges.values()
    frame = edges.table.frame.with_columns(
        nodes.ids[edges.sources].alias(str(edges.roles.source)),
        nodes.ids[edges.targets].alias(str(edges.roles.target)),
    )
    node_table = nodes.table if nodes.id_column else None
    return node_table, edges.table.with_frame(frame)


def _only_table(given: Source | None) -> Source | None:
    if not isinstance(given, list) or any(isinstance(row, tuple) for row in given[:1]):
        return given
    if len(given) > 1:
        raise InputError("Whole graphs take one table of nodes and one of edges.")
    return given[0] if given else None


def _from_graph6(path: Path) -> Collection:
    graphs = read_graph6(path)
    sizes = np.array([nodes for nodes, _ in graphs], np.int64)
    edge_counts = [len(edges) for _, edges in graphs]
    pairs = np.array([edge for _, edges in graphs for edge in edges], np.int64).reshape(-1, 2)
    # Each graph numbers its nodes from 0, but a collection numbers them all together.
    first_nodes = sizes.cumsum() - sizes
    sources, targets = pairs.T + np.repeat(first_nodes, edge_counts)
    return collect(
        table=Table(pl.DataFrame({"graph": range(1, len(graphs) + 1)}), str(path)),
        nodes=no_attributes(str(path)),
        graph_of_node=np.repeat(np.arange(len(sizes)), sizes),
        edges=no_attributes(str(path)),
        ends=(sources, targets),
        notes=Notes(quiet=True),
        directed=False,
    )


def _from_sdf(path: Path, encoding: str, rows: int | None) -> Iterator[Collection]:
    from vicinal.io.collections.chemistry import molecule_graphs
    from vicinal.io.collections.molecules import read_sdf, to_smiles

    with reading(str(path), encoding):
        records = read_sdf(path, encoding)
        rows_read = 0
        while part := list(islice(records, rows)):
            molecules, fields = zip(*part, strict=True)
            frame = pl.DataFrame(fields, infer_schema_length=None)
            frame = frame.with_columns(smiles=pl.Series(map(to_smiles, molecules), dtype=pl.String))
            table = Table(frame, str(path), is_text=True, rows_before=rows_read)
            yield molecule_graphs(table, ["smiles"], zip(molecules))
            rows_read += len(part)
    if rows_read == 0:
        raise InputError(f"{path} is empty.")


def _from_smiles_table(
    source: Source, stated: ColumnRoles, known: tuple[str, ...], notes: Notes, rows: int | None
) -> Iterator[Collection]:
    from vicinal.io.collections.chemistry import molecule_graphs
    from vicinal.io.collections.molecules import from_smiles

    if is_column(source):
        _require_as_many(known or stated.smiles, 1)
        source = column_frame(source, stated.smiles[0] if stated.smiles else "smiles")
    columns: list[str] = []
    for table in table_parts(source, "graphs", stated.encoding, notes, rows, _is_molecule):
        if not columns:
            columns = _smiles_columns(table, stated.smiles, known)
            notes.say(f"{table.name}: SMILES are in {quoted(columns)}.")
        by_column = [map(from_smiles, as_text(table[column])) for column in columns]
        yield molecule_graphs(table, columns, zip(*by_column, strict=True))


def _smiles_columns(table: Table, stated: tuple[str, ...], known: tuple[str, ...]) -> list[str]:
    if stated:
        columns = list(dict.fromkeys(table.require(name, "--smiles") for name in stated))
        _require_as_many(known, len(columns))
        as_trained = list(map(table.find, known))
        return table.find_all(known) if set(as_trained) == set(columns) else columns
    if len(known) > 1:
        return [table.require(name, "the model was trained on it") for name in known]
    return [table.find(*known) or _smiles_column(table)]


def _require_as_many(known: tuple[str, ...], given: int) -> None:
    if known and len(known) != given:
        raise InputError(
            f"The model takes {count(len(known), 'molecule')} in each row ({quoted(known)}), but "
            f"is given {given}. Give a table, with --smiles for each in that order."
        )


def _is_molecule(cell: str | None) -> bool:
    from vicinal.io.collections.molecules import from_smiles

    # A single letter is more likely a column's name than methane or water.
    return len(cell or "") > 1 and not isinstance(from_smiles(cell), str)


def _smiles_column(table: Table) -> str:
    """Return a column with a usual name, or the one that holds molecules."""
    usual = table.find(*_SMILES_COLUMNS)
    if usual:
        return usual

    def holds_molecules(name: str) -> bool:
        cells = table[name].drop_nulls()[:_SAMPLED_CELLS]
        return cells.dtype == pl.String and sum(map(_is_molecule, cells)) > len(cells) / 2

    found = [name for name in table.columns if holds_molecules(name)]
    if len(found) == 1:
        return found[0]
    if found:
        reason = f"It could be any of {quoted(found)}. To use several, repeat it."
    else:
        reason = f"It is none of {quoted(table.columns)}."
    raise InputError(f"{table.name}: name the column of SMILES with --smiles. {reason}")
