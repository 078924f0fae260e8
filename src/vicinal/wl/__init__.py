"""Weisfeiler-Lehman (WL) colour refinement, and the methods that are built on it.

A graph may be a `vicinal.Graph`, a `[2, edges]` tensor, an adjacency matrix or a NetworkX graph.
`vicinal.spectral` gives the order of the nodes and the direction of the arcs in each form. In
particular, a 2 × 2 tensor of integers is a list of two arcs. All but `compare` also take a batch,
or a list of graphs.

The weights in a matrix or a NetworkX graph are its edge labels, unless they are all 1. NetworkX's
other attributes are not labels. To give labels, wrap any of these forms in a `LabelledGraph`.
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
