"""Runs a kernel over every chunk of rows and every tile of columns.

A kernel is written for one range of rows and one tile: `kernel(start, stop, tile, *arguments)`.
It writes only what those rows own, so results do not depend on the number of threads.
"""

from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from numba.core.codegen import get_host_cpu_features
from torch import Tensor

from vicinal.kernels.cpu import threads
from vicinal.kernels.cpu.jit import compiled, helper
from vicinal.kernels.cpu.llvm import next_power_of_two
from vicinal.kernels.cpu.threads import Argument, unpack
from vicinal.kernels.cpu.vector import (
    Array,
    Tile,
    Vector,
    lane_count,
    load_heads,
    place,
    prefetch,
    prefetch_heads,
)
from vicinal.kernels.csr import Csr
from vicinal.kernels.memory import empty
from vicinal.kernels.precision import wide_dtype

_FEATURES = numba.config.CPU_FEATURES  # NUMBA_CPU_NAME=generic sets none
_FEATURES = get_host_cpu_features() if _FEATURES is None else _FEATURES
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx2" in _FEATURES else 16
# Eight registers' worth, or sixteen of ARM's, so that a row's accumulator does not spill.
_TILE_BYTES = max(8 * VECTOR_BYTES, 256)
# A kernel that holds one sum, and little else, can fill more of the registers with it.
SUM_TILE_BYTES = {64: 1024, 32: 384}.get(VECTOR_BYTES, 384)
_MAX_HEADS_PER_TILE = 8
_ENTRIES_AHEAD = 12
_MOST_UNPREFETCHED = 32  # With so few lanes, a loop is short, and the processor looks ahead itself.
# Hidden widths are multiples of this, and are few enough that each can have code of its own.
_EXACT_STEP = 4
_WIDEST_EXACT = 1024


@helper
def entries(offsets: Array, row: int) -> range:
    """A CSR row's entries. Knowing that they are not negative spares Numba's wrap-around checks."""
    return range(max(offsets[row], 0), offsets[row + 1])


@helper
def arc_of(arcs: Array | None, entry: int) -> int:
    return entry if arcs is None else arcs[entry]


@helper
def ahead(index: Array, entry: int) -> int:
    """The value of `index` far enough on that the row it names can be fetched in time."""
    return index[numba.uint64(min(entry + _ENTRIES_AHEAD, index.size - 1))]


@helper
def prefetch_ahead(matrix: Array, index: Array, entry: int, tile: Tile) -> None:
    """Fetch the row that a later entry names."""
    if lane_count(tile) > _MOST_UNPREFETCHED:
        prefetch(matrix, ahead(index, entry), tile)


@helper
def prefetch_arc(values: Array | None, arcs: Array | None, entry: int, tile: Tile) -> None:
    """Fetch ahead in a per-arc array, unless it is read in order."""
    if values is not None:  # noqa: SIM102 (Numba prunes one test at a time)
        if arcs is not None:
            prefetch_heads(values, ahead(arcs, entry), tile)


@helper
def chunk_number(start: int, chunks: int, rows: int) -> int:
    """Which of `even_chunks` begins at this row."""
    return ((start + 1) * chunks - 1) // rows


def per_arc(csr: Csr, heads: int, like: Tensor) -> Tensor:
    """A buffer for sums over channels. With no channels, no kernel runs to fill it."""
    out = empty(csr.num_arcs, heads, like, wide_dtype(like.dtype))
    return out if like.shape[1] else out.zero_()


@helper
def weighted(weight: Array, arc: int, tile: Tile, values: Vector) -> Vector:
    return values if weight is None else load_heads(weight, arc, tile) * values


def launch(
    kernel: Any,
    chunks: Array,
    like: Tensor,
    heads: int,
    *arguments: Argument,
    tile_bytes: int | None = None,
    stages: int = 0,
) -> None:
    """Call `kernel` on tiles that cover a row of `like`. Outputs must be contiguous.

    With `stages`, the kernel takes a stage's number after its tile. A chunk's rows finish one stage
    in every tile before they begin the next.
    """
    channels = like.shape[1] // heads
    if channels == 0:
        return
    layout, words, _held = threads.pack([like, heads, channels, *arguments])
    tiling = _tiling(heads, channels, like.dtype, tile_bytes or _TILE_BYTES)
    threads.run(_task(kernel, layout, tiling, stages), chunks, words)


def launch_on(
    csr: Csr,
    kernel: Any,
    like: Tensor,
    heads: int,
    *arguments: Argument,
    tile_bytes: int | None = None,
) -> None:
    """`launch` over a CSR's rows. The kernel's arguments begin with offsets, neighbours, arcs."""
    layout = csr.offsets, csr.neighbours, csr.arcs
    launch(kernel, csr.chunks, like, heads, *layout, *arguments, tile_bytes=tile_bytes)


def launch_untiled(kernel: Any, chunks: Array, *arguments: Argument) -> None:
    """Call `kernel(start, stop, *arguments)` on each chunk. Outputs must be contiguous."""
    layout, words, _held = threads.pack(arguments)
    threads.run(_untiled_task(kernel, layout), chunks, words)


def launch_serial(kernel: Any, rows: int, *arguments: Argument) -> None:
    """Call `kernel(0, rows, *arguments)` on this thread. Other Python threads run meanwhile."""
    launch_untiled(kernel, np.array([0, rows]), *arguments)


@cache
def _untiled_task(kernel: Any, layout: str) -> Any:
    def task(start: int, stop: int, words: Any) -> None:
        kernel(start, stop, *unpack(words, layout))

    task.__name__ = kernel.__name__
    return compiled(task, threads.TASK, variant=layout, decorator=numba.cfunc, _nrt=False)


class _Tiling(NamedTuple):
    """How tiles cover a row. Each tiling of a kernel is compiled apart."""

    heads: int
    lanes: int
    is_ragged: bool
    last_lanes: int  # If not 0, each head ends with a narrower tile.


@cache
def _tiling(heads: int, channels: int, dtype: torch.dtype, tile_bytes: int) -> _Tiling:
    """Usual widths are covered exactly. Masked powers of two serve all the others."""
    item_bytes = wide_dtype(dtype).itemsize
    most = tile_bytes // item_bytes
    is_exact = channels % _EXACT_STEP == 0 and channels <= _WIDEST_EXACT
    if is_exact:
        tiles = -(-channels // most)
        register = VECTOR_BYTES // item_bytes
        lanes = min(register * -(-channels // (tiles * register)), channels)
    else:
        lanes = min(next_power_of_two(channels), _power_of_two_within(most))
    tile_heads = min(heads & -heads, _power_of_two_within(most // lanes), _MAX_HEADS_PER_TILE)
    if is_exact:
        return _Tiling(tile_heads if lanes == channels else 1, lanes, False, channels % lanes)
    return _Tiling(tile_heads, lanes, channels % lanes != 0, 0)


def _power_of_two_within(limit: int) -> int:
    return 1 << (limit.bit_length() - 1)


@cache
def _task(kernel: Any, layout: str, tiling: _Tiling, stages: int) -> Any:
    tile_heads, lanes, ragged, last_lanes = map(int, tiling)
    first = 0 if stages else 1  # A kernel without stages is not told which one it is in.

    def task(start: int, stop: int, words: Any) -> None:
        arguments = unpack(words, layout)
        like, heads, channels = arguments[:3]
        for stage in range(max(stages, 1)):
            own = ((stage,) + arguments[3:])[first:]  # noqa: RUF005 (Numba cannot unpack here)
            for head in range(0, heads, tile_heads):
                for channel in range(0, channels - last_lanes, lanes):
                    tile = place(like, tile_heads, lanes, ragged, head, channel, channels)
                    kernel(start, stop, tile, *own)
                if last_lanes > 0:
                    last = place(like, 1, last_lanes, 0, head, channels - last_lanes, channels)
                    kernel(start, stop, last, *own)

    task.__name__ = kernel.__name__
    variant = f"{layout} {tiling}"
    return compiled(task, threads.TASK, variant=variant, decorator=numba.cfunc, _nrt=False)
