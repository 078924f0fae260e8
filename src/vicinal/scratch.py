"""Computes large arrays a part at a time, and keeps them in temporary files.

The files have no names, so nothing is left behind.
"""

import math
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from vicinal.arrays import Array
from vicinal.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

LARGE_BYTES = 1 << 26
CELLS_AT_ONCE = 1 << 21


class Workers:
    """What computes the parts. This one is the current process, and a subclass may share them."""

    def map(self, function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
        return map(function, items)

    @contextmanager
    def shared_file(self) -> Iterator[IO[bytes]]:
        """Open a temporary file that all the workers read. Not all of them may write to it."""
        with own_file() as file:
            yield file

    def wait_for_all(self) -> None:
        """Return once every worker has made this call."""


_workers = Workers()


@contextmanager
def using(workers: Workers) -> Iterator[None]:
    global _workers
    before = _workers
    _workers = workers
    try:
        yield
    finally:
        _workers = before


def map_parts(function: Callable[[Item], Value], parts: Iterable[Item]) -> Iterator[Value]:
    """Work like `map`, with the calls shared among the workers."""
    return _workers.map(function, parts)


def slices(rows: int, width: int = 1) -> list[slice]:
    """Cut a matrix into parts that are small enough to copy freely. There is at least one."""
    step = max(CELLS_AT_ONCE // max(width, 1), 1)
    return [slice(start, min(start + step, rows)) for start in range(0, max(rows, 1), step)]


def by_parts(function: Callable[[slice], Array], rows: int, width: int = 1) -> Array:
    """Compute `function(slice(0, rows))` a part at a time."""
    return stacked(map_parts(function, slices(rows, width)))


def stacked(parts: Iterable[Array], *, is_shared: bool = True) -> Array:
    """Concatenate arrays, in a temporary file if they are large. The result is read-only.

    If it is shared, every worker must make this call, with the same parts.
    """
    workers = _workers if is_shared else Workers()
    parts = iter(parts)
    held = []
    size = 0
    for part in parts:
        held.append(part)
        size += part.nbytes
        if size > LARGE_BYTES:
            break
    else:
        return held[0] if len(held) == 1 else np.concatenate(held)

    dtype = held[0].dtype
    row_shape = held[0].shape[1:]
    parts = chain(iter(held), parts)
    del held  # The iterator lets go of these parts once it has passed them.
    rows = 0
    with workers.shared_file() as file:
        for part in parts:
            rows += len(part)
            if file.writable():
                file.write(np.ascontiguousarray(part, dtype).data)
        file.flush()
        workers.wait_for_all()
        return np.memmap(file, dtype, "r", shape=(rows, *row_shape))


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Work like `np.zeros`, in a temporary file of this process's own if the array is large."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= LARGE_BYTES:
        return np.zeros(shape, dtype)
    with own_file() as file:
        for part in slices(size):  # Written now, since a full disk would later be a crash.
            file.write(bytes(part.stop - part.start))
        file.flush()
        return np.memmap(file, dtype, "r+", shape=shape)


def is_mapped(array: object) -> bool:
    return isinstance(array, np.memmap)


@contextmanager
def own_file(named: bool = False) -> Iterator[IO[bytes]]:
    try:
        with tempfile.NamedTemporaryFile() if named else tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        raise InputError(
            f"Cannot keep a temporary file in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Set TMPDIR to a folder on a disk with room."
        ) from error


def reopened(name: str, *, is_writable: bool) -> IO[bytes]:
    """Open a named temporary file that is still open. Windows allows that only with O_TEMPORARY."""

    def opener(path: str, flags: int) -> int:
        return os.open(path, flags | getattr(os, "O_TEMPORARY", 0))

    return open(name, "r+b" if is_writable else "rb", opener=opener)
