"""Sums, maxima and dot products along arcs."""

import torch
from torch import Tensor

from vicinal.kernels.csr import Csr
from vicinal.kernels.precision import wide
from vicinal.kernels.reference.indexing import (
    ends_of,
)


def weighted_sum(csr: Csr, weight: Tensor | None, x: Tensor, plus: Tensor | None) -> Tensor:
    """out[i] = plus[i] + Σ weight[arc] · x[j], over the arcs between row i and neighbour j."""
    rows, neighbours = ends_of(csr)
    total = sum_rows(csr, rows, per_channel(weight, x) * wide(x)[neighbours])
    return (total if plus is None else total + plus).to(x.dtype)


def weighted_sum_backward(
    transpose: Csr, weight: Tensor, x: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor]:
    """Gradients for `x` and `weight`."""
    grad_x = weighted_sum(transpose, weight, grad, None)
    return grad_x, edge_dot(transpose, x, grad, weight.shape[1])


def weighted_max(csr: Csr, weight: Tensor | None, x: Tensor) -> tuple[Tensor, Tensor]:
    """out[i] = max of weight[arc] · x[j], or 0 in an empty row; and how many arcs tie for it."""
    rows, neighbours = ends_of(csr)
    messages = per_channel(weight, x) * x[neighbours]
    out = max_rows(csr, rows, messages)
    return out, sum_rows(csr, rows, (messages == out[rows]).to(x.dtype)).clamp(min=1)


def weighted_max_backward(
    transpose: Csr, weight: Tensor | None, x: Tensor, out: Tensor, share: Tensor
) -> tuple[Tensor, Tensor | None]:
    """Gradients for `x` and `weight`, where each arc that attains `out` receives `share`."""
    sources, destinations = ends_of(transpose)
    scale = per_channel(weight, x)
    owed = torch.where(scale * x[sources] == out[destinations], share[destinations], 0)
    grad_x = sum_rows(transpose, sources, scale * owed)
    return grad_x, None if weight is None else sum_channels(owed * x[sources], weight.shape[1])


def edge_dot(csr: Csr, at_row: Tensor, at_neighbour: Tensor, heads: int) -> Tensor:
    """out[arc, head] = at_row[i, head] · at_neighbour[j, head]."""
    rows, neighbours = ends_of(csr)
    return sum_channels(wide(at_row)[rows] * at_neighbour[neighbours], heads)


def per_channel(weight: Tensor | None, x: Tensor) -> Tensor:
    if weight is None:
        return x.new_ones(())
    heads = weight.shape[1]
    return weight if heads == 1 else weight.repeat_interleave(x.shape[1] // heads, dim=1)


def sum_channels(values: Tensor, heads: int) -> Tensor:
    return values.unflatten(1, (heads, values.shape[1] // heads)).sum(2)


def sum_rows(csr: Csr, rows: Tensor, values: Tensor) -> Tensor:
    return values.new_zeros(csr.num_rows, values.shape[1]).index_add_(0, rows, values)


def max_rows(csr: Csr, rows: Tensor, values: Tensor) -> Tensor:
    out = values.new_zeros(csr.num_rows, values.shape[1])
    index = rows[:, None].expand_as(values)
    return out.scatter_reduce_(0, index, values, "amax", include_self=False)
