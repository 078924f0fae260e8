"""A stack of graph layers."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.graph import Graph, GraphLike, resolve
from vicinal.graph.block import Block, on_arcs
from vicinal.models.backbones import BACKBONES, WEIGHTS, LayerOptions, typed
from vicinal.nn.inputs import at_destinations
from vicinal.nn.linear import Linear, reset_all
from vicinal.ops.activation import Activation, check_rate
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import Features, as_features, device_of, drop, to_dense
from vicinal.spectral import FourierBasis

Graphs: TypeAlias = GraphLike | Sequence[Block]
_Hop: TypeAlias = tuple[GraphLike, dict[str, Any]]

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
        self._conv = conv
        self._activation = activation
        self._residual = residual
        self._dropout = dropout
        self._input_dropout = input_dropout
        self._jumping_knowledge = jumping_knowledge

        hidden = hidden_channels
        has_head = output_linear or jumping_knowledge is not None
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

    @uncompiled
    def forward(
        self, x: Features, graph: Graphs, edge_weight: Any = None, *, edge_attr: Any = None
    ) -> Tensor:
        """[nodes, out_channels]. Layers with an `edge_dim` take `edge_attr`; others, weights.

        `graph` may be a sample's blocks. The values on edges are still the whole graph's.
        """
        x = as_features(x)
        hops = self._hops(x, graph, self._edge_inputs(edge_weight=edge_weight, edge_attr=edge_attr))
        h = self._hidden(x, hops)
        last, edges = hops[-1]
        return self.convs[-1](h, last, **edges) if self.output is None else self.output(h)

    @uncompiled
    def embed(
        self, x: Features, graph: Graphs, edge_weight: Any = None, *, edge_attr: Any = None
    ) -> Tensor:
        """What the last layer is given."""
        x = as_features(x)
        hops = self._hops(x, graph, self._edge_inputs(edge_weight=edge_weight, edge_attr=edge_attr))
        h = self._hidden(x, hops)
        return to_dense(h if self._num_hidden == len(hops) else at_destinations(h, hops[-1][0]))

    @torch.no_grad()
    def infer(
        self,
        x: Features,
        graph: Graph | Tensor,
        edge_weight: Any = None,
        *,
        edge_attr: Any = None,
        embeddings: bool = False,
    ) -> Tensor:
        """What `forward` or `embed` gives in evaluation mode, for a graph too large for them.

        The arguments and the result are on the CPU, wherever the network is. Each layer is computed
        for a few nodes at a time, and kept in a temporary file if it is large.
        """
        from vicinal.models.layerwise import Sweep, by_rows

        if self.training:
            raise InputError("infer needs evaluation mode. Call .eval() first.")
        h = as_features(x)
        device = next(self.parameters()).device
        graph = graph if isinstance(graph, Graph) else resolve(graph, h.shape[0])[0]  # type: ignore[assignment]
        edges = self._edge_inputs(edge_weight=edge_weight, edge_attr=edge_attr)
        sweep = Sweep(graph, edges.get(WEIGHTS), device)
        outputs = list[Features]()

        def apply(layer: int, x: Features, block: Block, _nodes: Tensor) -> Tensor:
            own = {name: on_arcs(block, each, device) for name, each in edges.items()}
            if layer < self._num_hidden:
                return self._hidden_layer(layer, x, block, own)
            return self.convs[layer](x, block, **own)

        if self.input is not None:
            h = by_rows(self._first, h, device=device)
        for layer in range(self._num_hidden if embeddings else len(self.convs)):
            h = sweep.hop(partial(apply, layer), h)
            outputs += [h] * bool(self._jumping_knowledge)
        if self.output is None:
            return to_dense(h)
        head = self.output if not embeddings else to_dense
        return by_rows(lambda *hs: head(self._joined(hs)), *(outputs or [h]), device=device)

    def _hops(self, x: Features, graph: Graphs, edges: dict[str, Any]) -> list[_Hop]:
        """Each layer's graph, with the values on its arcs."""
        if not isinstance(graph, list | tuple | Block):
            if isinstance(graph, Tensor) and graph.layout == torch.strided:
                graph, _ = resolve(graph, x.shape[0])  # check an edge list only once
            return [(graph, edges)] * len(self.convs)  # type: ignore[list-item]
        blocks = [graph] if isinstance(graph, Block) else graph
        device = device_of(x)
        if len(blocks) != len(self.convs) or not all(isinstance(b, Block) for b in blocks):
            raise InputError(f"The network needs {len(self.convs)} blocks, one for each layer.")
        if x.shape[0] != blocks[0].num_sources:
            raise InputError(f"x has {x.shape[0]} rows. Give those of the sample's nodes.")
        return [
            (b, {name: on_arcs(b, each, device) for name, each in edges.items()}) for b in blocks
        ]

    def _hidden(self, x: Features, hops: list[_Hop]) -> Features:
        x = self._first(x)
        outputs = list[Features]()
        for layer, (graph, edges) in enumerate(hops[: self._num_hidden]):
            x = self._hidden_layer(layer, x, graph, edges)
            if self._jumping_knowledge:
                outputs = [*(at_destinations(each, graph) for each in outputs), x]
        return self._joined(outputs or [x])

    def _first(self, x: Features) -> Features:
        x = drop(x, self._input_dropout if self.training else 0)
        return x if self.input is None else self._activate(self.input(x))

    def _joined(self, outputs: Sequence[Any]) -> Features:
        if self._jumping_knowledge == "cat":
            return torch.cat(list(outputs), dim=1)
        return torch.stack(list(outputs)).amax(dim=0) if self._jumping_knowledge else outputs[0]

    def _hidden_layer(
        self, layer: int, x: Features, graph: GraphLike, edges: dict[str, Tensor]
    ) -> Tensor:
        conv = self.convs[layer]
        if self._activation == "relu" and not self.norms and not self._residual:
            return conv(x, graph, **edges, activation=self._fused_activation())
        h = conv(x, graph, **edges)
        if self.skips:
            h = h + self.skips[layer](at_destinations(x, graph))
        elif self._residual and x.shape[1] == h.shape[1]:
            h = h + to_dense(at_destinations(x, graph))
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
