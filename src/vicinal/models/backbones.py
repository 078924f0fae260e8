"""The layers that `GNN` can stack, by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.nn import GATConv, GCNConv, GINConv, SAGEConv
from vicinal.nn.linear import Linear
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.features import Features


class LayerOptions(NamedTuple):
    """Each kind of layer reads those that it has a use for."""

    heads: int
    attention_dropout: float
    value_dropout: float
    aggr: str
    edge_dim: int | None


class Backbone(NamedTuple):
    build: Callable[[int, int, LayerOptions], nn.Module]
    edge_input: str | None  # the keyword under which its layers take values on edges


class NodeLinear(Linear):
    """A layer that ignores the graph."""

    def forward(self, x: Features, _graph: Any, activation: Activation = IDENTITY) -> Tensor:  # type: ignore[override]
        return super().forward(x, activation)


def _gat(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    heads = options.heads
    if heads < 1 or width_out % heads:
        raise InputError(f"{width_out} hidden channels cannot be shared among {heads} heads.")
    return GATConv(
        width_in,
        width_out // heads,
        heads,
        dropout=options.attention_dropout,
        edge_dim=options.edge_dim,
        value_dropout=options.value_dropout,
    )


def _gin(width_in: int, width_out: int, _options: LayerOptions) -> nn.Module:
    first = nn.LazyLinear(width_out) if width_in == -1 else nn.Linear(width_in, width_out)
    return GINConv(nn.Sequential(first, nn.ReLU(), nn.Linear(width_out, width_out)))


BACKBONES = {
    "gcn": Backbone(lambda i, o, _: GCNConv(i, o), "edge_weight"),
    "sage": Backbone(lambda i, o, options: SAGEConv(i, o, options.aggr), "edge_weight"),
    "gat": Backbone(_gat, "edge_attr"),
    "gin": Backbone(_gin, "edge_weight"),
    "mlp": Backbone(lambda i, o, _: NodeLinear(i, o), None),
}
