"""GraphSAGE, of Hamilton, Ying and Leskovec (2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph import Adjacency, GraphLike
from vicinal.nn.inputs import NodeFeatures, Widths, layer_inputs, paired
from vicinal.nn.linear import Linear, reset_all
from vicinal.nn.residual import activated_sum
from vicinal.ops.activation import IDENTITY, RELU, Activation
from vicinal.ops.aggregation import aggregate, reduction_name
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import Features, dtype_of, to_dense
from vicinal.ops.operators import LINEAR_REDUCTIONS, require_one_kind, with_loops
from vicinal.ops.products import Term


class SAGEConv(nn.Module):
    """GraphSAGE, of Hamilton, Ying and Leskovec (2017).

    It computes h_i = W_l · aggr_j(x_j) + W_r · x_i + b. The paper's pooling aggregator is "max"
    with `project`. The form that is often taught, W · max(x_i, max_j x_j), is "max" with
    `include_self` and no `root_weight`.

    Args:
        in_channels: The width of the input, or a (sources, destinations) pair of widths. With -1,
            the first call sets it.
        out_channels: The width of the output.
        aggr: "mean", "sum", "max", "min" or "std", or a list of them to concatenate.
        normalize: Whether to scale each h_i to length 1.
        root_weight: Whether to add the term W_r · x_i.
        project: Whether the neighbours first pass through a linear map and ReLU.
        bias: Whether to add the learnt bias b.
        include_self: Whether to give each node exactly one self-loop. Otherwise, self-loops are as
            given.
    """

    def __init__(
        self,
        in_channels: Widths,
        out_channels: int,
        aggr: str | Sequence[str] = "mean",
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
        *,
        include_self: bool = False,
    ) -> None:
        super().__init__()
        self.include_self = include_self
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.normalize = normalize
        self._reductions = [reduction_name(a) for a in ([aggr] if isinstance(aggr, str) else aggr)]
        source, destination = paired(in_channels)
        if project and source == -1:
            raise InputError("SAGEConv needs a known in_channels with project=True.")
        self.lin = Linear(source, source) if project else None
        self.lin_l = Linear(max(source * len(self._reductions), -1), out_channels, bias=bias)
        self.lin_r = Linear(destination, out_channels, bias=False) if root_weight else None

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)

    @uncompiled
    def forward(
        self,
        x: NodeFeatures,
        edge_index: GraphLike,
        size: tuple[int, int] | None = None,
        *,
        edge_weight: Tensor | None = None,
        activation: Activation = IDENTITY,
    ) -> Tensor:
        """Combine each node with its neighbours.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse. A bipartite graph takes a
                (sources, destinations) pair.
            edge_index: The graph: a `[2, edges]` tensor, a `Graph`, a sparse matrix or a `Block`.
            size: The numbers of sources and destinations, if the destinations' features are None.
            edge_weight: A weight that multiplies each message, `[edges]`.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            The new features, `[nodes, out_channels]`, with a row for each destination.
        """
        x_j, x_i, adjacency, weight = layer_inputs(x, edge_index, edge_weight, size)
        if self.include_self:
            require_one_kind(adjacency, "include_self")
            if "sum" in self._reductions:
                weight = adjacency.estimating(weight)
            adjacency, origin = adjacency.with_single_loops()
            if weight is not None:
                weight = with_loops(
                    weight, origin, weight.new_ones(adjacency.shape[0], *weight.shape[1:])
                )
        own = []
        if self.lin_r is not None and x_i is not None:
            # In one matrix the destinations come first, and the two terms can share their work.
            is_shared = self.lin_r.is_plain and not isinstance(x, tuple | list)
            own.append(self.lin_r.term(x_j if is_shared else x_i))
        if self.lin is not None:
            x_j = self.lin(x_j, RELU)
        if self.normalize:
            h = self._combined(x_j, adjacency, weight, own, IDENTITY)
            return activation(nn.functional.normalize(h))
        return self._combined(x_j, adjacency, weight, own, activation)

    def _combined(
        self,
        x: Features,
        adjacency: Adjacency,
        weight: Tensor | None,
        own: list[Term],
        activation: Activation,
    ) -> Tensor:
        """activation(W_l · aggr_j(x_j) + own + b)."""
        matrix = LINEAR_REDUCTIONS.get(self._reductions[0])
        if matrix and len(self._reductions) == 1 and self.lin_l.is_plain:  # W_l may go first
            neighbours = self.lin_l.term(x, matrix(adjacency, weight, dtype_of(x)))
            return activated_sum([neighbours, *own], self.lin_l.bias, activation)
        x = to_dense(x)
        parts = [aggregate(x, adjacency, name, edge_weight=weight) for name in self._reductions]
        aggregated = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
        bias = self.lin_l.bias if self.lin_l.is_plain else None  # If not, the term includes it.
        return activated_sum([self.lin_l.term(aggregated), *own], bias, activation)
