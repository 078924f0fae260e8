"""How far Â = sigmoid(U Vᵀ) is from an adjacency A, without holding either as a dense matrix."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from vicinal.graph import Adjacency
from vicinal.kernels.precision import wide
from vicinal.ops.autograd import refuse_second_derivatives
from vicinal.ops.edges import edge_dot

LOSSES = ("cross-entropy", "squared")
_CELLS_AT_ONCE = 1 << 19  # so that a block stays in the cache


def reconstruction_loss(
    u: Tensor, v: Tensor, links: Adjacency, loss: str, samples: int | None
) -> Tensor:
    """`links` are the distinct cells of A that hold 1, from a row of `u` to a row of `v`.

    "cross-entropy" gives links and non-links equal weight, and "squared" is ‖Â − A‖² per cell.
    Every cell is first counted as a non-link, exactly or from `samples` random ones.
    """
    u = wide(u)
    v = wide(v)
    cells = len(u) * len(v)
    scores = edge_dot(u, v, links)
    if samples is None:
        with torch.autocast(u.device.type, enabled=False):
            everywhere = _SumOverPairs.apply(u, v, loss)
    else:
        ends = (torch.randint(len(each), (samples,), device=u.device) for each in (u, v))
        drawn = Adjacency(next(ends), next(ends), links.shape)
        everywhere = _as_non_link(edge_dot(u, v, drawn), loss).mean() * cells
    non_links = everywhere - _as_non_link(scores, loss).sum()
    as_links = _as_non_link(-scores, loss).sum()
    if loss == "squared":
        return (as_links + non_links) / cells
    absent = cells - len(scores)
    return (as_links / max(len(scores), 1) + (non_links / absent if absent else 0)) / 2


def _as_non_link(scores: Tensor, loss: str) -> Tensor:
    return scores.sigmoid().square() if loss == "squared" else softplus(scores)


class _SumOverPairs(torch.autograd.Function):
    """Takes each block's gradient while it has the block."""

    @staticmethod
    def forward(ctx: Any, u: Tensor, v: Tensor, loss: str) -> Tensor:
        total = u.new_zeros(())
        grad_u = torch.empty_like(u)
        grad_v = torch.zeros_like(v)
        rows = max(_CELLS_AT_ONCE // max(len(v), 1), 16)
        for block, grad_block in zip(u.split(rows), grad_u.split(rows), strict=True):
            scores = block @ v.T
            p = scores.sigmoid()
            if loss == "squared":
                total += p.square().sum()
                slope = 2 * p.square() * (1 - p)
            else:  # softplus(s) = max(s, 0) − log max(p, 1 − p), which reuses the exponential
                total += scores.clamp_(min=0).sum() - torch.maximum(p, 1 - p).log_().sum()
                slope = p
            torch.mm(slope, v, out=grad_block)
            grad_v.addmm_(slope.T, block)
        ctx.save_for_backward(grad_u, grad_v)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        refuse_second_derivatives("The loss over all pairs", "Give samples.")
        grad_u, grad_v = ctx.saved_tensors
        return grad * grad_u, grad * grad_v, None
