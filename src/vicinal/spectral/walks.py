"""Computes PageRank, and counts closed walks."""

import torch
from torch import Tensor

from vicinal.errors import ConvergenceError, InputError
from vicinal.ops.aggregation import segmentation
from vicinal.ops.contraction import Map, fixed_point, sum_of_rows
from vicinal.ops.operators import inverse_power, sum_matrix
from vicinal.ops.sparse import SparseMatrix
from vicinal.spectral.forms import AnyGraph
from vicinal.spectral.weighted import Weighted, to_scipy

_MAX_WALK_ENTRIES = 200_000_000
_MAX_UNDAMPED_STEPS = 10_000
_ROUNDING = 1e-14
# Ranks have come round again if they are nearer to earlier ones than this share of one move.
_SAME_SHARE_OF_MOVE = 1e-6


def pagerank(
    graph: AnyGraph,
    edge_weight: Tensor | None = None,
    *,
    damping: float = 0.85,
    personalization: Tensor | None = None,
    tolerance: float = 1e-8,
) -> Tensor:
    """Return the share of its time that a random walker spends at each node.

    The ranks solve r_v = γ Σ_u r_u w_uv / d_u + (1 − γ + γ s) p_v, where d is the weighted
    out-degree, and s is the total rank of the nodes that have no outgoing arc.

    With a damping of 1, the walker restarts only at such nodes. The ranks are then the limit of a
    walk that starts at p, so they depend on p if the walk can be trapped in several places. There
    may be no limit: on a bipartite graph, the ranks can swing between its sides for ever.

    Args:
        graph: The graph, in any of the forms that `vicinal.spectral` lists.
        edge_weight: A weight of 0 or more for each arc, `[edges]`. Omit it for a matrix or a
            NetworkX graph, which holds its own.
        damping: The probability γ, from 0 to 1, that the walker follows an arc and does not
            restart.
        personalization: The weight p of each node as a place to restart, `[nodes]`. By default
            all nodes weigh the same.
        tolerance: The largest L1 error, as a mean over the graphs of a batch. A damping of 1
            gives no bound on the error, so there it bounds what 10,000 more steps could change.

    Returns:
        The ranks in float64, `[nodes]`, which sum to 1 in each graph of a batch. They are on the
            CPU if the graph's device has no float64.

    Raises:
        ConvergenceError: The damping is 1, and the ranks cycle or do not settle in 10,000 steps.
    """
    if not 0 <= damping <= 1:
        raise InputError(f"damping must be from 0 to 1, not {damping}.")
    if not tolerance > 0:
        raise InputError(f"tolerance must be above 0, not {tolerance}.")
    nodes = None if personalization is None else len(personalization)
    weighted = Weighted.of_any(graph, edge_weight, nodes).for_float64()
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

    if damping == 1:
        return _limit_of_walk(step, restart, tolerance)[:, 0]
    solution = fixed_point(step, restart, modulus=damping, norm="sum", tolerance=tolerance)
    return solution.state[:, 0]


def _limit_of_walk(step: Map, rank: Tensor, tolerance: float) -> Tensor:
    """Repeat a step that is not a contraction, until the ranks settle or are seen to cycle."""
    # No step moves the ranks further than the one before, so this bounds many later steps.
    small_move = max(tolerance / _MAX_UNDAMPED_STEPS, _ROUNDING) * sum_of_rows(rank.detach())
    earlier_rank = rank
    earlier_number = 0
    for number in range(1, _MAX_UNDAMPED_STEPS + 1):
        previous = rank
        rank = step(previous)
        move = sum_of_rows((rank - previous).detach())
        if move <= small_move:
            return rank.clamp(min=0)  # Rounding can leave a rank just below 0.
        if sum_of_rows((rank - earlier_rank).detach()) < _SAME_SHARE_OF_MOVE * move:
            raise ConvergenceError(
                "PageRank does not converge on this graph with a damping of 1: the ranks repeat "
                f"every {number - earlier_number} steps. Give a damping below 1, such as 0.99."
            )
        if number >= 2 * earlier_number:  # Doubling the gap finds a cycle of any length.
            earlier_rank = rank
            earlier_number = number
    raise ConvergenceError(
        f"With a damping of 1, PageRank has not converged in {_MAX_UNDAMPED_STEPS:,} steps: the "
        f"last one moved the ranks by {move:.2g}. Give a damping below 1, such as 0.99."
    )


def closed_walks(graph: AnyGraph, length: int, edge_weight: Tensor | None = None) -> Tensor:
    """Count the walks of a given length that end where they began.

    Each walk counts as the product of its weights. As node features, these counts let a network
    tell apart graphs that message passing cannot.

    Args:
        graph: The graph, in any of the forms that `vicinal.spectral` lists.
        length: The number of arcs in a walk.
        edge_weight: A weight of 0 or more for each arc, `[edges]`. Omit it for a matrix or a
            NetworkX graph, which holds its own.

    Returns:
        The diagonal of A^length in float64, `[nodes]`. It is on the CPU if the graph's device has
            no float64.
    """
    if length < 1:
        raise InputError(f"length must be at least 1, not {length}.")
    arcs, weight, _ = Weighted.of_any(graph, edge_weight).for_float64()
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
