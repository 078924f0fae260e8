"""Reductions over each node's incoming arcs, or over each graph's nodes."""

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Adjacency, Graph, GraphLike, resolve
from vicinal.graph.caching import TensorCache
from vicinal.graph.edge_list import EdgeList
from vicinal.graph.graph import membership, not_a_graph
from vicinal.graph.tracing import is_traced, untraceable
from vicinal.kernels.precision import wide
from vicinal.ops.autograd import uncompiled
from vicinal.ops.operators import LINEAR_REDUCTIONS, weight_matrix

REDUCTIONS = ("sum", "mean", "max", "min", "std")
# As in PyG, a smaller variance counts as 0, where the square root would have no finite slope.
_LEAST_VARIANCE = 1e-5

_segmentations = TensorCache()


@uncompiled
def aggregate(
    x: Tensor, graph: GraphLike, reduce: str = "sum", *, edge_weight: Tensor | None = None
) -> Tensor:
    """Reduce the messages w_ji · x_j over the arcs j → i that lead to each node i.

    A node without any gets 0. The mean divides by the number of arcs, whatever their weights. Tied
    extremes share their gradient. As in PyG, "std" divides by the number of arcs too, and is 0
    where the variance is at most 0.00001.

    Args:
        x: The sources' features, `[nodes, ...]`.
        graph: The graph: a `[2, edges]` tensor, a `Graph`, a sparse matrix or a `Block`.
        reduce: "sum", "mean", "max", "min" or "std".
        edge_weight: The weights w, `[edges]`. If `x` is `[nodes, heads, channels]`, they may be
            `[edges, heads]`.

    Returns:
        A row for each destination, `[nodes, ...]`.
    """
    reduce = reduction_name(reduce)
    adjacency, weight = resolve(graph, x.shape[0], None, edge_weight)
    if weight is not None and weight.ndim == 2 and weight.shape[1] not in (1, *x.shape[1:2]):
        raise InputError(f"edge_weight has {weight.shape[1]} heads, but x is {list(x.shape)}.")
    if reduce == "std":
        return _standard_deviation(x, adjacency, weight)
    flat = x.reshape(x.shape[0], x.shape[1:].numel())
    matrix = LINEAR_REDUCTIONS.get(reduce, weight_matrix)(adjacency, weight, x.dtype)
    if reduce == "max":
        out = matrix.max(flat)
    elif reduce == "min":
        out = -matrix.max(-flat)
    else:
        out = matrix.times(flat)
    return out if x.ndim == 2 else out.view(out.shape[0], *x.shape[1:])


def _standard_deviation(x: Tensor, adjacency: Adjacency, weight: Tensor | None) -> Tensor:
    precise = wide(x)
    squared_weight = None if weight is None else weight.square()
    mean = aggregate(precise, adjacency, "mean", edge_weight=weight)
    mean_square = aggregate(precise.square(), adjacency, "mean", edge_weight=squared_weight)
    variance = mean_square - mean.square()
    deviation = variance.clamp(min=_LEAST_VARIANCE).sqrt()
    return deviation.masked_fill(variance <= _LEAST_VARIANCE, 0).to(x.dtype)


@uncompiled
def segment_reduce(
    x: Tensor, segments: Graph | Tensor, reduce: str = "sum", *, num_segments: int | None = None
) -> Tensor:
    """Reduce the rows of each segment, such as the nodes of each graph in a batch.

    Args:
        x: The rows, `[rows, ...]`.
        segments: A batched `Graph`, or each row's segment number, `[rows]`, in any order.
        reduce: "sum", "mean", "max", "min" or "std".
        num_segments: The number of segments. By default it is one more than the largest segment
            number.

    Returns:
        A row for each segment, `[segments, ...]`. An empty segment gets 0.
    """
    return aggregate(x, segmentation(segments, num_segments), reduce)


def segmentation(segments: Graph | Tensor, count: int | None) -> Adjacency:
    """An arc from each row to its segment."""
    if isinstance(segments, Graph):
        return membership(segments)
    if not isinstance(segments, Tensor):
        raise not_a_graph(segments, "The segments must be a vicinal.Graph or a tensor")
    if segments.ndim != 1:
        raise InputError(f"Segment numbers must be a vector, not {list(segments.shape)}.")
    if is_traced():
        if count is None:
            raise untraceable("Counting segments", "Give segment_reduce num_segments, or a Graph.")
        return EdgeList.of_segments(segments, count)

    def build() -> Adjacency:
        found = int(segments.max()) + 1 if len(segments) else 0
        rows = torch.arange(len(segments), device=segments.device)
        return Adjacency.checked(rows, segments, (found if count is None else count, len(rows)))

    return _segmentations.get(segments, count, build)


def reduction_name(name: str) -> str:
    if name != "add" and name not in REDUCTIONS:
        raise InputError(f"Unknown aggregation {name!r}. Choose from {', '.join(REDUCTIONS)}.")
    return "sum" if name == "add" else name
