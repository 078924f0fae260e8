"""From tables of any size to a folder that every command can map."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.api.fitting import label_names
from vicinal.errors import InputError, quoted
from vicinal.files import PathLike, check_folder, replacing_folder
from vicinal.notes import Notes
from vicinal.options import Layout, Meaning, refuse_unknown_columns, take
from vicinal.tables.assembling import read_network
from vicinal.tables.mapped import mapped_tables
from vicinal.tables.network import Network
from vicinal.tables.prepared import foreign_files, is_prepared
from vicinal.tables.reading import Source
from vicinal.tables.sources import entries
from vicinal.tables.table import Table, require_in_any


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
    from vicinal.tables.preparing import write_prepared

    refuse_unknown_columns(columns)
    meaning = take(Meaning, {"ignore": ignore, "directed": directed, "bipartite": bipartite})
    layout, notes, folder = take(Layout, columns), Notes(), Path(out)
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
    network = read_network(*tables, layout, notes, bipartite=meaning.bipartite, reserved=reserved)
    for name in reserved:
        require_in_any(network.tables, name, "--ignore" if name in meaning.ignore else "--label")
    is_directed = network.is_directed(meaning.directed, notes)
    with replacing_folder(folder) as draft:
        manifest = write_prepared(_without(network, meaning.ignore), is_directed, draft, notes)
    counts = {name: sum(each[name] for each in manifest["relations"]) for name in ("edges", "arcs")}
    size = sum(each["bytes"] for each in manifest["files"].values())
    return {"nodes": sum(network.sizes.values()), **counts, "bytes": size}


def _tables(given: Any, role: str, layout: Layout, notes: Notes) -> dict[Any, list[Table]]:
    sources: dict[Any, list[Source]] = {}
    for name, source in entries(given):
        if is_prepared(source):
            raise InputError(f"{source} is already prepared. Give it to the other commands.")
        sources.setdefault(name, []).append(source)
    return {
        name: mapped_tables(each, role, layout.encoding, notes) for name, each in sources.items()
    }


def _without(network: Network, ignored: Sequence[str]) -> Network:
    def cut(part: Any, *roles: str | None) -> Any:
        table = part.table
        kept = table.without(set(map(table.find, ignored)) - set(roles))
        return replace(part, table=table.with_frame(pl.DataFrame([table[name] for name in kept])))

    return Network(
        {name: cut(each, each.id_column or "id") for name, each in network.nodes.items()},
        {
            relation: cut(each, each.layout.source, each.layout.target, each.layout.weight)
            for relation, each in network.edges.items()
        },
    )
