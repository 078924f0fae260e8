"""Gives each example one row of numbers, for trees and linear models.

A model that uses the graph gets summaries of the example's neighbourhood beside its own columns.
"""

from vicinal.features.tabular.base import Rows, TabularFeatures
from vicinal.features.tabular.future import FutureFeatures
from vicinal.features.tabular.nodes import NodeFeatures
from vicinal.features.tabular.pairs import EdgeFeatures, LinkFeatures
from vicinal.features.tabular.whole_graphs import WholeGraphFeatures

# This has the features for each family of tasks.
FEATURES_FOR: dict[str, type[TabularFeatures]] = {
    "node": NodeFeatures,
    "edge": EdgeFeatures,
    "link": LinkFeatures,
    "graph": WholeGraphFeatures,
    "future": FutureFeatures,
}

__all__ = ["FEATURES_FOR", "Rows", "TabularFeatures"]
