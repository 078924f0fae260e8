"""Encodes a column of dates or times."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from vicinal.arrays import Array, Matrix
from vicinal.data.dates import DateFormat, as_moments, date_format, describe_centuries
from vicinal.data.table import Table
from vicinal.features.encoders.base import MAX_DEVIATIONS, ColumnEncoder, trained_column
from vicinal.notes import Notes
from vicinal.store.checking import checked
from vicinal.store.records import DateRecord, State

_PERIODS_IN_DAYS = [365.2425, 7, 1]
_FIRST_YEAR_IN_FORMAT_1 = 2000


@dataclass(frozen=True)
class Date(ColumnEncoder):
    """Gives the standardised time, the phase of the year, week and day, and a mark for blanks."""

    kind = "date"
    column: str
    written: DateFormat
    centre: float  # These two are in days since 1970.
    scale: float

    @classmethod
    def accepts(cls, table: Table, column: str) -> bool:
        return date_format(table, column) is not None

    @classmethod
    def fit(cls, table: Table, columns: list[str], rows: Array, vocabulary: int) -> list[Self]:
        encoders = []
        for column in columns:
            written = date_format(table, column) or DateFormat()
            days = _days(table, column, written)[rows]
            days = np.zeros(1) if np.isnan(days).all() else days[~np.isnan(days)]
            encoders.append(cls(column, written, float(days.mean()), float(days.std()) or 1.0))
        return encoders

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def encode(self, table: Table) -> Iterator[Matrix]:
        days = _days(table, trained_column(table, self.column), self.written)[:, None]
        z = ((days - self.centre) / self.scale).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        angles = 2 * np.pi * days / _PERIODS_IN_DAYS
        channels = np.hstack([z, np.sin(angles) / 2, np.cos(angles) / 2, np.isnan(days)])
        yield np.nan_to_num(channels).astype(np.float32)

    def channel_names(self) -> list[str]:
        return [self.column] * (2 + 2 * len(_PERIODS_IN_DAYS))

    def note_gaps(self, table: Table, notes: Notes) -> None:
        if remark := describe_centuries(table, trained_column(table, self.column), self.written):
            notes.say(remark)

    def example_row(self) -> dict[str, object]:
        return {self.column: str(np.datetime64(round(self.centre), "D"))}

    def state(self) -> DateRecord:
        return {
            "column": self.column,
            "order": self.written.order,
            "first_year": self.written.first_year,
            "centre": self.centre,
            "scale": self.scale,
        }

    @classmethod
    def load(cls, state: State) -> Self:
        record = checked(DateRecord, state)
        written = DateFormat(record["order"], record.get("first_year", _FIRST_YEAR_IN_FORMAT_1))
        return cls(record["column"], written, record["centre"], record["scale"])


def _days(table: Table, column: str, written: DateFormat) -> Array:
    return as_moments(table, column, written).dt.epoch("s").to_numpy() / 86400
