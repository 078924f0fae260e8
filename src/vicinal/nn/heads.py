"""From node states to outputs: logits for classes, or numbers."""

import torch
from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.graph import Graph, GraphLike, resolve
from vicinal.graph.arguments import check_per_arc
from vicinal.nn.linear import Linear, reset_all
from vicinal.ops.activation import Activation, check_rate
from vicinal.ops.aggregation import aggregate, segmentation
from vicinal.ops.autograd import uncompiled
from vicinal.ops.edges import edge_softmax
from vicinal.ops.features import Features
from vicinal.ops.operators import gather, per_head

POOLS = ("sum", "mean", "max", "attention")


class NodeHead(nn.Module):
    """Turns each node's state into its output, f(h_v).

    Args:
        in_channels: The width of the node states.
        out_channels: The width of the output.
        hidden_channels: The width of a hidden layer with ReLU. Without one, f is a linear map.
        dropout: The dropout rate after that hidden layer.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        hidden_channels: int | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_rate("dropout", dropout)
        self.dropout = dropout
        self.hidden = Linear(in_channels, hidden_channels) if hidden_channels else None
        self.output = Linear(hidden_channels or in_channels, out_channels)

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

    @uncompiled
    def forward(self, h: Features) -> Tensor:
        """Apply f to each row.

        Args:
            h: The node states, `[nodes, in_channels]`.

        Returns:
            The outputs, `[nodes, out_channels]`.
        """
        if self.hidden is not None:
            h = self.hidden(h, Activation(relu=True, dropout=self.dropout * self.training))
        return self.output(h)


class EdgeHead(nn.Module):
    """Gives an output for each pair u → v, f(h_u, h_v, h_u ⊙ h_v, e_uv).

    Args:
        in_channels: The width of the node states.
        out_channels: The width of the output.
        edge_dim: The width of the pairs' own features.
        symmetric: Whether f sees h_u + h_v in place of its first two arguments, so that v → u gets
            the same output.
        hidden_channels: The width of a hidden layer with ReLU. Without one, f is a linear map.
        dropout: The dropout rate after that hidden layer.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        edge_dim: int = 0,
        symmetric: bool = False,
        hidden_channels: int | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.edge_dim = edge_dim
        self.symmetric = symmetric
        width = (2 if symmetric else 3) * in_channels + edge_dim
        self.f = NodeHead(width, out_channels, hidden_channels=hidden_channels, dropout=dropout)

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

    @uncompiled
    def forward(
        self, h: Tensor | tuple[Tensor, Tensor], pairs: GraphLike, edge_attr: Tensor | None = None
    ) -> Tensor:
        """Apply f to each pair.

        Args:
            h: The node states, `[nodes, in_channels]`, or a (sources, destinations) pair of them.
            pairs: A `[2, pairs]` tensor or a `Graph`. The pairs need not be edges of the graph that
                gave `h`.
            edge_attr: The pairs' own features, `[pairs, edge_dim]`.

        Returns:
            The outputs, `[pairs, out_channels]`.
        """
        sources, destinations = (h, h) if isinstance(h, Tensor) else h
        arcs, _ = resolve(pairs, sources.shape[0], destinations.shape[0])
        u = gather(sources, arcs, "source")
        v = gather(destinations, arcs, "destination")
        edge_attr = u[:, :0] if edge_attr is None else per_head(edge_attr).to(u)
        check_per_arc("edge_attr", edge_attr, arcs)
        return self._of_ends(u, v, edge_attr)

    def _of_ends(self, u: Tensor, v: Tensor, edge_attr: Tensor) -> Tensor:
        if edge_attr.shape[1] != self.edge_dim:
            raise InputError(
                f"edge_dim is {self.edge_dim}, but edge_attr has {edge_attr.shape[1]}."
            )
        return self.f(
            torch.cat([*([u + v] if self.symmetric else [u, v]), u * v, edge_attr], dim=1)
        )


class GraphHead(nn.Module):
    """Gives an output for each graph, f(pool_v h_v). An empty graph pools to 0.

    Args:
        in_channels: The width of the node states.
        out_channels: The width of the output.
        pool: "sum", "mean", "max", or "attention", which is Σ softmax_v(a · h_v) h_v.
        hidden_channels: The width of a hidden layer with ReLU. Without one, f is a linear map.
        dropout: The dropout rate after that hidden layer.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        pool: str = "sum",
        hidden_channels: int | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_choice("pool", pool, POOLS)
        self.pool = pool
        self.gate = Linear(in_channels, 1, bias=False) if pool == "attention" else None
        self.f = NodeHead(
            in_channels, out_channels, hidden_channels=hidden_channels, dropout=dropout
        )

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

    @uncompiled
    def forward(self, h: Tensor, batch: Graph | Tensor) -> Tensor:
        """Pool each graph's nodes, and apply f.

        Args:
            h: The node states, `[nodes, in_channels]`.
            batch: A batched `Graph`, or the number of each node's graph, `[nodes]`.

        Returns:
            The outputs, `[graphs, out_channels]`.
        """
        return self.f(self._pooled(h, batch))

    def _pooled(self, h: Tensor, batch: Graph | Tensor) -> Tensor:
        members = segmentation(batch, None)
        if self.gate is None:
            return aggregate(h, members, self.pool)
        return aggregate(h, members, edge_weight=edge_softmax(self.gate(h)[:, 0], members))
