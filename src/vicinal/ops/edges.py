"""Numbers on arcs: dot products of their ends, and softmax over each node's incoming arcs."""

from typing import Any

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Adjacency, GraphLike, resolve
from vicinal.graph.arguments import check_device, check_per_arc
from vicinal.graph.edge_list import EdgeList
from vicinal.graph.graph import plain_tensor
from vicinal.graph.tracing import is_traced
from vicinal.kernels import Csr, backend_for
from vicinal.kernels.precision import wide
from vicinal.ops import traceable
from vicinal.ops.autograd import backward_backend, uncompiled
from vicinal.ops.operators import per_head


@uncompiled
def edge_dot(source: Tensor, destination: Tensor, graph: GraphLike) -> Tensor:
    """Take the dot product of the two ends of each arc, with no edges × channels tensor.

    Args:
        source: The sources' vectors, `[nodes, channels]` or `[nodes, heads, channels]`.
        destination: The destinations' vectors, with the same heads and channels.
        graph: The graph: a `[2, edges]` tensor, a `Graph`, a sparse matrix or a `Block`.

    Returns:
        The products, `[edges]` or `[edges, heads]`.
    """
    if source.ndim not in (2, 3) or source.shape[1:] != destination.shape[1:]:
        shapes = f"{list(source.shape)} and {list(destination.shape)}"
        raise InputError(f"Cannot take dot products of features of shapes {shapes}.")
    adjacency, _ = resolve(graph, source.shape[0], destination.shape[0])
    check_floats(adjacency, source, destination)
    heads = source.shape[1] if source.ndim == 3 else 1
    ends = source.flatten(1), destination.flatten(1).to(source)
    if isinstance(adjacency, EdgeList):
        out = traceable.edge_dot(adjacency, *ends, heads)
    else:
        out = _EdgeDot.apply(adjacency, *ends, heads)
    return (out if source.ndim == 3 else out[:, 0]).to(source.dtype)


@uncompiled
def edge_softmax(scores: Tensor, graph: GraphLike) -> Tensor:
    """Take the softmax of some scores over each node's incoming arcs.

    Args:
        scores: The scores, `[edges]` or `[edges, heads]`.
        graph: The graph: a `[2, edges]` tensor, a `Graph`, a sparse matrix or a `Block`.

    Returns:
        Weights of the same shape, which sum to 1 at each destination in each head.
    """
    if isinstance(graph, Tensor) and graph.layout == torch.strided and is_traced():
        graph = EdgeList.grouping(plain_tensor(graph))
    adjacency, _ = resolve(graph)
    check_per_arc("scores", scores, adjacency)
    check_floats(adjacency, scores)
    if isinstance(adjacency, EdgeList):
        alpha = traceable.softmax(adjacency, wide(per_head(scores)))
    else:
        alpha = _Softmax.apply(adjacency.by_destination, wide(per_head(scores)))
    return alpha.view(scores.shape).to(scores.dtype)


def additive_softmax(
    adjacency: Adjacency, source: Tensor, destination: Tensor, edge: Tensor | None, slope: float
) -> Tensor:
    """edge_softmax(leaky_relu(source[j] + destination[i] + edge)), all [rows, heads], fused."""
    check_floats(adjacency, source, destination)
    source = wide(source)
    edge = None if edge is None else edge.to(source)
    terms = source, destination.to(source), edge, float(slope)
    if isinstance(adjacency, EdgeList):
        return traceable.additive_softmax(adjacency, *terms)
    return _AdditiveSoftmax.apply(adjacency, *terms)


def check_floats(adjacency: Adjacency, *tensors: Tensor) -> None:
    for tensor in tensors:
        check_device("The input", tensor, adjacency)
        if not tensor.is_floating_point() or tensor.layout != torch.strided:
            raise InputError(f"Expected dense floating-point numbers, not {tensor.dtype}.")


def _sum_by_source(adjacency: Adjacency, per_arc: Tensor) -> Tensor:
    def arcs_by_source() -> Csr:
        csr = adjacency.by_source
        in_order = torch.arange(csr.num_arcs, device=adjacency.device)
        return Csr(csr.offsets, in_order if csr.arcs is None else csr.arcs, None)

    incidence = adjacency.derive("arcs by source", arcs_by_source)
    return backward_backend(per_arc).weighted_sum(incidence, None, per_arc, None)


class _EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, adjacency: Adjacency, source: Tensor, destination: Tensor, heads: int
    ) -> Tensor:
        ctx.adjacency = adjacency
        ctx.save_for_backward(source, destination)
        return backend_for(source).edge_dot(adjacency.by_destination, destination, source, heads)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        source, destination = ctx.saved_tensors
        adjacency = ctx.adjacency
        weighted_sum = backward_backend(source).weighted_sum
        _, needs_source, needs_destination, _ = ctx.needs_input_grad
        return (
            None,
            weighted_sum(adjacency.by_source, grad, destination, None) if needs_source else None,
            weighted_sum(adjacency.by_destination, grad, source, None)
            if needs_destination
            else None,
            None,
        )


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, csr: Csr, scores: Tensor) -> Tensor:
        alpha = backend_for(scores).softmax(csr, scores)
        ctx.csr = csr
        ctx.save_for_backward(alpha)
        return alpha

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, backward_backend(grad).softmax_backward(ctx.csr, *ctx.saved_tensors, grad)


class _AdditiveSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        adjacency: Adjacency,
        source: Tensor,
        destination: Tensor,
        edge: Tensor | None,
        slope: float,
    ) -> Tensor:
        terms = source, destination, edge
        alpha = backend_for(source).additive_softmax(adjacency.by_destination, *terms, slope)
        ctx.adjacency = adjacency
        ctx.slope = slope
        ctx.save_for_backward(*terms, alpha)
        return alpha

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *terms, alpha = ctx.saved_tensors
        grad_edge, grad_destination = backward_backend(grad).additive_softmax_backward(
            ctx.adjacency.by_destination, *terms, ctx.slope, alpha, grad
        )
        grad_source = _sum_by_source(ctx.adjacency, grad_edge)
        return None, grad_source, grad_destination, None if terms[2] is None else grad_edge, None
