"""Which labelled rows train the model, which choose it, and which score it."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from vicinal.arrays import Array
from vicinal.data.cells import as_text, filled
from vicinal.data.clock import Clock
from vicinal.data.dealing import deal_groups, deal_largest_first, deal_rows
from vicinal.data.labels import Label
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted
from vicinal.notes import Notes, count
from vicinal.options import SplitOptions, no_effect

SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_LARGEST_FIRST = "scaffold-largest-first"
SCAFFOLD_SPLITS = "scaffold", _LARGEST_FIRST
_FEW_ROWS = 30
# Under auto, a table of this many labelled rows is cross-validated.
_SMALL_TABLE = range(_FEW_ROWS, 4000)
_FOLDS_IF_SMALL = 5
_FEWEST_VALIDATED = 150  # Those folds hold out up to a fifth of their rows to reach this.
_MOST_WARNINGS = 20
_STRATA_OF_NUMBERS = 10


class Split(NamedTuple):
    """The row numbers of each part."""

    train: Array
    validation: Array
    test: Array

    def column(self, rows: int) -> pl.Series:
        names = pl.Series("split", [None] * rows, pl.String)
        for name, part in self._asdict().items():
            names.scatter(part, name)
        return names

    def without_repeats(self, identities: Array, notes: Notes) -> "Split":
        """Leave out each row whose pair of nodes is also in a later part."""
        held_out = identities[np.r_[self.validation, self.test]]
        train = self.train[~np.isin(identities[self.train], held_out)]
        validation = self.validation[~np.isin(identities[self.validation], identities[self.test])]
        if dropped := len(self.train) + len(self.validation) - len(train) - len(validation):
            notes.warn(f"Left out {count(dropped, 'row')} whose pair of nodes is also held out.")
        if len(train) == 0:
            raise InputError("Every training row's pair of nodes is also held out.")
        return Split(train, validation, self.test)

    def all_for_training(self) -> "Split":
        return Split(np.sort(np.concatenate(self)), self.test[:0], self.test[:0])

    def last_fitted_time(self, times: Array) -> float:
        """Return the end of the validation period. Fitting sees nothing later."""
        return float(times[np.r_[self.train, self.validation]].max())

    def among(self, kept: Array) -> "Split":
        """Renumber the rows for a table that holds only the ascending rows `kept`."""
        return Split(*(np.searchsorted(kept, part[np.isin(part, kept)]) for part in self))


class SplitCandidates(NamedTuple):
    """The rows to split. Each array has an entry for every row of `table`."""

    table: Table
    is_eligible: Array
    strata: Array
    # Rows with equal identities are the same thing. They stay together, unless they have times.
    identities: Array | None = None
    scaffolds: Array | None = None
    times: Array | None = None
    spreads_strata: bool = False  # Whether groups are moved so that each part has every stratum.

    @classmethod
    def labelled(cls, table: Table, labels: list[Label]) -> "SplitCandidates":
        has_label = np.any([~np.isnan(label.values) for label in labels], axis=0)
        return cls(table, has_label, _strata(labels))

    def representatives(self, rows: Array) -> Array:
        """For each row, return the first of `rows` with its identity, which decides its part."""
        representatives = np.arange(len(self.table))
        if self.identities is not None:
            _, first, group = np.unique(
                self.identities[rows], return_index=True, return_inverse=True
            )
            representatives[rows] = rows[first[group]]
        return representatives


def check_split_options(options: SplitOptions) -> None:
    kinds = {options.split} - {None}
    if options.group_column:
        kinds.add("group")
    if options.time_column:
        kinds.add("time")
    if len(kinds) > 1 or (options.split_column and kinds - {"time"}):
        raise InputError(
            "Choose one of --split-column, --group-column, --time-column and --split. "
            "Only --split-column and --time-column may go together."
        )
    columns = {"group": options.group_column, "time": options.time_column}
    if options.split in columns and not columns[options.split]:
        raise InputError(f"--split {options.split} needs --{options.split}-column.")
    if options.folds and (options.split_column or options.time_column):
        raise InputError("--folds cannot go with --split-column or --time-column.")
    if options.folds and options.split == _LARGEST_FIRST:
        raise InputError(f"--split {options.split} is one fixed split. For --folds, use scaffold.")
    if options.val_fraction + options.test_fraction >= 1:
        raise InputError("--val-fraction and --test-fraction leave nothing to train on.")


def split_rows(
    candidates: SplitCandidates, options: SplitOptions, seed: int, notes: Notes
) -> list[Split]:
    """Return one split, or one for each fold."""
    table = candidates.table
    random = np.random.default_rng(seed)
    rows = np.flatnonzero(candidates.is_eligible)
    if candidates.times is not None:
        column = table.require(str(options.time_column), "--time-column")
        is_missing = np.isnan(candidates.times) & candidates.is_eligible
        table.refuse(column, pl.Series(is_missing), "is not a time. Every labelled row needs one.")
    if "test_fraction" in options.from_user and (options.split_column or options.folds):
        notes.warn(no_effect("test_fraction", "with --split-column or --folds"))
    if options.split_column:
        return [_by_column(candidates, options, random, notes)]
    if candidates.times is not None:
        parts = _by_time(rows, candidates.times, [options.val_fraction, options.test_fraction])
        return [_announced(Split(*parts), f"by the time in {column!r}", notes)]

    groups, manner = _groups(candidates, options)
    representatives = candidates.representatives(rows)
    if options.split == _LARGEST_FIRST:
        assert groups is not None
        shares = options.val_fraction, options.test_fraction
        split = Split(*deal_largest_first(rows, groups[representatives], *shares))
        return [_announced(split, f"{manner}, with the largest in training", notes)]
    manner = f"{manner} with seed {seed}"

    def hold_out(pool: Array, shares: list[float]) -> list[Array]:
        if groups is None:
            return deal_rows(pool, candidates.strata, representatives, shares, random)
        strata = candidates.strata if candidates.spreads_strata else None
        return deal_groups(pool, groups[representatives], strata, shares, random)

    def in_folds(folds: int, val_fraction: float) -> list[Split]:
        splits = []
        for test in hold_out(rows, [1 / folds] * folds)[:-1]:
            if len(test) == 0:
                raise InputError(f"There are too few rows or groups for {folds} folds.")
            validation, train = hold_out(np.setdiff1d(rows, test), [val_fraction])
            splits.append(Split(train, validation, test))
        _announced(splits[0], f"{manner} into {folds} folds, the first", notes, len(rows))
        return splits

    if options.folds:
        return in_folds(options.folds, options.val_fraction)
    units = representatives[rows] if groups is None else groups[representatives[rows]]
    if options.folds_if_small and len(rows) in _SMALL_TABLE and _fill_folds(units):
        enough = max(min(_FEWEST_VALIDATED / len(rows), 0.2), options.val_fraction)
        is_given = "val_fraction" in options.from_user
        return in_folds(_FOLDS_IF_SMALL, options.val_fraction if is_given else enough)
    test, validation, train = hold_out(rows, [options.test_fraction, options.val_fraction])
    return [_announced(Split(train, validation, test), manner, notes)]


def _fill_folds(units: Array) -> bool:
    """Say whether rows that stay together by these numbers can make folds of like sizes."""
    sizes = np.unique_counts(units).counts
    return len(sizes) >= _FEW_ROWS and sizes.max() <= len(units) / _FOLDS_IF_SMALL


def warn_of_missing_classes(split: Split, labels: list[Label], notes: Notes) -> None:
    """Warn of each part that lacks a class."""
    warnings = []
    for label in labels:
        if label.classes is None:
            continue
        for name, part in split._asdict().items():
            found = set(label.values[part][~np.isnan(label.values[part])])
            lacking = [each for k, each in enumerate(label.classes) if k not in found]
            if name == "train" and lacking:
                warnings.append(
                    f"No training row of {label.column!r} has the class {quoted(lacking)}."
                )
            elif len(found) == 1:
                outcome = "the scores say little" if name == "test" else "they choose poorly"
                warnings.append(
                    f"The {name} rows of {label.column!r} have one class, so {outcome}."
                )
            elif len(part) and lacking:
                notes.say(f"No {name} row of {label.column!r} has the class {quoted(lacking)}.")
    for warning in warnings[:_MOST_WARNINGS]:
        notes.warn(warning)
    if more := len(warnings[_MOST_WARNINGS:]):
        notes.warn(f"Parts of the split lack a class in {count(more, 'more case')}.")


def describe_periods(split: Split, times: Array, clock: Clock, notes: Notes) -> None:
    """Say when each part begins and ends, and warn if a given split runs against the times."""
    periods = {
        name: (times[rows].min(), times[rows].max())
        for name, rows in split._asdict().items()
        if len(rows)
    }
    for name, (first, last) in periods.items():
        notes.say(f"The {name} rows run from {clock.show(first)} to {clock.show(last)}.")
    fitted_until = periods["train"][1]
    for name in "validation", "test":
        if early := int((times[getattr(split, name)] < fitted_until).sum()):
            notes.warn(
                f"The split marks {count(early, f'{name} row')} as held out from a model that "
                "learns from later rows. That can leak the future into the scores."
            )
        fitted_until = split.last_fitted_time(times)


def _announced(split: Split, manner: str, notes: Notes, tested: int = 0) -> Split:
    """`tested` counts the test rows of all the folds."""
    if len(split.train) == 0:
        raise InputError(f"Splitting {manner} leaves nothing to train on.")
    sizes = ", ".join(f"{len(part):,} {name}" for name, part in split._asdict().items())
    notes.say(f"Split {manner}: {sizes}.")
    if len(split.test) == 0:
        notes.warn("There are no test rows, so nothing says how well the model does.")
    elif (tested := tested or len(split.test)) < _FEW_ROWS:
        notes.warn(f"Scores on {count(tested, 'test row')} are rough.")
    return split


def _groups(candidates: SplitCandidates, options: SplitOptions) -> tuple[Array | None, str]:
    """Return each row's group, if groups are kept whole, and words for that kind of split."""
    if options.split in SCAFFOLD_SPLITS:
        if candidates.scaffolds is None:
            raise InputError(f"--split {options.split} needs molecules.")
        return candidates.scaffolds, "by scaffold"
    if options.group_column:
        table = candidates.table
        column = table.require(options.group_column, "--group-column")
        names = as_text(table[column])
        table.refuse(column, names.is_null() & pl.Series(candidates.is_eligible), "is not a group.")
        return names.rank("dense").fill_null(0).to_numpy(), f"by {column!r}"
    return None, "at random"


def _by_column(
    candidates: SplitCandidates, options: SplitOptions, random: Generator, notes: Notes
) -> Split:
    table = candidates.table
    column = table.require(str(options.split_column), "--split-column")
    words = filled(table[column])
    parts = words.replace_strict(SPLIT_WORDS, default=None, return_dtype=pl.String)
    is_unknown = parts.is_null() & words.is_not_null()
    table.refuse(column, is_unknown, "is not train, val, validation or test.")
    if unusable := int((parts.is_not_null().to_numpy() & ~candidates.is_eligible).sum()):
        notes.warn(
            f"{count(unusable, 'row')} with a split but nothing to learn from are left out of it."
        )
    train, validation, test = (
        np.flatnonzero(parts.eq_missing(name).to_numpy() & candidates.is_eligible)
        for name in Split._fields
    )
    if len(train) == 0:
        raise InputError(f"{table.name}: column {column!r} marks no labelled row as train.")
    if len(validation) and "val_fraction" in options.from_user:
        notes.warn(no_effect("val_fraction", f"since {column!r} marks the validation rows"))
    if len(validation) == 0 and options.val_fraction:
        notes.say(f"{column!r} marks no validation rows, so some of the training rows serve.")
        shares = [options.val_fraction]
        if candidates.times is None:
            units = candidates.representatives(train)
            validation, train = deal_rows(train, candidates.strata, units, shares, random)
        else:
            train, validation = _by_time(train, candidates.times, shares)
    return _announced(Split(train, validation, test), f"by {column!r}", notes)


def _by_time(rows: Array, times: Array, shares: list[float]) -> list[Array]:
    """Return the earliest rows, and then a later part for each share. Ties stay together."""
    distinct, ranks = np.unique(times[rows], return_inverse=True)
    ends = [1 - sum(shares[part:]) for part in range(len(shares))]
    cuts = np.sort(ranks)[[max(round(end * len(rows)) - 1, 0) for end in ends]]
    # With few distinct times, such as years, each held-out part still gets one if there are enough.
    latest = len(distinct) - 1
    for part in reversed(range(len(shares))):
        if shares[part]:
            latest = max(latest - 1, 0)
        latest = cuts[part] = min(cuts[part], latest)
    part_of_row = np.searchsorted(cuts, ranks)
    return [rows[part_of_row == part] for part in range(len(shares) + 1)]


def _strata(labels: list[Label]) -> Array:
    """Return each row's rarest class among its labels. A number's class is its decile."""
    strata = np.zeros(len(labels[0].values), int)
    smallest = np.full(len(strata), np.inf)
    for label in labels:
        rows = np.flatnonzero(~np.isnan(label.values))
        classes = label.values[rows]
        if label.classes is None:
            bins = int(np.clip(len(rows) // _STRATA_OF_NUMBERS, 1, _STRATA_OF_NUMBERS))
            classes = classes.argsort(kind="stable").argsort() * bins // len(rows)
        classes = classes.astype(int)
        sizes = np.bincount(classes)[classes]
        is_rarer = sizes < smallest[rows]
        strata[rows[is_rarer]] = strata.max() + 1 + classes[is_rarer]
        smallest[rows[is_rarer]] = sizes[is_rarer]
    return strata
