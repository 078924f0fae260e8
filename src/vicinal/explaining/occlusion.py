"""An effect is how far a prediction falls without some part of the input."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.targets import Targets
from vicinal.errors import InputError, quoted

Part = dict[str, Any]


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


class Measure:
    """The predicted number, or the predicted class's log odds, from one row of outputs."""

    def __init__(self, targets: Targets, label: str | None, outputs: Tensor) -> None:
        names = [each.column for each in targets.each]
        if label is not None and label not in names:
            raise InputError(f"The model predicts {quoted(names)}, not {label!r}.")
        self._targets = targets
        self._which = names.index(label) if label else 0
        self._target = targets.each[self._which]
        self._estimate = targets.estimates(outputs)[self._which]
        self._decided = self._target.decide(self._estimate)[0]
        self._whole = self._value(outputs)

    def reasons(self, subject: str) -> Reasons:
        target = self._target
        if target.classes is None:
            return Reasons(subject, target.column, float(self._decided), None)
        probability = float(self._estimate[0, self._decided])
        return Reasons(subject, target.column, target.classes[self._decided], probability)

    def effect(self, outputs: Tensor) -> float:
        return round(self._whole - self._value(outputs), 5)

    def _value(self, outputs: Tensor) -> float:
        target, part = list(self._targets.split(outputs))[self._which]
        if target.classes is None:
            return float(target.estimate(part)[0])
        logits = part[0].double().numpy() / target.temperature
        return float(logits[self._decided] - np.logaddexp.reduce(np.delete(logits, self._decided)))


def effects(count: int, effect: Callable[[Array], float], trials: int) -> dict[int, float]:
    """Of single parts, largest first. Parts should come with the likeliest first.

    With more parts than trials, the later ones go in groups, and the weightiest are halved.
    """
    alone = count if count <= trials else trials // 3
    groups = [np.array([k]) for k in range(alone)]
    groups += np.array_split(np.arange(alone, count), trials // 6) if alone < count else []
    found: dict[int, float] = {}
    open_groups: list[tuple[float, int, Array]] = []
    while groups:
        for group in groups:
            trials = trials - 1
            size = effect(group)
            if len(group) == 1:
                found[int(group[0])] = size
            elif size:
                heapq.heappush(open_groups, (-abs(size), int(group[0]), group))
        groups = (
            np.array_split(heapq.heappop(open_groups)[2], 2) if open_groups and trials > 0 else []
        )
    return dict(sorted(found.items(), key=lambda each: (-abs(each[1]), each[0])))
