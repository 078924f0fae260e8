"""From tables of any size to a folder that every command can map."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.api.fitting import label_names
from vicinal.data.dataset import Dataset
from vicinal.data.table import Table, require_in_any
from vicinal.errors import InputError, quoted
from vicinal.files import PathLike, check_folder, replacing_folder
from vicinal.io.graphs.assembling import read_dataset
from vicinal.io.graphs.sources import entries
from vicinal.io.mapped import mapped_tables
from vicinal.io.prepared.opening import foreign_files, is_prepared
from vicinal.io.reading import Source
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, DataOptions, refuse_unknown_columns, take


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
    """Write a folder to give as `edges` in place of the tables, which need not fit in memory.

    A table may be a list of files, a folder of them, or a pattern such as "edges/*.csv". `ignore`d
    columns are left out, and a `label` is never taken for the weights. `columns` are as in
    `Predictor`. Returns the counts of `nodes`, `edges`, `arcs` and `bytes`.
    """
    from vicinal.io.prepared.writing import write_prepared

    refuse_unknown_columns(columns)
    meaning = take(DataOptions, {"ignore": ignore, "directed": directed, "bipartite": bipartite})
    layout = take(ColumnRoles, columns)
    notes = Notes()
    folder = Path(out)
    check_folder(folder)
    if found := foreign_files(folder):
        raise InputError(
            f"{folder} holds other files: {quoted(found)}. Give a new folder as --out."
        )
    tables = _tables(nodes, "nodes", layout, notes), _tables(edges, "edges", layout, notes)
    for first, *others in tables[1].values():
        for other in others:
            raise InputError(
                f"{first.name} has the columns {quoted(first.columns)}, but {other.name} has "
                f"{quoted(other.columns)}. Give each file the same header."
            )
    reserved = [*label_names(label), *meaning.ignore]
    dataset = read_dataset(*tables, layout, notes, bipartite=meaning.bipartite, reserved=reserved)
    for name in reserved:
        require_in_any(dataset.tables, name, "--ignore" if name in meaning.ignore else "--label")
    is_directed = dataset.is_directed(meaning.directed, notes)
    with replacing_folder(folder) as draft:
        manifest = write_prepared(_without(dataset, meaning.ignore), is_directed, draft, notes)
    counts = {name: sum(each[name] for each in manifest["relations"]) for name in ("edges", "arcs")}
    size = sum(each["bytes"] for each in manifest["files"].values())
    return {"nodes": sum(dataset.sizes.values()), **counts, "bytes": size}


def _tables(given: Any, role: str, layout: ColumnRoles, notes: Notes) -> dict[Any, list[Table]]:
    sources: dict[Any, list[Source]] = {}
    for name, source in entries(given):
        if is_prepared(source):
            raise InputError(f"{source} is already prepared. Give it to the other commands.")
        sources.setdefault(name, []).append(source)
    return {
        name: mapped_tables(each, role, layout.encoding, notes) for name, each in sources.items()
    }


def _without(dataset: Dataset, ignored: Sequence[str]) -> Dataset:
    def cut(part: Any, *roles: str | None) -> Any:
        table = part.table
        kept = table.without(set(map(table.find, ignored)) - set(roles))
        return replace(part, table=table.with_frame(pl.DataFrame([table[name] for name in kept])))

    return Dataset(
        {name: cut(each, each.id_column or "id") for name, each in dataset.nodes.items()},
        {
            relation: cut(each, each.roles.source, each.roles.target, each.roles.weight)
            for relation, each in dataset.edges.items()
        },
    )
