"""The fixed-point network with its output function."""

import torch
from torch import Tensor, nn

from vicinal.graph import GraphLike
from vicinal.nn import FixedPointConv
from vicinal.nn.linear import Linear, reset_all
from vicinal.ops.activation import Activation, check_rate
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import Features, as_features, drop

_MIN_STATE_NORM = 1e-6  # A state that is shorter than this is not scaled up to unit length.


class FixedPointGNN(nn.Module):
    """The recurrent network of Scarselli et al. (2009), with its output function.

    It computes g(h_v, x_v), where h is the state of a `FixedPointConv` and g is a two-layer
    network. g also sees the direction of h_v, since a signal fades with distance.

    Args:
        in_channels: The width of the node features.
        hidden_channels: The width of the state, and of g's hidden layer.
        out_channels: The width of the output.
        dropout: The dropout rate after g's hidden layer.
        input_dropout: The dropout rate on the features.
        edge_dim: The width of the edge features, if there are any.
        modulus: The contraction factor γ, below 1. A higher one reaches further, and takes more
            steps.
        tolerance: Stop once the error bound is at most this share of the state's norm.
        steps: Take exactly this many steps instead.
        gradient: "implicit" or "unrolled", as in `vicinal.ops.fixed_point`.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        *,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        edge_dim: int | None = None,
        modulus: float = 0.95,
        tolerance: float = 1e-3,
        steps: int | None = None,
        gradient: str = "implicit",
    ) -> None:
        super().__init__()
        check_rate("dropout", dropout)
        check_rate("input_dropout", input_dropout)
        self._dropout = dropout
        self._input_dropout = input_dropout
        self.conv = FixedPointConv(
            in_channels,
            hidden_channels,
            edge_dim=edge_dim,
            modulus=modulus,
            tolerance=tolerance,
            steps=steps,
            gradient=gradient,
        )
        self.from_features = Linear(in_channels, hidden_channels, bias=False)
        self.from_state = Linear(2 * hidden_channels, hidden_channels)
        self.output = Linear(hidden_channels, out_channels)

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

    @uncompiled
    def forward(
        self,
        x: Features,
        graph: GraphLike,
        edge_weight: Tensor | None = None,
        *,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """Compute each node's output.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            graph: The whole graph: a `[2, edges]` tensor, a `Graph` or a sparse matrix.
            edge_weight: A weight of 0 or more for each edge, `[edges]`.
            edge_attr: The edge features, `[edges, edge_dim]`.

        Returns:
            The outputs, `[nodes, out_channels]`.
        """
        return self.output(self.embed(x, graph, edge_weight, edge_attr=edge_attr))

    def embed(
        self,
        x: Features,
        graph: GraphLike,
        edge_weight: Tensor | None = None,
        *,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """Compute the hidden layer of the output network g.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            graph: The whole graph: a `[2, edges]` tensor, a `Graph` or a sparse matrix.
            edge_weight: A weight of 0 or more for each edge, `[edges]`.
            edge_attr: The edge features, `[edges, edge_dim]`.

        Returns:
            The vectors, `[nodes, hidden_channels]`.
        """
        input_dropout = self._input_dropout if self.training else 0.0
        dropout = self._dropout if self.training else 0.0
        x = drop(as_features(x), input_dropout)
        h = self.conv(x, graph, edge_attr, edge_weight=edge_weight)
        direction = nn.functional.normalize(h, eps=_MIN_STATE_NORM)
        state = torch.cat([(1 - self.conv.modulus) * h, direction], dim=1)
        hidden = self.from_state(state) + self.from_features(x)
        return Activation(relu=True, dropout=dropout)(hidden)
