"""Encodes numbers piecewise linearly, between their quantiles (Gorishniy et al., 2022)."""

from dataclasses import dataclass

import numpy as np
import torch

from vicinal import scratch
from vicinal.arrays import Array, Matrix
from vicinal.features.compression import continuous_columns, sample_of
from vicinal.features.matrices import dense
from vicinal.store.records import BinsRecord

_MOST_CHANNELS = 256


@dataclass(frozen=True)
class Bins:
    """Each channel is clip((x − start) / width, 0, 1) − ½, for one bin of one column.

    A network can then bend its response anywhere, which it finds hard to do with x alone.
    """

    columns: Array
    starts: Array
    widths: Array

    @classmethod
    def fit(cls, x: Matrix, rows: Array, bins: int) -> "Bins | None":
        """Many columns get fewer bins each. Return None if no column gets any."""
        x = x[sample_of(rows)]
        columns = continuous_columns(x)
        bins = min(bins, _MOST_CHANNELS // max(len(columns), 1))
        if bins < 2 or len(columns) == 0:
            return None
        edges = np.quantile(dense(x[:, columns]), np.linspace(0, 1, bins + 1), axis=0).T
        widths = np.diff(edges)
        is_wide = widths > 1e-6
        return cls(columns[is_wide.nonzero()[0]], edges[:, :-1][is_wide], widths[is_wide])

    def encode(self, x: Matrix) -> Array:
        def part(rows: slice) -> Array:
            filled = (dense(x[rows][:, self.columns]) - self.starts) / self.widths
            return filled.clip(0, 1).astype(np.float32) - 0.5

        return scratch.by_parts(part, x.shape[0], len(self.columns))

    def state(self) -> BinsRecord:
        return {
            "columns": torch.tensor(self.columns),
            "starts": torch.tensor(self.starts),
            "widths": torch.tensor(self.widths),
        }

    @classmethod
    def load(cls, record: BinsRecord | None) -> "Bins | None":
        if record is None:
            return None
        return cls(record["columns"].numpy(), record["starts"].numpy(), record["widths"].numpy())
