"""Scores, as scikit-learn defines them. Importing that would double a small job's time."""

from typing import Any, TypeAlias

import numpy as np

from vicinal.arrays import Array

Scores: TypeAlias = dict[str, Any]

RARE = 0.1  # a class's share, below which accuracy and a threshold of ½ mislead


def class_scores(truth: Array, probabilities: Array, predicted: Array) -> Scores:
    """With two classes the second is the positive one. With more, ROC AUC is one-against-rest."""
    classes = probabilities.shape[1]
    actual, called, right = (
        np.bincount(each, minlength=classes)
        for each in (truth, predicted, truth[truth == predicted])
    )
    present = actual > 0
    involved = actual + called > 0
    scores = {
        "accuracy": right.sum() / len(truth),
        "balanced_accuracy": (right[present] / actual[present]).mean(),
        "macro_f1": (2 * right[involved] / (actual + called)[involved]).mean(),
        "log_loss": -np.log(probabilities[np.arange(len(truth)), truth].clip(1e-15)).mean(),
    }
    if present.sum() > 1:
        positives = [1] if classes == 2 else np.flatnonzero(present)
        scores |= mean_scores([ranking_scores(truth == k, probabilities[:, k]) for k in positives])
    if classes == 2 and 0 < actual[0] < RARE * len(truth):
        scores["rare_average_precision"] = ranking_scores(truth == 0, probabilities[:, 0])[
            "average_precision"
        ]
    return {name: float(value) for name, value in scores.items()}


def ranking_scores(is_positive: Array, score: Array) -> Scores:
    _, rank = np.unique(-score, return_inverse=True)
    hits = np.bincount(rank, is_positive)
    misses = np.bincount(rank, ~is_positive)
    found = hits.cumsum()
    wrong = misses.cumsum()
    return {
        "roc_auc": float((misses * (found - hits / 2)).sum() / (found[-1] * wrong[-1])),
        "average_precision": float((hits * found / (found + wrong)).sum() / found[-1]),
    }


def link_scores(links: Array, non_links: Array) -> Scores:
    """Each link is ranked among all the non-links. A tie costs half a place."""
    if len(links) == 0 or len(non_links) == 0:
        return {}
    ordered = np.sort(non_links)
    below = np.searchsorted(ordered, links) + np.searchsorted(ordered, links, "right")
    rank = 1 + len(ordered) - below / 2
    scores = np.concatenate([links, non_links])
    return (
        ranking_scores(np.arange(len(scores)) < len(links), scores)
        | {f"hits_at_{k}": float((rank <= k).mean()) for k in (10, 20, 50, 100)}
        | {"mrr": float((1 / rank).mean())}
    )


def number_scores(truth: Array, predicted: Array) -> Scores:
    errors = predicted - truth
    scores = {"rmse": np.sqrt((errors**2).mean()), "mae": np.abs(errors).mean()}
    if truth.var() > 0:
        scores["r2"] = 1 - (errors**2).mean() / truth.var()
    return {name: float(value) for name, value in scores.items()}


def over_folds(folds: list[Scores]) -> Scores:
    """The mean of each score, and under "folds" every fold's own."""

    def mean(parts: list[Any]) -> Any:
        if not isinstance(parts[0], dict):
            return float(np.mean(parts))
        names = dict.fromkeys(name for part in parts for name in part)
        return {name: mean([part[name] for part in parts if name in part]) for name in names}

    return mean(folds) | {"rows": folds[0]["rows"], "folds": folds}


def mean_scores(each: list[Scores]) -> Scores:
    """Every score's mean over those that have it."""
    names = dict.fromkeys(name for scores in each for name in scores)
    return {name: float(np.mean([s[name] for s in each if name in s])) for name in names}
