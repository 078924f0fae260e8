"""The graph convolution of Kipf and Welling (2017)."""

from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.graph import GraphLike, resolve
from vicinal.nn.linear import Linear, optional_bias
from vicinal.nn.residual import activated_sum
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import Features, as_features, dtype_of
from vicinal.ops.operators import gcn_matrix, sum_matrix

# The powers of 1 / D̃ on the left and the right.
_FORMS = {"symmetric": (0.5, 0.5), "mean": (1.0, 0.0), "sum": (0.0, 0.0)}


class GCNConv(nn.Module):
    """The graph convolution of Kipf and Welling (2017).

    It computes H = D̃^-½ Ã D̃^-½ X Wᵀ + b, where Ã = A + I and D̃ holds its weighted in-degrees. A
    node that has a self-loop keeps it, and gets no second one.

    Args:
        in_channels: The width of the input. With -1, the first call sets it.
        out_channels: The width of the output.
        improved: Whether new self-loops weigh 2 instead of 1.
        cached: This has no effect, since each graph caches its own matrix.
        add_self_loops: Whether to add self-loops. By default, it follows `normalize`.
        normalize: If False, the layer computes H = A X Wᵀ + b.
        bias: Whether to add the learnt bias b.
        form: "symmetric" is the equation above, "mean" uses D̃⁻¹Ã, and "sum" uses Ã.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
        *,
        form: str = "symmetric",
    ) -> None:
        super().__init__()
        check_choice("form of GCN", form, _FORMS)
        if (add_self_loops or form != "symmetric") and not normalize:
            raise InputError("GCNConv takes add_self_loops and form only with normalize=True.")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.normalize = normalize
        self.form = form
        self._loop_weight = None if add_self_loops is False else 2.0 if improved else 1.0
        self.lin = Linear(in_channels, out_channels, bias=False, glorot=True)
        self.bias = optional_bias(out_channels, bias)

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        self.lin.reset_parameters()
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    @uncompiled
    def forward(
        self,
        x: Features,
        edge_index: GraphLike,
        edge_weight: Tensor | None = None,
        *,
        activation: Activation = IDENTITY,
    ) -> Tensor:
        """Apply the convolution.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            edge_index: The graph: a `[2, edges]` tensor, a `Graph`, a sparse matrix or a `Block`.
            edge_weight: A weight for each edge, `[edges]`.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            The new features, `[nodes, out_channels]`, with a row for each destination.
        """
        x = as_features(x)
        adjacency, weight = resolve(edge_index, x.shape[0], None, edge_weight)
        if self.normalize:
            a = gcn_matrix(adjacency, weight, dtype_of(x), self._loop_weight, _FORMS[self.form])
        else:
            a = sum_matrix(adjacency, weight, dtype_of(x))
        return activated_sum([self.lin.term(x, a)], self.bias, activation)
