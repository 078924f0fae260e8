"""Connects labels to a model's outputs, through losses, predictions and scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from vicinal.arrays import Array
from vicinal.data.labels import Label, values_of
from vicinal.data.metrics import Scores, class_scores, mean_scores, number_scores
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.kernels.precision import wide
from vicinal.notes import Notes
from vicinal.store.records import TargetRecord

_BLANK_CLASS = -1
_LEAST_SHARE = 1e-3
_CELLS_AT_ONCE = 1 << 20
TEMPERATURES = 2 ** torch.linspace(-3, 3, 25)


@dataclass(frozen=True)
class Target:
    """Classes take a logit each. A number takes one output, in standard deviations."""

    column: str
    classes: list[Any] | None
    centre: float = 0.0
    scale: float = 1.0
    temperature: float = 1.0
    threshold: float = 0.5  # Above this probability, the second of two classes is predicted.
    radius: float | None = None  # This is the conformal bound on `errors`.
    item_of: tuple[str, str] | None = None

    def as_label(self, values: Array) -> Label:
        return Label(self.column, self.classes, values, self.item_of)

    @property
    def width(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    def estimate(self, outputs: Tensor) -> Array:
        """Return [rows, classes] probabilities, or [rows] numbers in the label's units."""
        outputs = outputs.detach().cpu().double()
        if not bool(outputs.isfinite().all()):
            raise InputError(
                "The network's outputs overflowed. Check for extreme weights or features."
            )
        if self.classes is None:
            return outputs[:, 0].numpy() * self.scale + self.centre
        return (outputs / self.temperature).softmax(1).numpy()

    def decide(self, estimate: Array) -> Array:
        """Turn probabilities into class numbers. Other estimates stay as they are."""
        if self.classes is None:
            return estimate
        if self.width == 2:
            return (estimate[:, 1] > self.threshold).astype(int)
        return estimate.argmax(1)

    def errors(self, estimate: Array, truth: Array) -> Array:
        """Return each row's absolute error, or 1 less the probability of its true class."""
        if self.classes is None:
            return np.abs(estimate - truth)
        return 1 - estimate[np.arange(len(truth)), truth.astype(int)]

    def scores(self, estimate: Array, truth: Array) -> Scores:
        if self.classes is None:
            scores = number_scores(truth, estimate)
        else:
            scores = class_scores(truth.astype(int), estimate, self.decide(estimate))
        if self.radius is not None:
            scores["coverage"] = float((self.errors(estimate, truth) <= self.radius).mean())
        return scores

    def ranges(self, estimate: Array) -> dict[str, Any]:
        """Return the conformal interval, or the set of classes with the likeliest first."""
        if self.radius is None:
            return {}
        if self.classes is None:
            return {"lower": estimate - self.radius, "upper": estimate + self.radius}
        rows, classes = np.nonzero(1 - estimate <= self.radius)
        order = np.lexsort([-estimate[rows, classes], rows])
        names = pl.Series(list(map(str, self.classes))).gather(classes[order])
        sets = pl.DataFrame({"row": rows[order], "name": names}).group_by("row")
        rows_with_one, texts = sets.agg(pl.col("name").str.join("|")).sort("row")
        blank = pl.Series([""]).new_from_index(0, len(estimate))
        return {"label_set": blank.scatter(rows_with_one, texts)}


@dataclass(frozen=True)
class Targets:
    """All the labels, side by side in one output. `truth` has a column of values for each."""

    each: list[Target]

    @classmethod
    def fit(cls, labels: list[Label], rows: Array) -> "Targets":
        def target(label: Label) -> Target:
            known = label.values[rows][~np.isnan(label.values[rows])]
            if len(known) == 0:
                raise InputError(f"No training row has a label in {label.column!r}.")
            if label.classes is not None:
                return Target(label.column, label.classes, item_of=label.item_of)
            return Target(label.column, None, float(known.mean()), float(known.std()) or 1.0)

        return cls([target(label) for label in labels])

    def state(self) -> list[TargetRecord]:
        return [
            {
                "column": target.column,
                "classes": target.classes,
                "centre": target.centre,
                "scale": target.scale,
                "temperature": target.temperature,
                "threshold": target.threshold,
                "radius": target.radius,
                "item_of": target.item_of,
            }
            for target in self.each
        ]

    @classmethod
    def load(cls, records: list[TargetRecord]) -> "Targets":
        return cls(
            [
                Target(
                    column=record["column"],
                    classes=record["classes"],
                    centre=record["centre"],
                    scale=record["scale"],
                    temperature=record["temperature"],
                    threshold=record["threshold"],
                    radius=record["radius"],
                    item_of=record.get("item_of"),
                )
                for record in records
            ]
        )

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

    def loss(self, outputs: Tensor, truth: Array) -> Tensor:
        """Return the mean cross-entropy or squared error over the labels that are known."""
        outputs = wide(outputs)
        standardised = self.standardised(truth).to(outputs.device)
        total = outputs.new_zeros(())
        for width, part, y in self._by_width(outputs, standardised):
            if width == 1:
                total = total + ((part - y.nan_to_num()) * ~y.isnan()).square().sum()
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
                loss = (part - y).square().expand_as(logits[..., 0, :, :])
            else:
                is_true = y == torch.arange(width, device=y.device)[:, None, None]
                loss = -(logits.log_softmax(-3) * is_true).sum(-3)
            parts.append(torch.where(y.isnan(), 0, loss))
        return torch.cat(parts, dim=-1)

    def tempered_losses(self, outputs: Tensor, standardised: Tensor) -> Tensor:
        """Sum the losses over the rows at each temperature, as [TEMPERATURES, targets]."""
        parts = TEMPERATURES.to(outputs).split(max(_CELLS_AT_ONCE // outputs.numel(), 1))
        return torch.cat(
            [self.losses(outputs, standardised, t[:, None, None, None]).sum(1) for t in parts]
        )

    def validation_loss(self, outputs: Tensor, truth: Array, is_tempered: bool) -> float:
        """Return the loss, at the best temperature for each target if it is tempered."""
        if not is_tempered:
            return float(self.loss(outputs, truth))
        y = self.standardised(truth).to(outputs.device)
        return float(self.tempered_losses(outputs, y).amin(0).sum() / (~y.isnan()).sum())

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

    def encoded(self, truth: Array) -> Tensor:
        """Standardise numbers and one-hot encode classes, as [rows, width] with NaN for blanks."""
        parts = []
        for target, y in zip(self.each, self.standardised(truth).split(1, dim=1), strict=True):
            if target.classes is not None:
                y = torch.where(y.isnan(), torch.nan, (y == torch.arange(target.width)).float())
            parts.append(y)
        return torch.cat(parts, dim=1)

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

    def columns(self, outputs: Tensor) -> list[pl.Series]:
        """List predictions, probabilities and ranges. With several labels, each name says which."""
        predictions = []
        probabilities = []
        ranges = []
        for target, estimate in zip(self.each, self.estimates(outputs), strict=True):
            tag = f"_{target.column}" if len(self.each) > 1 else ""
            ranges += [pl.Series(name + tag, v) for name, v in target.ranges(estimate).items()]
            if target.classes is None:
                predictions.append(pl.Series(f"prediction{tag}", estimate))
                continue
            classes = pl.Series(f"prediction{tag}", target.classes)
            predictions.append(classes.gather(target.decide(estimate)))
            for name, column in zip(target.classes, estimate.T, strict=True):
                probabilities.append(pl.Series(f"probability{tag}_{name}", column, pl.Float32))
        return predictions + probabilities + ranges

    def scores(self, outputs: Tensor, truth: Array) -> Scores:
        """With several targets, return the mean scores, and each one's own under "targets"."""
        scores = {
            target.column: target.scores(estimate[known], y[known])
            for target, estimate, y in zip(self.each, self.estimates(outputs), truth.T, strict=True)
            if (known := ~np.isnan(y)).any()
        }
        means = mean_scores(list(scores.values()))
        return means | {"targets": scores} if len(self.each) > 1 and scores else means
