"""Scores, as scikit-learn defines them.

They are computed here because the verdict's bootstrap needs them for many resamples at once.
"""

from typing import Any, TypeAlias

import numpy as np

from vicinal.arrays import Array

Scores: TypeAlias = dict[str, Any]

RARE = 0.1  # Below this share of a class, accuracy and a threshold of ½ mislead.


class Ranking:
    """Rows in order of their scores, for the measures that depend on that order alone."""

    def __init__(self, is_positive: Array, score: Array) -> None:
        self._order = np.argsort(-score, kind="stable")
        self._is_positive = is_positive[self._order]
        ordered = score[self._order]
        self._first_of_ties = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])

    def roc_auc(self, counts: Array) -> Array:
        """Score each resample. `counts` is [resamples, rows]: how often each row was drawn."""
        hits, misses = self._by_score(counts)
        hits_above = hits.cumsum(1) - hits / 2
        return (misses * hits_above).sum(1) / (hits.sum(1) * misses.sum(1))

    def average_precision(self, counts: Array) -> Array:
        hits, misses = self._by_score(counts)
        precision = hits.cumsum(1) / (hits + misses).cumsum(1).clip(1)
        return (hits * precision).sum(1) / hits.sum(1)

    def scores(self) -> Scores:
        once = np.ones((1, len(self._order)))
        return {
            "roc_auc": float(self.roc_auc(once)[0]),
            "average_precision": float(self.average_precision(once)[0]),
        }

    def _by_score(self, counts: Array) -> tuple[Array, Array]:
        """Count the positive rows and the negative ones at each distinct score."""
        counts = counts[:, self._order]
        hits = np.add.reduceat(counts * self._is_positive, self._first_of_ties, axis=1)
        return hits, np.add.reduceat(counts, self._first_of_ties, axis=1) - hits


def class_scores(truth: Array, probabilities: Array, predicted: Array) -> Scores:
    """Of two classes, the second is the positive one. Of more, each is ranked against the rest."""
    classes = probabilities.shape[1]
    actual = np.bincount(truth, minlength=classes)
    called = np.bincount(predicted, minlength=classes)
    right = np.bincount(truth[truth == predicted], minlength=classes)
    is_present = actual > 0
    is_involved = actual + called > 0
    scores = {
        "accuracy": right.sum() / len(truth),
        "balanced_accuracy": (right[is_present] / actual[is_present]).mean(),
        "macro_f1": (2 * right[is_involved] / (actual + called)[is_involved]).mean(),
        "log_loss": -np.log(probabilities[np.arange(len(truth)), truth].clip(1e-15)).mean(),
    }
    if is_present.sum() > 1:
        positives = [1] if classes == 2 else np.flatnonzero(is_present)
        rankings = (Ranking(truth == k, probabilities[:, k]) for k in positives)
        scores |= mean_scores([ranking.scores() for ranking in rankings])
    if classes == 2 and 0 < actual[0] < RARE * len(truth):
        of_rare_class = Ranking(truth == 0, probabilities[:, 0]).scores()
        scores["rare_average_precision"] = of_rare_class["average_precision"]
    return {name: float(value) for name, value in scores.items()}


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
    """Average each score over those that have it, at any depth of nesting."""
    means = {}
    for name in dict.fromkeys(name for scores in every for name in scores):
        values = [scores[name] for scores in every if name in scores]
        means[name] = mean_scores(values) if isinstance(values[0], dict) else float(np.mean(values))
    return means
