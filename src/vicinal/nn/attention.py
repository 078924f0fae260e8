"""What attention layers share: their arcs, edge features and heads."""

import warnings
from dataclasses import dataclass

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Adjacency
from vicinal.graph.arguments import check_per_arc
from vicinal.nn.linear import Linear
from vicinal.ops.aggregation import aggregate
from vicinal.ops.features import to_dense
from vicinal.ops.operators import per_head


@dataclass(frozen=True)
class AttendedArcs:
    """A graph's arcs in the order that kernels read fastest, with any self-loops replaced."""

    adjacency: Adjacency
    origin: Tensor  # as in `Derived`
    given: Adjacency
    has_new_loops: bool

    def features(self, edge_attr: Tensor, fill: float | Tensor | str) -> Tensor:
        """The given edges' features on these arcs. New loops get `fill`, a value or a reduction."""
        check_per_arc("edge_attr", edge_attr, self.given)
        edge_attr = per_head(edge_attr)
        if self.has_new_loops:
            edge_attr = torch.cat([edge_attr, self._loop_features(edge_attr, fill)])
        return edge_attr.index_select(0, self.origin)

    def edge_term(
        self, edge_attr: Tensor | None, lin: Linear | None, fill: float | Tensor | str
    ) -> tuple[Tensor, Tensor] | tuple[None, None]:
        """e and W_e as `Linear.term` gives them, if the layer has both."""
        if edge_attr is None:
            return None, None
        if lin is None:
            if not torch.compiler.is_dynamo_compiling():  # The compiler cannot trace a warning.
                warnings.warn("The layer has no edge_dim, so it ignores edge_attr.", stacklevel=1)
            return None, None
        e = self.features(edge_attr, fill)
        if not lin.is_lazy and lin.in_channels != e.shape[1]:
            raise InputError(
                f"edge_dim is {lin.in_channels}, but edge_attr has {e.shape[1]} channels."
            )
        if lin.is_plain:
            return e, lin.weight_for(e.shape[1])
        given_order = self.origin.argsort()  # a hook sees the edges as its user listed them
        mapped, identity, _ = lin.term(e[given_order])
        return to_dense(mapped)[given_order.argsort()], identity

    def _loop_features(self, edge_attr: Tensor, fill: float | Tensor | str) -> Tensor:
        given = self.given
        if not isinstance(fill, str):
            shape = given.diagonal_length, edge_attr.shape[1]
            return torch.as_tensor(fill).to(edge_attr).expand(shape)
        return aggregate(edge_attr, given.incidence_without_loops, fill)


def attended_arcs(adjacency: Adjacency, add_self_loops: bool) -> AttendedArcs:
    if not add_self_loops:
        return AttendedArcs(*adjacency.sorted(), adjacency, False)
    looped, origin = adjacency.with_single_loops()

    def all_loops_new() -> Tensor:
        is_loop = looped.sources == looped.destinations
        return torch.where(is_loop, looped.sources.to(origin.dtype) + adjacency.num_arcs, origin)

    return AttendedArcs(looped, adjacency.derive("new loops", all_loops_new), adjacency, True)


def listed(arcs: AttendedArcs, alpha: Tensor) -> tuple[Tensor, Tensor]:
    """The arcs as an edge list in the given order, with their attention."""
    order = arcs.adjacency.given_order(arcs.origin)
    return arcs.adjacency.edge_index()[:, order], alpha[order]


def fold(attention: Tensor, weight: Tensor) -> Tensor:
    """aᵀW for each head, since a · Wx = (aᵀW) x needs no wide intermediate."""
    return (attention.unsqueeze(2) @ weight.unflatten(0, attention.shape[1:])).flatten(0, 2)


def merge_heads(h: Tensor, heads: int, concat: bool) -> Tensor:
    return h if concat or heads == 1 else h.unflatten(1, (heads, h.shape[1] // heads)).mean(1)
