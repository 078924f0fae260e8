"""Transformer attention on graphs, in the form of Shi et al. (2021)."""

import math

import torch
from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.graph import GraphLike
from vicinal.graph.arguments import sizes_of
from vicinal.graph.tracing import refuse_tracing
from vicinal.nn.attention import AttendedArcs, attended_arcs, listed, merge_heads
from vicinal.nn.inputs import NodeFeatures, Widths, layer_inputs, paired
from vicinal.nn.linear import Linear, reset_all
from vicinal.ops.activation import IDENTITY, Activation, check_rate
from vicinal.ops.aggregation import aggregate
from vicinal.ops.autograd import uncompiled
from vicinal.ops.edges import edge_dot, edge_softmax
from vicinal.ops.features import Features
from vicinal.ops.full_attention import full_attention, full_attention_weights
from vicinal.ops.operators import require_square
from vicinal.ops.sparse import SparseMatrix


class TransformerConv(nn.Module):
    """Transformer attention on a graph, in the form of Shi et al. (2021).

    Each head computes h_i = W_s x_i + Σ_j α_ij (v_j + W_e e_ij), where

    α_ij = softmax_j(q_i · (k_j + W_e e_ij) / √channels).

    The vectors q, k and v are linear maps of x. No self-loops are added.

    Args:
        in_channels: The width of the input, or a (sources, destinations) pair of widths. With -1,
            the first call sets it.
        out_channels: The width of each head.
        heads: The number of heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        beta: Whether to mix the two terms by a learnt gate.
        dropout: The dropout rate on α.
        edge_dim: The width of the edge features, if there are any.
        bias: Whether the maps of the nodes have biases.
        root_weight: Whether there is a term W_s x_i.
        scope: j runs over i's "neighbours", or with "graph" over every node of i's graph. That
            takes O(nodes²) time, and no edge features.
    """

    def __init__(
        self,
        in_channels: Widths,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        beta: bool = False,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        bias: bool = True,
        root_weight: bool = True,
        *,
        scope: str = "neighbours",
    ) -> None:
        super().__init__()
        check_rate("dropout", dropout)
        check_choice("scope", scope, ["neighbours", "graph"])
        if scope == "graph" and edge_dim is not None:
            raise InputError("Attention over a whole graph cannot use edge features or weights.")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.heads = heads
        self.concat = concat
        self.dropout = dropout
        self.root_weight = root_weight
        self.scope = scope
        source, destination = paired(in_channels)
        inner = heads * out_channels
        width = inner if concat else out_channels
        self.lin_key = Linear(source, inner, bias=bias)
        self.lin_query = Linear(destination, inner, bias=bias)
        self.lin_value = Linear(source, inner, bias=bias)
        self.lin_edge = None if edge_dim is None else Linear(edge_dim, inner, bias=False)
        self.lin_skip = Linear(destination, width, bias=bias)
        self.lin_beta = Linear(3 * width, 1, bias=False) if beta and root_weight else None

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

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
        """Attend to each node's neighbours, or to its whole graph.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse. A bipartite graph takes a
                (sources, destinations) pair.
            edge_index: The graph: a `[2, edges]` tensor, a `Graph`, a sparse matrix or a `Block`.
                With `scope="graph"`, only a batched `Graph` keeps several graphs apart.
            edge_attr: The edge features, `[edges, edge_dim]`.
            return_attention_weights: Whether to return α too.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            The new features, `[nodes, heads * out_channels]`, or `[nodes, out_channels]` without
                `concat`. With `return_attention_weights`, the result is
                `(features, (edge_index, alpha))`, whose last two are `[2, arcs]` and
                `[arcs, heads]`. With `scope="graph"`, the arcs are all the ordered pairs within
                each graph, sorted by destination, and α is that before dropout.
        """
        x_j, x_i, adjacency, _ = layer_inputs(x, edge_index)
        if x_i is None:
            raise InputError("TransformerConv needs the destinations' features.")
        q = self.lin_query(x_i)
        k = self.lin_key(x_j)
        v = self.lin_value(x_j)
        dropout = self.dropout if self.training else 0.0
        if self.scope == "graph":
            refuse_tracing("Attention over a whole graph")
            require_square(adjacency, "Attention over a whole graph")
            if edge_attr is not None:
                raise InputError("Attention over a whole graph has no values on edges.")
            q, k, v = map(self._by_head, (q, k, v))
            sizes = sizes_of(edge_index, adjacency)
            h = full_attention(q, k, v, sizes, dropout)
            h = self._with_root(h.flatten(1), x_i, activation)
            return (h, full_attention_weights(q, k, sizes)) if return_attention_weights else h

        arcs = attended_arcs(adjacency, add_self_loops=False)
        h, alpha = self._attend(q, k, v, arcs, edge_attr, dropout)
        h = self._with_root(h, x_i, activation)
        return (h, listed(arcs, alpha)) if return_attention_weights else h

    def _attend(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        arcs: AttendedArcs,
        edge_attr: Tensor | None,
        dropout: float,
    ) -> tuple[Tensor, Tensor]:
        q = self._by_head(q)
        adjacency = arcs.adjacency
        scores = edge_dot(self._by_head(k), q, adjacency)
        e, w_e = arcs.edge_term(edge_attr, self.lin_edge, 0.0)
        if e is not None and w_e is not None:
            # W_e moves to the nodes, as q · W_e e = W_eᵀq · e and Σ α W_e e = W_e Σ α e.
            e = e.to(q)[:, None].expand(-1, self.heads, -1)
            w_e = w_e.unflatten(0, q.shape[1:])
            scores = scores + edge_dot(e, torch.einsum("nhc,hcd->nhd", q, w_e), adjacency.incidence)
        alpha = edge_softmax(scores / math.sqrt(self.out_channels), adjacency)
        kept = Activation(dropout=dropout)(alpha)
        h = None
        if e is not None and w_e is not None:
            heard = aggregate(e, adjacency.incidence, edge_weight=kept)
            h = torch.einsum("nhd,hcd->nhc", heard, w_e).flatten(1)
        return SparseMatrix(adjacency, kept).times(v, plus=h), alpha

    def _with_root(self, h: Tensor, x_i: Features, activation: Activation) -> Tensor:
        h = merge_heads(h, self.heads, self.concat)
        if not self.root_weight:
            return activation(h)
        if self.lin_beta is None:
            h = h.clone() if self.scope == "graph" else h  # attention keeps its output for backward
            return self.lin_skip(x_i, activation, plus=h)
        root = self.lin_skip(x_i)
        gate = self.lin_beta(torch.cat([h, root, h - root], dim=1)).sigmoid()
        return activation(gate * root + (1 - gate) * h)

    def _by_head(self, h: Tensor) -> Tensor:
        return h.unflatten(1, (self.heads, self.out_channels))
