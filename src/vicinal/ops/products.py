"""X Wᵀ and A X Wᵀ, by the cheapest route. Results are fresh, so callers may overwrite them."""

from typing import Any

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.kernels import backend_for
from vicinal.ops.autograd import backward_backend
from vicinal.ops.features import Features, to_dense
from vicinal.ops.sparse import SparseMatrix

# Below this many multiplications, calling our kernel costs more than it saves.
_LARGE = 1 << 22
_NARROWEST = 16  # a narrower product takes as long
_FEW_ROWS = 2


def linear(x: Features, weight: Tensor, plus: Tensor | None = None) -> Tensor:
    """x @ weight.T + plus. `plus` is overwritten."""
    if x.shape[1] != weight.shape[1]:
        raise InputError(f"The layer takes {weight.shape[1]} channels, but got {x.shape[1]}.")
    if torch.is_autocast_enabled(device := weight.device.type) and weight.dtype != torch.float64:
        dtype = torch.get_autocast_dtype(device)
        weight = weight.to(dtype)
        plus = None if plus is None else plus.to(dtype)
        x = x.to(dtype) if isinstance(x, Tensor) else x
    if isinstance(x, SparseMatrix):
        return x.times(weight.T, plus)
    is_fit = x.is_cpu and weight.is_cpu and x.dtype == weight.dtype
    is_fit &= plus is None or (plus.dtype, plus.shape) == (x.dtype, (len(x), len(weight)))
    if is_fit and len(x) * weight.shape[1] * max(len(weight), _NARROWEST) >= _LARGE:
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


class _LargeLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, plus: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        if plus is not None:
            ctx.mark_dirty(plus)
        return backend_for(x).product(x, weight.T, plus)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        kernels = backward_backend(grad)
        needs_x, needs_weight, needs_plus = ctx.needs_input_grad
        return (
            kernels.product(grad, weight, None) if needs_x else None,
            kernels.transposed_product(grad, x) if needs_weight else None,
            grad if needs_plus else None,
        )
