"""Explains a prediction by taking away each part of the input in turn."""

from vicinal.explaining import database, tables, whole_graphs  # noqa: F401  (They register themselves.)
from vicinal.explaining.occlusion import Reasons, explain

__all__ = ["Reasons", "explain"]
