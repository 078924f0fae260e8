"""The subtree kernel of Shervashidze et al. (2011)."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from vicinal.ops.sparse import from_scipy
from vicinal.wl.labelled import Graphs, Packed, as_list, pack
from vicinal.wl.refinement import Partition, check_rounds

# Counts of a colour that this share of all pairs have in common are multiplied as dense.
_DENSE_SHARE = 1 / 20_000
_GRAPHS_AT_ONCE = 64  # so that their counts stay in the cache


class SubtreeKernel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """k(G, H) = Σ over rounds 0 to `rounds` and colours c of count_G(c) · count_H(c).

    A scikit-learn transformer from a list of graphs to their kernel with the fitted ones, as
    `SVC(kernel="precomputed")` takes it. `normalize` divides by √(k(G, G) k(H, H)), which counts
    colours that no fitted graph has.
    """

    def __init__(self, rounds: int = 3, *, normalize: bool = True) -> None:
        self.rounds = rounds
        self.normalize = normalize

    def fit(self, X: Graphs, y: Any = None) -> "SubtreeKernel":
        check_rounds(self.rounds)
        self.graphs_ = as_list(X)
        self._count = len(pack(self.graphs_).sizes)
        return self

    def transform(self, X: Graphs) -> NDArray[np.float64]:
        check_is_fitted(self)
        counts = colour_counts(pack(self.graphs_ + as_list(X)), self.rounds, self.normalize)
        return gram(counts[self._count :], counts[: self._count])

    def fit_transform(self, X: Graphs, y: Any = None) -> NDArray[np.float64]:
        self.graphs_ = as_list(X)
        counts = colour_counts(pack(self.graphs_), self.rounds, self.normalize)
        self._count = counts.shape[0]
        return gram(counts, counts)


def colour_counts(graphs: Packed, rounds: int, normalize: bool) -> Any:
    """A sparse row for each graph, with a column for each colour of each round."""
    check_rounds(rounds)
    partition = Partition(graphs)
    owner = graphs.graph_of_node()
    blocks = []
    for done in range(rounds + 1):
        colours = partition.advance(min(done, 1)).colours()
        shape = len(graphs.sizes), colours.max(initial=0) + 1
        blocks.append(sparse.csr_array((np.ones(len(owner)), (owner, colours)), shape=shape))
    counts = sparse.hstack(blocks, format="csr")
    if normalize:
        counts.data /= np.repeat(np.sqrt(counts.power(2).sum(1)), np.diff(counts.indptr))
    return counts


def gram(a: Any, b: Any) -> NDArray[np.float64]:
    """a bᵀ. A few colours are in most graphs, and most colours are in very few."""
    pairs = np.bincount(a.indices, None, a.shape[1]) * np.bincount(b.indices, None, b.shape[1])
    common = pairs > _DENSE_SHARE * a.shape[0] * b.shape[0]
    left = from_scipy(a[:, common])
    right = b[:, common]
    out = np.empty((a.shape[0], b.shape[0]))
    for start in range(0, b.shape[0], _GRAPHS_AT_ONCE):
        block = slice(start, start + _GRAPHS_AT_ONCE)
        product = left @ torch.from_numpy(right[block].T.toarray(order="C"))
        torch.from_numpy(out)[:, block] = product
    rare = (a[:, ~common] @ b[:, ~common].T).tocoo()
    out[rare.row, rare.col] += rare.data
    return out
