"""Fits one problem's candidate models, each within its share of the time."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from vicinal.data.examples import Examples
from vicinal.errors import InputError
from vicinal.estimators import Estimator, build_estimator
from vicinal.options import Recipe
from vicinal.settings import Settings
from vicinal.tasks import Problem
from vicinal.tasks.base import Recipes
from vicinal.training import History, Run, clock

# Whatever the user gave for the graph model, a baseline gets nothing from the graph by these.
_WITHOUT_GRAPH: Recipe = {
    "structure": "none",
    "cycles": False,
    "label_inputs": False,
    "diffusion": 0,
}


@dataclass(eq=False)
class Candidate:
    name: str
    estimator: Estimator
    problem: Problem
    run: Run
    is_baseline: bool = False
    is_dropped: bool = False  # It was stopped early, and has no part in the blend.
    seconds: float = 0.0
    history: History = field(init=False)
    validation_outputs: Tensor = field(init=False)

    @property
    def settings(self) -> Settings:
        return self.estimator.settings

    def fit(self, deadline: float, pause_after: float = math.inf) -> None:
        """Train the model, or go on training it, and predict the validation rows."""
        problem = self.problem
        started = clock.working_time()
        run = replace(self.run, deadline=deadline, pause_after=pause_after)
        self.history = self.estimator.fit(problem.data, problem.train, problem.validation, run)
        self.validation_outputs = self._predict(problem.data, problem.validation)
        self.seconds += clock.working_time() - started

    @cached_property
    def test_outputs(self) -> Tensor:
        return self._predict(self.problem.scoring_data, self.problem.test)

    def best_loss(self, epochs: int | None = None) -> float:
        """Return the lowest validation loss of training, or of its first epochs."""
        return min(self.history.validation[:epochs], default=math.inf)

    @torch.no_grad()
    def _predict(self, data: object, examples: Examples) -> Tensor:
        if len(examples) == 0:
            return torch.empty(0, self.problem.targets.width)
        return self.estimator.predict(data, examples, self.run)


class Candidates:
    """The candidates that have been fitted so far, in order."""

    def __init__(self, problem: Problem, run: Run, fold: int) -> None:
        self.problem = problem
        self.run = run
        self.fitted: list[Candidate] = []
        self._suffix = f" (fold {fold + 1})" if fold else ""

    def new(self, name: str, recipe: Recipe, forced: Recipe | None = None) -> Candidate:
        settings = self.problem.request.resolve(recipe, forced)
        estimator = build_estimator(settings, self.problem.targets)
        return Candidate(name, estimator, self.problem, replace(self.run, name=name + self._suffix))

    def fit_all(
        self,
        candidates: list[Candidate],
        deadline: float,
        *,
        pause_after: float = math.inf,
        may_skip: bool = False,
        may_fail: bool = False,
    ) -> None:
        """Give each an equal share of the time that is left.

        If they may be skipped, those that the deadline passes are. If they may fail, a failure is
        a warning, unless nothing at all could be fitted.
        """
        errors = {}
        compiling_before = clock.paused_seconds()
        for place, candidate in enumerate(candidates):
            end = min(deadline + clock.paused_seconds() - compiling_before, self.run.deadline)
            is_late = may_skip and clock.now() > end
            if self.fitted and (is_late or self.run.checkpoint.should_stop()):
                break
            try:
                candidate.fit(share_of_time(end, 1 / (len(candidates) - place)), pause_after)
            except InputError as error:
                if not may_fail:
                    raise
                errors[candidate.name] = error
            else:
                self.fitted.append(candidate)
        if errors and not self.fitted:
            raise next(iter(errors.values()))
        for name, reason in errors.items():
            self.run.notes.warn(f"Left out {name}: {reason}")

    def fit_baselines(self, recipes: Recipes, deadline: float) -> None:
        """Without --baselines, only those that cost nothing are fitted."""
        request = self.problem.request
        wanted = []
        for name, recipe in recipes.items():
            spec = request.resolve(recipe).spec
            is_fitted = spec.name == request.model or any(each.name == name for each in self.fitted)
            if not is_fitted and (request.settings.baselines or spec.is_instant):
                candidate = self.new(name, recipe, forced={**_WITHOUT_GRAPH, **spec.defaults})
                candidate.is_baseline = True
                wanted.append(candidate)
        instant = [each for each in wanted if each.settings.spec.is_instant]
        self.fit_all([each for each in wanted if each not in instant], deadline, may_fail=True)
        for candidate in instant:
            candidate.fit(deadline)
        self.fitted += instant

    def time_share(self, share: float) -> float:
        """Return the deadline that allows this share of the time that is left."""
        return share_of_time(self.run.deadline, share)


def share_of_time(deadline: float, share: float) -> float:
    now = clock.now()
    return now + (deadline - now) * share
