"""Encodes columns of numbers."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, compress
from typing import Self

import numpy as np
import polars as pl

from vicinal import scratch
from vicinal.arrays import Array, Matrix
from vicinal.data.cells import (
    as_numbers,
    has_decimal_commas,
    holds_codes,
    is_mostly_numbers,
    is_numeric,
    try_numbers,
    units_in,
)
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.features.encoders.base import MAX_DEVIATIONS, ColumnEncoder, trained_column
from vicinal.notes import Notes, count
from vicinal.store.checking import checked
from vicinal.store.records import NumbersRecord, State

_COLUMNS_AT_ONCE = 256
_MAX_SKEW = 3
_MOSTLY_ZERO = 0.1


@dataclass(frozen=True)
class Numbers(ColumnEncoder):
    """Gives clip((squash(x) − centre) / scale), where a blank x is `fill`, the training mean.

    squash(x) is asinh(x / knee) in a column with a long tail, and x where `knee` is 0. A column
    that is mostly zeros, or only zeros and ones, is not centred, so that it stays sparse. One
    encoder takes all of a table's numbers, since there may be thousands of such columns.
    """

    kind = "number"
    names: list[str]
    fill: list[float]
    knee: list[float]
    centre: list[float]
    scale: list[float]
    marks_blanks: list[bool]
    units: dict[str, str]  # These columns were written with a unit, such as kg or $.
    decimal_commas: list[str]  # In these columns, 780.000 has no fraction.
    percentages: list[str] | None  # These columns had percent signs. Format 1 does not say.

    @classmethod
    def accepts(cls, table: Table, column: str) -> bool:
        values = table[column]
        if is_numeric(values):
            return True
        is_plain = not values.dtype.is_nested() and not holds_codes(values)
        return is_plain and is_mostly_numbers(values)

    @classmethod
    def fit(cls, table: Table, columns: list[str], rows: Array, vocabulary: int) -> list[Self]:
        def statistics(part: slice) -> list[tuple[Array, ...]]:
            return [_statistics(x[rows], x) for _, x in _read_in_groups(table, columns[part])]

        parts = scratch.map_parts(statistics, scratch.slices(len(columns), len(table)))
        by_field = zip(*chain.from_iterable(parts), strict=True)
        fill, knee, centre, scale, marks = (np.concatenate(field).tolist() for field in by_field)
        units = {name: found[0] for name in columns if (found := units_in(table[name]))}
        commas = [name for name in columns if has_decimal_commas(table[name])]
        percentages = [name for name in columns if _count_percent_signs(table[name])]
        return [cls(columns, fill, knee, centre, scale, marks, units, commas, percentages)]

    @property
    def columns(self) -> list[str]:
        return self.names

    def encode(self, table: Table) -> Iterator[Matrix]:
        for part, x in _read_in_groups(table, self.names, self.decimal_commas):
            is_blank = np.isnan(x)
            x = _squash(np.where(is_blank, self.fill[part], x), np.array(self.knee[part]))
            z = ((x - self.centre[part]) / self.scale[part]).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
            yield z.astype(np.float32)
            yield is_blank[:, self.marks_blanks[part]].astype(np.float32)

    def channel_names(self) -> Iterator[str]:
        for part in _groups(self.names):
            yield from self.names[part]
            yield from compress(self.names[part], self.marks_blanks[part])

    def note_gaps(self, table: Table, notes: Notes) -> None:
        for name, unit in self.units.items():
            others = set(units_in(table[trained_column(table, name)])) - {unit}
            if others:
                raise InputError(
                    f"{table.name}: {name!r} is in {quoted(sorted(others))}, "
                    f"but the model learnt it in {unit!r}. Convert it."
                )
        self._warn_of_percentages(table, notes)
        found = filter(None, map(table.find, self.names))
        blanks = {name: _count_blanks(table[name]) for name in found}
        if with_blanks := [name for name in blanks if blanks[name]]:
            cells = count(sum(blanks.values()), "blank cell")
            notes.minor(f"{table.name}: training means fill {cells} in {quoted(with_blanks)}.")

    def _warn_of_percentages(self, table: Table, notes: Notes) -> None:
        """17% is read as 17, so it must not meet 0.17."""
        if self.percentages is None:
            return
        for name in self.names:
            cells = table[trained_column(table, name)]
            signs = _count_percent_signs(cells)
            is_expected = name in self.percentages
            if (signs and not is_expected) or (
                is_expected and signs + _count_blanks(cells) < len(cells)
            ):
                notes.warn(
                    f"{table.name}: {name!r} has a percent sign in only some of its cells, here or "
                    "in training. 17% is read as 17, and not as 0.17."
                )

    def example_row(self) -> dict[str, object]:
        row: dict[str, object] = {}
        for name, mean, centre, scale in zip(
            self.names, self.fill, self.centre, self.scale, strict=True
        ):
            is_flag = (centre, scale) == (0, 1)
            row[name] = round(mean) if is_flag else float(f"{mean:.3g}")
        return row

    def state(self) -> NumbersRecord:
        return {
            "columns": self.names,
            "fill": self.fill,
            "knee": self.knee,
            "centre": self.centre,
            "scale": self.scale,
            "marks_blanks": self.marks_blanks,
            "units": list(self.units.items()),
            "decimal_commas": self.decimal_commas,
            "percentages": self.percentages,
        }

    @classmethod
    def load(cls, state: State) -> Self:
        record = checked(NumbersRecord, state)
        return cls(
            names=record["columns"],
            fill=record["fill"],
            knee=record["knee"],
            centre=record["centre"],
            scale=record["scale"],
            marks_blanks=record["marks_blanks"],
            units=dict(record.get("units", [])),
            decimal_commas=record.get("decimal_commas", []),
            percentages=record.get("percentages"),
        )


def _groups(columns: list[str]) -> Iterator[slice]:
    for start in range(0, len(columns), _COLUMNS_AT_ONCE):
        yield slice(start, start + _COLUMNS_AT_ONCE)


def _read_in_groups(
    table: Table, columns: list[str], decimal_commas: Collection[str] = ()
) -> Iterator[tuple[slice, Array]]:
    remedy = "Correct it or leave it blank, or use --categorical or --ignore on the column."
    for part in _groups(columns):
        names = [trained_column(table, name) for name in columns[part]]
        x = np.empty((len(table), len(names)), order="F")
        for k, name in enumerate(names):
            values = table[name]
            is_plain = is_numeric(values) and values.dtype not in (pl.Duration, pl.Decimal)
            mark = "," if columns[part.start + k] in decimal_commas else None
            x[:, k] = values.to_numpy() if is_plain else as_numbers(table, name, remedy, mark)
            if np.isinf(x[:, k]).any():
                as_numbers(table, name, remedy)  # This raises an error that names the row.
        yield part, x


def _count_percent_signs(values: pl.Series) -> int:
    return int(values.str.contains("%", literal=True).sum()) if values.dtype == pl.String else 0


def _count_blanks(values: pl.Series) -> int:
    if values.dtype.is_float():
        return values.null_count() + int(values.is_nan().sum())
    return (values if values.dtype.is_integer() else try_numbers(values)[0]).null_count()


def _squash(x: Array, knee: Array) -> Array:
    x[:, knee > 0] = np.arcsinh(x[:, knee > 0] / knee[knee > 0])
    return x


def _statistics(x: Array, every_row: Array) -> tuple[Array, ...]:
    """Compute the fields of `Numbers`. `every_row` decides only whether a column is sparse."""
    is_nonzero = np.abs(every_row) > 0
    is_binary = (~is_nonzero | (every_row == 1)).all(0)
    is_sparse = is_binary | (is_nonzero.mean(0) <= _MOSTLY_ZERO)
    is_blank = np.isnan(x)
    x = np.where(is_blank, 0, x).clip(-1e100, 1e100)  # Their cubes must stay finite.
    fill = x.sum(0) / np.maximum((~is_blank).sum(0), 1)
    x = np.where(is_blank, fill, x)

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
    return fill, knee, centre, scale, np.any(is_blank, axis=0)
