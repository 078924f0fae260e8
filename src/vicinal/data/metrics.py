"""Scores, as scikit-learn defines them.

They are computed here because the verdict's bootstrap needs them for many resamples at once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from vicinal.arrays import Array

Scores: TypeAlias = dict[str, Any]

RARE = 0.1  # Below this share of a class, accuracy and a threshold of ½ mislead.
_MOST_RANKED_CLASSES = 100


class Curve(NamedTuple):
    """What comes of flagging the rows at or above each distinct score, from the highest down."""

    levels: Array
    found: Array
    flagged: Array


class Ranking:
    """Rows in order of their scores, for the measures that depend on that order alone."""

    def __init__(self, is_positive: Array, score: Array) -> None:
        self._order = np.argsort(-score, kind="stable")
        self._is_positive = is_positive[self._order]
        ordered = score[self._order]
        self._first_of_ties = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
        self._levels = ordered[self._first_of_ties]

    def roc_auc(self, counts: Array) -> Array:
        """Score each resample. `counts` is [resamples, rows]: how often each row was drawn."""
        hits, misses = self._by_score(counts)
        hits_above = hits.cumsum(1) - hits / 2
        return (misses * hits_above).sum(1) / (hits.sum(1) * misses.sum(1))

    def average_precision(self, counts: Array) -> Array:
        hits, misses = self._by_score(counts)
        precision = hits.cumsum(1) / (hits + misses).cumsum(1).clip(1)
        return (hits * precision).sum(1) / hits.sum(1)

    def mrr(self, counts: Array) -> Array:
        """Rank each positive row among all the negative ones. A tie costs half a place."""
        hits, misses = self._by_score(counts)
        return (hits / (1 + misses.cumsum(1) - misses / 2)).sum(1) / hits.sum(1)

    def curve(self) -> Curve:
        hits, misses = self._by_score(np.ones((1, len(self._order))))
        return Curve(self._levels, hits[0].cumsum(), (hits + misses)[0].cumsum())

    def scores(self) -> Scores:
        once = np.ones((1, len(self._order)))
        return {
            "roc_auc": float(self.roc_auc(once)[0]),
            "average_precision": float(self.average_precision(once)[0]),
        }

    def _by_score(self, counts: Array) -> tuple[Array, Array]:
        """Count the positive rows and the negative ones at each distinct score."""
        counts = counts.take(self._order, axis=1)
        if len(self._levels) == len(self._order):
            hits = counts * self._is_positive
            return hits, counts - hits
        hits = np.add.reduceat(counts * self._is_positive, self._first_of_ties, axis=1)
        return hits, np.add.reduceat(counts, self._first_of_ties, axis=1) - hits


def class_scores(truth: Array, probabilities: Array, predicted: Array, flagged: int = 1) -> Scores:
    """Of two classes, precision and recall are the flagged one's. See also `ranked_classes`."""
    classes = probabilities.shape[1]
    actual = np.bincount(truth, minlength=classes)
    called = np.bincount(predicted, minlength=classes)
    right = np.bincount(truth[truth == predicted], minlength=classes)
    is_present = actual > 0
    f1 = 2 * right / (actual + called).clip(1)
    scores = {
        "accuracy": right.sum() / len(truth),
        "balanced_accuracy": (right[is_present] / actual[is_present]).mean(),
        "macro_f1": f1[actual + called > 0].mean(),
        "log_loss": log_losses(truth, probabilities).mean(),
    }
    if is_present.sum() > 1:
        positives = [1] if classes == 2 else ranked_classes(truth)
        rankings = (Ranking(truth == k, probabilities[:, k]) for k in positives)
        scores |= mean_scores([ranking.scores() for ranking in rankings])
    if classes == 2 and actual[flagged]:
        scores["precision"] = right[flagged] / max(called[flagged], 1)
        scores["recall"] = right[flagged] / actual[flagged]
        scores["f1"] = f1[flagged]
    if classes == 2 and is_present.all() and (flagged == 0 or actual[0] < RARE * len(truth)):
        of_first_class = Ranking(truth == 0, probabilities[:, 0]).scores()
        scores["rare_average_precision"] = of_first_class["average_precision"]
    return {name: float(value) for name, value in scores.items()}


def ranked_classes(truth: Array) -> Array:
    """List the classes that are each ranked against the rest: all, or the commonest of many."""
    sizes = np.bincount(truth)
    commonest = np.argsort(-sizes, kind="stable")[:_MOST_RANKED_CLASSES]
    return np.sort(commonest[sizes[commonest] > 0])


def log_losses(truth: Array, probabilities: Array) -> Array:
    return -np.log(probabilities[np.arange(len(truth)), truth].clip(1e-15))


def link_scores(is_link: Array, score: Array) -> Scores:
    """Each link is ranked among all the non-links. A tie costs half a place."""
    if is_link.all() or not is_link.any():
        return {}
    links = score[is_link]
    non_links = np.sort(score[~is_link])
    beaten = (np.searchsorted(non_links, links) + np.searchsorted(non_links, links, "right")) / 2
    rank = 1 + len(non_links) - beaten
    return {
        **Ranking(is_link, score).scores(),
        **{f"hits_at_{k}": float((rank <= k).mean()) for k in (10, 20, 50, 100)},
        "mrr": float((1 / rank).mean()),
    }


def number_scores(truth: Array, predicted: Array) -> Scores:
    errors = predicted - truth
    scores = {"rmse": np.sqrt((errors**2).mean()), "mae": np.abs(errors).mean()}
    if truth.var() > 0:
        scores["r2"] = 1 - (errors**2).mean() / truth.var()
    return {name: float(value) for name, value in scores.items()}


def mean_scores(every: list[Scores]) -> Scores:
    return summarised(every, lambda values: float(np.mean(values)))


def summarised(every: list[Scores], summary: Callable[[list[float]], float]) -> Scores:
    """Summarise each score over those that have it, at any depth of nesting."""
    found = {}
    for name in dict.fromkeys(name for scores in every for name in scores):
        values = [scores[name] for scores in every if name in scores]
        found[name] = (
            summarised(values, summary) if isinstance(values[0], dict) else summary(values)
        )
    return found
