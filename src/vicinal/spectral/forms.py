"""Reads adjacency matrices and NetworkX graphs, which layers do not take."""

import sys
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Graph, GraphLike

if TYPE_CHECKING:
    import networkx
    from scipy import sparse

AnyGraph: TypeAlias = "GraphLike | np.ndarray | sparse.sparray | networkx.Graph"


def is_matrix_or_networkx(graph: object) -> bool:
    """Return whether `from_matrix_or_networkx` is the function to read this graph with."""
    if not isinstance(graph, Tensor):
        return isinstance(graph, np.ndarray) or _is_scipy(graph) or is_networkx(graph)
    if graph.layout != torch.strided or graph.ndim != 2:
        return False
    if graph.shape[0] != 2:
        return True
    # Two rows of integers have always been a list of arcs, even when there are two arcs.
    holds_node_numbers = not graph.is_floating_point() and graph.dtype != torch.bool
    return not holds_node_numbers and graph.shape[1] == 2


def from_matrix_or_networkx(graph: Any) -> tuple[Graph, Tensor]:
    """Return an arc i → j for each entry (i, j), row by row, and the entries as the weights."""
    if is_networkx(graph):
        return _from_scipy(_networkx_matrix(graph))
    _check_matrix(graph)
    if isinstance(graph, Tensor):
        arcs = graph.nonzero().T
        weights = graph[arcs[0], arcs[1]]
        weights = weights if weights.is_floating_point() else weights.long()
        return Graph.from_edge_index(arcs, len(graph)), weights

    from scipy import sparse

    is_supported_by_scipy = graph.dtype.isnative and graph.dtype != np.float16
    matrix = sparse.csr_array(graph if is_supported_by_scipy else graph.astype(float), copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return _from_scipy(matrix)


def is_networkx(graph: object) -> bool:
    # Nobody can hold a library's graph unless that library is already imported.
    networkx = sys.modules.get("networkx")
    return networkx is not None and isinstance(graph, networkx.Graph)


def _is_scipy(graph: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(graph)


def _check_matrix(matrix: Any) -> None:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"An adjacency matrix must be square, not of shape {list(matrix.shape)}. "
            "A list of arcs must be a PyTorch tensor of integers, of shape [2, edges]."
        )
    is_real = not matrix.is_complex() if isinstance(matrix, Tensor) else matrix.dtype.kind in "biuf"
    if not is_real:
        raise InputError(f"An adjacency matrix must hold real numbers, not {matrix.dtype}.")


def _networkx_matrix(graph: Any) -> Any:
    import networkx as nx
    from scipy import sparse

    if not graph.number_of_edges():
        return sparse.csr_array((len(graph), len(graph)), dtype=np.int64)
    dtype: type = np.int64
    for source, target, weight in graph.edges(data="weight", default=1):
        if not isinstance(weight, int | float | np.integer | np.floating | np.bool_):
            raise InputError(
                f"The edge {source!r} → {target!r} has the weight {weight!r}, which is no number."
            )
        if isinstance(weight, float | np.floating):
            dtype = np.float64
    return nx.to_scipy_sparse_array(graph, dtype=dtype, format="csr")


def _from_scipy(matrix: Any) -> tuple[Graph, Tensor]:
    entries = matrix.sorted_indices().tocoo()
    arcs = torch.from_numpy(np.stack([entries.row, entries.col], dtype=np.int64))
    weights = entries.data if entries.dtype.kind == "f" else entries.data.astype(np.int64)
    return Graph.from_edge_index(arcs, matrix.shape[0]), torch.from_numpy(weights)
