"""Weisfeiler-Lehman colour refinement, and the methods that are built on it.

Each function takes a `Graph` or a `LabelledGraph`. All but `compare` also take a batch or a list.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vicinal.wl.fields import receptive_fields
from vicinal.wl.hashing import graph_hashes
from vicinal.wl.labelled import LabelledGraph
from vicinal.wl.refinement import compare, refine, refinements

if TYPE_CHECKING:
    from vicinal.wl.subtree import SubtreeKernel

__all__ = [
    "LabelledGraph",
    "SubtreeKernel",
    "compare",
    "graph_hashes",
    "receptive_fields",
    "refine",
    "refinements",
]


def __getattr__(name: str) -> Any:
    if name == "SubtreeKernel":  # It is imported on demand, since it needs scikit-learn.
        return import_module("vicinal.wl.subtree").SubtreeKernel
    raise AttributeError(f"module 'vicinal.wl' has no attribute {name!r}")
