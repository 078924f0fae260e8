"""Batch and layer normalisation, each fused with ReLU and dropout. See `kernels.reference`.

A backward pass works the mask out again, which costs less than reading the output.
"""

from typing import Any

import torch
from torch import Tensor

from vicinal.kernels import reference
from vicinal.kernels.cpu.activation import (
    activated,
    activation_options,
    bias_row,
    chunk_sums,
    row_chunks,
)
from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import chunk_number, launch, launch_serial
from vicinal.kernels.cpu.vector import (
    Array,
    Tile,
    Vector,
    fill,
    head_sums,
    load,
    spread,
    sqrt,
    store,
    where,
    within,
)
from vicinal.kernels.memory import empty_like

_ROWS_PER_BLOCK = 32  # They stay in the cache between the passes for their mean and variance.
_WIDEST_ROW = 1024  # Layer normalisation takes a whole row as one tile.
_WHOLE_ROW_BYTES = 8 * _WIDEST_ROW

# fmt: off


def moments(
    x: Tensor, shift: Tensor | None, running_mean: Tensor, running_variance: Tensor, momentum: float
) -> tuple[Tensor, Tensor]:
    chunks = row_chunks(x)
    parts = chunk_sums(chunks, 2, x)
    launch(chunk_moments, chunks, x, 1, x, parts)
    return merged_moments(x, chunks, parts, shift, running_mean, running_variance, momentum)


def merged_moments(
    x: Tensor, chunks: Array, parts: Tensor,
    shift: Tensor | None, running_mean: Tensor, running_variance: Tensor, momentum: float,
) -> tuple[Tensor, Tensor]:
    """Finish `moments`, from the `chunk_moments` of each chunk."""
    mean, variance = torch.empty_like(running_mean), torch.empty_like(running_mean)
    running = bias_row(shift, x), running_mean, running_variance, float(momentum)
    launch_serial(_merge_moments, x.shape[0], chunks, parts, mean, variance, *running)
    return mean, variance


@helper
def _merge_moments(
    _start: int, rows: int, chunks: Array, parts: Array, mean: Array, variance: Array,
    shift: Array, running_mean: Array, running_variance: Array, momentum: float,
) -> None:
    for column in range(len(mean)):
        total = squares = 0.0
        for k in range(len(chunks) - 1):
            total += (chunks[k + 1] - chunks[k]) * parts[2 * k, column]
        own_mean = total / rows
        for k in range(len(chunks) - 1):
            gap = parts[2 * k, column] - own_mean
            squares += parts[2 * k + 1, column] + (chunks[k + 1] - chunks[k]) * gap * gap
        mean[column] = own_mean
        variance[column] = squares / rows
        running_mean[column] += momentum * (own_mean + shift[column] - running_mean[column])
        running_variance[column] += momentum * (squares / (rows - 1) - running_variance[column])


@helper
def chunk_moments(start: int, stop: int, tile: Tile, x: Array, parts: Array) -> None:
    """Merge blocks' means and sums of squares (Chan et al., 1979), in which nothing cancels."""
    mean = squares = fill(tile, 0)
    for first in range(start, stop, _ROWS_PER_BLOCK):
        end = min(first + _ROWS_PER_BLOCK, stop)
        total = fill(tile, 0)
        for row in range(first, end):
            total += load(x, row, tile)
        block_mean = total * (1 / (end - first))
        for row in range(first, end):
            centred = load(x, row, tile) - block_mean
            squares += centred * centred
        step = block_mean - mean
        share = (end - first) / (end - start)
        mean += share * step
        squares += (share * (first - start)) * step * step
    chunk = chunk_number(start, len(parts) // 2, len(x))
    store(parts, 2 * chunk, tile, mean)
    store(parts, 2 * chunk + 1, tile, squares)


@helper
def _before_activation(
    grad: Vector, normalised: Vector, row: int, tile: Tile,
    relu: bool, rate: float, scale: float, seed: int,
) -> Vector:
    """Carry a gradient back through dropout and ReLU."""
    if relu:
        grad = where(normalised > 0, grad, 0)
    return activated(grad, row, tile, False, rate, scale, seed)


@helper
def _column_terms(
    means: Array, variances: Array, weights: Array, biases: Array, eps: float, tile: Tile
) -> tuple[Vector, Vector, Vector, Vector]:
    """The mean, 1 / deviation, the weight over the deviation, and the bias."""
    inverse = 1 / sqrt(load(variances, 0, tile) + eps)
    return load(means, 0, tile), inverse, inverse * load(weights, 0, tile), load(biases, 0, tile)


def batch_norm(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor, eps: float,
    relu: bool, rate: float, seed: int,
) -> Tensor:
    out = empty_like(x)
    inputs = x, mean, variance, weight, bias, eps, *activation_options(relu, rate, seed)
    launch(_batch_norm, row_chunks(x), x, 1, *inputs, out)
    return out


@helper
def _batch_norm(
    start: int, stop: int, tile: Tile,
    x: Array, means: Array, variances: Array, weights: Array, biases: Array, eps: float,
    relu: bool, rate: float, scale: float, seed: int, out: Array,
) -> None:
    mean, _, gain, bias = _column_terms(means, variances, weights, biases, eps, tile)
    for row in range(start, stop):
        normalised = gain * (load(x, row, tile) - mean) + bias
        store(out, row, tile, activated(normalised, row, tile, relu, rate, scale, seed))


def batch_norm_backward(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor, eps: float,
    relu: bool, rate: float, seed: int, grad: Tensor,
) -> tuple[Tensor, ...]:
    inputs = x, mean, variance, weight, bias, eps, *activation_options(relu, rate, seed), grad
    sums = batch_sums(*inputs)
    grad_x = empty_like(x)
    launch(batch_norm_backward_rows, row_chunks(x), x, 1, *inputs, sums, grad_x)
    return grad_x, *sums.unbind()


def batch_sums(x: Tensor, *inputs: Any) -> Tensor:
    """The gradients for a batch norm's weight and bias, as two rows."""
    chunks = row_chunks(x)
    parts = chunk_sums(chunks, 2, x)
    launch(_batch_sums, chunks, x, 1, x, *inputs, parts)
    return parts.view(-1, 2, x.shape[1]).sum(0)


@helper
def _batch_sums(
    start: int, stop: int, tile: Tile,
    x: Array, means: Array, variances: Array, weights: Array, biases: Array, eps: float,
    relu: bool, rate: float, scale: float, seed: int, grad: Array, parts: Array,
) -> None:
    mean, inverse, gain, bias = _column_terms(means, variances, weights, biases, eps, tile)
    for_weight = for_bias = fill(tile, 0)
    for row in range(start, stop):
        centred = load(x, row, tile) - mean
        upstream = load(grad, row, tile)
        g = _before_activation(upstream, gain * centred + bias, row, tile, relu, rate, scale, seed)
        for_weight += g * centred
        for_bias += g
    chunk = chunk_number(start, len(parts) // 2, len(x))
    store(parts, 2 * chunk, tile, inverse * for_weight)
    store(parts, 2 * chunk + 1, tile, for_bias)


@helper
def batch_norm_backward_rows(
    start: int, stop: int, tile: Tile,
    x: Array, means: Array, variances: Array, weights: Array, biases: Array, eps: float,
    relu: bool, rate: float, scale: float, seed: int, grad: Array, sums: Array, grad_x: Array,
) -> None:
    mean, inverse, gain, bias = _column_terms(means, variances, weights, biases, eps, tile)
    slope = inverse * load(sums, 0, tile) / len(x)
    mean_grad = load(sums, 1, tile) / len(x)
    for row in range(start, stop):
        centred = load(x, row, tile) - mean
        upstream = load(grad, row, tile)
        g = _before_activation(upstream, gain * centred + bias, row, tile, relu, rate, scale, seed)
        store(grad_x, row, tile, gain * (g - mean_grad - slope * centred))


@helper
def _row_mean(values: Vector, tile: Tile, channels: int) -> Vector:
    return spread(tile, head_sums(tile, values) * (1 / channels))


@helper
def _standardised(values: Vector, tile: Tile, channels: int, eps: float) -> tuple[Vector, Vector]:
    """(row - mean) / deviation, and 1 / deviation."""
    centred = within(tile, values - _row_mean(values, tile, channels))
    variance = head_sums(tile, centred * centred) * (1 / channels)
    inverse = spread(tile, 1 / sqrt(variance + eps))
    return inverse * centred, inverse


def layer_norm(
    x: Tensor, shift: Tensor | None, weight: Tensor, bias: Tensor, eps: float,
    relu: bool, rate: float, seed: int,
) -> Tensor:
    if x.shape[1] > _WIDEST_ROW:
        return reference.layer_norm(x, shift, weight, bias, eps, relu, rate, seed)
    out = empty_like(x)
    inputs = x, bias_row(shift, x), weight, bias, eps, *activation_options(relu, rate, seed)
    launch(_layer_norm, row_chunks(x), x, 1, *inputs, out, tile_bytes=_WHOLE_ROW_BYTES)
    return out


@helper
def _layer_norm(
    start: int, stop: int, tile: Tile,
    x: Array, shifts: Array, weights: Array, biases: Array, eps: float,
    relu: bool, rate: float, scale: float, seed: int, out: Array,
) -> None:
    for row in range(start, stop):
        shifted = load(x, row, tile) + load(shifts, 0, tile)
        standard, _ = _standardised(shifted, tile, x.shape[1], eps)
        normalised = load(weights, 0, tile) * standard + load(biases, 0, tile)
        store(out, row, tile, activated(normalised, row, tile, relu, rate, scale, seed))


def layer_norm_backward(
    x: Tensor, shift: Tensor | None, weight: Tensor, bias: Tensor, eps: float,
    relu: bool, rate: float, seed: int, grad: Tensor,
) -> tuple[Tensor, ...]:
    if x.shape[1] > _WIDEST_ROW:
        return reference.layer_norm_backward(x, shift, weight, bias, eps, relu, rate, seed, grad)
    chunks = row_chunks(x)
    parts = chunk_sums(chunks, 3, x)
    grad_x = empty_like(x)
    inputs = x, bias_row(shift, x), weight, bias, eps, *activation_options(relu, rate, seed), grad
    launch(_layer_norm_backward, chunks, x, 1, *inputs, grad_x, parts, tile_bytes=_WHOLE_ROW_BYTES)
    sums = parts.view(-1, 3, x.shape[1]).sum(0)
    return grad_x, *sums.unbind()


@helper
def _layer_norm_backward(
    start: int, stop: int, tile: Tile,
    x: Array, shifts: Array, weights: Array, biases: Array, eps: float,
    relu: bool, rate: float, scale: float, seed: int, grad: Array, grad_x: Array, parts: Array,
) -> None:
    channels = x.shape[1]
    for_shift = for_weight = for_bias = fill(tile, 0)
    for row in range(start, stop):
        shifted = load(x, row, tile) + load(shifts, 0, tile)
        standard, inverse = _standardised(shifted, tile, channels, eps)
        weight = load(weights, 0, tile)
        normalised = weight * standard + load(biases, 0, tile)
        upstream = load(grad, row, tile)
        g = _before_activation(upstream, normalised, row, tile, relu, rate, scale, seed)
        for_weight += g * standard
        for_bias += g
        g = weight * g
        g = g - _row_mean(g, tile, channels) - standard * _row_mean(g * standard, tile, channels)
        for_shift += inverse * g
        store(grad_x, row, tile, inverse * g)
    chunk = chunk_number(start, len(parts) // 3, len(x))
    store(parts, 3 * chunk, tile, for_shift)
    store(parts, 3 * chunk + 1, tile, for_weight)
    store(parts, 3 * chunk + 2, tile, for_bias)
