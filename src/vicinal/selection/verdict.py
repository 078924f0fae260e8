"""Says whether the graph helped, by a paired bootstrap over the test rows."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from vicinal.arrays import Array
from vicinal.data.metrics import Ranking
from vicinal.registry import MODELS
from vicinal.selection.choice import Choice

# From how often each row was drawn, as [resamples, rows], to each resample's score.
Score: TypeAlias = Callable[[Array], Array]

_FEWEST_ROWS = 30
_FEWEST_OUTSIDE_MAJORITY = 10
_BOOTSTRAP_CELLS = 20_000_000
_WORTHWHILE = 0.1  # A gain is worthwhile if it removes this share of the baseline's errors.
# Most baselines are named after their models, and take those models' titles.
_OTHER_TITLES = {
    "no_graph": "a network without the graph",
    "linear": "a linear model",
    "paths_of_three": "paths of three",
}
_METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision on the rare class",
    "rmse": "RMSE",
}


class Words(NamedTuple):
    subject: str
    baseline: str
    labels: list[str]
    rows: str = "rows"


class _Contest(NamedTuple):
    """Both sides' scores for one target."""

    label: str
    is_known: Array
    ours: Score
    theirs: Score
    outside_majority: int


def title_of(candidate: str) -> str:
    spec = MODELS.get(candidate.replace("_", "-"))
    return _OTHER_TITLES.get(candidate) or (spec and spec.title) or candidate


def verdict_of(choices: list[Choice]) -> dict[str, Any] | None:
    """With folds, all their test rows count together. A baseline itself gets no verdict."""
    problem = choices[0].problem
    request = problem.request
    is_baseline = not request.is_auto and choices[0].lead.settings.is_reference
    if is_baseline or not request.settings.baselines or not all(c.reference for c in choices):
        return None
    ours = [each.targets.estimates(each.test_outputs(each.weights)) for each in choices]
    theirs = [
        each.calibration(each.reference).estimates(each.test_outputs(each.reference))
        for each in choices
    ]
    names = list(dict.fromkeys(name for each in choices for name in each.reference))
    words = Words(
        subject=request.task.wording.verdict_subject,
        baseline=title_of(names[0]) if len(names) == 1 else "the baselines together",
        labels=[target.column for target in problem.targets.each],
        rows=request.task.wording.examples,
    )
    return judge(
        problem.task.verdict_metric(problem),
        np.concatenate([each.problem.test.truth for each in choices]),
        [np.concatenate(by_fold) for by_fold in zip(*ours, strict=True)],
        [np.concatenate(by_fold) for by_fold in zip(*theirs, strict=True)],
        words,
    )


def judge(
    metric: str, truth: Array, ours: list[Array], theirs: list[Array], words: Words
) -> dict[str, Any]:
    """`ours` and `theirs` are each target's estimates. Targets unlike the first are left out."""
    contests = []
    for a, b, y, label in zip(ours, theirs, truth.T, words.labels, strict=True):
        is_known = ~np.isnan(y)
        sizes = np.unique_counts(y[is_known]).counts
        if _kind(a) == _kind(ours[0]) and len(sizes) > 1:
            contest = _Contest(
                label,
                is_known,
                ours=_score(metric, a[is_known], y[is_known]),
                theirs=_score(metric, b[is_known], y[is_known]),
                outside_majority=int(sizes.sum() - sizes.max()),
            )
            contests.append(contest)
    too_few = f"There are too few test {words.rows} to tell whether {words.subject} helps"
    if not contests:
        return {"outcome": "too few rows", "sentence": f"{too_few}."}

    rows = len(truth)
    score, baseline_score = _mean_scores(contests, np.ones((1, rows)))[:, 0]
    gains = np.subtract(*_bootstrap(contests, rows))
    low, high = np.nanquantile(-gains if metric == "rmse" else gains, [0.025, 0.975])
    baseline_errors = baseline_score if metric == "rmse" else 1 - baseline_score
    outside_majority = sum(each.outside_majority for each in contests)

    outcome = "helped" if low > 0 else "did not help"
    # Adding 0 turns −0 into 0.
    detail = f"95% interval of the gain {low + 0:+.2g} to {high + 0:+.2g}, on {rows:,} {words.rows}"
    if rows < _FEWEST_ROWS:
        outcome = "too few rows"
        detail = f"on {rows}"
    elif outside_majority < _FEWEST_OUTSIDE_MAJORITY:
        outcome = "too few rows"
        detail = f"only {outside_majority} differ from the majority"
    elif all(map(np.array_equal, ours, theirs)):
        detail = "no graph network did better on validation"
    elif low <= 0 and high > _WORTHWHILE * baseline_errors:
        outcome = "too few rows"

    opening = too_few if outcome == "too few rows" else f"{words.subject.capitalize()} {outcome}"
    measure = _METRIC_NAMES[metric]
    if len(contests) > 1:
        measure += f" over {len(contests)} labels"
    elif len(words.labels) > 1:
        measure += f" for {contests[0].label!r}"
    against = f"against {baseline_score:.3g} for {words.baseline}"
    return {
        "outcome": outcome,
        "sentence": f"{opening}: {measure} is {score:.3g}, {against} ({detail}).",
        "metric": metric,
        "score": float(score),
        "baseline": words.baseline,
        "baseline_score": float(baseline_score),
        "interval": [float(low), float(high)],
    }


def _bootstrap(contests: list[_Contest], rows: int) -> Array:
    """Return both sides' scores in each resample, as [2, resamples]."""
    random = np.random.default_rng(0)
    resamples = int(np.clip(_BOOTSTRAP_CELLS // (rows * len(contests)), 200, 1000))
    scores = []
    for part in np.array_split(np.arange(resamples), min(resamples, rows * resamples // 2**20 + 1)):
        drawn = random.integers(rows, size=(len(part), rows)) + rows * np.arange(len(part))[:, None]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(-1, rows)
        scores.append(_mean_scores(contests, counts))
    return np.hstack(scores)


def _mean_scores(contests: list[_Contest], counts: Array) -> Array:
    """Average over the targets. A resample that lacks a class gives no score for that target."""
    with np.errstate(invalid="ignore"):
        scores = np.array(
            [[c.ours(counts[:, c.is_known]), c.theirs(counts[:, c.is_known])] for c in contests]
        )
        return np.nansum(scores, 0) / (~np.isnan(scores)).sum(0)


def _kind(estimate: Array) -> str:
    if estimate.ndim == 1:
        return "number"
    return "two classes" if estimate.shape[1] == 2 else "more classes"


def _score(metric: str, estimate: Array, y: Array) -> Score:
    if metric == "rmse":
        return lambda counts: np.sqrt(counts @ (estimate - y) ** 2 / counts.sum(1))
    if metric == "roc_auc":
        return Ranking(y == 1, estimate[:, 1]).roc_auc
    if metric == "average_precision":
        rare = int(y.mean() <= 0.5)
        return Ranking(y == rare, estimate[:, rare]).average_precision
    is_right = estimate.argmax(1) == y
    if metric == "accuracy":
        return lambda counts: counts @ is_right / counts.sum(1)
    # Balanced accuracy weighs each class by its size in the resample itself.
    members = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), y.astype(int))))
    return lambda counts: np.nanmean((counts * is_right) @ members / (counts @ members), axis=1)
