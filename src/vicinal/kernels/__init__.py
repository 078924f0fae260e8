"""Sparse arithmetic without autograd. Private: callers have checked every shape and index.

A back end is a module with the functions of `reference`, which documents them.
"""

from functools import cache
from types import ModuleType

import torch
from torch import Tensor

from vicinal.kernels import reference
from vicinal.kernels.csr import Csr
from vicinal.kernels.gpu import checked

__all__ = ["Csr", "backend_for", "fingerprint", "reference"]

_COMPILED_DTYPES = (torch.float32, torch.float64, torch.bfloat16, torch.int32, torch.int64)
_GPU_DTYPES = (torch.float32, torch.bfloat16, torch.float16)


def backend_for(tensor: Tensor) -> ModuleType:
    """The fastest back end that takes this tensor's device and dtype."""
    if tensor.is_cpu:
        return _cpu() if tensor.dtype in _COMPILED_DTYPES else reference
    return checked if tensor.is_cuda and tensor.dtype in _GPU_DTYPES else reference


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
