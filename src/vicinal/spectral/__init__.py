"""Graph signals: Laplacians, the Fourier transform, filters and walks. Nothing here is learnt.

Everything here takes a graph in any of these forms.

| Form | Node k is | Arcs | Weights |
|---|---|---|---|
| `vicinal.Graph`, or a batch | Node k | As given | `edge_weight` |
| Integer tensor, `[2, edges]` | Node k | From row 0 to row 1 | `edge_weight` |
| Dense tensor, NumPy or SciPy matrix | Row k | Entry (i, j) is i → j | The entries |
| Sparse PyTorch tensor | Row k | Entry (i, j) is j → i, as in PyG's `adj_t` | The entries |
| NetworkX graph | `list(graph)[k]` | Both ways, unless it is directed | `weight`, or else 1 |

A 2 × 2 tensor of integers is a list of two arcs. To give the adjacency matrix of two nodes, make it
floating-point or boolean. A NumPy array is always a matrix.

NetworkX keeps nodes in the order in which they were added, which may not be the order of their
names. Parallel edges add their weights. To leave a NetworkX graph's weights out, give
`networkx.to_scipy_sparse_array(graph, weight=None)`.

The matrices that are returned have a row for each destination, so that a product with a signal
sends values along the arcs. For a directed graph, that is the transpose of a dense input.
"""

from vicinal.spectral.filters import chebyshev_filter
from vicinal.spectral.fourier import FourierBasis
from vicinal.spectral.laplacians import laplacian, normalized_adjacency
from vicinal.spectral.walks import closed_walks, pagerank

__all__ = [
    "FourierBasis",
    "chebyshev_filter",
    "closed_walks",
    "laplacian",
    "normalized_adjacency",
    "pagerank",
]
