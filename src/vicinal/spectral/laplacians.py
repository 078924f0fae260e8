"""The matrices of a graph. Rows are destinations, and D holds the weighted in-degrees."""

import torch
from torch import Tensor

from vicinal.errors import check_choice
from vicinal.graph import Adjacency
from vicinal.ops.operators import (
    gather,
    gcn_matrix,
    inverse_power,
    operator,
    weighted_in_degree,
    with_loops,
)
from vicinal.ops.sparse import SparseMatrix
from vicinal.spectral.forms import AnyGraph
from vicinal.spectral.weighted import Weighted

# Each normalisation multiplies by these powers of 1 / D, on the left and on the right.
NORMALIZATIONS = {None: (0, 0), "sym": (0.5, 0.5), "rw": (1, 0)}


def laplacian(
    graph: AnyGraph,
    edge_weight: Tensor | None = None,
    *,
    normalization: str | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Return the Laplacian L = D − A, where D holds the weighted in-degrees.

    An isolated node's row is zero, so eigenvalue 0 occurs once for each component.

    Args:
        graph: The graph, in any of the forms that `vicinal.spectral` lists.
        edge_weight: A weight of 0 or more for each arc, `[edges]`. Omit it for a matrix or a
            NetworkX graph, which holds its own.
        normalization: None gives D − A, "sym" gives I − D^-½ A D^-½, and "rw" gives I − D⁻¹A.
        dtype: The type of the result. By default it is that of floating-point weights, or else
            PyTorch's default.

    Returns:
        A sparse tensor, `[nodes, nodes]`, with a row for each destination.
    """
    weighted = Weighted.of_any(graph, edge_weight)
    return _to_torch(laplacian_matrix(weighted, normalization, weighted.dtype(dtype)))


def normalized_adjacency(
    graph: AnyGraph,
    edge_weight: Tensor | None = None,
    *,
    alpha: float = 0.5,
    add_self_loops: bool = False,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Return D^-α A D^-α, where D holds the weighted in-degrees.

    At α = ½ its spectrum lies in `[−1, 1]`. Some courses call that the normalised Laplacian.

    Args:
        graph: The graph, in any of the forms that `vicinal.spectral` lists.
        edge_weight: A weight of 0 or more for each arc, `[edges]`. Omit it for a matrix or a
            NetworkX graph, which holds its own.
        alpha: The exponent α. With 0, the result is A itself.
        add_self_loops: Whether to give each node a self-loop first, which makes GCN's
            D̃^-½ Ã D̃^-½.
        dtype: The type of the result. By default it is that of floating-point weights, or else
            PyTorch's default.

    Returns:
        A sparse tensor, `[nodes, nodes]`, with a row for each destination.
    """
    weighted = Weighted.of_any(graph, edge_weight)
    loop_weight = 1.0 if add_self_loops else None
    dtype = weighted.dtype(dtype)
    matrix = gcn_matrix(weighted.adjacency, weighted.weight, dtype, loop_weight, (alpha, alpha))
    return _to_torch(matrix)


def laplacian_matrix(
    graph: Weighted, normalization: str | None, dtype: torch.dtype
) -> SparseMatrix:
    check_choice("normalization", normalization, NORMALIZATIONS)

    def recipe(arcs: Adjacency, values: Tensor) -> tuple[Adjacency, Tensor]:
        return laplacian_entries(arcs, values, normalization)

    return operator(("laplacian", normalization), recipe, graph.adjacency, graph.weight, dtype)


def laplacian_entries(
    arcs: Adjacency, values: Tensor, normalization: str | None
) -> tuple[Adjacency, Tensor]:
    """Return the Laplacian's arcs, which include a new loop on each node, and their values."""
    degree = weighted_in_degree(arcs, values)
    looped, origin = arcs.with_added_loops()
    values = with_loops(-values, origin, degree)
    if normalization is None:
        return looped, values
    left, right = (inverse_power(degree, power) for power in NORMALIZATIONS[normalization])
    return looped, gather(left, looped, "destination") * values * gather(right, looped, "source")


def _to_torch(matrix: SparseMatrix) -> Tensor:
    assert matrix.values is not None
    cells = matrix.adjacency.edge_index().flip(0)
    values = matrix.values[:, 0].clone()
    return torch.sparse_coo_tensor(cells, values, matrix.shape, check_invariants=False).coalesce()
