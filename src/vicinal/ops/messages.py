"""Messages and scores with a rectifier inside, fused so that none is held for every arc."""

from typing import Any

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Adjacency
from vicinal.graph.arguments import check_per_arc
from vicinal.graph.edge_list import EdgeList
from vicinal.kernels import backend_for
from vicinal.kernels.precision import wide_as
from vicinal.ops import traceable
from vicinal.ops.autograd import backward_backend
from vicinal.ops.edges import check_floats
from vicinal.ops.operators import per_head
from vicinal.ops.products import linear

_MAX_FUSED_FEATURES = 32  # with more, a dense product is several times faster


def rectified_sum(
    adjacency: Adjacency, x: Tensor, edge: Tensor, lift: Tensor | None, weight: Tensor | None
) -> Tensor:
    """Σ_j w_ji · relu(x_j + lift · e_ji), where no `lift` is the identity."""
    check_floats(adjacency, x)
    if weight is not None and (weight := wide_as(per_head(weight), x)).shape[1] != 1:
        raise InputError(f"Expected one weight for each edge, not {weight.shape[1]}.")
    term = _edge_term(adjacency, edge, lift, x)
    if isinstance(adjacency, EdgeList):
        return traceable.rectified_sum(adjacency, weight, x, *term)
    return _RectifiedSum.apply(adjacency, weight, x, *term)


def rectified_dot(
    adjacency: Adjacency,
    source: Tensor,
    destination: Tensor,
    edge: Tensor | None,
    lift: Tensor | None,
    attention: Tensor,
    slope: float,
) -> Tensor:
    """attention · leaky_relu(source_j + destination_i + lift · e_ji), as [arcs, heads]."""
    check_floats(adjacency, source, destination)
    if not source.shape[1] == destination.shape[1] == attention.numel():
        raise InputError(f"Both ends of an arc need {attention.numel()} channels.")
    edge, lift = (None, None) if edge is None else _edge_term(adjacency, edge, lift, source)
    attention = wide_as(attention, source)
    arguments = source, destination.to(source), edge, lift, attention, float(slope)
    if isinstance(adjacency, EdgeList):
        return traceable.rectified_dot(adjacency, *arguments)
    return _RectifiedDot.apply(adjacency, *arguments)


def _edge_term(
    adjacency: Adjacency, edge: Tensor, lift: Tensor | None, like: Tensor
) -> tuple[Tensor, Tensor | None]:
    """The kernels' `edge` and `lift`. They give a gradient for only one of the two."""
    check_per_arc("edge_attr", edge, adjacency)
    edge = wide_as(per_head(edge), like)
    width = like.shape[1]
    wanted = (width, width) if lift is None else lift.shape
    if (width, edge.shape[1]) != tuple(wanted):
        raise InputError(
            f"The nodes have {width} channels and the edges {edge.shape[1]}, but the layer takes "
            f"{wanted[0]} and {wanted[1]}. Check its edge_dim."
        )
    if lift is None:
        return edge, None
    if edge.requires_grad or edge.shape[1] > _MAX_FUSED_FEATURES:
        return wide_as(linear(edge.to(lift.dtype), lift), like), None
    return edge, wide_as(lift.T, like)


class _RectifiedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, *terms: Any) -> Tensor:
        ctx.adjacency = adjacency
        ctx.save_for_backward(*terms)
        return backend_for(terms[1]).rectified_sum(adjacency.by_destination, *terms)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *_, lift = terms = ctx.saved_tensors
        grad_weight, grad_x, last = backward_backend(grad).rectified_sum_backward(
            ctx.adjacency.by_source, *terms, grad
        )
        return None, grad_weight, grad_x, *((last, None) if lift is None else (None, last))


class _RectifiedDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, *arguments: Any) -> Tensor:
        ctx.adjacency = adjacency
        *terms, ctx.slope = arguments
        ctx.save_for_backward(*terms)
        return backend_for(terms[0]).rectified_dot(adjacency.by_destination, *arguments)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *_, lift, _ = terms = ctx.saved_tensors
        *ends, last, grad_attention = backward_backend(terms[0]).rectified_dot_backward(
            ctx.adjacency.by_destination, ctx.adjacency.by_source, *terms, ctx.slope, grad
        )
        return None, *ends, *((last, None) if lift is None else (None, last)), grad_attention, None
