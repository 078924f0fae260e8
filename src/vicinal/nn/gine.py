"""GIN with edge features, of Hu et al. (2020)."""

from torch import Tensor
from torch.nn import Module

from vicinal.errors import InputError
from vicinal.graph import GraphLike
from vicinal.graph.tracing import is_traced
from vicinal.nn.gin import GINConv
from vicinal.nn.inputs import NodeFeatures, layer_inputs
from vicinal.nn.linear import Linear
from vicinal.nn.perceptron import apply_to_product
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import to_dense
from vicinal.ops.messages import rectified_sum
from vicinal.ops.operators import per_head


class GINEConv(GINConv):
    """GIN with edge features, of Hu et al. (2020).

    It computes h_i = nn((1 + ε) · x_i + Σ_j relu(x_j + W e_ij + b)).

    Args:
        nn: Any module that maps rows to rows. It keeps the weights that it comes with. A
            `Sequential` that begins with a `Linear` runs fastest.
        eps: The initial value of ε.
        train_eps: Whether ε is learnt.
        edge_dim: The width of the edge features. Without it they are added as they are, so they
            need the nodes' width.
    """

    def __init__(
        self, nn: Module, eps: float = 0.0, train_eps: bool = False, edge_dim: int | None = None
    ) -> None:
        super().__init__(nn, eps, train_eps)
        self.lin = None if edge_dim is None else Linear(edge_dim, _input_width(nn))

    @uncompiled
    def forward(  # type: ignore[override]
        self,
        x: NodeFeatures,
        edge_index: GraphLike,
        edge_attr: Tensor | None = None,
        size: tuple[int, int] | None = None,
        *,
        edge_weight: Tensor | None = None,
        activation: Activation = IDENTITY,
    ) -> Tensor:
        """Sum each node's messages, and apply `nn`.

        Args:
            x: The node features, `[nodes, channels]`, dense or sparse. A bipartite graph takes a
                (sources, destinations) pair.
            edge_index: The graph: a `[2, edges]` tensor, a `Graph`, a sparse matrix or a `Block`.
            edge_attr: The edge features, `[edges, edge_dim]`. They are required.
            size: The numbers of sources and destinations, if the destinations' features are None.
            edge_weight: A weight that multiplies each message, `[edges]`.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            The output of `nn`, `[nodes, out_channels]`, with a row for each destination.
        """
        if edge_attr is None:
            raise InputError("GINE needs edge features. Without any, use GIN.")
        x_j, x_i, adjacency, weight = layer_inputs(x, edge_index, edge_weight, size)
        x_j = to_dense(x_j)
        w = None
        if self.lin is not None:
            if x_j.shape[1] != self.lin.out_channels:
                raise InputError(f"nn takes {self.lin.out_channels} channels, not {x_j.shape[1]}.")
            if self.lin.is_plain:  # the kernel applies W, and b moves to the nodes
                x_j = IDENTITY(x_j, self.lin.bias)
                w = self.lin.weight_for(per_head(edge_attr).shape[1])
            else:
                edge_attr = self.lin(per_head(edge_attr).to(x_j.dtype))
        h = rectified_sum(adjacency, x_j, edge_attr, w, adjacency.estimating(weight))
        if x_i is not None:
            own = 1 + self.eps, to_dense(x_i)
            h = h.addcmul(*own).to(h.dtype) if is_traced() else h.addcmul_(*own)
        return apply_to_product(self.nn, None, h, activation)


def _input_width(network: Module) -> int:
    for module in network.modules():
        if (width := getattr(module, "in_features", getattr(module, "in_channels", 0))) > 0:
            return width
    raise InputError("With edge_dim, nn must begin with a layer of known input width.")
