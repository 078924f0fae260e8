"""A table of examples with its split, and the labels in it that a model may take as inputs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset
from vicinal.data.examples import FOLDS, Examples, KnownLabels, Subject
from vicinal.data.splits import (
    Split,
)


class SplitTable(NamedTuple):
    """A dataset, with an example for each row of its predicted table, and those rows' split."""

    dataset: Dataset
    rows: Examples
    split: Split


def in_folds(examples: Examples, identities: Array, seed: int) -> KnownLabels:
    """Deal labelled examples into folds at random. Those with one identity stay together."""
    distinct, group = np.unique(identities, return_inverse=True)
    folds = np.random.default_rng(seed).permutation(len(distinct))[group] % FOLDS
    return KnownLabels(examples.seeds, examples.y, examples.time, folds=folds)


def every_label(rows: Examples, subject: Subject) -> KnownLabels:
    """With times, every row's label may be an input, for the examples that come after it."""
    rows = rows if subject.is_pairs else rows.take(rows.is_labelled)
    return KnownLabels(rows.seeds, rows.y, rows.time, folds=np.zeros(len(rows), int))


def earlier_labels(table: SplitTable, subject: Subject) -> KnownLabels:
    """Return `every_label` but the test's, which a given split may mix in with the others."""
    y = table.rows.truth.copy()
    y[table.split.test] = np.nan
    return every_label(replace(table.rows, y=y), subject)
