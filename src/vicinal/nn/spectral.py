"""The spectral convolution of Bruna et al. (2014)."""

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph import GraphLike
from vicinal.graph.tracing import refuse_tracing
from vicinal.nn.linear import glorot_, optional_bias
from vicinal.ops.activation import IDENTITY, Activation
from vicinal.ops.autograd import uncompiled
from vicinal.ops.features import Features, as_features, to_dense
from vicinal.spectral.fourier import FourierBasis, require_same_graph

_MAX_WEIGHTS = 1 << 28


class SpectralConv(nn.Module):
    """The spectral convolution of Bruna et al. (2014).

    Output channel r is U (W_r ⊙ UᵀX) 1 + b_r, so there is a gain for each frequency and each pair
    of channels.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        basis: The eigenvectors U. They are part of the state dict, and the layer refuses any graph
            but theirs.
        knots: Learn only this many gains, evenly spaced in frequency number, and interpolate
            between them. That is the paper's smooth form, but linear where it uses cubic splines.
        bias: Whether to add the learnt bias b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        basis: FourierBasis,
        *,
        knots: int | None = None,
        bias: bool = True,
    ) -> None:
        super().__init__()
        frequencies = len(basis.eigenvalues)
        shape = frequencies if knots is None else min(knots, frequencies), in_channels, out_channels
        if min(shape) < 1 or shape[0] * in_channels * out_channels > _MAX_WEIGHTS:
            raise InputError(
                f"A spectral layer cannot have {' × '.join(map(str, shape))} weights. Each number "
                f"must be at least 1, and their product at most {_MAX_WEIGHTS:,}."
            )
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.basis = basis
        self.weight = nn.Parameter(torch.empty(shape))
        self.bias = optional_bias(out_channels, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw equal gains for all frequencies, so that the layer starts as a projection."""
        glorot_(self.weight)
        with torch.no_grad():
            self.weight[1:] = self.weight[0]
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
        """Apply the filters.

        Args:
            x: The node features, `[nodes, in_channels]`, dense or sparse.
            edge_index: The graph that `basis` came from.
            edge_weight: The weights that `basis` came from, `[edges]`.
            activation: The ReLU and dropout to apply to the output, which is faster than applying
                them afterwards.

        Returns:
            The new features, `[nodes, out_channels]`.
        """
        refuse_tracing("SpectralConv")
        x = to_dense(as_features(x))
        require_same_graph(self.basis, edge_index, edge_weight, len(x))
        if x.shape[1] != self.in_channels:
            raise InputError(f"The layer takes {self.in_channels} channels, but got {x.shape[1]}.")
        spectrum = self.basis.transform(x).to(x)
        w = self.weight
        if len(w) == len(spectrum):
            spectrum = torch.einsum("fi,fio->fo", spectrum, w)
        else:
            at_knots = torch.einsum("fi,kio->fko", spectrum, w)
            spectrum = torch.einsum("fk,fko->fo", _interpolation(w, len(spectrum)), at_knots)
        return activation(self.basis.inverse(spectrum).to(x), self.bias)


def _interpolation(weight: Tensor, frequencies: int) -> Tensor:
    knots = torch.arange(len(weight)).to(weight)
    places = torch.arange(frequencies).to(knots) * knots[-1] / (frequencies - 1)
    return (1 - (places[:, None] - knots).abs()).clamp(min=0)
