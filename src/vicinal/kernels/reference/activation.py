"""Bias, ReLU and dropout."""

import torch
from torch import Tensor

from vicinal.kernels import dropout
from vicinal.kernels.precision import wide


def activate(
    x: Tensor, bias: Tensor | None, relu: bool, rate: float, seed: int, out: Tensor
) -> Tensor:
    """out = dropout(relu(x + bias)), each step optional. `out` may be `x`."""
    x = wide(x) if bias is None else x + bias
    x = x.relu() if relu else x
    return out.copy_(dropped(x, rate, seed))


def activate_backward(
    out: Tensor, relu: bool, rate: float, seed: int, grad: Tensor
) -> tuple[Tensor, Tensor]:
    """Gradients for `x` and `bias`. `out` is read only under `relu`."""
    kept = dropped(wide(torch.where(out > 0, grad, 0) if relu else grad), rate, seed)
    return kept.to(grad.dtype), kept.sum(0)


def dropped(x: Tensor, rate: float, seed: int) -> Tensor:
    if rate == 0:
        return x
    return torch.where(dropout.kept(x, rate, seed), x * dropout.scale(rate), 0)
