"""The sparse matrices that layers multiply by, built once per graph unless weights are learnt."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Adjacency
from vicinal.graph.block import SampledArcs
from vicinal.graph.edge_list import EdgeList
from vicinal.kernels.precision import wide_dtype
from vicinal.ops.sparse import SparseMatrix

# From arcs and their [arcs, heads] weights to those of an operator.
Recipe = Callable[[Adjacency, Tensor], tuple[Adjacency, Tensor]]


def operator(
    key: Hashable, recipe: Recipe, adjacency: Adjacency, weight: Tensor | None, dtype: torch.dtype
) -> SparseMatrix:
    """The matrix that `recipe` makes. `key` names the recipe and all that it depends on."""
    dtype = wide_dtype(dtype)

    def build(reused: bool) -> SparseMatrix:
        if weight is None:
            values = torch.ones(adjacency.num_arcs, 1, dtype=dtype, device=adjacency.device)
        else:
            values = per_head(weight).to(dtype, copy=reused)
        arcs, values = recipe(adjacency, values)
        return SparseMatrix(arcs, values, reused=reused)

    if not adjacency.is_reused or (weight is not None and weight.requires_grad):
        return build(reused=False)
    return adjacency.derive((key, dtype), lambda: build(reused=True), using=weight)


def per_head(per_arc: Tensor) -> Tensor:
    if per_arc.ndim not in (1, 2):
        raise InputError(f"Expected shape [edges] or [edges, heads], not {list(per_arc.shape)}.")
    return per_arc[:, None] if per_arc.ndim == 1 else per_arc


def sum_matrix(adjacency: Adjacency, weight: Tensor | None, dtype: torch.dtype) -> SparseMatrix:
    """A, or on a block an estimate of it."""
    return weight_matrix(adjacency, adjacency.estimating(weight), dtype)


def weight_matrix(adjacency: Adjacency, weight: Tensor | None, dtype: torch.dtype) -> SparseMatrix:
    if weight is None:
        reused = adjacency.is_reused
        return adjacency.derive("sum", lambda: SparseMatrix(adjacency, None, reused=reused))
    return operator("sum", lambda arcs, values: (arcs, values), adjacency, weight, dtype)


def mean_matrix(adjacency: Adjacency, weight: Tensor | None, dtype: torch.dtype) -> SparseMatrix:
    """A, with each row divided by its number of arcs."""

    def recipe(arcs: Adjacency, values: Tensor) -> tuple[Adjacency, Tensor]:
        return arcs, values / arcs.in_degree.index_select(0, arcs.destinations)[:, None]

    return operator("mean", recipe, adjacency, weight, dtype)


LINEAR_REDUCTIONS = {"sum": sum_matrix, "mean": mean_matrix}


def sum_with_self_matrix(
    adjacency: Adjacency, weight: Tensor | None, dtype: torch.dtype, own: float
) -> SparseMatrix:
    """A + own · I."""

    def recipe(arcs: Adjacency, values: Tensor) -> tuple[Adjacency, Tensor]:
        looped, origin = arcs.with_added_loops()
        loops = values.new_full((arcs.num_destinations, values.shape[1]), own)
        return looped, with_loops(values, origin, loops)

    return operator(("sum with self", own), recipe, adjacency, adjacency.estimating(weight), dtype)


def gcn_matrix(
    adjacency: Adjacency,
    weight: Tensor | None,
    dtype: torch.dtype,
    loop_weight: float | None,
    powers: tuple[float, float] = (0.5, 0.5),
) -> SparseMatrix:
    """D̃^-a Ã D̃^-b, where Ã gives a loop of `loop_weight` to each node that has none."""

    def recipe(arcs: Adjacency, values: Tensor) -> tuple[Adjacency, Tensor]:
        require_one_kind(arcs, "Normalising by degree")
        if isinstance(arcs, SampledArcs):
            arcs, values, degree = _looped_block(arcs, values, weight is not None, loop_weight)
        else:
            if loop_weight is not None:
                arcs, origin = arcs.with_single_loops()
                loops = values.new_full((arcs.num_sources, values.shape[1]), loop_weight)
                values = with_loops(values, origin, loops)
            degree = weighted_in_degree(arcs, values) if any(powers) else values
        for power, end in zip(powers, ["destination", "source"], strict=True):
            values = values * gather(inverse_power(degree, power), arcs, end) if power else values
        return arcs, values

    return operator(("gcn", loop_weight, powers), recipe, adjacency, weight, dtype)


def _looped_block(
    arcs: SampledArcs, values: Tensor, is_weighted: bool, loop_weight: float | None
) -> tuple[Adjacency, Tensor, Tensor]:
    """An estimate of Ã's rows, and the whole graph's D̃. Loops are there, drawn or not."""
    total, loops, last_loop = (each[:, None].to(values) for each in arcs.degrees(is_weighted))
    values = values if arcs.scale is None else values * arcs.scale[:, None]
    if loop_weight is None:
        return arcs, values, total
    own = last_loop.nan_to_num(loop_weight)
    looped, origin = arcs.with_single_loops()
    is_loop = (looped.sources == looped.destinations)[:, None]
    values = with_loops(values, origin, values.new_zeros(arcs.num_destinations, values.shape[1]))
    return looped, torch.where(is_loop, gather(own, looped, "source"), values), total - loops + own


def check_non_negative(adjacency: Adjacency, weight: Tensor) -> None:
    if weight.ndim != 1:
        raise InputError(f"edge_weight must be a vector, not {list(weight.shape)}.")
    if isinstance(adjacency, EdgeList):  # A tracer cannot branch on values.
        return
    if len(weight) and not (weight.min() >= 0 and weight.max() < torch.inf):
        arc = int((~((weight >= 0) & weight.isfinite())).nonzero()[0])
        raise InputError(
            f"The edge {int(adjacency.sources[arc])} → {int(adjacency.destinations[arc])} has "
            f"weight {float(weight.detach()[arc]):g}. Use finite weights of 0 or more."
        )


def weighted_in_degree(adjacency: Adjacency, values: Tensor) -> Tensor:
    """Each row's sum, which must be a number that can be normalised by."""
    ones = values.new_ones(adjacency.num_sources, values.shape[1])
    degree = SparseMatrix(adjacency, values).times(ones)
    if isinstance(adjacency, EdgeList):  # A tracer cannot branch on values.
        return degree
    unusable = ~((degree >= 0) & degree.isfinite()).all(1)
    if bool(unusable.any()):
        suspects = unusable[adjacency.destinations]
        suspects &= ~((values >= 0) & values.isfinite()).all(1)
        arc = int(suspects.int().argmax())
        source = int(adjacency.sources[arc])
        destination = int(adjacency.destinations[arc])
        raise InputError(
            f"The edge {source} → {destination} has weight {float(values.detach()[arc].min()):g}, "
            f"so node {destination} has no degree to normalise by. Use finite weights of 0 or more."
        )
    return degree


def inverse_power(degree: Tensor, power: float) -> Tensor:
    """degree^-power, and 0 with a finite gradient where the degree is 0."""
    positive = degree > 0
    return torch.where(positive, torch.where(positive, degree, 1) ** -power, 0)


def gather(per_node: Tensor, adjacency: Adjacency, end: str) -> Tensor:
    """Each arc's row of `per_node`, from its "source" or "destination"."""
    index = adjacency.sources if end == "source" else adjacency.destinations
    return per_node.index_select(0, index)


def require_square(adjacency: Adjacency, what: str) -> None:
    if isinstance(adjacency, SampledArcs):
        raise InputError(f"{what} reaches past one hop, so it needs the whole graph, not a block.")
    require_one_kind(adjacency, what)


def require_one_kind(adjacency: Adjacency, what: str) -> None:
    if adjacency.num_sources != adjacency.num_destinations and not adjacency.is_nested:
        raise InputError(f"{what} needs one kind of node, not a bipartite graph.")


def with_loops(values: Tensor, origin: Tensor, loops: Tensor) -> Tensor:
    """The values on a `Derived` adjacency's arcs, given those of each node's new loop."""
    return torch.cat([values, loops]).index_select(0, origin)
