"""Encodes a column of categories."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from vicinal.arrays import Array, Matrix
from vicinal.data.cells import as_categories
from vicinal.data.table import Table
from vicinal.features.encoders.base import ColumnEncoder, trained_column
from vicinal.features.encoders.vocabulary import commonest, numbers_in
from vicinal.notes import Notes, count
from vicinal.store.checking import checked
from vicinal.store.records import CategoryRecord, State


@dataclass(frozen=True)
class Category(ColumnEncoder):
    """Gives one channel to each common value, in any letter case. An unseen value has none."""

    kind = "category"
    column: str
    values: list[str]  # The empty string stands for a blank.

    @classmethod
    def accepts(cls, table: Table, column: str) -> bool:
        """Claim nothing. A column is of categories if it is of no other kind."""
        return False

    @classmethod
    def fit(cls, table: Table, columns: list[str], rows: Array, vocabulary: int) -> list[Self]:
        def values(column: str) -> list[str]:
            return commonest(as_categories(table[column]).gather(rows), vocabulary)[
                "value"
            ].to_list()

        return [cls(column, values(column)) for column in columns]

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def codes(self, table: Table) -> pl.Series:
        return numbers_in(self.values, as_categories(table[trained_column(table, self.column)]))

    def encode(self, table: Table) -> Iterator[Matrix]:
        codes = self.codes(table)
        rows = codes.is_not_null().arg_true().to_numpy()
        channels = codes.drop_nulls().to_numpy()
        ones = np.ones(len(rows), np.float32)
        yield sparse.csr_array((ones, (rows, channels)), shape=(len(table), len(self.values)))

    def channel_names(self) -> list[str]:
        return [self.column] * len(self.values)

    def note_gaps(self, table: Table, notes: Notes) -> None:
        if unseen := self.codes(table).null_count():
            notes.minor(
                f"{table.name}: {self.column!r} has {count(unseen, 'cell')} with a value "
                "that no training row has."
            )

    def example_row(self) -> dict[str, object]:
        return {self.column: next(filter(None, self.values), None)}

    def state(self) -> CategoryRecord:
        return {"column": self.column, "values": self.values}

    @classmethod
    def load(cls, state: State) -> Self:
        record = checked(CategoryRecord, state)
        return cls(record["column"], record["values"])
