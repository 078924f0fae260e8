"""Explains a molecule by its atoms, and any other whole graph by its edges."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from vicinal.data.collection import Collection
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.explaining.occlusion import Measure, Part, Reasons, effects
from vicinal.features.encoders import Category
from vicinal.notes import Notes, count
from vicinal.tasks.graph import graph_names
from vicinal.tasks.graph_model import GraphModel
from vicinal.tasks.job import Query

_TRIALS = 200

Effect = Callable[[Collection], float]


def explain_graph(model: GraphModel, query: Query, row: int, label: str | None) -> Reasons:
    graph = _one_graph(model, query, row)
    quiet = query._replace(notes=Notes(quiet=True))
    measure = Measure(model.blend.targets, label, model.outputs(graph, query))

    def effect(changed: Collection) -> float:
        return measure.effect(model.outputs(changed, quiet))

    reasons = measure.reasons(graph_names(graph, np.array([0]))[0] if graph.key else f"row {row}")
    columns = [{"name": name, "effect": effect(each)} for name, each in _neutralised(model, graph)]
    reasons.columns = _largest_first(columns)
    if graph.molecules:
        reasons.atoms = _largest_first(_atoms(graph, effect))
    else:
        reasons.edges = _edges(graph, effect)
    return reasons


def _one_graph(model: GraphModel, query: Query, row: int) -> Collection:
    before = 0
    for graphs, _ in model.read(query):
        if 0 <= (k := row - before) < len(graphs):
            if graphs.molecules is None:
                return graphs.only(k)
            if problem := graphs.molecules.problems[k]:
                raise InputError(f"Row {row} cannot be read: {problem}.")
            table = graphs.table.with_frame(graphs.table.frame.slice(k, 1))
            return _molecule(table, str(graphs.key), graphs.molecules.smiles[k])
        before += len(graphs)
    raise InputError(
        f"There is no row {row}: rows count from 0, and there are {count(before, 'graph')}."
    )


def _molecule(table: Table, key: str, smiles: str) -> Collection:
    from vicinal.io.collections.chemistry import molecule_graphs
    from vicinal.io.collections.molecules import from_smiles

    table = table.with_frame(table.frame.with_columns(pl.lit(smiles).alias(key)))
    return molecule_graphs(table, key, [from_smiles(smiles)])


def _atoms(graph: Collection, effect: Effect) -> list[Part]:
    """Each becomes an atom of no element, which every descriptor and fingerprint notices."""
    from vicinal.io.collections.molecules import with_each_atom_unknown

    assert graph.molecules is not None
    atoms = []
    for index, (element, smiles) in enumerate(with_each_atom_unknown(graph.molecules.smiles[0])):
        changed = _molecule(graph.table, str(graph.key), smiles)
        if changed.is_readable()[0]:
            atoms.append({"name": f"{element}{index}", "index": index, "effect": effect(changed)})
    return atoms


def _edges(graph: Collection, effect: Effect) -> list[Part]:
    u = graph.sources
    v = graph.destinations
    twins = np.minimum(u, v) * graph.sizes[0] + np.maximum(u, v)
    _, first, edge = np.unique(twins, return_index=True, return_inverse=True)
    names = list(map(str, range(graph.sizes[0]))) if graph.node_names is None else graph.node_names
    found = effects(len(first), lambda gone: effect(graph.arcs(~np.isin(edge, gone))), _TRIALS)
    return [
        {"source": names[int(u[first[k]])], "target": names[int(v[first[k]])], "effect": size}
        for k, size in found.items()
    ]


def _neutralised(model: GraphModel, graph: Collection) -> Iterator[tuple[str, Collection]]:
    """The graph with one column at its mean or commonest value, for each that a member takes."""

    def each(kind: str, table: Table) -> Iterator[tuple[str, Table]]:
        usual: dict[str | None, str | None] = {}
        for columns in (getattr(member.encoder, kind) for member in model.blend):
            usual |= dict.fromkeys(map(table.find, columns.columns))
            categories = (e for e in columns.encoders if isinstance(e, Category))
            usual |= {table.find(e.column): e.values[0] for e in categories if e.values}
        for name in list(filter(None, usual))[:_TRIALS]:
            column = pl.repeat(usual[name], len(table), dtype=pl.String, eager=True).alias(name)
            yield name, table.with_frame(table.frame.with_columns(column))

    of_nodes, of_edges = ("atoms'", "bonds'") if graph.molecules else ("nodes'", "edges'")
    yield from ((f"{of_nodes} {n}", replace(graph, nodes=t)) for n, t in each("nodes", graph.nodes))
    yield from ((f"{of_edges} {n}", replace(graph, edges=t)) for n, t in each("edges", graph.edges))
    yield from ((name, replace(graph, table=t)) for name, t in each("features", graph.table))
    if molecules := graph.molecules:
        for name, table in each("descriptors", molecules.descriptors):
            yield name, replace(graph, molecules=molecules._replace(descriptors=table))


def _largest_first(parts: list[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: -abs(part["effect"]))
