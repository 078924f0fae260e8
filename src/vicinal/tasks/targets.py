"""Between labels and a network's outputs: loss, predictions and scores."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from vicinal.errors import InputError
from vicinal.tasks.labels import Label
from vicinal.tasks.metrics import Array, Scores, class_scores, mean_scores, number_scores

_BLANK_CLASS = -1
_LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class Target:
    """Classes take a logit each. A number takes one output, in standard deviations."""

    column: str
    classes: list[Any] | None
    centre: float = 0.0
    scale: float = 1.0

    @property
    def width(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    def estimate(self, outputs: Tensor) -> Array:
        """[rows, classes] probabilities, or [rows] numbers in the label's units."""
        outputs = outputs.detach().cpu().double()
        if not bool(outputs.isfinite().all()):
            raise InputError(
                "The network's outputs overflowed. Check for extreme weights or features."
            )
        if self.classes is None:
            return outputs[:, 0].numpy() * self.scale + self.centre
        return outputs.softmax(1).numpy()


@dataclass(frozen=True)
class Targets:
    """Side by side in one output. `truth` is [rows, targets], as in `Label.values`."""

    each: list[Target]

    @classmethod
    def fit(cls, labels: list[Label], rows: Array) -> "Targets":
        def target(label: Label) -> Target:
            known = label.values[rows][~np.isnan(label.values[rows])]
            if len(known) == 0:
                raise InputError(f"No training row has a label in {label.column!r}.")
            if label.classes is not None:
                return Target(label.column, label.classes)
            return Target(label.column, None, float(known.mean()), float(known.std()) or 1.0)

        return cls([target(label) for label in labels])

    def to_data(self) -> list[dict[str, Any]]:
        return [asdict(target) for target in self.each]

    @classmethod
    def from_data(cls, data: list[dict[str, Any]]) -> "Targets":
        return cls([Target(**fields) for fields in data])

    @property
    def width(self) -> int:
        return sum(target.width for target in self.each)

    @property
    def is_class(self) -> Tensor:
        return torch.tensor([t.classes is not None for t in self.each for _ in range(t.width)])

    def standardised(self, truth: Array) -> Tensor:
        centre, scale = np.array([(each.centre, each.scale) for each in self.each]).T
        return torch.from_numpy((truth - centre) / scale).float()

    def loss(self, outputs: Tensor, standardised: Tensor) -> Tensor:
        """Cross-entropy or squared error, as a mean over the labels that are known."""
        total, first, start = outputs.new_zeros(()), 0, 0
        for width, run in groupby(target.width for target in self.each):
            number = len(list(run))
            part = (
                outputs if number == len(self.each) else outputs[:, start : start + number * width]
            )
            y = standardised[:, first : first + number].flatten()
            if width == 1:
                total = total + ((part.flatten() - y.nan_to_num()) * ~y.isnan()).square().sum()
            else:
                y = y.nan_to_num(_BLANK_CLASS).long()
                logits = part.reshape(-1, width)
                total = total + cross_entropy(logits, y, ignore_index=_BLANK_CLASS, reduction="sum")
            first, start = first + number, start + number * width
        return total / (~standardised.isnan()).sum().clamp(min=1)

    def encoded(self, truth: Array) -> Tensor:
        """[rows, width]: numbers standardised and classes one-hot, with NaN for blanks."""
        columns = zip(self.each, self.standardised(truth).split(1, dim=1), strict=True)
        return torch.cat(
            [y if t.classes is None else 0 * y + (y == torch.arange(t.width)) for t, y in columns],
            1,
        )

    def outputs_for(self, encoded: Tensor) -> Tensor:
        """The outputs that stand for estimates of `encoded`."""
        return torch.where(
            self.is_class.to(encoded.device), encoded.clamp(min=_LEAST_SHARE).log(), encoded
        )

    def constant_outputs(self, truth: Array) -> Tensor:
        """The outputs that give the mean, or the class frequencies, of `truth`."""

        def outputs(target: Target, values: Array) -> Array:
            if target.classes is None:
                return np.array([(np.nanmean(values) - target.centre) / target.scale])
            return np.log(
                np.bincount(values[~np.isnan(values)].astype(int), None, target.width) + 0.5
            )

        return torch.from_numpy(np.concatenate(list(map(outputs, self.each, truth.T))))

    def _estimates(self, outputs: Tensor) -> Iterator[tuple[Target, Array]]:
        parts = outputs.split([target.width for target in self.each], dim=1)
        return (
            (target, target.estimate(part)) for target, part in zip(self.each, parts, strict=True)
        )

    def columns(self, outputs: Tensor) -> list[pl.Series]:
        """Predictions, then probabilities. With several targets, each name includes the label's."""
        predictions, probabilities = [], []
        for target, estimate in self._estimates(outputs):
            tag = f"_{target.column}" if len(self.each) > 1 else ""
            if target.classes is None:
                predictions.append(pl.Series(f"prediction{tag}", estimate))
                continue
            predictions.append(
                pl.Series(f"prediction{tag}", target.classes).gather(estimate.argmax(1))
            )
            for name, column in zip(target.classes, estimate.T, strict=True):
                probabilities.append(pl.Series(f"probability{tag}_{name}", column, pl.Float32))
        return predictions + probabilities

    def scores(self, outputs: Tensor, truth: Array) -> Scores:
        """With several targets: the means, and each one's own under "targets"."""
        scores = {}
        for (target, estimate), values in zip(self._estimates(outputs), truth.T, strict=True):
            known = ~np.isnan(values)
            if known.any() and target.classes is None:
                scores[target.column] = number_scores(values[known], estimate[known])
            elif known.any():
                scores[target.column] = class_scores(values[known].astype(int), estimate[known])
        means = mean_scores(list(scores.values()))
        return means | {"targets": scores} if len(self.each) > 1 and scores else means
