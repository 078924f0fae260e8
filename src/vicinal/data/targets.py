"""Connects all the labels to a model's outputs, through losses, predictions and scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from vicinal.arrays import Array
from vicinal.data.bounds import sides_of
from vicinal.data.criteria import CRITERIA
from vicinal.data.labels import Label, values_of
from vicinal.data.metrics import Scores, mean_scores
from vicinal.data.table import Table
from vicinal.data.target import Predicted, Target
from vicinal.errors import InputError
from vicinal.kernels.precision import wide
from vicinal.notes import Notes
from vicinal.store.records import TargetRecord

_BLANK_CLASS = -1
_LEAST_SHARE = 1e-3
_CELLS_AT_ONCE = 1 << 20
_CELLS_TO_TEMPER = 1 << 16  # A temperature is one number, so a sample of this size settles it.
_FEWEST_TO_TEMPER = 200
_TIE_BREAK = 1e-3
TEMPERATURES = 2 ** torch.linspace(-3, 3, 25)


class Outputs(NamedTuple):
    """What an ensemble gives for some rows."""

    mean: Tensor  # [rows, width]
    spread: Tensor  # [rows, targets]: the members' standard deviation, or 0 for classes.
    # If the task measures it, this is how unlike the training rows each row is. From 1 up, a row is
    # outside the model's domain.
    novelty: Array | None = None

    def take(self, rows: Array | slice) -> "Outputs":
        novelty = None if self.novelty is None else self.novelty[rows]
        return Outputs(self.mean[rows], self.spread[rows], novelty)


@dataclass(frozen=True)
class Targets:
    """All the labels, side by side in one output. `truth` has a column of values for each."""

    each: list[Target]
    metric: str | None = None  # The user asked for this to be optimised.

    @classmethod
    def fit(cls, labels: list[Label], rows: Array) -> "Targets":
        def target(label: Label) -> Target:
            known = label.values[rows][~np.isnan(label.values[rows])]
            if len(known) == 0:
                raise InputError(f"No training row has a label in {label.column!r}.")
            if label.classes is not None:
                return Target(label.column, label.classes, item_of=label.item_of)
            centre, scale = float(known.mean()), float(known.std()) or 1.0
            return Target(label.column, None, centre, scale, has_bounds=label.has_bounds)

        return cls([target(label) for label in labels])

    def state(self) -> list[TargetRecord]:
        return [target.state() for target in self.each]

    @classmethod
    def load(cls, records: list[TargetRecord]) -> "Targets":
        return cls(list(map(Target.load, records)))

    def as_labels(self, truth: Array) -> list[Label]:
        return [target.as_label(y) for target, y in zip(self.each, truth.T, strict=True)]

    def read(self, table: Table, notes: Notes) -> Array:
        """Read whatever labels a table has for these targets, as `truth`."""
        labels = (target.as_label(np.empty(0)) for target in self.each)
        return np.column_stack([values_of(table, label, notes) for label in labels])

    @property
    def width(self) -> int:
        return sum(target.width for target in self.each)

    @property
    def output_ranges(self) -> list[range]:
        """The outputs that belong to each target."""
        bounds = accumulate((target.width for target in self.each), initial=0)
        return [range(first, stop) for first, stop in pairwise(bounds)]

    @property
    def is_class(self) -> Tensor:
        return torch.tensor([t.classes is not None for t in self.each for _ in range(t.width)])

    def standardised(self, truth: Array) -> Tensor:
        centre, scale = np.array([(each.centre, each.scale) for each in self.each]).T
        return torch.from_numpy((truth - centre) / scale).float()

    def nearest_standardised(self, outputs: Tensor, truth: Array) -> Tensor:
        """As `standardised`, but an output on the right side of a bound stands for its label."""
        y = self.standardised(truth).to(outputs.device)
        if not any(target.has_bounds for target in self.each):
            return y
        sides = torch.from_numpy(sides_of(truth) * [each.has_bounds for each in self.each]).to(y)
        own = outputs.detach()[:, [each[0] for each in self.output_ranges]].to(y)
        return torch.where(sides * (own - y) > 0, own, y)

    @property
    def predicts_medians(self) -> bool:
        """Whether numbers are fitted by their absolute errors, and not by the squares."""
        return self.metric == "mae"

    def loss(self, outputs: Tensor, truth: Array) -> Tensor:
        """Return the mean cross-entropy or numerical error over the labels that are known."""
        outputs = wide(outputs)
        standardised = self.nearest_standardised(outputs, truth)
        total = outputs.new_zeros(())
        for width, part, y in self._by_width(outputs, standardised):
            if width == 1:
                total = total + self._penalties((part - y.nan_to_num()) * ~y.isnan()).sum()
            else:
                logits = part.reshape(-1, width)
                y = y.flatten().nan_to_num(_BLANK_CLASS).long()
                total = total + cross_entropy(logits, y, ignore_index=_BLANK_CLASS, reduction="sum")
        return total / (~standardised.isnan()).sum().clamp(min=1)

    def losses(self, outputs: Tensor, standardised: Tensor, temperature: Any = 1.0) -> Tensor:
        """Return [..., rows, targets], with 0 for blanks. `temperature` may be [..., 1, 1, 1]."""
        parts = []
        for width, part, y in self._by_width(outputs, standardised):
            # With classes before rows, the softmax runs along whole vectors.
            logits = part.reshape(len(y), -1, width).permute(2, 0, 1).contiguous() / temperature
            if width == 1:
                loss = self._penalties(part - y).expand_as(logits[..., 0, :, :])
            else:
                true_class = y.nan_to_num().long().expand_as(logits[..., :1, :, :])
                loss = logits.logsumexp(-3) - logits.gather(-3, true_class).squeeze(-3)
            parts.append(torch.where(y.isnan(), 0, loss))
        return torch.cat(parts, dim=-1)

    def temperatures(self, outputs: Tensor, truth: Array, prior: float = 1.0) -> Tensor:
        """Return the best for each target. The prior keeps it near 1 where rows are few."""
        if len(truth) == 0 or not self.is_class.any():
            return torch.ones(len(self.each))
        step = max(min(outputs.numel() // _CELLS_TO_TEMPER, len(truth) // _FEWEST_TO_TEMPER), 1)
        outputs = outputs[::step]
        y = self.standardised(truth[::step]).to(outputs.device)
        parts = TEMPERATURES.to(outputs).split(max(_CELLS_AT_ONCE // outputs.numel(), 1))
        losses = torch.cat([self.losses(outputs, y, t[:, None, None, None]).sum(1) for t in parts])
        return TEMPERATURES[(losses.cpu() + prior * TEMPERATURES.log().square()[:, None]).argmin(0)]

    def for_each_output(self, by_target: Tensor) -> Tensor:
        return by_target.repeat_interleave(torch.tensor([target.width for target in self.each]))

    def validation_loss(self, outputs: Tensor, truth: Array, is_tempered: bool) -> float:
        """Return what training stops by: the loss, or the error by the user's metric."""
        if is_tempered:
            temperatures = self.temperatures(outputs, truth, prior=_TIE_BREAK)
            outputs = outputs / self.for_each_output(temperatures).to(outputs)
        loss = float(self.loss(outputs, truth))
        if self.metric is None or self.metric not in CRITERIA or not np.isfinite(loss):
            return loss
        return self._error_by(self.metric, outputs, truth) + _TIE_BREAK * loss

    def _error_by(self, metric: str, outputs: Tensor, truth: Array) -> float:
        criterion = CRITERIA[metric]
        errors = []
        for (target, part), y in zip(self.split(outputs), truth.T, strict=True):
            is_known = ~np.isnan(y)
            if target.kind not in criterion.kinds:
                errors.append(float(Targets([target]).loss(part, y[:, None])))
            elif len(np.unique(y[is_known])) > 1:
                estimate = target.estimate(part)[is_known]
                answers = target.answers(estimate, target.decide(estimate), y[is_known])
                with np.errstate(invalid="ignore"):
                    score = criterion.scorer(answers)(np.ones((1, len(estimate))))
                errors.append(criterion.error(score)[0] / target.scale)
        return float(np.mean(errors)) if errors else 0.0

    def _penalties(self, errors: Tensor) -> Tensor:
        return errors.abs() if self.predicts_medians else errors.square()

    def _by_width(self, outputs: Tensor, y: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Yield the width, outputs and labels of each run of targets that are equally wide."""
        first_target = 0
        first_output = 0
        for width, run in groupby(target.width for target in self.each):
            number = len(list(run))
            columns = slice(first_output, first_output + number * width)
            part = outputs if number == len(self.each) else outputs[:, columns]
            yield width, part, y[:, first_target : first_target + number]
            first_target += number
            first_output = columns.stop

    def encoded(self, truth: Array, blank: float = np.nan) -> Tensor:
        """Standardise numbers and one-hot encode classes, as [rows, width]."""
        encoded = torch.zeros(len(truth), self.width)
        for (target, part), y in zip(self.split(encoded), self.standardised(truth).T, strict=True):
            if target.classes is None:
                part[:, 0] = y
            else:
                part.scatter_(1, y.nan_to_num().long()[:, None], 1)
            part[y.isnan()] = blank
        return encoded

    def mean_encoded(self, truth: Array) -> Array:
        """Return the mean of the `encoded` labels, with each class counted half a row more."""
        parts = self.split(self.constant_outputs(truth)[None])
        return torch.cat([y if t.classes is None else y.softmax(1) for t, y in parts], 1)[0].numpy()

    def outputs_for(self, encoded: Tensor) -> Tensor:
        """Turn estimates of `encoded` labels into outputs: class shares become logits."""
        return torch.where(
            self.is_class.to(encoded.device), encoded.clamp(min=_LEAST_SHARE).log(), encoded
        )

    def constant_outputs(self, truth: Array) -> Tensor:
        """Return the outputs that give the mean, or the class frequencies, of `truth`."""

        def outputs(target: Target, values: Array) -> Array:
            if target.classes is None:
                return np.array([(np.nanmean(values) - target.centre) / target.scale])
            return np.log(
                np.bincount(values[~np.isnan(values)].astype(int), None, target.width) + 0.5
            )

        return torch.from_numpy(np.concatenate(list(map(outputs, self.each, truth.T)))).float()

    def split(self, outputs: Tensor) -> Iterator[tuple[Target, Tensor]]:
        return zip(self.each, outputs.split([each.width for each in self.each], 1), strict=True)

    def estimates(self, outputs: Tensor) -> list[Array]:
        return [target.estimate(part) for target, part in self.split(outputs)]

    def predicted(self, outputs: Outputs) -> list[Predicted]:
        by_target = zip(self.each, self.estimates(outputs.mean), outputs.spread.T, strict=True)
        return [
            target.predicted(each, spread.numpy(), outputs.novelty)
            for target, each, spread in by_target
        ]

    def columns(self, predicted: list[Predicted]) -> list[pl.Series]:
        """List predictions, probabilities and ranges. With several labels, each name says which."""
        predictions = []
        probabilities = []
        ranges = []
        for target, own in zip(self.each, predicted, strict=True):
            tag = f"_{target.column}" if len(self.each) > 1 else ""
            ranges += [pl.Series(name + tag, v) for name, v in target.ranges(own).items()]
            if target.classes is None:
                predictions.append(pl.Series(f"prediction{tag}", own.estimate))
                continue
            predictions.append(pl.Series(f"prediction{tag}", target.classes).gather(own.decision))
            by_class = np.ascontiguousarray(own.estimate.T, np.float32)
            for name, column in zip(target.classes, by_class, strict=True):
                probabilities.append(pl.Series(f"probability{tag}_{name}", column))
        return predictions + probabilities + ranges

    def scores(self, predicted: list[Predicted], truth: Array) -> Scores:
        """With several targets, return the mean scores, and each one's own under "targets"."""
        scores = {
            target.column: target.scores(own.take(known), y[known])
            for target, own, y in zip(self.each, predicted, truth.T, strict=True)
            if (known := ~np.isnan(y)).any()
        }
        means = mean_scores(list(scores.values()))
        return means | {"targets": scores} if len(self.each) > 1 and scores else means
