"""Times, which are held as microseconds since 1970 however they were written, and spans of time."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.cells import as_numbers, as_text, filled, try_numbers
from vicinal.data.dates import DateFormat, as_moments, date_format
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.store.database_records import SpanRecord, TimeFormatRecord, TimeKind

DAY = 86_400e6
YEAR = 365.2425 * DAY

_SAMPLED_CELLS = 5000
_MICROSECONDS_IN: dict[TimeKind, float] = {
    "seconds": 1e6,
    "milliseconds": 1e3,
    "microseconds": 1,
    "nanoseconds": 1e-3,
    "days": DAY,
    "steps": DAY,
}
_UNIX_KINDS: tuple[TimeKind, ...] = "seconds", "milliseconds", "microseconds", "nanoseconds"
_LIKELY_UNIX_TIMES = 10 * YEAR, 130 * YEAR
_CALENDAR_PATTERNS: dict[TimeKind, str] = {
    "year": r"^(?<year>(?:1[6-9]|2[01])\d\d)$",
    "month": r"^(?<year>(?:19|20)\d\d)[-/]?(?<month>0[1-9]|1[0-2])$",
    "digits": r"^(?<year>(?:19|20)\d\d)(?<month>0[1-9]|1[0-2])(?<day>[0-3]\d)$",
}
_CALENDAR_FORMATS = {"year": "%Y", "month": "%Y-%m", "digits": "%Y%m%d"}
_UNITS = {
    "s|secs?|seconds?": (0, 1e6),
    "mins?|minutes?": (0, 60e6),
    "h|hrs?|hours?": (0, 3600e6),
    "d|days?": (0, DAY),
    "w|wks?|weeks?": (0, 7 * DAY),
    "mos?|months?": (1, 0.0),
    "q|quarters?": (3, 0.0),
    "y|yrs?|years?": (12, 0.0),
}


@dataclass(frozen=True)
class TimeFormat:
    """How a column writes its times. A year or a month stands for its last day."""

    kind: TimeKind = "date"
    written: DateFormat = DateFormat()  # noqa: RUF009  (It is a tuple.)

    @classmethod
    def of(cls, table: Table, column: str) -> "TimeFormat | None":
        """Judge by a sample. Numbers that are no dates are steps, or days if the name says so."""
        cells = table[column].gather_every(len(table) // _SAMPLED_CELLS + 1)
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Boolean, pl.Duration):
            return None
        if cells.null_count() == len(cells):
            cells = table[column].drop_nulls()[:_SAMPLED_CELLS]
        if written := date_format(table.with_frame(cells.to_frame()), column):
            return cls("date", written)
        text = filled(cells).drop_nulls()
        if text.is_empty():
            return None
        for kind, pattern in _CALENDAR_PATTERNS.items():
            if text.str.contains(pattern).all():
                return cls(kind)
        numbers, is_unreadable = try_numbers(text)
        if is_unreadable.any():
            return None
        low, high = _LIKELY_UNIX_TIMES
        middle = float(np.median(numbers.to_numpy()))
        unix = [kind for kind in _UNIX_KINDS if low < middle * _MICROSECONDS_IN[kind] < high]
        return cls(unix[0] if unix else "days" if "day" in column.lower() else "steps")

    @property
    def is_calendar(self) -> bool:
        return self.kind not in ("days", "steps")

    def read(self, table: Table, column: str) -> Array:
        """Return the times, with NaN for blanks."""
        cells = table[column]
        if self.kind == "date" and cells.dtype.is_numeric() and cells.count():
            raise InputError(f"{table.name}: {column!r} holds numbers, but dates are expected.")
        if self.kind == "date" or cells.dtype in (pl.Date, pl.Datetime):
            return as_times(as_moments(table, column, self.written))
        if self.kind in _MICROSECONDS_IN:
            numbers = as_numbers(table, column, "Correct it, or leave it blank.")
            return np.round(numbers * _MICROSECONDS_IN[self.kind])
        text = filled(cells)
        parts = text.str.extract_groups(_CALENDAR_PATTERNS[self.kind]).struct.unnest()
        times = from_calendar(*(part.cast(pl.Float64).to_numpy() for part in parts))
        table.refuse(column, pl.Series(np.isnan(times)) & text.is_not_null(), "is not a time.")
        return times

    def are_whole(self, times: Array) -> bool:
        """Say whether the times are all whole numbers as they are written, or all at midnight."""
        return not (times % _MICROSECONDS_IN.get(self.kind, DAY)).any()

    def write(self, times: Array, are_whole: bool = True) -> pl.Series:
        """Return a column named `time`, with dates as dates and numbers as numbers."""
        if self.kind in _MICROSECONDS_IN:
            numbers = times / _MICROSECONDS_IN[self.kind]
            return pl.Series("time", numbers.astype(int) if are_whole else numbers)
        moments = _as_moments(times).alias("time")
        if self.kind == "date":
            return moments.dt.date() if are_whole else moments
        text = moments.dt.strftime(_CALENDAR_FORMATS[self.kind])
        return text if self.kind == "month" else text.cast(pl.Int64)

    def show(self, time: float) -> str:
        if not self.is_calendar:
            return f"{time / DAY:.12g}"
        moment = datetime(1970, 1, 1) + timedelta(microseconds=time)
        return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")

    def parse(self, text: str, purpose: str) -> float:
        """Read one time that the user typed, for a database whose times are in this format."""
        table = Table(pl.DataFrame({"time": [text]}), purpose)
        try:
            own = TimeFormat.of(table, "time")
        except InputError:  # The day and the month could be either way round.
            own = None
        if not self.is_calendar and own and own.kind != "date":
            own = self
        if own is None or own.is_calendar != self.is_calendar:
            wanted = "a date such as 2024-12-31" if self.is_calendar else "a number, as times are"
            raise InputError(f"{purpose} must be {wanted}, not {text!r}.")
        return float(own.read(table, "time")[0])

    def state(self) -> TimeFormatRecord:
        order, first_year = self.written
        return {"kind": self.kind, "order": order, "first_year": first_year}

    @classmethod
    def load(cls, record: TimeFormatRecord) -> "TimeFormat":
        return cls(record["kind"], DateFormat(record["order"], record["first_year"]))


@dataclass(frozen=True)
class Span:
    """A length of time: some calendar months, or else some microseconds."""

    months: int = 0
    microseconds: float = 0.0

    @classmethod
    def parse(cls, text: str, clock: TimeFormat, purpose: str) -> "Span":
        found = re.fullmatch(r"\s*(\d{1,6}(?:\.\d+)?)\s*([a-z]*)\s*", text.lower())
        number = float(found[1]) if found else 0
        unit = found[2] if found else ""
        if number and not unit and not clock.is_calendar:
            return cls(0, number * DAY)
        if clock.kind == "steps":
            raise InputError(
                f"The times are plain numbers, so {purpose} must be one, not {text!r}."
            )
        for pattern, (months, microseconds) in _UNITS.items():
            has_calendar = clock.is_calendar or not months
            if number and re.fullmatch(pattern, unit) and not number * months % 1 and has_calendar:
                return cls(int(number * months), round(number * microseconds))
        raise InputError(f"{purpose} must be a span such as 12h, 30d, 4w, 3mo or 1y, not {text!r}.")

    @property
    def length(self) -> float:
        """The span's usual length in microseconds."""
        return self.months * YEAR / 12 + self.microseconds

    def after(self, times: Array, number: Array | int = 1) -> Array:
        """Move each time on by a number of spans. The last day of a month stays the last."""
        if not self.months:
            return times + number * self.microseconds
        days = (times // DAY).astype(int).astype("datetime64[D]")
        month = days.astype("datetime64[M]")
        is_last_day = days == _last_day(month)
        moved = month + number * self.months
        same_day = moved.astype("datetime64[D]") + (days - month.astype("datetime64[D]"))
        day = np.where(is_last_day, _last_day(moved), np.minimum(same_day, _last_day(moved)))
        return day.astype(int) * DAY + times % DAY

    def state(self) -> SpanRecord:
        return self.months, self.microseconds

    def __str__(self) -> str:
        return f"{self.months}mo" if self.months else f"{self.microseconds / DAY:.3g}d"


def from_calendar(year: Array, month: Array | None = None, day: Array | None = None) -> Array:
    """Return the times of these days, or of the months' or the years' last days, or else NaN."""
    month = np.full(len(year), 12.0) if month is None else month
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype(int).astype("datetime64[M]")
    last = _last_day(months).astype(int)
    first = months.astype("datetime64[D]").astype(int)
    days = last if day is None else first + day - 1
    is_valid = ~np.isnan(year) & (month >= 1) & (month <= 12) & (days >= first) & (days <= last)
    return np.where(is_valid, days * DAY, np.nan)


def times_of_day(table: Table, column: str) -> Array:
    """Read cells such as 14:05:00 as microseconds since midnight, with 0 for blanks."""
    text = as_text(table[column]).set(filled(table[column]).is_null(), None)
    on_first_day = table.with_frame(("1970-01-01 " + text).alias(column).to_frame())
    return np.nan_to_num(as_times(as_moments(on_first_day, column, DateFormat())))


def as_times(moments: pl.Series) -> Array:
    return moments.dt.epoch("us").cast(pl.Float64).to_numpy()


def _as_moments(times: Array) -> pl.Series:
    return pl.Series(times, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))


def _last_day(month: Array) -> Array:
    return (month + 1).astype("datetime64[D]") - 1
