"""Messages that pass through a rectifier on each arc."""

import torch
from torch import Tensor

from vicinal.kernels.csr import Csr
from vicinal.kernels.precision import wide
from vicinal.kernels.reference.aggregation import (
    per_channel,
    sum_channels,
    sum_rows,
)
from vicinal.kernels.reference.indexing import (
    ends_of,
)


def rectified_sum(
    csr: Csr, weight: Tensor | None, x: Tensor, edge: Tensor, lift: Tensor | None
) -> Tensor:
    """out[i] = Σ weight[arc] · relu(x[j] + edge[arc] @ lift). A `lift` of None is the identity."""
    rows, neighbours = ends_of(csr)
    z = _plus_edge(wide(x)[neighbours], edge, lift)
    return sum_rows(csr, rows, per_channel(weight, x) * z.relu()).to(x.dtype)


def rectified_sum_backward(
    transpose: Csr,
    weight: Tensor | None,
    x: Tensor,
    edge: Tensor,
    lift: Tensor | None,
    grad: Tensor,
) -> tuple[Tensor | None, Tensor, Tensor | None]:
    """Gradients for `weight`, for `x`, and for `lift` or, if there is none, `edge`."""
    sources, destinations = ends_of(transpose)
    z = _plus_edge(wide(x)[sources], edge, lift)
    upstream = torch.where(z > 0, wide(grad)[destinations], 0)
    grad_z = per_channel(weight, x) * upstream
    grad_weight = None if weight is None else sum_channels(z * upstream, 1)
    grad_x = sum_rows(transpose, sources, grad_z).to(x.dtype)
    return grad_weight, grad_x, _edge_gradient(grad_z, edge, lift)


def rectified_dot(
    csr: Csr,
    source: Tensor,
    destination: Tensor,
    edge: Tensor | None,
    lift: Tensor | None,
    attention: Tensor,
    slope: float,
) -> Tensor:
    """out[arc, head] = attention[head] · leaky_relu(source[j] + destination[i] + edge @ lift)."""
    rows, neighbours = ends_of(csr)
    z = _plus_edge(wide(source)[neighbours] + destination[rows], edge, lift)
    return sum_channels(attention.flatten() * torch.where(z > 0, z, slope * z), len(attention))


def rectified_dot_backward(
    csr: Csr,
    transpose: Csr,
    source: Tensor,
    destination: Tensor,
    edge: Tensor | None,
    lift: Tensor | None,
    attention: Tensor,
    slope: float,
    grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
    """Gradients for `source`, `destination`, `lift` or else `edge`, and `attention`."""
    rows, neighbours = ends_of(csr)
    z = _plus_edge(wide(source)[neighbours] + destination[rows], edge, lift)
    upstream = per_channel(grad, source)
    upstream = torch.where(z > 0, upstream, slope * upstream)
    grad_z = attention.flatten() * upstream
    return (
        sum_rows(transpose, neighbours, grad_z).to(source.dtype),
        sum_rows(csr, rows, grad_z).to(source.dtype),
        _edge_gradient(grad_z, edge, lift),
        (upstream * z).sum(0).view(attention.shape),
    )


def _plus_edge(z: Tensor, edge: Tensor | None, lift: Tensor | None) -> Tensor:
    return z if edge is None else z + (edge if lift is None else edge @ lift)


def _edge_gradient(grad: Tensor, edge: Tensor | None, lift: Tensor | None) -> Tensor | None:
    return None if edge is None else grad if lift is None else edge.T @ grad
