"""Three ways to hold a matrix W of targets by targets, by which a source's links x score x W."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import torch

from vicinal.arrays import Array, Matrix
from vicinal.graph import Adjacency
from vicinal.ops import edge_dot


class TargetWeights(Protocol):
    """`x` is sparse, with a row for each query."""

    def add_to(self, scores: Array, x: Matrix) -> None:
        """scores += x W"""

    def at(self, x: Matrix, rows: Array, targets: Array) -> Array:
        """Return these cells of x W. `rows` must be in ascending order."""

    def renumbered(self, placing: Matrix) -> Self:
        """`placing` has a 1 where a new target, by row, is an old one, by column."""


@dataclass(frozen=True)
class DenseWeights:
    """W is zero outside the rows and the columns of some targets."""

    weights: Array
    selection: Matrix  # [targets, rows of weights], with a 1 for each of those targets.

    def add_to(self, scores: Array, x: Matrix) -> None:
        from vicinal.kernels.cpu.ranking import add_dense_product

        add_dense_product(*_parts(x @ self.selection), self.weights, self._targets, scores)

    def at(self, x: Matrix, rows: Array, targets: Array) -> Array:
        from vicinal.kernels.cpu.ranking import dense_product_at

        own = _parts(x @ self.selection)
        return dense_product_at(*own, self.weights, _bounds(x, rows), self._places[targets])

    def renumbered(self, placing: Matrix) -> "DenseWeights":
        return DenseWeights(self.weights, placing @ self.selection)

    @cached_property
    def _targets(self) -> Array:
        return _column_of_each_row(self.selection.T)

    @cached_property
    def _places(self) -> Array:
        return _column_of_each_row(self.selection)


@dataclass(frozen=True)
class SparseWeights:
    weights: Matrix

    def add_to(self, scores: Array, x: Matrix) -> None:
        from vicinal.kernels.cpu.ranking import add_sparse_product

        add_sparse_product(*_parts(x), *self._by_row, scores)

    def at(self, x: Matrix, rows: Array, targets: Array) -> Array:
        from vicinal.kernels.cpu.ranking import sparse_product_at

        wanted = targets.astype(np.int64)
        return sparse_product_at(*_parts(x), *self._by_column, _bounds(x, rows), wanted)

    def renumbered(self, placing: Matrix) -> "SparseWeights":
        return SparseWeights(placing @ self.weights @ placing.T)

    @cached_property
    def _by_row(self) -> tuple[Array, Array, Array]:
        return _parts(self.weights)

    @cached_property
    def _by_column(self) -> tuple[Array, Array, Array]:
        return _parts(self.weights.T)


@dataclass(frozen=True)
class LowRankWeights:
    """W = left rightᵀ"""

    left: Array
    right: Array

    def add_to(self, scores: Array, x: Matrix) -> None:
        add_products(scores, x @ self.left, self.right)

    def at(self, x: Matrix, rows: Array, targets: Array) -> Array:
        return products_at(x @ self.left, self.right, rows, targets)

    def renumbered(self, placing: Matrix) -> "LowRankWeights":
        return LowRankWeights(placing @ self.left, placing @ self.right)


def add_products(scores: Array, left: Array, right: Array) -> None:
    """scores += left rightᵀ"""
    torch.from_numpy(scores).addmm_(_floats(left), _floats(right).T)


def products_at(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    """Return these cells of left rightᵀ."""
    if left.shape[1] == 0:
        return np.zeros(len(rows), np.float32)
    cells = Adjacency(torch.tensor(columns), torch.tensor(rows), (len(left), len(right)))
    return edge_dot(_floats(right), _floats(left), cells).numpy()


def _floats(matrix: Array) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(matrix, np.float32))


def _parts(matrix: Matrix) -> tuple[Array, Array, Array]:
    rows = matrix.tocsr()
    return rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data.astype(np.float32)


def _bounds(x: Matrix, rows: Array) -> Array:
    return np.searchsorted(rows, np.arange(x.shape[0] + 1))


def _column_of_each_row(marks: Matrix) -> Array:
    """A row with no mark gets −1."""
    columns = np.full(marks.shape[0], -1)
    rows, found = marks.nonzero()
    columns[rows] = found
    return columns
