"""The layers that `GNN` can stack, by name."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.nn import (
    ChebConv,
    GATConv,
    GATv2Conv,
    GCNConv,
    GINConv,
    GINEConv,
    MessageConv,
    RelationalConv,
    SAGEConv,
    SpectralConv,
    TransformerConv,
)
from vicinal.nn.inputs import at_destinations
from vicinal.nn.linear import Linear
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.features import Features
from vicinal.spectral import FourierBasis

WEIGHTS = "edge_weight"
FEATURES = "edge_attr"


class LayerOptions(NamedTuple):
    """Each kind of layer reads those that it has a use for."""

    heads: int
    attention_dropout: float
    value_dropout: float
    scope: str
    aggr: str | None
    edge_dim: int | None
    order: int
    basis: FourierBasis | None
    knots: int | None
    is_typed: bool = False


Builder = Callable[[int, int, LayerOptions], nn.Module]


class Backbone(NamedTuple):
    build: Builder
    edge_input: str | None  # the keyword under which its layers take values on edges


class NodeLinear(Linear):
    """A layer that ignores the graph."""

    def forward(self, x: Features, graph: Any, activation: Activation = IDENTITY) -> Tensor:  # type: ignore[override]
        return super().forward(at_destinations(x, graph), activation)


_SAGE_FORMS: dict[str, dict[str, Any]] = {
    **{name: {"aggr": name} for name in ("mean", "sum", "max", "min")},
    "pool": {"aggr": "max", "project": True},
    "max-with-self": {"aggr": "max", "include_self": True, "root_weight": False},
}


def _sage(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    check_choice("aggr for sage", options.aggr or "mean", _SAGE_FORMS)
    return SAGEConv(width_in, width_out, **_SAGE_FORMS[options.aggr or "mean"])


def _attention(kind: type[nn.Module], *own: str) -> Builder:
    def build(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
        heads = options.heads
        if heads < 1 or width_out % heads:
            raise InputError(f"{width_out} hidden channels cannot be shared among {heads} heads.")
        extra = {name: getattr(options, name) for name in ("edge_dim", *own)}
        return kind(width_in, width_out // heads, heads, dropout=options.attention_dropout, **extra)

    return build


def _perceptron(width_in: int, width_out: int) -> nn.Module:
    first = nn.LazyLinear(width_out) if width_in == -1 else nn.Linear(width_in, width_out)
    return nn.Sequential(first, nn.ReLU(), nn.Linear(width_out, width_out))


def _gine(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    if options.is_typed and options.edge_dim is None:  # only other relations have features
        return GINConv(_perceptron(width_in, width_out))
    return GINEConv(_perceptron(width_in, width_out), edge_dim=options.edge_dim)


def _mpnn(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    def after(width: int) -> int:
        return -1 if width_in == -1 else width_in + width

    message = _perceptron(after(width_in + (options.edge_dim or 0)), width_out)
    return MessageConv(message, Linear(after(width_out), width_out), aggr=options.aggr or "mean")


def _spectral(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    if options.basis is None:
        raise InputError("Spectral layers need basis=, the graph's vicinal.spectral.FourierBasis.")
    return SpectralConv(width_in, width_out, options.basis, knots=options.knots)


def typed(build: Builder, edge_dims: Mapping[tuple[str, str, str], int | None]) -> Builder:
    """A layer for each relation, in one `RelationalConv`."""

    def build_typed(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
        own = {r: options._replace(edge_dim=dim, is_typed=True) for r, dim in edge_dims.items()}
        return RelationalConv({r: build(width_in, width_out, each) for r, each in own.items()})

    return build_typed


BACKBONES = {
    "gcn": Backbone(lambda i, o, options: GCNConv(i, o, form=options.aggr or "symmetric"), WEIGHTS),
    "sage": Backbone(_sage, WEIGHTS),
    "gat": Backbone(_attention(GATConv, "value_dropout"), FEATURES),
    "gatv2": Backbone(_attention(GATv2Conv), FEATURES),
    "transformer": Backbone(_attention(TransformerConv, "scope"), FEATURES),
    "gin": Backbone(lambda i, o, _: GINConv(_perceptron(i, o)), WEIGHTS),
    "gine": Backbone(_gine, FEATURES),
    "mpnn": Backbone(_mpnn, FEATURES),
    "cheb": Backbone(lambda i, o, options: ChebConv(i, o, options.order + 1), WEIGHTS),
    "spectral": Backbone(_spectral, WEIGHTS),
    "mlp": Backbone(lambda i, o, _: NodeLinear(i, o), None),
}
