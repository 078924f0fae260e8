"""A residual perceptron and its batch norm, in few calls. `kernels.reference` specifies both.

On a batch of small graphs, calling a kernel costs more than running it. So here each chunk of rows
goes through several kernels in one call, and stays in the cache between them.
"""

from typing import Any

import torch
from torch import Tensor

from vicinal.kernels import reference
from vicinal.kernels.cpu import dense, norms
from vicinal.kernels.cpu.activation import activation_options, chunk_sums
from vicinal.kernels.cpu.dense import multiply_rows, sum_outer_products
from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import chunk_number, launch
from vicinal.kernels.cpu.norms import batch_norm_backward_rows, chunk_moments
from vicinal.kernels.cpu.vector import Array, Tile, fill, load, store, where
from vicinal.kernels.csr import even_chunks
from vicinal.kernels.memory import empty_like

_ROWS_PER_CHUNK = 256

# fmt: off


def residual_perceptron(
    x: Tensor, skip: Tensor, first: Tensor, bias: Tensor, second: Tensor, *running: Any
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    if not _suits(x, first):
        return reference.residual_perceptron(x, skip, first, bias, second, *running)
    chunks = even_chunks(x.shape[0], _ROWS_PER_CHUNK)
    hidden, y, parts = empty_like(x), empty_like(x), chunk_sums(chunks, 2, x)
    weights = torch.cat([first.T, second.T])
    arguments = x, skip, weights, bias, hidden, y, parts
    launch(_forward, chunks, x, 1, *arguments, tile_bytes=dense.TILE_BYTES, stages=2)
    return hidden, y, *norms.merged_moments(y, chunks, parts, *running)


def _suits(x: Tensor, first: Tensor) -> bool:
    return dense.suits(x, x.shape[1]) and first.shape[0] == x.shape[1]


@helper
def _forward(
    start: int, stop: int, tile: Tile, stage: int,
    x: Array, skip: Array, weights: Array, bias: Array, hidden: Array, y: Array, parts: Array,
) -> None:
    width = x.shape[1]
    is_first = stage == 0
    if not is_first:
        for row in range(start, stop):
            store(y, row, tile, load(skip, row, tile))
    weight = weights[stage * width : (stage + 1) * width]
    multiply_rows(
        start, stop, tile, x if is_first else hidden, weight, not is_first,
        hidden if is_first else y, is_first, bias, True, 0.0, 1.0, 0,
    )
    if not is_first:
        chunk_moments(start, stop, tile, y, parts)


def residual_perceptron_backward(
    x: Tensor, hidden: Tensor, first: Tensor, second: Tensor, x_has_skip: bool, *of_norm: Any
) -> tuple[Tensor, ...]:
    if not _suits(x, first):
        layers = x, hidden, first, second
        return reference.residual_perceptron_backward(*layers, x_has_skip, *of_norm)
    rows, width = x.shape
    *terms, relu, rate, seed, grad = of_norm
    norm_inputs: tuple[Any, ...] = *terms, *activation_options(relu, rate, seed), grad
    for_norm = norms.batch_sums(*norm_inputs)

    chunks = even_chunks(rows, _ROWS_PER_CHUNK)
    grad_y, grad_hidden, grad_x = empty_like(x), empty_like(x), empty_like(x)
    parts = chunk_sums(chunks, 2 * width + 1, x)
    launch(
        _backward, chunks, x, 1, x, hidden, first, second, x_has_skip, grad_y, grad_hidden, grad_x,
        parts, *norm_inputs, for_norm, tile_bytes=dense.TILE_BYTES, stages=3,
    )
    sums = parts.view(-1, 2 * width + 1, width).sum(0)
    return grad_x, grad_y, sums[width:-1], sums[-1], sums[:width], *for_norm.unbind()


@helper
def _backward(
    start: int, stop: int, tile: Tile, stage: int,
    x: Array, hidden: Array, first: Array, second: Array, x_has_skip: bool,
    grad_y: Array, grad_hidden: Array, grad_x: Array, parts: Array,
    y: Array, means: Array, variances: Array, weights: Array, biases: Array, eps: float,
    relu: bool, rate: float, scale: float, seed: int, grad: Array, for_norm: Array,
) -> None:
    """Each chunk's `parts` are for the second weight, then the first, then the bias."""
    if stage == 0:
        batch_norm_backward_rows(
            start, stop, tile, y, means, variances, weights, biases, eps,
            relu, rate, scale, seed, grad, for_norm, grad_y,
        )
        return

    width = x.shape[1]
    own = (2 * width + 1) * chunk_number(start, len(parts) // (2 * width + 1), len(x))
    is_second = stage == 1
    upstream = grad_y if is_second else grad_hidden
    for_weight = parts[own + (stage - 1) * width : own + stage * width]
    sum_outer_products(start, stop, tile, upstream, hidden if is_second else x, for_weight)
    multiply_rows(
        start, stop, tile, upstream, second if is_second else first, False,
        grad_hidden if is_second else grad_x, False, biases, False, 0.0, 1.0, 0,
    )
    if is_second:
        for_bias = fill(tile, 0)
        for row in range(start, stop):
            values = where(load(hidden, row, tile) > 0, load(grad_hidden, row, tile), 0)
            store(grad_hidden, row, tile, values)
            for_bias += values
        store(parts, own + 2 * width, tile, for_bias)
    elif x_has_skip:
        for row in range(start, stop):
            store(grad_y, row, tile, load(grad_y, row, tile) + load(grad_x, row, tile))
