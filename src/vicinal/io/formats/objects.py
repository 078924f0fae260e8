"""These functions read the graph objects of NetworkX, SciPy and PyG."""

from typing import Any

import numpy as np
import torch
from scipy import sparse

from vicinal.errors import InputError
from vicinal.io.formats.arrays import from_arrays, from_matrix
from vicinal.io.formats.left_out import warn_left_out
from vicinal.io.formats.records import Edge, GraphFrames, graph_frames
from vicinal.notes import Notes

_DATA = "The Data object"


def is_from(library: str, value: Any) -> bool:
    """Return whether a value's class, or a base of it, is a library's, without importing that."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def is_graph_object(source: Any) -> bool:
    """Return whether `source` is such a graph, without importing NetworkX or PyG."""
    is_from_library = is_from("networkx", source) or is_from("torch_geometric", source)
    return sparse.issparse(source) or is_from_library


def is_hetero_data(source: Any) -> bool:
    """Return whether `source` is PyG's graph with node and edge types."""
    return is_from("torch_geometric", source) and hasattr(source, "edge_types")


def from_object(source: Any, notes: Notes) -> GraphFrames:
    """Read any graph for which `is_graph_object` is true."""
    if sparse.issparse(source):
        return from_matrix(source, first_id=0)
    if hasattr(source, "is_multigraph"):
        return from_networkx(source)
    return _from_pyg(source, notes)


def from_networkx(graph: Any) -> GraphFrames:
    """Read a NetworkX graph, with the attributes of its nodes and edges."""
    directed = graph.is_directed()
    edges = [
        Edge(source, target, attributes, directed)
        for source, target, attributes in graph.edges(data=True)
    ]
    return graph_frames(graph.nodes(data=True), edges)._replace(directed=directed)


def _from_pyg(data: Any, notes: Notes) -> GraphFrames:
    if is_hetero_data(data):
        raise InputError(
            "A HeteroData object is not one table. Give it alone, as the `edges` of a whole graph."
        )
    if not hasattr(data, "to_dict"):
        raise InputError(f"A {type(data).__name__} is not one graph. Give a Data object.")
    arrays = {name: as_array(value) for name, value in data.to_dict().items()}
    graph = from_arrays(arrays, _DATA)
    warn_left_out(_DATA, graph.left_out, notes)
    return graph._replace(directed=data.is_directed(), left_out=())


def as_array(value: Any) -> Any:
    """Return an attribute of a PyG object as a NumPy array."""
    if torch.is_tensor(value):
        tensor = value.float() if value.dtype == torch.bfloat16 else value
        return tensor.to_dense().numpy(force=True)
    try:
        return np.asarray(value)
    except ValueError:  # Its rows differ in length.
        return np.fromiter(value, object)
