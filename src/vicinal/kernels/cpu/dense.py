"""Products of tall matrices with small ones. `kernels.reference` specifies each function.

A layer's weights fit in the cache as they are, so none of BLAS's packing is needed. On AMD
processors, PyTorch's BLAS reaches half of this speed.
"""

import torch
from torch import Tensor

from vicinal.kernels import reference
from vicinal.kernels.cpu.activation import activate, activate_rows, activation_options, bias_row
from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import VECTOR_BYTES, chunk_number, launch, launch_untiled
from vicinal.kernels.cpu.vector import (
    Array,
    Tile,
    Vector,
    cell,
    fill,
    load,
    prefetch,
    prefetch_cell,
    store,
)
from vicinal.kernels.csr import even_chunks
from vicinal.kernels.memory import empty

# Six rows of sums fill three quarters of the registers, and leave the rest to the operands.
_ROWS = 6
TILE_BYTES = {64: 256, 32: 64}.get(VECTOR_BYTES)
_WIDEST = 1024
_PRODUCTS_PER_CHUNK = 1 << 19
_DEPTH = 64  # rows that a transposed product takes at a time, so that they stay in the cache
_MOST_PARTIAL_SUMS = 32
_LEAST_TRANSPOSED_CELLS = 1 << 15
_CELLS_PER_CHUNK = 16384
_TRANSPOSED_SIDE = 16  # A block this size reads and writes whole cache lines.

# fmt: off


def suits(x: Tensor, *widths: int) -> bool:
    is_plain = x.dtype == torch.float32 and TILE_BYTES is not None
    return is_plain and x.shape[0] > 0 and 0 < min(widths) <= max(widths) <= _WIDEST


@helper
def _six_rows(
    left: Array, first: int, last: int, row_step: int, depth_step: int,
    right: Array, start: int, stop: int, tile: Tile, next_cell: int,
) -> tuple[Vector, ...]:
    """Σ_k left[row, k] · right[k] for rows from `first` on. Those past `last` repeat it.

    Meanwhile as many cells of `left` as it uses are fetched, from `next_cell` on.
    """
    p0, p1, p2 = first, min(first + 1, last), min(first + 2, last)
    p3, p4, p5 = min(first + 3, last), min(first + 4, last), min(first + 5, last)
    s0 = s1 = s2 = s3 = s4 = s5 = fill(tile, 0)
    for k in range(start, stop):
        prefetch_cell(left, next_cell + _ROWS * (k - start))
        values, at = load(right, k, tile), k * depth_step
        s0 += cell(left, p0 * row_step + at) * values
        s1 += cell(left, p1 * row_step + at) * values
        s2 += cell(left, p2 * row_step + at) * values
        s3 += cell(left, p3 * row_step + at) * values
        s4 += cell(left, p4 * row_step + at) * values
        s5 += cell(left, p5 * row_step + at) * values
    return s0, s1, s2, s3, s4, s5


@helper
def _put(out: Array, first: int, count: int, tile: Tile, adds: bool, sums: Vector) -> None:
    s0, s1, s2, s3, s4, s5 = sums
    _put_row(out, first, True, tile, adds, s0)
    _put_row(out, first + 1, count > 1, tile, adds, s1)
    _put_row(out, first + 2, count > 2, tile, adds, s2)
    _put_row(out, first + 3, count > 3, tile, adds, s3)
    _put_row(out, first + 4, count > 4, tile, adds, s4)
    _put_row(out, first + 5, count > 5, tile, adds, s5)


@helper
def _put_row(out: Array, row: int, exists: bool, tile: Tile, adds: bool, total: Vector) -> None:
    if exists:
        store(out, row, tile, total + load(out, row, tile) if adds else total)


def product(x: Tensor, w: Tensor, plus: Tensor | None) -> Tensor:
    return activated_product(x, w, plus, None, False, 0.0, 0)


def activated_product(
    x: Tensor, w: Tensor, plus: Tensor | None, bias: Tensor | None, relu: bool, rate: float,
    seed: int,
) -> Tensor:
    activates = bias is not None or relu or rate > 0
    if not suits(x, *w.shape) or not (plus is None or plus.is_contiguous()):
        out = reference.product(x, w, plus)
        if activates:
            out.copy_(activate(out, bias, relu, rate, seed, out.contiguous()))
        return out
    rows = x.shape[0]
    out = empty(rows, w.shape[1], x) if plus is None else plus
    w = w if w.is_contiguous() else transposed(w.T)
    chunks = even_chunks(rows, max(_PRODUCTS_PER_CHUNK // w.numel(), 8 * _ROWS))
    epilogue = activates, bias_row(bias, w), *activation_options(relu, rate, seed)
    operands = x, w, plus is not None, out
    launch(multiply_rows, chunks, w, 1, *operands, *epilogue, tile_bytes=TILE_BYTES)
    return out


@helper
def multiply_rows(
    start: int, stop: int, tile: Tile, x: Array, w: Array, adds: bool, out: Array,
    activates: bool, bias: Array, relu: bool, rate: float, scale: float, seed: int,
) -> None:
    for row in range(start, stop, _ROWS):
        end = min(row + _ROWS, stop)
        for later in range(row, end):
            prefetch(out, later, tile)
        next_cell = (row + 2 * _ROWS) * len(w)
        sums = _six_rows(x, row, stop - 1, len(w), 1, w, 0, len(w), tile, next_cell)
        _put(out, row, stop - row, tile, adds, sums)
        if activates:
            activate_rows(row, end, tile, out, bias, relu, rate, scale, seed, out)


def transposed(x: Tensor) -> Tensor:
    if x.dtype != torch.float32 or x.numel() < _LEAST_TRANSPOSED_CELLS:
        return x.T[None].contiguous()[0]  # PyTorch has a slower route for two dimensions.
    out = empty(x.shape[1], len(x), x)
    chunks = even_chunks(len(x), max(_CELLS_PER_CHUNK // x.shape[1], _TRANSPOSED_SIDE))
    launch_untiled(_transpose, chunks, x, out)
    return out


@helper
def _transpose(start: int, stop: int, x: Array, out: Array) -> None:
    for first in range(max(start, 0), stop, _TRANSPOSED_SIDE):
        for column in range(x.shape[1]):
            for row in range(max(first, 0), min(first + _TRANSPOSED_SIDE, stop)):
                out[column, row] = x[row, column]


def transposed_product(a: Tensor, b: Tensor) -> Tensor:
    if not suits(a, a.shape[1], b.shape[1]):
        return reference.transposed_product(a, b)
    if 2 * b.shape[1] <= a.shape[1]:  # the wider one fills the vectors
        return transposed_product(b, a).T
    rows = a.shape[0]
    chunks = even_chunks(rows, max(rows // _MOST_PARTIAL_SUMS, 8 * _DEPTH))
    sums = empty((len(chunks) - 1) * a.shape[1], b.shape[1], a)
    launch(sum_outer_products, chunks, b, 1, a, b, sums, tile_bytes=TILE_BYTES)
    return sums.view(-1, a.shape[1], b.shape[1]).sum(0)


@helper
def sum_outer_products(start: int, stop: int, tile: Tile, a: Array, b: Array, out: Array) -> None:
    width = a.shape[1]
    chunk = chunk_number(start, len(out) // width, len(a))
    for k in range(start, stop, _DEPTH):
        end = min(k + _DEPTH, stop)
        for row in range(0, width, _ROWS):
            for later in range(row * _DEPTH // width, (row + _ROWS) * _DEPTH // width):
                prefetch(b, end + later, tile)
            next_cell = end * width + row * _DEPTH
            sums = _six_rows(a, row, width - 1, 1, width, b, k, end, tile, next_cell)
            _put(out, chunk * width + row, width - row, tile, k > start, sums)
