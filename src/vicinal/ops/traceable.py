"""The primitives in plain PyTorch, which can be exported and transformed.

They compute what the functions of the same names in `kernels.reference` do, but on an `EdgeList`.
None writes in place, since `vmap` cannot write a batch into a tensor that has none.
"""

import torch
from torch import Tensor
from torch.nn import functional

from vicinal.graph.edge_list import EdgeList
from vicinal.kernels.precision import wide
from vicinal.kernels.reference.aggregation import sum_channels


def activate(x: Tensor, bias: Tensor | None, relu: bool, rate: float) -> Tensor:
    x = x if bias is None else (x + bias).to(x.dtype)
    x = x.relu() if relu else x
    return functional.dropout(x, rate) if rate else x


def weighted_sum(arcs: EdgeList, weight: Tensor | None, x: Tensor, plus: Tensor | None) -> Tensor:
    total = arcs.reduced(_weighted(weight, _at_sources(arcs, x)), "sum", 0)
    return (total if plus is None else total + plus).to(x.dtype)


def weighted_max(arcs: EdgeList, weight: Tensor | None, x: Tensor) -> Tensor:
    largest = arcs.reduced(_weighted(weight, _at_sources(arcs, x)), "amax", -torch.inf)
    return torch.where(arcs.in_degree[:, None] > 0, largest, 0).to(x.dtype)


def edge_dot(arcs: EdgeList, source: Tensor, destination: Tensor, heads: int) -> Tensor:
    return sum_channels(_at_sources(arcs, source) * _at_destinations(arcs, destination), heads)


def softmax(arcs: EdgeList, scores: Tensor) -> Tensor:
    if arcs.is_dropped is not None:  # Such a score may be far above its destination's peak.
        scores = scores.masked_fill(arcs.is_dropped[:, None], -torch.inf)
    peak = arcs.reduced(scores.detach(), "amax", torch.finfo(scores.dtype).min)
    exponentials = (scores - _at_destinations(arcs, peak)).exp()
    total = arcs.reduced(exponentials, "sum", 0)
    return exponentials / _at_destinations(arcs, torch.where(total > 0, total, 1))


def additive_softmax(
    arcs: EdgeList, source: Tensor, destination: Tensor, edge: Tensor | None, slope: float
) -> Tensor:
    z = _at_sources(arcs, source) + _at_destinations(arcs, destination)
    return softmax(arcs, functional.leaky_relu(_plus_edge(z, edge, None), slope))


def rectified_sum(
    arcs: EdgeList, weight: Tensor | None, x: Tensor, edge: Tensor, lift: Tensor | None
) -> Tensor:
    messages = _plus_edge(_at_sources(arcs, x), edge, lift).relu()
    return arcs.reduced(_weighted(weight, messages), "sum", 0).to(x.dtype)


def rectified_dot(
    arcs: EdgeList,
    source: Tensor,
    destination: Tensor,
    edge: Tensor | None,
    lift: Tensor | None,
    attention: Tensor,
    slope: float,
) -> Tensor:
    z = _at_sources(arcs, source) + _at_destinations(arcs, destination)
    z = functional.leaky_relu(_plus_edge(z, edge, lift), slope)
    return sum_channels(attention.flatten() * z, attention.shape[0])


def _at_sources(arcs: EdgeList, x: Tensor) -> Tensor:
    return wide(x).index_select(0, arcs.sources)


def _at_destinations(arcs: EdgeList, x: Tensor) -> Tensor:
    return wide(x).index_select(0, arcs.destinations)


def _weighted(weight: Tensor | None, messages: Tensor) -> Tensor:
    if weight is None:
        return messages
    heads = weight.shape[1]
    by_head = messages.unflatten(1, (heads, messages.shape[1] // heads))
    return (weight[:, :, None] * by_head).flatten(1)


def _plus_edge(z: Tensor, edge: Tensor | None, lift: Tensor | None) -> Tensor:
    return z if edge is None else z + (edge if lift is None else edge @ lift)
