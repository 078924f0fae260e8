"""Turns the tables of one graph into a `Graph`, with the weights of its arcs."""

from typing import Any

import torch
from torch import Tensor

from vicinal.data.arcs import merged_arcs, stored_arcs
from vicinal.data.dataset import Dataset
from vicinal.features.columns import ColumnEncoders
from vicinal.features.relations import RelationEncoder, adjacency_of, mapped_adjacency
from vicinal.graph import Adjacency, Graph
from vicinal.graph.graph import ORDINARY, Relation, typed_graph
from vicinal.notes import Notes


def has_types(dataset: Dataset) -> bool:
    return list(dataset.edges) != [ORDINARY]


def graph_and_weights(dataset: Dataset) -> tuple[Graph, Any]:
    """Return the graph, and its weights or None. With types, the weights are a map by relation."""
    adjacencies = {}
    weights: dict[tuple[str, ...], Tensor] = {}
    for relation in dataset.edges:
        for name, (adjacency, values) in _directions(dataset, relation).items():
            adjacencies[name] = adjacency
            if values is not None:
                weights[tuple(name)] = torch.tensor(values, dtype=torch.float32)
    graph = typed_graph(dataset.sizes, adjacencies)
    return graph, (weights or None) if has_types(dataset) else weights.get(ORDINARY)


def _directions(dataset: Dataset, relation: Relation) -> dict[Relation, tuple[Adjacency, Any]]:
    """Return a relation's arcs and weights. With types, a one-way relation gets a reverse too."""
    has_reverse = has_types(dataset) and dataset.is_one_way(relation)
    reverse = RelationEncoder(relation, has_reverse, 1.0, ColumnEncoders([])).reverse
    sources = dataset.sizes[relation.source]
    destinations = dataset.sizes[relation.destination]

    stored = stored_arcs(dataset, relation, dataset.directed, Notes())
    if stored is not None:
        found = {relation: (mapped_adjacency(stored.forward, sources), stored.forward.weights)}
        if has_reverse and stored.reverse:
            found[reverse] = mapped_adjacency(stored.reverse, destinations), stored.reverse.weights
        return found

    arcs = merged_arcs(dataset, relation, dataset.directed, Notes())
    forward = adjacency_of(arcs.sources, arcs.destinations, (destinations, sources))
    found = {relation: (forward, arcs.weights)}
    if has_reverse:
        backward = adjacency_of(arcs.destinations, arcs.sources, (sources, destinations))
        found[reverse] = backward, arcs.weights
    return found
