"""Node features, kept sparse when they are mostly zeros."""

from typing import TypeAlias

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Adjacency
from vicinal.graph.arguments import from_sparse_tensor
from vicinal.graph.caching import TensorCache
from vicinal.kernels import backend_for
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
    return x.values.new_zeros(x.shape).index_put_(cells, x.values[:, 0], accumulate=True)


def dtype_of(x: Features) -> torch.dtype:
    if isinstance(x, Tensor):
        return x.dtype
    assert x.values is not None
    return x.values.dtype


def drop(x: Features, rate: float) -> Features:
    """Dropout. Zeros stay zeros either way, so a sparse matrix draws only for its entries."""
    if rate == 0:
        return x
    if isinstance(x, Tensor):
        return Activation(dropout=rate)(x)
    assert x.values is not None
    return SparseMatrix(x.adjacency, Activation(dropout=rate)(x.values.T).T)


def _looks_sparse(x: Tensor) -> bool:
    if x.shape[1] < MIN_SPARSE_WIDTH or x.numel() < _MIN_SPARSE_CELLS:
        return False
    if x.requires_grad or not x.is_cpu or x.dtype not in (torch.float32, torch.float64):
        return False
    sample = x[:: max(len(x) // _SAMPLED_ROWS, 1)]
    return int(sample.count_nonzero()) <= MAX_SPARSE_DENSITY * sample.numel()


def _compress(x: Tensor) -> SparseMatrix:
    csr, values = backend_for(x).compress(x)
    return SparseMatrix(Adjacency.from_csr(csr, x.shape[1]), values, reused=True)
