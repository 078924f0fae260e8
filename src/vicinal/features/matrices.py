"""Joins matrices of features, which may be dense, sparse, or in a temporary file."""

from itertools import accumulate

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array, Matrix
from vicinal.kernels.memory import as_tensor
from vicinal.limits import check_dense
from vicinal.ops.features import MAX_SPARSE_DENSITY, MIN_SPARSE_WIDTH, Features
from vicinal.ops.sparse import from_scipy


def side_by_side(matrices: list[Matrix]) -> Matrix:
    """Join the columns. The result is sparse if it is wide and mostly zeros."""
    rows = matrices[0].shape[0]
    width = sum(matrix.shape[1] for matrix in matrices)
    stored = sum(matrix.size for matrix in matrices)  # A sparse matrix counts its non-zeros.
    if width >= MIN_SPARSE_WIDTH and stored <= MAX_SPARSE_DENSITY * width * rows:
        return sparse.hstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
    if len(matrices) == 1 and scratch.is_mapped(matrices[0]):
        return matrices[0]
    if any(map(scratch.is_mapped, matrices)):

        def joined(part: slice) -> Matrix:
            return np.hstack([dense(matrix[part]) for matrix in matrices], dtype=np.float32)

        return scratch.by_parts(joined, rows, width)
    check_dense((rows, width), f"{width:,} features")
    return np.ascontiguousarray(np.hstack(list(map(dense, matrices))))


def on_the_diagonal(matrices: list[Matrix]) -> Matrix:
    """Join matrices so that each has rows and columns of its own."""
    if len(matrices) == 1:
        return matrices[0]
    if not any(map(scratch.is_mapped, matrices)) or any(map(sparse.issparse, matrices)):
        return side_by_side([sparse.block_diag(list(map(sparse.coo_array, matrices)), "csr")])
    *starts, width = accumulate((matrix.shape[1] for matrix in matrices), initial=0)
    return scratch.stacked(
        np.pad(matrix[rows].astype(np.float32), [(0, 0), (start, width - start - matrix.shape[1])])
        for matrix, start in zip(matrices, starts, strict=True)
        for rows in scratch.slices(len(matrix), width)
    )


def one_above_another(matrices: list[Matrix]) -> Matrix:
    """Join the rows, in the form that the first matrix has."""
    if sparse.issparse(matrices[0]):
        return sparse.vstack(list(map(sparse.csr_array, matrices)), "csr")
    return scratch.stacked(map(dense, matrices))


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def compact(matrix: Matrix) -> Matrix:
    """Make a matrix sparse if it is mostly zeros."""
    if sparse.issparse(matrix) or np.count_nonzero(matrix) >= MAX_SPARSE_DENSITY * matrix.size:
        return matrix
    columns, rows = np.nonzero(matrix.T != 0)
    return sparse.csr_array((matrix[rows, columns], (rows, columns)), shape=matrix.shape)


def row_normalised(matrix: Matrix) -> Matrix:
    """Scale each row to an absolute sum of 1."""

    def scaled(part: Matrix) -> Matrix:
        total = abs(part).sum(1)
        return sparse.diags_array(1 / np.where(total > 0, total, 1)) @ part

    if scratch.is_mapped(matrix):
        return scratch.by_parts(lambda rows: scaled(matrix[rows]), *matrix.shape)
    return scaled(matrix)


def of_unit_length(rows: Matrix) -> Matrix:
    """Scale each row of a CSR matrix to a length of 1."""
    lengths = np.sqrt((rows * rows).sum(1)).clip(1e-9)
    scaled = rows.copy()
    scaled.data /= np.repeat(lengths, np.diff(rows.indptr))
    return scaled


def as_floats(values: Array, device: torch.device | str) -> Tensor:
    source = as_tensor(values) if scratch.is_mapped(values) else values
    return torch.as_tensor(source, dtype=torch.float32, device=device)


def as_network_input(matrix: Matrix, device: torch.device | str) -> Features:
    matrix = matrix.astype(np.float32, copy=False)
    return from_scipy(matrix, device) if sparse.issparse(matrix) else as_floats(matrix, device)
