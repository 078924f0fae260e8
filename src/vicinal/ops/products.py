"""X Wᵀ and A X Wᵀ, by the cheapest route. Results are fresh, so callers may overwrite them."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from vicinal.errors import InputError
from vicinal.kernels.memory import empty
from vicinal.ops.features import Features, to_dense
from vicinal.ops.sparse import SparseMatrix

# From here on, fresh pages cost enough to be worth allocating the outputs ourselves.
_LARGE_CELLS = 1 << 20
_FEW_ROWS = 2


def linear(x: Features, weight: Tensor, plus: Tensor | None = None) -> Tensor:
    """x @ weight.T + plus. `plus` is overwritten."""
    if x.shape[1] != weight.shape[1]:
        raise InputError(f"The layer takes {weight.shape[1]} channels, but got {x.shape[1]}.")
    if isinstance(x, SparseMatrix):
        return x.times(weight.T, plus)
    if torch.is_autocast_enabled(x.device.type):
        return x @ weight.T if plus is None else x @ weight.T + plus
    if x.is_cpu and len(x) * max(weight.shape) >= _LARGE_CELLS:
        return _LargeLinear.apply(x, weight, plus)
    return torch.nn.functional.linear(x, weight) if plus is None else plus.addmm_(x, weight.T)


def propagate(
    matrix: SparseMatrix, x: Features, weight: Tensor, plus: Tensor | None = None
) -> Tensor:
    """matrix @ x @ weight.T + plus, aggregating on the narrower side. `plus` is overwritten."""
    width_out, width_in = weight.shape
    # An input that needs no gradient saves the backward aggregation, and may not have changed.
    is_constant = not (x.requires_grad or matrix.requires_grad)
    training_on_constant = is_constant and torch.is_grad_enabled() and weight.requires_grad
    is_narrowing = width_in > width_out * (2 if training_on_constant else 1)
    has_few_rows = _FEW_ROWS * matrix.shape[0] < matrix.shape[1]  # so W has far fewer to map
    if isinstance(x, SparseMatrix) or (is_narrowing and not has_few_rows):
        return matrix.times(linear(x, weight), plus)
    dense = to_dense(x)
    if is_constant and matrix.reused and (training_on_constant or dense in matrix.products):
        return linear(matrix.products.get(dense, None, lambda: matrix @ dense), weight, plus)
    return linear(matrix @ dense, weight, plus)


def _product(left: Tensor, right: Tensor) -> Tensor:
    return torch.mm(left, right, out=empty(left.shape[0], right.shape[1], left))


class _LargeLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, plus: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        if plus is None:
            return _product(x, weight.T)
        ctx.mark_dirty(plus)
        return plus.addmm_(x, weight.T)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        needs_x, needs_weight, needs_plus = ctx.needs_input_grad
        return (
            _product(grad, weight) if needs_x else None,
            grad.T @ x if needs_weight else None,
            grad if needs_plus else None,
        )
