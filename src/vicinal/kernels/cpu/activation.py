"""Bias, ReLU and dropout in one pass over memory. `kernels.reference` specifies each function."""

from torch import Tensor

from vicinal.kernels import dropout
from vicinal.kernels.cpu.jit import helper
from vicinal.kernels.cpu.launch import launch
from vicinal.kernels.cpu.vector import Array, Tile, fill, load, store, uniform, where
from vicinal.kernels.csr import even_chunks
from vicinal.kernels.memory import empty_like
from vicinal.kernels.precision import wide_dtype

_CELLS_PER_CHUNK = 8192

# fmt: off


def _row_chunks(matrix: Tensor) -> Array:
    rows, columns = matrix.shape
    return even_chunks(rows, max(_CELLS_PER_CHUNK // max(columns, 1), 1))


def activate(
    x: Tensor, bias: Tensor | None, relu: bool, rate: float, seed: int, out: Tensor
) -> Tensor:
    # Adding -0.0 changes nothing, and spares compiling a variant without bias.
    bias = x.new_full(x.shape[1:], -0.0, dtype=wide_dtype(x.dtype)) if bias is None else bias
    options = relu, rate, dropout.scale(rate), seed
    launch(_activate, _row_chunks(x), x, 1, x, bias[None], *options, out)
    return out


@helper
def _activate(
    start: int, stop: int, tile: Tile,
    x: Array, bias: Array, relu: bool, rate: float, scale: float, seed: int, out: Array,
) -> None:
    shift = load(bias, 0, tile)
    for row in range(start, stop):
        values = load(x, row, tile) + shift
        if relu:
            values = where(values < 0, 0, values)
        if rate > 0:
            values = where(uniform(seed, row, tile) < rate, 0, scale * values)
        store(out, row, tile, values)


def activate_backward(
    out: Tensor, relu: bool, rate: float, seed: int, grad: Tensor
) -> tuple[Tensor, Tensor]:
    chunks = _row_chunks(grad)
    grad_x = empty_like(grad)
    sums = grad.new_zeros(len(chunks) - 1, grad.shape[1], dtype=wide_dtype(grad.dtype))
    options = relu, rate, dropout.scale(rate), seed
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
        chunk = ((start + 1) * len(sums) - 1) // len(grad)  # inverts `even_chunks`
        store(sums, chunk, tile, total)
