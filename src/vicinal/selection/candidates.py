"""Fits one problem's candidate models, each within its share of the time."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from vicinal.data.examples import Examples
from vicinal.errors import InputError
from vicinal.estimators import Estimator, build_estimator
from vicinal.estimators.ranking import Ranker, Ranking
from vicinal.options import Recipe
from vicinal.settings import Settings
from vicinal.tasks import Problem
from vicinal.training import History, OutOfTimeError, Run, clock

NO_GRAPH = "no_graph"
# Whatever the user gave for the graph model, a baseline gets nothing from the graph by these.
_WITHOUT_GRAPH: Recipe = {
    "structure": "none",
    "cycles": False,
    "label_inputs": False,
    "diffusion": 0,
}
_MANY_ROWS = 50_000
_RANKINGS_TO_COME = 3  # These are the pool, the test links, and a share of the blends' rankings.
_REFIT_COST = 2.5  # It has more rows and more rounds, and networks need their share.
_MOST_FOR_PREDICTING = 0.6  # This is a share of the time.


@dataclass(eq=False)
class Candidate:
    name: str
    estimator: Estimator
    problem: Problem
    run: Run
    is_baseline: bool = False
    is_dropped: bool = False  # It was stopped early or cannot be saved, so is in no blend.
    seconds: float = 0.0
    shared_seconds: float = 0.0  # This went on work that other candidates share, such as features.
    prediction_seconds: float = 0.0  # This estimates the time to predict every row.
    ranking_seconds: float = 0.0  # This went on ranking the validation links, if there are any.
    history: History = field(init=False)
    validation_outputs: Tensor = field(init=False)
    validation_ranking: Ranking = field(init=False)

    @property
    def settings(self) -> Settings:
        return self.estimator.settings

    @property
    def epoch_seconds(self) -> float:
        return self.seconds / (len(self.history.training) + 1)

    @property
    def refit_seconds(self) -> float:
        """The part of `seconds` that a refit would have to spend again."""
        own = self.estimator.refit_seconds
        return self.seconds if own is None else own

    @property
    def test_seconds(self) -> float:
        """An estimate of the time to predict the test rows, and to rank them and a pool."""
        problem = self.problem
        passes = self.estimator.passes_for_all_rows
        share = 1 / (passes or len(problem.rows) / max(len(problem.test), 1))
        return share * self.prediction_seconds + _RANKINGS_TO_COME * self.ranking_seconds

    def prepare(self) -> None:
        problem = self.problem
        started = clock.working_time()
        self.estimator.prepare(problem.data, problem.train, problem.validation, self.run)
        # The first candidate to need the shared work pays for it, but each would have had to.
        spent = problem.data.derive("seconds of shared work", dict)
        kind = self.settings.spec.is_network, self.settings.spec.uses_graph
        spent[kind] = self.shared_seconds = spent.get(kind, 0) + clock.working_time() - started

    def fit(self, deadline: float, pause_after: float = math.inf) -> None:
        """Train the model, or go on training it, and predict the validation rows."""
        problem = self.problem
        started = clock.working_time()
        run = replace(self.run, deadline=deadline, pause_after=pause_after)
        self.history = self.estimator.fit(problem.data, problem.train, problem.validation, run)
        trained = clock.working_time()
        self.validation_outputs = self.predict(problem.data, problem.validation)
        self.seconds += clock.working_time() - started
        if not self.prediction_seconds and len(problem.validation):
            self.prediction_seconds = self._time_for_all_rows(clock.working_time() - trained)
        if lists := problem.task.lists(problem, "validation"):
            started = clock.working_time()
            with torch.no_grad():
                ranker = Ranker.of([(self.estimator, 1.0)], problem.data, self.run)
                self.validation_ranking = ranker.rank(lists)
            self.ranking_seconds = clock.working_time() - started

    @cached_property
    def test_outputs(self) -> Tensor:
        return self.predict(self.problem.scoring_data, self.problem.test)

    def best_loss(self, epochs: int | None = None) -> float:
        """Return the lowest validation loss of training, or of its first epochs."""
        return min(self.history.validation[:epochs], default=math.inf)

    def recipe(self) -> dict[str, Any]:
        """Return the settings that train this very model again, with no clock."""
        epochs = self.history.best_epoch or self.settings.epochs
        return self.problem.request.recorded(self.settings) | {
            "time_budget": None,
            "epochs": epochs,
        }

    def _time_for_all_rows(self, for_validation: float) -> float:
        problem = self.problem
        if passes := self.estimator.passes_for_all_rows:
            return passes * for_validation
        if len(problem.rows) > _MANY_ROWS and math.isfinite(self.run.deadline):
            # The first time included work that is done only once, and left out what was cached.
            started = clock.working_time()
            self.predict(problem.data, problem.validation.take(slice(None)))
            for_validation = clock.working_time() - started
        for_folds = self.shared_seconds if self.estimator.uses_labels else 0
        return for_folds + for_validation * len(problem.rows) / len(problem.validation)

    @torch.no_grad()
    def predict(self, data: object, examples: Examples) -> Tensor:
        if len(examples) == 0:
            return torch.empty(0, self.problem.targets.width)
        return self.estimator.predict(data, examples, self.run)


class Candidates:
    """The candidates that have been fitted so far, in order."""

    def __init__(self, problem: Problem, run: Run, suffix: str, last_moment: float) -> None:
        """Training ends at the run's deadline, and the predictions are due at the `last_moment`.

        `suffix` sets these candidates apart from those of other folds, in the checkpoint.
        """
        self.problem = problem
        self.run = run
        self.last_moment = last_moment
        self.fitted: list[Candidate] = []
        self.left_out: list[Candidate] = []  # There was no time for these.
        self.text_features: str | None = None  # Once auto has chosen this, it is the default.
        self.seconds_in_all = max(last_moment - clock.now(), 0)
        self._suffix = suffix
        self._compiling_before = clock.paused_seconds()

    @property
    def deadline(self) -> float:
        """The end of training, which leaves time for scoring and for the slowest predictions."""
        slowest = max((each.prediction_seconds for each in self.fitted), default=0)
        reserved = slowest + sum(each.test_seconds for each in self.fitted)
        # Kernels compile on first use. The work that comes later shares that loss of time.
        compiling = clock.paused_seconds() - self._compiling_before
        spare = (self.last_moment - self.run.deadline) / 2 if compiling else 0
        own_end = self.run.deadline + min(compiling, spare)
        most_reserved = _MOST_FOR_PREDICTING * self.seconds_in_all
        return min(own_end, self.last_moment - min(reserved, most_reserved))

    def reserve_for_refit(self) -> None:
        """End the search sooner, if need be, so that the best models so far can be refitted."""
        targets = self.problem.targets
        truth = self.problem.validation.truth

        def loss(each: Candidate) -> float:
            return targets.validation_loss(each.validation_outputs, truth, is_tempered=True)

        best = sorted(self.fitted, key=loss)[:2]
        needed = _REFIT_COST * sum(each.refit_seconds + each.shared_seconds for each in best)
        end = max(self.last_moment - needed, share_of_time(self.run.deadline, 0.25))
        self.run = replace(self.run, deadline=min(self.run.deadline, end))

    def time_share(self, share: float) -> float:
        """Return the deadline that allows this share of the time that is left."""
        return share_of_time(self.deadline, share)

    def new(self, name: str, recipe: Recipe, forced: Recipe | None = None) -> Candidate:
        settings = self.problem.request.resolve(
            {"text_features": self.text_features, **recipe}, forced
        )
        estimator = build_estimator(settings, self.problem.targets)
        run = replace(self.run, name=name + self._suffix)
        is_dropped = not estimator.can_be_saved(self.problem.data)
        if is_dropped and settings.model == self.problem.request.model:
            raise InputError(f"--model {settings.model} needs --outcome, to have inputs later on.")
        return Candidate(name, estimator, self.problem, run, is_dropped=is_dropped)

    def new_baseline(self, name: str, recipe: Recipe) -> Candidate:
        defaults = self.problem.request.resolve(recipe).spec.defaults
        candidate = self.new(name, recipe, forced={**_WITHOUT_GRAPH, **defaults})
        candidate.is_baseline = True
        return candidate

    def baselines(self) -> list[Candidate]:
        """List those still to fit. Without --baselines, they are only those that cost nothing."""
        request = self.problem.request
        wanted = []
        for name, recipe in self.problem.task.baselines(self.problem).items():
            spec = request.resolve(recipe).spec
            is_fitted = spec.name == request.model or any(each.name == name for each in self.fitted)
            if not is_fitted and (request.settings.baselines or spec.is_instant):
                wanted.append(self.new_baseline(name, recipe))
        return wanted

    def without_graph(self, original: Candidate) -> list[Candidate]:
        """List the same network with the graph taken away, unless that is needless or fitted."""
        problem = self.problem
        request = problem.request
        model = problem.task.network_without_graph
        if not (model and request.settings.baselines and problem.traits.has_own_columns):
            return []
        like = request.recorded(original.settings) if original.settings.spec.is_network else {}
        is_first = all(each.name != NO_GRAPH for each in self.fitted)
        name = NO_GRAPH if is_first else f"{original.name} without the graph"
        twin = self.new_baseline(name, {**like, "model": model})
        options = "model", *twin.settings.effective_options

        def is_alike(other: Candidate) -> bool:
            return all(getattr(other.settings, n) == getattr(twin.settings, n) for n in options)

        return [] if any(map(is_alike, self.fitted)) else [twin]

    def fit(
        self,
        candidate: Candidate,
        share: float,
        *,
        pause_after: float = math.inf,
        is_optional: bool = False,
    ) -> None:
        """Give it a share of the time that is left. If it is optional, a failure is a warning."""
        is_instant = candidate.settings.spec.is_instant
        if self.fitted and self.run.checkpoint.should_stop() and not is_instant:
            return
        candidate.run = replace(candidate.run, is_optional=is_optional)
        try:
            candidate.prepare()
            candidate.fit(self.time_share(share), pause_after)
        except OutOfTimeError:
            self.leave_out(candidate)
        except InputError as error:
            if not is_optional:
                raise
            self.run.notes.warn(f"Left out {candidate.name}: {error}")
        else:
            self.fitted.append(candidate)

    def fit_all(self, candidates: list[Candidate], share: float, is_optional: bool = False) -> None:
        """Divide a share of the time that is left equally. What one leaves goes to the others."""
        for place, candidate in enumerate(candidates):
            own = share / (len(candidates) - place)
            self.fit(candidate, own, is_optional=is_optional)
            share = (share - own) / (1 - own) if own < 1 else 1

    def leave_out(self, candidate: Candidate) -> None:
        self.left_out.append(candidate)


def share_of_time(deadline: float, share: float) -> float:
    now = clock.now()
    return now + (deadline - now) * share
