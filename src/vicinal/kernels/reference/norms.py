"""Batch and layer normalisation, with the activation that follows."""

import torch
from torch import Tensor

from vicinal.kernels.precision import wide
from vicinal.kernels.reference.activation import activate, activate_backward


def moments(
    x: Tensor, shift: Tensor | None, running_mean: Tensor, running_variance: Tensor, momentum: float
) -> tuple[Tensor, Tensor]:
    """Each column's mean and variance. The running ones move towards those of x + shift."""
    mean = wide(x).mean(0)
    running_mean.lerp_(mean if shift is None else mean + shift, momentum)
    running_variance.lerp_(wide(x).var(0), momentum)
    return mean, wide(x).var(0, correction=0)


def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    relu: bool,
    rate: float,
    seed: int,
) -> Tensor:
    """dropout(relu(weight · (x - mean) / √(variance + eps) + bias))."""
    standard = (x - mean) * (variance + eps).rsqrt()
    return activate(weight * standard, bias, relu, rate, seed, torch.empty_like(x))


def batch_norm_backward(
    x: Tensor,
    _mean: Tensor,
    _variance: Tensor,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    relu: bool,
    rate: float,
    seed: int,
    grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gradients for `x`, `weight` and `bias`, where the mean and the variance are x's own."""
    options = eps, relu, rate, seed
    grad_x, grad_weight, grad_bias = _norm_backward(wide(x), 0, weight, bias, *options, grad)
    return grad_x.to(x.dtype), grad_weight, grad_bias


def layer_norm(
    x: Tensor,
    shift: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    relu: bool,
    rate: float,
    seed: int,
) -> Tensor:
    """As `batch_norm` of x + shift, but with each row's own mean and variance."""
    standard, _ = _standardised(wide(x) if shift is None else x + shift, 1, eps)
    return activate(weight * standard, bias, relu, rate, seed, torch.empty_like(x))


def layer_norm_backward(
    x: Tensor,
    shift: Tensor | None,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    relu: bool,
    rate: float,
    seed: int,
    grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Gradients for `x`, `shift`, `weight` and `bias`."""
    z = wide(x) if shift is None else x + shift
    grad_z, grad_weight, grad_bias = _norm_backward(z, 1, weight, bias, eps, relu, rate, seed, grad)
    return grad_z.to(x.dtype), grad_z.sum(0), grad_weight, grad_bias


def _standardised(x: Tensor, dim: int, eps: float) -> tuple[Tensor, Tensor]:
    """(x - mean) / deviation along a dimension, and 1 / deviation."""
    inverse = (x.var(dim, correction=0, keepdim=True) + eps).rsqrt()
    return (x - x.mean(dim, keepdim=True)) * inverse, inverse


def _norm_backward(
    x: Tensor,
    dim: int,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    relu: bool,
    rate: float,
    seed: int,
    grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    standard, inverse = _standardised(x, dim, eps)
    grad, grad_bias = activate_backward(weight * standard + bias, relu, rate, seed, wide(grad))
    g = weight * grad
    grad_x = g - g.mean(dim, keepdim=True) - standard * (g * standard).mean(dim, keepdim=True)
    return inverse * grad_x, (grad * standard).sum(0), grad_bias
