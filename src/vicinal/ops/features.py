"""Node features, kept sparse when they are mostly zeros."""

from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import ranges
from vicinal.errors import InputError
from vicinal.graph.adjacency import Compressed
from vicinal.graph.arguments import from_sparse_tensor
from vicinal.graph.caching import TensorCache
from vicinal.graph.tracing import is_traced, refuse_tracing
from vicinal.kernels import Csr, backend_for
from vicinal.ops.activation import Activation
from vicinal.ops.sparse import SparseMatrix

Features: TypeAlias = Tensor | SparseMatrix

# A dense product is faster above this share of non-zeros, and quick anyway below these sizes.
MAX_SPARSE_DENSITY = 0.1
MIN_SPARSE_WIDTH = 200
_MIN_SPARSE_CELLS = 1 << 17
_SAMPLED_ROWS = 32

_sparse_forms = TensorCache()


def as_features(x: Features) -> Features:
    """`x` in the form that multiplies fastest. The choice depends on its values alone."""
    if isinstance(x, SparseMatrix):
        return x
    if not isinstance(x, Tensor):
        raise InputError(f"Features must be a tensor, not {type(x).__name__}.")
    if x.ndim != 2 or not x.is_floating_point():
        raise InputError(
            "Features must be a [nodes, channels] matrix of floating-point numbers, "
            f"not {x.dtype} of shape {list(x.shape)}."
        )
    if x.layout != torch.strided:
        refuse_tracing("Sparse features", "Give a dense tensor.")
        if x.requires_grad:
            return SparseMatrix(*from_sparse_tensor(x))
        return _sparse_forms.get(x, None, lambda: SparseMatrix(*from_sparse_tensor(x), reused=True))
    if _looks_sparse(x):
        return _sparse_forms.get(x, None, lambda: _compress(x))
    return x


def to_dense(x: Features) -> Tensor:
    if isinstance(x, Tensor):
        return x
    assert x.values is not None
    cells = x.adjacency.destinations.long(), x.adjacency.sources.long()
    return (
        x.values.new_zeros(x.shape).index_put_(cells, x.values[:, 0], accumulate=True).to(x.dtype)
    )


def dtype_of(x: Features) -> torch.dtype:
    if isinstance(x, Tensor):
        return x.dtype
    assert x.dtype is not None
    return x.dtype


def device_of(x: Features) -> torch.device:
    return x.device if isinstance(x, Tensor) else x.adjacency.device


def drop(x: Features, rate: float) -> Features:
    """Dropout. Zeros stay zeros either way, so a sparse matrix draws only for its entries."""
    if rate == 0:
        return x
    if isinstance(x, Tensor):
        return Activation(dropout=rate)(x)
    assert x.values is not None
    return SparseMatrix(x.adjacency, Activation(dropout=rate)(x.values.T).T)


def take_rows(x: Features, rows: Tensor | slice) -> Features:
    """`x[rows]`, for rows that are known to exist. A slice has no step."""
    if isinstance(x, Tensor):
        if isinstance(rows, slice):
            return x[rows]
        rows = rows.to(x.device)
        is_plain = x.is_contiguous() and not x.requires_grad
        return backend_for(x).gather_rows(x, rows) if is_plain else x.index_select(0, rows)
    csr, values = x.rows
    device = x.adjacency.device
    assert values is not None
    # In NumPy, since PyTorch would start a pool of threads for each thread that samples.
    offsets = csr.offsets.numpy(force=True)
    chosen = rows if isinstance(rows, slice) else rows.numpy(force=True)
    first = offsets[:-1][chosen]
    sizes = offsets[1:][chosen] - offsets[:-1][chosen]
    ends = np.r_[0, sizes.cumsum()]
    entries = torch.from_numpy(ranges(first, sizes)).to(device)
    taken = Csr(torch.from_numpy(ends).to(device), csr.neighbours.index_select(0, entries), None)
    entries = entries if csr.arcs is None else csr.arcs.index_select(0, entries)
    return SparseMatrix(Compressed(taken, x.shape[1]), values[:, 0].index_select(0, entries))


def first_rows(x: Features, count: int) -> Features:
    return x if x.shape[0] == count else take_rows(x, slice(count))


def moved(x: Features, device: torch.device | str) -> Features:
    if isinstance(x, Tensor):
        return x.to(device)
    assert x.values is not None
    is_there = device_of(x) == torch.device(device)
    return x if is_there else SparseMatrix(x.adjacency.to(device), x.values.to(device))


def _looks_sparse(x: Tensor) -> bool:
    if x.shape[1] < MIN_SPARSE_WIDTH or is_traced() or x.numel() < _MIN_SPARSE_CELLS:
        return False
    if x.requires_grad or not x.is_cpu or x.dtype not in (torch.float32, torch.float64):
        return False
    sample = x[:: max(len(x) // _SAMPLED_ROWS, 1)]
    return int(sample.count_nonzero()) <= MAX_SPARSE_DENSITY * sample.numel()


def _compress(x: Tensor) -> SparseMatrix:
    csr, values = backend_for(x).compress(x)
    return SparseMatrix(Compressed(csr, x.shape[1]), values, reused=True)
