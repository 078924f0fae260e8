"""Chooses what is compared between training and new tables, for one graph and for many."""

import polars as pl

from vicinal.data.clock import table_key, tables_by_key
from vicinal.data.collection import Collection
from vicinal.data.dataset import Dataset
from vicinal.data.profile import ColumnKinds, Degree, Observed, Profile
from vicinal.data.table import Table
from vicinal.estimators import Ensemble
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoders import Category, Numbers
from vicinal.tasks.table_encoder import TableEncoder

_SIZE = "number of nodes"


def observed_graph(dataset: Dataset) -> Observed:
    degrees = {}
    for relation, edges in dataset.edges.items():
        nodes = sum(dataset.sizes[name] for name in {relation.source, relation.destination})
        degrees[table_key(relation)] = Degree(edges.table.name, len(edges), nodes)
    node_keys = {name: nodes.keys for name, nodes in dataset.nodes.items()}
    return Observed(tables_by_key(dataset), node_keys, degrees)


def profile_of_graph(observed: Observed, encoder: TableEncoder, ensemble: Ensemble) -> Profile:
    kinds = _kinds(encoder.columns_by_table(ensemble), observed)
    for relation, roles in encoder.schema.edges.items():
        numbers = kinds[table_key(relation)].numbers
        if roles.weight and roles.weight not in numbers:
            numbers.append(roles.weight)
    return Profile.fit(observed, kinds)


def observed_graphs(graphs: Collection) -> Observed:
    name = graphs.table.name
    sizes = graphs.sizes[graphs.is_readable()]
    tables = {
        "graphs": graphs.table,
        "nodes": graphs.nodes,
        "edges": graphs.edges,
        "sizes": Table(pl.DataFrame({_SIZE: sizes}), name),
    }
    degree = Degree(name, len(graphs.sources) // 2, int(sizes.sum()))
    return Observed(tables, degrees={"edges": degree}, groups=len(sizes))


def profile_of_graphs(graphs: Collection, ensemble: Ensemble) -> Profile:
    observed = observed_graphs(graphs)
    kinds = _kinds(ensemble.columns_by_table, observed)
    return Profile.fit(observed, kinds | {"sizes": ColumnKinds([_SIZE], [])})


def _kinds(columns: dict[str, ColumnEncoders], observed: Observed) -> dict[str, ColumnKinds]:
    def of_kind(table: str, kind: str) -> list[str]:
        names = (n for each in columns[table].encoders if each.kind == kind for n in each.columns)
        return list(dict.fromkeys(filter(None, map(observed.tables[table].find, names))))

    return {
        table: ColumnKinds(of_kind(table, Numbers.kind), of_kind(table, Category.kind))
        for table in columns
        if table in observed.tables
    }
