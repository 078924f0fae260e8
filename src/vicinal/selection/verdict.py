"""Did the graph help? A paired bootstrap over the test rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vicinal.arrays import Array
from vicinal.data.metrics import RARE
from vicinal.data.targets import Target

_FEWEST_ROWS, _FEWEST_UNUSUAL = 30, 10
_CELLS = 20_000_000
_WORTHWHILE = 0.1  # of the baseline's errors
TITLES = {
    "no_graph": "a network without the graph",
    "linear": "a linear model",
    "trees": "boosted trees",
    "label_propagation": "label propagation",
    "constant": "a constant guess",
    "biases": "source and target biases",
    "adamic_adar": "Adamic-Adar",
    "paths_of_three": "paths of three",
    "forest": "a random forest",
}
_METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision on the rare class",
    "rmse": "RMSE",
}

Score = Callable[[Array], Array]  # from [resamples, rows] counts


class Words(NamedTuple):
    subject: str
    baseline: str
    labels: list[str]
    rows: str = "rows"


def headline_metric(targets: list[Target], truth: Array) -> str:
    """One that a constant guess cannot do well on."""
    y = truth[~np.isnan(truth[:, 0]), 0]
    if targets[0].classes is None:
        return "rmse"
    majority = np.bincount(y.astype(int)).max() / len(y)
    if targets[0].width == 2:
        return "average_precision" if majority > 1 - RARE else "roc_auc"
    return "balanced_accuracy" if majority > 1 - 2 * RARE else "accuracy"


def judge(
    metric: str, truth: Array, ours: list[Array], theirs: list[Array], words: Words
) -> dict[str, Any]:
    """`ours` and `theirs` are each target's estimates. Those unlike the first are left out."""
    pairs: list[Any] = []
    labels, rows, rarest = [], len(truth), 0
    for a, b, y, label in zip(ours, theirs, truth.T, words.labels, strict=True):
        sizes = np.unique(y[known := ~np.isnan(y)], return_counts=True)[1]
        if _kind(a) == _kind(ours[0]) and len(sizes) > 1:
            pairs.append((known, *(_score(metric, each[known], y[known]) for each in (a, b))))
            labels.append(label)
            rarest += sizes.sum() - sizes.max()
    too_few = f"There are too few test {words.rows} to tell whether {words.subject} helps"
    if not pairs:
        return {"outcome": "too few rows", "sentence": f"{too_few}."}

    def both(counts: Array) -> Array:
        """[2, resamples]. A resample that lacks a class gives no score for that target."""
        with np.errstate(invalid="ignore"):
            each = np.array([[a(counts[:, k]), b(counts[:, k])] for k, a, b in pairs])
            return np.nansum(each, 0) / (~np.isnan(each)).sum(0)

    random, found = np.random.default_rng(0), []
    resamples = int(np.clip(_CELLS // (rows * len(pairs)), 200, 1000))
    for part in np.array_split(np.arange(resamples), min(resamples, rows * resamples // 2**20 + 1)):
        drawn = random.integers(rows, size=(len(part), rows)) + rows * np.arange(len(part))[:, None]
        found.append(both(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(-1, rows)))
    (score, other), sign = both(np.ones((1, rows)))[:, 0], -1 if metric == "rmse" else 1
    low, high = np.nanquantile(sign * np.subtract(*np.hstack(found)), [0.025, 0.975])

    errors = other if metric == "rmse" else 1 - other
    outcome = "helped" if low > 0 else "did not help"
    opening = f"{words.subject.capitalize()} {outcome}"
    detail = f"95% interval of the gain {low + 0:+.2g} to {high + 0:+.2g}, on {rows:,} {words.rows}"
    if rows < _FEWEST_ROWS or rarest < _FEWEST_UNUSUAL:
        outcome, opening = "too few rows", too_few
        detail = f"on {rows}" if rows < _FEWEST_ROWS else f"only {rarest} differ from the majority"
    elif all(map(np.array_equal, ours, theirs)):
        detail = "no graph network did better on validation"
    elif low <= 0 and high > _WORTHWHILE * errors:
        outcome, opening = "too few rows", too_few
    measure = _METRICS[metric]
    if len(words.labels) > 1:
        measure += f" for {labels[0]!r}" if len(labels) == 1 else f" over {len(labels)} labels"
    sentence = (
        f"{opening}: {measure} is {score:.3g}, against {other:.3g} for {words.baseline} ({detail})."
    )
    return {
        "outcome": outcome,
        "sentence": sentence,
        "metric": metric,
        "score": float(score),
        "baseline": words.baseline,
        "baseline_score": float(other),
        "interval": [float(low), float(high)],
    }


def _kind(estimate: Array) -> int:
    return 0 if estimate.ndim == 1 else min(estimate.shape[1], 3)


def _score(metric: str, estimate: Array, y: Array) -> Score:
    if metric == "rmse":
        return lambda counts: np.sqrt(counts @ (estimate - y) ** 2 / counts.sum(1))
    if metric.endswith("accuracy"):
        sizes = np.bincount(y.astype(int))[y.astype(int)]
        weight = 1 / sizes if metric == "balanced_accuracy" else np.ones(len(y))
        return lambda counts: counts @ (weight * (estimate.argmax(1) == y)) / (counts @ weight)

    positive = int(metric == "roc_auc" or y.mean() <= 0.5)
    order = np.argsort(-estimate[:, positive], kind="stable")
    starts = np.flatnonzero(np.diff(estimate[order, positive], prepend=np.inf))
    is_positive = y[order] == positive

    def ranking(counts: Array) -> Array:
        counts = counts[:, order]
        hits, misses = (np.add.reduceat(counts * k, starts, 1) for k in (is_positive, ~is_positive))
        found, wrong = hits.cumsum(1), misses.cumsum(1)
        if metric == "roc_auc":
            return (misses * (found - hits / 2)).sum(1) / (found[:, -1] * wrong[:, -1])
        return (hits * found / (found + wrong).clip(1)).sum(1) / found[:, -1]

    return ranking
