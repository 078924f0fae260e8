"""Decides which candidates to fit: the model that the user named, or auto's successive halving."""

from dataclasses import replace

import numpy as np

from vicinal.errors import InputError
from vicinal.features.ceiling import cycles_would_help
from vicinal.notes import log
from vicinal.selection.candidates import Candidate, Candidates, share_of_time
from vicinal.tasks import Problem, Traits
from vicinal.tasks.base import Recipes
from vicinal.training import clock

# These are shares of the time that is left.
_FOR_NAMED_MODEL = 0.8
_FOR_FIRST_RUNG = 0.25
_FOR_BASELINES = 0.2

_FINALISTS = 3
_MORE_SEEDS = 3
_CLOSE = 1.15  # A loss within this factor of the best is worth another seed.
_CEILING_ROUNDS = 4
_SMALL_WORK = 50_000
_FOR_FULL_BATCHES = "layers", "epochs", "patience", "averaging", "consistency"


def default_budget(traits: Traits) -> float:
    return float(np.clip(round(60 * (traits.work / _SMALL_WORK) ** 0.8, -1), 60, 480))


def fit_named_model(candidates: Candidates) -> None:
    problem = candidates.problem
    variants = problem.task.variants(problem, candidates.run)
    share = _FOR_NAMED_MODEL if problem.request.settings.baselines else 1
    candidates.fit_all(
        [candidates.new(name, recipe) for name, recipe in variants.items()],
        candidates.time_share(share),
    )
    first = candidates.fitted[0]
    for each in sorted(candidates.fitted, key=Candidate.best_loss)[1:]:
        each.is_dropped = True
    baselines = problem.task.baselines(problem, first.settings)
    candidates.fit_baselines(baselines, candidates.run.deadline)


def auto_baselines(problem: Problem) -> Recipes:
    return _suited_to_sampling(problem.task.baselines(problem, None), problem)


class SuccessiveHalving:
    """Every recipe trains briefly, and the best few train to the end and then from more seeds.

    The order of the work depends on the clock only when time runs short.
    """

    def __init__(self, candidates: Candidates, budget: float) -> None:
        self._candidates = candidates
        self._problem = candidates.problem
        self._run = candidates.run
        self._budget = budget

    def search(self) -> None:
        candidates = self._candidates
        problem = self._problem
        recipes = self._with_cycles(problem.task.candidates(problem, self._budget))
        recipes = _suited_to_sampling(recipes, problem)
        entrants = [candidates.new(name, {"tempered": True, **r}) for name, r in recipes.items()]
        if len(problem.validation) == 0:
            self._run.notes.warn(
                f"With no validation rows to choose by, auto trains {entrants[0].name}."
            )
            candidates.fit_all(entrants[:1], candidates.time_share(_FOR_NAMED_MODEL))
            candidates.fit_baselines(auto_baselines(problem), self._run.deadline)
            return

        log.info(f"Trying {', '.join(recipes)}.")
        finalists = self._first_rung(entrants)
        self._final_rung(finalists)
        self._more_seeds(finalists)

    def _first_rung(self, entrants: list[Candidate]) -> list[Candidate]:
        """Train each for a few epochs, fit the baselines, and return the finalists."""
        candidates = self._candidates
        problem = self._problem
        epochs = problem.task.first_rung_epochs
        if problem.traits.is_sampled:
            epochs = problem.request.settings.patience // 2 + 1
        deadline = candidates.time_share(_FOR_FIRST_RUNG)
        candidates.fit_all(entrants, deadline, pause_after=epochs, may_skip=True, may_fail=True)
        ranked = [each for each in candidates.fitted if each.history.validation]
        candidates.fit_baselines(auto_baselines(problem), candidates.time_share(_FOR_BASELINES))
        ranked.sort(key=lambda each: each.best_loss(epochs))
        for each in ranked[_FINALISTS:]:
            has_converged = each.history.is_finished and len(each.history.training) <= epochs
            each.is_dropped = not has_converged
        return ranked[:_FINALISTS]

    def _final_rung(self, finalists: list[Candidate]) -> None:
        deadline = self._run.deadline
        for each in finalists:  # Each takes half of what is left, so the best gets the most.
            self._go_on(each, share_of_time(deadline, 1 if each is finalists[-1] else 0.5))
        finalists.sort(key=Candidate.best_loss)
        for each in finalists:
            self._go_on(each, deadline)

    def _more_seeds(self, finalists: list[Candidate]) -> None:
        request = self._problem.request
        close = [
            each for each in finalists if each.best_loss() <= _CLOSE * finalists[0].best_loss()
        ]
        for number, each in enumerate((close * _MORE_SEEDS)[:_MORE_SEEDS], 1):
            if clock.now() + 0.7 * each.seconds < self._run.deadline:
                seed = (request.settings.seed + number) % 2**32
                settings = request.recorded(each.settings) | {"seed": seed}
                again = self._candidates.new(f"{each.name}, seed {seed}", settings, forced=settings)
                self._candidates.fit_all([again], self._run.deadline, may_fail=True)

    def _go_on(self, candidate: Candidate, deadline: float) -> None:
        history = candidate.history
        epoch_seconds = candidate.seconds / (len(history.training) + 1)
        is_too_late = clock.now() + 3 * epoch_seconds > deadline
        if history.is_finished or is_too_late or self._run.checkpoint.should_stop():
            return
        try:
            candidate.fit(deadline - 2 * epoch_seconds)  # It still has to predict.
        except InputError as error:  # It diverged, and keeps the weights that it had.
            candidate.history = replace(history, is_finished=True)
            self._run.notes.warn(f"Stopped {candidate.name}: {error}")

    def _with_cycles(self, recipes: Recipes) -> Recipes:
        """Put cycle features first if they raise the WL ceiling, judged without the test rows."""
        problem = self._problem
        seeds = np.r_[problem.train.seeds[0], problem.validation.seeds[0]]
        values = np.r_[problem.train.truth[:, 0], problem.validation.truth[:, 0]]

        def classes_of(rounds: int | None, with_cycles: bool) -> np.ndarray | None:
            classes = problem.task.wl_classes(problem.data, rounds, with_cycles)
            return None if classes is None else classes[seeds]

        label = problem.targets.each[0].as_label(values)
        if not cycles_would_help(classes_of, _CEILING_ROUNDS, label):
            return recipes
        self._run.notes.say(
            "Some rows with different labels look the same to message passing, "
            "so cycle counts are added."
        )
        return problem.task.with_cycles(recipes) | recipes


def _suited_to_sampling(recipes: Recipes, problem: Problem) -> Recipes:
    """Keep the recipes that can be sampled, with the fan-out's depth and epochs of many steps."""
    traits = problem.traits
    if not traits.is_sampled:
        return recipes
    kept: Recipes = {}
    for name, recipe in recipes.items():
        if problem.request.resolve(recipe).requires_full_graph and not problem.request.has_time:
            continue
        own = {key: value for key, value in recipe.items() if key not in _FOR_FULL_BATCHES}
        if recipe.get("layers") == 1:
            own["layers"] = 1
        if traits.is_huge and "structure" in own:
            own["structure"] = "none" if traits.has_features else "degrees"
        kept[name] = own
    return kept
