"""The effect of a part of the input is how far a prediction falls without it."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import Any, TypeAlias

import numpy as np
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.errors import InputError, quoted
from vicinal.estimators import Ensemble, Member
from vicinal.notes import Notes
from vicinal.tasks.base import Question

Part: TypeAlias = dict[str, Any]


@dataclass
class Reasons:
    subject: str
    label: str
    prediction: Any
    probability: float | None
    columns: list[Part] = field(default_factory=list)
    neighbours: list[Part] = field(default_factory=list)
    edges: list[Part] = field(default_factory=list)
    atoms: list[Part] = field(default_factory=list)
    models: list[Part] = field(default_factory=list)
    because: list[Part] = field(default_factory=list)  # These are for a link alone.
    tables: list[Part] = field(default_factory=list)  # These two are for a database alone.
    rows: list[Part] = field(default_factory=list)
    threshold: float | None = None  # It is set if the predicted class needs other than a half.
    is_label_a_column: bool = True
    direction: int = 1  # A number below the mean gives -1, as negative effects are then reasons.


class Prediction:
    """One example's predicted number, or the log odds of its predicted class."""

    def __init__(
        self, ensemble: Ensemble, question: Question, label: str | None, is_label_a_column: bool
    ) -> None:
        self._is_label_a_column = is_label_a_column
        data, self.example, run, _ = question
        self.ensemble = ensemble.suited_to(data, run.notes)
        targets = self.ensemble.targets
        names = [each.column for each in targets.each]
        if label is not None and label not in names:
            raise InputError(f"The model predicts {quoted(names)}, not {label!r}.")
        self._which = names.index(label) if label else 0
        self._target = targets.each[self._which]
        self._data = data
        self._quiet_run = replace(run, notes=Notes(quiet=True))
        outputs = self.ensemble.predict(data, self.example, run).mean
        self._estimate = targets.estimates(outputs)[self._which]
        self._decided = self._target.decide(self._estimate)[0]
        self._with_everything = self._value(outputs)

    def reasons(self, subject: str) -> Reasons:
        """Begin an explanation, with no parts in it yet."""
        target = self._target
        members = sorted(self.ensemble.members, key=lambda each: -each.weight)
        models = [self._opinion(each) for each in members if each.weight]
        if target.classes is None:
            prediction = float(self._decided)
            direction = 1 if prediction >= target.centre else -1
            return Reasons(
                subject, target.column, prediction, None, models=models, direction=direction
            )
        probability = float(self._estimate[0, self._decided])
        prediction = target.classes[self._decided]
        reasons = Reasons(subject, target.column, prediction, probability, models=models)
        reasons.is_label_a_column = self._is_label_a_column
        if target.threshold != 0.5:
            reasons.threshold = target.threshold if self._decided else 1 - target.threshold
        return reasons

    @property
    def is_second_class(self) -> bool:
        return bool(self._decided == 1)

    def label_of(self, truth: Array) -> Any:
        """Show one row's value of the label that is explained as the user wrote it, or None."""
        value = float(truth[self._which])
        if np.isnan(value):
            return None
        return value if self._target.classes is None else self._target.classes[int(value)]

    def fall(self, data: Any, example: Examples | None = None) -> float:
        """Return how far the prediction falls on this changed data, or for this changed example."""
        example = self.example if example is None else example
        outputs = self.ensemble.predict(data, example, self._quiet_run).mean
        return round(self._with_everything - self._value(outputs), 5)

    def _opinion(self, member: Member) -> Part:
        """Say what one member gives alone: a number, or the predicted class's probability."""
        targets = self.ensemble.targets
        target = self._target
        is_number = target.classes is None
        outputs = member.estimator.predict(self._data, self.example, self._quiet_run)
        estimate = targets.estimates(outputs * member.factors / member.weight)[self._which][0]
        opinion = {
            "name": member.name,
            "weight": member.weight,
            "gives": float(estimate if is_number else estimate[self._decided]),
        }
        terms = member.estimator.bias_terms(self._data, self.example)
        if terms is not None:
            output = targets.output_ranges[self._which][0 if is_number else self._decided]
            mean, source, end = (target.scale * terms[:, output]).tolist()
            opinion["biases"] = {"mean": mean + target.centre, "source": source, "target": end}
        return opinion

    def _value(self, outputs: Tensor) -> float:
        target, part = list(self.ensemble.targets.split(outputs))[self._which]
        if target.classes is None:
            return float(target.estimate(part)[0])
        logits = part[0].double().numpy() / target.temperature
        return float(logits[self._decided] - np.logaddexp.reduce(np.delete(logits, self._decided)))


def explain(
    ensemble: Ensemble, question: Question, label: str | None, is_label_a_column: bool
) -> Reasons:
    """The question must have one example."""
    return find_reasons(question.data, Prediction(ensemble, question, label, is_label_a_column))


@singledispatch
def find_reasons(data: Any, prediction: Prediction) -> Reasons:
    """Each kind of data registers the way to take it apart."""
    raise NotImplementedError(type(data))


def largest_first(parts: list[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: -abs(part["effect"]))


def effects(count: int, effect: Callable[[Array], float], trials: int) -> dict[int, float]:
    """Find the effects of single parts, largest first. Parts should come likeliest first.

    With more parts than trials, the later ones are tried in groups. The group with the largest
    effect is then halved, again and again.
    """
    alone = count if count <= trials else trials // 3
    groups = [np.array([part]) for part in range(alone)]
    if alone < count:
        groups += np.array_split(np.arange(alone, count), trials // 6)
    found: dict[int, float] = {}
    to_halve: list[tuple[float, int, Array]] = []
    while groups:
        for group in groups:
            size = effect(group)
            trials -= 1
            if len(group) == 1:
                found[int(group[0])] = size
            elif size:
                heapq.heappush(to_halve, (-abs(size), int(group[0]), group))
        groups = np.array_split(heapq.heappop(to_halve)[2], 2) if to_halve and trials > 0 else []
    return dict(sorted(found.items(), key=lambda each: (-abs(each[1]), each[0])))
