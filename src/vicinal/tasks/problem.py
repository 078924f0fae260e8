"""One split of a task's rows, ready for models to be fitted and scored."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import polars as pl

from vicinal.data.examples import Examples
from vicinal.data.splits import Split
from vicinal.data.targets import Targets
from vicinal.settings import Request
from vicinal.training import Run

if TYPE_CHECKING:
    from vicinal.tasks.base import Task

Part = Literal["validation", "test"]


class Traits(NamedTuple):
    """What the data is like. This decides which recipes auto tries."""

    nodes: int
    arcs: int
    has_features: bool
    has_edge_features: bool
    has_own_columns: bool = True  # Whether a model could learn anything without the graph.
    has_amounts: bool = False  # Whether some columns hold numbers with many values.
    is_sparse: bool = False
    is_directed: bool = False
    is_sampled: bool = False
    is_huge: bool = False  # It is sampled, and has no room for what would hold every arc.

    @property
    def work(self) -> int:
        """A number that is roughly in proportion to the time of an epoch."""
        return 15 * self.nodes + self.arcs


@dataclass(frozen=True)
class Problem:
    task: "Task"
    request: Request  # It has the defaults that this data calls for.
    targets: Targets
    traits: Traits

    # Fitting and choosing see only these. With times, they end with the validation period.
    data: Any
    train: Examples
    validation: Examples

    # These are used once the model has been chosen.
    scoring_data: Any
    test: Examples
    rows: Examples  # There is one for each row of the user's table.
    split: Split  # It divides `rows`.
    # If `data` hides some columns from the models, these are the same tables with all of them.
    tables: Any = None


class ProblemBuilder(Protocol):
    def __call__(self, split: Split, run: Run, like: Problem | None = None) -> Problem:
        """Fit encoders and targets to the split's training rows, or else take those of `like`."""


class Problems(NamedTuple):
    """The tables, once they are read. A problem is built only when it is needed."""

    splits: list[Split]  # There is one for each fold.
    build: ProblemBuilder
    kept: pl.DataFrame  # These are the --keep columns, for each of a problem's `rows`.
