"""Columns as numbers. An encoder is plain data, so it is saved as JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, ClassVar, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from vicinal import scratch
from vicinal.data.cells import as_numbers, as_text, is_numeric
from vicinal.data.dates import as_moments
from vicinal.data.table import Table

Block: TypeAlias = Any  # a float32 NumPy or SciPy matrix, with a row per table row
Rows: TypeAlias = NDArray[np.intp]

_COLUMNS_AT_ONCE = 256
_MAX_DEVIATIONS = 10
_MAX_SKEW = 3
_MOSTLY_ZERO = 0.1
_NEEDED = "the model was trained on it"


@dataclass(frozen=True)
class Numbers:
    """clip((squash(x) − centre) / scale), where a blank x is `fill`, the training mean.

    squash(x) is asinh(x / knee) in a column with a long tail, and x where `knee` is 0. A column
    that is mostly zeros, or only zeros and ones, is not centred, so it stays sparse.
    """

    kind: ClassVar = "number"
    columns: list[str]
    fill: list[float]
    knee: list[float]
    centre: list[float]
    scale: list[float]
    marks_blanks: list[bool]

    @classmethod
    def fit(cls, table: Table, columns: list[str], rows: Rows) -> "Numbers":
        def statistics(part: slice) -> list[tuple[NDArray[Any], ...]]:
            return [_statistics(x[rows], x) for _, x in _number_blocks(table, columns[part])]

        groups = scratch.slices(len(columns), len(table))
        parts = list(chain.from_iterable(scratch.map_parts(statistics, groups)))
        return cls(columns, *(np.concatenate(each).tolist() for each in zip(*parts, strict=True)))

    def encode(self, table: Table) -> Iterator[Block]:
        for part, x in _number_blocks(table, self.columns):
            blank = np.isnan(x)
            x = _squash(np.where(blank, self.fill[part], x), np.array(self.knee[part]))
            z = ((x - self.centre[part]) / self.scale[part]).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
            yield z.astype(np.float32)
            yield blank[:, self.marks_blanks[part]].astype(np.float32)

    def channel_names(self) -> Iterator[str]:
        for start in range(0, len(self.columns), _COLUMNS_AT_ONCE):
            part = slice(start, start + _COLUMNS_AT_ONCE)
            yield from self.columns[part]
            yield from compress(self.columns[part], self.marks_blanks[part])


def _number_blocks(table: Table, columns: list[str]) -> Iterator[tuple[slice, NDArray[Any]]]:
    remedy = "Correct it or leave it blank, or use --categorical or --ignore on the column."
    for start in range(0, len(columns), _COLUMNS_AT_ONCE):
        part = slice(start, start + _COLUMNS_AT_ONCE)
        names = [table.require(name, _NEEDED) for name in columns[part]]
        block = np.empty((len(table), len(names)), order="F")
        for k, name in enumerate(names):
            values = table[name]
            is_plain = is_numeric(values) and values.dtype not in (pl.Duration, pl.Decimal)
            block[:, k] = values.to_numpy() if is_plain else as_numbers(table, name, remedy)
            if np.isinf(block[:, k]).any():
                as_numbers(table, name, remedy)  # raises, naming the row
        yield part, block


def _squash(x: NDArray[Any], knee: NDArray[Any]) -> NDArray[Any]:
    x[:, knee > 0] = np.arcsinh(x[:, knee > 0] / knee[knee > 0])
    return x


def _statistics(x: NDArray[Any], every_row: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """The fields of `Numbers`. Only what kind of column it is comes from `every_row`."""
    is_nonzero = np.abs(every_row) > 0
    is_binary = (~is_nonzero | (every_row == 1)).all(0)
    is_sparse = is_binary | (is_nonzero.mean(0) <= _MOSTLY_ZERO)
    blank = np.isnan(x)
    x = np.where(blank, 0, x).clip(-1e100, 1e100)  # so that cubes stay finite
    fill = x.sum(0) / np.maximum((~blank).sum(0), 1)
    x = np.where(blank, fill, x)

    knee = np.zeros(x.shape[1])
    deviations = x[:, ~is_sparse] - fill[~is_sparse]
    is_skewed = np.abs((deviations**3).mean(0)) > _MAX_SKEW * deviations.std(0) ** 3
    for k in np.flatnonzero(~is_sparse)[is_skewed]:
        knee[k] = np.median(np.abs(x[x[:, k] != 0, k]))
    x = _squash(x, knee)

    centre = np.where(is_sparse, 0, x.mean(0))
    cells = np.where(is_sparse, np.maximum((x != 0).sum(0), 1), len(x))
    scale = np.sqrt(((x - centre) ** 2).sum(0) / cells)
    is_constant = scale <= 1e-12 * np.abs(centre)
    scale = np.where(is_binary, 1, np.where(is_constant, np.maximum(np.abs(centre), 1), scale))
    return fill, knee, centre, scale, blank.any(0)


@dataclass(frozen=True)
class Category:
    """One channel for each common value, in any letter case. An unseen value has none."""

    kind: ClassVar = "category"
    column: str
    values: list[str]  # "" stands for a blank

    @classmethod
    def fit(cls, table: Table, column: str, rows: Rows, most: int) -> "Category":
        return cls(
            column, _commonest(_categories(table[column]).gather(rows), most)["value"].to_list()
        )

    def codes(self, table: Table) -> pl.Series:
        return _codes(_categories(table[table.require(self.column, _NEEDED)]), self.values)

    def encode(self, table: Table) -> Iterator[Block]:
        codes = self.codes(table)
        cells = codes.is_not_null().arg_true().to_numpy(), codes.drop_nulls().to_numpy()
        ones = np.ones(codes.count(), np.float32)
        yield sparse.csr_array((ones, cells), shape=(len(table), len(self.values)))

    def channel_names(self) -> list[str]:
        return [self.column] * len(self.values)


def _categories(values: pl.Series) -> pl.Series:
    text = as_text(values).str.normalize("NFC").str.to_lowercase()
    return text.str.replace(r"^(-?\d+)\.0$", "$1").fill_null("")


@dataclass(frozen=True)
class Text:
    """TF-IDF over the commonest words, or over the items of a list, scaled to length 1."""

    kind: ClassVar = "text"
    column: str
    words: list[str]
    idf: list[float]

    @classmethod
    def fit(cls, table: Table, column: str, rows: Rows, most: int) -> "Text":
        common = _commonest(_words(table[column].gather(rows)).unique()["word"], most)
        common = common.filter(pl.col("count") >= min(2, max(common["count"], default=0)))
        idf = 1 + np.log((1 + len(rows)) / (1 + common["count"].to_numpy()))
        return cls(column, common["value"].to_list(), idf.tolist())

    def encode(self, table: Table) -> Iterator[Block]:
        found = _words(table[table.require(self.column, _NEEDED)])
        found = found.with_columns(word=_codes(found["word"], self.words)).drop_nulls()
        cells = found["row"].to_numpy(), found["word"].to_numpy()
        x = sparse.csr_array((np.ones(found.height), cells), shape=(len(table), len(self.words)))
        x.data = (1 + np.log(x.data)) * np.array(self.idf)[x.indices]
        x.data /= np.repeat(np.sqrt(x.power(2).sum(1)), np.diff(x.indptr))
        yield x.astype(np.float32)

    def channel_names(self) -> list[str]:
        return [f"{self.column}: {word}" for word in self.words]


def _words(values: pl.Series) -> pl.DataFrame:
    if values.dtype in (pl.List, pl.Array):
        words = values.cast(pl.List(pl.String))
    else:  # scripts without spaces count each character as a word
        pattern = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]+"
        words = as_text(values).str.to_lowercase().str.extract_all(pattern)
    return words.to_frame("word").with_row_index("row").explode("word").drop_nulls()


def _commonest(values: pl.Series, most: int) -> pl.DataFrame:
    counts = values.alias("value").value_counts()
    return counts.sort("count", "value", descending=[True, False]).head(most)


def _codes(values: pl.Series, known: list[str]) -> pl.Series:
    return values.cast(pl.Enum(known), strict=False).to_physical().cast(pl.Int64)


@dataclass(frozen=True)
class Date:
    """Standardised time, the phase of the year, week and day, and a mark for blanks."""

    kind: ClassVar = "date"
    column: str
    order: str
    centre: float  # in days since 1970
    scale: float

    @classmethod
    def fit(cls, table: Table, column: str, rows: Rows, order: str) -> "Date":
        days = _days(table, column, order)[rows]
        days = days[~np.isnan(days)] if not np.isnan(days).all() else np.zeros(1)
        return cls(column, order, float(days.mean()), float(days.std()) or 1.0)

    def encode(self, table: Table) -> Iterator[Block]:
        days = _days(table, table.require(self.column, _NEEDED), self.order)[:, None]
        z = ((days - self.centre) / self.scale).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        angles = 2 * np.pi * days / [365.2425, 7, 1]
        channels = np.hstack([z, np.sin(angles) / 2, np.cos(angles) / 2, np.isnan(days)])
        yield np.nan_to_num(channels).astype(np.float32)

    def channel_names(self) -> list[str]:
        return [self.column] * 8


def _days(table: Table, column: str, order: str) -> NDArray[np.float64]:
    return as_moments(table, column, order).dt.epoch("s").to_numpy() / 86400


Encoder: TypeAlias = Numbers | Category | Text | Date
ENCODERS = {each.kind: each for each in (Numbers, Category, Text, Date)}
