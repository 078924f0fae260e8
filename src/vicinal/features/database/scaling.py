"""Brings amounts and ages to a scale that linear models and networks can learn from."""

from dataclasses import dataclass

import numpy as np
import torch

from vicinal.arrays import Array
from vicinal.features.encoders.base import MAX_DEVIATIONS
from vicinal.store.database_records import ScalingRecord

_MAX_SKEW = 2
_MOST_TENTHS = 1e5


@dataclass(frozen=True)
class Scaling:
    """Gives clip((asinh(x / knee) − centre) / scale), and 0 for a blank.

    A column without a long tail has a knee of 0, and is not squashed.
    """

    knee: Array
    centre: Array
    scale: Array

    @classmethod
    def fit(cls, x: Array) -> "Scaling":
        knee, centre, scale = np.zeros((3, x.shape[1]))
        for k, column in enumerate(x.T):
            known = column[np.isfinite(column)].astype(float)
            if len(known) == 0 or np.ptp(known) == 0:
                scale[k] = np.inf
                continue
            is_flag = bool(((known == 0) | (known == 1)).all())
            z = (known - known.mean()) / known.std()
            skew = np.mean(z * z * z)
            if abs(skew) > _MAX_SKEW and not is_flag:
                knee[k] = np.median(np.abs(known[known != 0]))
                known = np.arcsinh(known / knee[k])
            centre[k] = known.mean()
            scale[k] = 1 if is_flag else known.std()
        return cls(knee, centre, scale)

    def apply(self, x: Array) -> Array:
        z = np.empty(x.shape, np.float32, order="F")
        for k, column in enumerate(x.T):
            values = column.astype(float)
            squashed = np.arcsinh(values / self.knee[k]) if self.knee[k] else values
            z[:, k] = (squashed - self.centre[k]) / self.scale[k]
        return np.ascontiguousarray(np.nan_to_num(z.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)))

    def of_columns(self, is_kept: Array) -> "Scaling":
        return Scaling(self.knee[is_kept], self.centre[is_kept], self.scale[is_kept])

    def typical(self, column: int) -> float:
        """Return the value that is scaled to 0."""
        knee = self.knee[column]
        return float(knee * np.sinh(self.centre[column]) if knee else self.centre[column])

    def state(self) -> ScalingRecord:
        knee, centre, scale = map(torch.tensor, (self.knee, self.centre, self.scale))
        return {"knee": knee, "centre": centre, "scale": scale}

    @classmethod
    def load(cls, record: ScalingRecord) -> "Scaling":
        return cls(record["knee"].numpy(), record["centre"].numpy(), record["scale"].numpy())


def log_ages(ages: Array, window: float) -> Array:
    """Measure ages on a log scale, in tenths of the window. An unknown age is the greatest."""
    return np.log1p(np.fmin(10 * ages / window, _MOST_TENTHS))
