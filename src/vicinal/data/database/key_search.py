"""Infers primary and foreign keys from the names of columns and the containment of their values.

Whole numbers that count from 1 are contained in each other by chance. So they are joined only if
their names agree, or if the child's name is a role, such as manager or sender.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from vicinal.data.database.joining import id_values, rows_of
from vicinal.data.database.key_names import (
    Evidence,
    evidence_of,
    is_id_name,
    is_named_for,
    is_own_id,
)
from vicinal.data.database.schema import Declared, Key
from vicinal.data.table import Table

_SAMPLED_ROWS = 50_000
_NEARLY_UNIQUE = 0.98
_CONTAINED_IF_NAMED = 0.5
_CONTAINED = 0.9
_DENSE = 0.5  # Whole numbers that fill this share of their range would match by chance.
_FEWEST_VALUES = 3
_FEWEST_NUMBERS = 10
_MOST_KEY_COLUMNS = 4


class _Match(NamedTuple):
    evidence: Evidence
    contained: float  # This is the share of the child's filled rows that have a parent.
    covered: float  # This is the share of the parent's rows that have a child.
    key: Key


class KeySearch:
    def __init__(self, tables: Mapping[str, Table], declared: Declared) -> None:
        self._tables = tables
        self._declared = declared
        self._ids = cache(lambda name, columns: id_values(tables[name], columns))
        self._sample = cache(self._sampled_ids)
        self._unique = {name: list(self._unique_columns(name)) for name in tables}

    def foreign_keys(self) -> list[Key]:
        """Return the declared keys, and those that are inferred for tables that declare none."""
        declaring = {key.table for key in self._declared.keys}
        found = []
        for name in self._tables:
            if name not in declaring:
                matches = (self._best_match(name, each) for each in self._id_like_columns(name))
                found += [match.key for match in matches if match]
                found += self._composite_keys(name)
        found = [key for key in found if self._agrees_on_shared_keys(key, found)]
        return [*self._declared.keys, *found]

    def primary_key(self, name: str, keys: list[Key]) -> tuple[str, ...]:
        referred_to = (key.parent_columns for key in keys if key.parent == name)
        return (
            self._declared.primary_keys.get(name)
            or next(referred_to, None)
            or tuple(self._unique[name][:1])
        )

    def _sampled_ids(self, name: str, columns: tuple[str, ...]) -> pl.Series:
        table = self._tables[name]
        frame = table.frame.gather_every(len(table) // _SAMPLED_ROWS + 1)
        return id_values(table.with_frame(frame), columns).drop_nulls()

    def _id_like_columns(self, name: str) -> Iterator[str]:
        for cells in self._tables[name].frame:
            dtype = cells.dtype
            is_whole = dtype.is_numeric() and (dtype.is_integer() or _are_whole(cells))
            if is_whole or dtype in (pl.String, pl.Binary, pl.Date):
                yield cells.name

    def _unique_columns(self, name: str) -> Iterator[str]:
        """Yield the columns that could identify rows, with the likeliest first."""
        table = self._tables[name]
        declared = self._declared.primary_keys.get(name, ())
        if len(declared) == 1:
            yield declared[0]
        columns = [each for each in self._id_like_columns(name) if (each,) != declared]
        for column in sorted(columns, key=lambda each: not is_own_id(name, each)):
            is_first = column == table.columns[0]
            is_named = is_id_name(column) or is_own_id(name, column)
            least = _NEARLY_UNIQUE if is_own_id(name, column) else 1
            if (is_first or is_named) and self._is_unique(name, (column,), least):
                yield column

    def _is_unique(self, name: str, columns: tuple[str, ...], least: float = 1) -> bool:
        sample = self._sample(name, columns)
        if sample.is_empty() or sample.n_unique() < least * len(sample):
            return False
        return self._ids(name, columns).drop_nulls().n_unique() >= least * len(self._tables[name])

    def _best_match(self, name: str, column: str) -> _Match | None:
        matches = [
            match
            for parent, columns in self._unique.items()
            for target in columns
            if (name, column) != (parent, target)
            and (match := self._match(Key(name, (column,), parent, (target,))))
        ]
        return max(matches, key=lambda m: (m.evidence, m.contained, m.covered), default=None)

    def _match(self, key: Key) -> _Match | None:
        (column,), (target,) = key.columns, key.parent_columns
        is_primary = target == self._unique[key.parent][0]
        evidence = evidence_of(key, is_primary)
        ids = self._sample(key.table, key.columns)
        if ids.is_empty() or (evidence < Evidence.SAME_NAME and not is_primary):
            return None
        if evidence < Evidence.SAME_NAME and not self._could_be_unnamed_key(key, evidence):
            return None
        if column in self._unique[key.table] and not self._could_be_one_to_one(key, evidence):
            return None
        listed = self._ids(key.parent, key.parent_columns)
        rows = rows_of(ids, listed)
        contained = float((rows >= 0).mean())
        covered = len(np.unique(rows[rows >= 0])) / min(len(listed), len(ids))
        is_enough = contained >= (
            _CONTAINED_IF_NAMED if evidence >= Evidence.SAME_NAME else _CONTAINED
        )
        if not is_enough or (evidence == Evidence.END and covered < 0.1 and ids.dtype.is_integer()):
            return None
        return _Match(evidence, round(contained, 2), covered, key)

    def _could_be_unnamed_key(self, key: Key, evidence: Evidence) -> bool:
        ids = self._sample(key.table, key.columns)
        listed = self._sample(key.parent, key.parent_columns)
        if ids.dtype != listed.dtype:
            return False
        if evidence > Evidence.NONE:
            return True
        if not ids.dtype.is_integer():
            has_letters = ids[:100].str.contains(r"\p{L}").any()
            return has_letters and ids.n_unique() >= _FEWEST_VALUES
        distinct = ids.unique().sort()
        if len(distinct) < _FEWEST_NUMBERS:
            return False
        # Most amounts are small, and even ids with gaps may run without any at their start.
        low, high = distinct[len(distinct) // 10], distinct[9 * len(distinct) // 10]
        within = self._ids(key.parent, key.parent_columns).is_between(low, high).sum()
        return bool(within < _DENSE * (high - low + 1))

    def _could_be_one_to_one(self, key: Key, evidence: Evidence) -> bool:
        """A column that is unique may be the table's own id, which only looks like the parent's."""
        column = key.columns[0]
        ids = self._ids(key.table, key.columns)
        is_primary = column == self._unique[key.table][0]
        if not is_primary:
            return evidence > Evidence.NONE
        if is_own_id(key.table, column) and ids.dtype.is_integer() and _fill_their_range(ids):
            return False
        is_theirs = is_own_id(key.parent, key.parent_columns[0])
        if is_named_for(key.table, column) or (is_own_id(key.table, column) and not is_theirs):
            return False
        if evidence >= Evidence.ENDS_WITH_PARENT:
            return True
        # Of two tables with the same ids, the larger one, or else the first, is the parent.
        order = list(self._tables)
        child, parent = ((len(self._tables[n]), -order.index(n)) for n in (key.table, key.parent))
        return child < parent and (evidence == Evidence.SAME_NAME or not ids.dtype.is_integer())

    def _composite_keys(self, name: str) -> Iterator[Key]:
        """Find smaller tables without an id whose first columns are unique, and are here too."""
        table = self._tables[name]
        for parent, other in self._tables.items():
            declared = self._declared.primary_keys.get(parent, ())
            if len(other) >= len(table) or len(declared) == 1:
                continue
            if not declared and self._unique[parent]:
                continue
            widths = range(2, min(_MOST_KEY_COLUMNS, len(other.columns)) + 1)
            for targets in [declared] if declared else [tuple(other.columns[:n]) for n in widths]:
                columns = tuple(filter(None, map(table.find, targets)))
                if len(columns) < len(targets) or any(table[c].dtype.is_nested() for c in columns):
                    break
                if self._is_unique(parent, targets):
                    rows = rows_of(self._sample(name, columns), self._ids(parent, targets))
                    if len(rows) and (rows >= 0).mean() >= _CONTAINED:
                        yield Key(name, columns, parent, targets)
                    break

    def _agrees_on_shared_keys(self, key: Key, keys: list[Key]) -> bool:
        """Rows that belong one to one would have the same parents in every other table."""
        if key.columns[0] not in self._unique[key.table][:1]:
            return True
        theirs = {other[1:] for other in keys if other.table == key.parent}
        shared = [k.columns for k in keys if k.table == key.table and k != key and k[1:] in theirs]
        rows = rows_of(self._ids(key.table, key.columns), self._ids(key.parent, key.parent_columns))
        for columns in shared:
            own = self._ids(key.table, columns).filter(rows >= 0).cast(pl.String)
            joined = self._ids(key.parent, columns).gather(rows[rows >= 0]).cast(pl.String)
            if own.eq_missing(joined).sum() < len(own) / 2:
                return False
        return True


def _are_whole(cells: pl.Series) -> bool:
    numbers = cells[:_SAMPLED_ROWS].cast(pl.Float64).fill_nan(None)
    return bool((numbers == numbers.round()).all())


def _fill_their_range(ids: pl.Series) -> bool:
    numbers = ids.drop_nulls().to_numpy()
    return bool(numbers.min() <= 1 and len(numbers) >= _CONTAINED * numbers.max())
