"""Bias, ReLU and dropout as one operation."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph.tracing import is_traced
from vicinal.kernels import backend_for
from vicinal.kernels.memory import empty_like
from vicinal.kernels.precision import wide_as, wide_dtype
from vicinal.ops import traceable
from vicinal.ops.autograd import backward_backend, uncompiled

# A matrix this small stays in the cache, where calling our kernel costs more than it saves.
_SMALL_CELLS = 1 << 18


@dataclass(frozen=True, kw_only=True)
class Activation:
    """Computes dropout(relu(x + bias)) in one pass, and stores no mask. Each step is optional.

    Pass one to a layer as `activation=`. It has no evaluation mode, so give `dropout=0` there. Its
    masks follow `torch.manual_seed`.

    Args:
        relu: Whether to apply ReLU.
        dropout: The dropout rate.
    """

    relu: bool = False
    dropout: float = 0.0

    def __post_init__(self) -> None:
        check_rate("dropout", self.dropout)

    @uncompiled
    def __call__(self, x: Tensor, bias: Tensor | None = None, *, inplace: bool = False) -> Tensor:
        """Apply the steps.

        Args:
            x: A matrix, `[rows, channels]`.
            bias: A vector to add first, `[channels]`.
            inplace: Whether `x` may be overwritten.

        Returns:
            The result, `[rows, channels]`. If there are no steps, it is `x` itself.
        """
        if bias is None and not self.relu and self.dropout == 0:
            return x
        if x.ndim != 2 or not x.is_floating_point():
            raise InputError(f"Expected a floating-point matrix, not {x.dtype} {list(x.shape)}.")
        fitting = wide_dtype(x.dtype), x.device, x.shape[1:]
        if bias is not None and (bias.dtype, bias.device, bias.shape) != fitting:
            bias = wide_as(bias, x).expand(x.shape[1])
        if is_traced():
            return traceable.activate(x, bias, self.relu, self.dropout)
        inplace = inplace and x.is_contiguous() and not x._is_view()
        if self.dropout == 0 and x.numel() <= _SMALL_CELLS:
            if bias is not None:
                x = (x if inplace else x.clone()).add_(bias)
                inplace = True
            return (x.relu_() if inplace else x.relu()) if self.relu else x
        return _Activate.apply(x, bias, *drawn(self), inplace)


def drawn(activation: Activation) -> tuple[bool, float, int]:
    """The kernels' arguments: whether to rectify, the rate, and a new seed for the mask."""
    seed = int(torch.randint(2**31, (), device="cpu")) if activation.dropout else 0
    return activation.relu, float(activation.dropout), seed


def check_rate(name: str, rate: float) -> None:
    if not 0 <= rate <= 1:
        raise InputError(f"{name} must be between 0 and 1, not {rate}.")


IDENTITY = Activation()
RELU = Activation(relu=True)


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, bias: Tensor | None, relu: bool, rate: float, seed: int, inplace: bool
    ) -> Tensor:
        out = backend_for(x).activate(x, bias, relu, rate, seed, x if inplace else empty_like(x))
        if inplace:
            ctx.mark_dirty(x)
        ctx.options = relu, rate, seed
        ctx.save_for_backward(out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (out,) = ctx.saved_tensors
        grad, grad_bias = activation_backward(out, ctx.options, grad, ctx.needs_input_grad[1])
        return grad, grad_bias, None, None, None, None


def activation_backward(
    out: Tensor | None, options: tuple[bool, float, int], grad: Tensor, needs_bias: bool
) -> tuple[Tensor, Tensor | None]:
    """Gradients for the input and the bias. `out` is needed only after a ReLU."""
    relu, rate, _ = options
    kernels = backward_backend(grad)
    if not (relu or rate):
        return grad, kernels.column_sums(grad) if needs_bias else None
    out = grad if out is None else out  # unread, but one compiled kernel then serves both
    grad, grad_bias = kernels.activate_backward(out, *options, grad)
    return grad, grad_bias if needs_bias else None
