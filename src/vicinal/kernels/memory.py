"""Output buffers that have been touched before.

A large `torch.empty` faults in 4 kB at a time, which can cost more than computing its values.
"""

import os
import sys
import threading
import warnings
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor

_LEAST_POOLED = 1 << 19  # malloc reuses smaller blocks by itself
_SIZE_BITS = 4  # blocks come in 8 sizes for each doubling, so that batches of like size share them
_MOST_HELD = 1.5  # times the most that was ever in use at once
_CACHE_LINE = 64
_NUMPY_DTYPES = {torch.float32: np.float32, torch.float64: np.float64, torch.bfloat16: np.int16}


class _Pool:
    def __init__(self) -> None:
        self._lock = threading.RLock()  # a garbage collection may return a block at any point
        self._free: list[Any] = []  # oldest first
        self._in_use = self._peak = 0

    def take(self, size: int) -> Any:
        with self._lock:
            self._in_use += size
            self._peak = max(self._peak, self._in_use)
            for place in reversed(range(len(self._free))):  # the latest may still be in the cache
                if len(self._free[place]) == size:
                    return self._free.pop(place)
            while self._in_use + sum(map(len, self._free)) > _MOST_HELD * self._peak:
                del self._free[0]
        return np.empty(size, np.uint8)  # NumPy asks Linux for huge pages

    def give_back(self, block: Any) -> None:
        with self._lock:
            self._in_use -= len(block)
            self._free.append(block)

    def clear(self) -> None:
        with self._lock:
            self._free, self._peak = [], self._in_use

    def unlock(self) -> None:
        """After a fork, the lock may be held by a thread that no longer exists."""
        self._lock = threading.RLock()


_pool = _Pool()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.unlock)


def empty_cache() -> None:
    """Free the CPU buffers that are kept for reuse: up to about a training step's peak memory."""
    _pool.clear()


def empty(rows: int, columns: int, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """An uninitialised matrix with the device of `like`, and by default its dtype."""
    dtype = dtype or like.dtype
    size = rows * columns * dtype.itemsize
    if size < _LEAST_POOLED or not like.is_cpu or dtype not in _NUMPY_DTYPES:
        return like.new_empty(rows, columns, dtype=dtype)
    step = 1 << (size.bit_length() - _SIZE_BITS)
    block = _pool.take(-(-size // step) * step + _CACHE_LINE)
    start = -block.__array_interface__["data"][0] % _CACHE_LINE
    values = np.ndarray((rows, columns), _NUMPY_DTYPES[dtype], block, start)
    weakref.finalize(values, _pool.give_back, block).atexit = False  # the storage holds `values`
    tensor = torch.from_numpy(values)
    return tensor if tensor.dtype == dtype else tensor.view(dtype)


def empty_like(matrix: Tensor) -> Tensor:
    return empty(matrix.shape[0], matrix.shape[1], matrix)


def as_tensor(array: Any) -> Tensor:
    """On the same memory, which may be a file that cannot be written to."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)
