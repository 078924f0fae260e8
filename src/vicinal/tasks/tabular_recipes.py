"""The candidates and baselines that take a row of numbers for each example, in any task."""

import numpy as np

from vicinal.estimators.boosting import seconds_per_round
from vicinal.options import Recipe
from vicinal.tasks.base import Recipes
from vicinal.tasks.problem import Problem

_BINS = 12
_MOST_CELLS_FOR_FORESTS = 60_000  # A forest's leaves hold a value for each output.
_MOST_TARGETS_FOR_FORESTS = 4
_TYPICAL_COLUMNS = 100
_SHARE_FOR_BOOSTING = 0.15
# On this many rows, boosting converges once its rounds' learning rates sum to this.
_TYPICAL_ROWS = 5000
_TYPICAL_DISTANCE = 8
_LEARNING_RATES = 0.05, 0.25


def candidates(problem: Problem, budget: float) -> Recipes:
    """The less time there is, the larger the steps that boosting takes."""
    if problem.traits.is_huge:
        return {}
    rows = len(problem.train)
    seconds = seconds_per_round(rows, _TYPICAL_COLUMNS, problem.targets)
    rounds = max(_SHARE_FOR_BOOSTING * budget / seconds, 1)
    distance = _TYPICAL_DISTANCE * max(rows / _TYPICAL_ROWS, 1) ** 0.4
    rate = round(float(np.clip(distance / rounds, *_LEARNING_RATES)), 2)
    recipes: Recipes = {"graph-linear": {"model": "graph-linear"}}
    if _suits_forests(problem):
        recipes["graph-forest"] = {"model": "graph-forest"}
    recipes["graph-trees"] = {
        "model": "graph-trees",
        "lr": rate,
        "patience": max(round(1.5 / rate), 10),
    }
    return recipes


def baselines(problem: Problem) -> Recipes:
    """What is tried with the graph is tried without it too, or the verdict would be unfair."""
    if not problem.traits.has_own_columns:
        return {}
    has_forest = problem.request.is_auto and _suits_forests(problem)
    names = ["linear", "forest", "trees"] if has_forest else ["linear", "trees"]
    return {name: {"model": name} for name in names}


def binning(problem: Problem) -> Recipe:
    """Return the option for the piecewise-linear encoding, if there are amounts to encode."""
    return {"bins": _BINS} if problem.traits.has_amounts else {}


def with_bins(networks: Recipes, problem: Problem) -> Recipes:
    return {name: {**binning(problem), **recipe} for name, recipe in networks.items()}


def _suits_forests(problem: Problem) -> bool:
    targets = problem.targets
    is_small = len(problem.train) * targets.width <= _MOST_CELLS_FOR_FORESTS
    return is_small and len(targets.each) <= _MOST_TARGETS_FOR_FORESTS
