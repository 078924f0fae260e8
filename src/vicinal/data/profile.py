"""What the training tables were like, in a form that new tables can be measured against."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import polars as pl
import torch

from vicinal.arrays import Array
from vicinal.data.cells import as_categories, try_numbers
from vicinal.data.table import Table
from vicinal.store.checking import DamagedError
from vicinal.store.profile_records import ColumnProfileRecord, ProfileRecord

# These name the measures of a column. Each is a number from 0 to 1 for every row.
BLANK = "blank"
UNSEEN = "unseen"
RANK = "rank"
OUTSIDE = "outside"

_SAMPLED_ROWS = 2000
_MOST_COLUMNS = 100  # Of a wider table, evenly spaced columns stand for the rest.
_QUANTILES = np.linspace(0, 1, 21)
_BITS_PER_VALUE = 8  # At most one unseen value in eight then passes for a seen one.
_LEAST_BITS = 1024
_MOST_VALUES = 2_000_000


class Degree(NamedTuple):
    title: str
    edges: int
    nodes: int


class Observed(NamedTuple):
    """What a task compares of some tables. Each map's keys are the same in training and after."""

    tables: Mapping[str, Table]
    node_keys: Mapping[str, pl.Series] = MappingProxyType({})
    degrees: Mapping[str, Degree] = MappingProxyType({})
    # If rows come in groups that are alike, such as a molecule's atoms, this counts the groups.
    groups: int | None = None


class ColumnKinds(NamedTuple):
    numbers: list[str]
    categories: list[str]


class HashedSet(NamedTuple):
    """A Bloom filter with one hash, so that a model file need not hold the values themselves."""

    bits: Array

    @classmethod
    def of(cls, values: pl.Series) -> "HashedSet":
        marks = np.zeros(max(_BITS_PER_VALUE * len(values), _LEAST_BITS), bool)
        marks[_hashes(values) % len(marks)] = True
        return cls(np.packbits(marks))

    @classmethod
    def load(cls, bits: torch.Tensor) -> "HashedSet":
        if bits.dtype != torch.uint8 or bits.ndim != 1 or len(bits) == 0:
            raise DamagedError("A set of hashes is not a row of bytes.")
        return cls(bits.numpy())

    def lacks(self, values: Iterable[str]) -> Array:
        byte, bit = np.divmod(_hashes(values) % (8 * len(self.bits)), 8)
        return (self.bits[byte] >> (7 - bit)) & 1 == 0


@dataclass(frozen=True)
class ColumnProfile:
    table: str
    column: str
    quantiles: Array | None = None
    seen: HashedSet | None = None
    rows: int = 0
    usual: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of_numbers(cls, table: str, cells: pl.Series) -> "ColumnProfile":
        numbers = _numbers(sample_of(cells))
        numbers = numbers[np.isfinite(numbers)]
        quantiles = np.quantile(numbers if len(numbers) else [0.0], _QUANTILES, method="nearest")
        return cls(table, cells.name, quantiles=quantiles)._with_means_of(cells)

    @classmethod
    def of_categories(cls, table: str, cells: pl.Series) -> "ColumnProfile":
        """New rows are expected to have unseen values as often as these have unique ones."""
        values = as_categories(cells)
        values = values.filter(values != "")
        distinct = values.unique(maintain_order=True)[:_MOST_VALUES]
        profile = cls(table, cells.name, seen=HashedSet.of(distinct))._with_means_of(cells)
        unique = int(values.is_unique().sum()) / max(len(values), 1)
        return replace(profile, usual=profile.usual | {UNSEEN: unique})

    def measures(self, cells: pl.Series) -> Iterator[tuple[str, Array]]:
        """Yield each measure's name, and its values for a sample of the cells."""
        cells = sample_of(cells)
        if cells.dtype.is_nested() or cells.dtype == pl.Binary:
            return
        if self.seen is not None:
            values = as_categories(cells).to_list()
            yield BLANK, np.array([value == "" for value in values])
            yield UNSEEN, self.seen.lacks(filter(None, values))
        elif (quantiles := self.quantiles) is not None:
            numbers = _numbers(cells)
            yield BLANK, np.isnan(numbers)
            numbers = numbers[~np.isnan(numbers)]
            below, up_to = quantiles.searchsorted(numbers), quantiles.searchsorted(numbers, "right")
            yield RANK, (below + up_to) / (2 * len(quantiles))
            yield OUTSIDE, (up_to == 0) | (below == len(quantiles))

    def _with_means_of(self, cells: pl.Series) -> "ColumnProfile":
        usual = {name: float(each.mean()) for name, each in self.measures(cells) if len(each)}
        return replace(self, rows=len(sample_of(cells)), usual=usual)

    def state(self) -> ColumnProfileRecord:
        return {
            "table": self.table,
            "column": self.column,
            "rows": self.rows,
            "usual": self.usual,
            "quantiles": None if self.quantiles is None else self.quantiles.tolist(),
            "seen": None if self.seen is None else torch.tensor(self.seen.bits),
        }

    @classmethod
    def load(cls, record: ColumnProfileRecord) -> "ColumnProfile":
        quantiles, seen = record["quantiles"], record["seen"]
        return cls(
            record["table"],
            record["column"],
            np.array(quantiles) if quantiles else None,
            None if seen is None else HashedSet.load(seen),
            record["rows"],
            record["usual"],
        )


@dataclass(frozen=True)
class Profile:
    """An empty one, as the files of format 1 have, finds nothing unusual."""

    columns: list[ColumnProfile] = field(default_factory=list)
    nodes: dict[str, HashedSet] = field(default_factory=dict)
    degrees: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, observed: Observed, kinds: Mapping[str, ColumnKinds]) -> "Profile":
        """`kinds` lists the columns of each table that the model takes."""
        columns = []
        for name, (numbers, categories) in kinds.items():
            table = observed.tables[name]
            if len(table):
                columns += [ColumnProfile.of_numbers(name, table[n]) for n in _few(numbers)]
                columns += [ColumnProfile.of_categories(name, table[n]) for n in _few(categories)]
        return cls(
            columns,
            {n: HashedSet.of(k) for n, k in observed.node_keys.items() if len(k) <= _MOST_VALUES},
            {name: each.edges / max(each.nodes, 1) for name, each in observed.degrees.items()},
        )

    def state(self) -> ProfileRecord:
        return {
            "columns": [each.state() for each in self.columns],
            "nodes": [{"type": n, "seen": torch.tensor(e.bits)} for n, e in self.nodes.items()],
            "degrees": list(self.degrees.items()),
        }

    @classmethod
    def load(cls, record: ProfileRecord | None) -> "Profile":
        if record is None:
            return cls()
        return cls(
            list(map(ColumnProfile.load, record["columns"])),
            {each["type"]: HashedSet.load(each["seen"]) for each in record["nodes"]},
            dict(record["degrees"]),
        )


def sample_of(cells: pl.Series) -> pl.Series:
    if len(cells) <= _SAMPLED_ROWS:
        return cells
    return cells.gather(np.sort(np.random.default_rng(0).choice(len(cells), _SAMPLED_ROWS, False)))


def _few(columns: list[str]) -> list[str]:
    return columns[:: (len(columns) - 1) // _MOST_COLUMNS + 1] if columns else []


def _numbers(cells: pl.Series) -> Array:
    is_plain = cells.dtype.is_float() or cells.dtype.is_integer()
    return np.asarray((cells if is_plain else try_numbers(cells)[0]).to_numpy(), float)


def _hashes(values: Iterable[str]) -> Array:
    """Stored profiles depend on this hash, so it must never change."""
    return np.fromiter((zlib.crc32(each.encode()) for each in values), np.int64)
