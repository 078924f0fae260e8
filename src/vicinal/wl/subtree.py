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

# A colour goes through a dense product if more than this share of the pairs of graphs have it.
_DENSE_SHARE = 1 / 20_000
_GRAPHS_AT_ONCE = 64  # The counts of this many graphs stay in the cache.


class SubtreeKernel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The WL subtree kernel, as a scikit-learn transformer.

    It is k(G, H) = Σ count_G(c) · count_H(c), over the colours c of rounds 0 to `rounds`. The
    transformer maps graphs to their kernel with the fitted ones, which is the input that
    `SVC(kernel="precomputed")` takes.

    Args:
        rounds: The number of rounds of refinement.
        normalize: Whether to divide by √(k(G, G) k(H, H)). That includes the colours which no
            fitted graph has.
    """

    def __init__(self, rounds: int = 3, *, normalize: bool = True) -> None:
        self.rounds = rounds
        self.normalize = normalize

    def fit(self, X: Graphs, y: Any = None) -> "SubtreeKernel":
        """Keep the graphs that later ones will be compared with.

        Args:
            X: A batch or a list of graphs, in the forms that `vicinal.wl` lists.
            y: This is not used. A pipeline passes it.

        Returns:
            This transformer.
        """
        check_rounds(self.rounds)
        self.graphs_ = as_list(X)
        self._count = len(pack(self.graphs_).sizes)
        return self

    def transform(self, X: Graphs) -> NDArray[np.float64]:
        """Compare graphs with the fitted ones.

        Args:
            X: A batch or a list of graphs, in the forms that `vicinal.wl` lists.

        Returns:
            The kernel, `[graphs, fitted graphs]`.
        """
        check_is_fitted(self)
        counts = colour_counts(pack(self.graphs_ + as_list(X)), self.rounds, self.normalize)
        fitted = counts[: self._count]
        new = counts[self._count :]
        return gram(new, fitted)

    def fit_transform(self, X: Graphs, y: Any = None) -> NDArray[np.float64]:
        """Keep the graphs, and compare them with each other.

        Args:
            X: A batch or a list of graphs, in the forms that `vicinal.wl` lists.
            y: This is not used. A pipeline passes it.

        Returns:
            The kernel, `[graphs, graphs]`.
        """
        self.graphs_ = as_list(X)
        counts = colour_counts(pack(self.graphs_), self.rounds, self.normalize)
        self._count = counts.shape[0]
        return gram(counts, counts)


def colour_counts(graphs: Packed, rounds: int, normalize: bool) -> Any:
    """Return a sparse row for each graph, with a column for each colour of each round."""
    check_rounds(rounds)
    partition = Partition(graphs)
    graph_of_node = graphs.graph_of_node()
    ones = np.ones(len(graph_of_node))
    blocks = []
    for round_number in range(rounds + 1):
        if round_number > 0:
            partition.advance(1)
        colours = partition.colours()
        shape = len(graphs.sizes), colours.max(initial=0) + 1
        blocks.append(sparse.csr_array((ones, (graph_of_node, colours)), shape=shape))
    counts = sparse.hstack(blocks, format="csr")
    if normalize:
        row_norms = np.sqrt(counts.power(2).sum(1))
        counts.data /= np.repeat(row_norms, np.diff(counts.indptr))
    return counts


def gram(a: Any, b: Any) -> NDArray[np.float64]:
    """Return a bᵀ for two sparse matrices of colour counts.

    A few colours are in most graphs, and go through a dense product. Most colours are in very few
    graphs, and go through a sparse one.
    """
    graphs_of_a = np.bincount(a.indices, minlength=a.shape[1])
    graphs_of_b = np.bincount(b.indices, minlength=b.shape[1])
    is_common = graphs_of_a * graphs_of_b > _DENSE_SHARE * a.shape[0] * b.shape[0]
    common_of_a = from_scipy(a[:, is_common])
    common_of_b = b[:, is_common]
    kernel = np.empty((a.shape[0], b.shape[0]))
    for start in range(0, b.shape[0], _GRAPHS_AT_ONCE):
        block = slice(start, start + _GRAPHS_AT_ONCE)
        dense_block = torch.from_numpy(common_of_b[block].T.toarray(order="C"))
        torch.from_numpy(kernel)[:, block] = common_of_a @ dense_block
    rare = (a[:, ~is_common] @ b[:, ~is_common].T).tocoo()
    kernel[rare.row, rare.col] += rare.data
    return kernel
