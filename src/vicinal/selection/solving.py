"""Takes a request to its outcome: a model, its predictions, its scores and the verdict."""

from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from vicinal.errors import InputError
from vicinal.notes import Notes
from vicinal.registry import imported
from vicinal.selection import describing
from vicinal.selection.budget import Budget, folds_to_test
from vicinal.selection.candidates import Candidates, share_of_time
from vicinal.selection.choice import Choice
from vicinal.selection.decisions import with_decisions
from vicinal.selection.findings import Findings, findings_of
from vicinal.selection.memory import estimated_bytes
from vicinal.selection.predicting import predictions_of
from vicinal.selection.refit_plan import plan_refit
from vicinal.selection.refitting import Refit, refit
from vicinal.selection.repeating import Plan, Repeat, as_before, fit_plan, read_repeats
from vicinal.selection.scoring import over_seeds, scores_of
from vicinal.selection.search import SuccessiveHalving, fit_named_model
from vicinal.selection.unused_options import warn_of_unused_options
from vicinal.selection.verdict import verdict_of
from vicinal.settings import Request
from vicinal.store.records import ModelRecord
from vicinal.tasks import Problem, Problems
from vicinal.training import Run, clock
from vicinal.training.planning import with_batches_for_every_rank

_SCORE_KEYS = "verdict", "validation", "test", "baselines", "rows", "chosen", "folds"


class Outcome(NamedTuple):
    model: ModelRecord
    predictions: pl.DataFrame
    metrics: dict[str, Any]
    findings: Findings


def solve(request: Request, run: Run) -> Outcome:
    started = clock.now()
    request = with_batches_for_every_rank(request)
    settings = request.settings
    repeats: list[Repeat | None] = [None] * settings.seeds
    if settings.repeat:
        earlier = read_repeats(request)
        request = as_before(request, earlier[0], run.notes)
        repeats = [*earlier]

    trial = _Trial(request, run, repeats[0], suffix="")
    budget = Budget(trial.first, started, bool(settings.repeat), run.notes)
    memory = estimated_bytes(trial.first, budget.search_seconds, run)
    if memory:
        run.notes.say(f"The job needs about {memory / 1e9:.1f} GB of memory.")
    trial.choose(budget.search_seconds, *budget.deadlines(0, request.refits))
    outcome = trial.outcome()
    outcome.metrics["estimated_gigabytes"] = round(memory / 1e9, 1) if memory else None
    if settings.seeds == 1:
        return outcome

    metrics = outcome.metrics
    runs = [{"seed": settings.seed} | {key: metrics[key] for key in _SCORE_KEYS if key in metrics}]
    quiet = replace(run, notes=Notes(quiet=True))
    for number in range(1, settings.seeds):
        if run.checkpoint.should_stop():
            break
        seed = (settings.seed + number) % 2**32
        own = request.with_given({"seed": seed})
        trial = _Trial(own, quiet, repeats[number], suffix=f" (run {number + 1})")
        trial.choose(budget.search_seconds, *budget.deadlines(number, has_refit=False))
        runs.append({"seed": seed, **trial.scores()})
    interrupted = {"interrupted": True} if run.checkpoint.stopped_early else {}
    return outcome._replace(metrics=metrics | {"seeds": over_seeds(runs)} | interrupted)


class _Trial:
    """The work of one seed."""

    def __init__(self, request: Request, run: Run, repeat: Repeat | None, suffix: str) -> None:
        self._run = run
        self._repeat = repeat
        self._suffix = suffix
        self._problems: Problems = imported(request.task.build).problems(request, run)
        started = clock.working_time()
        self.first = with_decisions(self._problems.build(self._problems.splits[0], run))
        self._building_seconds = clock.working_time() - started
        self._choices: list[Choice] = []

    def choose(self, seconds: float, deadline: float, last_moment: float) -> None:
        """Choose a model for each fold by the `deadline`. All else is due at the `last_moment`."""
        self._last_moment = last_moment
        splits = self._problems.splits
        asked = self.first.request.split.folds
        plans = self._repeat.plans if self._repeat else []
        if len(plans) > len(splits) or (asked and plans and len(plans) != asked):
            raise InputError(
                f"{self.first.request.settings.repeat} is from a run with other --folds."
            )
        folds = len(plans) or folds_to_test(self.first, len(splits), seconds)
        for fold, split in enumerate(splits[:folds]):
            is_late = not asked and not plans and clock.now() > deadline
            if fold and (is_late or self._run.checkpoint.should_stop()):
                break
            problem = self.first
            run = self._run
            if fold:
                run = run if asked else replace(run, notes=Notes(quiet=True))
                problem = with_decisions(self._problems.build(split, run), self.first)
            # A checkpoint's network must never resume on a split other than its own.
            suffix = f" (fold {fold + 1})" if fold or (len(splits) > 1 and not asked) else ""
            run = replace(run, deadline=share_of_time(deadline, 1 / (folds - fold)))
            candidates = Candidates(problem, run, suffix + self._suffix, last_moment)
            plan = plans[fold] if plans else None
            self._choices.append(_choose(candidates, plan, fold, folds, seconds / folds))
        if self._run.checkpoint.stopped_early:
            del self._choices[1:]

    def scores(self) -> dict[str, Any]:
        return {"verdict": verdict_of(self._choices), **scores_of(self._choices)}

    def outcome(self) -> Outcome:
        """With folds, the first is the one that is described."""
        run = self._run
        choices = self._choices
        first = choices[0]
        request = first.problem.request
        scores = self.scores()
        findings = findings_of(choices)
        ceiling = describing.wl_ceiling(first) if request.settings.baselines else None
        again = self._refit()
        saved = again or first
        describing.describe_training(first, bool(again and again.plan.is_cut_short), run)
        describing.describe_decisions(saved.ensemble.targets, choices, run.notes)
        warn_of_unused_options(first, run.notes)
        history = first.lead.history
        metrics = {
            "task": request.task.name,
            "model": request.model,
            **scores,
            **describing.flag_of(saved.ensemble.targets, request),
            "refit": again.record() if again else None,
            "leaderboard": first.leaderboard(),
            "wl_ceiling": ceiling,
            **({"interrupted": True} if run.checkpoint.stopped_early else {}),
            "epochs": len(history.training),
            "best_epoch": history.best_epoch,
            "settings": request.recorded(
                request.settings if request.is_auto else first.lead.settings
            ),
        }
        model: ModelRecord = {
            "task": request.task.name,
            "model": request.model,
            "settings": request.recorded(request.settings),
            "has_time": request.has_time,
            "task_state": saved.problem.task.state(saved.ensemble),
            "ensemble": saved.ensemble.state(),
        }
        return Outcome(
            model, predictions_of(choices, again, self._problems.kept, run), metrics, findings
        )

    def _refit(self) -> Refit | None:
        run = self._run
        split = self.first.split
        has_learnt_all = len(split.validation) + len(split.test) == 0
        if not self.first.request.refits or has_learnt_all or run.checkpoint.should_stop():
            return None
        if self._repeat:
            plan = self._repeat.refit
        else:
            seconds = self._last_moment - clock.now() - self._building_seconds
            plan = plan_refit(self._choices, seconds)
        again = None
        if plan:
            members = [self._choices[s.fold].candidates[s.name] for s in plan.steps if s.weight]
            deadline = self._last_moment - sum(each.prediction_seconds for each in members)
            again = refit(self._problems, self._choices, plan, replace(run, deadline=deadline))
        if run.checkpoint.stopped_early:
            return None
        if again is None:
            run.notes.warn(
                "There was no time to refit, so the saved model has learnt from the training rows "
                "alone. Give a longer --time-budget."
            )
        return again


def _choose(
    candidates: Candidates, plan: Plan | None, fold: int, folds: int, seconds: float
) -> Choice:
    problem: Problem = candidates.problem
    if plan:
        fit_plan(candidates, plan)
        if not candidates.run.checkpoint.stopped_early:
            return Choice(candidates, {each.name: each.weight for each in plan if each.weight})
    elif problem.request.is_auto:
        search = SuccessiveHalving(
            candidates,
            seconds,
            is_first_fold=fold == 0,
            will_refit=folds == 1 and candidates.last_moment > candidates.run.deadline,
        )
        # The folds that auto makes already give the saved model many members.
        search.search(with_more_seeds=folds == 1 or bool(problem.request.split.folds))
    else:
        fit_named_model(candidates)
    return Choice(candidates)
