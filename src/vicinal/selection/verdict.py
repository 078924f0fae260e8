"""Says whether the graph helped, from a comparison with the baselines on the test rows."""

from typing import Any, NamedTuple

import numpy as np

from vicinal.registry import MODELS
from vicinal.selection.blending import Weights
from vicinal.selection.candidates import Candidate
from vicinal.selection.choice import Choice
from vicinal.selection.comparing import Comparison, LabelSides, RankedSides
from vicinal.selection.scoring import end_to_end, pooled, pooled_ranks, pooled_truth

HELPED = "helped"
DID_NOT_HELP = "did not help"
TOO_FEW_ROWS = "too few rows"
TOO_LITTLE_TIME = "too little time"

_FEWEST_ROWS = 30
_FEWEST_OUTSIDE_MAJORITY = 10
_FEWEST_EPOCHS = 3
_BEYOND_LUCK = 0.5  # A gain that removes this share of the errors needs no further check.
_WORTHWHILE = 0.1  # A gain is worthwhile if it removes this share of the baseline's errors.


class Words(NamedTuple):
    subject: str
    baseline: str
    rows: str = "rows"


class Doubts(NamedTuple):
    # Whether the budget stopped a side while it might still have passed the other.
    is_ours_cut_short: bool = False
    is_theirs_cut_short: bool = False
    is_graph_idle: bool = False  # Whether ours does as well with the edges shuffled.


def title_of(candidate: str) -> str:
    """Most baselines are named after their models, and take those models' titles."""
    spec = MODELS.get(candidate.replace("_", "-"))
    return (spec and spec.title) or candidate.replace("_", " ")


def verdict_of(choices: list[Choice]) -> dict[str, Any] | None:
    """With folds, all their test rows count together. A baseline itself gets no verdict."""
    problem = choices[0].problem
    request = problem.request
    is_baseline = not request.is_auto and choices[0].lead.settings.is_reference
    if is_baseline or not request.settings.baselines or not all(c.reference for c in choices):
        return None
    metric = request.decisions.metric or problem.task.verdict_metric(problem)
    names = list(dict.fromkeys(name for each in choices for name in each.reference))
    words = Words(
        subject=request.task.wording.verdict_subject,
        baseline=title_of(names[0]) if len(names) == 1 else "the baselines together",
        rows=request.task.wording.examples,
    )
    doubts = Doubts(*(2 * np.mean([_cut_short(each) for each in choices], axis=0) >= 1))
    lists = problem.task.lists(problem, "test")
    if lists is not None and metric in lists.measures:
        ours = pooled_ranks(choices, lambda each: each.weights, "test")
        theirs = pooled_ranks(choices, lambda each: each.reference, "test")
        comparison = RankedSides(ours, theirs).compare(metric) if ours else None
        return judge(metric, comparison, words._replace(rows=lists.units), doubts)

    sides = LabelSides(
        problem.targets.each,
        pooled_truth(choices, "test"),
        pooled(choices, lambda each: each.weights, "test"),
        pooled(choices, lambda each: each.reference, "test"),
        problem.task.units(problem.test),
    )
    comparison = sides.compare(metric)
    verdict = judge(metric, comparison, words, doubts)
    # A small gain may come from a luckier or a larger blend. The graph's would need the graph.
    is_small = comparison and comparison.gain <= _BEYOND_LUCK * comparison.yardstick
    if verdict["outcome"] == HELPED and is_small and _is_graph_idle(metric, choices, sides):
        return judge(metric, comparison, words, doubts._replace(is_graph_idle=True))
    return verdict


def _is_graph_idle(metric: str, choices: list[Choice], sides: LabelSides) -> bool:
    by_fold = [found for each in choices if (found := each.with_edges_shuffled())]
    against_shuffled = by_fold and sides._replace(theirs=end_to_end(by_fold)).compare(metric)
    return bool(against_shuffled and against_shuffled.low <= 0)


def _cut_short(choice: Choice) -> tuple[bool, bool]:
    """Say whether the graph's side, and whether the baselines, had too little time."""

    def could_have_won(is_reference: bool, rival: Weights) -> bool:
        def on_this_side(each: Candidate) -> bool:
            return (each.is_baseline and each.settings.is_reference) == is_reference

        side = [c for c in choice.candidates.values() if on_this_side(c) and not c.is_dropped]
        loss_to_beat = choice.blender.blend_loss(rival)
        if any(_projected_loss(each, choice) < loss_to_beat for each in side):
            return True
        # Networks and boosting have learning rates, and are what can find a signal of any shape.
        flexible = [each for each in side if "lr" in each.settings.effective_options]
        was_meant_to_have_any = bool(flexible) or any(map(on_this_side, choice.left_out))
        return was_meant_to_have_any and all(map(_has_barely_begun, flexible))

    is_ours_too_slow = any(name not in choice.references for name in choice.better_but_too_slow)
    is_ours_cut_short = is_ours_too_slow or could_have_won(False, choice.reference)
    return is_ours_cut_short, could_have_won(True, choice.weights)


def _projected_loss(candidate: Candidate, choice: Choice) -> float:
    """If time stopped it while it improved, suppose that it gains as in its last quarter again."""
    history = candidate.history
    before = candidate.best_loss(max(3 * len(history.validation) // 4, 1))
    if not history.out_of_time or candidate.best_loss() >= before:
        return np.inf
    return choice.blender.loss(candidate.name) * candidate.best_loss() / before


def _has_barely_begun(candidate: Candidate) -> bool:
    history = candidate.history
    fewest_epochs = max(candidate.settings.patience / 2, _FEWEST_EPOCHS)
    return history.out_of_time and len(history.training) < fewest_epochs


def judge(
    metric: str, comparison: Comparison | None, words: Words, doubts: Doubts
) -> dict[str, Any]:
    too_few = f"There are too few test {words.rows} to tell whether {words.subject} helps"
    if comparison is None:
        return {"outcome": TOO_FEW_ROWS, "sentence": f"{too_few}."}

    low = comparison.low
    high = comparison.high
    rows = comparison.rows
    outcome = HELPED if low > 0 else DID_NOT_HELP
    # Adding 0 turns −0 into 0.
    detail = f"95% interval of the gain {low + 0:+.2g} to {high + 0:+.2g}, on {rows:,} {words.rows}"
    if rows < _FEWEST_ROWS:
        outcome = TOO_FEW_ROWS
        detail = f"on {rows}"
    elif comparison.outside_majority < _FEWEST_OUTSIDE_MAJORITY:
        outcome = TOO_FEW_ROWS
        detail = f"only {comparison.outside_majority} differ from the majority"
    elif doubts.is_graph_idle:
        outcome = DID_NOT_HELP
        detail = "but the model does as well with the edges shuffled"
    elif doubts.is_theirs_cut_short if outcome == HELPED else doubts.is_ours_cut_short:
        side = "the baselines" if outcome == HELPED else "the graph models"
        outcome = TOO_LITTLE_TIME
        detail = f"{side} ran out of time, so give a longer --time-budget"
    elif comparison.are_the_same:
        detail = "no graph model did better on validation"
    elif low <= 0 and high > _WORTHWHILE * comparison.yardstick:
        outcome = TOO_FEW_ROWS

    opening = {
        TOO_FEW_ROWS: too_few,
        TOO_LITTLE_TIME: f"There was too little time to tell whether {words.subject} helps",
    }.get(outcome, f"{words.subject.capitalize()} {outcome}")
    scores = f"{comparison.score:.3g}, against {comparison.baseline_score:.3g} for {words.baseline}"
    return {
        "outcome": outcome,
        "sentence": f"{opening}: {comparison.measure} is {scores} ({detail}).",
        "metric": metric,
        "score": comparison.score,
        "baseline": words.baseline,
        "baseline_score": comparison.baseline_score,
        "gain": comparison.gain,
        "interval": [low, high],
    }
