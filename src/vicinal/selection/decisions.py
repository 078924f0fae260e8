"""Checks the user's metric against the labels, and settles which class is flagged."""

from dataclasses import replace

import numpy as np

from vicinal.arrays import Array
from vicinal.data.criteria import CRITERIA, TWO_CLASSES
from vicinal.data.metrics import RARE
from vicinal.data.target import Target
from vicinal.data.targets import Targets
from vicinal.errors import InputError, quoted
from vicinal.options import flag
from vicinal.tasks import Problem

_YES = "1", "1.0", "true", "yes", "y", "t"


def with_decisions(problem: Problem, first: Problem | None = None) -> Problem:
    """The folds and the refit that follow the `first` problem flag the same classes as it does."""
    decisions = problem.request.decisions
    if first is None:
        _check(problem)
    settled = {t.column: t.flagged for t in first.targets.each} if first else {}
    each = []
    for target, y in zip(problem.targets.each, problem.train.truth.T, strict=True):
        if target.kind == TWO_CLASSES and problem.request.task.takes_label:
            flagged = settled.get(target.column, _flagged(target, y, decisions.positive))
            target = replace(target, flagged=flagged)
        each.append(target)
    return replace(problem, targets=Targets(each, decisions.metric))


def _check(problem: Problem) -> None:
    decisions = problem.request.decisions
    targets = problem.targets.each
    first = targets[0]
    kinds = {target.kind for target in targets}
    offered = problem.task.offered_metrics()
    suitable = [n for n in offered if n not in CRITERIA or kinds & set(CRITERIA[n].kinds)]
    if decisions.metric and decisions.metric not in suitable:
        label = f"{first.column!r}, which holds {first.kind}"
        subject = label if problem.request.task.takes_label else "these edges"
        raise InputError(
            f"--metric {decisions.metric} does not suit {subject}. "
            f"Choose from: {', '.join(suitable)}."
        )
    classes = [each for t in targets if t.kind == TWO_CLASSES for each in t.classes or []]
    for name in "positive", "threshold", "min_precision":
        if getattr(decisions, name) is not None and not classes:
            raise InputError(
                f"{flag(name)} needs a label of two classes, "
                f"but {first.column!r} holds {first.kind}."
            )
    if decisions.positive is not None and not any(_is(c, decisions.positive) for c in classes):
        raise InputError(f"--positive must be one of {quoted(dict.fromkeys(classes))}.")


def _is(value: object, name: str) -> bool:
    return str(value).casefold() == name.strip().casefold()


def _flagged(target: Target, y: Array, positive: str | None) -> int:
    assert target.classes is not None
    for number, value in enumerate(target.classes):
        if positive is not None and _is(value, positive):
            return number
    share_of_first = 1 - np.nanmean(y)
    is_yes_or_no = str(target.classes[1]).casefold() in _YES
    return int(share_of_first >= (RARE if is_yes_or_no else 0.5))
