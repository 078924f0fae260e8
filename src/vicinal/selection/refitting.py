"""Fits the chosen models again on every labelled row, once they have been scored."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from vicinal.data.targets import Targets
from vicinal.estimators import Ensemble, Member
from vicinal.notes import Notes
from vicinal.selection.calibration import calibrated
from vicinal.selection.candidates import Candidate, Candidates
from vicinal.selection.choice import Choice
from vicinal.selection.decisions import with_decisions
from vicinal.selection.refit_plan import RefitPlan, Step
from vicinal.selection.scoring import pooled, pooled_truth
from vicinal.tasks import Problem, Problems
from vicinal.training import Run

_ROWS_TO_COMPARE = 2000


class Refit(NamedTuple):
    problem: Problem
    ensemble: Ensemble
    record: dict[str, Any]  # It has all that --repeat needs.


def refit(problems: Problems, choices: list[Choice], plan: RefitPlan, run: Run) -> Refit:
    first = choices[0]
    quiet = replace(run, notes=Notes(quiet=True))  # It would only repeat the first split's notes.
    split = problems.splits[0].all_for_training()
    problem = problems.build(split, quiet, first.problem if plan.is_continued else None)
    problem = with_decisions(problem, first.problem)
    suffix = " (continued)" if plan.is_continued else " (refitted)"
    candidates = Candidates(problem, quiet, suffix, run.deadline)

    members = []
    done = []
    seconds_left = sum(step.seconds for step in plan.steps)
    for step in plan.steps:
        earlier = choices[step.fold].candidates[step.name]
        estimator = earlier.estimator
        factors = _factors(step, choices, problem)
        if step.settings is not None:
            # Boosting that is cut short is far from its answer, while a network is near to it.
            may_be_cut = earlier.settings.spec.is_network and seconds_left > step.seconds > 0
            share = step.seconds / seconds_left if may_be_cut else 1
            again = _fit_again(candidates, earlier, step.settings, plan.is_continued, share)
            seconds_left -= step.seconds
            estimator = again.estimator if again else estimator
            step = step._replace(settings=again.recipe() if again else None)
            if again and step.weight and again.settings.spec.is_network:
                factors /= _growth_in_confidence(earlier, again)
        members.append(Member(step.name, estimator, step.weight, factors))
        done.append(step)

    if stale := [step.name for step in done if step.weight and step.settings is None]:
        run.notes.say(f"There was no time to refit {', '.join(stale)} on every row.")
    members.sort(key=lambda each: each.name != first.lead.name)
    targets = _calibrated_like(_pooled_calibration(choices), problem.targets)
    ensemble = Ensemble(members, targets)
    if ensemble.uses_labels:
        lead_targets = _calibrated_like(first.lead_calibration(), problem.targets)
        ensemble = Ensemble(members, targets, lead_targets)
    record = RefitPlan(plan.is_continued, done).record()
    return Refit(problem, ensemble, {"rows": problem.task.count(problem.train), **record})


def _fit_again(
    candidates: Candidates, earlier: Candidate, settings: Any, is_continued: bool, share: float
) -> Candidate | None:
    """Return None after Ctrl-C."""
    again = candidates.new(earlier.name, settings, forced=settings)
    again.estimator.take_choices(earlier.estimator)
    if is_continued:
        again.estimator.continue_from(earlier.estimator)
    candidates.fit(again, share)
    return again if again in candidates.fitted else None


def _factors(step: Step, choices: list[Choice], problem: Problem) -> torch.Tensor:
    """A member keeps the temperatures that it had in the folds that chose it."""
    found = [each.whole_temperatures(step.name) for each in choices if step.name in each.weights]
    by_column = {}
    if found:
        means = torch.stack(found).log().mean(0).exp().tolist()
        by_column = {t.column: each for t, each in zip(choices[0].targets.each, means, strict=True)}
    targets = problem.targets
    temperatures = [by_column.get(t.column, 1.0) if t.classes else 1.0 for t in targets.each]
    return step.weight / targets.for_each_output(torch.tensor(temperatures))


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
    return calibrated(
        problem.targets,
        [each.estimate for each in predicted],
        np.concatenate([each.outputs(each.weights, "validation").spread for each in choices]),
        pooled_truth(choices, "validation"),
        problem.request.settings.coverage,
        problem.request.decisions,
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
