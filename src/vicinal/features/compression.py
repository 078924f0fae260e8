"""Narrows a wide matrix to the columns that bear most on the labels, and the SVD of the rest."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from vicinal.arrays import Array, Matrix
from vicinal.features.matrices import dense
from vicinal.store.records import CompressionRecord

_MOST_SAMPLED = 20_000
_FEWEST_VALUES = 3


@dataclass(frozen=True)
class Compression:
    """Gives [x[:, kept], x @ basis]. The first `continuous` of the kept columns are amounts."""

    kept: Array
    basis: Array
    continuous: int

    @classmethod
    def fit(
        cls, x: Matrix, rows: Array, strengths: Array, dense_kept: int, sparse_kept: int, rank: int
    ) -> "Compression":
        """Learn from `rows`. Keep the strongest amounts, and the strongest other columns."""
        sample = x[sample_of(rows)]
        ranked = np.argsort(-strengths, kind="stable")
        is_amount = np.isin(ranked, continuous_columns(sample))
        amounts = ranked[is_amount]
        others = ranked[~is_amount]
        basis = np.empty((x.shape[1], 0), np.float32)
        if len(amounts[dense_kept:]) + len(others[sparse_kept:]) > rank:
            amounts = amounts[:dense_kept]
            others = others[:sparse_kept]
            basis = _singular_vectors(sample, amounts, rank)
        return cls(np.r_[amounts, others], basis, len(amounts))

    def apply(self, x: Matrix) -> Array:
        return np.hstack([dense(x[:, self.kept]), x @ self.basis], dtype=np.float32)

    def state(self, node_type: str) -> CompressionRecord:
        return {
            "node_type": node_type,
            "kept": torch.tensor(self.kept),
            "basis": torch.tensor(self.basis),
            "continuous": self.continuous,
        }

    @classmethod
    def load(cls, record: CompressionRecord) -> "Compression":
        return cls(record["kept"].numpy(), record["basis"].numpy(), record["continuous"])


def sample_of(rows: Array) -> Array:
    """Take enough rows, evenly spread, to estimate quantiles or singular vectors from."""
    return rows[:: len(rows) // _MOST_SAMPLED + 1]


def continuous_columns(x: Matrix) -> Array:
    """List the columns that hold amounts: they are seldom 0, and have more than two values."""
    filled = np.flatnonzero(4 * (x != 0).sum(0) > x.shape[0])
    if sparse.issparse(x):  # A common word is no amount, and a standardised number is never 0.
        filled = np.intersect1d(filled, np.flatnonzero((x < 0).sum(0)))
    values = 1 + np.count_nonzero(np.diff(np.sort(dense(x[:, filled]), axis=0), axis=0), axis=0)
    return filled[values >= _FEWEST_VALUES]


def strengths_of(x: Matrix, signals: Array) -> Array:
    """Rate each column by its largest correlation with any of the signals, which are centred."""
    spread = np.sqrt(((x * x).sum(0) - x.sum(0) ** 2 / max(x.shape[0], 1)).clip(1e-6))
    signals = signals / np.linalg.norm(signals, axis=0).clip(1e-12)
    return np.abs(x.T @ signals).max(1, initial=0) / spread


def _singular_vectors(x: Matrix, left_out: Array, rank: int) -> Array:
    from sklearn.utils.extmath import randomized_svd

    is_used = np.ones(x.shape[1], np.float32)
    is_used[left_out] = 0
    rest = x @ sparse.diags_array(is_used)
    _, _, vectors = randomized_svd(rest, min(rank, *x.shape), n_iter=3, random_state=0)
    return np.ascontiguousarray(vectors.T * is_used[:, None], np.float32)
