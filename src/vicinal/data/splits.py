"""Which labelled rows train, which choose the model, and which judge it."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from vicinal.arrays import Array
from vicinal.data.cells import as_numbers, as_text, filled
from vicinal.data.dates import as_moments, date_order
from vicinal.data.labels import Label
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.notes import Notes, count
from vicinal.options import SplitOptions

SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_FEW_ROWS = 30
_STRATA_OF_NUMBERS = 10


class Split(NamedTuple):
    """Row numbers."""

    train: Array
    validation: Array
    test: Array

    def column(self, rows: int) -> pl.Series:
        names = pl.Series("split", [None] * rows, pl.String)
        for name, part in self._asdict().items():
            names.scatter(part, name)
        return names

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(rows) for name, rows in self._asdict().items()}

    @property
    def held_out(self) -> dict[str, Array]:
        return {"validation": self.validation, "test": self.test}

    def apart(self, twins: Array, notes: Notes) -> "Split":
        """Without the rows that would give away a twin that is held out further."""
        train = self.train[~np.isin(twins[self.train], twins[np.r_[self.validation, self.test]])]
        validation = self.validation[~np.isin(twins[self.validation], twins[self.test])]
        if dropped := len(self.train) + len(self.validation) - len(train) - len(validation):
            notes.warn(f"Left out {count(dropped, 'row')} whose pair of nodes is also held out.")
        if len(train) == 0:
            raise InputError("Every training row's pair of nodes is also held out.")
        return Split(train, validation, self.test)

    def described(self, how: str, notes: Notes) -> "Split":
        if len(self.train) == 0:
            raise InputError(f"SplitOptions {how} leaves nothing to train on.")
        sizes = ", ".join(f"{len(part):,} {name}" for name, part in self._asdict().items())
        notes.say(f"Split {how}: {sizes}.")
        if len(self.test) == 0:
            notes.warn("There are no test rows, so nothing says how well the model does.")
        elif len(self.test) < _FEW_ROWS:
            notes.warn(f"Scores on {count(len(self.test), 'test row')} are rough.")
        return self


class Candidates(NamedTuple):
    """The rows to split. Each array has an entry for every row of `table`."""

    table: Table
    eligible: Array
    strata: Array
    twins: Array | None = None  # rows with one number are one thing, so they stay together
    scaffolds: Array | None = None

    @classmethod
    def labelled(cls, table: Table, labels: list[Label], **more: Any) -> "Candidates":
        has_label = np.any([~np.isnan(label.values) for label in labels], axis=0)
        return cls(table, has_label, stratify(labels), **more)


def split_rows(candidates: Candidates, how: SplitOptions, seed: int, notes: Notes) -> list[Split]:
    """One split, or one for each fold."""
    table = candidates.table
    random = np.random.default_rng(seed)
    kind = _kind(how)
    rows = np.flatnonzero(candidates.eligible)
    if kind == "given":
        return [_given(candidates, how, random, notes)]
    first = np.arange(len(table))  # each row's first eligible twin, which decides for it
    if candidates.twins is not None:
        first[rows] = _first_alike(rows, candidates.twins)
    if kind == "random":
        groups = None
        manner = f"at random with seed {seed}"
    elif kind == "scaffold":
        if candidates.scaffolds is None:
            raise InputError("--split scaffold needs molecules.")
        groups = candidates.scaffolds
        manner = f"by scaffold with seed {seed}"
    elif kind == "group":
        column = table.require(str(how.group_column), "--group-column")
        names = as_text(table[column])
        table.refuse(column, names.is_null() & pl.Series(candidates.eligible), "is not a group.")
        groups = names.rank("dense").fill_null(0).to_numpy()
        manner = f"by {column!r}, seed {seed}"
    else:
        column = table.require(str(how.time_column), "--time-column")
        split = _by_time(_times(table, column, candidates.eligible), rows, first, how)
        return [split.described(f"by the time in {column!r}", notes)]

    def hold_out(pool: Array, shares: list[float]) -> list[Array]:
        if groups is None:
            return _deal(pool, candidates.strata, first, shares, random)
        return _deal_groups(pool, groups[first], shares, random)

    if how.folds is None:
        test, validation, train = hold_out(rows, [how.test_fraction, how.val_fraction])
        return [Split(train, validation, test).described(manner, notes)]
    splits = []
    for test in hold_out(rows, [1 / how.folds] * how.folds)[:-1]:
        if len(test) == 0:
            raise InputError(f"There are too few rows or groups for {how.folds} folds.")
        validation, train = hold_out(np.setdiff1d(rows, test), [how.val_fraction])
        splits.append(Split(train, validation, test))
    splits[0].described(f"{manner} into {how.folds} folds, the first", notes)
    return splits


def _kind(how: SplitOptions) -> str:
    columns = {"given": how.split_column, "group": how.group_column, "time": how.time_column}
    asked = {kind for kind, column in columns.items() if column} | set(filter(None, [how.split]))
    if len(asked) > 1:
        raise InputError("Choose one of --split-column, --group-column, --time-column and --split.")
    kind = asked.pop() if asked else "random"
    if kind in columns and not columns[kind]:
        raise InputError(f"--split {kind} needs --{kind}-column.")
    if how.folds and kind in ("given", "time"):
        raise InputError("--folds cannot go with --split-column or --time-column.")
    if how.val_fraction + how.test_fraction >= 1:
        raise InputError("--val-fraction and --test-fraction leave nothing to train on.")
    return kind


def _given(candidates: Candidates, how: SplitOptions, random: Generator, notes: Notes) -> Split:
    table = candidates.table
    eligible = candidates.eligible
    column = table.require(str(how.split_column), "--split-column")
    words = filled(table[column])
    parts = words.replace_strict(SPLIT_WORDS, default=None, return_dtype=pl.String)
    unknown = parts.is_null() & words.is_not_null()
    table.refuse(column, unknown, "is not train, val, validation or test.")
    if unusable := int((parts.is_not_null().to_numpy() & ~eligible).sum()):
        notes.warn(
            f"{count(unusable, 'row')} with a split but nothing to learn from are left out of it."
        )
    split = Split(
        *(np.flatnonzero(parts.eq_missing(n).to_numpy() & eligible) for n in Split._fields)
    )
    if len(split.train) and len(split.validation) == 0 and how.val_fraction:
        notes.say(f"{column!r} marks no validation rows, so some of the training rows serve.")
        first = np.arange(len(table))
        if candidates.twins is not None:
            first[split.train] = _first_alike(split.train, candidates.twins)
        validation, train = _deal(split.train, candidates.strata, first, [how.val_fraction], random)
        split = Split(train, validation, split.test)
    if len(split.train) == 0:
        raise InputError(f"{table.name}: column {column!r} marks no labelled row as train.")
    return split.described(f"by {column!r}", notes)


def _first_alike(rows: Array, twins: Array) -> Array:
    _, first, alike = np.unique(twins[rows], return_index=True, return_inverse=True)
    return rows[first[alike]]


def _times(table: Table, column: str, needed: Array) -> Array:
    if order := date_order(table, column):
        times = as_moments(table, column, order).dt.epoch("us").cast(pl.Float64).to_numpy()
    else:
        times = as_numbers(table, column, "--time-column takes numbers or dates.")
    table.refuse(column, pl.Series(np.isnan(times) & needed), "is not a time.")
    return times


def _by_time(times: Array, rows: Array, first: Array, how: SplitOptions) -> Split:
    """Twins take the earliest of their times, and equal times stay together."""
    earliest = np.full(len(times), np.inf)
    np.minimum.at(earliest, first[rows], times[rows])
    times = earliest[first[rows]]
    shares = 1 - how.test_fraction - how.val_fraction, 1 - how.test_fraction
    cuts = np.sort(times)[[max(round(share * len(rows)) - 1, 0) for share in shares]]
    return Split(*(rows[np.searchsorted(cuts, times) == part] for part in range(3)))


def stratify(labels: list[Label]) -> Array:
    """Each row's rarest class among its labels, where a number's class is its decile."""
    strata = np.zeros(len(labels[0].values), int)
    rarity = np.full(len(labels[0].values), np.inf)
    for label in labels:
        rows = np.flatnonzero(~np.isnan(label.values))
        classes = label.values[rows]
        if label.classes is None:
            bins = int(np.clip(len(rows) // _STRATA_OF_NUMBERS, 1, _STRATA_OF_NUMBERS))
            classes = classes.argsort(kind="stable").argsort() * bins // len(rows)
        classes = classes.astype(int)
        sizes = np.bincount(classes)[classes]
        is_rarer = sizes < rarity[rows]
        strata[rows[is_rarer]] = strata.max() + 1 + classes[is_rarer]
        rarity[rows[is_rarer]] = sizes[is_rarer]
    return strata


def _deal(
    rows: Array, strata: Array, first: Array, shares: list[float], random: Generator
) -> list[Array]:
    """A part for each share, and the rest. Each is spread evenly over the shuffled strata."""
    units = np.unique(first[rows])
    units = units[np.lexsort([random.random(len(units)), strata[units]])]
    part = np.full(len(units), len(shares))
    left = np.arange(len(units))
    remaining = 1.0
    for number, share in enumerate(shares):
        marks = np.floor(np.arange(len(left) + 1) * min(share / remaining, 1) + 0.5)
        is_taken = np.diff(marks) > 0
        part[left[is_taken]] = number
        left = left[~is_taken]
        remaining = remaining - share
    if remaining > 1e-9:  # the rest is what trains, so it gets one of every stratum
        _, leader, stratum = np.unique(strata[units], return_index=True, return_inverse=True)
        part[leader[np.bincount(stratum, part == len(shares)) == 0]] = len(shares)
    part_of = np.zeros(len(first), int)
    part_of[units] = part
    return [rows[part_of[first[rows]] == number] for number in range(len(shares) + 1)]


def _deal_groups(rows: Array, groups: Array, shares: list[float], random: Generator) -> list[Array]:
    """Whole groups, in random order, each to the part that is furthest from full.

    The large ones go first, so that they land where there is room.
    """
    _, group, sizes = np.unique(groups[rows], return_inverse=True, return_counts=True)
    if len(sizes) <= np.count_nonzero(shares) - (sum(shares) > 1 - 1e-9):
        raise InputError(f"There are too few groups to split by: {len(sizes)}.")
    room = np.array([*shares, 1 - sum(shares)]) * len(rows)
    part = np.zeros(len(sizes), int)
    is_large = sizes > min(share for share in [*shares, 1] if share) * len(rows) / 2
    for each in np.lexsort([random.random(len(sizes)), -sizes * is_large]):
        part[each] = room.argmax()
        room[part[each]] -= sizes[each]
    return [rows[part[group] == number] for number in range(len(room))]


def training_times(table: Table, how: SplitOptions, rows: Array) -> Array | None:
    """Of these rows, if the split is by time."""
    if how.time_column is None:
        return None
    column = table.require(how.time_column, "--time-column")
    return np.nan_to_num(_times(table, column, np.zeros(len(table), bool))[rows], nan=-np.inf)
