"""Where walks go: PageRank, and walks that return."""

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
    each graph of a batch, and their mean L1 error per graph is at most `tolerance`.
    """
    if not 0 <= damping < 1:
        raise InputError(f"damping must be at least 0 and below 1, not {damping}.")
    nodes = None if personalization is None else len(personalization)
    weighted = Weighted.of(graph, edge_weight, nodes)
    arcs, weight, sizes = weighted
    if len(sizes) > 1:
        owner = weighted.graph_of_node()
        members = SparseMatrix(segmentation(owner, len(sizes)), None)

    def per_graph(values: Tensor) -> Tensor:
        return values.sum(0, keepdim=True) if len(sizes) == 1 else (members @ values)[owner]

    p = torch.ones(arcs.num_sources, 1, dtype=torch.float64, device=arcs.device)
    if personalization is not None:
        p = personalization.to(p).reshape(len(p), -1)
        if p.shape[1] != 1 or not bool(((p >= 0) & p.isfinite() & (per_graph(p) > 0)).all()):
            raise InputError("personalization needs weights of 0 or more, not all 0 in any graph.")
    p = p / per_graph(p)

    a = sum_matrix(arcs, weight, p.dtype)
    if weight is None:
        out_degree = arcs.out_degree
    else:
        out_degree = p.new_zeros(len(p)).index_add(0, arcs.sources, weight.to(p))
    share = damping * inverse_power(out_degree.to(p)[:, None], 1)

    def step(rank: Tensor) -> Tensor:
        followed = a @ (rank * share)
        return followed.addcmul(1 - per_graph(followed), p)

    return fixed_point(step, p, modulus=damping, norm="sum", tolerance=tolerance).state[:, 0]


def closed_walks(graph: GraphLike, length: int, edge_weight: Tensor | None = None) -> Tensor:
    """The diagonal of A^length, in float64: walks that end where they began, times their weights.

    As node features these let a network tell apart graphs that message passing cannot.
    """
    if length < 1:
        raise InputError(f"length must be at least 1, not {length}.")
    arcs, weight, _ = Weighted.of(graph, edge_weight)
    powers = [a := to_scipy(SparseMatrix(arcs, weight))]
    for _ in range((length - 1) // 2):
        reach = (powers[-1] != 0) @ (a != 0).sum(1)
        if reach.clip(max=a.shape[0]).sum() > _MAX_WALK_ENTRIES:
            raise InputError(f"Too many pairs are within {len(powers) + 1} hops to count walks.")
        powers.append(powers[-1] @ a)
    diagonal = a.diagonal() if length == 1 else (powers[-1] * powers[length // 2 - 1].T).sum(1)
    return torch.from_numpy(diagonal).to(arcs.device)
