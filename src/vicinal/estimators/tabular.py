"""How any model that takes one row of numbers for each example is fitted and asked."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.data.targets import Targets
from vicinal.errors import InputError
from vicinal.estimators.base import Estimator
from vicinal.estimators.censoring import with_expected_values
from vicinal.estimators.trees import TreeArrays
from vicinal.features.columns import ColumnEncoders
from vicinal.features.tabular import FEATURES_FOR, Rows, TabularFeatures
from vicinal.settings import Settings
from vicinal.store.checking import checked
from vicinal.store.records import State, TreesRecord
from vicinal.training import History, Run

UNSEEN_CLASS_LOGIT = -10.0  # This is for a class that no training row has.


def varying_columns(x: Array) -> Array:
    """List the columns that are not constant. The first is always kept, so that there is one."""
    return np.union1d(np.flatnonzero(np.ptp(x, axis=0) > 0), [0])


class Tabular(Estimator):
    """If its spec uses the graph, the rows hold summaries of each example's neighbourhood too."""

    takes_sparse_columns: ClassVar[bool] = False
    features_class: ClassVar[type[TabularFeatures] | None] = None  # None is the family's own.

    def __init__(self, settings: Settings, targets: Targets) -> None:
        super().__init__(settings, targets)
        self.features = (self.features_class or FEATURES_FOR[settings.family])(settings, targets)
        self._has_fitted_features = False
        self._prepared: list[Rows] = []

    @abstractmethod
    def learn(self, train: Rows, validation: Rows, run: Run) -> History:
        """Learn from `train`, and choose on `validation`, which may be empty."""

    @abstractmethod
    def outputs(self, x: Matrix) -> Tensor:
        """Return the outputs for these rows of features."""

    def continue_from(self, earlier: Self) -> None:
        self.features = earlier.features
        self._has_fitted_features = True

    def prepare(self, data: Any, train: Examples, validation: Examples, run: Run) -> None:
        settings = self.settings
        uses_graph = settings.spec.uses_graph
        is_compressed = uses_graph or not self.takes_sparse_columns

        def fitted_features() -> TabularFeatures:
            if not self._has_fitted_features:
                self.features.fit(data, train, is_compressed, run.notes)
            return self.features

        options = [getattr(settings, name) for name in settings.stored_options]
        options += [settings.descriptors, settings.cycles, uses_graph and settings.reverse_messages]
        key = type(self.features), uses_graph, is_compressed, *options
        self.features = data.derive(key, fitted_features)
        self.encoder = self.features.encoder
        rows = self.features.training_rows(data, train, run.notes)
        if rows.x.shape[1] == 0:
            raise InputError(f"{settings.model} needs columns to learn from, and has none.")
        held_out = Rows(rows.x[:0], rows.truth[:0])
        if len(validation):
            held_out = self.features.labelled_rows(data, validation, run.notes)
        self._prepared = [rows, held_out]

    def fit(self, data: Any, train: Examples, validation: Examples, run: Run) -> History:
        if not self._prepared:
            self.prepare(data, train, validation, run)
        rows, held_out = self._prepared
        self._prepared = []
        return self.learn(*with_expected_values(self.targets, rows, held_out), run)

    def predict(self, data: Any, examples: Examples, run: Run) -> Tensor:
        outputs = torch.empty(len(examples), self.targets.width)
        for rows, x in self.features.parts(data, examples, run.notes):
            outputs[rows] = self.outputs(x)
        return outputs

    def load_features(self, state: State) -> None:
        self.encoder = self.features.load(state).encoder

    @property
    def uses_labels(self) -> bool:
        return self.features.uses_labels

    @property
    def reach(self) -> int | None:
        return self.features.reach

    @property
    def columns_by_table(self) -> dict[str, ColumnEncoders]:
        return self.encoder.columns_by_table if self.encoder else {}


class TabularTrees(Tabular):
    trees: TreeArrays

    def outputs(self, x: Matrix) -> Tensor:
        return self.trees.outputs(x, self.targets)

    def state(self) -> TreesRecord:
        return {"encoder": self.features.state(), "trees": self.trees.state()}

    def load(self, state: State) -> None:
        if "trees" not in state:  # These trees take the plain columns.
            self.trees = TreeArrays.load(state)
            return
        record = checked(TreesRecord, state)
        self.load_features(record["encoder"])
        self.trees = TreeArrays.load(record["trees"])
