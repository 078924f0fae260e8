"""The boosted trees of `fit future`, and its baselines on recent outcomes."""

from typing import Any

import numpy as np

from vicinal.data.target import Target
from vicinal.estimators.boosting import BoostedTrees
from vicinal.estimators.linear import LinearModel
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.tabular.future import OutcomesAlone, OwnHistory

_COLUMNS_FOR_A_SPLIT = 20


class SmallTrees(BoostedTrees):
    """An entity's examples are alike, and so are its aggregates, so large trees would overfit."""

    screened_columns = 112

    @staticmethod
    def tree_shape(rows: int, columns: int, target: Target) -> dict[str, Any]:
        # A number's largest values are in few rows, which need leaves of their own.
        leaf_rows = min(rows // 300, 200) if target.classes else min(rows // 1000, 50)
        return {
            "max_leaf_nodes": int(np.clip(np.sqrt(rows) / 20, 8, 31)),
            "max_bins": 63 if target.classes else 255,
            "min_samples_leaf": int(max(min(rows // 50, 20), leaf_rows, 1)),
            "l2_regularization": 10.0,
            "max_features": min(_COLUMNS_FOR_A_SPLIT / columns, 0.5),
        }


class RecentOutcomes(LinearModel):
    features_class = OutcomesAlone

    def can_be_saved(self, data: EncodedDatabase) -> bool:
        return data.outcomes.are_computed


class RecentTrees(SmallTrees):
    features_class = OwnHistory

    def can_be_saved(self, data: EncodedDatabase) -> bool:
        return data.outcomes.are_computed
