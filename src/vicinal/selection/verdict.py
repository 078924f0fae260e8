"""Did the graph help? A paired bootstrap over the test rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vicinal.selection.blending import RARE
from vicinal.tasks.metrics import Array
from vicinal.tasks.targets import Target

_FEWEST_ROWS = 30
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
    metric: str,
    truth: Array,
    ours: list[Array],
    theirs: list[Array],
    subject: str,
    baseline: str,
) -> dict[str, Any]:
    """`ours` and `theirs` are each target's estimates. Those unlike the first are left out."""
    pairs = [
        (known, _score(metric, a[known], y[known]), _score(metric, b[known], y[known]))
        for a, b, y in zip(ours, theirs, truth.T, strict=True)
        if _kind(a) == _kind(ours[0]) and len(np.unique(y[(known := ~np.isnan(y))])) > 1
    ]
    rows = len(truth)
    if not pairs:
        sentence = f"There are too few test rows to tell whether {subject} helps."
        return {"outcome": "too few rows", "sentence": sentence}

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
    if rows < _FEWEST_ROWS or (low <= 0 and high > _WORTHWHILE * errors):
        outcome, opening = (
            "too few rows",
            f"There are too few test rows to tell whether {subject} helps",
        )
    else:
        outcome = "helped" if low > 0 else "did not help"
        opening = f"{subject.capitalize()} {outcome}"
    sentence = (
        f"{opening}: {_METRICS[metric]} is {score:.3g}, against {other:.3g} for {baseline} "
        f"(95% interval of the gain {low:+.2g} to {high:+.2g}, on {rows:,} rows)."
    )
    return {
        "outcome": outcome,
        "sentence": sentence,
        "metric": metric,
        "score": float(score),
        "baseline": baseline,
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
