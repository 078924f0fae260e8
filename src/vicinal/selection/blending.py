"""Weights for an ensemble, and calibration, from validation rows alone."""

from collections import Counter
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.metrics import RARE
from vicinal.data.targets import TEMPERATURES, Target, Targets
from vicinal.tasks.supervision import Supervision

Weights = dict[str, float]

_PICKS = 10
_NEAR = 1.05  # to the best loss, so that the difference may well be noise
_FEWEST_RARE_ROWS = 3
_RANKS_SPENT = 2  # the validation rows chose the model too, so their errors are a little small


def temperatures(supervision: Supervision, outputs: Tensor) -> Tensor:
    """For each target, the best on validation. A prior keeps it near 1 where rows are few."""
    rows, targets = supervision.split.validation, supervision.targets
    if len(rows) == 0:
        return torch.ones(len(targets.each))
    losses = targets.tempered_losses(outputs[rows], supervision.standardised[rows])
    return TEMPERATURES[(losses + TEMPERATURES.log().square()[:, None]).argmin(0)]


def cooling(supervision: Supervision, outputs: Tensor) -> Tensor:
    """The factor for each output that calibrates it."""
    widths = torch.tensor([target.width for target in supervision.targets.each])
    return 1 / temperatures(supervision, outputs).repeat_interleave(widths)


def row_losses(supervision: Supervision, outputs: Tensor) -> Tensor:
    """`outputs` are those of the validation rows."""
    y = supervision.standardised[supervision.split.validation]
    return supervision.targets.losses(outputs, y).sum(1) * len(y) / (~y.isnan()).sum()


def blend(supervision: Supervision, outputs: dict[str, Tensor]) -> Weights:
    """Greedy selection with replacement (Caruana et al., 2004), from the best few.

    `outputs` are calibrated, and those of the validation rows.
    """

    def loss(total: Tensor, picks: int) -> float:
        return float(row_losses(supervision, total / picks).mean())

    alone = {name: loss(each, 1) for name, each in outputs.items()}
    ranked = sorted(alone, key=alone.__getitem__)
    picks = [name for name in ranked[:3] if alone[name] <= _NEAR * alone[ranked[0]]]
    total = mixed(dict.fromkeys(picks, 1.0), outputs)
    while len(picks) < _PICKS:
        picks.append(min(ranked, key=lambda name: loss(total + outputs[name], len(picks) + 1)))
        total = total + outputs[picks[-1]]
    return {name: times / _PICKS for name, times in Counter(picks).most_common()}


def mixed(weights: Weights, outputs: dict[str, Tensor]) -> Tensor:
    return torch.stack([weight * outputs[name] for name, weight in weights.items()]).sum(0)


def clearly_beats(supervision: Supervision, ours: Tensor, theirs: Tensor) -> bool:
    """By more than the standard error of the validation rows' differences."""
    gains = row_losses(supervision, theirs) - row_losses(supervision, ours)
    return bool(gains.mean() > gains.std(correction=0) / len(gains) ** 0.5)


def calibrated(supervision: Supervision, outputs: Tensor, coverage: float) -> Targets:
    """With temperatures, thresholds for rare classes, and split-conformal radii."""
    rows, each = supervision.split.validation, []
    heats, parts = (
        temperatures(supervision, outputs).tolist(),
        supervision.targets.split(outputs[rows]),
    )
    for (target, part), heat, y in zip(parts, heats, supervision.truth[rows].T, strict=True):
        target, is_known = replace(target, temperature=heat), ~np.isnan(y)
        estimate, y = target.estimate(part)[is_known], y[is_known]
        rank, radius = int(np.ceil((len(y) + 1) * coverage - 1e-9)), None
        if 0 < rank <= len(y):
            rank = min(rank + _RANKS_SPENT, len(y))
            # The slack is for the last digits, which differ between machines.
            radius = float(np.sort(target.errors(estimate, y))[rank - 1]) * (1 + 1e-6)
            radius = max(radius, 1 - coverage) if target.classes else radius
        each.append(replace(target, radius=radius, threshold=_threshold(target, estimate, y)))
    return Targets(each)


def _threshold(target: Target, estimate: Array, y: Array) -> float:
    """If one of two classes is rare, the one that gives it the best F1."""
    rare = int(2 * y.sum() < len(y))
    if target.width != 2 or not _FEWEST_RARE_ROWS <= (y == rare).sum() < RARE * len(y):
        return 0.5
    levels, level = np.unique(-estimate[:, rare], return_inverse=True)
    found, called = np.bincount(level, y == rare).cumsum(), np.bincount(level).cumsum()
    best = (found / (called + found[-1])).argmax()
    if best == len(levels) - 1:  # it would call every row rare
        return 0.5
    cut = float(-levels[best : best + 2].mean())
    return cut if rare else 1 - cut
