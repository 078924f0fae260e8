"""Products of dense matrices."""

import torch
from torch import Tensor

from vicinal.kernels.memory import empty
from vicinal.kernels.precision import wide
from vicinal.kernels.reference.activation import activate


def product(x: Tensor, w: Tensor, plus: Tensor | None) -> Tensor:
    """x @ w, added into `plus` if there is one."""
    if plus is not None:
        return plus.addmm_(x, w)
    return x @ w if torch.is_grad_enabled() else torch.mm(x, w, out=empty(len(x), w.shape[1], x))


def activated_product(
    x: Tensor,
    w: Tensor,
    plus: Tensor | None,
    bias: Tensor | None,
    relu: bool,
    rate: float,
    seed: int,
) -> Tensor:
    """`product`, and then `activate` in place."""
    out = product(x, w, plus)
    return activate(out, bias, relu, rate, seed, out)


def transposed(x: Tensor) -> Tensor:
    return x.T.contiguous()


def column_sums(x: Tensor) -> Tensor:
    return wide(x).sum(0)


def transposed_product(a: Tensor, b: Tensor) -> Tensor:
    return a.T @ b
