"""Scores, as scikit-learn defines them. Importing that would double a small job's time."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Scores: TypeAlias = dict[str, Any]


def class_scores(truth: Array, probabilities: Array) -> Scores:
    """With two classes the second is the positive one. With more, ROC AUC is one-against-rest."""
    classes, predicted = probabilities.shape[1], probabilities.argmax(1)
    actual, called, right = (
        np.bincount(each, minlength=classes)
        for each in (truth, predicted, truth[truth == predicted])
    )
    present, involved = actual > 0, actual + called > 0
    scores = {
        "accuracy": right.sum() / len(truth),
        "balanced_accuracy": (right[present] / actual[present]).mean(),
        "macro_f1": (2 * right[involved] / (actual + called)[involved]).mean(),
        "log_loss": -np.log(probabilities[np.arange(len(truth)), truth].clip(1e-15)).mean(),
    }
    if present.sum() > 1:
        positives = [1] if classes == 2 else np.flatnonzero(present)
        scores |= mean_scores([ranking_scores(truth == k, probabilities[:, k]) for k in positives])
    return {name: float(value) for name, value in scores.items()}


def ranking_scores(is_positive: Array, score: Array) -> Scores:
    _, rank = np.unique(-score, return_inverse=True)
    hits, misses = np.bincount(rank, is_positive), np.bincount(rank, ~is_positive)
    found, wrong = hits.cumsum(), misses.cumsum()
    return {
        "roc_auc": float((misses * (found - hits / 2)).sum() / (found[-1] * wrong[-1])),
        "average_precision": float((hits * found / (found + wrong)).sum() / found[-1]),
    }


def number_scores(truth: Array, predicted: Array) -> Scores:
    errors = predicted - truth
    scores = {"rmse": np.sqrt((errors**2).mean()), "mae": np.abs(errors).mean()}
    if truth.var() > 0:
        scores["r2"] = 1 - (errors**2).mean() / truth.var()
    return {name: float(value) for name, value in scores.items()}


def mean_scores(each: list[Scores]) -> Scores:
    """Every score's mean over those that have it."""
    names = dict.fromkeys(name for scores in each for name in scores)
    return {name: float(np.mean([s[name] for s in each if name in s])) for name in names}
