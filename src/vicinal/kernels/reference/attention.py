"""Softmaxes over each node's arcs, and GAT's use of them."""

import torch
from torch import Tensor

from vicinal.kernels.csr import Csr
from vicinal.kernels.precision import wide
from vicinal.kernels.reference.activation import dropped
from vicinal.kernels.reference.aggregation import (
    max_rows,
    sum_rows,
    weighted_sum,
    weighted_sum_backward,
)
from vicinal.kernels.reference.indexing import (
    ends_of,
)


def softmax(csr: Csr, scores: Tensor) -> Tensor:
    """The softmax of `scores` within each row. A row of nothing but -inf gets zeros."""
    rows, _ = ends_of(csr)
    peak = max_rows(csr, rows, scores).clamp(min=torch.finfo(scores.dtype).min)
    exponentials = (scores - peak[rows]).exp()
    return exponentials / sum_rows(csr, rows, exponentials).clamp(min=1)[rows]


def softmax_backward(csr: Csr, alpha: Tensor, grad: Tensor) -> Tensor:
    """The gradient for the scores, from that for their softmax `alpha`."""
    rows, _ = ends_of(csr)
    return alpha * (grad - sum_rows(csr, rows, alpha * grad)[rows])


def additive_softmax(
    csr: Csr, source: Tensor, destination: Tensor, edge: Tensor | None, slope: float
) -> Tensor:
    """The softmax within each row of leaky_relu(source[j] + destination[i] + edge[arc])."""
    scores = _additive_scores(csr, source, destination, edge)
    return softmax(csr, torch.where(scores > 0, scores, slope * scores))


def additive_softmax_backward(
    csr: Csr,
    source: Tensor,
    destination: Tensor,
    edge: Tensor | None,
    slope: float,
    alpha: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    """Gradients for `edge` and `destination`."""
    grad = softmax_backward(csr, alpha, grad)
    grad = torch.where(_additive_scores(csr, source, destination, edge) > 0, grad, slope * grad)
    return grad, sum_rows(csr, ends_of(csr)[0], grad)


def attend(
    csr: Csr, x: Tensor, attention: Tensor, slope: float, rate: float, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    """out[i] = Σ dropout(α_ij) x[j], where α is the `additive_softmax` of x's own scores.

    `attention` is [2, heads, channels], for sources and then destinations, which are the first rows
    of `x`. The arcs come in the order of their entries. The other results serve the backward pass:
    the sources' scores; each destination's score, peak, 1 / Σ exp(score - peak) and Σ α · slope.
    """
    source, destination = _node_scores(x, attention, csr.num_rows)
    rows, _ = ends_of(csr)
    scores = _additive_scores(csr, source, destination, None)
    slopes = torch.full_like(scores, slope).masked_fill(scores > 0, 1)
    peak = max_rows(csr, rows, slopes * scores)
    scale = 1 / sum_rows(csr, rows, (slopes * scores - peak[rows]).exp()).clamp(min=1)
    alpha = softmax(csr, slopes * scores)
    out = weighted_sum(csr, dropped(alpha, rate, seed), x, None)
    mean_slope = sum_rows(csr, rows, alpha * slopes)
    return out, source, torch.cat([destination, peak, scale, mean_slope], 1)


def attend_backward(
    csr: Csr,
    transpose: Csr,
    x: Tensor,
    attention: Tensor,
    slope: float,
    rate: float,
    seed: int,
    _source_scores: Tensor,
    _statistics: Tensor,
    grad: Tensor,
) -> tuple[Tensor, Tensor]:
    """Gradients for `x` and `attention`."""
    scores = *_node_scores(x, attention, csr.num_rows), None, slope
    alpha = additive_softmax(csr, *scores)
    grad_x, grad_kept = weighted_sum_backward(
        transpose, dropped(alpha, rate, seed), wide(x), wide(grad)
    )
    grad_arcs, grad_destination = additive_softmax_backward(
        csr, *scores, alpha, dropped(grad_kept, rate, seed)
    )
    grad_source = sum_rows(transpose, ends_of(csr)[1], grad_arcs)
    others = grad_source.new_zeros(len(x) - csr.num_rows, grad_source.shape[1])
    grad_scores = torch.stack([grad_source, torch.cat([grad_destination, others])])[..., None]
    grad_x = grad_x + (grad_scores * attention[:, None]).sum(0).flatten(1)
    grad_attention = (grad_scores * wide(x).unflatten(1, attention.shape[1:])).sum(1)
    return grad_x.to(x.dtype), grad_attention


def _node_scores(x: Tensor, attention: Tensor, num_destinations: int) -> tuple[Tensor, Tensor]:
    scores = (wide(x).unflatten(1, attention.shape[1:]) * attention[:, None]).sum(3)
    return scores[0], scores[1, :num_destinations]


def _additive_scores(csr: Csr, source: Tensor, destination: Tensor, edge: Tensor | None) -> Tensor:
    rows, neighbours = ends_of(csr)
    scores = source[neighbours] + destination[rows]
    return scores if edge is None else scores + edge
