"""A two-layer perceptron with a skip, whose output goes on to `batch_norm`."""

from typing import Any

from torch import Tensor

from vicinal.kernels.reference.norms import batch_norm_backward, moments


def residual_perceptron(
    x: Tensor, skip: Tensor, first: Tensor, bias: Tensor, second: Tensor, *running: Any
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """hidden = relu(x @ first.T + bias), y = hidden @ second.T + skip, and y's `moments`.

    `running` holds the other arguments of `moments`.
    """
    hidden = (x @ first.T + bias).relu()
    y = hidden @ second.T + skip
    return hidden, y, *moments(y, *running)


def residual_perceptron_backward(
    x: Tensor, hidden: Tensor, first: Tensor, second: Tensor, x_has_skip: bool, *of_norm: Any
) -> tuple[Tensor, ...]:
    """Gradients for `x`, `skip`, `first`, `bias`, `second`, and the norm's weight and bias.

    `of_norm` holds the arguments of `batch_norm_backward`. If `x_has_skip`, the skip is also a term
    of x, and gets x's gradient too.
    """
    grad_y, *for_norm = batch_norm_backward(*of_norm)
    grad_hidden = (grad_y @ second) * (hidden > 0)
    grad_x = grad_hidden @ first
    grad_skip = grad_y + grad_x if x_has_skip else grad_y
    return grad_x, grad_skip, grad_hidden.T @ x, grad_hidden.sum(0), grad_y.T @ hidden, *for_norm
