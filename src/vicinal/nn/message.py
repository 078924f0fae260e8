"""Message passing in its general form (Gilmer et al., 2017)."""

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph import GraphLike
from vicinal.graph.arguments import check_per_arc
from vicinal.nn.inputs import NodeFeatures, layer_inputs
from vicinal.nn.linear import reset_all
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.aggregation import aggregate, reduction_name
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import to_dense
from vicinal.ops.operators import gather, per_head


class MessageConv(nn.Module):
    """h_i = update(x_i, aggr_j(w_ij · message(x_j, x_i, e_ij))), or just the aggregate.

    `message` and `update` are any modules. They get their arguments side by side in one matrix, so
    a `Sequential` will do, or separately without `concat`. e is left out if there is none. `aggr`
    is "sum", "mean", "max" or "min". Unlike the other layers, this holds every edge's message.
    """

    def __init__(
        self,
        message: nn.Module,
        update: nn.Module | None = None,
        *,
        aggr: str = "sum",
        concat: bool = True,
    ) -> None:
        super().__init__()
        self.message = message
        self.update = update
        self.aggr = reduction_name(aggr)
        self.concat = concat

    def reset_parameters(self) -> None:
        reset_all(self)

    @uncompiled
    def forward(
        self,
        x: NodeFeatures,
        edge_index: GraphLike,
        edge_attr: Tensor | None = None,
        *,
        edge_weight: Tensor | None = None,
        activation: Activation = IDENTITY,
    ) -> Tensor:
        x_j, x_i, arcs, weight = layer_inputs(x, edge_index, edge_weight)
        if x_i is None:
            raise InputError("MessageConv needs the destinations' features.")
        x_j = to_dense(x_j)
        x_i = to_dense(x_i)
        parts = [gather(x_j, arcs, "source"), gather(x_i, arcs, "destination")]
        if edge_attr is not None:
            check_per_arc("edge_attr", edge_attr, arcs)
            parts.append(per_head(edge_attr) if self.concat else edge_attr)
        messages = self._call(self.message, *parts)
        check_per_arc("The message module's output", messages, arcs)
        weight = arcs.estimating(weight) if self.aggr == "sum" else weight
        h = aggregate(messages, arcs.incidence, self.aggr, edge_weight=weight)
        return activation(h if self.update is None else self._call(self.update, x_i, h))

    def _call(self, module: nn.Module, *parts: Tensor) -> Tensor:
        return module(torch.cat(parts, dim=1)) if self.concat else module(*parts)
