"""Output buffers that are cheap to touch for the first time."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

_HUGE_PAGE_THRESHOLD = 4 << 20  # from this size NumPy asks Linux for huge pages
_CACHE_LINE = 64
_NUMPY_DTYPES = {torch.float32: np.float32, torch.float64: np.float64}


def empty(rows: int, columns: int, like: Tensor) -> Tensor:
    """An uninitialised matrix with the dtype and device of `like`.

    A large `torch.empty` faults in 4 kB at a time, which can cost more than computing its values.
    """
    size = rows * columns * like.element_size()
    if size < _HUGE_PAGE_THRESHOLD or not like.is_cpu or like.dtype not in _NUMPY_DTYPES:
        return like.new_empty((rows, columns))
    block = np.empty(size + _CACHE_LINE, np.uint8)
    start = -block.ctypes.data % _CACHE_LINE
    values = block[start : start + size].view(_NUMPY_DTYPES[like.dtype])
    return torch.from_numpy(values.reshape(rows, columns))


def as_tensor(array: Any) -> Tensor:
    """On the same memory, which may be a file that cannot be written to."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def empty_like(matrix: Tensor) -> Tensor:
    return empty(matrix.shape[0], matrix.shape[1], matrix)
