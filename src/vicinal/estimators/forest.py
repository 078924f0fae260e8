"""Forests of deep trees by scikit-learn. On one-hot classes, squared error is Gini impurity."""

from typing import Any

import numpy as np
import torch

from vicinal.arrays import Array
from vicinal.estimators.tabular import TabularTrees, varying_columns
from vicinal.estimators.trees import Tree, TreeArrays
from vicinal.features.tabular import Rows
from vicinal.training import History, Run, clock

_TREES_PER_EPOCH = 10
_MOST_ROWS_PER_TREE = 40_000  # With more training rows, each tree draws this many of its own.
_MOST_LEAVES = 400
_SECONDS_PER_LABEL_CELL = 1e-6


class RandomForest(TabularTrees):
    """There is a forest for each target."""

    def learn(self, train: Rows, validation: Rows, run: Run) -> History:
        run.require(_TREES_PER_EPOCH * len(train.x) * self.targets.width * _SECONDS_PER_LABEL_CELL)
        varying = varying_columns(train.x)
        x = np.asfortranarray(train.x[:, varying])  # A split reads one column at a time.
        labels = [y.numpy() for _, y in self.targets.split(self.targets.encoded(train.truth))]
        forests = [self.new_forest(y[~np.isnan(y[:, 0])]) for y in labels]

        history = History()
        while not (history.is_finished or history.out_of_time):
            started = clock.now()
            history.best_epoch += 1
            for forest, y in zip(forests, labels, strict=True):
                is_known = ~np.isnan(y[:, 0])
                forest.set_params(
                    n_estimators=_TREES_PER_EPOCH * history.best_epoch,
                    random_state=self.settings.seed,
                    n_jobs=torch.get_num_threads(),
                    warm_start=True,
                )
                own = x if is_known.all() else x[is_known]
                forest.fit(own, y[is_known, 0] if y.shape[1] == 1 else y[is_known])
            is_late = 2 * clock.now() - started > run.deadline
            history.end_epoch(history.best_epoch, self.settings, is_late)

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
        self.trees = TreeArrays.of(np.zeros(self.targets.width), trees, are_shares=True)
        return history

    def new_forest(self, y: Array) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(
            max_features=0.3 if y.shape[1] == 1 else "sqrt",
            max_samples=_MOST_ROWS_PER_TREE if len(y) > _MOST_ROWS_PER_TREE else None,
        )


class ExtraTrees(RandomForest):
    """Random thresholds smooth the response to amounts, which most columns of a table are."""

    def new_forest(self, y: Array) -> Any:
        from sklearn.ensemble import ExtraTreesRegressor

        return ExtraTreesRegressor(
            max_features=0.25, min_samples_leaf=max(len(y) // _MOST_LEAVES, 2)
        )
