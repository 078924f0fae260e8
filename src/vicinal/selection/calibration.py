"""Fits temperatures, thresholds and conformal bounds, from validation rows alone."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.bounds import sides_of
from vicinal.data.criteria import MORE_CLASSES, NUMBER, TWO_CLASSES
from vicinal.data.metrics import RARE, Curve, Ranking
from vicinal.data.target import Target
from vicinal.data.targets import Targets
from vicinal.options import Decisions

FEWEST_RARE_ROWS = 3
_EXTRA_RANKS = 2  # The validation rows chose the model too, so their errors are a little small.
# Before the rows are seen, errors are taken to grow with the spread and the novelty alone.
_USUAL_DIFFICULTY = np.array([0, 0.15, 0, 0, 1.0])
_NOVELTY = 4
_LEAST_FOR_NOVELTY = 0.5  # Validation has few novel rows, so it cannot show that they are easy.
_ROWS_OF_PRIOR = 50
_SMALL_ERROR = 0.25  # This is a share of the mean error. It keeps the logarithm of errors finite.
# For these metrics, the decision favours small classes by this power of their shares.
_FAVOUR = {"balanced_accuracy": 1.0, "macro_f1": 0.5}


def tempered(targets: Targets, outputs: Tensor, truth: Array) -> Targets:
    by_target = zip(targets.each, targets.temperatures(outputs, truth).tolist(), strict=True)
    return replace(targets, each=[replace(each, temperature=t) for each, t in by_target])


def calibrated(
    targets: Targets,
    estimates: list[Array],
    spread: Array,
    truth: Array,
    coverage: float,
    decisions: Decisions,
    novelty: Array | None = None,
) -> Targets:
    """Fit each target's range and decision. The estimates must already be tempered."""
    each = []
    for target, estimate, own_spread, y in zip(
        targets.each, estimates, spread.T, truth.T, strict=True
    ):
        is_exact = ~np.isnan(y) & (sides_of(y) == 0 if target.has_bounds else True)
        estimate = estimate[is_exact]
        y = y[is_exact]
        own_novelty = None if novelty is None else novelty[is_exact]
        target = _with_range(target, estimate, own_spread[is_exact], own_novelty, y, coverage)
        if target.kind == TWO_CLASSES:
            cut = _flag_threshold(target.flagged, estimate, y, decisions)
            target = replace(target, threshold=cut if target.flagged else 1 - cut)
        elif target.kind == MORE_CLASSES and decisions.metric in _FAVOUR:
            sizes = np.bincount(y.astype(int), minlength=target.width) + 1.0
            target = replace(target, class_weights=(sizes ** -_FAVOUR[decisions.metric]).tolist())
        each.append(target)
    return replace(targets, each=each)


def _with_range(
    target: Target, estimate: Array, spread: Array, novelty: Array | None, y: Array, coverage: float
) -> Target:
    rank = int(np.ceil((len(y) + 1) * coverage - 1e-9))
    if not 0 < rank <= len(y):
        return replace(target, radius=None, difficulty=None)
    errors = target.errors(estimate, y)
    if target.kind == NUMBER and errors.any():
        features = target.difficulty_features(estimate, spread, novelty)
        difficulty = _fit_difficulty(features, errors)
        target = replace(target, difficulty=difficulty.tolist())
        errors = errors / np.exp(features @ difficulty)
    # The slack is for the last digits, which differ between machines.
    radius = float(np.sort(errors)[min(rank + _EXTRA_RANKS, len(y)) - 1]) * (1 + 1e-6)
    # A class that is at least as probable as the coverage is always in the set.
    return replace(target, radius=max(radius, 1 - coverage) if target.classes else radius)


def _fit_difficulty(features: Array, errors: Array) -> Array:
    """Regress the log errors on the features, drawn towards the usual. A typical row gets 0."""
    x = features - features.mean(0)
    usual = _USUAL_DIFFICULTY[: x.shape[1]]
    y = np.log(errors + _SMALL_ERROR * errors.mean()) - x @ usual
    prior = _ROWS_OF_PRIOR * np.eye(x.shape[1])
    weights = usual + np.linalg.solve(x.T @ x + prior, x.T @ y)
    weights[_NOVELTY:] = weights[_NOVELTY:].clip(_LEAST_FOR_NOVELTY)
    weights[0] = -features[:, 1:].mean(0) @ weights[1:]
    return weights


def _flag_threshold(flagged: int, estimate: Array, y: Array, decisions: Decisions) -> float:
    """Return the probability of the flagged class above which it is predicted."""
    if decisions.threshold is not None:
        return decisions.threshold
    is_positive = y == flagged
    positives = int(is_positive.sum())
    if min(positives, len(y) - positives) < FEWEST_RARE_ROWS:
        return decisions.min_precision or 0.5
    curve = Ranking(is_positive, estimate[:, flagged]).curve()
    if decisions.min_precision is not None:
        return _precise_threshold(curve, decisions.min_precision)
    if decisions.metric == "balanced_accuracy":
        return positives / len(y)

    f1 = curve.found / (curve.flagged + positives)
    negatives_left = len(y) - positives - (curve.flagged - curve.found)
    f1_of_others = negatives_left / (2 * len(y) - curve.flagged - positives)
    if decisions.metric == "macro_f1":
        best = (f1 + f1_of_others).argmax()
    elif decisions.metric == "f1" or (positives < RARE * len(y) and decisions.metric != "accuracy"):
        best = f1.argmax()
    else:
        return 0.5
    would_flag_all = best == len(curve.levels) - 1
    return 0.5 if would_flag_all else _just_below(curve, int(best))


def _precise_threshold(curve: Curve, precision: float) -> float:
    """The lowest threshold that passes may do so by luck, so it allows for one more miss."""
    for margin in 1, 0:
        is_precise = curve.found >= precision * (curve.flagged + margin)
        is_precise &= curve.found >= FEWEST_RARE_ROWS
        if is_precise.any():
            return _just_below(curve, int(np.where(is_precise, curve.found, 0).argmax()))
    return max(precision, float(1 + curve.levels[0]) / 2)


def _just_below(curve: Curve, level: int) -> float:
    return float(np.r_[curve.levels, 0][level : level + 2].mean())
