"""The graph attention network of Veličković et al. (2018)."""

import torch
from torch import Tensor, nn

from vicinal.graph import GraphLike
from vicinal.nn.attention import AttendedArcs, attended_arcs, fold, listed, merge_heads
from vicinal.nn.inputs import NodeFeatures, Widths, layer_inputs, paired
from vicinal.nn.linear import Linear, glorot_, optional_bias, reset_all
from vicinal.ops.activation import IDENTITY, Activation, check_rate
from vicinal.ops.attention import attend, can_attend
from vicinal.ops.autograd import uncompiled
from vicinal.ops.edges import additive_softmax
from vicinal.ops.features import Features, take_rows
from vicinal.ops.products import Term, linear
from vicinal.ops.sparse import SparseMatrix


class GATConv(nn.Module):
    """The graph attention layer of Veličković et al. (2018).

    Each head computes h_i = Σ_j α_ij W x_j + b, where

    α_ij = softmax_j(LeakyReLU(a_src · W x_j + a_dst · W x_i + a_edge · W_e e_ij)).

    Its memory is O(nodes · width + edges · heads).

    Args:
        in_channels: The width of the input, or a (sources, destinations) pair of widths. With -1,
            the first call sets it.
        out_channels: The width of each head.
        heads: The number of heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of LeakyReLU below 0.
        dropout: The dropout rate on α.
        add_self_loops: Whether to give each node exactly one self-loop.
        edge_dim: The width of the edge features, if there are any.
        fill_value: The features of those loops: a number, a tensor of shape `[edge_dim]`, or a
            reduction such as "mean" of the node's other incoming edges.
        bias: Whether to add the learnt bias b.
        residual: Whether to add a linear map of the node's own features.
        value_dropout: The dropout rate on the W x_j that α weighs, as in the authors' code.
    """

    def __init__(
        self,
        in_channels: Widths,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        residual: bool = False,
        *,
        value_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_rate("dropout", dropout)
        check_rate("value_dropout", value_dropout)
        self.value_dropout = value_dropout
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.heads = heads
        self.concat = concat
        self.negative_slope = negative_slope
        self.dropout = dropout
        self.add_self_loops = add_self_loops
        self.fill_value = fill_value

        def per_head(width: int) -> Linear:
            return Linear(width, heads * out_channels, bias=False, glorot=True)

        def attention() -> nn.Parameter:
            return nn.Parameter(torch.empty(1, heads, out_channels))

        source, destination = paired(in_channels)
        self.lin = None if isinstance(in_channels, tuple | list) else per_head(source)
        if self.lin is None:
            self.lin_src = per_head(source)
            self.lin_dst = per_head(destination)
        self.att_src = attention()
        self.att_dst = attention()
        self.lin_edge = None if edge_dim is None else per_head(edge_dim)
        self.att_edge = None if edge_dim is None else attention()
        width = heads * out_channels if concat else out_channels
        self.res = Linear(destination, width, bias=False, glorot=True) if residual else None
        self.bias = optional_bias(width, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)
        for name, parameter in self.named_parameters(recurse=False):
            (nn.init.zeros_ if name == "bias" else glorot_)(parameter)

    @uncompiled
    def forward(
        self,
        x: NodeFeatures,
        edge_index: GraphLike,
        edge_attr: Tensor | None = None,
        size: tuple[int, int] | None = None,
        return_attention_weights: bool | None = None,
        *,
        activation: Activation = IDENTITY,
    ) -> Tensor | tuple[Tensor, tuple[Tensor, Tensor]]:
        """Attend to each node's neighbours.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse. A bipartite graph takes a
                (sources, destinations) pair.
            edge_index: The graph: a `[2, edges]` tensor, a `Graph`, a sparse matrix or a `Block`.
            edge_attr: The edge features, `[edges, edge_dim]`.
            size: The numbers of sources and destinations, if the destinations' features are None.
            return_attention_weights: Whether to return α too.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            The new features, `[nodes, heads * out_channels]`, or `[nodes, out_channels]` without
                `concat`. With `return_attention_weights`, the result is
                `(features, (edge_index, alpha))`, whose last two are `[2, arcs]` and
                `[arcs, heads]`. Any added self-loops come last.
        """
        x_j, x_i, adjacency, _ = layer_inputs(x, edge_index, size=size)
        arcs = attended_arcs(adjacency, self.add_self_loops)

        is_pair = isinstance(x, tuple | list)
        at_source, at_destination = self._terms(x_j, x_i, is_pair)
        wx_j = linear(at_source.x, at_source.weight)
        dropout = self.dropout if self.training else 0.0
        value_dropout = self.value_dropout if self.training else 0.0
        a = torch.cat([self.att_src, self.att_dst])
        needs_alpha = return_attention_weights or edge_attr is not None or value_dropout
        if not (needs_alpha or is_pair) and self.lin and can_attend(arcs.adjacency, wx_j, a):
            h = attend(arcs.adjacency, wx_j, a, self.negative_slope, dropout)
        else:
            scores = self._node_scores(at_source, at_destination, wx_j, adjacency.num_destinations)
            edge = self._edge_scores(arcs, edge_attr, wx_j.dtype)
            alpha = additive_softmax(arcs.adjacency, *scores, edge, self.negative_slope)
            alpha = Activation(dropout=dropout)(alpha)
            h = SparseMatrix(arcs.adjacency, alpha).times(Activation(dropout=value_dropout)(wx_j))
        h = merge_heads(h, self.heads, self.concat)

        if self.res is not None and x_i is not None:
            h = self.res(x_i, plus=h)
        h = activation(h, self.bias, inplace=True)
        return (h, listed(arcs, alpha)) if return_attention_weights else h

    def _edge_scores(
        self, arcs: AttendedArcs, edge_attr: Tensor | None, dtype: torch.dtype
    ) -> Tensor | None:
        """a_edge · W_e e_ij, as [arcs, heads]."""
        e, w_e = arcs.edge_term(edge_attr, self.lin_edge, self.fill_value)
        if e is None or w_e is None or self.att_edge is None:
            return None
        return linear(e.to(dtype), fold(self.att_edge, w_e))

    def _terms(
        self, x_j: Features, x_i: Features | None, is_pair: bool
    ) -> tuple[Term, Term | None]:
        """x and W at the sources, and at the destinations. One matrix is mapped only once."""
        at_source = (self.lin or self.lin_src).term(x_j)
        if x_i is None:
            return at_source, None
        if self.lin is not None and x_i is x_j:
            return at_source, at_source
        if self.lin is None or is_pair or at_source.x is x_j:
            return at_source, (self.lin or self.lin_dst).term(x_i)
        first_rows = take_rows(at_source.x, slice(x_i.shape[0]))  # these are a block's destinations
        return at_source, Term(first_rows, at_source.weight)

    def _node_scores(
        self,
        at_source: Term,
        at_destination: Term | None,
        wx_j: Tensor,
        num_destinations: int,
    ) -> tuple[Tensor, Tensor]:
        """a_src · W x_j and a_dst · W x_i, each [nodes, heads]."""
        x_j, w, _ = at_source
        if at_destination is at_source:
            both = torch.cat([self.att_src, self.att_dst])
            if isinstance(x_j, SparseMatrix) or x_j.shape[1] <= wx_j.shape[1]:
                scores = linear(x_j, fold(both, w))
            else:
                identity = torch.eye(wx_j.shape[1], dtype=both.dtype, device=both.device)
                scores = linear(wx_j, fold(both, identity))
            source, destination = scores.chunk(2, dim=1)
            return source, destination
        source = linear(x_j, fold(self.att_src, w))
        if at_destination is None:
            return source, source.new_zeros(num_destinations, self.heads)
        x_i, w, _ = at_destination
        return source, linear(x_i, fold(self.att_dst, w))
