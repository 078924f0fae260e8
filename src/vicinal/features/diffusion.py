"""Spreads values over a graph by personalised PageRank."""

from torch import Tensor

from vicinal.features.graph_inputs import GraphInputs
from vicinal.graph import Adjacency
from vicinal.ops.operators import gcn_matrix

_RESTART = 0.1


def diffused(
    z: Tensor, arcs: Adjacency, weight: Tensor | None, steps: int, restart: float = _RESTART
) -> Tensor:
    """Repeat h ← (1 − restart) D̃^-½ Ã D̃^-½ h + restart · z."""
    a = gcn_matrix(arcs, weight, z.dtype, 1.0)
    restarts = restart * z
    h = z
    for _ in range(steps):
        is_own_copy = h is not z and not h.requires_grad
        h = a.times(h.mul_(1 - restart) if is_own_copy else (1 - restart) * h, restarts)
    return h


def diffused_on(inputs: GraphInputs, z: Tensor, steps: int, restart: float = _RESTART) -> Tensor:
    """Diffuse over all the relations together, by their weights if they are seen as one."""
    if not steps:
        return z
    has_one_weight = not inputs.is_typed and inputs.row_of_node is None
    weight = inputs.topology.weight if has_one_weight else None
    return diffused(z, inputs.merged, weight, steps, restart)
