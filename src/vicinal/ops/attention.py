"""GAT's scores, softmax and weighted sum as one autograd node, on the CPU."""

from typing import Any

import torch
from torch import Tensor

from vicinal.graph import Adjacency
from vicinal.kernels import backend_for
from vicinal.kernels.precision import wide_dtype
from vicinal.ops.activation import Activation, drawn
from vicinal.ops.autograd import backward_backend, is_worth_fusing


def can_attend(adjacency: Adjacency, x: Tensor, attention: Tensor) -> bool:
    return (
        is_worth_fusing(x.shape[0], x)
        and (attention.dtype, attention.is_cpu) == (wide_dtype(x.dtype), True)
        and x.shape[1] == attention[0].numel() > 0
        and adjacency.sources.is_cpu
        and adjacency.num_destinations <= adjacency.num_sources == len(x)
        and adjacency.by_destination.arcs is None
    )


def attend(
    adjacency: Adjacency, x: Tensor, attention: Tensor, slope: float, dropout: float
) -> Tensor:
    """h_i = Σ_j dropout(α_ij) x_j, where α_ij = softmax_j(LeakyReLU(a_src · x_j + a_dst · x_i)).

    `attention` stacks a_src and a_dst, as [2, heads, channels]. The destinations are the first rows
    of `x`. The arguments must pass `can_attend`.
    """
    _, rate, seed = drawn(Activation(dropout=dropout))
    return _Attend.apply(adjacency, x, attention, (float(slope), rate, seed))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, adjacency: Adjacency, x: Tensor, attention: Tensor, options: tuple[Any, ...]
    ) -> Tensor:
        out, *scores = backend_for(x).attend(adjacency.by_destination, x, attention, *options)
        ctx.adjacency = adjacency
        ctx.options = options
        ctx.save_for_backward(x, attention, *scores)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, attention, *scores = ctx.saved_tensors
        layouts = ctx.adjacency.by_destination, ctx.adjacency.by_source
        grad_x, grad_attention = backward_backend(grad).attend_backward(
            *layouts, x, attention, *ctx.options, *scores, grad
        )
        return None, grad_x, grad_attention, None
