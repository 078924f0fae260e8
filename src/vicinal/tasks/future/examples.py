"""What the two sources of labelled examples, an outcome and a file of labels, have in common."""

from typing import NamedTuple, Protocol

import polars as pl

from vicinal.arrays import Array
from vicinal.data.database.goal import Goal
from vicinal.data.examples import Examples
from vicinal.data.labels import Label
from vicinal.data.splits import Split
from vicinal.data.table import Table
from vicinal.data.targets import Targets
from vicinal.features.database.recent_outcomes import PastOutcomes
from vicinal.notes import Notes


class Listed(NamedTuple):
    """Examples, with a row of `table` for each that holds its labels."""

    examples: Examples
    table: Table
    split: Split
    ids: pl.Series  # Seeds are places in these.


class ExampleSource(Protocol):
    goal: Goal
    listed: Listed
    shown_columns: list[str]  # These columns of the table are copied into the predictions.

    def labels(self, rows: Array, notes: Notes) -> list[Label]:
        """Read the labels of some rows, which decide the classes."""

    def training_examples(self, split: Split, labelled: Examples, targets: Targets) -> Examples:
        """Return what is learnt from. `labelled` has the listed examples with their truth."""

    def past_outcomes(self, labelled: Examples) -> PastOutcomes:
        """Return the outcomes that an example may look back on."""
