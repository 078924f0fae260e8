"""Recommenders with a closed form. Each turns the matrix X of sources by targets into weights W."""

import numpy as np
import torch
from scipy import sparse

from vicinal import scratch
from vicinal.arrays import Array, Matrix
from vicinal.features.link_rows import one_hot
from vicinal.features.matrices import dense
from vicinal.features.target_weights import DenseWeights, LowRankWeights, SparseWeights

# These are part of what a stored model means.
_MOST_INVERTED = 4000
_MOST_IF_FEW_SOURCES = 6500
_FEW_SOURCES = 2000
_MOST_OF_MANY_TARGETS = 2500
_MANY_TARGETS = 12_000
_FOR_TRAITS = 1 / 3
_NEIGHBOURS = 50
_MOST_LINKS_OF_A_SOURCE = 3000  # A source with more says little, and would cost their square.

_DENSE = 0.03
_MOST_DENSE_CELLS = 1 << 25
_MOST_FREQUENCIES = 128
_FREQUENCIES_OF_MANY_TARGETS = 64


def ease(x: Matrix, penalty: float, traits: Matrix | None = None) -> DenseWeights:
    """W minimises ‖X − X W‖² + penalty ‖W‖², with a diagonal of 0 (Steck, 2019).

    That is W = I − P / diag(P), where P = (XᵀX + penalty I)⁻¹. Of many targets, it takes those with
    the most links. Each row of `traits` counts as one more source (Jeunen et al., 2020).
    """
    sources, targets = x.shape
    most = _MOST_IF_FEW_SOURCES if sources <= _FEW_SOURCES else _MOST_INVERTED
    most = most if targets <= _MANY_TARGETS else _MOST_OF_MANY_TARGETS
    selection = one_hot(np.argsort(-x.sum(0), kind="stable")[:most], targets).T.tocsr()
    if traits is not None:
        x = sparse.vstack([x, np.float32(np.sqrt(_FOR_TRAITS * penalty)) * traits], "csr")
    x = x @ selection
    if x.shape[0] < x.shape[1] / 2:  # By Woodbury's identity, this is P times the penalty.
        solved = _regularised_inverse(x.T, penalty).numpy() @ x
        p = torch.from_numpy(-x.T.tocsr() @ np.ascontiguousarray(solved))
        p.diagonal().add_(1)
    else:
        p = _regularised_inverse(x, penalty)
    weights = p.div_(-p.diagonal()).fill_diagonal_(0)
    return DenseWeights(weights.contiguous().numpy(), selection)


def _regularised_inverse(x: Matrix, penalty: float) -> torch.Tensor:
    """Return (XᵀX + penalty I)⁻¹."""
    x = x.toarray() if _is_dense(x) else x
    matrix = torch.from_numpy(dense(x.T @ x))
    matrix.diagonal().add_(penalty)
    return torch.cholesky_inverse(torch.linalg.cholesky(matrix)).T


def item_neighbours(x: Matrix, nearest: Matrix, discount: float) -> SparseWeights:
    """W_ij = nearest_ij / degree(j) ** discount. With a discount of ½, that is a cosine."""
    degrees = x.sum(0).clip(1)
    return SparseWeights(_scaled(nearest, np.ones(len(degrees)), degrees**-discount))


def nearest_targets(x: Matrix) -> Matrix:
    """Sum 1 / √(degree(u) degree(i)) over the sources u of both i and j. Keep each j's largest."""
    from vicinal.kernels.cpu.ranking import best_columns

    of_sources = x.sum(1)
    of_targets = x.sum(0).clip(1)
    through = (of_sources <= _MOST_LINKS_OF_A_SOURCE) / np.sqrt(of_sources.clip(1))
    steps = _scaled(x, through, of_targets**-0.5)
    by_target = x.T.tocsr()
    if _is_dense(x):
        steps = steps.toarray()
    targets = x.shape[1]

    def strongest(block: slice) -> Matrix:
        weights = sparse.csr_array(by_target[block] @ steps)
        sizes = np.diff(weights.indptr)
        weights.data[weights.indices == np.repeat(np.arange(targets)[block], sizes)] = -np.inf
        padded = np.full((len(sizes), sizes.max(initial=1)), -np.inf, np.float32)
        padded[np.arange(padded.shape[1]) < sizes[:, None]] = weights.data
        best = best_columns(padded, _NEIGHBOURS)
        kept = (weights.indptr[:-1, None] + best)[best >= 0]
        offsets = np.r_[0, (best >= 0).sum(1).cumsum()]
        return sparse.csr_array((weights.data[kept], weights.indices[kept], offsets), weights.shape)

    reach = int(np.clip((by_target @ of_sources).max(initial=1), 1, max(targets, 1)))
    to_targets = sparse.vstack(list(map(strongest, scratch.slices(targets, reach))), "csr")
    return to_targets.T


def low_frequencies(x: Matrix) -> Array:
    """Return the targets' part of the normalised Laplacian's lowest eigenvectors, lowest first.

    They are the leading right singular vectors of D^-½ X D^-½. The degrees are raised by their
    mean, or every small component would take up a vector.
    """
    from sklearn.utils.extmath import randomized_svd

    most = _MOST_FREQUENCIES if x.shape[1] <= _MANY_TARGETS else _FREQUENCIES_OF_MANY_TARGETS
    _, _, vectors = randomized_svd(_normalised(x), min(most, *x.shape), n_iter=5, random_state=0)
    return np.ascontiguousarray(vectors.T, np.float32)


def low_pass(x: Matrix, vectors: Array) -> LowRankWeights:
    """W = D^-½ V g Vᵀ D^½ keeps only those frequencies of a source's links (Shen et al., 2021).

    The gain is g = σ² / (σ² + σ_c²), where c is a quarter of the way along the singular values.
    """
    squares = np.square(np.linalg.norm(_normalised(x) @ vectors, axis=0))
    gains = squares / (squares + squares[len(squares) // 4]).clip(1e-12)
    roots = np.sqrt(_raised(x.sum(0)))[:, None]
    return LowRankWeights(vectors * gains / roots, vectors * roots)


def _is_dense(x: Matrix) -> bool:
    """Say whether its products are quicker in dense form, and it is small enough for that."""
    cells = x.shape[0] * x.shape[1]
    return bool(_DENSE * cells < x.nnz and cells <= _MOST_DENSE_CELLS)


def _normalised(x: Matrix) -> Matrix:
    return _scaled(x, _raised(x.sum(1)) ** -0.5, _raised(x.sum(0)) ** -0.5)


def _raised(degrees: Array) -> Array:
    return (degrees + degrees.mean()).astype(np.float32)


def _scaled(x: Matrix, of_rows: Array, of_columns: Array) -> Matrix:
    scaled = sparse.diags_array(of_rows) @ x @ sparse.diags_array(of_columns)
    return scaled.astype(np.float32).tocsr()
