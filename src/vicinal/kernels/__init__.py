"""Sparse arithmetic without autograd. Private: callers have checked every shape and index.

A back end is a module with the functions of `reference`, which documents them.
"""

from functools import cache
from types import ModuleType

import torch
from torch import Tensor

from vicinal.kernels import reference
from vicinal.kernels.csr import Csr

__all__ = ["Csr", "backend_for", "fingerprint", "reference"]

_COMPILED_DTYPES = (torch.float32, torch.float64, torch.int32, torch.int64)


def backend_for(tensor: Tensor) -> ModuleType:
    """The fastest back end that takes this tensor's device and dtype."""
    return _cpu() if tensor.is_cpu and tensor.dtype in _COMPILED_DTYPES else reference


def fingerprint(tensor: Tensor) -> object:
    """A value that differs once the tensor has changed."""
    if tensor.layout == torch.sparse_coo:
        return tensor.shape, fingerprint(tensor._indices()), fingerprint(tensor._values())
    if tensor.layout == torch.sparse_csr:
        parts = tensor.crow_indices(), tensor.col_indices(), tensor.values()
        return tensor.shape, *map(fingerprint, parts)
    if tensor.layout != torch.strided:
        return object()
    return (_cpu() if tensor.is_cpu else reference).fingerprint(tensor)


@cache
def _cpu() -> ModuleType:
    from vicinal.kernels import cpu  # importing Numba takes half a second

    return cpu
