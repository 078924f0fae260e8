"""A stack of graph layers."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.graph import GraphLike, resolve
from vicinal.models.backbones import BACKBONES, LayerOptions, typed
from vicinal.nn.linear import Linear, reset_all
from vicinal.ops.activation import Activation, check_rate
from vicinal.ops.features import Features, as_features, drop, to_dense
from vicinal.spectral import FourierBasis

_NORMS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


class GNN(nn.Module):
    """`num_layers` layers of one kind, with an activation and dropout between them.

    A hidden layer computes dropout(activation(norm(conv(x) + residual(x)))).

    conv: "gcn", "sage", "gat", "gatv2", "transformer", "gin", "gine", "mpnn" (perceptrons as
        messages), "cheb", "spectral", or "mlp", which ignores the graph.
    aggr: for "gcn" its form, for "mpnn" its reduction, and for "sage" also "pool" or
        "max-with-self".
    order: the hops that a "cheb" layer reaches.
    scope, basis, knots: as in `TransformerConv` and `SpectralConv`.
    heads: attention heads, which share `hidden_channels`. A layer that gives the output has one.
    residual: True adds a hidden layer's input where the widths match; "linear" a learnt map of it.
    norm: "batch" or "layer".
    input_linear, output_linear: a linear map before the first graph layer, or after the last.
    jumping_knowledge: "cat" or "max" gives all layers' outputs to the output map, and implies it.
    relations: those of a typed graph, which each get their own layers. `x` then stacks the node
        types in the graph's order, and `edge_dim` and the values on edges are maps by relation.
    """

    def __init__(
        self,
        conv: str,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        num_layers: int = 2,
        dropout: float = 0.0,
        heads: int = 1,
        activation: str = "relu",
        input_dropout: float = 0.0,
        attention_dropout: float = 0.0,
        value_dropout: float = 0.0,
        residual: bool | str = False,
        norm: str | None = None,
        input_linear: bool = False,
        output_linear: bool = False,
        jumping_knowledge: str | None = None,
        aggr: str | None = None,
        edge_dim: int | Mapping[Any, int | None] | None = None,
        scope: str = "neighbours",
        order: int = 2,
        basis: FourierBasis | None = None,
        knots: int | None = None,
        relations: Sequence[tuple[str, str, str]] | None = None,
    ) -> None:
        super().__init__()
        check_choice("conv", conv, BACKBONES)
        check_choice("activation", activation, ["relu", "elu"])
        check_choice("residual", residual, [False, True, "linear"])
        check_choice("norm", norm, [None, *_NORMS])
        check_choice("jumping_knowledge", jumping_knowledge, [None, "cat", "max"])
        check_rate("dropout", dropout)
        check_rate("input_dropout", input_dropout)
        if num_layers < 1:
            raise InputError(f"num_layers must be at least 1, not {num_layers}.")
        self._conv, self._activation, self._residual = conv, activation, residual
        self._dropout, self._input_dropout = dropout, input_dropout
        self._jumping_knowledge = jumping_knowledge

        hidden, has_head = hidden_channels, output_linear or jumping_knowledge is not None
        self._num_hidden = num_layers if has_head else num_layers - 1
        widths = [hidden if input_linear else in_channels] + [hidden] * self._num_hidden
        build = BACKBONES[conv].build
        by_relation, edge_dim = (
            (edge_dim, None) if isinstance(edge_dim, Mapping) else ({}, edge_dim)
        )
        if relations is not None:
            build = typed(build, {each: by_relation.get(each, edge_dim) for each in relations})
        options = LayerOptions(
            heads, attention_dropout, value_dropout, scope, aggr, edge_dim, order, basis, knots
        )

        self.input = Linear(in_channels, hidden) if input_linear else None
        self.convs = nn.ModuleList(build(width, hidden, options) for width in widths[:-1])
        self.norms = nn.ModuleList(_NORMS[norm](hidden) for _ in widths[:-1] if norm)
        self.skips = nn.ModuleList(Linear(w, hidden) for w in widths[:-1] if residual == "linear")
        head_width = hidden * num_layers if jumping_knowledge == "cat" else hidden
        self.output = Linear(head_width, out_channels) if has_head else None
        if not has_head:
            self.convs.append(build(widths[-1], out_channels, options._replace(heads=1)))

    def reset_parameters(self) -> None:
        reset_all(self)

    def forward(
        self, x: Features, graph: GraphLike, edge_weight: Any = None, *, edge_attr: Any = None
    ) -> Tensor:
        """[nodes, out_channels]. Layers with an `edge_dim` take `edge_attr`; others, weights."""
        x = as_features(x)
        if isinstance(graph, Tensor) and graph.layout == torch.strided:
            graph, _ = resolve(graph, x.shape[0])  # check an edge list only once
        edges = self._edge_inputs(edge_weight=edge_weight, edge_attr=edge_attr)
        h = self._hidden(x, graph, edges)
        return self.convs[-1](h, graph, **edges) if self.output is None else self.output(h)

    def embed(
        self, x: Features, graph: GraphLike, edge_weight: Any = None, *, edge_attr: Any = None
    ) -> Tensor:
        """What the last layer is given."""
        edges = self._edge_inputs(edge_weight=edge_weight, edge_attr=edge_attr)
        return to_dense(self._hidden(as_features(x), graph, edges))

    def _hidden(self, x: Features, graph: GraphLike, edges: dict[str, Tensor]) -> Features:
        x = drop(x, self._input_dropout if self.training else 0)
        if self.input is not None:
            x = self._activate(self.input(x))
        outputs = []
        for layer in range(self._num_hidden):
            x = self._hidden_layer(layer, x, graph, edges)
            if self._jumping_knowledge:
                outputs.append(x)
        if self._jumping_knowledge == "cat":
            return torch.cat(outputs, dim=1)
        return torch.stack(outputs).amax(dim=0) if self._jumping_knowledge == "max" else x

    def _hidden_layer(
        self, layer: int, x: Features, graph: GraphLike, edges: dict[str, Tensor]
    ) -> Tensor:
        conv = self.convs[layer]
        if self._activation == "relu" and not self.norms and not self._residual:
            return conv(x, graph, **edges, activation=self._fused_activation())
        h = conv(x, graph, **edges)
        if self.skips:
            h = h + self.skips[layer](x)
        elif self._residual and x.shape == h.shape:
            h = h + to_dense(x)
        return self._activate(self.norms[layer](h) if self.norms else h)

    def _activate(self, h: Tensor) -> Tensor:
        return self._fused_activation()(nn.functional.elu(h) if self._activation == "elu" else h)

    def _fused_activation(self) -> Activation:
        dropout = self._dropout if self.training else 0.0
        return Activation(relu=self._activation == "relu", dropout=dropout)

    def _edge_inputs(self, **offered: Tensor | None) -> dict[str, Tensor]:
        taken = BACKBONES[self._conv].edge_input
        given = {name: value for name, value in offered.items() if value is not None and taken}
        for name in given.keys() - {taken}:
            raise InputError(f"{self._conv!r} layers take {taken}, not {name}.")
        return given
