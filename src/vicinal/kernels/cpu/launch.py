"""Runs a kernel over every chunk of rows and every tile of columns.

A kernel is written for one range of rows and one tile: `kernel(start, stop, tile, *arguments)`.
It writes only what those rows own, so results do not depend on the number of threads.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from numba.core.codegen import get_host_cpu_features
from torch import Tensor

from vicinal.kernels.cpu import threads
from vicinal.kernels.cpu.jit import compiled, helper
from vicinal.kernels.cpu.threads import Argument, unpack
from vicinal.kernels.cpu.vector import Array, Tile, Vector, load_heads, place, prefetch_heads
from vicinal.kernels.csr import Csr
from vicinal.kernels.memory import empty
from vicinal.kernels.precision import wide_dtype

_FEATURES = numba.config.CPU_FEATURES  # NUMBA_CPU_NAME=generic sets none
_FEATURES = get_host_cpu_features() if _FEATURES is None else _FEATURES
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx2" in _FEATURES else 16
# Eight registers' worth, or sixteen of ARM's, so that a row's accumulator does not spill.
_TILE_BYTES = max(8 * VECTOR_BYTES, 256)
_MAX_HEADS_PER_TILE = 8
_ENTRIES_AHEAD = 12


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
def prefetch_arc(values: Array | None, arcs: Array | None, entry: int, tile: Tile) -> None:
    """Fetch ahead in a per-arc array, unless it is read in order."""
    if values is not None:  # noqa: SIM102 (Numba prunes one test at a time)
        if arcs is not None:
            prefetch_heads(values, ahead(arcs, entry), tile)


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
) -> None:
    """Call `kernel` on tiles that cover a row of `like`. Outputs must be contiguous."""
    channels = like.shape[1] // heads
    if channels == 0:
        return
    layout, words, _held = threads.pack([like, heads, channels, *arguments])
    task = _task(kernel, layout, *_tile_shape(heads, channels, like.dtype, tile_bytes))
    threads.run(task, chunks, words)


def launch_on(csr: Csr, kernel: Any, like: Tensor, heads: int, *arguments: Argument) -> None:
    """`launch` over a CSR's rows. The kernel's arguments begin with offsets, neighbours, arcs."""
    launch(kernel, csr.chunks, like, heads, csr.offsets, csr.neighbours, csr.arcs, *arguments)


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


@cache
def _tile_shape(
    heads: int, channels: int, dtype: torch.dtype, tile_bytes: int | None
) -> tuple[int, int, int]:
    """Powers of two only, so that a few compiled shapes serve every width."""
    most = (tile_bytes or _TILE_BYTES) // wide_dtype(dtype).itemsize
    lanes = min(1 << (channels - 1).bit_length(), most)
    tile_heads = min(heads & -heads, most // lanes, _MAX_HEADS_PER_TILE)
    return tile_heads, lanes, int(channels % lanes != 0)


@cache
def _task(kernel: Any, layout: str, tile_heads: int, lanes: int, ragged: int) -> Any:
    def task(start: int, stop: int, words: Any) -> None:
        arguments = unpack(words, layout)
        like, heads, channels = arguments[:3]
        for head in range(0, heads, tile_heads):
            for channel in range(0, channels, lanes):
                tile = place(like, tile_heads, lanes, ragged, head, channel, channels)
                kernel(start, stop, tile, *arguments[3:])

    task.__name__ = kernel.__name__
    variant = f"{layout} {tile_heads} {lanes} {ragged}"
    return compiled(task, threads.TASK, variant=variant, decorator=numba.cfunc, _nrt=False)
