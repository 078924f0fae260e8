"""Says whether the graph helped, by a paired bootstrap over the test rows."""

from typing import Any, NamedTuple

import numpy as np

from vicinal.arrays import Array
from vicinal.data.criteria import CRITERIA, TWO_CLASSES, Score, mean_of_known
from vicinal.data.target import Predicted, Target
from vicinal.registry import MODELS
from vicinal.selection.blending import Weights
from vicinal.selection.candidates import Candidate
from vicinal.selection.choice import Choice
from vicinal.selection.scoring import end_to_end, pooled, pooled_truth

HELPED = "helped"
DID_NOT_HELP = "did not help"
TOO_FEW_ROWS = "too few rows"
TOO_LITTLE_TIME = "too little time"

_FEWEST_ROWS = 30
_FEWEST_OUTSIDE_MAJORITY = 10
_FEWEST_EPOCHS = 3
_BOOTSTRAP_CELLS = 10_000_000
_RESAMPLES = 100, 1000
_MOST_RESAMPLED_ROWS = 50_000
_BEYOND_LUCK = 0.5  # A gain that removes this share of the errors needs no further check.
_WORTHWHILE = 0.1  # A gain is worthwhile if it removes this share of the baseline's errors.


class Words(NamedTuple):
    subject: str
    baseline: str
    rows: str = "rows"


class Sides(NamedTuple):
    """Both sides' predictions for the test rows, with one entry for each target."""

    targets: list[Target]
    truth: Array
    ours: list[Predicted]
    theirs: list[Predicted]
    # Whether the budget stopped a side while it might still have passed the other.
    is_ours_cut_short: bool = False
    is_theirs_cut_short: bool = False
    is_graph_idle: bool = False  # Whether ours does as well with the edges shuffled.


class _Gain(NamedTuple):
    score: float
    baseline_score: float
    size: float
    low: float
    high: float


class _Contest(NamedTuple):
    """Both sides' scores for one target."""

    target: Target
    is_known: Array
    ours: Score
    theirs: Score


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
    sides = Sides(
        problem.targets.each,
        pooled_truth(choices, "test"),
        pooled(choices, lambda each: each.weights, "test"),
        pooled(choices, lambda each: each.reference, "test"),
        *(2 * np.mean([_cut_short(each) for each in choices], axis=0) >= 1),
    )
    names = list(dict.fromkeys(name for each in choices for name in each.reference))
    words = Words(
        subject=request.task.wording.verdict_subject,
        baseline=title_of(names[0]) if len(names) == 1 else "the baselines together",
        rows=request.task.wording.examples,
    )
    metric = request.decisions.metric
    first, *others = [metric] if metric else problem.task.verdict_metrics(problem)
    verdict = judge(first, sides, words)
    if verdict["outcome"] == HELPED and _does_as_well_on_any_graph(verdict, choices, sides):
        return judge(first, sides._replace(is_graph_idle=True), words)
    for other in (judge(each, sides, words) for each in others if verdict["outcome"] == HELPED):
        is_much_worse = other["gain"] < -_WORTHWHILE * other["baseline_score"]
        if is_much_worse or other["interval"][1] < 0:
            return other
    return verdict


def _does_as_well_on_any_graph(
    verdict: dict[str, Any], choices: list[Choice], sides: Sides
) -> bool:
    """A small gain may come from a luckier or a larger blend. The graph's would need the graph."""
    metric = verdict["metric"]
    if verdict["gain"] > _BEYOND_LUCK * CRITERIA[metric].error(verdict["baseline_score"]):
        return False
    by_fold = [found for each in choices if (found := each.with_edges_shuffled())]
    if not by_fold:
        return False
    against_shuffled = sides._replace(theirs=end_to_end(by_fold))
    return bool(_gain(metric, against_shuffled).low <= 0)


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

    return could_have_won(False, choice.reference), could_have_won(True, choice.weights)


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


def judge(metric: str, sides: Sides, words: Words) -> dict[str, Any]:
    """Targets unlike the first one that suits the metric are left out."""
    rows = len(sides.truth)
    contests = _contests(metric, sides, slice(None))
    too_few = f"There are too few test {words.rows} to tell whether {words.subject} helps"
    if not contests:
        return {"outcome": TOO_FEW_ROWS, "sentence": f"{too_few}."}

    score, baseline_score, gain, low, high = _gain(metric, sides)
    sizes = (np.unique_counts(y[~np.isnan(y)]).counts for y in sides.truth.T)
    outside_majority = sum(int(each.sum() - each.max(initial=0)) for each in sizes)

    outcome = HELPED if low > 0 else DID_NOT_HELP
    # Adding 0 turns −0 into 0.
    detail = f"95% interval of the gain {low + 0:+.2g} to {high + 0:+.2g}, on {rows:,} {words.rows}"
    if rows < _FEWEST_ROWS:
        outcome = TOO_FEW_ROWS
        detail = f"on {rows}"
    elif outside_majority < _FEWEST_OUTSIDE_MAJORITY:
        outcome = TOO_FEW_ROWS
        detail = f"only {outside_majority} differ from the majority"
    elif sides.is_graph_idle:
        outcome = DID_NOT_HELP
        detail = "but the model does as well with the edges shuffled"
    elif sides.is_theirs_cut_short if outcome == HELPED else sides.is_ours_cut_short:
        side = "the baselines" if outcome == HELPED else "the graph models"
        outcome = TOO_LITTLE_TIME
        detail = f"{side} were still improving, so give a longer --time-budget"
    elif all(
        np.array_equal(a.estimate, b.estimate)
        for a, b in zip(sides.ours, sides.theirs, strict=True)
    ):
        detail = "no graph model did better on validation"
    elif low <= 0 and high > _WORTHWHILE * CRITERIA[metric].error(baseline_score):
        outcome = TOO_FEW_ROWS

    opening = {
        TOO_FEW_ROWS: too_few,
        TOO_LITTLE_TIME: f"There was too little time to tell whether {words.subject} helps",
    }.get(outcome, f"{words.subject.capitalize()} {outcome}")
    against = f"against {baseline_score:.3g} for {words.baseline}"
    measure = _measure(metric, [each.target for each in contests], len(sides.targets))
    return {
        "outcome": outcome,
        "sentence": f"{opening}: {measure} is {score:.3g}, {against} ({detail}).",
        "metric": metric,
        "score": score,
        "baseline": words.baseline,
        "baseline_score": baseline_score,
        "gain": gain,
        "interval": [low, high],
    }


def _gain(metric: str, sides: Sides) -> _Gain:
    contests = _contests(metric, sides, slice(None))
    scores = _mean_scores(contests, np.ones((1, len(sides.truth))))[:, 0]
    error, baseline_error = CRITERIA[metric].error(scores)
    gain = baseline_error - error
    return _Gain(*map(float, [*scores, gain, *_interval(metric, sides, gain)]))


def _measure(metric: str, judged: list[Target], labels: int) -> str:
    title = CRITERIA[metric].title
    first = judged[0]
    if len(judged) > 1:
        return f"{title} over {len(judged)} labels"
    if metric in ("average_precision", "f1") and first.kind == TWO_CLASSES and first.classes:
        title += f" on the class {first.classes[first.flagged]!r}"
    return f"{title} for {first.column!r}" if labels > 1 else title


def _contests(metric: str, sides: Sides, rows: Array | slice) -> list[_Contest]:
    scorer = CRITERIA[metric].scorer
    kind = next(each.kind for each in sides.targets if each.kind in CRITERIA[metric].kinds)
    contests = []
    by_target = zip(sides.targets, sides.ours, sides.theirs, sides.truth.T, strict=True)
    for target, ours, theirs, y in by_target:
        is_known = ~np.isnan(y[rows])
        known = np.arange(len(y))[rows][is_known]
        if target.kind == kind and len(np.unique(y[known])) > 1:
            scores = [
                scorer(target.answers(each.estimate[known], each.decision[known], y[known]))
                for each in (ours, theirs)
            ]
            contests.append(_Contest(target, is_known, *scores))
    return contests


def _interval(metric: str, sides: Sides, gain: float) -> Array:
    """Of very many rows, a random part is resampled, and its spread is scaled down to suit all."""
    random = np.random.default_rng(0)
    every = len(sides.truth)
    rows = min(every, _MOST_RESAMPLED_ROWS)
    contests = _contests(metric, sides, np.sort(random.permutation(every)[:rows]))
    if not contests:
        return np.array([-1.0, 1.0])

    def gains(counts: Array) -> Array:
        ours, theirs = CRITERIA[metric].error(_mean_scores(contests, counts))
        return theirs - ours

    resamples = int(np.clip(_BOOTSTRAP_CELLS // (rows * len(contests)), *_RESAMPLES))
    found = []
    for part in np.array_split(np.arange(resamples), min(resamples, rows * resamples // 2**19 + 1)):
        drawn = random.integers(rows, size=(len(part), rows)) + rows * np.arange(len(part))[:, None]
        found.append(gains(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(-1, rows)))
    ends = np.nanquantile(np.concatenate(found), [0.025, 0.975])
    if rows == every:
        return ends
    return gain + (ends - gains(np.ones((1, rows)))) * np.sqrt(rows / every)


def _mean_scores(contests: list[_Contest], counts: Array) -> Array:
    """Return both sides' scores in each resample, as [2, resamples], averaged over the targets."""
    with np.errstate(invalid="ignore"):
        by_target = [(each, counts.compress(each.is_known, axis=1)) for each in contests]
        return mean_of_known(np.array([[c.ours(own), c.theirs(own)] for c, own in by_target]))
