"""Computes PageRank, and counts closed walks."""

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import GraphLike
from vicinal.ops.aggregation import segmentation
from vicinal.ops.contraction import fixed_point
from vicinal.ops.operators import inverse_power, sum_matrix
from vicinal.ops.sparse import SparseMatrix
from vicinal.spectral.weighted import Weighted, to_scipy

_MAX_WALK_ENTRIES = 200_000_000


def pagerank(
    graph: GraphLike,
    edge_weight: Tensor | None = None,
    *,
    damping: float = 0.85,
    personalization: Tensor | None = None,
    tolerance: float = 1e-8,
) -> Tensor:
    """r_v = γ Σ_u r_u w_uv / d_u + (1 − γ + γ · dangling rank) p_v, where d is the out-degree.

    A walker follows an arc with probability `damping`. Otherwise, or if there is none, it restarts
    at p: `personalization`, one weight for each node, or uniform. The float64 ranks sum to 1 in
    each graph of a batch, and their mean L1 error per graph is at most `tolerance`. They are on the
    CPU if the graph's device has no float64.
    """
    if not 0 <= damping < 1:
        raise InputError(f"damping must be at least 0 and below 1, not {damping}.")
    nodes = None if personalization is None else len(personalization)
    weighted = Weighted.of(graph, edge_weight, nodes).for_float64()
    arcs, weight, sizes = weighted
    if len(sizes) > 1:
        graph_of_node = weighted.graph_of_node()
        members = SparseMatrix(segmentation(graph_of_node, len(sizes)), None)

    def graph_total(values: Tensor) -> Tensor:
        """Return, for each node, the sum of the values over its graph."""
        if len(sizes) == 1:
            return values.sum(0, keepdim=True)
        return (members @ values)[graph_of_node]

    num_nodes = arcs.num_sources
    restart = torch.ones(num_nodes, 1, dtype=torch.float64, device=arcs.device)
    if personalization is not None:
        restart = personalization.to(arcs.device).to(restart).reshape(num_nodes, -1)
        is_valid = (restart >= 0) & restart.isfinite() & (graph_total(restart) > 0)
        if restart.shape[1] != 1 or not bool(is_valid.all()):
            raise InputError("personalization needs weights of 0 or more, not all 0 in any graph.")
    restart = restart / graph_total(restart)

    matrix = sum_matrix(arcs, weight, restart.dtype)
    if weight is None:
        out_degree = arcs.out_degree
    else:
        out_degree = restart.new_zeros(num_nodes).index_add(0, arcs.sources, weight.to(restart))
    share = damping * inverse_power(out_degree.to(restart)[:, None], 1)

    def step(rank: Tensor) -> Tensor:
        followed = matrix @ (rank * share)
        return followed.addcmul(1 - graph_total(followed), restart)

    solution = fixed_point(step, restart, modulus=damping, norm="sum", tolerance=tolerance)
    return solution.state[:, 0]


def closed_walks(graph: GraphLike, length: int, edge_weight: Tensor | None = None) -> Tensor:
    """Return the diagonal of A^length in float64, on the CPU if the graph's device has none.

    It counts the walks that end where they began, each by the product of its weights. As node
    features, these counts let a network tell apart graphs that message passing cannot.
    """
    if length < 1:
        raise InputError(f"length must be at least 1, not {length}.")
    arcs, weight, _ = Weighted.of(graph, edge_weight).for_float64()
    matrix = to_scipy(SparseMatrix(arcs, weight))
    if length == 1:
        return torch.from_numpy(matrix.diagonal()).to(arcs.device)

    # The diagonal of A^(i + j) is the row sums of A^i ⊙ (A^j)ᵀ, so half the power is enough.
    shorter_half = length // 2
    longer_half = length - shorter_half
    powers = {1: matrix}
    for exponent in range(2, longer_half + 1):
        previous = powers[exponent - 1]
        most_entries_by_row = (previous != 0) @ (matrix != 0).sum(1)
        if most_entries_by_row.clip(max=matrix.shape[0]).sum() > _MAX_WALK_ENTRIES:
            raise InputError(f"Too many pairs are within {exponent} hops to count walks.")
        powers[exponent] = previous @ matrix
    diagonal = (powers[longer_half] * powers[shorter_half].T).sum(1)
    return torch.from_numpy(diagonal).to(arcs.device)
