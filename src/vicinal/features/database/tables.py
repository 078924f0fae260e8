"""Each table's encoder, and the numbers that it makes of that table's cells."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import torch

from vicinal.arrays import Array
from vicinal.data.cells import filled, has_decimal_commas, try_numbers
from vicinal.data.database.moments import TimeFormat
from vicinal.data.database.time_search import time_columns
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.features.columns import ColumnEncoders, kind_of, prose_columns
from vicinal.features.database.scaling import Scaling, log_ages
from vicinal.features.encoders import ENCODERS, Category, Numbers
from vicinal.features.encoders.base import trained_column
from vicinal.features.encoders.embedding import WORDS_ONLY, Embedding, TextInputs
from vicinal.features.encoders.text import Text
from vicinal.features.matrices import dense
from vicinal.io.text_model import TextModel
from vicinal.notes import Notes, count
from vicinal.options import BOTH, TFIDF
from vicinal.store.database_records import CodedColumnRecord, TableEncoderRecord

_SAMPLED_ROWS = 50_000
_MOST_CATEGORIES = 48
_LEAST_COUNT = 5  # A rarer category could only be memorised.
_MOST_WORDS = 2000
_MOST_CHANNELS = 24
_TEXT_CHANNELS = 12
_EMBEDDING_CHANNELS = 24
_VALUES_AT_ONCE = 100_000
_COMMON_IDS = 8  # A key is a category too if this many of its values fill half of the rows.
_LARGEST = 1e30


class Codes(NamedTuple):
    """The channels of a row are `lookup[codes[row]]`."""

    codes: Array
    lookup: Array


@dataclass(frozen=True)
class CodedColumn:
    """A column of categories or text. Each distinct value is encoded once."""

    column: str
    encoders: ColumnEncoders
    basis: Array | None  # Many channels are projected on their first singular vectors.

    @classmethod
    def fit(cls, sample: Table, column: str, kind: str) -> "CodedColumn | None":
        vocabulary = _MOST_WORDS
        if kind == Category.kind:
            common = int((sample[column].unique_counts() >= _LEAST_COUNT).sum())
            vocabulary = min(common, _MOST_CATEGORIES)
        rows = np.arange(len(sample))
        encoders = ColumnEncoders([*ENCODERS[kind].fit(sample, [column], rows, vocabulary)])
        width = len(encoders.channel_names())
        if width == 0 or sample[column].n_unique() < 2:
            return None
        if kind == Category.kind or width <= _MOST_CHANNELS:
            return cls(column, encoders, None)
        from sklearn.utils.extmath import randomized_svd

        x = encoders.encode(sample, Notes(quiet=True))
        _, _, vectors = randomized_svd(x, min(_TEXT_CHANNELS, *x.shape), random_state=0)
        return cls(column, encoders, np.ascontiguousarray(vectors.T, np.float32))

    @classmethod
    def embedded(cls, sample: Table, column: str, model: TextModel) -> "CodedColumn":
        rows = np.arange(len(sample))
        encoder = Embedding.with_model(model, sample, column, rows, _EMBEDDING_CHANNELS)
        return cls(column, ColumnEncoders([encoder]), None)

    def read(self, table: Table) -> Codes:
        cells = table[trained_column(table, self.column)]
        if cells.dtype.is_nested():
            values, codes = cells, np.arange(len(cells))
        else:
            values = cells.unique(maintain_order=True)
            index = values.to_frame("value").with_row_index("code")
            found = cells.to_frame("value").join(
                index, "value", "left", nulls_equal=True, maintain_order="left"
            )
            codes = found["code"].to_numpy()
        parts = []
        for start in range(0, len(values) + 1, _VALUES_AT_ONCE):
            frame = values[start : start + _VALUES_AT_ONCE].to_frame()
            x = self.encoders.encode(Table(frame, table.name), Notes(quiet=True))
            parts.append(dense(x if self.basis is None else x @ self.basis))
        return Codes(codes, np.vstack(parts, dtype=np.float32))

    def state(self) -> CodedColumnRecord:
        basis = None if self.basis is None else torch.tensor(self.basis)
        return {"column": self.column, "encoders": self.encoders.state(), "basis": basis}

    @classmethod
    def load(cls, record: CodedColumnRecord) -> "CodedColumn":
        basis = None if record["basis"] is None else record["basis"].numpy()
        return cls(record["column"], ColumnEncoders.load(record["encoders"]), basis)


@dataclass(frozen=True)
class TableEncoder:
    numbers: list[str]
    decimal_commas: list[str]
    signed: list[str]  # These numbers may be above or below 0, as refunds are.
    scaling: Scaling
    dates: dict[str, TimeFormat]
    coded: list[CodedColumn]
    embedded: list[CodedColumn]  # These encode columns of prose again, with a text model.

    @classmethod
    def fit(
        cls,
        table: Table,
        columns: list[str],
        key_columns: list[str],
        rows: Array,
        categorical: Collection[str],
        notes: Notes,
        text: TextInputs = WORDS_ONLY,
    ) -> "TableEncoder":
        """Learn from these `rows` alone, which even decide the columns' kinds."""
        sample = table.with_frame(table.frame[rows[:: len(rows) // _SAMPLED_ROWS + 1]])
        dates = time_columns(sample, [name for name in columns if name not in categorical])
        kinds = {
            name: Category.kind if name in categorical else kind_of(sample, name, notes)
            for name in columns
            if name not in dates and not _is_blank(sample[name])
        }
        kinds |= {name: Category.kind for name in key_columns if _has_few_ids(sample[name])}
        numbers = [name for name, kind in kinds.items() if kind == Numbers.kind]
        commas = [name for name in numbers if has_decimal_commas(sample[name])]
        coded = [
            each
            for name, kind in kinds.items()
            if kind in ENCODERS and kind != Numbers.kind
            if (each := CodedColumn.fit(sample, name, kind))
        ]
        of_text = [name for name, kind in kinds.items() if kind == Text.kind]
        prose = prose_columns(sample, of_text, text, notes)
        embedded = []
        if text.model and text.form != TFIDF:
            embedded = [CodedColumn.embedded(sample, name, text.model) for name in prose]
        used = {*numbers, *dates, *(each.column for each in coded + embedded)}
        if unused := [name for name in columns if name not in used]:
            notes.minor(
                f"{table.name}: left out {quoted(unused)}, whose values hardly vary or hardly "
                "repeat."
            )
        x = _matrix([_numbers(sample, name, commas, Notes(quiet=True)) for name in numbers], 0)
        signed = [numbers[k] for k in np.flatnonzero((x < 0).any(0) & (x > 0).any(0))]
        return cls(numbers, commas, signed, Scaling.fit(x), dates, coded, embedded)

    def read(self, table: Table, notes: Notes) -> "TableValues":
        return TableValues(
            rows=len(table),
            numbers={n: _numbers(table, n, self.decimal_commas, notes) for n in self.numbers},
            signed=self.signed,
            scaling=self.scaling,
            dates={n: each.read(table, trained_column(table, n)) for n, each in self.dates.items()},
            coded={each.column: each.read(table) for each in self.coded},
            embedded={each.column: each.read(table) for each in self.embedded},
        )

    def state(self, table: str) -> TableEncoderRecord:
        return {
            "table": table,
            "numbers": self.numbers,
            "decimal_commas": self.decimal_commas,
            "signed": self.signed,
            "scaling": self.scaling.state(),
            "dates": [(name, written.state()) for name, written in self.dates.items()],
            "coded": [each.state() for each in self.coded],
            "embedded": [each.state() for each in self.embedded],
        }

    @classmethod
    def load(cls, record: TableEncoderRecord) -> "TableEncoder":
        return cls(
            numbers=record["numbers"],
            decimal_commas=record["decimal_commas"],
            signed=record["signed"],
            scaling=Scaling.load(record["scaling"]),
            dates={name: TimeFormat.load(written) for name, written in record["dates"]},
            coded=list(map(CodedColumn.load, record["coded"])),
            embedded=list(map(CodedColumn.load, record.get("embedded", []))),
        )


@dataclass(frozen=True, eq=False)
class TableValues:
    rows: int
    numbers: dict[str, Array]  # They are in their own units, with NaN for blanks.
    signed: list[str]
    scaling: Scaling
    dates: dict[str, Array]
    coded: dict[str, Codes]
    embedded: dict[str, Codes] = field(default_factory=dict)  # Only `with_text` puts these to use.

    def with_text(self, form: str) -> "TableValues":
        if form == TFIDF or not self.embedded:
            return self
        coded = dict(self.coded)
        for column, (codes, lookup) in self.embedded.items():
            if form == BOTH and column in coded:
                lookup = _interleaved(lookup, coded[column].lookup)
            coded[column] = Codes(codes, lookup)
        return replace(self, coded=coded, embedded={})

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *self.dates, *(self.coded | self.embedded)]

    @property
    def width(self) -> int:
        of_codes = sum(each.lookup.shape[1] for each in self.coded.values())
        return 2 * len(self.numbers) + 2 * len(self.dates) + of_codes

    def channel(self, column: str, index: int, rows: Array) -> Array:
        """Return one channel of a column for some rows, with NaN for the row −1."""
        if self.rows == 0:
            return np.full(len(rows), np.nan, np.float32)
        if column in self.numbers:
            values = self.numbers[column][rows]
        else:
            codes, lookup = self.coded[column]
            values = lookup[:, index][codes[rows]]
        values[rows < 0] = np.nan
        return values

    def inputs(self, rows: Array, times: Array, window: float) -> Array:
        """Return [rows, width], with zeros for the row −1. A date after its time is a blank."""
        if self.rows == 0:
            return np.zeros((len(rows), self.width), np.float32)
        parts = [self._scaled_numbers[rows]]
        for dates in self.dates.values():
            ages = times - dates[rows]
            is_past = ages >= 0
            log_age = log_ages(np.where(is_past, ages, 0), window) / 4
            parts.append(np.column_stack([is_past, log_age]))
        parts += [lookup[codes[rows]] for codes, lookup in self.coded.values()]
        x = np.hstack(parts, dtype=np.float32)
        x[rows < 0] = 0
        return x

    def with_typical(self, column: str) -> "TableValues":
        """Give every row the same value in one column."""
        if column in self.numbers:
            typical = self.scaling.typical(list(self.numbers).index(column))
            same = np.full(self.rows, typical, np.float32)
            return replace(self, numbers={**self.numbers, column: same})
        if column in self.dates:
            return replace(self, dates={**self.dates, column: np.full(self.rows, np.nan)})

        def typical_in(columns: dict[str, Codes]) -> dict[str, Codes]:
            return {name: _mean_of(own) if name == column else own for name, own in columns.items()}

        return replace(self, coded=typical_in(self.coded), embedded=typical_in(self.embedded))

    @cached_property
    def _scaled_numbers(self) -> Array:
        x = _matrix(list(self.numbers.values()), self.rows)
        return np.hstack([self.scaling.apply(x), np.isnan(x)], dtype=np.float32)


def _mean_of(column: Codes) -> Codes:
    codes, lookup = column
    mean = np.bincount(codes, minlength=len(lookup)) @ lookup / max(len(codes), 1)
    return Codes(np.zeros_like(codes), mean[None].astype(np.float32))


def _interleaved(left: Array, right: Array) -> Array:
    """Join channels that are each in order of importance, so that they stay in that order."""
    places = np.r_[np.arange(left.shape[1]), np.arange(right.shape[1])]
    return np.hstack([left, right])[:, places.argsort(kind="stable")]


def _numbers(table: Table, column: str, decimal_commas: Collection[str], notes: Notes) -> Array:
    cells = table[trained_column(table, column)]
    numbers, is_unreadable = try_numbers(cells, "," if column in decimal_commas else None)
    is_unreadable |= numbers.is_infinite().fill_null(False)
    if is_unreadable.any():
        notes.warn(
            f"{table.name}.{column} is not a number in {count(int(is_unreadable.sum()), 'row')}, "
            f"such as {cells.filter(is_unreadable)[0]!r}. Those cells are read as blanks."
        )
    finite = numbers.set(is_unreadable, None).clip(-_LARGEST, _LARGEST)
    return finite.cast(pl.Float32).to_numpy()


def _is_blank(cells: pl.Series) -> bool:
    """Markers of blanks alone would pass for numbers, whatever the later rows hold."""
    return cells.dtype == pl.String and filled(cells.unique()).count() == 0


def _has_few_ids(cells: pl.Series) -> bool:
    if cells.dtype == pl.Binary:
        return False
    return bool(0 < len(cells) <= 2 * cells.unique_counts().top_k(_COMMON_IDS).sum())


def _matrix(columns: list[Array], rows: int) -> Array:
    return np.stack(columns).T if columns else np.empty((rows, 0), np.float32)
