"""One label: how a model's outputs become estimates, decisions, ranges and scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.bounds import nearest_allowed
from vicinal.data.criteria import MORE_CLASSES, NUMBER, TWO_CLASSES, Answers
from vicinal.data.labels import Label
from vicinal.data.metrics import Scores, class_scores, number_scores
from vicinal.errors import InputError
from vicinal.store.records import TargetRecord

_MOST_DEVIATIONS = 3
_LEAST_SPREAD = 0.02  # This is in standard deviations of the label.


class Predicted(NamedTuple):
    """What is said of one label, for each of some rows."""

    estimate: Array  # [rows, classes] probabilities, or [rows] numbers in the label's units.
    decision: Array  # Class numbers, or the numbers again.
    radius: Array  # This is the conformal bound on `Target.errors`, or NaN if there is none.

    @classmethod
    def joined(cls, parts: list["Predicted"]) -> "Predicted":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array) -> "Predicted":
        return Predicted(*(each[rows] for each in self))


@dataclass(frozen=True)
class Target:
    """Classes take a logit each. A number takes one output, in standard deviations."""

    column: str
    classes: list[Any] | None
    centre: float = 0.0
    scale: float = 1.0
    temperature: float = 1.0
    threshold: float = 0.5  # Above this probability, the second of two classes is predicted.
    radius: float | None = None  # This is the conformal bound on `errors`, for a typical row.
    item_of: tuple[str, str] | None = None
    flagged: int = 1  # Of two classes, this is the one that the user is looking for.
    class_weights: list[float] | None = None  # Of more, the largest weighted probability decides.
    # A row's radius is the typical one times exp(`difficulty_features` · these).
    difficulty: list[float] | None = None
    has_bounds: bool = False  # Whether some labels are bounds, such as >1000.

    def as_label(self, values: Array) -> Label:
        return Label(self.column, self.classes, values, self.item_of, self.has_bounds)

    @property
    def width(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def kind(self) -> str:
        if self.classes is None:
            return NUMBER
        return TWO_CLASSES if self.width == 2 else MORE_CLASSES

    @property
    def flag_threshold(self) -> float:
        """The probability of the flagged class above which a row is flagged."""
        return self.threshold if self.flagged else round(1 - self.threshold, 12)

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
        return (estimate * self.class_weights if self.class_weights else estimate).argmax(1)

    def predicted(self, estimate: Array, spread: Array, novelty: Array | None = None) -> Predicted:
        """`spread` and `novelty` are as in `Outputs`. A row outside the domain gets every class."""
        radius = np.full(len(estimate), np.nan if self.radius is None else self.radius)
        if self.difficulty:
            features = self.difficulty_features(estimate, spread, novelty)
            radius *= np.exp(features @ self.difficulty)
        if self.classes and novelty is not None:
            radius = np.maximum(radius, novelty >= 1)
        return Predicted(estimate, self.decide(estimate), radius)

    def difficulty_features(self, estimate: Array, spread: Array, novelty: Array | None) -> Array:
        """Return 1, the log spread, the estimate's level and extremeness, and any novelty."""
        level = ((estimate - self.centre) / self.scale).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        log_spread = np.log(spread.astype(float) + _LEAST_SPREAD)
        features = [np.ones(len(level)), log_spread, level, np.abs(level)]
        return np.column_stack(features if novelty is None else [*features, novelty])

    def errors(self, estimate: Array, truth: Array) -> Array:
        """Return each row's absolute error, or 1 less the probability of its true class."""
        if self.classes is None:
            return np.abs(estimate - self._nearest(estimate, truth))
        return 1 - estimate[np.arange(len(truth)), truth.astype(int)]

    def answers(self, estimate: Array, decision: Array, truth: Array) -> Answers:
        """No truth may be blank."""
        truth = self._nearest(estimate, truth) if self.classes is None else truth.astype(int)
        return Answers(truth, estimate, decision, self.flagged)

    def scores(self, predicted: Predicted, truth: Array) -> Scores:
        estimate, decision, radius = predicted
        if self.classes is None:
            # R² is then a share of the same variance, whichever model is scored.
            scores = number_scores(truth, estimate + (truth - self._nearest(estimate, truth)))
        else:
            scores = class_scores(truth.astype(int), estimate, decision, self.flagged)
        if not np.isnan(radius).any():
            scores["coverage"] = float((self.errors(estimate, truth) <= radius).mean())
        return scores

    def _nearest(self, estimate: Array, truth: Array) -> Array:
        return nearest_allowed(estimate, truth) if self.has_bounds else truth

    def ranges(self, predicted: Predicted) -> dict[str, Any]:
        """Return the conformal interval, or the set of classes with the likeliest first."""
        estimate, _, radius = predicted
        if self.radius is None:
            return {}
        if self.classes is None:
            return {"lower": estimate - radius, "upper": estimate + radius}
        rows, classes = np.nonzero(1 - estimate <= radius[:, None])
        order = np.lexsort([-estimate[rows, classes], rows])
        names = pl.Series(list(map(str, self.classes))).gather(classes[order])
        sets = pl.DataFrame({"row": rows[order], "name": names}).group_by("row")
        rows_with_one, texts = sets.agg(pl.col("name").str.join("|")).sort("row")
        blank = pl.Series([""]).new_from_index(0, len(estimate))
        return {"label_set": blank.scatter(rows_with_one, texts)}

    def state(self) -> TargetRecord:
        return {
            "column": self.column,
            "classes": self.classes,
            "centre": self.centre,
            "scale": self.scale,
            "temperature": self.temperature,
            "threshold": self.threshold,
            "radius": self.radius,
            "item_of": self.item_of,
            "class_weights": self.class_weights,
            "difficulty": self.difficulty,
            "has_bounds": self.has_bounds,
        }

    @classmethod
    def load(cls, record: TargetRecord) -> "Target":
        return cls(
            column=record["column"],
            classes=record["classes"],
            centre=record["centre"],
            scale=record["scale"],
            temperature=record["temperature"],
            threshold=record["threshold"],
            radius=record["radius"],
            item_of=record.get("item_of"),
            class_weights=record.get("class_weights"),
            difficulty=record.get("difficulty"),
            has_bounds=record.get("has_bounds", False),
        )
