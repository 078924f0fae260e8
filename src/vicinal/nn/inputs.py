"""The arguments that layers share."""

from typing import NamedTuple, TypeAlias

from torch import Tensor

from vicinal.graph import Adjacency, GraphLike, resolve
from vicinal.graph.block import Block, SampledArcs, destination_rows
from vicinal.ops.features import Features, as_features, take_rows
from vicinal.ops.operators import require_one_kind

# A pair holds a bipartite graph's sources and destinations.
NodeFeatures: TypeAlias = Features | tuple[Features, Features | None]
Widths: TypeAlias = int | tuple[int, int]


class Inputs(NamedTuple):
    source: Features
    destination: Features | None
    adjacency: Adjacency
    weight: Tensor | None


def layer_inputs(
    x: NodeFeatures,
    graph: GraphLike,
    edge_weight: Tensor | None = None,
    size: tuple[int, int] | None = None,
) -> Inputs:
    """Both ends' features and the arcs, checked against each other."""
    destination: Features | None
    if isinstance(x, tuple | list):
        source = as_features(x[0])
        destination = None if x[1] is None else as_features(x[1])
    else:
        source = destination = as_features(x)
        if isinstance(graph, Block | SampledArcs):
            arcs, _ = resolve(graph, source.shape[0])
            require_one_kind(arcs, "One matrix of features")
            destination = take_rows(source, slice(arcs.num_destinations))
    rows = destination.shape[0] if destination is not None else size[1] if size else None
    return Inputs(source, destination, *resolve(graph, source.shape[0], rows, edge_weight))


def at_destinations(x: Features, graph: object) -> Features:
    """The rows of `x` that a layer on this graph gives outputs for."""
    return take_rows(x, destination_rows(graph)) if isinstance(graph, Block) else x


def paired(in_channels: Widths) -> tuple[int, int]:
    return in_channels if isinstance(in_channels, tuple | list) else (in_channels, in_channels)
