"""The directed message passing network of Yang et al. (2019), which Chemprop uses."""

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph import Adjacency, GraphLike, resolve
from vicinal.graph.arguments import check_per_arc
from vicinal.graph.tracing import refuse_tracing
from vicinal.nn.linear import Linear, reset_all
from vicinal.nn.residual import Residual, activated_sum
from vicinal.ops.activation import Activation, check_rate
from vicinal.ops.autograd import uncompiled
from vicinal.ops.operators import gather, per_head, sum_matrix


class DMPNN(nn.Module):
    """The directed message passing network of Yang et al. (2019), which Chemprop uses.

    Each arc u → v has a state, which never hears from its own reverse.

    1. It starts from `h⁰_uv = W_in [x_u, e_uv]`.

    2. Each step sets `h_uv ← relu(h⁰_uv + W Σ h_ku)`, over the arcs k → u with k ≠ v.

    3. A node's vector is `h_v = relu(W_out [x_v, Σ_u h_uv])`.

    The output is a linear map of h_v. The cost grows with the squares of the degrees.

    Args:
        in_channels: The width of the node features.
        hidden_channels: The width of the states.
        out_channels: The width of the output.
        num_layers: The number of hops. There is one step fewer.
        edge_dim: The width of the edge features, if there are any.
        dropout: The dropout rate after each step, and on h_v.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        num_layers: int = 3,
        edge_dim: int | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_rate("dropout", dropout)
        if num_layers < 1:
            raise InputError(f"num_layers must be at least 1, not {num_layers}.")
        self._num_layers = num_layers
        self._edge_dim = edge_dim or 0
        self._dropout = dropout
        self.input = Linear(in_channels + self._edge_dim, hidden_channels, bias=False)
        self.message = Linear(hidden_channels, hidden_channels, bias=False)
        self.node = Linear(in_channels + hidden_channels, hidden_channels)
        self.output = Linear(hidden_channels, out_channels)

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

    @uncompiled
    def forward(self, x: Tensor, graph: GraphLike, *, edge_attr: Tensor | None = None) -> Tensor:
        """Compute each node's output.

        Args:
            x: The node features, `[nodes, in_channels]`.
            graph: The whole graph: a `[2, edges]` tensor, a `Graph` or a sparse matrix.
            edge_attr: The edge features, `[edges, edge_dim]`.

        Returns:
            The outputs, `[nodes, out_channels]`.
        """
        return self.output(self.embed(x, graph, edge_attr=edge_attr))

    @uncompiled
    def embed(self, x: Tensor, graph: GraphLike, *, edge_attr: Tensor | None = None) -> Tensor:
        """Compute each node's vector h_v.

        Args:
            x: The node features, `[nodes, in_channels]`.
            graph: The whole graph: a `[2, edges]` tensor, a `Graph` or a sparse matrix.
            edge_attr: The edge features, `[edges, edge_dim]`.

        Returns:
            The vectors, `[nodes, hidden_channels]`.
        """
        refuse_tracing("DMPNN")
        arcs, _ = resolve(graph, len(x), len(x))
        e = x.new_empty(arcs.num_arcs, 0) if edge_attr is None else per_head(edge_attr).to(x)
        check_per_arc("edge_attr", e, arcs)
        if e.shape[1] != self._edge_dim:
            raise InputError(f"edge_dim is {self._edge_dim}, but edge_attr has {e.shape[1]}.")
        dropout = self._dropout if self.training else 0.0
        onward = sum_matrix(arcs.derive("non-backtracking", lambda: _onward(arcs)), None, x.dtype)
        incoming = sum_matrix(arcs.incidence, None, x.dtype)

        first = self.input(torch.cat([gather(x, arcs, "source"), e], dim=1))
        update = Residual(relu=True, dropout=dropout, skip=first)
        h = first.relu()
        for _ in range(self._num_layers - 1):
            h = activated_sum([self.message.term(h, onward)], None, update)
        joined = torch.cat([x, incoming @ h], dim=1)
        return self.node(joined, Activation(relu=True, dropout=dropout))


def _onward(arcs: Adjacency) -> Adjacency:
    """Join each arc k → u to each arc u → v, unless that leads straight back to k."""
    csr = arcs.by_destination
    tails = arcs.sources.long()
    counts = arcs.in_degree[tails]
    later = torch.repeat_interleave(counts)
    shifts = csr.offsets[tails] - (counts.cumsum(0) - counts)
    entries = torch.arange(len(later), device=later.device) + shifts[later]
    is_onward = csr.neighbours[entries] != arcs.destinations[later]
    earlier = entries if csr.arcs is None else csr.arcs[entries]
    return Adjacency(earlier[is_onward], later[is_onward], (arcs.num_arcs, arcs.num_arcs))
