"""What the features of every family of tasks must do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.data.targets import Targets
from vicinal.features.matrices import one_above_another
from vicinal.notes import Notes
from vicinal.settings import Settings
from vicinal.store.records import State

_MOST_CELLS_KEPT = 1 << 26


class Rows(NamedTuple):
    x: Matrix
    truth: Array


class TabularFeatures(ABC):
    encoder: Any = None  # This reads the graph, if the features need that.

    def __init__(self, settings: Settings, targets: Targets) -> None:
        self.settings = settings
        self.targets = targets

    @abstractmethod
    def fit(self, data: Any, train: Examples, is_compressed: bool, notes: Notes) -> None:
        """If it is compressed, every matrix is dense and narrow enough for trees."""

    @abstractmethod
    def compute(
        self, data: Any, examples: Examples, notes: Notes
    ) -> Iterator[tuple[Array, Matrix]]:
        """Yield the positions of some examples with their rows, until all have been yielded."""

    @abstractmethod
    def state(self) -> State:
        """Return what was learnt."""

    @abstractmethod
    def load(self, state: State) -> Self:
        """Take up a `state` in place of fitting."""

    @property
    def uses_labels(self) -> bool:
        return False

    @property
    def reach(self) -> int | None:
        """This is as in `Estimator`."""
        return None

    def parts(self, data: Any, examples: Examples, notes: Notes) -> Iterator[tuple[Array, Matrix]]:
        """Work like `compute`. During a fit, models with the same features share the rows."""
        kept = data.derive((self, "rows"), dict)
        if id(examples) in kept:
            yield from kept[id(examples)][1]
            return
        parts: list[tuple[Array, Matrix]] = []
        cells = 0 if data.training else np.inf
        for rows, x in self.compute(data, examples, notes):
            yield rows, x
            cells += x.size
            parts = [*parts, (rows, x)] if cells <= _MOST_CELLS_KEPT else []
        if parts:
            kept[id(examples)] = examples, parts  # Holding the examples keeps their id from reuse.

    def labelled_rows(self, data: Any, examples: Examples, notes: Notes) -> Rows:
        positions, matrices = zip(*self.parts(data, examples, notes), strict=True)
        return Rows(one_above_another(list(matrices)), examples.truth[np.concatenate(positions)])

    def training_rows(self, data: Any, train: Examples, notes: Notes) -> Rows:
        return self.labelled_rows(data, train, notes)
