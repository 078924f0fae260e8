"""activation(norm(x + shift)) as one autograd node, on the CPU."""

from typing import Any

import torch
from torch import Tensor, nn

from vicinal.kernels import backend_for
from vicinal.kernels.precision import wide_dtype
from vicinal.ops.activation import Activation, drawn
from vicinal.ops.autograd import backward_backend, is_worth_fusing


def fused_norm(norm: Any, x: Tensor, shift: Tensor | None, activation: Activation) -> Tensor | None:
    """Do a PyTorch norm's work, running statistics included. Give None where the kernels cannot."""
    if not is_worth_fusing(x.shape[0], x) or type(norm) not in (nn.BatchNorm1d, nn.LayerNorm):
        return None
    weight, bias = norm.weight, norm.bias
    is_batch = isinstance(norm, nn.BatchNorm1d)
    vectors = [weight, bias, *([norm.running_mean, norm.running_var] if is_batch else [])]
    fitting = wide_dtype(x.dtype), x.shape[1:], True, True
    for each in vectors if shift is None else [*vectors, shift]:
        if each is None or (each.dtype, each.shape, each.is_cpu, each.is_contiguous()) != fitting:
            return None

    eps = float(norm.eps)
    if not is_batch:
        return _LayerNorm.apply(x, shift, weight, bias, (eps, *drawn(activation)))
    if norm.training and norm.momentum is not None and norm.track_running_stats:
        running = norm.running_mean, norm.running_var, float(norm.momentum)
        mean, variance = backend_for(x).moments(x, shift, *running)
        norm.num_batches_tracked.add_(1)
        return _BatchNorm.apply(x, shift, weight, bias, mean, variance, (eps, *drawn(activation)))
    if norm.training or torch.is_grad_enabled():
        return None
    mean = norm.running_mean if shift is None else norm.running_mean - shift
    terms = mean, norm.running_var, weight, bias, eps
    return backend_for(x).batch_norm(x, *terms, *drawn(activation))


class _BatchNorm(torch.autograd.Function):
    """The batch's mean cancels the shift, whose gradient is therefore 0."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        _shift: Tensor | None,
        weight: Tensor,
        bias: Tensor,
        mean: Tensor,
        variance: Tensor,
        options: tuple[Any, ...],
    ) -> Tensor:
        ctx.options = options
        ctx.save_for_backward(x, mean, variance, weight, bias)
        return backend_for(x).batch_norm(x, mean, variance, weight, bias, *options)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_x, grad_weight, grad_bias = backward_backend(grad).batch_norm_backward(
            *ctx.saved_tensors, *ctx.options, grad
        )
        grad_shift = 0 * grad_bias if ctx.needs_input_grad[1] else None
        return grad_x, grad_shift, grad_weight, grad_bias, None, None, None


class _LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        shift: Tensor | None,
        weight: Tensor,
        bias: Tensor,
        options: tuple[Any, ...],
    ) -> Tensor:
        ctx.options = options
        ctx.save_for_backward(x, shift, weight, bias)
        return backend_for(x).layer_norm(x, shift, weight, bias, *options)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_x, grad_shift, grad_weight, grad_bias = backward_backend(grad).layer_norm_backward(
            *ctx.saved_tensors, *ctx.options, grad
        )
        return grad_x, grad_shift if ctx.needs_input_grad[1] else None, grad_weight, grad_bias, None
