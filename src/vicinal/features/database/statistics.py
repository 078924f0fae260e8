"""Counts, sums, means, recency and trends of a stream's entries, up to each of many times.

Model files hold the statistics' names, so each must keep its meaning. A number in a name counts
windows, except after "decayed" and "age", where it counts entries.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vicinal.arrays import Array, ranges
from vicinal.data.database.moments import YEAR
from vicinal.data.database.streams import Stream
from vicinal.features.database.scaling import log_ages

_SPANS = "1", "3", "12", "all"
_FROM_KERNEL = (
    *("last", "decayed 2", "decayed 6", "decayed 20"),
    *("recent least", "recent most", "most", "deviation"),
    *(f"{name} {span}" for span in _SPANS for name in ("sum", "mean")),
)
OF_VALUES = (*_FROM_KERNEL, "short trend", "long trend")
OF_ROWS = (
    *("count 0.25", "count 1", "count 2", "count 3", "count 6", "count 12", "count 48"),
    *("count all", "count a year ago", "faded 0.5", "faded 2", "faded 8", "rate"),
    *("trend 1", "trend 3", "age 1", "age 2", "age 5", "first age", "overdue"),
)
_LONG_AGO = -1e18  # An entry that has always been there is given this time.


class Histories:
    """The entries that some owners have by some times. The pairs come by owner, and then by time.

    `rows`, `times` and `owner_of_entry` describe the entries that any of the pairs can see.
    """

    def __init__(self, stream: Stream, owners: Array, now: Array, window: float) -> None:
        self._now = now
        self._window = window
        is_last = np.diff(owners, append=-2) != 0
        self._owners = np.r_[0, is_last.cumsum()[:-1]][: len(owners)]
        starts = stream.starts(owners[is_last])
        lengths = stream.ends(owners[is_last], now[is_last]) - starts
        entries = ranges(starts, lengths)
        self.rows = stream.rows[entries]
        self.times = stream.times[entries].clip(_LONG_AGO)
        self._own = Stream(np.r_[0, lengths.cumsum()], self.rows, self.times)
        self._starts = self._own.starts(self._owners)
        self._ends = self._own.ends(self._owners, now)

    @cached_property
    def owner_of_entry(self) -> Array:
        lengths = np.diff(self._own.offsets)
        return np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)

    @property
    def counts(self) -> Array:
        return self._ends - self._starts

    def gaps(self) -> Array:
        """Return each entry's time since its owner's last one, in windows."""
        is_first = np.diff(self.owner_of_entry, prepend=-1) != 0
        gaps = np.diff(self.times, prepend=0) / self._window
        return np.where(is_first | (np.roll(self.times, 1) == _LONG_AGO), np.nan, gaps)

    def of_values(self, values: Array, names: Sequence[str]) -> list[Array]:
        from vicinal.kernels.cpu.streams import summaries

        values = values.astype(np.float32, copy=False)
        found = summaries(values, self._starts, self._ends, self._span_starts)
        by_name = dict(zip(_FROM_KERNEL, found.T, strict=True))
        by_name["short trend"] = by_name["decayed 2"] - by_name["decayed 20"]
        by_name["long trend"] = by_name["mean 3"] - by_name["mean all"]
        return [by_name[name] for name in names]

    def of_rows(self, name: str) -> Array:
        match name.split():
            case ["count", "all"]:
                return self.counts
            case ["count", "a", "year", "ago"]:
                return self._entries_by(YEAR - min(self._window, YEAR)) - self._entries_by(YEAR)
            case ["count", windows]:
                return self._count_in(float(windows))
            case ["faded", windows]:
                return self._faded_count(float(windows) * self._window)
            case ["trend", windows]:
                span = float(windows)
                return np.log((self._count_in(span) + 0.5) / (self._count_in(4 * span) / 4 + 0.5))
            case ["age", back]:
                return log_ages(self._age_of(self._ends - int(back)), self._window)
            case ["first", "age"]:
                return log_ages(self._age_of(self._starts), self._window)
            case ["rate"]:
                return self.counts / (1 + np.nan_to_num(self._age_of(self._starts)) / self._window)
            case ["overdue"]:
                last = self._age_of(self._ends - 1)
                usual_gap = (self._age_of(self._starts) - last) / (self.counts - 1).clip(1)
                return np.log1p(last / (usual_gap + self._window / 10))
        raise KeyError(name)

    @cached_property
    def _span_starts(self) -> Array:
        starts = [self._entries_by(float(span) * self._window) for span in _SPANS[:-1]]
        return np.column_stack([*starts, self._starts])

    def _entries_by(self, age: float) -> Array:
        return self._own.ends(self._owners, self._now - age)

    def _count_in(self, windows: float) -> Array:
        return self._ends - self._entries_by(windows * self._window)

    def _age_of(self, entries: Array) -> Array:
        exists = (entries >= self._starts) & (entries < self._ends)
        ages = np.full(len(entries), np.nan)
        ages[exists] = self._now[exists] - self.times[entries[exists]]
        return ages

    def _faded_count(self, lifetime: float) -> Array:
        from vicinal.kernels.cpu.history import decayed_sums

        ones = np.ones((len(self.times), 1))
        at_entries = decayed_sums(self._own.offsets, self.times, ones, np.array([lifetime]))
        at_last = np.append(at_entries, 0)[np.where(self.counts > 0, self._ends - 1, -1)]
        return at_last * np.exp(-np.nan_to_num(self._age_of(self._ends - 1)) / lifetime)
