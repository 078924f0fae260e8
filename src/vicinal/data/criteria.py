"""The metrics that a job can optimise and be judged by, for many resamples of the rows at once."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from vicinal.arrays import Array
from vicinal.data.metrics import Ranking, log_losses, ranked_classes

NUMBER = "a number"
TWO_CLASSES = "two classes"
MORE_CLASSES = "more than two classes"

# From how often each row was drawn, as [resamples, rows], to each resample's score.
Score: TypeAlias = Callable[[Array], Array]


class Answers(NamedTuple):
    """One label's predictions, beside the truth. Classes are given by their numbers."""

    truth: Array
    estimate: Array
    decision: Array
    flagged: int = 1


class Criterion(NamedTuple):
    title: str
    kinds: tuple[str, ...]  # It suits these kinds of label.
    scorer: Callable[[Answers], Score]
    is_error: bool = False  # If it is, lower is better. If not, 1 is perfect.

    def error(self, score: Any) -> Any:
        """Turn scores into numbers for which 0 is perfect, and lower is better."""
        return score if self.is_error else 1 - score


def _mean_of(by_row: Array) -> Score:
    return lambda counts: counts @ by_row / counts.sum(1)


def _rmse(answers: Answers) -> Score:
    mean_square = _mean_of((answers.estimate - answers.truth) ** 2)
    return lambda counts: np.sqrt(mean_square(counts))


def _class_counts(answers: Answers) -> Callable[[Array], list[Array]]:
    """Count each class's true rows, its predicted rows, and the rows that are both."""
    shape = answers.estimate.shape
    rows = np.arange(shape[0])
    actual = sparse.csr_array((np.ones(len(rows)), (rows, answers.truth)), shape)
    called = sparse.csr_array((np.ones(len(rows)), (rows, answers.decision)), shape)
    members = [actual, called, actual * called]
    return lambda counts: [counts @ each for each in members]


def _balanced_accuracy(answers: Answers) -> Score:
    """Each class is weighed by its size in the resample itself."""
    by_class = _class_counts(answers)

    def score(counts: Array) -> Array:
        actual, _, right = by_class(counts)
        return np.nanmean(right / actual, axis=1)

    return score


def _f1(answers: Answers, classes: slice) -> Score:
    by_class = _class_counts(answers)

    def score(counts: Array) -> Array:
        actual, called, right = (each[:, classes] for each in by_class(counts))
        is_involved = actual + called > 0
        return (2 * right / (actual + called).clip(1)).sum(1) / is_involved.sum(1)

    return score


def _by_ranking(measure: Callable[[Ranking, Array], Array]) -> Callable[[Answers], Score]:
    """Rank the flagged one of two classes. Of more, average each one against the rest."""

    def scorer(answers: Answers) -> Score:
        truth, estimate, _, flagged = answers
        classes = [flagged] if estimate.shape[1] == 2 else ranked_classes(truth)
        rankings = [Ranking(truth == k, estimate[:, k]) for k in classes]

        def score(counts: Array) -> Array:
            return mean_of_known(np.array([measure(each, counts) for each in rankings]))

        return score

    return scorer


def mean_of_known(scores: Array) -> Array:
    """Average over the first axis. A resample that lacks a class has NaN, which does not count."""
    return np.nansum(scores, 0) / (~np.isnan(scores)).sum(0)


_CLASSES = TWO_CLASSES, MORE_CLASSES
CRITERIA = {
    "accuracy": Criterion("accuracy", _CLASSES, lambda a: _mean_of(a.decision == a.truth)),
    "balanced_accuracy": Criterion("balanced accuracy", _CLASSES, _balanced_accuracy),
    "f1": Criterion("F1", (TWO_CLASSES,), lambda a: _f1(a, slice(a.flagged, a.flagged + 1))),
    "macro_f1": Criterion("macro F1", _CLASSES, lambda a: _f1(a, slice(None))),
    "roc_auc": Criterion("ROC AUC", _CLASSES, _by_ranking(Ranking.roc_auc)),
    "average_precision": Criterion(
        "average precision", _CLASSES, _by_ranking(Ranking.average_precision)
    ),
    "log_loss": Criterion(
        "log loss", _CLASSES, lambda a: _mean_of(log_losses(a.truth, a.estimate)), is_error=True
    ),
    "rmse": Criterion("RMSE", (NUMBER,), _rmse, is_error=True),
    "mae": Criterion(
        "MAE", (NUMBER,), lambda a: _mean_of(np.abs(a.estimate - a.truth)), is_error=True
    ),
    "mrr": Criterion("MRR", (TWO_CLASSES,), _by_ranking(Ranking.mrr)),
}
