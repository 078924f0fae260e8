"""Reads the time column of every table that has it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.cells import as_numbers, as_text
from vicinal.data.dataset import Dataset
from vicinal.data.dates import DateFormat, as_moments, date_format
from vicinal.data.nodes import NodeSet
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.graph.graph import Relation
from vicinal.notes import Notes, count
from vicinal.store.records import ClockRecord

_REMEDY = "--time-column takes numbers, or dates such as 2024-12-31."
_SAMPLED_ROWS = 1000
_DATES_AS_NUMBERS = (
    r"^[0-3]?\d[0-3]\d(19|20)\d\d$",  # 31122024
    r"^([0-3]\d[01]\d|[01]\d[0-3]\d)\d\d$",  # 311224
    r"^\d\d?\.(19|20)\d\d$",  # 12.2024
    r"^(19|20)\d\d\.([1-9]|1[0-2])$",  # 2024.12
)
_EPOCH = datetime(1970, 1, 1)
_LIKELY_UNIX_TIMES = (6e8, 3e9)  # In seconds, these are 1989 and 2065. They affect messages alone.


@dataclass(frozen=True)
class Clock:
    """Times are numbers as they were given, or for dates, microseconds since 1970."""

    column: str
    # How each table that had the column in training writes dates, or None if it holds numbers.
    # A small table may not show by itself whether the day or the month comes first.
    date_formats: dict[str, DateFormat | None]
    span: float = 1.0  # This is the length of the training period, by which ages are measured.
    copies: tuple[Relation, ...] = ()  # These repeat the predicted edges without their times.

    @classmethod
    def fit(cls, column: str, tables: dict[str, Table]) -> "Clock":
        formats = {}
        for name, table in tables.items():
            found = table.find(column)
            if found and table[found].null_count() < len(table):
                formats[name] = date_format(table, found)
        with_dates = [tables[name].name for name, written in formats.items() if written]
        with_numbers = [tables[name].name for name, written in formats.items() if not written]
        if with_dates and with_numbers:
            raise InputError(
                f"{column!r} holds dates in {with_dates[0]}, but not in {with_numbers[0]}. "
                "Write the times of all tables in the same way."
            )
        return cls(column, formats)

    @property
    def has_dates(self) -> bool:
        return any(self.date_formats.values())

    def read(self, name: str, table: Table) -> Array | None:
        """Return each row's time, with NaN for blanks, or None if the table has no such column."""
        column = table.find(self.column)
        if column is None:
            return None
        if not self.has_dates:
            if table[column].dtype in (pl.Date, pl.Datetime):
                raise InputError(f"{table.name}: {column!r} holds dates, but training had numbers.")
            return as_numbers(table, column, _REMEDY)
        written = self.date_formats.get(name) or date_format(table, column) or DateFormat()
        return as_moments(table, column, written).dt.epoch("us").cast(pl.Float64).to_numpy()

    def with_times(self, dataset: Dataset) -> Dataset:
        nodes = {
            name: replace(each, times=self.read(name, each.table) if each.id_column else None)
            for name, each in dataset.nodes.items()
        }
        edges = {
            relation: replace(each, times=self.read(table_key(relation), each.table))
            for relation, each in dataset.edges.items()
        }
        return replace(dataset, nodes=nodes, edges=edges)

    def warn_of_undated_rows(self, dataset: Dataset, asked: Table | None, notes: Notes) -> None:
        """Name what the time rule cannot cover. `asked` is the table that is predicted."""
        for rows in dataset.row_sets:
            has_row = rows.is_listed() if isinstance(rows, NodeSet) else np.ones(len(rows), bool)
            if not has_row.any():
                continue
            name = rows.table.name
            effect = "are taken to have always been there, so they could leak later facts"
            if rows.table is asked:
                effect = "are predicted as of the latest time, and cannot be learnt from"
            if rows.times is None:
                notes.warn(f"{name} has no time column {self.column!r}. Its rows {effect}.")
            elif blanks := int((np.isnan(rows.times) & has_row).sum()):
                notes.warn(f"{name} has {count(blanks, 'row')} with no time. Such rows {effect}.")

    def warn_of_disguised_dates(self, tables: dict[str, Table], notes: Notes) -> None:
        """Warn of numbers that seem to be dates which do not sort as numbers, or to mix units."""
        for name, written in self.date_formats.items():
            if written:
                continue
            table = tables[name]
            text = as_text(table[str(table.find(self.column))][:_SAMPLED_ROWS]).drop_nulls()
            if any(text.str.contains(pattern).all() for pattern in _DATES_AS_NUMBERS):
                notes.warn(
                    f"{table.name}: times such as {text[0]!r} are ordered as plain numbers. "
                    "If they are dates, write them as 2024-12-31."
                )
            times = self.read(name, table)
            assert times is not None
            if np.nanmax(times) > 500 * np.nanmin(times) > 500 * _LIKELY_UNIX_TIMES[0]:
                notes.warn(f"{table.name}: {self.column!r} seems to mix seconds and milliseconds.")

    def show(self, time: float) -> str:
        if not self.has_dates:
            number = f"{time:.15g}"
            if _LIKELY_UNIX_TIMES[0] < time < _LIKELY_UNIX_TIMES[1]:
                return f"{number} (Unix time for {_EPOCH + timedelta(seconds=time):%Y-%m-%d})"
            return number
        moment = _EPOCH + timedelta(microseconds=time)
        return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")

    def state(self) -> ClockRecord:
        formats = list(self.date_formats.items())
        return {
            "column": self.column,
            "span": self.span,
            "date_formats": [*formats],
            "copies": list(self.copies),
        }

    @classmethod
    def load(cls, record: ClockRecord) -> "Clock":
        formats = {
            name: DateFormat(*written) if written else None
            for name, written in record["date_formats"]
        }
        copies = tuple(Relation(*each) for each in record["copies"])
        return cls(record["column"], formats, record["span"], copies)


def table_key(relation: Relation) -> str:
    return ":".join(relation)


def tables_by_key(dataset: Dataset) -> dict[str, Table]:
    """Name each table that the user gave, in the way that `Clock` does."""
    of_nodes = {name: each.table for name, each in dataset.nodes.items() if each.id_column}
    return of_nodes | {table_key(relation): each.table for relation, each in dataset.edges.items()}
