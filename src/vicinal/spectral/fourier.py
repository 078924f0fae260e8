"""The graph Fourier transform."""

import hashlib
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.graph import GraphLike
from vicinal.ops.sparse import SparseMatrix
from vicinal.spectral.laplacians import laplacian_matrix
from vicinal.spectral.weighted import Weighted, to_scipy

MAX_DENSE_NODES = 10_000
Response = Callable[[Tensor], Tensor]


class FourierBasis(nn.Module):
    """L = U Λ Uᵀ for an undirected graph: all eigenvectors, or the lowest `k`.

    `eigenvalues` ascend, and in each column of `eigenvectors` the first entry of largest magnitude
    is positive. Within a repeated eigenvalue any rotation is as valid. In a batch each graph has
    its own columns, one graph after another, and `eigenvectors` is sparse.

    `normalization` is None or "sym", as in `laplacian`. All eigenvectors take O(n³) time, so above
    10,000 nodes `k` must be at most n / 8. Signals are [nodes] or [nodes, channels].
    """

    eigenvalues: Tensor
    eigenvectors: Tensor
    _digest: Tensor

    def __init__(
        self,
        graph: GraphLike,
        edge_weight: Tensor | None = None,
        *,
        k: int | None = None,
        normalization: str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        check_choice("normalization", normalization, [None, "sym"])
        weighted = Weighted.of(graph, edge_weight)
        weighted.require_undirected("An eigenbasis")
        values, vectors = _decompose(weighted, k, normalization)
        place = weighted.adjacency.device, weighted.dtype(dtype)
        self._hold(values.to(*place), vectors.to(*place), _digest(weighted).to(place[0]))

    def _hold(self, values: Tensor, vectors: Tensor, digest: Tensor) -> None:
        self.register_buffer("eigenvalues", values)
        self.register_buffer("eigenvectors", vectors)
        self.register_buffer("_digest", digest)

    def transform(self, x: Tensor) -> Tensor:
        """Uᵀx."""
        return _product(self.eigenvectors.t(), x, "nodes")

    def inverse(self, spectrum: Tensor) -> Tensor:
        """U x̂."""
        return _product(self.eigenvectors, spectrum, "frequencies")

    def convolve(self, x: Tensor, g: Tensor) -> Tensor:
        """x ∗ g = U (Uᵀx ⊙ Uᵀg). A vector is convolved with every channel of a matrix."""
        return self.inverse(_by_frequency(self.transform(x), self.transform(g)))

    def filter(self, x: Tensor, response: Response) -> Tensor:
        """f(L) x = U f(Λ) Uᵀx, where `response` maps a tensor of eigenvalues to their gains."""
        return self.inverse(_by_frequency(self.transform(x), gains(response, self.eigenvalues)))


def blank_basis(nodes: int, k: int) -> FourierBasis:
    """One to load a state dict into."""
    basis = FourierBasis.__new__(FourierBasis)
    nn.Module.__init__(basis)
    basis._hold(torch.zeros(k), torch.zeros(nodes, k), torch.zeros(32, dtype=torch.uint8))
    return basis


def require_same_graph(
    basis: FourierBasis, graph: GraphLike, weight: Tensor | None, n: int
) -> None:
    if not torch.equal(_digest(Weighted.of(graph, weight, n)), basis._digest.cpu()):
        raise InputError(
            "A spectral layer is tied to the eigenbasis of one graph, and this graph has other "
            "nodes, edges or weights. A Chebyshev layer (cheb) carries over to new graphs."
        )


def gains(response: Response, eigenvalues: Tensor) -> Tensor:
    values = torch.as_tensor(response(eigenvalues.clone())).to(eigenvalues).expand_as(eigenvalues)
    if not bool(values.isfinite().all()):
        where = float(eigenvalues[~values.isfinite()][0])
        raise InputError(f"The filter's response is not finite at the eigenvalue {where:g}.")
    return values


def _decompose(graph: Weighted, k: int | None, normalization: str | None) -> tuple[Tensor, Tensor]:
    from scipy import sparse

    from vicinal.spectral.eigen import lowest_eigenpairs

    largest = int(graph.sizes.max())
    if largest == 0 or (k is not None and k < 1):
        raise InputError("An eigenbasis needs at least one node, and a k of at least 1.")
    if largest > MAX_DENSE_NODES and 8 * (k or largest) > largest:
        raise InputError(
            f"A dense eigendecomposition is limited to {MAX_DENSE_NODES:,} nodes, and this graph "
            f"has {largest:,}. Ask for the lowest k ≤ {largest // 8:,}, or use chebyshev_filter."
        )
    matrix = to_scipy(laplacian_matrix(graph, normalization, torch.float64))
    pairs = [
        lowest_eigenpairs(matrix[end - n : end, end - n : end], min(k or n, n))
        for n, end in zip(graph.sizes.tolist(), graph.sizes.cumsum(0).tolist(), strict=True)
        if n
    ]
    values = torch.from_numpy(np.concatenate([values for values, _ in pairs]))
    if len(graph.sizes) == 1:
        return values, torch.from_numpy(pairs[0][1])
    u = sparse.block_diag([sparse.coo_array(vectors) for _, vectors in pairs], "coo")
    cells = torch.from_numpy(np.stack([u.row, u.col]))
    return values, torch.sparse_coo_tensor(cells, u.data, u.shape, check_invariants=True).coalesce()


def _digest(graph: Weighted) -> Tensor:
    """Of the matrix, whatever the order of its arcs."""

    def build() -> Tensor:
        a = to_scipy(SparseMatrix(graph.adjacency, graph.weight))
        a.eliminate_zeros()
        parts = a.indptr.astype("<i8"), a.indices.astype("<i8"), a.data.astype("<f4")
        digest = hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
        return torch.tensor(list(digest), dtype=torch.uint8)

    return graph.adjacency.derive("digest", build, using=graph.weight)


def _product(matrix: Tensor, x: Tensor, rows: str) -> Tensor:
    if x.ndim not in (1, 2) or len(x) != matrix.shape[1]:
        raise InputError(f"The basis has {matrix.shape[1]} {rows}, but got shape {list(x.shape)}.")
    dtype = torch.promote_types(matrix.dtype, x.dtype)
    out = matrix.to(dtype) @ x.reshape(len(x), -1).to(dtype)
    return out.view(-1, *x.shape[1:])


def _by_frequency(a: Tensor, b: Tensor) -> Tensor:
    return a * b if a.ndim == b.ndim else a.view(len(a), -1) * b.view(len(b), -1)
