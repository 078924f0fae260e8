"""Explains a molecule by its atoms, and any other whole graph by its edges."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from vicinal.data.collection import PLACE, Collection, Molecules
from vicinal.data.pairs import pair_ids
from vicinal.data.table import Table
from vicinal.estimators import Ensemble
from vicinal.explaining.occlusion import (
    Part,
    Prediction,
    Reasons,
    effects,
    find_reasons,
    largest_first,
)
from vicinal.features.collection_encoder import CollectionEncoder
from vicinal.features.encoded import EncodedGraphs
from vicinal.features.encoders import Category

Effect: TypeAlias = Callable[[Collection], float]

_TRIALS = 200


@find_reasons.register
def _explain_graph(data: EncodedGraphs, prediction: Prediction) -> Reasons:
    """The data holds only the one graph."""
    graph = data.graphs

    def effect(changed: Collection) -> float:
        return prediction.fall(EncodedGraphs(changed))

    name = graph.names(np.array([0]))[0] if graph.key else f"row {graph.table.rows_before}"
    reasons = prediction.reasons(name)
    changes = _with_each_column_typical(prediction.ensemble, graph)
    reasons.columns = largest_first([{"name": n, "effect": effect(each)} for n, each in changes])
    if graph.molecules:
        reasons.atoms = largest_first(_atoms(graph, graph.molecules, effect))
    else:
        reasons.edges = _edges(graph, effect)
    return reasons


def _atoms(graph: Collection, molecules: Molecules, effect: Effect) -> list[Part]:
    """Each becomes an atom of no element, which every descriptor and fingerprint notices."""
    from vicinal.io.collections.chemistry import molecule_graphs
    from vicinal.io.collections.molecules import from_smiles, with_each_atom_unknown

    columns = molecules.column_names
    changes = (
        (column.name, *change)
        for column in molecules.columns
        for change in with_each_atom_unknown(column[0])
    )
    atoms = []
    for index, (column, element, changed_smiles) in enumerate(changes):
        table = _with_column(graph.table, column, changed_smiles)
        row = [from_smiles(table[name][0]) for name in columns]
        changed = molecule_graphs(table, columns, [row])
        if changed.is_readable()[0]:
            atoms.append({"name": f"{element}{index}", "index": index, "effect": effect(changed)})
    return atoms


def _edges(graph: Collection, effect: Effect) -> list[Part]:
    nodes = int(graph.sizes[0])
    ends = np.stack([graph.sources, graph.destinations])
    _, first_arc, edge_of_arc = np.unique(
        pair_ids(ends, nodes), return_index=True, return_inverse=True
    )
    names = list(map(str, range(nodes))) if graph.node_names is None else graph.node_names

    def without(edges: np.ndarray) -> float:
        return effect(graph.with_arcs(~np.isin(edge_of_arc, edges)))

    parts = []
    for edge, size in effects(len(first_arc), without, _TRIALS).items():
        source, target = ends[:, first_arc[edge]].tolist()
        parts.append({"source": names[source], "target": names[target], "effect": size})
    return parts


def _with_each_column_typical(
    ensemble: Ensemble, graph: Collection
) -> Iterator[tuple[str, Collection]]:
    """Yield the graph with one column at its mean or its commonest value, for each that is used."""
    encoders = [member.estimator.encoder for member in ensemble.members]
    encoders = [each for each in encoders if isinstance(each, CollectionEncoder)]

    def changed_tables(role: str, table: Table) -> Iterator[tuple[str, Table]]:
        typical: dict[str | None, str | None] = {}  # A blank number is filled with the mean.
        for columns in (getattr(encoder, role) for encoder in encoders):
            typical |= dict.fromkeys(map(table.find, columns.columns))
            categories = (each for each in columns.encoders if isinstance(each, Category))
            typical |= {
                table.find(each.column): each.values[0] for each in categories if each.values
            }
        for name in list(filter(None, typical))[:_TRIALS]:
            yield name, _with_column(table, name, typical[name])

    of_nodes = "atoms'" if graph.molecules else "nodes'"
    of_edges = "bonds'" if graph.molecules else "edges'"
    for name, table in changed_tables("nodes", graph.nodes):
        if not (graph.molecules and name == PLACE):  # Which molecule an atom is in is no reason.
            yield f"{of_nodes} {name}", replace(graph, nodes=table)
    for name, table in changed_tables("edges", graph.edges):
        yield f"{of_edges} {name}", replace(graph, edges=table)
    for name, table in changed_tables("features", graph.table):
        yield name, replace(graph, table=table)
    if molecules := graph.molecules:
        for name, table in changed_tables("descriptors", molecules.descriptors):
            yield name, replace(graph, molecules=molecules._replace(descriptors=table))


def _with_column(table: Table, name: str, value: str | None) -> Table:
    column = pl.repeat(value, len(table), dtype=pl.String, eager=True).alias(name)
    return table.with_frame(table.frame.with_columns(column))
