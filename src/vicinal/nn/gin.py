"""The graph isomorphism network of Xu et al. (2019)."""

import torch
from torch import Tensor
from torch.nn import Module, Parameter

from vicinal.graph import Adjacency, GraphLike
from vicinal.graph.tracing import is_traced
from vicinal.nn.inputs import NodeFeatures, layer_inputs
from vicinal.nn.linear import reset_all
from vicinal.nn.perceptron import apply_to_product, whole_block
from vicinal.nn.residual import Residual
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import Features, dtype_of, to_dense
from vicinal.ops.operators import sum_matrix, sum_with_self_matrix


class GINConv(Module):
    """The graph isomorphism layer of Xu et al. (2019).

    It computes h_i = nn((1 + ε) · x_i + Σ_j x_j). A self-loop counts as one more neighbour.

    Args:
        nn: Any module that maps rows to rows. It keeps the weights that it comes with. A
            `Sequential` that begins with a `Linear` runs fastest.
        eps: The initial value of ε.
        train_eps: Whether ε is learnt.
    """

    eps: Tensor

    def __init__(self, nn: Module, eps: float = 0.0, train_eps: bool = False) -> None:
        super().__init__()
        self.nn = nn
        self._initial_eps = float(eps)
        if train_eps:
            self.eps = Parameter(torch.tensor([float(eps)]))
        else:
            self.register_buffer("eps", torch.tensor([float(eps)]))

    def reset_parameters(self) -> None:
        """Draw new initial weights for `nn`, and set ε back to `eps`."""
        reset_all(self)
        torch.nn.init.constant_(self.eps, self._initial_eps)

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
        """Sum each node's neighbours, and apply `nn`.

        Args:
            x: The node features, `[nodes, channels]`, dense or sparse. A bipartite graph takes a
                (sources, destinations) pair.
            edge_index: The graph: a `[2, edges]` tensor, a `Graph`, a sparse matrix or a `Block`.
            size: The numbers of sources and destinations, if the destinations' features are None.
            edge_weight: A weight that multiplies each message, `[edges]`.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            The output of `nn`, `[nodes, out_channels]`, with a row for each destination.
        """
        x_j, x_i, adjacency, weight = layer_inputs(x, edge_index, edge_weight, size)
        is_one_matrix = not isinstance(x, tuple | list)
        if is_one_matrix and not self.eps.requires_grad and not is_traced():
            return self._with_fixed_eps(x_j, adjacency, weight, activation)
        own = None if x_i is None else (1 + self.eps) * to_dense(x_i)
        a = sum_matrix(adjacency, weight, dtype_of(x_j))
        return apply_to_product(self.nn, None, a.times(to_dense(x_j), plus=own), activation)

    def _with_fixed_eps(
        self, x: Features, adjacency: Adjacency, weight: Tensor | None, activation: Activation
    ) -> Tensor:
        eps = float(self.eps)
        if eps == 0 and isinstance(activation, Residual) and activation.skip is x:
            out = whole_block(self.nn, sum_matrix(adjacency, weight, dtype_of(x)), activation)
            if out is not None:
                return out
        # A fixed ε is a weight on the diagonal, so that one product does it all.
        a = sum_with_self_matrix(adjacency, weight, dtype_of(x), 1 + eps)
        return apply_to_product(self.nn, a, x, activation)
