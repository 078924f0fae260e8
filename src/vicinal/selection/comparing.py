"""Compares two models on the test rows, by a paired bootstrap."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vicinal.arrays import Array
from vicinal.data.criteria import CRITERIA, TWO_CLASSES, Score, mean_of_known
from vicinal.data.rankings import RANKING_MEASURES, Ranked, pooled_tally
from vicinal.data.target import Predicted, Target

_BOOTSTRAP_CELLS = 10_000_000
_RESAMPLES = 100, 1000
_MOST_RESAMPLED_ROWS = 50_000


class Comparison(NamedTuple):
    measure: str
    score: float
    baseline_score: float
    yardstick: float  # A gain counts as small or large beside this.
    gain: float
    low: float
    high: float
    rows: int
    outside_majority: int
    are_the_same: bool


class RankedSides(NamedTuple):
    """Both sides' ranks of the test links, in each fold."""

    ours: list[Ranked]
    theirs: list[Ranked]

    def compare(self, metric: str) -> Comparison:
        ours, theirs = (pooled_tally(each, metric) for each in self)
        differences = ours.totals - theirs.totals
        rows = len(differences)
        low, high = _ends(lambda drawn: drawn @ differences / (drawn @ ours.counts), rows, 1)
        return Comparison(
            measure=RANKING_MEASURES[metric].title,
            score=ours.mean(),
            baseline_score=theirs.mean(),
            yardstick=theirs.mean(),  # A perfect ranking is seldom within reach.
            gain=ours.mean() - theirs.mean(),
            low=float(low),
            high=float(high),
            rows=rows,
            outside_majority=rows,
            are_the_same=all(np.array_equal(a.ranks, b.ranks) for a, b in zip(*self, strict=True)),
        )


class _Contest(NamedTuple):
    """Both sides' scores for one target."""

    target: Target
    is_known: Array
    ours: Score
    theirs: Score


class LabelSides(NamedTuple):
    """Both sides' predictions for the test rows, with one entry for each target."""

    targets: list[Target]
    truth: Array
    ours: list[Predicted]
    theirs: list[Predicted]
    units: Array | None = None  # Rows with equal numbers here are resampled together.

    def compare(self, metric: str) -> Comparison | None:
        """Targets unlike the first one that suits the metric are left out."""
        contests = list(self._contests(metric, slice(None)))
        if not contests:
            return None
        rows = len(self.truth)
        scores = _mean_scores(contests, np.ones((1, rows)))[:, 0]
        error, baseline_error = CRITERIA[metric].error(scores)
        gain = baseline_error - error
        low, high = self._interval(metric, gain)
        sizes = (np.unique_counts(y[~np.isnan(y)]).counts for y in self.truth.T)
        by_target = zip(self.ours, self.theirs, strict=True)
        return Comparison(
            measure=_measure(metric, [each.target for each in contests], len(self.targets)),
            score=float(scores[0]),
            baseline_score=float(scores[1]),
            yardstick=float(baseline_error),
            gain=float(gain),
            low=float(low),
            high=float(high),
            rows=rows,
            outside_majority=sum(int(each.sum() - each.max(initial=0)) for each in sizes),
            are_the_same=all(np.array_equal(a.estimate, b.estimate) for a, b in by_target),
        )

    def _contests(self, metric: str, rows: Array | slice) -> Iterator[_Contest]:
        scorer = CRITERIA[metric].scorer
        kind = next(each.kind for each in self.targets if each.kind in CRITERIA[metric].kinds)
        by_target = zip(self.targets, self.ours, self.theirs, self.truth.T, strict=True)
        for target, ours, theirs, y in by_target:
            is_known = ~np.isnan(y[rows])
            known = np.arange(len(y))[rows][is_known]
            if target.kind == kind and len(np.unique(y[known])) > 1:
                scores = [
                    scorer(target.answers(each.estimate[known], each.decision[known], y[known]))
                    for each in (ours, theirs)
                ]
                yield _Contest(target, is_known, *scores)

    def _interval(self, metric: str, gain: float) -> Array:
        """Of very many rows, a part is resampled, and its spread is scaled down to suit all."""
        every = len(self.truth)
        rows = min(every, _MOST_RESAMPLED_ROWS)
        chosen = np.sort(self._in_random_order()[:rows])
        contests = list(self._contests(metric, chosen))
        if not contests:
            return np.array([-1.0, 1.0])

        def gains(counts: Array) -> Array:
            ours, theirs = CRITERIA[metric].error(_mean_scores(contests, counts))
            return theirs - ours

        if self.units is None:
            ends = _ends(gains, rows, len(contests))
        else:
            units, unit_of_row = np.unique(self.units[chosen], return_inverse=True)
            cost = len(contests) * rows // len(units)
            ends = _ends(lambda counts: gains(counts[:, unit_of_row]), len(units), cost)
        if rows == every:
            return ends
        return gain + (ends - gains(np.ones((1, rows)))) * np.sqrt(rows / every)

    def _in_random_order(self) -> Array:
        """A unit's rows stay together."""
        random = np.random.default_rng(1)
        if self.units is None:
            return random.permutation(len(self.truth))
        return np.argsort(random.permutation(self.units.max() + 1)[self.units], kind="stable")


def _ends(gains: Score, rows: int, cost_per_row: int) -> Array:
    """Return the ends of the gain's 95% interval."""
    random = np.random.default_rng(0)
    resamples = int(np.clip(_BOOTSTRAP_CELLS // (rows * cost_per_row), *_RESAMPLES))
    found = []
    for part in np.array_split(
        np.arange(resamples), min(resamples, rows * cost_per_row * resamples // 2**19 + 1)
    ):
        drawn = random.integers(rows, size=(len(part), rows)) + rows * np.arange(len(part))[:, None]
        found.append(gains(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(-1, rows)))
    return np.nanquantile(np.concatenate(found), [0.025, 0.975])


def _measure(metric: str, judged: list[Target], labels: int) -> str:
    title = CRITERIA[metric].title
    first = judged[0]
    if len(judged) > 1:
        return f"{title} over {len(judged)} labels"
    if metric in ("average_precision", "f1") and first.kind == TWO_CLASSES and first.classes:
        title += f" on the class {first.classes[first.flagged]!r}"
    return f"{title} for {first.column!r}" if labels > 1 else title


def _mean_scores(contests: list[_Contest], counts: Array) -> Array:
    """Return both sides' scores in each resample, as [2, resamples], averaged over the targets."""
    with np.errstate(invalid="ignore"):
        by_target = [(each, counts.compress(each.is_known, axis=1)) for each in contests]
        return mean_of_known(np.array([[c.ours(own), c.theirs(own)] for c, own in by_target]))
