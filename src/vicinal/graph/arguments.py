"""Turns the `graph` argument of a layer or op, in any accepted form, into an adjacency."""

from typing import TypeAlias

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph.adjacency import Adjacency
from vicinal.graph.block import Block
from vicinal.graph.caching import TensorCache
from vicinal.graph.edge_list import EdgeList
from vicinal.graph.graph import (
    Graph,
    graph_sizes,
    not_a_graph,
    only_adjacency,
    plain_tensor,
    split_edge_index,
)
from vicinal.graph.tracing import is_traced, untraceable

# A tensor is a [2, edges] list of arcs, or a sparse matrix whose rows are destinations.
GraphLike: TypeAlias = Graph | Block | Adjacency | Tensor

_adjacencies = TensorCache()


def resolve(
    graph: GraphLike,
    num_sources: int | None = None,
    num_destinations: int | None = None,
    edge_weight: Tensor | None = None,
) -> tuple[Adjacency, Tensor | None]:
    """The arcs and their weights, checked against the row counts of the features.

    A bare edge list is square unless `num_destinations` says otherwise. Under tracing, the arcs are
    an `EdgeList`.
    """
    is_tracing = is_traced()
    if isinstance(graph, Graph | Block):
        adjacency = only_adjacency(graph)
    elif isinstance(graph, Adjacency):
        adjacency = graph
    elif not isinstance(graph, Tensor):
        raise not_a_graph(graph, "The graph must be a vicinal.Graph or a tensor")
    elif is_tracing:
        adjacency = _traced_list(graph, num_sources, num_destinations)
    elif graph.layout == torch.strided:
        size = num_sources, num_sources if num_destinations is None else num_destinations
        adjacency = _adjacencies.get(plain_tensor(graph), size, lambda: _from_list(graph, *size))
    else:
        adjacency, values = from_sparse_tensor(graph)
        if edge_weight is not None:
            raise InputError("A sparse adjacency holds its own weights; omit edge_weight.")
        edge_weight = values
    if is_tracing:
        adjacency = EdgeList.of(adjacency)

    for rows, nodes in (num_sources, adjacency.shape[1]), (num_destinations, adjacency.shape[0]):
        if rows is not None and rows != nodes:
            raise InputError(f"The features have {rows} rows, but the graph has {nodes} nodes.")
    if edge_weight is not None:
        check_per_arc("edge_weight", edge_weight, adjacency)
    return adjacency, edge_weight


def sizes_of(graph: GraphLike, adjacency: Adjacency) -> Tensor:
    """The number of nodes in each graph of the batch. Only a `Graph` can be more than one."""
    if isinstance(graph, Graph):
        return graph_sizes(graph)
    return torch.full((1,), adjacency.num_sources, dtype=torch.long)


def from_sparse_tensor(matrix: Tensor) -> tuple[Adjacency, Tensor]:
    """The pattern and values of a sparse PyTorch matrix."""
    if matrix.ndim != 2 or matrix.dense_dim():
        raise InputError(f"A sparse tensor must be a matrix, not of shape {list(matrix.shape)}.")

    def convert() -> tuple[Adjacency, Tensor]:
        entries = matrix.to_sparse_coo()
        rows, columns = entries.detach()._indices()
        shape = matrix.shape[0], matrix.shape[1]
        adjacency = Adjacency.checked(columns, rows, shape)
        if not entries.is_coalesced():  # only once the indices are known to be in range
            entries = entries.coalesce()
            rows, columns = entries.indices()
            adjacency = Adjacency.checked(columns, rows, shape)
        return adjacency, entries.values().clone()

    return convert() if matrix.requires_grad else _adjacencies.get(matrix, "sparse", convert)


def check_per_arc(name: str, values: Tensor, adjacency: Adjacency) -> None:
    if values.ndim == 0 or values.shape[0] != adjacency.num_arcs:
        raise InputError(
            f"{name} has shape {list(values.shape)}, but the graph has {adjacency.num_arcs} edges."
        )
    check_device(name, values, adjacency)


def check_device(name: str, tensor: Tensor, adjacency: Adjacency) -> None:
    if tensor.device != adjacency.device:
        raise InputError(f"{name} is on {tensor.device}, but the graph is on {adjacency.device}.")


def _traced_list(edge_index: Tensor, sources: int | None, destinations: int | None) -> EdgeList:
    if edge_index.layout != torch.strided:
        raise untraceable("A sparse adjacency", "Give a [2, edges] tensor and edge_weight.")
    if sources is None:
        raise untraceable("Counting the nodes of an edge list", "Give a vicinal.Graph.")
    shape = sources if destinations is None else destinations, sources
    return EdgeList.from_tensor(plain_tensor(edge_index), shape)


def _from_list(edge_index: Tensor, sources: int | None, destinations: int | None) -> Adjacency:
    if sources is None or destinations is None:
        return only_adjacency(Graph.from_edge_index(edge_index))
    return Adjacency.checked(*split_edge_index(edge_index), (destinations, sources))
