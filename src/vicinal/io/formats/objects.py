"""Other libraries' graphs."""

from typing import Any

import numpy as np
import torch
from scipy import sparse

from vicinal.errors import InputError
from vicinal.io.formats.arrays import from_arrays, from_matrix
from vicinal.io.formats.records import GraphFrames, graph_frames
from vicinal.notes import Notes


def is_graph_object(source: Any) -> bool:
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    return sparse.issparse(source) or bool(libraries & {"networkx", "torch_geometric"})


def from_object(source: Any, notes: Notes) -> GraphFrames:
    if sparse.issparse(source):
        return from_matrix(source, 0)
    return from_networkx(source) if hasattr(source, "is_multigraph") else _from_pyg(source, notes)


def from_networkx(graph: Any) -> GraphFrames:
    edges = [(a, b, more, graph.is_directed()) for a, b, more in graph.edges(data=True)]
    return graph_frames(graph.nodes(data=True), edges)._replace(directed=graph.is_directed())


def _from_pyg(data: Any, notes: Notes) -> GraphFrames:
    if hasattr(data, "edge_types"):
        raise InputError("HeteroData is not read. Give each type's and relation's table.")
    arrays = {
        name: value.to_dense().numpy(force=True) if torch.is_tensor(value) else np.asarray(value)
        for name, value in data.to_dict().items()
    }
    return from_arrays(arrays, "The Data object", notes)._replace(directed=data.is_directed())
