"""Trees on all of RDKit's descriptors, which is what many chemists would fit first."""

from vicinal.estimators.boosting import BoostedTrees
from vicinal.estimators.forest import ExtraTrees
from vicinal.features.tabular.whole_graphs import FullDescriptors


class DescriptorTrees(BoostedTrees):
    features_class = FullDescriptors


class DescriptorForest(ExtraTrees):
    features_class = FullDescriptors
