"""A stack of graph layers."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.graph import Graph, GraphLike, resolve
from vicinal.graph.block import Block, block_sizes, on_arcs
from vicinal.graph.tracing import refuse_tracing
from vicinal.models.backbones import BACKBONES, WEIGHTS, LayerOptions, from_factory, typed
from vicinal.nn.foreign import attention_of, call_layer
from vicinal.nn.hooks import is_hooked, is_plain
from vicinal.nn.inputs import at_destinations
from vicinal.nn.linear import Linear, reset_all
from vicinal.nn.relational import RelationalConv, attention_by_relation
from vicinal.nn.residual import Residual
from vicinal.nn.signatures import check_width, signature_of
from vicinal.ops.activation import Activation, check_rate
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import Features, as_features, device_of, drop, to_dense
from vicinal.spectral import FourierBasis

Graphs: TypeAlias = GraphLike | Sequence[Block]


_NORMS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


class _Hop(NamedTuple):
    """The graph that one layer runs on, and the values on its arcs by the layer's keyword."""

    graph: Any
    edges: dict[str, Any]


class GNN(nn.Module):
    """A stack of graph layers of one kind, with an activation and dropout between them.

    A hidden layer computes dropout(activation(norm(conv(x) + residual(x)))).

    Args:
        conv: The kind of layer: "gcn", "sage", "gat", "gatv2", "transformer", "gin", "gine", "mpnn"
            (whose messages are perceptrons), "cheb", "spectral", or "mlp", which ignores the graph.
            For layers of your own, give a class or function that builds one from
            `(in_channels, out_channels)`. It also gets `edge_dim` if it names that, but none of the
            other layers' options.
        in_channels: The width of the node features.
        hidden_channels: The width of the hidden layers.
        out_channels: The width of the output.
        num_layers: The number of graph layers.
        dropout: The dropout rate after each hidden layer.
        heads: This many attention heads share `hidden_channels`. A layer that gives the output has
            one.
        activation: "relu" or "elu".
        input_dropout: The dropout rate on the features.
        attention_dropout: The dropout rate on attention weights.
        value_dropout: The dropout rate on the messages of a "gat" layer.
        residual: True adds a hidden layer's input to its output where the widths match. "linear"
            adds a learnt linear map of the input.
        norm: "batch", "layer" or None.
        input_linear: Whether a linear map comes before the first graph layer.
        output_linear: Whether a linear map comes after the last graph layer.
        jumping_knowledge: "cat" or "max" combines all the layers' outputs. It implies
            `output_linear`.
        aggr: The `form` of a "gcn" layer, or the reduction of an "mpnn" or "sage" layer. "sage"
            also takes "pool" and "max-with-self".
        edge_dim: The width of the edge features, or a dictionary of widths by relation.
        scope: Whether a "transformer" layer attends to the "neighbours" or the whole "graph".
        order: The number of hops that a "cheb" layer reaches.
        basis: The `vicinal.spectral.FourierBasis` of "spectral" layers.
        knots: The number of learnt gains in a "spectral" filter, as in `SpectralConv`.
        relations: Each of these (source type, name, destination type) relations gets its own
            layers. `x` then stacks the node types in the graph's order, and the values on edges are
            dictionaries by relation.
    """

    def __init__(
        self,
        conv: str | Callable[..., nn.Module],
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
        if isinstance(conv, str):
            check_choice("conv", conv, BACKBONES)
        check_choice("activation", activation, ["relu", "elu"])
        check_choice("residual", residual, [False, True, "linear"])
        check_choice("norm", norm, [None, *_NORMS])
        check_choice("jumping_knowledge", jumping_knowledge, [None, "cat", "max"])
        check_rate("dropout", dropout)
        check_rate("input_dropout", input_dropout)
        if num_layers < 1:
            raise InputError(f"num_layers must be at least 1, not {num_layers}.")
        self._conv = conv if isinstance(conv, str) else None  # A factory may not be picklable.
        self._activation = activation
        self._residual = residual
        self._dropout = dropout
        self._input_dropout = input_dropout
        self._jumping_knowledge = jumping_knowledge

        hidden = hidden_channels
        has_head = output_linear or jumping_knowledge is not None
        self._num_hidden = num_layers if has_head else num_layers - 1
        widths = [hidden if input_linear else in_channels] + [hidden] * self._num_hidden
        *hidden_layer_inputs, last_width = widths
        edge_dim_by_relation: Mapping[Any, int | None] = {}
        if isinstance(edge_dim, Mapping):
            edge_dim_by_relation = edge_dim
            edge_dim = None
        build = BACKBONES[conv].build if isinstance(conv, str) else from_factory(conv)
        if relations is not None:
            edge_dims = {each: edge_dim_by_relation.get(each, edge_dim) for each in relations}
            build = typed(build, edge_dims)
        options = LayerOptions(
            heads, attention_dropout, value_dropout, scope, aggr, edge_dim, order, basis, knots
        )

        self.input = Linear(in_channels, hidden) if input_linear else None
        self.convs = nn.ModuleList(build(width, hidden, options) for width in hidden_layer_inputs)
        self.norms = nn.ModuleList()
        if norm:
            self.norms.extend(_NORMS[norm](hidden) for _ in hidden_layer_inputs)
        self.skips = nn.ModuleList()
        if residual == "linear":
            self.skips.extend(Linear(width, hidden) for width in hidden_layer_inputs)
        head_width = hidden * num_layers if jumping_knowledge == "cat" else hidden
        self.output = Linear(head_width, out_channels) if has_head else None
        if not has_head:
            self.convs.append(build(last_width, out_channels, options._replace(heads=1)))
        self._output_widths = [hidden] * self._num_hidden + [out_channels]

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

    @uncompiled
    def forward(
        self, x: Features, graph: Graphs, edge_weight: Any = None, *, edge_attr: Any = None
    ) -> Tensor:
        """Compute each node's output.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            graph: A `[2, edges]` tensor, a `Graph`, a sparse matrix, or a sample's list of blocks.
                With blocks, `x` has the sample's rows, but the values on edges are still those of
                the whole graph.
            edge_weight: A weight for each edge, `[edges]`. It is for "gcn", "sage", "gin", "cheb"
                and "spectral" layers.
            edge_attr: The edge features, `[edges, edge_dim]`. They are for "gat", "gatv2",
                "transformer", "gine" and "mpnn" layers.

        Returns:
            The outputs, `[nodes, out_channels]`. With blocks, there is a row for each of the last
                block's destinations.
        """
        x = as_features(x)
        edges = self._edge_inputs(edge_weight=edge_weight, edge_attr=edge_attr)
        hops = self._hops(x, graph, edges)
        h = self._hidden(x, hops)
        if self.output is not None:
            return self.output(h)
        return self._graph_layer(len(hops) - 1, h, hops[-1])

    @uncompiled
    def embed(
        self, x: Features, graph: Graphs, edge_weight: Any = None, *, edge_attr: Any = None
    ) -> Tensor:
        """Compute each node's hidden vector, which is the input to the last layer.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            graph: The graph or the blocks, as in `forward`.
            edge_weight: A weight for each edge, `[edges]`.
            edge_attr: The edge features, `[edges, edge_dim]`.

        Returns:
            The vectors, `[nodes, hidden_channels]`. With `jumping_knowledge="cat"` they are
                `num_layers` times as wide. A network without any hidden layer gives `x`.
        """
        x = as_features(x)
        edges = self._edge_inputs(edge_weight=edge_weight, edge_attr=edge_attr)
        hops = self._hops(x, graph, edges)
        h = self._hidden(x, hops)
        last_layer_is_graph_layer = self._num_hidden < len(hops)
        if last_layer_is_graph_layer:
            h = at_destinations(h, hops[-1].graph)
        return to_dense(h)

    @uncompiled
    def attention(
        self, x: Features, graph: Graph | Tensor, edge_weight: Any = None, *, edge_attr: Any = None
    ) -> list[Any]:
        """Return the attention weights of every layer.

        Call `eval()` first, or dropout changes the weights.

        Args:
            x: The node features, `[nodes, in_channels]`.
            graph: A whole graph. Sampled blocks are not accepted.
            edge_weight: As in `forward`.
            edge_attr: As in `forward`.

        Returns:
            A pair `(edge_index, alpha)` for each layer, of shapes `[2, arcs]` and `[arcs, heads]`.
                The arcs include any self-loops that the layer adds, and the weights of the arcs
                into a node sum to 1 in each head. With `relations`, each layer gives a dictionary
                of such pairs by relation, in which nodes are numbered as the rows of `x`.
        """
        if not attends(self):
            kind = "These" if self._conv is None else repr(self._conv)
            raise InputError(
                f"{kind} layers have no attention weights. Use gat, gatv2 or transformer."
            )
        if isinstance(graph, list | tuple | Block):
            raise InputError("attention needs a whole graph, and not a sample's blocks.")
        x = as_features(x)
        edges = self._edge_inputs(edge_weight=edge_weight, edge_attr=edge_attr)
        hops = self._hops(x, graph, edges)
        h = self._input_layer(x)
        weights: list[Any] = []
        for layer, (conv, hop) in enumerate(zip(self.convs, hops, strict=True)):
            if isinstance(conv, RelationalConv):
                weights.append(attention_by_relation(conv, to_dense(h), hop.graph, **hop.edges))
            else:
                weights.append(attention_of(conv, h, hop.graph, edges))
            if layer + 1 < len(hops):
                h = self._hidden_layer(layer, h, hop)
        return weights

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
        """Compute what `forward` or `embed` would in evaluation mode, for a graph of any size.

        The arguments and the result are on the CPU, wherever the network is. Each layer is computed
        for a few nodes at a time, and kept in a temporary file if it is large.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            graph: The whole graph, as a `Graph` or a `[2, edges]` tensor.
            edge_weight: A weight for each edge, `[edges]`.
            edge_attr: The edge features, `[edges, edge_dim]`.
            embeddings: Whether to give the result of `embed`.

        Returns:
            The outputs, `[nodes, out_channels]`, or the hidden vectors. They have no gradient.
        """
        from vicinal.models.layerwise import Sweep, by_rows

        refuse_tracing("GNN.infer", "Call the network itself.")
        if self.training:
            raise InputError("infer needs evaluation mode. Call .eval() first.")
        h = as_features(x)
        device = next(self.parameters()).device
        topology = graph if isinstance(graph, Graph) else resolve(graph, h.shape[0])[0]
        edges = self._edge_inputs(edge_weight=edge_weight, edge_attr=edge_attr)
        sweep = Sweep(topology, edges.get(WEIGHTS), device)

        def apply_layer(layer: int, x: Features, block: Block, _nodes: Tensor) -> Tensor:
            hop = _hop_on_block(block, edges, device)
            if layer < self._num_hidden:
                return self._hidden_layer(layer, x, hop)
            return self._graph_layer(layer, x, hop)

        def apply_head(*layer_outputs: Features) -> Features:
            joined = self._joined(layer_outputs)
            return joined if embeddings or self.output is None else self.output(joined)

        if self.input is not None:
            h = by_rows(self._input_layer, h, device=device)
        outputs = list[Features]()
        for layer in range(self._num_hidden if embeddings else len(self.convs)):
            h = sweep.hop(partial(apply_layer, layer), h)
            if self._jumping_knowledge:
                outputs.append(h)
        if self.output is None:
            return to_dense(h)
        return by_rows(apply_head, *(outputs or [h]), device=device)

    def _hops(self, x: Features, graph: Graphs, edges: dict[str, Any]) -> list[_Hop]:
        """Return each layer's graph, with the values on its arcs."""
        num_layers = len(self.convs)
        if not isinstance(graph, list | tuple | Block):
            if isinstance(graph, Tensor) and graph.layout == torch.strided:
                graph, _ = resolve(graph, x.shape[0])  # An edge list is then checked only once.
            return [_Hop(graph, edges)] * num_layers
        blocks = [graph] if isinstance(graph, Block) else graph
        device = device_of(x)
        if len(blocks) != num_layers or not all(isinstance(block, Block) for block in blocks):
            raise InputError(f"The network needs {num_layers} blocks, one for each layer.")
        if x.shape[0] != blocks[0].num_sources:
            raise InputError(f"x has {x.shape[0]} rows. Give those of the sample's nodes.")
        return [_hop_on_block(block, edges, device) for block in blocks]

    def _hidden(self, x: Features, hops: list[_Hop]) -> Features:
        x = self._input_layer(x)
        outputs: list[Features] = []
        for layer, hop in enumerate(hops[: self._num_hidden]):
            x = self._hidden_layer(layer, x, hop)
            if self._jumping_knowledge:
                outputs = [at_destinations(earlier, hop.graph) for earlier in outputs]
                outputs.append(x)
        return self._joined(outputs or [x])

    def _input_layer(self, x: Features) -> Features:
        x = drop(x, self._input_dropout if self.training else 0)
        if self.input is None:
            return x
        if self._activation == "relu" and is_plain(self.input, Linear):
            return self.input(x, self._fused_activation())
        return self._activate(self.input(x))

    def _joined(self, outputs: Sequence[Any]) -> Features:
        """Combine the layers' outputs by jumping knowledge. Without it, there is only one."""
        if self._jumping_knowledge == "cat":
            return torch.cat(list(outputs), dim=1)
        if self._jumping_knowledge == "max":
            return torch.stack(list(outputs)).amax(dim=0)
        return outputs[0]

    def _graph_layer(self, layer: int, x: Features, hop: _Hop) -> Tensor:
        conv = self.convs[layer]
        h = call_layer(conv, x, *hop)
        if self._conv is None:
            check_width(conv, h, self._output_widths[layer])
        return h

    def _hidden_layer(self, layer: int, x: Features, hop: _Hop) -> Tensor:
        graph, edges = hop
        conv = self.convs[layer]
        skip = self.skips[layer] if self.skips else None
        norm = self.norms[layer] if self.norms else None
        if self._conv is not None and self._activation == "relu" and _can_fuse(conv, skip):
            return conv(x, graph, **edges, activation=self._after_conv(x, graph, skip, norm))
        h = self._graph_layer(layer, x, hop)
        if skip is not None:
            h = h + skip(at_destinations(x, graph))
        elif self._residual and x.shape[1] == h.shape[1]:
            h = h + to_dense(at_destinations(x, graph))
        return self._activate(h if norm is None else norm(h))

    def _after_conv(self, x: Features, graph: Any, skip: Any, norm: Any) -> Activation:
        """Return the rest of a hidden layer, which `conv` fuses with its own work."""
        activation = self._fused_activation()
        if norm is None and not self._residual:
            return activation
        residual = partial(Residual, relu=True, dropout=activation.dropout, norm=norm)
        if skip is not None:
            # A term takes the first rows by itself, and those are the destinations of one type.
            is_typed_block = isinstance(graph, Block) and len(block_sizes(graph)) > 1
            rows = at_destinations(x, graph) if is_typed_block else x
            return residual(skip=skip.term(rows), skip_bias=skip.bias)
        return residual(skip=at_destinations(x, graph) if self._residual else None)

    def _activate(self, h: Tensor) -> Tensor:
        if self._activation == "elu":
            h = nn.functional.elu(h)
        return self._fused_activation()(h)

    def _fused_activation(self) -> Activation:
        """Return the steps that a kernel can fuse: dropout, after ReLU if that is in use."""
        dropout = self._dropout if self.training else 0.0
        return Activation(relu=self._activation == "relu", dropout=dropout)

    def _edge_inputs(self, **offered: Tensor | None) -> dict[str, Tensor]:
        """Return the values on edges that were given, and refuse any that the layers cannot use."""
        given = {name: value for name, value in offered.items() if value is not None}
        if self._conv is None:  # A user's layers are checked as they are called.
            return given
        accepted = BACKBONES[self._conv].edge_input
        if accepted is None:  # The layers ignore the graph.
            return {}
        for name in given:
            if name != accepted:
                raise InputError(
                    f"{self._conv!r} layers take {accepted}, not {name}. Give it as {accepted}=."
                )
        return given


def attends(network: nn.Module) -> bool:
    """Say whether this is a `GNN` whose layers give their attention weights on request."""
    if not isinstance(network, GNN):
        return False
    conv = network.convs[0]
    layer = conv.convs[0] if isinstance(conv, RelationalConv) else conv
    return "return_attention_weights" in signature_of(layer).names


def _can_fuse(conv: nn.Module, skip: nn.Module | None) -> bool:
    """A hook must see a layer's own output, and another library's layer takes no `activation`."""
    is_ours = type(conv).__module__.startswith("vicinal.")
    return is_ours and not is_hooked(conv) and (skip is None or is_plain(skip, Linear))


def _hop_on_block(block: Block, edges: dict[str, Any], device: torch.device) -> _Hop:
    """Select a block's part of the values on the whole graph's edges."""
    return _Hop(block, {name: on_arcs(block, values, device) for name, values in edges.items()})
