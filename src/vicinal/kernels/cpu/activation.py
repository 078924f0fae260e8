"""Bias, ReLU and dropout in one pass over memory. `kernels.reference` specifies each function."""

from functools import lru_cache

import torch
from torch import Tensor

from vicinal.kernels import dropout
from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import chunk_number, launch
from vicinal.kernels.cpu.vector import Array, Tile, Vector, fill, load, store, uniform, where
from vicinal.kernels.csr import even_chunks
from vicinal.kernels.memory import empty_like
from vicinal.kernels.precision import wide_dtype

_CELLS_PER_CHUNK = 16384

# fmt: off


def row_chunks(matrix: Tensor) -> Array:
    rows, columns = matrix.shape
    return even_chunks(rows, max(_CELLS_PER_CHUNK // max(columns, 1), 1))


def bias_row(bias: Tensor | None, like: Tensor) -> Tensor:
    """Adding -0.0 changes nothing, and spares compiling a variant without bias."""
    return _no_bias(like.shape[1], wide_dtype(like.dtype)) if bias is None else bias


@lru_cache(maxsize=16)
def _no_bias(channels: int, dtype: torch.dtype) -> Tensor:
    return torch.full((channels,), -0.0, dtype=dtype, device="cpu")


def activation_options(relu: bool, rate: float, seed: int) -> tuple[bool, float, float, int]:
    """The arguments that `activated` takes last."""
    return relu, rate, dropout.scale(rate), seed


@helper
def activated(
    values: Vector, row: int, tile: Tile, relu: bool, rate: float, scale: float, seed: int
) -> Vector:
    if relu:
        values = where(values < 0, 0, values)
    if rate > 0:
        values = where(uniform(seed, row, tile) < rate, 0, scale * values)
    return values


def activate(
    x: Tensor, bias: Tensor | None, relu: bool, rate: float, seed: int, out: Tensor
) -> Tensor:
    options = activation_options(relu, rate, seed)
    launch(activate_rows, row_chunks(x), x, 1, x, bias_row(bias, x), *options, out)
    return out


@helper
def activate_rows(
    start: int, stop: int, tile: Tile,
    x: Array, bias: Array, relu: bool, rate: float, scale: float, seed: int, out: Array,
) -> None:
    shift = load(bias, 0, tile)
    for row in range(start, stop):
        values = load(x, row, tile) + shift
        store(out, row, tile, activated(values, row, tile, relu, rate, scale, seed))


def chunk_sums(chunks: Array, count: int, like: Tensor) -> Tensor:
    """Room for `count` sums over the rows of each chunk, which a kernel then writes."""
    rows, columns = like.shape
    allocate = torch.empty if rows else torch.zeros
    return allocate((len(chunks) - 1) * count, columns, dtype=wide_dtype(like.dtype), device="cpu")


def column_sums(x: Tensor) -> Tensor:
    chunks = row_chunks(x)
    sums = chunk_sums(chunks, 1, x)
    launch(_column_sums, chunks, x, 1, x, sums)
    return sums.sum(0)


@helper
def _column_sums(start: int, stop: int, tile: Tile, x: Array, sums: Array) -> None:
    total = fill(tile, 0)
    for row in range(start, stop):
        total += load(x, row, tile)
    if start < stop:
        store(sums, chunk_number(start, len(sums), len(x)), tile, total)


def activate_backward(
    out: Tensor, relu: bool, rate: float, seed: int, grad: Tensor
) -> tuple[Tensor, Tensor]:
    chunks = row_chunks(grad)
    grad_x = empty_like(grad)
    sums = chunk_sums(chunks, 1, grad)
    options = activation_options(relu, rate, seed)
    launch(_activate_backward, chunks, grad, 1, out, *options, grad, grad_x, sums)
    return grad_x, sums.sum(0)


@helper
def _activate_backward(
    start: int, stop: int, tile: Tile,
    out: Array, relu: bool, rate: float, scale: float, seed: int,
    grad: Array, grad_x: Array, sums: Array,
) -> None:
    total = fill(tile, 0)
    for row in range(start, stop):
        values = scale * load(grad, row, tile)
        if relu:  # a dropped cell is 0 too, so the mask need not be drawn again
            values = where(load(out, row, tile) > 0, values, 0)
        elif rate > 0:
            values = where(uniform(seed, row, tile) < rate, 0, values)
        store(grad_x, row, tile, values)
        total += values
    if start < stop:
        store(sums, chunk_number(start, len(sums), len(grad)), tile, total)
