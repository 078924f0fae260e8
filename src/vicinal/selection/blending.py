"""Chooses the weights of an ensemble, from validation rows alone."""

from collections import Counter
from typing import TypeAlias

import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.targets import Targets

Weights: TypeAlias = dict[str, float]

_PICKS = 10
_FIRST_PICKS = 3
_NEAR = 1.05  # A loss within this factor of the best may differ from it only by noise.


class Blender:
    """It is given each candidate's calibrated outputs for the validation rows."""

    def __init__(self, targets: Targets, truth: Array, outputs: dict[str, Tensor]) -> None:
        self._targets = targets
        self._y = targets.standardised(truth)
        self._outputs = outputs

    def loss(self, name: str) -> float:
        return float(self._row_losses(self._outputs[name]).mean()) if len(self._y) else 0.0

    def blend(self, names: list[str]) -> Weights:
        """Select greedily with replacement (Caruana et al., 2004), starting from the best few."""
        losses = {name: self.loss(name) for name in names}
        ranked = sorted(losses, key=losses.__getitem__)
        picks = [
            name for name in ranked[:_FIRST_PICKS] if losses[name] <= _NEAR * losses[ranked[0]]
        ]
        total = self._mixed(dict.fromkeys(picks, 1.0))

        def loss_with(name: str) -> float:
            return float(self._row_losses((total + self._outputs[name]) / (len(picks) + 1)).mean())

        while len(picks) < _PICKS:
            picks.append(min(ranked, key=loss_with))
            total = total + self._outputs[picks[-1]]
        return {name: times / _PICKS for name, times in Counter(picks).most_common()}

    def clearly_beats(self, ours: Weights, theirs: Weights) -> bool:
        """Say whether one blend gains on another by more than the gain's standard error."""
        gains = self._row_losses(self._mixed(theirs)) - self._row_losses(self._mixed(ours))
        return bool(gains.mean() > gains.std(correction=0) / len(gains) ** 0.5)

    def _mixed(self, weights: Weights) -> Tensor:
        return torch.stack([weight * self._outputs[name] for name, weight in weights.items()]).sum(
            0
        )

    def _row_losses(self, outputs: Tensor) -> Tensor:
        """Scale each row's loss so that their mean is the mean over the known labels."""
        y = self._y
        return self._targets.losses(outputs, y).sum(1) * len(y) / (~y.isnan()).sum()
