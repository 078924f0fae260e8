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
    """Output channel r is U (W_r ⊙ UᵀX) 1 + b_r: a gain for each frequency and pair of channels.

    With `knots`, gains are interpolated between that many learnt ones, evenly spaced in frequency
    number. That is the paper's smooth form, but linear where it uses cubic splines. The layer is
    tied to `basis`, which is part of its state dict, and refuses any other graph.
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
        """Equal gains at all frequencies, so that the layer starts as a projection."""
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
