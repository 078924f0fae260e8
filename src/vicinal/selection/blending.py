"""Chooses the weights of an ensemble, from validation rows alone."""

from collections import Counter
from typing import NamedTuple, Protocol, TypeAlias

import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.targets import Targets
from vicinal.estimators.link_validation import LinkValidation
from vicinal.estimators.ranking import link_logits

Weights: TypeAlias = dict[str, float]

_MOST_CELLS = 1 << 20  # Of more outputs than this, evenly spaced rows are taken.
_PICKS = 10
_FIRST_PICKS = 6


class BlendLoss(Protocol):
    def __call__(self, outputs: Tensor) -> float:
        """Return the loss of a weighted sum of the candidates' outputs."""

    def by_row(self, outputs: Tensor) -> Tensor:
        """Return independent parts of that loss, which give it a standard error."""


class _LabelLoss(NamedTuple):
    """It is the error by the user's metric, if there is one."""

    targets: Targets
    truth: Array
    units: Array | None = None  # Rows with equal numbers here are alike, and count as one part.

    def __call__(self, outputs: Tensor) -> float:
        if len(self.truth) == 0:
            return 0.0
        return self.targets.validation_loss(outputs, self.truth, is_tempered=False)

    def by_row(self, outputs: Tensor) -> Tensor:
        """Scale each row's loss so that their mean is the mean over the known labels."""
        y = self.targets.nearest_standardised(outputs, self.truth)
        losses = self.targets.losses(outputs, y).sum(1) / (~y.isnan()).sum()
        if self.units is None:
            return len(y) * losses
        units, unit_of_row = torch.tensor(self.units).unique(return_inverse=True)
        return len(units) * losses.new_zeros(len(units)).index_add(0, unit_of_row, losses)


class _RankingLoss(NamedTuple):
    validation: LinkValidation

    def __call__(self, outputs: Tensor) -> float:
        return self.validation.error(link_logits(outputs))

    def by_row(self, outputs: Tensor) -> Tensor:
        return torch.from_numpy(self.validation.errors_by_unit(link_logits(outputs)))


class Blender:
    """It is given each candidate's calibrated outputs for the validation rows."""

    def __init__(self, loss: BlendLoss, outputs: dict[str, Tensor]) -> None:
        self._loss_of = loss
        self._outputs = outputs
        self._losses = {name: loss(each) for name, each in outputs.items()}

    @classmethod
    def of_labels(
        cls, targets: Targets, truth: Array, outputs: dict[str, Tensor], units: Array | None = None
    ) -> "Blender":
        rows = slice(None, None, len(truth) * targets.width // _MOST_CELLS + 1)
        sampled = {name: each[rows].contiguous() for name, each in outputs.items()}
        return cls(
            _LabelLoss(targets, truth[rows], None if units is None else units[rows]), sampled
        )

    @classmethod
    def of_rankings(cls, validation: LinkValidation, outputs: dict[str, Tensor]) -> "Blender":
        """The outputs are those for the validation's `examples`."""
        return cls(_RankingLoss(validation), outputs)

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
        by_row = self._loss_of.by_row
        gains = by_row(self._mixed(theirs)) - by_row(self._mixed(ours))
        return bool(gains.mean() > gains.std(correction=0) / len(gains) ** 0.5)

    def _mixed(self, weights: Weights) -> Tensor:
        terms = [weight * self._outputs[name] for name, weight in weights.items()]
        return torch.stack(terms).sum(0)
