"""label ≈ mean + source's bias + target's bias, with each bias shrunk towards 0."""

from typing import NamedTuple

import torch
from torch import Tensor

from vicinal.graph import Adjacency
from vicinal.ops import aggregate
from vicinal.ops.operators import gather

_SWEEPS = 6


class Biases(NamedTuple):
    mean: Tensor
    source: Tensor
    target: Tensor

    @classmethod
    def fit(
        cls, to_sources: Adjacency, to_targets: Adjacency, y: Tensor, shrinkage: float, tied: bool
    ) -> "Biases":
        """By alternating least squares. `y` has a row for each arc, with NaN for blanks."""
        is_known, y = (~y.isnan()).to(y), y.nan_to_num()
        mean = y.sum(0) / is_known.sum(0).clamp(min=1)
        sides = to_targets, to_sources
        counts = [aggregate(is_known, arcs.incidence) + shrinkage for arcs in sides]
        found = [torch.zeros_like(count) for count in counts]
        for side in [0, 1] * _SWEEPS:
            rest = y - mean - gather(found[1 - side], sides[side], "source")
            found[side] = aggregate(rest * is_known, sides[side].incidence) / counts[side]
        target, source = [(found[0] + found[1]) / 2] * 2 if tied else found
        return cls(mean, source, target)

    def __call__(self, pairs: Adjacency) -> Tensor:
        own = gather(self.source, pairs, "source") + gather(self.target, pairs, "destination")
        return self.mean + own
