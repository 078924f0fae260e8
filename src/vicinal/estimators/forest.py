"""A random forest on what each whole graph holds, however its nodes are joined."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.estimators.base import Estimator
from vicinal.estimators.trees import Tree, TreeArrays
from vicinal.features.collection_encoder import CollectionEncoder
from vicinal.features.encoded import EncodedGraphs
from vicinal.ops import segment_reduce
from vicinal.store.checking import checked
from vicinal.store.records import ForestRecord, State
from vicinal.training import History, Run, clock

_TREES_PER_EPOCH = 10
_MOST_ROWS_PER_TREE = 40_000  # With more training rows, each tree draws this many of its own.


class RandomForest(Estimator):
    """There is a forest for each target. On one-hot classes, squared error is Gini impurity."""

    def fit(self, data: EncodedGraphs, train: Examples, validation: Examples, run: Run) -> History:
        self.encoder = CollectionEncoder.fit(data, self.settings, run.notes)
        x = self._columns(data, run)[train.seeds[0]].astype(np.float32)
        varying = np.union1d(np.flatnonzero(np.ptp(x, axis=0) > 0), [0])
        x = np.ascontiguousarray(x[:, varying])
        labels = [y.numpy() for _, y in self.targets.split(self.targets.encoded(train.truth))]
        forests = [self._new_forest(y) for y in labels]

        history = History()
        while not (history.is_finished or history.out_of_time):
            history.best_epoch += 1
            for forest, y in zip(forests, labels, strict=True):
                is_known = ~np.isnan(y[:, 0])
                forest.set_params(n_estimators=_TREES_PER_EPOCH * history.best_epoch)
                forest.fit(x[is_known], y[is_known, 0] if y.shape[1] == 1 else y[is_known])
            history.end_epoch(history.best_epoch, self.settings, clock.now() >= run.deadline)

        trees = [
            Tree(
                features=varying[tree.feature.clip(0)],
                thresholds=tree.threshold,
                children=np.c_[tree.children_left, tree.children_right],
                values=tree.value[:, :, 0] / len(forest),
                first_output=outputs[0],
            )
            for forest, outputs in zip(forests, self.targets.output_ranges, strict=True)
            for tree in (each.tree_ for each in forest)
        ]
        self._trees = TreeArrays.of(np.zeros(self.targets.width), trees, are_shares=True)
        return history

    def predict(self, data: EncodedGraphs, examples: Examples, run: Run) -> Tensor:
        return self._trees.outputs(self._columns(data, run)[examples.seeds[0]], self.targets)

    def state(self) -> ForestRecord:
        return {"encoder": self.encoder.state(), "trees": self._trees.state()}

    def load(self, state: State) -> None:
        record = checked(ForestRecord, state)
        self.encoder = CollectionEncoder.load(record["encoder"])
        self._trees = TreeArrays.load(record["trees"])

    def _new_forest(self, y: Array) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        is_large = np.count_nonzero(~np.isnan(y[:, 0])) > _MOST_ROWS_PER_TREE
        return RandomForestRegressor(
            max_features=0.3 if y.shape[1] == 1 else "sqrt",
            max_samples=_MOST_ROWS_PER_TREE if is_large else None,
            random_state=self.settings.seed,
            n_jobs=torch.get_num_threads(),
            warm_start=True,
        )

    def _columns(self, data: EncodedGraphs, run: Run) -> Array:
        """Give each graph its fingerprint or the sum of its nodes, and then its own features."""
        graphs = data.graphs

        def build() -> Array:
            packed = self.encoder.encode(data, self.settings, torch.device("cpu"), run.notes)
            if data.fingerprints is not None:
                counts = data.fingerprints
            elif graphs.molecules is not None:
                from vicinal.io.collections.molecules import fingerprint, from_smiles

                counts = np.array([fingerprint(from_smiles(s)) for s in graphs.molecules.smiles])
            else:
                owner = torch.from_numpy(graphs.graph_of_node())
                counts = segment_reduce(packed.x, owner, num_segments=len(graphs)).numpy()
            return np.hstack([counts, packed.extras.numpy()])

        return data.derive(self, build)
