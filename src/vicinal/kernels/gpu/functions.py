"""The functions of `kernels.reference`, each as a few messages in the loops of `launch`."""

from typing import Any

import torch
from torch import Tensor

from vicinal.kernels.csr import Csr
from vicinal.kernels.gpu import messages
from vicinal.kernels.gpu.activation import activate as activate
from vicinal.kernels.gpu.activation import activate_backward as activate_backward
from vicinal.kernels.gpu.launch import on_arcs, over_channels, over_rows

_CELLS_AT_ONCE = 1 << 24  # of messages, where they must be held


def _heads(weight: Tensor | None) -> int:
    return 1 if weight is None else weight.shape[1]


def weighted_sum(csr: Csr, weight: Tensor | None, x: Tensor, plus: Tensor | None) -> Tensor:
    return over_rows(csr, messages.weighted, (weight, x), x, _heads(weight), plus=plus)


def weighted_sum_backward(
    transpose: Csr, weight: Tensor, x: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor]:
    return weighted_sum(transpose, weight, grad, None), edge_dot(transpose, x, grad, _heads(weight))


def weighted_max(csr: Csr, weight: Tensor | None, x: Tensor) -> tuple[Tensor, Tensor]:
    out = over_rows(csr, messages.weighted, (weight, x), x, _heads(weight), is_max=True)
    return out, over_rows(csr, messages.attains, (weight, x, out), x, _heads(weight)).clamp_(min=1)


def weighted_max_backward(
    transpose: Csr, weight: Tensor | None, x: Tensor, out: Tensor, share: Tensor
) -> tuple[Tensor, Tensor | None]:
    given = (weight, x, out, share), x, _heads(weight)
    return (
        over_rows(transpose, messages.max_for_x, *given),
        None if weight is None else over_channels(transpose, messages.max_for_weight, *given),
    )


def edge_dot(csr: Csr, at_row: Tensor, at_neighbour: Tensor, heads: int) -> Tensor:
    return over_channels(csr, messages.product, (at_row, at_neighbour), at_row, heads)


def softmax(csr: Csr, scores: Tensor) -> Tensor:
    return _softmax(csr, (None, None, scores, 1.0), scores)


def softmax_backward(csr: Csr, alpha: Tensor, grad: Tensor) -> Tensor:
    return _softmax_backward(csr, (None, None, None, 1.0), alpha, grad)


def additive_softmax(
    csr: Csr, source: Tensor, destination: Tensor, edge: Tensor | None, slope: float
) -> Tensor:
    return _softmax(csr, (source.contiguous(), destination.contiguous(), edge, slope), source)


def additive_softmax_backward(
    csr: Csr,
    source: Tensor,
    destination: Tensor,
    edge: Tensor | None,
    slope: float,
    alpha: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    grad = _softmax_backward(csr, (source, destination, edge, slope), alpha, grad)
    return grad, over_rows(csr, messages.at_arc, (grad,), grad)


def _softmax(csr: Csr, score: tuple[Any, ...], like: Tensor) -> Tensor:
    peak = over_rows(csr, messages.score, score, like, is_max=True)
    total = over_rows(csr, messages.attention, (*score, peak, None), like)
    return on_arcs(csr, messages.attention, (*score, peak, total), like)


def _softmax_backward(csr: Csr, score: tuple[Any, ...], alpha: Tensor, grad: Tensor) -> Tensor:
    expected = over_rows(csr, messages.product_on_arcs, (alpha, grad), alpha)
    return on_arcs(csr, messages.attention_for_score, (*score, alpha, grad, expected), alpha)


def _edge_term(edge: Tensor | None, lift: Tensor | None) -> tuple[Any, ...]:
    return edge, lift, 0 if lift is None else len(lift)


def rectified_sum(
    csr: Csr, weight: Tensor | None, x: Tensor, edge: Tensor, lift: Tensor | None
) -> Tensor:
    return over_rows(csr, messages.rectified, (weight, x, *_edge_term(edge, lift)), x)


def rectified_sum_backward(
    transpose: Csr,
    weight: Tensor | None,
    x: Tensor,
    edge: Tensor,
    lift: Tensor | None,
    grad: Tensor,
) -> tuple[Tensor | None, Tensor, Tensor | None]:
    terms = x, *_edge_term(edge, lift), grad
    for_z = transpose, messages.rectified_for_z, (weight, *terms), x, 1
    for_weight = transpose, messages.rectified_for_weight, terms, x, 1
    grad_weight = None if weight is None else over_channels(*for_weight)
    return grad_weight, over_rows(*for_z), _edge_gradient(for_z, edge, lift)


def rectified_dot(
    csr: Csr,
    source: Tensor,
    destination: Tensor,
    edge: Tensor | None,
    lift: Tensor | None,
    attention: Tensor,
    slope: float,
) -> Tensor:
    operands = destination, source, *_edge_term(edge, lift), slope, attention, None
    return over_channels(csr, messages.leaky, operands, source, len(attention))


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
    def walk(by: Csr, own: Tensor, other: Tensor, vector: Tensor | None) -> tuple[Any, ...]:
        operands = own, other, *_edge_term(edge, lift), slope, vector, grad
        return by, messages.leaky, operands, source, len(attention)

    for_z = walk(csr, destination, source, attention)
    for_attention = over_rows(*walk(csr, destination, source, None), dtype=torch.float32)
    return (
        over_rows(*walk(transpose, source, destination, attention)),
        over_rows(*for_z),
        _edge_gradient(for_z, edge, lift),
        for_attention.sum(0).view(attention.shape),
    )


def _edge_gradient(
    for_z: tuple[Any, ...], edge: Tensor | None, lift: Tensor | None
) -> Tensor | None:
    if edge is None or lift is None:
        return None if edge is None else on_arcs(*for_z)
    csr, total = for_z[0], torch.zeros_like(lift)
    step = max(_CELLS_AT_ONCE // max(lift.shape[1], 1), 1)
    for start in range(0, csr.num_arcs, step):
        span = slice(start, start + step)
        own = edge[span] if csr.arcs is None else edge.index_select(0, csr.arcs[span])
        total.addmm_(own.T, on_arcs(*for_z, entries=range(csr.num_arcs)[span]))
    return total
