"""Trains again exactly what an earlier run chose, from its metrics.json."""

import json
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from vicinal.errors import InputError
from vicinal.files import parsing, read_text, reading
from vicinal.notes import Notes
from vicinal.options import Recipe, SplitOptions, flag, option_names
from vicinal.selection.candidates import Candidates
from vicinal.selection.search import auto_baselines
from vicinal.settings import Request, refuse_unknown


class Chosen(NamedTuple):
    name: str
    weight: float
    is_baseline: bool
    settings: Recipe


Plan: TypeAlias = list[Chosen]


def read_plans(request: Request) -> list[Plan]:
    """Return what was chosen in each fold."""
    path = Path(str(request.settings.repeat))
    task = request.task
    with reading(str(path)):
        text = read_text(path, "utf-8")
    with parsing(path):
        metrics = json.loads(text)
    is_of_task = isinstance(metrics, dict) and metrics.get("task") == task.name
    folds = metrics.get("folds", [metrics]) if is_of_task else None
    if not isinstance(folds, list) or not all(map(_is_fold, folds)):
        raise InputError(f"{path} is not the metrics.json of a `fit {task.name}`.")
    plans = [list(map(_chosen, fold["chosen"])) for fold in folds]
    if not plans or not all(plans):
        raise InputError(f"{path} lists no model to train.")
    for plan in plans:
        for each in plan:
            refuse_unknown(each.settings, task)
            request.resolve(each.settings, forced=each.settings)
    return plans


def _is_fold(fold: Any) -> bool:
    chosen = fold.get("chosen") if isinstance(fold, dict) else None
    return isinstance(chosen, list) and all(map(_is_entry, chosen))


def _is_entry(entry: Any) -> bool:
    if not isinstance(entry, dict) or not entry.keys() >= {"name", "weight", "is_baseline"}:
        return False
    settings = entry.get("settings", {})
    return (
        isinstance(entry["name"], str)
        and isinstance(entry["weight"], int | float)
        and isinstance(settings, dict)
        and not any(isinstance(value, dict) for value in settings.values())
    )


def _chosen(entry: dict[str, Any]) -> Chosen:
    """An entry without settings is a model of that name which has none, such as the constant."""
    settings = entry.get("settings", {"model": entry["name"]})
    return Chosen(entry["name"], float(entry["weight"]), bool(entry["is_baseline"]), settings)


def planned_fanout(plans: list[Plan]) -> str | None:
    """Return the fan-out that the earlier run had, which holds whatever the memory is now."""
    return next(filter(None, (each.settings.get("fanout") for each in plans[0])), None)


def fit_plan(candidates: Candidates, plan: Plan) -> None:
    problem = candidates.problem
    planned = [candidates.new(each.name, each.settings, forced=each.settings) for each in plan]
    for candidate, chosen in zip(planned, plan, strict=True):
        candidate.is_baseline = chosen.is_baseline
    candidates.fit_all(planned, candidates.run.deadline)
    if problem.request.is_auto:
        baselines = auto_baselines(problem)
    else:
        baselines = problem.task.baselines(problem, planned[0].settings)
    candidates.fit_baselines(baselines, candidates.run.deadline)


def warn_of_another_split(request: Request, plans: list[Plan], notes: Notes) -> None:
    """The split comes from this command, and not from the earlier run's."""
    earlier = plans[0][0].settings
    for name in option_names(SplitOptions):
        now = getattr(request.split, name)
        if earlier.get(name, now) != now:
            notes.warn(
                f"The repeated run had {flag(name)} {earlier[name]}, and this one has {now}. "
                "Give the same options to get the same split and the same model."
            )
