"""Takes a request to its outcome: a model, its predictions, its scores and the verdict."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch

from vicinal.data.metrics import Scores, mean_scores
from vicinal.errors import InputError
from vicinal.features.ceiling import ceiling
from vicinal.io import launch
from vicinal.io.mapped import stacked_frames
from vicinal.notes import count
from vicinal.registry import imported
from vicinal.selection.candidates import Candidates, share_of_time
from vicinal.selection.choice import Choice
from vicinal.selection.findings import Findings, findings_of
from vicinal.selection.repeating import (
    Plan,
    fit_plan,
    planned_fanout,
    read_plans,
    warn_of_another_split,
)
from vicinal.selection.search import SuccessiveHalving, default_budget, fit_named_model
from vicinal.selection.unused_options import warn_of_unused_options
from vicinal.selection.verdict import verdict_of
from vicinal.settings import Request
from vicinal.store.records import ModelRecord
from vicinal.tasks import Problem
from vicinal.training import Run, clock
from vicinal.training.planning import with_batches_for_every_rank

_TRAINING_SHARE = 0.95  # The rest of the budget is for predicting and scoring.
_DIVERGED = 3  # Training has diverged if it ends with this many times its first loss.


class Outcome(NamedTuple):
    model: ModelRecord
    predictions: pl.DataFrame
    metrics: dict[str, Any]
    findings: Findings


def solve(request: Request, run: Run) -> Outcome:
    started = clock.now()
    request = with_batches_for_every_rank(request)
    plans = read_plans(request) if request.settings.repeat else []
    if plans:
        warn_of_another_split(request, plans, run.notes)
    if plans and not request.settings.fanout and (fanout := planned_fanout(plans)):
        request = replace(request, given={**request.given, "fanout": fanout})
    problems: list[Problem] = imported(request.task.build).problems(request, run)
    if plans and len(plans) != len(problems):
        raise InputError(f"{request.settings.repeat} is from a run with other --folds.")

    budget = request.settings.time_budget
    if budget is None and request.is_auto and not plans:
        budget = default_budget(problems[0].traits)
        run.notes.say(f"auto has up to {budget:.0f} seconds (--time-budget).")
    budget = math.inf if budget is None else budget
    deadline = started + _TRAINING_SHARE * budget
    choices: list[Choice] = []
    for fold, problem in enumerate(problems):
        if choices and run.checkpoint.should_stop():
            break
        own_run = replace(run, deadline=share_of_time(deadline, 1 / (len(problems) - fold)))
        candidates = Candidates(problem, own_run, fold)
        choices.append(_choose(candidates, plans[fold] if plans else None, budget / len(problems)))
    return _outcome(choices[:1] if run.checkpoint.stopped_early else choices, run)


def _choose(candidates: Candidates, plan: Plan | None, budget: float) -> Choice:
    if plan:
        fit_plan(candidates, plan)
        if not candidates.run.checkpoint.stopped_early:
            return Choice(candidates, {each.name: each.weight for each in plan if each.weight})
    elif candidates.problem.request.is_auto:
        SuccessiveHalving(candidates, budget).search()
    else:
        fit_named_model(candidates)
    return Choice(candidates)


def _outcome(choices: list[Choice], run: Run) -> Outcome:
    """With folds, the first is the one that is saved and described."""
    first = choices[0]
    request = first.problem.request
    history = first.lead.history
    _describe_training(first, run)
    warn_of_unused_options(first, run.notes)
    metrics = {
        "task": request.task.name,
        "model": request.model,
        "verdict": verdict_of(choices),
        **_scores(choices),
        "leaderboard": first.leaderboard(),
        "wl_ceiling": _ceiling(first) if request.settings.baselines else None,
        **({"interrupted": True} if run.checkpoint.stopped_early else {}),
        "epochs": len(history.training),
        "best_epoch": history.best_epoch,
        "settings": request.recorded(request.settings if request.is_auto else first.lead.settings),
    }
    model: ModelRecord = {
        "task": request.task.name,
        "model": request.model,
        "settings": request.recorded(request.settings),
        "has_time": request.has_time,
        "task_state": first.problem.task.state(first.ensemble),
        "ensemble": first.ensemble.state(),
    }
    return Outcome(model, _predictions(choices, run), metrics, findings_of(choices))


def _scores(choices: list[Choice]) -> Scores:
    """With folds, return the mean of each score, and each fold's own under "folds"."""
    by_fold = [each.scores() for each in choices]
    folds = [own | {"chosen": each.plan()} for own, each in zip(by_fold, choices, strict=True)]
    if len(folds) == 1:
        return folds[0]
    return folds[0] | mean_scores(by_fold) | {"rows": folds[0]["rows"], "folds": folds}


@torch.no_grad()
def _predictions(choices: list[Choice], run: Run) -> pl.DataFrame:
    """With folds, each row is predicted by the fold that tests it."""
    rows = len(choices[0].problem.rows)
    fold_of_row = np.zeros(rows, int)
    for fold, choice in enumerate(choices):
        fold_of_row[choice.problem.split.test] = fold
    if len(choices) == 1:
        return _predict_rows(choices[0], slice(None), run)
    run.notes.say("Each row is predicted by the fold that tests it. The first fold is saved.")
    parts = [
        _predict_rows(choice, np.flatnonzero(fold_of_row == fold), run)
        for fold, choice in enumerate(choices)
    ]
    predictions = pl.concat(parts, how="diagonal")
    if not launch.is_main_process():
        return predictions
    return predictions[fold_of_row.argsort(kind="stable").argsort()]


def _predict_rows(choice: Choice, rows: np.ndarray | slice, run: Run) -> pl.DataFrame:
    problem = choice.problem
    data = problem.scoring_data
    examples = problem.rows.take(rows)
    outputs = choice.ensemble.predict(data, examples, run)
    split = problem.split.column(len(problem.rows))[rows]
    frames = problem.task.frames(data, examples, choice.targets, outputs, split)
    # Other processes do their share of the work, but have no use for the rows.
    return stacked_frames(part if launch.is_main_process() else part.clear() for part in frames)


def _ceiling(choice: Choice) -> dict[str, Any] | None:
    problem = choice.problem
    spec = choice.lead.settings.spec
    if not spec.is_network and (spec.is_reference or choice.lead.estimator.uses_labels):
        return None
    data = problem.scoring_data
    return ceiling(
        partial(problem.task.wl_classes, data),
        choice.lead.estimator.wl_rounds,
        problem.targets.each[0].as_label(problem.rows.truth[:, 0]),
        lambda rows: problem.task.names(data, problem.rows.take(rows)),
    )


def _describe_training(choice: Choice, run: Run) -> None:
    notes = run.notes
    request = choice.problem.request
    lead = choice.lead
    history = lead.history
    losses = history.training
    if losses and not request.is_auto:
        epochs = count(len(losses), "epoch")
        notes.say(f"Trained {lead.name} for {epochs}, and kept epoch {history.best_epoch}.")
        if history.validation and history.best_epoch == lead.settings.epochs > 1:
            notes.say("Validation was still improving. More --epochs may help.")
    if len(losses) > 1 and min(losses[1:][-5:]) > _DIVERGED * losses[0]:
        notes.warn("Training diverged: its loss ended far above its start. Lower --lr.")
    if run.checkpoint.stopped_early:
        notes.warn("Interrupted, so this is the best model so far.")
    elif any(each.history.out_of_time for each in choice.candidates.values()):
        tell = notes.say if request.is_auto else notes.warn
        tell("The time budget cut training short, so a rerun may differ (see --repeat).")
    for remark in lead.estimator.remarks():
        notes.say(remark)
    for target in choice.targets.each:
        if target.threshold != 0.5 and target.classes:
            notes.say(
                f"A class of {target.column!r} is rare, so {target.classes[1]!r} is predicted "
                f"above a probability of {target.threshold:.3g}."
            )
        if target.radius is None and request.settings.coverage:
            notes.say(f"{target.column!r} has too few validation rows for --coverage.")
