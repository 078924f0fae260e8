"""Fits the chosen models again on every labelled row, once they have been scored."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from vicinal.data.targets import Targets
from vicinal.estimators import Ensemble, Estimator, Member
from vicinal.notes import Notes
from vicinal.selection.blending import Weights
from vicinal.selection.calibration import calibrated
from vicinal.selection.candidates import Candidate, Candidates
from vicinal.selection.choice import Choice
from vicinal.selection.decisions import with_decisions
from vicinal.selection.refit_plan import RefitPlan, Step
from vicinal.selection.scoring import pooled, pooled_truth
from vicinal.tasks import Problem, Problems
from vicinal.training import Run

_ROWS_TO_COMPARE = 2000
_ENOUGH = 0.5  # A model that time stops short of this share of its training is of no use.
_ENOUGH_WEIGHT = 0.5  # A refit that keeps this share of the blend stands for the whole.


class Refit(NamedTuple):
    problem: Problem
    ensemble: Ensemble
    plan: RefitPlan  # This is what was done, which is all that --repeat needs.

    def record(self) -> dict[str, Any]:
        return {"rows": self.problem.task.count(self.problem.train), **self.plan.record()}


def refit(problems: Problems, choices: list[Choice], plan: RefitPlan, run: Run) -> Refit | None:
    """Return None if time ran out before enough of the members had learnt enough."""
    first = choices[0]
    quiet = replace(run, notes=Notes(quiet=True))  # It would only repeat the first split's notes.
    split = problems.splits[0].all_for_training()
    problem = problems.build(split, quiet, first.problem if plan.is_continued else None)
    problem = with_decisions(problem, first.problem)
    suffix = " (continued)" if plan.is_continued else " (refitted)"
    candidates = Candidates(problem, quiet, suffix, run.deadline)

    fitted: list[tuple[Step, Estimator, torch.Tensor]] = []
    is_cut_short = plan.is_cut_short
    for place, step in enumerate(plan.steps):
        earlier = choices[step.fold].candidates[step.name]
        factors = 1 / _temperatures(step.name, choices, problem.targets)
        again = _fit_again(candidates, earlier, plan, place)
        if again and again.history.out_of_time:
            is_cut_short = True
            if not _has_learnt_enough(again, earlier, plan):
                step = step if plan.is_continued else step._replace(weight=0.0)
                again = None if plan.is_continued else again
        if again and step.weight and again.settings.spec.is_network:
            factors /= _growth_in_confidence(earlier, again)
        step = step._replace(settings=again.recipe() if again else None)
        fitted.append((step, (again or earlier).estimator, factors))

    steps = [step for step, _, _ in fitted]
    total = sum(step.weight for step in steps)
    if not total:
        return None
    if not math.isclose(total, 1):
        steps = [step._replace(weight=step.weight / total) for step in steps]
    kept = {step.name: step.weight for step in steps if step.weight}
    if _is_poor_remnant(kept, choices):
        return None
    if is_cut_short and (lost := [name for name in first.weights if name not in kept]):
        run.notes.say(f"The saved blend lacks {', '.join(lost)}, which the first scored one had.")
    if stale := [step.name for step in steps if step.weight and step.settings is None]:
        run.notes.say(f"There was no time to refit {', '.join(stale)} on every row.")
    members = [
        Member(step.name, estimator, step.weight, step.weight * factors)
        for step, (_, estimator, factors) in zip(steps, fitted, strict=True)
        if step.weight or step.name == first.lead.name
    ]
    members.sort(key=lambda each: each.name != first.lead.name)
    ensemble = Ensemble(members, _calibrated_like(_pooled_calibration(choices), problem.targets))
    if ensemble.uses_labels:
        lead_targets = _calibrated_like(first.lead_calibration(), problem.targets)
        ensemble = replace(ensemble, lead_targets=lead_targets)
    return Refit(problem, ensemble, RefitPlan(plan.is_continued, steps, is_cut_short))


def _is_poor_remnant(kept: Weights, choices: list[Choice]) -> bool:
    """Say whether time has left only a small part of the scored blends, and a clearly worse one."""
    shares = [sum(each.weights.get(name, 0.0) for name in kept) for each in choices]
    if np.mean(shares) >= _ENOUGH_WEIGHT:
        return False
    return any(
        each.blender.clearly_beats(each.weights, kept)
        for each in choices
        if kept.keys() <= each.candidates.keys()
    )


def _fit_again(
    candidates: Candidates, earlier: Candidate, plan: RefitPlan, place: int
) -> Candidate | None:
    """Return None if the model is to stay as it is, or after Ctrl-C."""
    step = plan.steps[place]
    if step.settings is None:
        return None
    again = candidates.new(earlier.name, step.settings, forced=step.settings)
    again.estimator.take_choices(earlier.estimator)
    if plan.is_continued:
        again.estimator.continue_from(earlier.estimator)
    # Boosting that is cut short is far from its answer, so only networks are held to their shares.
    still_to_come = sum(each.seconds for each in plan.steps[place:])
    has_share = again.settings.spec.is_network and step.seconds > 0
    candidates.fit(again, step.seconds / still_to_come if has_share else 1)
    return again if again in candidates.fitted else None


def _has_learnt_enough(again: Candidate, earlier: Candidate, plan: RefitPlan) -> bool:
    if plan.is_continued and again.settings.spec.is_network:
        return True

    def distance(each: Candidate) -> float:
        return each.history.best_epoch * each.settings.lr

    return distance(again) >= _ENOUGH * distance(earlier)


def _temperatures(name: str, choices: list[Choice], targets: Targets) -> torch.Tensor:
    """A member keeps, for each output, the temperature that it had in the folds that chose it."""
    found = [each.whole_temperatures(name) for each in choices if name in each.weights]
    by_column = {}
    if found:
        means = torch.stack(found).log().mean(0).exp().tolist()
        by_column = {t.column: each for t, each in zip(choices[0].targets.each, means, strict=True)}
    temperatures = [by_column.get(t.column, 1.0) if t.classes else 1.0 for t in targets.each]
    return targets.for_each_output(torch.tensor(temperatures))


@torch.no_grad()
def _growth_in_confidence(earlier: Candidate, again: Candidate) -> torch.Tensor:
    """Return how much larger each output's logits have become, on rows that both learnt from.

    More training makes a network surer of itself, which its earlier temperature does not allow for.
    """
    targets = again.problem.targets
    if not targets.is_class.any() or targets.width != earlier.problem.targets.width:
        return torch.ones(targets.width)
    learnt = earlier.problem.split.train
    rows = learnt[:: len(learnt) // _ROWS_TO_COMPARE + 1]

    def sizes(each: Candidate) -> torch.Tensor:
        problem = each.problem
        outputs = each.estimator.predict(problem.scoring_data, problem.rows.take(rows), each.run)
        centred = (part - part.mean(1, keepdim=True) for _, part in targets.split(outputs))
        return torch.stack([part.square().mean().sqrt() for part in centred]) + 1e-6

    return targets.for_each_output(sizes(again) / sizes(earlier)).clamp(min=1)


def _pooled_calibration(choices: list[Choice]) -> Targets:
    """The refit has no held-out rows, so it is calibrated on those of the scored models."""
    problem = choices[0].problem
    predicted = pooled(choices, lambda each: each.weights, "validation")
    outputs = [each.outputs(each.weights, "validation") for each in choices]
    novelties = [each.novelty for each in outputs if each.novelty is not None]
    return calibrated(
        problem.targets,
        [each.estimate for each in predicted],
        np.concatenate([each.spread for each in outputs]),
        pooled_truth(choices, "validation"),
        problem.request.settings.coverage,
        problem.request.decisions,
        np.concatenate(novelties) if novelties else None,
    )


def _calibrated_like(earlier: Targets, targets: Targets) -> Targets:
    """With times, the latest rows may have brought classes or items that `earlier` lacks."""
    by_column = {each.column: each for each in earlier.each}
    each = []
    for target in targets.each:
        old = by_column.get(target.column)
        if old and old.classes == target.classes:
            target = replace(old, centre=target.centre, scale=target.scale)
        elif old and old.classes and target.classes:
            target = replace(target, temperature=old.temperature, radius=old.radius)
        each.append(target)
    return replace(targets, each=each)
