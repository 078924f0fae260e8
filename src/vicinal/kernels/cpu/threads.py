"""The one threaded loop. Kernels reach it as C function pointers.

Numba takes seconds to compile each threaded function, and a fraction of that for a serial one.
"""

import ctypes
import itertools
import os
import struct
import sys
import threading
from collections.abc import Iterable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.np.arrayobj import populate_array
from torch import Tensor

from vicinal.kernels.cpu.jit import compiled, subroutine
from vicinal.kernels.cpu.llvm import I64, Emitter, primitive
from vicinal.kernels.cpu.vector import Array

TASK = types.void(types.int64, types.int64, types.CPointer(types.int64))  # start, stop, arguments
_C_TASK = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_char_p)

Argument = Tensor | np.ndarray | float | int | None
_KINDS: dict[Any, str] = {
    torch.float32: "float32",
    torch.float64: "float64",
    torch.bfloat16: "uint16",  # which `load` and `store` convert
    torch.int32: "int32",
    torch.int64: "int64",
    **{np.dtype(name): name for name in ("float32", "float64", "int32", "int64")},
    float: "float64",
    int: "int64",
    bool: "int64",
    type(None): "none",
}
_SCALARS = frozenset([float, int, bool, type(None)])
_CURSOR_STRIDE = 16  # Each thread's cursor has a cache line of its own.
_one_launch = threading.Lock()
_pool = threading.local()  # Numba keeps its thread count for each calling thread
_is_forked = False


def pack(arguments: Iterable[Any]) -> tuple[str, bytes, list[Any]]:
    """A description of the arguments' types, and their values as words, for `unpack`.

    Tensors go by address, so the contiguous ones that are returned must outlive the call.
    """
    kinds: list[Any] = []
    words: list[float] = []
    held: list[Any] = []
    for argument in arguments:
        kind = type(argument)
        if kind in _SCALARS:
            kinds.append(kind)
            words.append(argument or 0)
            continue
        if isinstance(argument, np.ndarray):
            array = np.ascontiguousarray(argument)
            words.append(array.ctypes.data)
        else:
            array = argument if argument.is_contiguous() else argument.contiguous()
            words.append(array.data_ptr())
        shape = array.shape
        words += shape
        kinds.append((array.dtype, len(shape)))
        held.append(array)
    layout, packer = _layout(tuple(kinds))
    return layout, packer.pack(*words), held


@cache
def _layout(kinds: tuple[Any, ...]) -> tuple[str, struct.Struct]:
    fields = [kind if isinstance(kind, tuple) else (kind, 0) for kind in kinds]
    formats = "".join("d" if kind is float else "q" * (1 + ndim) for kind, ndim in fields)
    return " ".join(f"{_KINDS[kind]}:{ndim}" for kind, ndim in fields), struct.Struct(formats)


def _argument_types(layout: str) -> Any:
    fields = [field.split(":") for field in layout.split()]
    kinds = [(getattr(types, name), int(ndim)) for name, ndim in fields]
    return types.Tuple([types.Array(kind, ndim, "C") if ndim else kind for kind, ndim in kinds])


@primitive(lambda words, layout: _argument_types(layout.literal_value))
def unpack(e: Emitter) -> Any:
    """The tuple of arrays and scalars that `pack` was given."""
    positions = itertools.count()

    def word(kind: Any = I64) -> Any:
        value = e.ir.load(e.ir.gep(e.values[0], [I64(next(positions))]))
        return (e.ir.inttoptr if isinstance(kind, ir.PointerType) else e.ir.bitcast)(value, kind)

    def argument(kind: Any) -> Any:
        if not isinstance(kind, types.Array):
            return word(e.context.get_value_type(kind))
        array, size = e.context.make_helper(e.ir, kind), I64(kind.dtype.bitwidth // 8)
        data, shape = word(array.data.type), [word() for _ in range(kind.ndim)]
        strides = [*(e.ir.mul(length, size) for length in shape[1:]), size]
        populate_array(array, data, shape, strides, size, meminfo=None)
        return array._getvalue()

    return e.context.make_tuple(e.ir, e.result, [argument(kind) for kind in e.result])


def stay_serial() -> None:
    """Keep the calling thread's kernels out of the pool, which the main thread is using."""
    _pool.is_serial = True


def _after_fork() -> None:
    """The pool's threads stay with the parent, and OpenMP aborts a child that asks for them."""
    global _is_forked
    _is_forked = True


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


@cache
def _callable(task: Any) -> Any:
    return _C_TASK(task.address)


def run(task: Any, chunks: Array, words: bytes) -> None:
    """Call a compiled `TASK` on each chunk, with as many threads as PyTorch has."""
    threads = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
    if threads == 1 or len(chunks) <= 2 or _is_forked or getattr(_pool, "is_serial", False):
        # This never touches the pool, so it is safe in a forked worker.
        function = _callable(task)
        for start, stop in itertools.pairwise(chunks.tolist()):
            function(start, stop, words)
        return
    loop = _compiled_loop()
    if threads != getattr(_pool, "threads", None):  # setting it is slow
        numba.set_num_threads(threads)
        _pool.threads = threads
    with _one_launch:  # Numba's own threading layer aborts if two threads launch at once
        loop(task.address, chunks, np.frombuffer(words, np.int64), threads)


@primitive(lambda address, start, stop, words: types.void)
def _call(e: Emitter) -> None:
    task = ir.FunctionType(ir.VoidType(), [I64, I64, I64.as_pointer()])
    arguments = [e.values[1], e.values[2], e.struct(3).data]
    e.ir.call(e.ir.inttoptr(e.values[0], task.as_pointer()), arguments)


@primitive(lambda counters, position: types.int64)
def _increment(e: Emitter) -> Any:
    """Add 1 to a counter that other threads share, and return its value before."""
    return e.ir.atomic_rmw("add", e.ir.gep(e.struct(0).data, [e.values[1]]), I64(1), "monotonic")


@subroutine
def _work(thread: int, cursors: Array, task: int, chunks: Array, words: Array) -> None:
    """Take the thread's own chunks, which its cache may hold, and then help slower threads."""
    threads = len(cursors) // _CURSOR_STRIDE
    count = len(chunks) - 1
    for turn in range(threads):
        owner = (thread + turn) % threads
        first = owner * count // threads
        end = (owner + 1) * count // threads
        for _ in range(first, end):
            chunk = first + _increment(cursors, owner * _CURSOR_STRIDE)
            if chunk >= end:
                break
            _call(task, chunks[chunk], chunks[chunk + 1], words)


def _loop(task: int, chunks: Array, words: Array, threads: int) -> None:
    cursors = np.empty(threads * _CURSOR_STRIDE, np.int64)
    for position in range(len(cursors)):  # Numba would start its threads for `np.zeros`.
        cursors[position] = 0
    for thread in numba.prange(threads):
        _work(numba.int64(thread), cursors, task, chunks, words)


def _avoid_openmp() -> None:
    """On macOS, Numba's OpenMP runtime can crash beside PyTorch's. A user's own choice stands."""
    has_priority = "NUMBA_THREADING_LAYER_PRIORITY" in os.environ
    if numba.config.THREADING_LAYER == "default" and not has_priority:
        numba.config.THREADING_LAYER = "workqueue"
        numba.get_num_threads()  # starts the pool, before the compiler can reload the settings


@cache
def _compiled_loop() -> Any:
    threads = torch.get_num_threads()
    if sys.platform == "darwin":
        _avoid_openmp()
    words = types.Array(types.int64, 1, "C", readonly=True)
    loop = compiled(_loop, (types.int64, types.int64[::1], words, types.int64), parallel=True)
    if torch.get_num_threads() != threads:  # Numba's pool resets the OpenMP that PyTorch may share
        torch.set_num_threads(threads)
    return loop
