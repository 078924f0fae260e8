"""Message passing in its general form (Gilmer et al., 2017)."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from vicinal.errors import InputError, quoted
from vicinal.graph import Adjacency, GraphLike, resolve
from vicinal.graph.arguments import check_per_arc
from vicinal.nn.inputs import NodeFeatures, layer_inputs
from vicinal.nn.linear import reset_all
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.aggregation import aggregate, reduction_name
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import to_dense
from vicinal.ops.operators import gather, per_head, require_one_kind

Reductions: TypeAlias = str | Sequence[str]
Rows: TypeAlias = Tensor | Mapping[str, Tensor]  # This is one tensor, or several by name.


class MessageConv(nn.Module):
    """A layer made of your own message and update functions.

    It computes h_i = update(x_i, aggr_j(w_ij · message(x_j, x_i, e_ij))), where e is left out if
    there is none. Unlike the other layers, it holds every edge's message in memory.

    The input may be a dictionary of tensors, such as `{"h": h, "pos": pos}`. Then x_j and x_i are
    dictionaries with the same names. `message` may return a dictionary too. Each of its entries is
    then aggregated separately, and the aggregate is a dictionary.

    Args:
        message: A module or function that gives a row for each edge.
        update: A module or function that gives the output. Without one, that is the aggregate.
        aggr: "sum", "mean", "max", "min" or "std", as in `vicinal.ops.aggregate`. A list of them
            puts their results side by side. A dictionary chooses for each named message.
        concat: Give each function its arguments side by side in one matrix, so that a `Sequential`
            will do. If False, they are separate arguments.
    """

    def __init__(
        self,
        message: Callable[..., Any],
        update: Callable[..., Any] | None = None,
        *,
        aggr: Reductions | Mapping[str, Reductions] = "sum",
        concat: bool = True,
    ) -> None:
        super().__init__()
        self.message = message
        self.update = update
        self.aggr: Reductions | Mapping[str, Reductions]
        if isinstance(aggr, Mapping):
            self.aggr = {name: _checked(each) for name, each in aggr.items()}
        else:
            self.aggr = _checked(aggr)
        self.concat = concat

    def reset_parameters(self) -> None:
        """Draw new initial weights for `message` and `update`, if they are modules."""
        reset_all(self)

    @uncompiled
    def forward(
        self,
        x: NodeFeatures | Mapping[str, Tensor],
        edge_index: GraphLike,
        edge_attr: Tensor | None = None,
        *,
        edge_weight: Tensor | None = None,
        activation: Activation = IDENTITY,
    ) -> Any:
        """Pass messages along the edges.

        Args:
            x: The node features, `[nodes, channels]`. It may also be a (sources, destinations) pair
                for a bipartite graph, or a dictionary of `[nodes, ...]` tensors.
            edge_index: The graph: a `[2, edges]` tensor, a `Graph`, a sparse matrix or a `Block`.
            edge_attr: The edge features, `[edges, edge_channels]`.
            edge_weight: A weight for each message, `[edges]`.
            activation: The steps to apply to the output, which must then be a matrix.

        Returns:
            What `update` returns, or else the aggregate, with a row for each destination.
        """
        x_j, x_i, arcs, weight = _inputs(x, edge_index, edge_weight)
        parts = [
            _each(x_j, lambda rows: gather(rows, arcs, "source")),
            _each(x_i, lambda rows: gather(rows, arcs, "destination")),
        ]
        if edge_attr is not None:
            check_per_arc("edge_attr", edge_attr, arcs)
            parts.append(per_head(edge_attr) if self.concat else edge_attr)
        h = self._aggregated(self._call(self.message, *parts), arcs, weight)
        return activation(h if self.update is None else self._call(self.update, x_i, h))

    def _aggregated(self, messages: Rows, arcs: Adjacency, weight: Tensor | None) -> Any:
        aggr = self.aggr
        if isinstance(aggr, Mapping):
            if not isinstance(messages, Mapping) or sorted(messages) != sorted(aggr):
                raise InputError(f"message must return a dictionary of {quoted(aggr)}, as in aggr.")
            return {name: _reduced(messages[name], aggr[name], arcs, weight) for name in messages}
        return _each(messages, lambda rows: _reduced(rows, aggr, arcs, weight))

    def _call(self, function: Callable[..., Any], *parts: Rows) -> Any:
        if not self.concat:
            return function(*parts)
        columns: list[Tensor] = []
        for part in parts:
            columns += part.values() if isinstance(part, Mapping) else [part]
        return function(
            torch.cat([each[:, None] if each.ndim == 1 else each for each in columns], 1)
        )


def _checked(aggr: Reductions) -> Reductions:
    if isinstance(aggr, str):
        return reduction_name(aggr)
    if len(aggr) == 0:
        raise InputError("aggr must name at least one aggregation.")
    return [reduction_name(name) for name in aggr]


def _inputs(
    x: NodeFeatures | Mapping[str, Tensor], graph: GraphLike, edge_weight: Tensor | None
) -> tuple[Rows, Rows, Adjacency, Tensor | None]:
    """Return the sources' rows, the destinations' rows, the arcs and their weights."""
    if not isinstance(x, Mapping):
        x_j, x_i, arcs, weight = layer_inputs(x, graph, edge_weight)
        if x_i is None:
            raise InputError("MessageConv needs the destinations' features.")
        return to_dense(x_j), to_dense(x_i), arcs, weight
    if not x or not all(isinstance(each, Tensor) and each.ndim for each in x.values()):
        raise InputError("Named inputs must be one or more tensors, with a row for each node.")
    (first_name, first), *others = x.items()
    for name, each in others:
        if each.shape[0] != first.shape[0]:
            raise InputError(f"{name!r} has {len(each)} rows, but {first_name!r} has {len(first)}.")
    arcs, weight = resolve(graph, first.shape[0], None, edge_weight)
    require_one_kind(arcs, "A dictionary of inputs")
    # A block's destinations are its first sources.
    return x, _each(x, lambda rows: rows[: arcs.num_destinations]), arcs, weight


def _each(rows: Rows, function: Callable[[Tensor], Tensor]) -> Rows:
    if isinstance(rows, Mapping):
        return {name: function(each) for name, each in rows.items()}
    return function(rows)


def _reduced(messages: Tensor, aggr: Reductions, arcs: Adjacency, weight: Tensor | None) -> Tensor:
    check_per_arc("The message module's output", messages, arcs)

    def reduced(name: str) -> Tensor:
        own_weight = arcs.estimating(weight) if name == "sum" else weight
        return aggregate(messages, arcs.incidence, name, edge_weight=own_weight)

    if isinstance(aggr, str):
        return reduced(aggr)
    join = torch.stack if messages.ndim == 1 else torch.cat
    return join([reduced(name) for name in aggr], dim=-1)
