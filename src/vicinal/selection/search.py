"""Decides which candidates to fit: the model that the user named, or auto's successive halving."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vicinal.errors import InputError
from vicinal.features.ceiling import cycles_would_help
from vicinal.selection.budget import can_train_networks
from vicinal.selection.candidates import Candidate, Candidates
from vicinal.selection.text_forms import TITLES, ranked_text_forms
from vicinal.tasks import Problem
from vicinal.tasks.base import Recipes
from vicinal.training import clock

# These are shares of the time that is left.
_FOR_NAMED_MODEL = 0.7
_FOR_FIRST_RUNG = 0.4
_FOR_ONE_ENTRANT = 0.25
_FOR_LATE_ENTRANT = 0.1
_FOR_NO_GRAPH = 0.15
_MOST_IF_SHORT = 0.3

_LEAST_SECONDS = 0.4  # Hardly any model learns in less.

_FINALISTS = 3
_MORE_SEEDS = 3
_CLOSE = 1.15  # A loss within this factor of the best is worth another seed.
_CEILING_ROUNDS = 4
_FOR_FULL_BATCHES = "layers", "epochs", "patience", "averaging", "consistency"


class Scope(NamedTuple):
    """Where one search stands in the whole job."""

    seconds: float
    is_first_fold: bool
    precedes_refit: bool  # All the time after this search is for the refit of its own choice.
    tries_more_seeds: bool


def fit_named_model(candidates: Candidates) -> None:
    problem = candidates.problem
    variants = problem.task.variants(problem, candidates.run)
    share = _FOR_NAMED_MODEL if problem.request.settings.baselines else 1
    candidates.fit_all([candidates.new(name, recipe) for name, recipe in variants.items()], share)
    for each in sorted(candidates.fitted, key=Candidate.best_loss)[1:]:
        each.is_dropped = True
    fit_baselines(candidates, candidates.fitted[0])


def fit_baselines(candidates: Candidates, model: Candidate) -> None:
    """Give the baselines for this model all the time that is left."""
    baselines = [*candidates.baselines(), *candidates.without_graph(model)]
    baselines.sort(key=lambda each: each.settings.spec.is_network)
    candidates.fit_all(baselines, 1, is_optional=True)


class SuccessiveHalving:
    """The quick models are fitted first. Then every network trains briefly, and the best go on.

    The order of the work depends on the clock only when time runs short.
    """

    def __init__(self, candidates: Candidates, scope: Scope) -> None:
        self._candidates = candidates
        self._problem = candidates.problem
        self._run = candidates.run
        self._scope = scope

    def search(self) -> None:
        candidates = self._candidates
        problem = self._problem
        recipes = self._with_cycles(self._recipes())
        recipes = _suited_to_sampling(recipes, problem)
        entrants = [candidates.new(name, {"tempered": True, **r}) for name, r in recipes.items()]
        networks = [each for each in entrants if each.settings.spec.is_network]
        if len(problem.validation) == 0:
            self._run.notes.warn(
                f"With no validation rows to choose by, auto trains {networks[0].name}."
            )
            candidates.fit(networks[0], _FOR_NAMED_MODEL)
            fit_baselines(candidates, networks[0])
            return

        self._run.notes.detail(f"Trying {', '.join(recipes)}.")
        self._fit_quick_models([each for each in entrants if each not in networks])
        if self._scope.precedes_refit:
            candidates.reserve_for_refit()
        has_model = not all(each.settings.spec.is_instant for each in candidates.fitted)
        if has_model and not can_train_networks(problem, self._scope.seconds, candidates.deadline):
            candidates.left_out += networks
            return
        finalists = self._first_rung(networks)
        self._fit_without_graph(finalists, _FOR_NO_GRAPH)
        self._final_rung(finalists)
        self._fit_without_graph(finalists, 1)
        if self._scope.tries_more_seeds and problem.task.tries_more_seeds:
            self._more_seeds(finalists)

    def _recipes(self) -> Recipes:
        """With a text model, they suit the best form of the text. One takes the next best."""
        problem = self._problem
        task = problem.task
        seconds = self._scope.seconds
        forms = ranked_text_forms(self._candidates)
        if not forms:
            return task.candidates(problem, seconds)

        def suited_to(form: str) -> Recipes:
            traits = task.traits_with_text(problem, form)
            return task.candidates(replace(problem, traits=traits), seconds)

        self._candidates.text_features = forms[0]
        probe = task.text_probe(problem)
        recipes = {name: each for name, each in suited_to(forms[0]).items() if each != probe}
        for form in forms[1:2]:
            for name, recipe in suited_to(form).items():
                if problem.request.resolve(recipe).spec.is_network:
                    recipes[f"{name} on {TITLES[form]}"] = {**recipe, "text_features": form}
                    break
        return recipes

    def _fit_quick_models(self, entrants: list[Candidate]) -> None:
        """In a very short search they get more than their shares, as networks would waste it."""
        candidates = self._candidates
        for each in *candidates.baselines(), *entrants:
            seconds = candidates.deadline - clock.now()
            # Features of the graph take longer than any baseline takes for the test rows.
            slowest = max((other.test_seconds for other in candidates.fitted), default=0)
            if each.is_baseline or seconds > slowest:
                least = min(_LEAST_SECONDS / max(seconds, _LEAST_SECONDS), _MOST_IF_SHORT)
                candidates.fit(each, max(each.settings.spec.time_share, least), is_optional=True)
            else:
                candidates.leave_out(each)

    def _first_rung(self, networks: list[Candidate]) -> list[Candidate]:
        """Train each for a few epochs, and return the finalists.

        The first fold always trains one that needs no labels, for embeddings and for other graphs.
        """
        candidates = self._candidates
        problem = self._problem
        epochs = problem.task.first_rung_epochs
        if problem.traits.is_sampled:
            epochs = problem.request.settings.patience // 2 + 1
        # The rung is measured in working time, so that compiling kernels leaves nothing out.
        allowed = candidates.time_share(_FOR_FIRST_RUNG) - clock.now()
        ranked: list[Candidate] = []
        has_graph_model = not all(each.is_baseline for each in candidates.fitted)
        if allowed < _LEAST_SECONDS / 2 and has_graph_model and not self._scope.is_first_fold:
            candidates.left_out += networks
            return []
        for each in networks:
            # A few well-trained networks are worth more than many that have barely begun.
            half_a_rung = epochs / 2 * min((other.epoch_seconds for other in ranked), default=0)
            spent = sum(other.seconds for other in ranked)
            is_late = bool(ranked) and spent + half_a_rung > allowed
            is_only_one_without_labels = not each.settings.label_inputs and all(
                other.settings.label_inputs for other in ranked
            )
            if is_late and not (self._scope.is_first_fold and is_only_one_without_labels):
                candidates.leave_out(each)
                continue
            is_last_hope = each is networks[-1] and all(c.is_baseline for c in candidates.fitted)
            share = _FOR_LATE_ENTRANT if is_late else _FOR_ONE_ENTRANT
            candidates.fit(each, share, pause_after=epochs, is_optional=not is_last_hope)
            if each in candidates.fitted:
                ranked.append(each)
        ranked.sort(key=lambda each: each.best_loss(epochs))
        for each in ranked[_FINALISTS:]:
            has_converged = each.history.is_finished and len(each.history.training) <= epochs
            each.is_dropped = not has_converged
        return ranked[:_FINALISTS]

    def _fit_without_graph(self, finalists: list[Candidate], share: float) -> None:
        candidates = self._candidates
        for leader in finalists[:1]:
            for twin in candidates.without_graph(leader):
                if clock.now() + 2 * leader.epoch_seconds < candidates.deadline:
                    candidates.fit(twin, share, is_optional=True)
                else:
                    candidates.leave_out(twin)

    def _final_rung(self, finalists: list[Candidate]) -> None:
        candidates = self._candidates
        for each in finalists:  # Each takes half of what is left, so the best gets the most.
            self._go_on(each, candidates.time_share(1 if each is finalists[-1] else 0.5))
        finalists.sort(key=Candidate.best_loss)
        twins = [c for c in candidates.fitted if c.is_baseline and c.settings.spec.is_network]
        for each in *finalists, *twins:
            self._go_on(each, candidates.deadline)

    def _more_seeds(self, finalists: list[Candidate]) -> None:
        candidates = self._candidates
        request = self._problem.request
        close = [
            each for each in finalists if each.best_loss() <= _CLOSE * finalists[0].best_loss()
        ]
        for number, each in enumerate((close * _MORE_SEEDS)[:_MORE_SEEDS], 1):
            if each.history.is_finished and clock.now() + 0.7 * each.seconds < candidates.deadline:
                seed = (request.settings.seed + number) % 2**32
                settings = request.recorded(each.settings) | {"seed": seed}
                again = candidates.new(f"{each.name}, seed {seed}", settings, forced=settings)
                candidates.fit(again, 1, is_optional=True)

    def _go_on(self, candidate: Candidate, deadline: float) -> None:
        history = candidate.history
        epoch_seconds = candidate.epoch_seconds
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
        resolve = problem.request.resolve
        networks = {name: each for name, each in recipes.items() if resolve(each).spec.is_network}
        return problem.task.with_cycles(networks) | recipes


def _suited_to_sampling(recipes: Recipes, problem: Problem) -> Recipes:
    """Keep the recipes that can be sampled, with the fan-out's depth and epochs of many steps."""
    traits = problem.traits
    if not traits.is_sampled:
        return recipes
    kept: Recipes = {}
    for name, recipe in recipes.items():
        settings = problem.request.resolve(recipe)
        if not settings.spec.is_network:
            kept[name] = recipe
            continue
        if settings.requires_full_graph and not problem.request.has_time:
            continue
        own = {key: value for key, value in recipe.items() if key not in _FOR_FULL_BATCHES}
        if recipe.get("layers") == 1:
            own["layers"] = 1
        if traits.is_huge and "structure" in own:
            own["structure"] = "none" if traits.has_features else "degrees"
        kept[name] = own
    return kept
