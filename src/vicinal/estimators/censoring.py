"""Replaces bounded labels by their expected values, for models that need plain numbers."""

import numpy as np
from scipy.special import erfcx

from vicinal.arrays import Array
from vicinal.data.bounds import sides_of, with_sides
from vicinal.data.targets import Targets
from vicinal.features.compression import strengths_of
from vicinal.features.matrices import dense
from vicinal.features.tabular import Rows

_MOST_COLUMNS = 100
_ROWS_PER_COLUMN = 10
_PENALTY = 1.0
_ROUNDS = 30


def with_expected_values(targets: Targets, train: Rows, validation: Rows) -> tuple[Rows, Rows]:
    """Take each expectation from a Tobit regression on the training rows' strongest columns."""
    if not any(target.has_bounds for target in targets.each):
        return train, validation
    truth = train.truth.copy()
    held_out = validation.truth.copy()
    for k, target in enumerate(targets.each):
        if target.has_bounds:
            model = _Tobit(train, k)
            truth[:, k] = model.expected(train, k)
            held_out[:, k] = model.expected(validation, k)
    return Rows(train.x, truth), Rows(validation.x, held_out)


class _Tobit:
    """A linear model with normal errors, fitted to bounds by expectation-maximisation."""

    def __init__(self, train: Rows, target: int) -> None:
        is_known = ~np.isnan(train.truth[:, target])
        x = train.x[is_known]
        y = train.truth[is_known, target]
        self._least = 0 if y.min() > 0 else -np.inf  # Such amounts cannot be negative.
        strongest = np.argsort(-strengths_of(x, (y - y.mean())[:, None]), kind="stable")
        self._columns = strongest[: min(_MOST_COLUMNS, len(y) // _ROWS_PER_COLUMN)]
        chosen = dense(x[:, self._columns]).astype(float)
        self._centre = chosen.mean(0)
        self._scale = chosen.std(0).clip(1e-6)
        z = (chosen - self._centre) / self._scale
        solver = np.linalg.solve(z.T @ z + _PENALTY * np.eye(z.shape[1]), z.T)

        filled = y
        variances = np.zeros(len(y))
        for _ in range(_ROUNDS):
            self._intercept = filled.mean()
            self._weights = solver @ filled
            mean = self._intercept + z @ self._weights
            self._deviation = np.sqrt(np.mean((filled - mean) ** 2 + variances)) or 1.0
            filled, variances = self._beyond_bounds(mean, y)

    def expected(self, rows: Rows, target: int) -> Array:
        z = (dense(rows.x[:, self._columns]) - self._centre) / self._scale
        filled, _ = self._beyond_bounds(self._intercept + z @ self._weights, rows.truth[:, target])
        return with_sides(filled, 0)

    def _beyond_bounds(self, mean: Array, y: Array) -> tuple[Array, Array]:
        """Return the mean and the variance of each row's truncated normal distribution."""
        sides = sides_of(y)
        distance = np.nan_to_num(sides * (y - mean) / self._deviation)
        hazard = np.sqrt(2 / np.pi) / erfcx(distance / np.sqrt(2))
        beyond = (mean + sides * self._deviation * hazard).clip(self._least)
        expected = np.where(sides != 0, beyond, y)
        variance = self._deviation**2 * (1 + distance * hazard - hazard**2).clip(0)
        return expected, np.where(sides != 0, variance, 0)
