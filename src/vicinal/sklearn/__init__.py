"""Vicinal's models as scikit-learn estimators, for molecules and for the nodes of one graph."""

from vicinal.sklearn.molecules import MoleculeClassifier, MoleculeEmbedder, MoleculeRegressor
from vicinal.sklearn.nodes import NodeClassifier, NodeEmbedder, NodeRegressor

__all__ = [
    "MoleculeClassifier",
    "MoleculeEmbedder",
    "MoleculeRegressor",
    "NodeClassifier",
    "NodeEmbedder",
    "NodeRegressor",
]
