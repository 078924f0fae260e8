"""Which labelled rows train, which choose the model, and which judge it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.notes import Notes, count
from vicinal.tables.cells import filled
from vicinal.tables.features import SPLIT_WORDS
from vicinal.tables.table import Table
from vicinal.tasks.labels import Label
from vicinal.tasks.metrics import Array

TRAIN, VALIDATION, TEST = range(3)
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

    def describe(self, how: str, notes: Notes) -> None:
        sizes = ", ".join(f"{len(part):,} {name}" for name, part in self._asdict().items())
        notes.say(f"Split {how}: {sizes}.")
        if len(self.test) == 0:
            notes.warn("There are no test rows, so nothing says how well the model does.")
        elif len(self.test) < _FEW_ROWS:
            notes.warn(f"Scores on {count(len(self.test), 'test row')} are rough.")


def split_rows(
    table: Table, labels: list[Label], column: str | None, seed: int, notes: Notes
) -> Split:
    """As `column` says, or else 60/20/20 with each part given its share of every class."""
    labelled = np.any([~np.isnan(label.values) for label in labels], axis=0)
    strata, random = stratify(labels), np.random.default_rng(seed)
    if column is None:
        split = deal(
            np.flatnonzero(labelled), strata, [TRAIN, TEST, TRAIN, VALIDATION, TRAIN], random
        )
        split.describe(f"at random with seed {seed}", notes)
        return split

    words = filled(table[column])
    parts = words.replace_strict(SPLIT_WORDS, default=None, return_dtype=pl.String)
    table.refuse(
        column, parts.is_null() & words.is_not_null(), "is not train, val, validation or test."
    )
    if unlabelled := int((parts.is_not_null().to_numpy() & ~labelled).sum()):
        notes.warn(f"{count(unlabelled, 'row')} with a split but no label will only be predicted.")
    split = Split(
        *(np.flatnonzero(parts.eq_missing(n).to_numpy() & labelled) for n in Split._fields)
    )
    if len(split.train) == 0:
        raise InputError(f"{table.name}: column {column!r} marks no labelled row as train.")
    if len(split.validation) == 0:
        notes.say(f"{column!r} marks no validation rows, so a fifth of the training rows serve.")
        carved = deal(split.train, strata, [TRAIN, TRAIN, VALIDATION, TRAIN, TRAIN], random)
        split = carved._replace(test=split.test)
    split.describe(f"by {column!r}", notes)
    return split


def stratify(labels: list[Label]) -> Array:
    """Each row's rarest class among its labels, where a number's class is its decile."""
    strata, rarity = np.zeros(len(labels[0].values), int), np.full(len(labels[0].values), np.inf)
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


def deal(rows: Array, strata: Array, pattern: list[int], random: np.random.Generator) -> Split:
    """Shuffle each stratum, and deal its rows out by `pattern`. One of each always trains."""
    rows = rows[np.lexsort([random.random(len(rows)), strata[rows]])]
    parts = np.resize(pattern, len(rows))
    _, first, stratum = np.unique(strata[rows], return_index=True, return_inverse=True)
    parts[first[np.bincount(stratum, parts == TRAIN) == 0]] = TRAIN
    return Split(*(np.sort(rows[parts == part]) for part in (TRAIN, VALIDATION, TEST)))
