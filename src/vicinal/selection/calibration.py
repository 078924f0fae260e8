"""Fits temperatures, thresholds and conformal bounds, from validation rows alone."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.metrics import RARE
from vicinal.data.targets import TEMPERATURES, Target, Targets

_FEWEST_RARE_ROWS = 3
_EXTRA_RANKS = 2  # The validation rows chose the model too, so their errors are a little small.


def temperatures(targets: Targets, outputs: Tensor, truth: Array) -> Tensor:
    """Return the best for each target. A prior keeps it near 1 where rows are few."""
    if len(truth) == 0:
        return torch.ones(len(targets.each))
    losses = targets.tempered_losses(outputs, targets.standardised(truth))
    return TEMPERATURES[(losses + TEMPERATURES.log().square()[:, None]).argmin(0)]


def inverse_temperatures(targets: Targets, outputs: Tensor, truth: Array) -> Tensor:
    """Return the factor for each output that calibrates it."""
    widths = torch.tensor([target.width for target in targets.each])
    return 1 / temperatures(targets, outputs, truth).repeat_interleave(widths)


def calibrated(targets: Targets, outputs: Tensor, truth: Array, coverage: float) -> Targets:
    each = []
    for (target, part), temperature, y in zip(
        targets.split(outputs), temperatures(targets, outputs, truth).tolist(), truth.T, strict=True
    ):
        target = replace(target, temperature=temperature)
        is_known = ~np.isnan(y)
        estimate = target.estimate(part)[is_known]
        radius = _conformal_radius(target, estimate, y[is_known], coverage)
        threshold = _threshold(target, estimate, y[is_known])
        each.append(replace(target, radius=radius, threshold=threshold))
    return Targets(each)


def _conformal_radius(target: Target, estimate: Array, y: Array, coverage: float) -> float | None:
    rank = int(np.ceil((len(y) + 1) * coverage - 1e-9))
    if not 0 < rank <= len(y):
        return None
    errors = np.sort(target.errors(estimate, y))
    # The slack is for the last digits, which differ between machines.
    radius = float(errors[min(rank + _EXTRA_RANKS, len(y)) - 1]) * (1 + 1e-6)
    # A class that is at least as probable as the coverage is always in the set.
    return max(radius, 1 - coverage) if target.classes else radius


def _threshold(target: Target, estimate: Array, y: Array) -> float:
    """If one of two classes is rare, return the threshold that gives it the best F1."""
    rare = int(2 * y.sum() < len(y))
    if target.width != 2 or not _FEWEST_RARE_ROWS <= (y == rare).sum() < RARE * len(y):
        return 0.5
    levels, level = np.unique(-estimate[:, rare], return_inverse=True)
    found = np.bincount(level, y == rare).cumsum()
    flagged = np.bincount(level).cumsum()
    best = (found / (flagged + found[-1])).argmax()
    if best == len(levels) - 1:  # That would flag every row.
        return 0.5
    cut = float(-levels[best : best + 2].mean())
    return cut if rare else 1 - cut
