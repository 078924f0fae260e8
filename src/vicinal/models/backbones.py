"""The layers that `GNN` can stack, by name."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.models.factories import Factory, build_layer, check_layer_factory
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
_LAZY = -1  # A layer with this input width takes its width from its first input.


class LayerOptions(NamedTuple):
    """The options of all kinds of layer. Each kind reads only those that apply to it."""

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
    edge_input: str | None  # Its layers take values on edges under this keyword.


class NodeLinear(Linear):
    """A layer that ignores the graph."""

    def __call__(self, x: Features, graph: Any, activation: Activation = IDENTITY) -> Tensor:  # type: ignore[override]
        return super().__call__(at_destinations(x, graph), activation)


_SAGE_FORMS: dict[str, dict[str, Any]] = {
    **{name: {"aggr": name} for name in ("mean", "sum", "max", "min")},
    "pool": {"aggr": "max", "project": True},
    "max-with-self": {"aggr": "max", "include_self": True, "root_weight": False},
}


def _sage(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    form = options.aggr or "mean"
    check_choice("aggr for sage", form, _SAGE_FORMS)
    return SAGEConv(width_in, width_out, **_SAGE_FORMS[form])


def _gcn(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    return GCNConv(width_in, width_out, form=options.aggr or "symmetric")


def _cheb(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    return ChebConv(width_in, width_out, options.order + 1)


def _mlp(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    return NodeLinear(width_in, width_out)


def _attention(layer_class: type[nn.Module], *extra_options: str) -> Builder:
    """Return a builder of attention layers, which also passes on the named options."""

    def build(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
        heads = options.heads
        if heads < 1 or width_out % heads:
            raise InputError(f"{width_out} hidden channels cannot be shared among {heads} heads.")
        extras = {name: getattr(options, name) for name in extra_options}
        return layer_class(
            width_in,
            width_out // heads,
            heads,
            dropout=options.attention_dropout,
            edge_dim=options.edge_dim,
            **extras,
        )

    return build


def _perceptron(width_in: int, width_out: int) -> nn.Module:
    first = nn.LazyLinear(width_out) if width_in == _LAZY else nn.Linear(width_in, width_out)
    return nn.Sequential(first, nn.ReLU(), nn.Linear(width_out, width_out))


def _gin(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    return GINConv(_perceptron(width_in, width_out))


def _gine(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    if options.is_typed and options.edge_dim is None:  # This relation's edges have no features.
        return _gin(width_in, width_out, options)
    return GINEConv(_perceptron(width_in, width_out), edge_dim=options.edge_dim)


def _mpnn(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    is_lazy = width_in == _LAZY
    # A message reads both ends and their edge. An update reads a node and its aggregated messages.
    message_inputs = _LAZY if is_lazy else 2 * width_in + (options.edge_dim or 0)
    update_inputs = _LAZY if is_lazy else width_in + width_out
    message = _perceptron(message_inputs, width_out)
    update = Linear(update_inputs, width_out)
    return MessageConv(message, update, aggr=options.aggr or "mean")


def _spectral(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
    if options.basis is None:
        raise InputError("Spectral layers need basis=, the graph's vicinal.spectral.FourierBasis.")
    return SpectralConv(width_in, width_out, options.basis, knots=options.knots)


def from_factory(factory: Factory) -> Builder:
    """Return a builder of a user's own layers."""
    check_layer_factory(factory)

    def build(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
        return build_layer(factory, width_in, width_out, options.edge_dim)

    return build


def typed(build: Builder, edge_dims: Mapping[tuple[str, str, str], int | None]) -> Builder:
    """Return a builder of a `RelationalConv`, which has one of `build`'s layers per relation."""

    def build_typed(width_in: int, width_out: int, options: LayerOptions) -> nn.Module:
        layers = {}
        for relation, edge_dim in edge_dims.items():
            own_options = options._replace(edge_dim=edge_dim, is_typed=True)
            layers[relation] = build(width_in, width_out, own_options)
        return RelationalConv(layers)

    return build_typed


BACKBONES = {
    "gcn": Backbone(_gcn, WEIGHTS),
    "sage": Backbone(_sage, WEIGHTS),
    "gat": Backbone(_attention(GATConv, "value_dropout"), FEATURES),
    "gatv2": Backbone(_attention(GATv2Conv), FEATURES),
    "transformer": Backbone(_attention(TransformerConv, "scope"), FEATURES),
    "gin": Backbone(_gin, WEIGHTS),
    "gine": Backbone(_gine, FEATURES),
    "mpnn": Backbone(_mpnn, FEATURES),
    "cheb": Backbone(_cheb, WEIGHTS),
    "spectral": Backbone(_spectral, WEIGHTS),
    "mlp": Backbone(_mlp, None),
}
