"""Graph signals: Laplacians, the Fourier transform, filters and walks. Nothing here is learnt."""

from vicinal.spectral.filters import chebyshev_filter
from vicinal.spectral.fourier import FourierBasis
from vicinal.spectral.laplacians import laplacian, normalized_adjacency
from vicinal.spectral.walks import closed_walks, pagerank

__all__ = [
    "FourierBasis",
    "chebyshev_filter",
    "closed_walks",
    "laplacian",
    "normalized_adjacency",
    "pagerank",
]
