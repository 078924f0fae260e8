"""The work of one seed: a search in each fold, the scores, the refit and the predictions."""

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
from vicinal.selection.periods import scores_by_period
from vicinal.selection.predicting import predictions_of
from vicinal.selection.refit_plan import plan_refit
from vicinal.selection.refitting import Refit, refit
from vicinal.selection.repeating import Plan, Repeat, fit_plan
from vicinal.selection.scoring import scores_of
from vicinal.selection.search import Scope, SuccessiveHalving, fit_named_model
from vicinal.selection.unused_options import warn_of_unused_options
from vicinal.selection.verdict import verdict_of
from vicinal.settings import Request
from vicinal.store.records import ModelRecord
from vicinal.tasks import Problems
from vicinal.training import Run, clock


class Outcome(NamedTuple):
    model: ModelRecord
    predictions: pl.DataFrame
    metrics: dict[str, Any]
    findings: Findings


class Trial:
    def __init__(self, request: Request, run: Run, repeat: Repeat | None, suffix: str) -> None:
        self._run = run
        self._repeat = repeat
        self._suffix = suffix
        self._problems: Problems = imported(request.task.build).problems(request, run)
        started = clock.working_time()
        self.first = with_decisions(self._problems.build(self._problems.splits[0], run))
        self._building_seconds = clock.working_time() - started
        self._choices: list[Choice] = []

    def choose(self, budget: Budget, seed_number: int) -> None:
        """Choose a model for each fold. Only the first seed has a refit to leave time for."""
        has_refit = self.first.request.refits and seed_number == 0
        deadline, self._last_moment = budget.deadlines(seed_number, has_refit)
        splits = self._problems.splits
        asked = self.first.request.split.folds
        plans = self._repeat.plans if self._repeat else []
        if len(plans) > len(splits) or (asked and plans and len(plans) != asked):
            raise InputError(
                f"{self.first.request.settings.repeat} is from a run with other --folds."
            )
        folds = len(plans) or folds_to_test(self.first, len(splits), budget.search_seconds)
        for fold, split in enumerate(splits[:folds]):
            is_late = not asked and not plans and clock.now() > deadline
            if fold and (is_late or self._run.checkpoint.should_stop()):
                break
            self._announce(fold, folds)
            problem = self.first
            run = self._run
            if fold:
                run = run if asked else replace(run, notes=Notes(quiet=True))
                problem = with_decisions(self._problems.build(split, run), self.first)
            # A checkpoint's network must never resume on a split other than its own.
            suffix = f" (fold {fold + 1})" if fold or (len(splits) > 1 and not asked) else ""
            run = replace(run, deadline=share_of_time(deadline, 1 / (folds - fold)))
            candidates = Candidates(problem, run, suffix + self._suffix, self._last_moment)
            scope = Scope(
                seconds=budget.search_seconds / folds,
                is_first_fold=fold == 0,
                precedes_refit=has_refit and folds == 1,
                # The folds that auto makes already give the saved model many members.
                tries_more_seeds=folds == 1 or bool(asked),
            )
            self._choices.append(_choose(candidates, plans[fold] if plans else None, scope))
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
        text_model = describing.used_text_model(request, run)
        history = first.lead.history
        metrics = {
            "task": request.task.name,
            "model": request.model,
            **scores,
            **scores_by_period(first),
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
            "has_triples": request.has_triples,
            "text_model": text_model.record if text_model else None,
            "profile": saved.problem.task.profile(saved.problem, saved.ensemble).state(),
            "task_state": saved.problem.task.state(saved.ensemble),
            "ensemble": saved.ensemble.state(),
        }
        predictions = predictions_of(choices, again, self._problems.kept, run)
        if text_model:
            metrics["text_model"] = describing.text_model_facts(text_model)
        return Outcome(model, predictions, metrics, findings)

    def _announce(self, fold: int, folds: int) -> None:
        request = self.first.request
        work = "Training and comparing models" if request.is_auto else f"Training {request.model}"
        place = f", in fold {fold + 1} of {folds}" if folds > 1 else ""
        if place and folds < len(self._problems.splits):
            place += " that there is time for"
        self._run.notes.progress(f"{work}{place}...")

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
            run.notes.progress("Refitting on every labelled row...")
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


def _choose(candidates: Candidates, plan: Plan | None, scope: Scope) -> Choice:
    if plan:
        fit_plan(candidates, plan)
        if not candidates.run.checkpoint.stopped_early:
            return Choice(candidates, {each.name: each.weight for each in plan if each.weight})
    elif candidates.problem.request.is_auto:
        SuccessiveHalving(candidates, scope).search()
    else:
        fit_named_model(candidates)
    return Choice(candidates)
