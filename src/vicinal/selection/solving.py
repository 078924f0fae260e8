"""From a job to its outcome."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from vicinal.data.metrics import over_folds
from vicinal.errors import InputError
from vicinal.files import read_text, reading
from vicinal.models.spec import reach
from vicinal.notes import count
from vicinal.options import BASELINES, refuse_unknown
from vicinal.selection.choice import Choice
from vicinal.selection.outcome import Findings, Mistake, Outcome
from vicinal.selection.portfolio import default_budget
from vicinal.selection.race import Race
from vicinal.selection.verdict import TITLES, Words, headline_metric, judge
from vicinal.tasks.ceiling import ceiling
from vicinal.tasks.edge import EdgeProblem
from vicinal.tasks.graph import graph_problems
from vicinal.tasks.job import Job
from vicinal.tasks.link import LinkProblem
from vicinal.tasks.node import NodeProblem
from vicinal.training import clock

_ONE_SPLIT: dict[str, Any] = {"node": NodeProblem, "edge": EdgeProblem, "link": LinkProblem}
_TRAINING_SHARE = 0.95  # of the budget
_BLOWN_UP = 3
_MISTAKES, _MAPPED = 12, 1000


def solve(job: Job) -> Outcome:
    plans = _earlier_plans(job) if job.training.repeat else None
    if plans and not job.training.fanout:  # as that run chose, whatever the memory is now
        fanout = next(each["settings"] for each in plans[0] if "settings" in each).get("fanout")
        job = job.variant("", {"model": job.asked}, fanout=fanout) if fanout else job
    problems: list[Any] = (
        graph_problems(job) if job.task == "graph" else [_ONE_SPLIT[job.task](job)]
    )
    if plans and len(plans) != len(problems):
        raise InputError(f"{job.training.repeat} is from a run with other --folds.")
    budget = job.training.time_budget
    if budget is None and job.asked == "auto" and not plans:
        budget = default_budget(problems[0].traits)
        job.notes.say(f"auto has up to {budget:.0f} seconds (--time-budget).")
    end = job.started + _TRAINING_SHARE * (math.inf if budget is None else budget)
    choices: list[Choice] = []
    for fold, problem in enumerate(problems):
        if choices and job.checkpoint.should_stop():
            break
        now = clock.now()
        race, weights = Race(job, problem, now + (end - now) / (len(problems) - fold), fold), None
        if plans:
            race.repeat([each for each in plans[fold] if "settings" in each])
            weights = {each["name"]: each["weight"] for each in plans[fold] if each["weight"]}
        elif job.asked == "auto":
            race.auto(float(budget or 0) / len(problems))
        else:
            race.named()
        is_whole = not job.checkpoint.stopped_early
        choices.append(Choice(job, problem, race.contenders, weights if is_whole else None))
    return _outcome(job, choices[:1] if job.checkpoint.stopped_early else choices)


def _earlier_plans(job: Job) -> list[list[dict[str, Any]]]:
    path = Path(str(job.training.repeat))
    with reading(str(path)):
        metrics = json.loads(read_text(path, "utf-8"))
        if not isinstance(metrics, dict) or metrics.get("task") != job.task:
            raise InputError(f"{path} is not the metrics.json of a `fit {job.task}`.")
        plans = [fold["chosen"] for fold in metrics.get("folds", [metrics])]
        if not all(any("settings" in each for each in plan) for plan in plans):
            raise InputError(f"{path} lists no model to train.")
        for each in (each for plan in plans for each in plan):
            each |= {"name": str(each["name"]), "weight": float(each["weight"])}
            each["is_baseline"] = bool(each["is_baseline"])
            if each["name"] != "constant":
                refuse_unknown(each["settings"], job.task)
                job.variant("", each["settings"], **each["settings"])
        return plans


def _outcome(job: Job, choices: list[Choice]) -> Outcome:
    first, history = choices[0], choices[0].lead.fitted.history
    _describe(job, first)
    by_fold = [each.scores() for each in choices]
    scores = by_fold[0] | {"chosen": first.plan()}
    frames = [each.problem.predictions(each.targets, each.outputs) for each in choices]
    predictions = frames[0]
    if len(choices) > 1:
        job.notes.say("Each row is predicted by the fold that tests it. The first fold is saved.")
        fold, rows = np.zeros(len(predictions), int), np.arange(len(predictions))
        for number, each in enumerate(choices):
            fold[each.problem.supervision.split.test] = number
        predictions = pl.concat(frames, how="diagonal")[fold * len(rows) + rows]
        scores |= over_folds(by_fold)
        for own, each in zip(scores["folds"], choices, strict=True):
            own["chosen"] = each.plan()
    metrics = {
        "task": job.task,
        "model": job.asked,
        "verdict": _verdict(job, choices),
        **scores,
        "leaderboard": first.leaderboard(),
        "wl_ceiling": _ceiling(first) if job.training.baselines else None,
        **({"interrupted": True} if job.checkpoint.stopped_early else {}),
        "epochs": len(history.training),
        "best_epoch": history.best_epoch,
        "settings": (job if job.asked == "auto" else first.lead.job).settings,
    }
    return Outcome(first.saved(), predictions, metrics, _findings(choices))


def _verdict(job: Job, choices: list[Choice]) -> dict[str, Any] | None:
    """Over folds, on all their test rows together."""
    options = choices[0].lead.job.architecture
    is_plain = options.model == "mlp" and not (reach(options) or options.structure == "positions")
    is_baseline = is_plain or options.model in set(BASELINES) - {"label-propagation"}
    if is_baseline or not job.training.baselines or not all(c.reference for c in choices):
        return None
    truths, ours, theirs = [], [], []
    for each in choices:
        supervision, reference = each.problem.supervision, each.combined(each.reference)
        truths.append(supervision.truth[rows := supervision.split.test])
        ours.append(each.targets.estimates(each.outputs[rows]))
        theirs.append(each.calibrated(reference).estimates(reference[rows]))
    names = list(dict.fromkeys(name for each in choices for name in each.reference))
    baseline = TITLES.get(names[0], names[0]) if len(names) == 1 else "the baselines together"
    supervision = choices[0].problem.supervision
    metric = headline_metric(supervision.targets.each, supervision.truth[supervision.split.train])
    # Only the baselines for nodes know nothing of the graph.
    subject = "the graph" if job.task == "node" else "the graph model"
    a, b = (list(map(np.concatenate, zip(*each, strict=True))) for each in (ours, theirs))
    words = Words(subject, baseline, [target.column for target in supervision.targets.each])
    if job.task == "link":
        metric, words = "roc_auc", words._replace(rows="pairs")
    return judge(metric, np.concatenate(truths), a, b, words)


def _ceiling(choice: Choice) -> dict[str, Any] | None:
    problem, options = choice.problem, choice.lead.job.architecture
    if options.model in BASELINES:
        return None
    rounds = options.rounds if options.model == "wl" else reach(options)
    return ceiling(problem.wl_classes, rounds, problem.supervision.first_label(), problem.names)


def _findings(choices: list[Choice]) -> Findings:
    first, problem = choices[0], choices[0].problem
    split, target, y = (
        problem.supervision.split,
        first.targets.each[0],
        problem.supervision.truth[:, 0],
    )
    part = next(
        (n for n in ("test", "validation") if (~np.isnan(y[getattr(split, n)])).any()), "train"
    )
    held = [
        np.random.default_rng(0).permutation(getattr(c.problem.supervision.split, part))
        for c in choices
    ]
    held = [rows[~np.isnan(y[rows])] for rows in held]
    estimate = np.concatenate(
        [c.targets.estimates(c.outputs[rows])[0] for c, rows in zip(choices, held, strict=True)]
    )
    rows, decided = np.concatenate(held), target.decide(estimate)
    worst = np.argsort(-target.errors(estimate, y[rows]), kind="stable")
    worst = worst[decided[worst] != y[rows][worst]][:_MISTAKES]

    def shown(value: float) -> Any:
        return float(value) if target.classes is None else target.classes[int(value)]

    mistakes = [
        Mistake(
            name,
            shown(y[rows[k]]),
            shown(decided[k]),
            None if target.classes is None else float(estimate[k, decided[k]]),
            None if problem.smiles is None else problem.smiles[int(rows[k])],
        )
        for k, name in zip(worst, problem.names(rows[worst]), strict=True)
    ]
    embed = first.lead.fitted.embed
    with torch.no_grad():
        embedding = None if embed is None else embed(rows[:_MAPPED]).cpu().numpy()
    histories = {
        name: each.fitted.history
        for name, each in first.contenders.items()
        if each.fitted.history.training and (name in first.weights or each is first.lead)
    }
    return Findings(
        part, target, y[rows], estimate, problem.degrees[rows], mistakes, embedding, histories
    )


def _describe(job: Job, choice: Choice) -> None:
    notes, lead = job.notes, choice.lead
    history, losses = lead.fitted.history, lead.fitted.history.training
    if losses and job.asked != "auto":
        epochs = count(len(losses), "epoch")
        notes.say(f"Trained {lead.name} for {epochs}, and kept epoch {history.best_epoch}.")
        if history.validation and history.best_epoch == lead.job.training.epochs > 1:
            notes.say("Validation was still improving. More --epochs may help.")
    if len(losses) > 1 and min(losses[1:][-5:]) > _BLOWN_UP * losses[0]:
        notes.warn("Training diverged: its loss ended far above its start. Lower --lr.")
    if job.checkpoint.stopped_early:
        notes.warn("Interrupted, so this is the best model so far.")
    elif any(each.fitted.history.out_of_time for each in choice.contenders.values()):
        tell = notes.say if job.asked == "auto" else notes.warn
        tell("The time budget cut training short, so a rerun may differ (see --repeat).")
    if lead.job.architecture.model == "fixed-point" and (steps := lead.job.architecture.unroll):
        notes.say(f"The state is that after {steps} steps, converged or not.")
    for target in choice.targets.each:
        if target.threshold != 0.5 and target.classes:
            notes.say(
                f"A class of {target.column!r} is rare, so {target.classes[1]!r} is predicted "
                f"above a probability of {target.threshold:.3g}."
            )
        if target.radius is None and job.training.coverage and job.task != "link":
            notes.say(f"{target.column!r} has too few validation rows for --coverage.")
