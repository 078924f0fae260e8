"""Scores the held-out examples window by window, so that a change over time shows."""

from typing import Any

import numpy as np

from vicinal.data.criteria import CRITERIA
from vicinal.data.target import Predicted
from vicinal.selection.choice import Choice
from vicinal.tasks.problem import Part

_PARTS: tuple[Part, Part] = "validation", "test"


def scores_by_period(choice: Choice) -> dict[str, Any]:
    """Return `windows`, with the verdict's score of the first label, if the task has periods."""
    if choice.problem.task.periods(choice.problem.validation) is None:
        return {}
    return {"windows": [window for part in _PARTS for window in _windows(choice, part)]}


def _windows(choice: Choice, part: Part) -> list[dict[str, Any]]:
    problem = choice.problem
    examples = getattr(problem, part)
    periods = problem.task.periods(examples)
    if periods is None or len(examples) == 0:
        return []
    target = choice.targets.each[0]
    metric = problem.request.decisions.metric
    if metric is None or target.kind not in CRITERIA[metric].kinds:
        metric = problem.task.verdict_metric(problem)
    ours = choice.predicted(choice.weights, part)[0]
    has_baselines = bool(choice.reference) and problem.request.settings.baselines
    theirs = choice.predicted(choice.reference, part)[0] if has_baselines else None
    truth = examples.truth[:, 0]

    def score(predicted: Predicted | None, rows: np.ndarray) -> float | None:
        if predicted is None or len(np.unique(truth[rows])) < (2 if target.classes else 1):
            return None
        estimate, decision, _ = predicted.take(rows)
        scorer = CRITERIA[metric].scorer(target.answers(estimate, decision, truth[rows]))
        with np.errstate(invalid="ignore"):
            value = float(scorer(np.ones((1, len(rows))))[0])
        return value if np.isfinite(value) else None

    windows = []
    for number, name in enumerate(periods.names):
        rows = np.flatnonzero((periods.numbers == number) & ~np.isnan(truth))
        scores = {"score": score(ours, rows), "baseline_score": score(theirs, rows)}
        windows.append({"part": part, "time": name, "rows": len(rows), "metric": metric, **scores})
    return windows
