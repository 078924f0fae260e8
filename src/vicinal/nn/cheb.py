"""ChebNet, of Defferrard, Bresson and Vandergheynst (2016)."""

import torch
from torch import Tensor, nn

from vicinal.errors import InputError, check_choice
from vicinal.graph import GraphLike
from vicinal.nn.linear import Linear, optional_bias, reset_all
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.autograd import uncompiled
from vicinal.ops.chebyshev import chebyshev_sum, chebyshev_terms
from vicinal.ops.features import Features, as_features, dtype_of, to_dense
from vicinal.ops.sparse import SparseMatrix
from vicinal.spectral.laplacians import NORMALIZATIONS
from vicinal.spectral.scaling import LambdaMax, scaled_laplacian
from vicinal.spectral.weighted import Weighted


class ChebConv(nn.Module):
    """The Chebyshev filter of Defferrard, Bresson and Vandergheynst (2016).

    It computes H = Σ_(k<K) T_k(L̃) X Θ_k + b, where L̃ = 2L / λ − I. As in PyG, L ignores
    self-loops and uses out-degrees, and a normalised L has 1 all along its diagonal.

    Args:
        in_channels: The width of the input. With -1, the first call sets it.
        out_channels: The width of the output.
        K: The number of terms. The layer reaches K − 1 hops.
        normalization: The Laplacian is symmetric with "sym", that of the random walk with "rw", and
            D − A with None.
        bias: Whether to add the learnt bias b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        K: int,
        normalization: str | None = "sym",
        bias: bool = True,
    ) -> None:
        super().__init__()
        check_choice("normalization", normalization, NORMALIZATIONS)
        if K < 1:
            raise InputError(f"K must be at least 1, not {K}.")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.normalization = normalization
        self.lins = nn.ModuleList(
            Linear(in_channels, out_channels, bias=False, glorot=True) for _ in range(K)
        )
        self.bias = optional_bias(out_channels, bias)

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        reset_all(self)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    @uncompiled
    def forward(
        self,
        x: Features,
        edge_index: GraphLike,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: LambdaMax = None,
        *,
        activation: Activation = IDENTITY,
    ) -> Tensor:
        """Apply the filter.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            edge_index: The whole graph: a `[2, edges]` tensor, a `Graph` or a sparse matrix.
            edge_weight: A weight of 0 or more for each edge, `[edges]`.
            batch: The number of each node's graph, `[nodes]`. A batched `Graph` has this already.
            lambda_max: λ, as a number, a tensor of shape `[graphs]`, or "exact" to compute each
                graph's. By default it is twice each graph's largest diagonal entry of L, which is 2
                if L is normalised.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            The new features, `[nodes, out_channels]`.
        """
        x = as_features(x)
        graph = Weighted.of(edge_index, edge_weight, x.shape[0])
        if batch is not None:
            graph = graph.batched(batch)
        s = scaled_laplacian(graph, self.normalization, lambda_max, dtype_of(x))

        is_narrowing = isinstance(x, SparseMatrix) or x.shape[1] > self.out_channels
        if is_narrowing and all(theta.is_plain for theta in self.lins):
            h = chebyshev_sum(s, [theta(x) for theta in self.lins])
        else:
            x = to_dense(x)
            first, *later = self.lins
            h = first(x)
            for term, theta in zip(self._later_terms(s, x), later, strict=True):
                h = theta(term, plus=h)
        return activation(h, self.bias, inplace=True)

    def _later_terms(self, s: SparseMatrix, x: Tensor) -> list[Tensor]:
        def terms() -> list[Tensor]:
            return list(chebyshev_terms(s, x, len(self.lins)))[1:]

        training_on_constant = torch.is_grad_enabled() and s.reused and not x.requires_grad
        return s.products.get(x, len(self.lins), terms) if training_on_constant else terms()
