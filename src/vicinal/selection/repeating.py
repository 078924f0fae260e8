"""Trains again exactly what an earlier run chose, from its metrics.json."""

import json
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from vicinal.errors import InputError
from vicinal.files import parsing, read_text, reading
from vicinal.notes import Notes
from vicinal.options import Decisions, Recipe, SplitOptions, flag, option_names
from vicinal.selection.candidates import Candidates
from vicinal.selection.refit_plan import RefitPlan, Step
from vicinal.selection.search import fit_baselines
from vicinal.settings import Request, refuse_unknown


class Chosen(NamedTuple):
    name: str
    weight: float
    is_baseline: bool
    settings: Recipe


Plan: TypeAlias = list[Chosen]


class Repeat(NamedTuple):
    """What one seed of the earlier run chose."""

    plans: list[Plan]  # There is one for each fold.
    wanted_refit: bool  # This decided how its rows were split.
    refit: RefitPlan | None = None


def read_repeats(request: Request) -> list[Repeat]:
    """Return what was chosen with each seed."""
    path = Path(str(request.settings.repeat))
    task = request.task
    with reading(str(path)):
        text = read_text(path, "utf-8")
    with parsing(path):
        metrics = json.loads(text)
    wrong_file = InputError(f"{path} is not the metrics.json of a `fit {task.name}`.")
    if not isinstance(metrics, dict) or metrics.get("task") != task.name:
        raise wrong_file
    try:
        runs = metrics["seeds"]["runs"] if "seeds" in metrics else [metrics]
        by_seed = [list(run.get("folds", [run])) for run in runs]
        wanted_refit = bool(metrics.get("settings", {}).get("refit"))
        refit = _refit_plan(metrics["refit"]) if metrics.get("refit") else None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise wrong_file from error
    if not all(_is_fold(fold) for folds in by_seed for fold in folds):
        raise wrong_file
    if len(by_seed) != request.settings.seeds:
        raise InputError(f"{path} is from a run with --seeds {len(by_seed)}. Give the same.")

    repeats = [
        Repeat([list(map(_chosen, fold["chosen"])) for fold in folds], wanted_refit)
        for folds in by_seed
    ]
    if not all(each.plans and all(each.plans) for each in repeats):
        raise InputError(f"{path} lists no model to train.")
    recipes = [chosen.settings for each in repeats for plan in each.plans for chosen in plan]
    known = {(fold, each.name) for fold, plan in enumerate(repeats[0].plans) for each in plan}
    for step in refit.steps if refit else []:
        if (step.fold, step.name) not in known:
            raise wrong_file
        recipes.append(step.settings or {})
    for recipe in recipes:
        refuse_unknown(recipe, task)
        request.resolve(recipe, forced=recipe)
    return [repeats[0]._replace(refit=refit), *repeats[1:]]


def _refit_plan(record: dict[str, Any]) -> RefitPlan:
    def step(entry: dict[str, Any]) -> Step:
        settings = None if entry["settings"] is None else dict(entry["settings"])
        return Step(str(entry["name"]), int(entry["fold"]), float(entry["weight"]), settings)

    return RefitPlan(bool(record["is_continued"]), list(map(step, record["members"])))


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


def as_before(request: Request, repeat: Repeat, notes: Notes) -> Request:
    """Take the earlier run's fan-out, whatever the memory is now, its text model and its refit."""
    plan = repeat.plans[0]
    earlier: dict[str, Any] = {"refit": repeat.wanted_refit}
    if fanout := next(filter(None, (each.settings.get("fanout") for each in plan)), None):
        earlier["fanout"] = fanout
    if text_model := plan[0].settings.get("text_model"):
        earlier["text_model"] = text_model
    request = request.with_given({**earlier, **request.given})
    for name in option_names(SplitOptions, Decisions):
        now = request.recorded(request.settings).get(name)
        if (before := plan[0].settings.get(name, now)) != now:
            notes.warn(
                f"The repeated run had {flag(name)} {before}, and this one has {now}. "
                "Give the same options to get the same split and the same model."
            )
    return request


def fit_plan(candidates: Candidates, plan: Plan) -> None:
    planned = [candidates.new(each.name, each.settings, forced=each.settings) for each in plan]
    for candidate, chosen in zip(planned, plan, strict=True):
        candidate.is_baseline = chosen.is_baseline
    candidates.fit_all(planned, 1)
    candidates.text_features = planned[0].settings.text_features
    networks = [each for each in planned if each.settings.spec.is_network and not each.is_baseline]
    fit_baselines(candidates, (networks or planned)[0])
