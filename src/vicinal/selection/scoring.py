"""Scores the chosen model and its baselines, over one split, several folds or several seeds."""

from collections.abc import Callable

import numpy as np

from vicinal.arrays import Array
from vicinal.data.metrics import Scores, mean_scores, summarised
from vicinal.data.rankings import Ranked, ranking_scores
from vicinal.data.target import Predicted
from vicinal.selection.blending import Weights
from vicinal.selection.choice import Choice
from vicinal.tasks.problem import Part

_PARTS: tuple[Part, Part] = "validation", "test"


def pooled(
    choices: list[Choice], weights_of: Callable[[Choice], Weights], part: Part
) -> list[Predicted]:
    """Put the folds' predictions for one part end to end."""
    return end_to_end([each.predicted(weights_of(each), part) for each in choices])


def pooled_ranks(
    choices: list[Choice], weights_of: Callable[[Choice], Weights], part: Part
) -> list[Ranked]:
    return [ranked for each in choices if (ranked := each.ranked(weights_of(each), part))]


def end_to_end(by_fold: list[list[Predicted]]) -> list[Predicted]:
    return [Predicted.joined(list(of_target)) for of_target in zip(*by_fold, strict=True)]


def pooled_truth(choices: list[Choice], part: Part) -> Array:
    return np.concatenate([getattr(each.problem, part).truth for each in choices])


def scores_of(choices: list[Choice]) -> Scores:
    """Folds that the user asked for give the mean of their scores, and others pool their rows."""
    by_fold = [_pooled_scores([each]) for each in choices]
    folds: list[Scores] = [
        own | {"chosen": each.plan()} for own, each in zip(by_fold, choices, strict=True)
    ]
    first = folds[0]
    if len(folds) == 1:
        return first
    if choices[0].problem.request.split.folds:
        return first | mean_scores(by_fold) | {"rows": first["rows"], "folds": folds}
    rows = first["rows"] | {"test": sum(each["rows"]["test"] for each in folds)}
    return first | _pooled_scores(choices) | {"rows": rows, "folds": folds}


def over_seeds(runs: list[Scores]) -> Scores:
    """Summarise the runs' scores by their means and their sample standard deviations."""
    scores = [{name: run[name] for name in (*_PARTS, "baselines")} for run in runs]

    def deviation(values: list[float]) -> float:
        return float(np.std(values, ddof=1)) if len(values) > 1 else 0.0

    return {"mean": mean_scores(scores), "std": summarised(scores, deviation), "runs": runs}


def _pooled_scores(choices: list[Choice]) -> Scores:
    problem = choices[0].problem

    def of_model(weights_of: Callable[[Choice], Weights]) -> Scores:
        return {
            part: problem.task.scores(
                problem.targets, pooled(choices, weights_of, part), pooled_truth(choices, part)
            )
            | ranking_scores(pooled_ranks(choices, weights_of, part))
            for part in _PARTS
        }

    def of_baseline(name: str) -> Scores:
        return of_model(lambda _: {name: 1.0})

    names = [n for n in choices[0].baselines if all(n in each.baselines for each in choices)]
    parts = {"train": problem.train, "validation": problem.validation, "test": problem.test}
    return {
        **of_model(lambda each: each.weights),
        "baselines": {name: of_baseline(name) for name in names},
        "rows": {name: problem.task.count(examples) for name, examples in parts.items()},
    }
