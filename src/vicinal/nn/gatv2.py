"""GATv2, of Brody, Alon and Yahav (2022)."""

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph import GraphLike
from vicinal.nn.attention import attended_arcs, listed, merge_heads
from vicinal.nn.inputs import NodeFeatures, Widths, layer_inputs, paired
from vicinal.nn.linear import Linear, glorot_, optional_bias, reset_all
from vicinal.ops.activation import IDENTITY, Activation, check_rate
from vicinal.ops.autograd import uncompiled
from vicinal.ops.edges import edge_softmax
from vicinal.ops.messages import rectified_dot
from vicinal.ops.sparse import SparseMatrix


class GATv2Conv(nn.Module):
    """GATv2, of Brody, Alon and Yahav (2022).

    Each head computes h_i = Σ_j α_ij W_l x_j + b, where

    α_ij = softmax_j(a · LeakyReLU(W_l x_j + W_r x_i + W_e e_ij)).

    With `a` outside the rectifier, each node can rank its neighbours in its own order, which it
    cannot in GAT.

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
        share_weights: Whether W_r is W_l.
        residual: Whether to add a linear map of the node's own features.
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
        share_weights: bool = False,
        residual: bool = False,
    ) -> None:
        super().__init__()
        check_rate("dropout", dropout)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.heads = heads
        self.concat = concat
        self.negative_slope = negative_slope
        self.dropout = dropout
        self.add_self_loops = add_self_loops
        self.fill_value = fill_value

        def per_head(width: int, bias: bool) -> Linear:
            return Linear(width, heads * out_channels, bias=bias, glorot=True)

        source, destination = paired(in_channels)
        self.lin_l = per_head(source, bias)
        self.lin_r = self.lin_l if share_weights else per_head(destination, bias)
        self.att = nn.Parameter(torch.empty(1, heads, out_channels))
        self.lin_edge = None if edge_dim is None else per_head(edge_dim, False)
        width = heads * out_channels if concat else out_channels
        self.res = Linear(destination, width, bias=False, glorot=True) if residual else None
        self.bias = optional_bias(width, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)
        glorot_(self.att)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    @uncompiled
    def forward(
        self,
        x: NodeFeatures,
        edge_index: GraphLike,
        edge_attr: Tensor | None = None,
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
            return_attention_weights: Whether to return α too.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            The new features, `[nodes, heads * out_channels]`, or `[nodes, out_channels]` without
                `concat`. With `return_attention_weights`, the result is
                `(features, (edge_index, alpha))`, whose last two are `[2, arcs]` and
                `[arcs, heads]`. Any added self-loops come last.
        """
        x_j, x_i, adjacency, _ = layer_inputs(x, edge_index)
        if x_i is None:
            raise InputError("GATv2Conv needs the destinations' features.")
        arcs = attended_arcs(adjacency, self.add_self_loops)

        left = self.lin_l(x_j)
        if self.lin_r is not self.lin_l or isinstance(x, tuple | list):
            right = self.lin_r(x_i)
        else:  # a block's destinations are its first sources
            right = left if x_i is x_j else left[: adjacency.num_destinations]
        e, w_e = arcs.edge_term(edge_attr, self.lin_edge, self.fill_value)
        scores = rectified_dot(
            arcs.adjacency, left, right, e, w_e, self.att[0], self.negative_slope
        )
        alpha = edge_softmax(scores, arcs.adjacency)
        if self.training:
            alpha = Activation(dropout=self.dropout)(alpha)
        h = merge_heads(SparseMatrix(arcs.adjacency, alpha).times(left), self.heads, self.concat)

        if self.res is not None:
            h = self.res(x_i, plus=h)
        h = activation(h, self.bias, inplace=True)
        return (h, listed(arcs, alpha)) if return_attention_weights else h
