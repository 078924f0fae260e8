"""Features for nodes that have none, from the graph alone."""

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.graph import Adjacency
from vicinal.ops import aggregate
from vicinal.ops.operators import gcn_matrix
from vicinal.store.records import StructureRecord

_POSITION_CHANNELS = 128
_DIFFUSION_STEPS = (3, 16)


@dataclass(frozen=True)
class Structure:
    """Gives standardised degree profiles, and perhaps positions."""

    centre: list[float]
    scale: list[float]
    has_positions: bool

    @classmethod
    def fit(cls, adjacency: Adjacency, rows: Array, has_positions: bool) -> "Structure":
        profile = degree_profile(adjacency)[rows]
        scale = profile.std(0, correction=0).clamp(min=0.1)
        return cls(profile.mean(0).tolist(), scale.tolist(), has_positions)

    def encode(self, adjacency: Adjacency, keys: pl.Series) -> Tensor:
        x = (degree_profile(adjacency) - torch.tensor(self.centre)) / torch.tensor(self.scale)
        return torch.cat([x / 8, positions(adjacency, keys)], 1) if self.has_positions else x

    def state(self) -> StructureRecord:
        return {"centre": self.centre, "scale": self.scale, "has_positions": self.has_positions}

    @classmethod
    def load(cls, record: StructureRecord) -> "Structure":
        return cls(record["centre"], record["scale"], record["has_positions"])


def degree_profile(adjacency: Adjacency) -> Tensor:
    """Describe a node's role by its log degrees, and by their spread among its neighbours."""
    degrees = torch.stack([adjacency.in_degree, adjacency.out_degree], dim=1).float().log1p()
    own = degrees.mean(1, keepdim=True)
    least, most = (aggregate(own, adjacency, name) for name in ("min", "max"))
    # Asking for the mean would make a weight for each arc, which a large graph has no room for.
    sums = aggregate(torch.cat([own, own**2], 1).double(), adjacency)
    mean, square = (sums / adjacency.in_degree.clamp(min=1)[:, None]).split(1, dim=1)
    spread = (square - mean**2).clamp(min=0).sqrt().float()
    return torch.cat([degrees, mean.float(), least, most, spread], dim=1)


def positions(adjacency: Adjacency, keys: pl.Series) -> Tensor:
    """Describe where a node is by random signs, diffused over the graph so that near nodes agree.

    The signs are a function of a node's id, so they are the same in any file that holds it.
    """
    a = gcn_matrix(adjacency, None, torch.float32, 1.0)
    x = _random_signs(keys)
    scales = []
    for step in range(1, max(_DIFFUSION_STEPS) + 1):
        x = a @ x
        if step in _DIFFUSION_STEPS:
            scales.append(torch.nn.functional.normalize(x))
    return torch.cat(scales, dim=1)


def _random_signs(keys: pl.Series) -> Tensor:
    seeds = np.array([zlib.crc32(key.encode()) for key in keys], np.uint64)
    words = np.arange(1, _POSITION_CHANNELS // 64 + 1, dtype=np.uint64)
    bits = seeds[:, None] + words * np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
    for shift, multiplier in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return torch.from_numpy(np.unpackbits(bits.astype("<u8").view(np.uint8), axis=1)) * 2.0 - 1
