"""Chooses the weights of an ensemble, from validation rows alone."""

from collections import Counter
from typing import TypeAlias

import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.targets import Targets

Weights: TypeAlias = dict[str, float]

_MOST_CELLS = 1 << 20  # Of more outputs than this, evenly spaced rows are taken.
_PICKS = 10
_FIRST_PICKS = 6


class Blender:
    """It is given each candidate's calibrated outputs for the validation rows.

    Its loss is the error by the user's metric, if there is one.
    """

    def __init__(self, targets: Targets, truth: Array, outputs: dict[str, Tensor]) -> None:
        rows = slice(None, None, len(truth) * targets.width // _MOST_CELLS + 1)
        self._targets = targets
        self._truth = truth[rows]
        self._outputs = {name: each[rows].contiguous() for name, each in outputs.items()}
        self._losses = {name: self._loss_of(each) for name, each in self._outputs.items()}

    def loss(self, name: str) -> float:
        return self._losses[name]

    def blend_loss(self, weights: Weights) -> float:
        return self._loss_of(self._mixed(weights))

    def blend(self, names: list[str]) -> Weights:
        """Select greedily with replacement (Caruana et al., 2004), from the near-best on."""
        ranked = sorted(names, key=self.loss)
        best = {ranked[0]: 1.0}
        # Where rows cannot tell models apart, their mean is safer than any choice among them.
        picks = [n for n in ranked[:_FIRST_PICKS] if not self.clearly_beats(best, {n: 1.0})]
        total = self._mixed(dict.fromkeys(picks, 1.0))

        def loss_with(name: str) -> float:
            return self._loss_of((total + self._outputs[name]) / (len(picks) + 1))

        while len(picks) < _PICKS:
            picks.append(min(ranked, key=loss_with))
            total = total + self._outputs[picks[-1]]
        return {name: times / _PICKS for name, times in Counter(picks).most_common()}

    def clearly_beats(self, ours: Weights, theirs: Weights) -> bool:
        """Say whether one blend gains on another by more than the gain's standard error."""
        if self.blend_loss(ours) >= self.blend_loss(theirs):
            return False
        gains = self._row_losses(self._mixed(theirs)) - self._row_losses(self._mixed(ours))
        return bool(gains.mean() > gains.std(correction=0) / len(gains) ** 0.5)

    def _mixed(self, weights: Weights) -> Tensor:
        return torch.stack([weight * self._outputs[name] for name, weight in weights.items()]).sum(
            0
        )

    def _loss_of(self, outputs: Tensor) -> float:
        if len(self._truth) == 0:
            return 0.0
        return self._targets.validation_loss(outputs, self._truth, is_tempered=False)

    def _row_losses(self, outputs: Tensor) -> Tensor:
        """Scale each row's loss so that their mean is the mean over the known labels."""
        y = self._targets.standardised(self._truth)
        return self._targets.losses(outputs, y).sum(1) * len(y) / (~y.isnan()).sum()
