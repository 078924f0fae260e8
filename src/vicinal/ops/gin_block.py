"""A whole hidden layer of a residual GIN as one autograd node, for training on small batches."""

from typing import Any

import torch
from torch import Tensor, nn

from vicinal.kernels import backend_for
from vicinal.ops.activation import Activation, drawn
from vicinal.ops.autograd import backward_backend, is_worth_fusing
from vicinal.ops.sparse import SparseMatrix

# With more cells, the arithmetic hides the cost of separate steps, which need less memory.
_MOST_CELLS = 1 << 20


def gin_block(
    inputs: Tensor | SparseMatrix,
    skip: Tensor,
    first: nn.Linear,
    second: nn.Linear,
    norm: nn.BatchNorm1d,
    activation: Activation,
) -> Tensor | None:
    """activation(norm(second(relu(first(x))) + skip)), or None where the kernels cannot do it.

    `inputs` is x, or else a constant matrix A for which x = A skip + skip.
    """
    rows, width = skip.shape
    is_training = norm.training and norm.momentum is not None and norm.track_running_stats
    if not (is_training and is_worth_fusing(rows, skip) and rows * width <= _MOST_CELLS):
        return None
    matrix, x = (inputs, None) if isinstance(inputs, SparseMatrix) else (None, inputs)
    parameters = first.weight, first.bias, second.weight, second.bias, norm.weight, norm.bias
    running = norm.running_mean, norm.running_var
    square, vector = (width, width), (width,)
    shapes = square, vector, square, *[vector] * 5, skip.shape, skip.shape
    tensors = *parameters, *running, skip, skip if x is None else x
    if torch.is_autocast_enabled("cpu") or not all(map(_is_plain, tensors, shapes)):
        return None
    if matrix is not None and (matrix.values is not None or matrix.shape != (rows, rows)):
        return None

    norm.num_batches_tracked.add_(1)  # type: ignore[union-attr]
    options = float(norm.eps), *drawn(activation)
    return _Block.apply(matrix, (*running, norm.momentum), options, x, skip, *parameters)


def _is_plain(tensor: Tensor | None, shape: tuple[int, ...]) -> bool:
    if tensor is None or tensor.dtype != torch.float32:
        return False
    return tensor.is_cpu and tensor.shape == shape and tensor.is_contiguous()


class _Block(torch.autograd.Function):
    """The batch's mean cancels the second bias, whose gradient is therefore 0."""

    @staticmethod
    def forward(
        ctx: Any,
        matrix: SparseMatrix | None,
        running: tuple[Tensor, Tensor, float],
        options: tuple[Any, ...],
        x: Any,
        skip: Tensor,
        *parameters: Tensor,
    ) -> Tensor:
        first, bias, second, shift, *of_norm = parameters
        kernels = backend_for(skip)
        if matrix is not None:
            x = kernels.weighted_sum(*matrix.rows, skip, skip)
        hidden, *to_normalise = kernels.residual_perceptron(
            x, skip, first, bias, second, shift, *running
        )
        ctx.matrix = matrix
        ctx.options = options
        ctx.save_for_backward(x, skip, first, bias, second, hidden, *to_normalise, *of_norm)
        return kernels.batch_norm(*to_normalise, *of_norm, *options)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, skip, first, bias, second, hidden, y, *of_norm = ctx.saved_tensors
        matrix = ctx.matrix
        kernels = backward_backend(grad)
        if torch.is_grad_enabled():  # The second derivative must reach the inputs through these.
            x = x if matrix is None else kernels.weighted_sum(*matrix.rows, skip, skip)
            hidden = (x @ first.T + bias).relu()
            y = hidden @ second.T + skip
        grad_x, grad_skip, *of_perceptron, grad_weight, grad_bias = (
            kernels.residual_perceptron_backward(
                x, hidden, first, second, matrix is not None, y, *of_norm, *ctx.options, grad
            )
        )
        if matrix is not None:
            grad_skip = kernels.weighted_sum(*matrix.columns, grad_x, grad_skip)
            grad_x = None
        of_parameters = *of_perceptron, 0 * grad_bias, grad_weight, grad_bias
        return None, None, None, grad_x, grad_skip, *of_parameters
