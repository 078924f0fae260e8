"""An entity's outcomes in the windows that have ended by an example's time."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.database.moments import Span
from vicinal.data.database.outcome import Outcome
from vicinal.data.database.streams import Stream
from vicinal.data.table import Table
from vicinal.data.targets import Targets
from vicinal.notes import Notes

OUTCOME = "outcome"

_WINDOWS = 12
_SINGLE_WINDOWS = 3
_HALF_LIVES = 1, 3, 10  # These count the outcomes that are known.
_MOST_DEVIATIONS = 30


class PastOutcomes(Protocol):
    # Whether `predict` can work these out from a database, so that a saved model may rely on them.
    are_computed: ClassVar[bool]

    def latest(self, seeds: Array, times: Array, targets: Targets) -> Array:
        """Return [examples, windows, labels], with the latest window first and NaN for none."""


@dataclass(frozen=True)
class ComputedOutcomes:
    are_computed: ClassVar[bool] = True

    outcome: Outcome
    events: Stream
    window: Span

    def latest(self, seeds: Array, times: Array, targets: Targets) -> Array:
        """A window has no outcome if the entity had had no event by its end."""
        entities = np.where(seeds < len(self.events.offsets) - 1, seeds, -1)
        limits = (self.window.after(times, -back) for back in range(_WINDOWS + 1))
        ends = np.column_stack([self.events.ends(entities, each) for each in limits])
        values = self.outcome.of_entries(self.events, ends[:, 1:].ravel(), ends[:, :-1].ravel())
        truth = targets.read(Table(pl.DataFrame({OUTCOME: values}), "--outcome"), Notes(quiet=True))
        has_begun = ends[:, :-1] > self.events.starts(entities)[:, None]
        return np.where(has_begun[..., None], truth.reshape(len(seeds), _WINDOWS, -1), np.nan)


@dataclass(frozen=True)
class GivenOutcomes:
    """The user's labels, each dated by the end of its window."""

    are_computed: ClassVar[bool] = False

    labels: Stream
    truth: Array

    @classmethod
    def none(cls) -> "GivenOutcomes":
        return cls(Stream.of(np.empty(0, int), np.empty(0), 1), np.full((1, 1), np.nan))

    def latest(self, seeds: Array, times: Array, targets: Targets) -> Array:
        rows = self.labels.latest_rows(seeds, times, _WINDOWS)
        return np.where(rows[..., None] < 0, np.nan, self.truth[rows])


def outcome_features(truth: Array, targets: Targets) -> Array:
    """Give the last few outcomes, their decayed means, and how many are known.

    Numbers are not squashed, so that a linear model can carry them forward.
    """
    examples, windows, labels = truth.shape
    encoded = targets.encoded(truth.reshape(-1, labels)).numpy().reshape(examples, windows, -1)
    is_known = ~np.isnan(encoded)
    known_since = is_known.cumsum(1) - 1
    encoded = np.nan_to_num(encoded).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    parts = [encoded[:, back] for back in range(_SINGLE_WINDOWS)]
    for half_life in _HALF_LIVES:
        weights = is_known * 0.5 ** (known_since / half_life)
        parts.append((weights * encoded).sum(1) / weights.sum(1).clip(1))
    has_any = is_known.any(2)
    counts = [has_any[:, 0], has_any.any(1), has_any.mean(1)]
    return np.column_stack([*parts, *counts]).astype(np.float32)
