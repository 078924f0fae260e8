"""The graph Fourier transform."""

import hashlib
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.ops.sparse import SparseMatrix
from vicinal.spectral.forms import AnyGraph
from vicinal.spectral.laplacians import laplacian_matrix
from vicinal.spectral.weighted import Weighted, to_scipy

MAX_DENSE_NODES = 10_000
Response = Callable[[Tensor], Tensor]


class FourierBasis(nn.Module):
    """The eigendecomposition L = U Λ Uᵀ of an undirected graph's Laplacian.

    In each eigenvector, the first entry of largest magnitude is positive. Within a repeated
    eigenvalue, any rotation of the eigenvectors is as valid. In a batch each graph has its own
    frequencies, one graph after another, and `eigenvectors` is sparse.

    Args:
        graph: The graph, in any of the forms that `vicinal.spectral` lists.
        edge_weight: A weight of 0 or more for each arc, `[edges]`. Omit it for a matrix or a
            NetworkX graph, which holds its own.
        k: How many of the lowest frequencies to keep. The default is all of them, which takes
            O(n³) time. So above 10,000 nodes, `k` must be given and be at most n / 8.
        normalization: Which Laplacian L is: None or "sym", as in `laplacian`.
        dtype: The type of the result. By default it is that of floating-point weights, or else
            PyTorch's default.

    Attributes:
        eigenvalues: The diagonal of Λ in ascending order, `[frequencies]`.
        eigenvectors: The matrix U, `[nodes, frequencies]`.
    """

    eigenvalues: Tensor
    eigenvectors: Tensor
    _digest: Tensor

    def __init__(
        self,
        graph: AnyGraph,
        edge_weight: Tensor | None = None,
        *,
        k: int | None = None,
        normalization: str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        check_choice("normalization", normalization, [None, "sym"])
        weighted = Weighted.of_any(graph, edge_weight)
        weighted.require_undirected("An eigenbasis")
        values, vectors = _decompose(weighted, k, normalization)
        device = weighted.adjacency.device
        dtype = weighted.dtype(dtype)
        digest = _digest(weighted).to(device)
        self._register(values.to(dtype).to(device), vectors.to(dtype).to(device), digest)

    def _register(self, values: Tensor, vectors: Tensor, digest: Tensor) -> None:
        self.register_buffer("eigenvalues", values)
        self.register_buffer("eigenvectors", vectors)
        self.register_buffer("_digest", digest)

    def transform(self, x: Tensor) -> Tensor:
        """Return the spectrum x̂ = Uᵀx of a signal.

        Args:
            x: The signal, `[nodes]` or `[nodes, channels]`.

        Returns:
            The spectrum, `[frequencies]` or `[frequencies, channels]`.
        """
        return _product(self.eigenvectors.t(), x, "nodes")

    def inverse(self, spectrum: Tensor) -> Tensor:
        """Return the signal U x̂ that has this spectrum.

        Args:
            spectrum: The spectrum x̂, `[frequencies]` or `[frequencies, channels]`.

        Returns:
            The signal, `[nodes]` or `[nodes, channels]`.
        """
        return _product(self.eigenvectors, spectrum, "frequencies")

    def convolve(self, x: Tensor, g: Tensor) -> Tensor:
        """Return the convolution x ∗ g = U (Uᵀx ⊙ Uᵀg).

        Args:
            x: The signal, `[nodes]` or `[nodes, channels]`.
            g: The other signal, `[nodes]` or `[nodes, channels]`. A vector is convolved with every
                channel of a matrix.

        Returns:
            A signal, `[nodes]` if both are vectors, and otherwise `[nodes, channels]`.
        """
        return self.inverse(_by_frequency(self.transform(x), self.transform(g)))

    def filter(self, x: Tensor, response: Response) -> Tensor:
        """Return the filtered signal f(L) x = U f(Λ) Uᵀx.

        Args:
            x: The signal, `[nodes]` or `[nodes, channels]`.
            response: The function f, which maps a tensor of eigenvalues to their gains.

        Returns:
            The filtered signal, in the shape of `x`.
        """
        return self.inverse(_by_frequency(self.transform(x), gains(response, self.eigenvalues)))


def blank_basis(nodes: int, k: int) -> FourierBasis:
    """Return a basis of zeros, for a state dict to be loaded into."""
    basis = FourierBasis.__new__(FourierBasis)
    nn.Module.__init__(basis)
    basis._register(torch.zeros(k), torch.zeros(nodes, k), torch.zeros(32, dtype=torch.uint8))
    return basis


def require_same_graph(
    basis: FourierBasis, graph: AnyGraph, weight: Tensor | None, num_nodes: int
) -> None:
    digest = _digest(Weighted.of_any(graph, weight, num_nodes))
    if not torch.equal(digest, basis._digest.cpu()):
        raise InputError(
            "A spectral layer is tied to the eigenbasis of one graph, and this graph has other "
            "nodes, edges or weights. A Chebyshev layer (cheb) carries over to new graphs."
        )


def gains(response: Response, eigenvalues: Tensor) -> Tensor:
    """Evaluate a filter's response at each eigenvalue, and check that it is finite."""
    values = torch.as_tensor(response(eigenvalues.clone()))
    values = values.to(eigenvalues).expand_as(eigenvalues)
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
    matrix = to_scipy(laplacian_matrix(graph.for_float64(), normalization, torch.float64))
    values_by_graph = []
    vectors_by_graph = []
    for nodes in graph.node_ranges():
        size = nodes.stop - nodes.start
        if size:
            own_values, own_vectors = lowest_eigenpairs(matrix[nodes, nodes], min(k or size, size))
            values_by_graph.append(own_values)
            vectors_by_graph.append(own_vectors)
    values = torch.from_numpy(np.concatenate(values_by_graph))
    if len(graph.sizes) == 1:
        return values, torch.from_numpy(vectors_by_graph[0])
    blocks = sparse.block_diag([sparse.coo_array(each) for each in vectors_by_graph], "coo")
    cells = torch.from_numpy(np.stack([blocks.row, blocks.col]))
    vectors = torch.sparse_coo_tensor(cells, blocks.data, blocks.shape, check_invariants=True)
    return values, vectors.coalesce()


def _digest(graph: Weighted) -> Tensor:
    """Return a hash of the weighted adjacency matrix, whatever the order of its arcs."""

    def build() -> Tensor:
        csr = to_scipy(SparseMatrix(graph.adjacency, graph.weight))
        csr.eliminate_zeros()
        parts = csr.indptr.astype("<i8"), csr.indices.astype("<i8"), csr.data.astype("<f4")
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
    """Multiply two spectra frequency by frequency. A vector scales every channel of a matrix."""
    if a.ndim == b.ndim:
        return a * b
    return a.view(len(a), -1) * b.view(len(b), -1)
