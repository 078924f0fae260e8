"""The three loops that every message runs in: over a row's arcs, over an arc's channels, or none.

Each output has one writer, which adds in a fixed order. There are no atomics, so results repeat.
"""

from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from vicinal.kernels.csr import Csr
from vicinal.kernels.gpu import messages
from vicinal.kernels.gpu.segments import rows_of_entries, segments_of

CELLS = 1024  # in a tile: 8 for each thread of 4 warps
_MOST_COLUMNS, _MOST_ROWS = 128, 256


class At(NamedTuple):
    row: tl.tensor  # [arcs, 1]
    neighbour: tl.tensor
    arc: tl.tensor
    is_live: tl.tensor
    column: tl.tensor  # [1, columns]
    is_column: tl.tensor
    head: tl.tensor
    mask: tl.tensor  # [arcs, columns]
    head_mask: tl.tensor
    width: tl.tensor
    heads: tl.tensor


@triton.jit
def _at(
    entry: tl.tensor,
    row: tl.tensor,
    is_live: tl.tensor,
    column: tl.tensor,
    is_column: tl.tensor,
    neighbours: tl.tensor,
    arcs: tl.tensor,
    WIDTH: tl.constexpr,
    HEADS: tl.constexpr,
) -> tl.tuple:
    neighbour, arc = tl.load(neighbours + entry, is_live, 0).to(tl.int64), entry
    if arcs is not None:
        arc = tl.load(arcs + entry, is_live, 0).to(tl.int64)
    mask = is_live & is_column
    if HEADS == 1:  # one load then serves all the columns
        head, head_mask = 0, is_live
    else:
        head, head_mask = column // (WIDTH // HEADS), mask
    return At(row, neighbour, arc, is_live, column, is_column, head, mask, head_mask, WIDTH, HEADS)


@triton.jit
def _reduce(
    message: tl.constexpr,
    operands: tl.tuple,
    neighbours: tl.tensor,
    arcs: tl.tensor,
    starts: tl.tensor,
    lengths: tl.tensor,
    rows: tl.tensor,
    slots: tl.tensor,
    plus: tl.tensor,
    out: tl.tensor,
    parts: tl.tensor,
    count: tl.tensor,
    IS_MAX: tl.constexpr,
    WIDTH: tl.constexpr,
    HEADS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    segment = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    exists, is_column = segment < count, column < WIDTH
    start, row = tl.load(starts + segment, exists, 0), tl.load(rows + segment, exists, 0)
    length, slot = tl.load(lengths + segment, exists, 0), tl.load(slots + segment, exists, 0)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    step, longest = 0, tl.max(length)
    while step < longest:
        at = _at(
            start + step, row, step < length, column, is_column, neighbours, arcs, WIDTH, HEADS
        )
        values = message(at, *operands)
        if IS_MAX:
            is_new = (step == 0) | (values > total) | (values != values)
            total = tl.where(at.mask & is_new, values, total)
        else:
            total += tl.where(at.mask, values, 0.0)
        step += 1
    mask = exists & is_column
    tl.store(parts + slot * WIDTH + column, total, mask & (slot >= 0))
    if plus is not None:
        total += tl.load(plus + row * WIDTH + column, mask, 0.0).to(tl.float32)
    tl.store(out + row * WIDTH + column, total.to(out.dtype.element_ty), mask & (slot < 0))


@triton.jit
def _dot(
    message: tl.constexpr,
    operands: tl.tuple,
    neighbours: tl.tensor,
    arcs: tl.tensor,
    rows: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    HEADS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    head, block = tl.program_id(0) % HEADS, tl.program_id(0) // HEADS
    entry = block.to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    row, arc = tl.load(rows + entry, entry < count, 0).to(tl.int64), entry
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, WIDTH // HEADS, COLUMNS):
        channel = first + tl.arange(0, COLUMNS)[None, :]
        column, is_column = head * (WIDTH // HEADS) + channel, channel < WIDTH // HEADS
        at = _at(entry, row, entry < count, column, is_column, neighbours, arcs, WIDTH, HEADS)
        total, arc = total + tl.where(at.mask, message(at, *operands), 0.0), at.arc
    tl.store(out + arc * HEADS + head, tl.sum(total, 1, keep_dims=True), entry < count)


@triton.jit
def _each(
    message: tl.constexpr,
    operands: tl.tuple,
    neighbours: tl.tensor,
    arcs: tl.tensor,
    rows: tl.tensor,
    out: tl.tensor,
    first: tl.tensor,
    stop: tl.tensor,
    BY_ARC: tl.constexpr,
    WIDTH: tl.constexpr,
    HEADS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    entry = first + tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    row = tl.load(rows + entry, entry < stop, 0).to(tl.int64)
    at = _at(entry, row, entry < stop, column, column < WIDTH, neighbours, arcs, WIDTH, HEADS)
    place = at.arc if BY_ARC else entry - first
    tl.store(out + place * WIDTH + column, message(at, *operands), at.mask)


def tile_shape(columns: int) -> tuple[int, int]:
    columns = min(triton.next_power_of_2(max(columns, 1)), _MOST_COLUMNS)
    return min(CELLS // columns, _MOST_ROWS), columns


def run(kernel: Any, grid: tuple[int, ...], out: Tensor, *arguments: Any) -> None:
    if out.numel():
        with torch.cuda.device(out.device) if out.is_cuda else nullcontext():
            kernel[grid](*map(_contiguous, arguments))


def _contiguous(argument: Any) -> Any:
    if isinstance(argument, tuple):
        return tuple(map(_contiguous, argument))
    return argument.contiguous() if isinstance(argument, Tensor) else argument


def over_rows(
    csr: Csr,
    message: Any,
    operands: tuple[Any, ...],
    like: Tensor,
    heads: int = 1,
    *,
    plus: Tensor | None = None,
    is_max: bool = False,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Each row's sum or maximum of its messages, or 0; as wide as `like`, and of its dtype."""
    *table, hubs, of_hubs = segments_of(csr)
    width, count = like.shape[1], len(table[0])
    out = like.new_empty(csr.num_rows, width, dtype=dtype)
    parts = like.new_empty(max(of_hubs.num_arcs, 1), width, dtype=torch.float32)
    rows, columns = tile_shape(width)
    grid = triton.cdiv(count, rows), triton.cdiv(width, columns)
    arrays = csr.neighbours, csr.arcs, *table, plus, out, parts
    run(_reduce, grid, out, message, operands, *arrays, count, is_max, width, heads, rows, columns)
    if len(hubs):
        whole = over_rows(of_hubs, messages.at_neighbour, (parts,), parts, is_max=is_max)
        out.index_copy_(0, hubs, (whole if plus is None else whole + plus[hubs]).to(out.dtype))
    return out


def over_channels(
    csr: Csr, message: Any, operands: tuple[Any, ...], like: Tensor, heads: int
) -> Tensor:
    """[arcs, heads]: each head's sum of a message as wide as `like`."""
    width, count = like.shape[1], csr.num_arcs
    out = like.new_empty(count, heads, dtype=torch.float32)
    if width == 0:
        return out.zero_()
    rows, columns = tile_shape(width // heads)
    arrays, grid = (csr.neighbours, csr.arcs, rows_of_entries(csr), out), triton.cdiv(count, rows)
    run(_dot, (grid * heads,), out, message, operands, *arrays, count, width, heads, rows, columns)
    return out


def on_arcs(
    csr: Csr,
    message: Any,
    operands: tuple[Any, ...],
    like: Tensor,
    heads: int = 1,
    *,
    entries: range | None = None,
) -> Tensor:
    """The messages themselves: for every arc, or for some entries in their own order."""
    width, span = like.shape[1], range(csr.num_arcs) if entries is None else entries
    out, (rows, columns) = like.new_empty(len(span), width, dtype=torch.float32), tile_shape(width)
    grid = triton.cdiv(len(span), rows), triton.cdiv(width, columns)
    arrays = csr.neighbours, csr.arcs, rows_of_entries(csr), out, span.start, span.stop
    run(_each, grid, out, message, operands, *arrays, entries is None, width, heads, rows, columns)
    return out
