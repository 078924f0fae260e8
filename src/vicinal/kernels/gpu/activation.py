"""Bias, ReLU and dropout in one pass over memory. `kernels.reference` specifies each function."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from vicinal.kernels import dropout
from vicinal.kernels.gpu.launch import run, tile_shape

_ROW_STEP, _COLUMN_STEP = tl.constexpr(dropout.ROW_STEP), tl.constexpr(dropout.COLUMN_STEP)
_SHIFT_1, _FACTOR_1, _SHIFT_2, _FACTOR_2 = map(tl.constexpr, sum(dropout.MIXING_ROUNDS, ()))
_UNUSED_BITS, _LEVELS = (
    tl.constexpr(32 - dropout.UNIFORM_BITS),
    tl.constexpr(2**dropout.UNIFORM_BITS),
)


@triton.jit
def _mixed(bits: tl.tensor) -> tl.tensor:
    bits = (bits ^ (bits >> _SHIFT_1)) * _FACTOR_1
    return (bits ^ (bits >> _SHIFT_2)) * _FACTOR_2


@triton.jit(do_not_specialize=["seed", "count"])
def _activate(
    x: tl.tensor,
    bias: tl.tensor,
    gate: tl.tensor,
    out: tl.tensor,
    rate: tl.tensor,
    scale: tl.tensor,
    seed: tl.tensor,
    count: tl.tensor,
    RELU: tl.constexpr,
    DROPS: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    cell, mask = row * WIDTH + column, (row < count) & (column < WIDTH)
    values = tl.load(x + cell, mask, 0.0).to(tl.float32)
    if bias is not None:
        values += tl.load(bias + column, column < WIDTH, 0.0)
    if RELU:
        values = tl.where(values < 0, 0.0, values)
    if gate is not None:
        values = tl.where(tl.load(gate + cell, mask, 0.0).to(tl.float32) > 0, values, 0.0)
    if DROPS:
        key = _mixed(row.to(tl.uint32) * _ROW_STEP + seed.to(tl.uint32))
        bits = _mixed(key + column.to(tl.uint32) * _COLUMN_STEP) >> _UNUSED_BITS
        values = tl.where(bits.to(tl.float32) < rate * _LEVELS, 0.0, scale * values)
    tl.store(out + cell, values.to(out.dtype.element_ty), mask)


def _launch(out: Tensor, inputs: tuple[Any, ...], relu: bool, rate: float, seed: int) -> Tensor:
    (count, width), (rows, columns) = out.shape, tile_shape(out.shape[1])
    grid = triton.cdiv(count, rows), triton.cdiv(width, columns)
    numbers = float(rate), dropout.scale(rate), seed, count
    run(_activate, grid, out, *inputs, out, *numbers, relu, rate > 0, width, rows, columns)
    return out


def activate(
    x: Tensor, bias: Tensor | None, relu: bool, rate: float, seed: int, out: Tensor
) -> Tensor:
    return _launch(out, (x, bias, None), relu, rate, seed)


def activate_backward(
    out: Tensor, relu: bool, rate: float, seed: int, grad: Tensor
) -> tuple[Tensor, Tensor]:
    grad = _launch(
        grad.new_empty(grad.shape), (grad, None, out if relu else None), False, rate, seed
    )
    return grad, grad.sum(0, dtype=torch.float32)
