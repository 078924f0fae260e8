"""Packs graphs with labels of any kind into one set of integer arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Graph, resolve
from vicinal.graph.graph import graph_sizes, only_adjacency, ordinary_graph
from vicinal.ops.operators import require_square
from vicinal.spectral.forms import AnyGraph, from_matrix_or_networkx, is_matrix_or_networkx

Ints: TypeAlias = NDArray[np.int64]

# Labels sort by their kind first. Stored hashes depend on these numbers, so they must not change.
_NUMBER = 0
_MISSING = 1
_TEXT = 2
_ROW = 3


@dataclass(frozen=True, eq=False)
class LabelledGraph:
    """A graph or batch, with a label for each node, each arc, or both.

    Labels are numbers, strings, or rows of them, and are compared by value: 1 is 1.0, −0.0 is 0.0,
    and NaN is NaN. Having no labels is the same as having 0 everywhere.

    Args:
        graph: The graph, in any of the forms that `vicinal.wl` lists.
        node_labels: A label for each node, `[nodes]` or `[nodes, columns]`.
        edge_labels: A label for each arc, `[edges]` or `[edges, columns]`, in place of any
            weights. The arcs of a dense matrix or a NetworkX graph are in the order of the
            adjacency matrix's entries, row by row.
    """

    graph: Any
    node_labels: Any = None
    edge_labels: Any = None


OneGraph: TypeAlias = "AnyGraph | LabelledGraph"
Graphs: TypeAlias = "OneGraph | Iterable[OneGraph]"


class Labels(NamedTuple):
    codes: Ints  # Each is the position of one node's or arc's label in `values`.
    values: list[Any]  # These ascend, and the order of any two does not depend on the others.


class Packed(NamedTuple):
    """Several graphs as one, with their nodes numbered one graph after another."""

    sources: Ints
    destinations: Ints
    sizes: Ints
    nodes: Labels
    edges: Labels

    def graph_of_node(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


def as_list(graphs: Graphs) -> list[Any]:
    if isinstance(graphs, np.ndarray) and (graphs.dtype == object or graphs.ndim == 3):
        return list(graphs)  # This is an array of graphs, and not a matrix.
    # A PyG graph can be iterated, but it is one graph, and is refused as such.
    is_foreign = hasattr(graphs, "is_directed")
    is_ours = isinstance(graphs, Graph | LabelledGraph | Tensor)
    is_one = is_foreign or is_ours or is_matrix_or_networkx(graphs)
    return [graphs] if is_one else list(cast(Any, graphs))


def as_labelled(graph: OneGraph) -> LabelledGraph:
    """Return a graph of any form as a `Graph` with its labels. Weights become edge labels."""
    given = graph if isinstance(graph, LabelledGraph) else LabelledGraph(graph)
    weights: Tensor | None
    if is_matrix_or_networkx(given.graph):
        plain, weights = from_matrix_or_networkx(given.graph)
        if bool((weights == 1).all()):
            weights = None
    else:
        arcs, weights = resolve(given.graph)
        require_square(arcs, "Colour refinement")
        plain = given.graph if isinstance(given.graph, Graph) else ordinary_graph(arcs)
    edge_labels = weights if given.edge_labels is None else given.edge_labels
    return LabelledGraph(plain, given.node_labels, edge_labels)


def pack(graphs: Graphs, *, independently: bool = False) -> Packed:
    """Join the graphs. If `independently`, no graph's labels depend on the other graphs."""
    given = as_list(graphs)
    labelled = [as_labelled(each) for each in given]
    # Beside a weighted matrix, the arcs of an unweighted graph must match its arcs of weight 1.
    is_weighted = not independently and any(map(_is_weighted_matrix, given, labelled))
    ends = [np.empty((2, 0), np.int64)]
    sizes = []
    nodes = []
    edges = []
    start = 0
    for each in labelled:
        arcs = only_adjacency(each.graph)
        pair = arcs.sources.numpy(force=True), arcs.destinations.numpy(force=True)
        ends.append(np.array(pair, np.int64) + start)
        sizes += graph_sizes(each.graph).tolist()
        nodes.append(_array(each.node_labels, arcs.num_sources, "node"))
        if is_weighted and each.edge_labels is None:
            edges.append(np.ones(arcs.num_arcs, np.int64))
        else:
            edges.append(_array(each.edge_labels, arcs.num_arcs, "edge"))
        start += arcs.num_sources
    sources, destinations = np.concatenate(ends, axis=1)
    return Packed(sources, destinations, np.array(sizes, np.int64), _coded(nodes), _coded(edges))


def _is_weighted_matrix(given: OneGraph, labelled: LabelledGraph) -> bool:
    """Return whether the edge labels are the weights of a matrix or a NetworkX graph."""
    if labelled.edge_labels is None:
        return False
    if isinstance(given, LabelledGraph):
        return given.edge_labels is None and is_matrix_or_networkx(given.graph)
    return is_matrix_or_networkx(given)


def _array(labels: Any, count: int, kind: str) -> NDArray[Any]:
    if labels is None:
        return np.zeros(count, np.int64)
    if isinstance(labels, Tensor):
        labels = labels.numpy(force=True)
    elif not isinstance(labels, np.ndarray):
        # If it chose the dtype itself, NumPy would turn a 1 among strings into "1".
        labels = np.fromiter(labels, object)
    if labels.ndim == 0 or len(labels) != count:
        raise InputError(f"The graph has {count} {kind}s, but {labels.size} {kind} labels.")
    return labels


def _coded(parts: list[NDArray[Any]]) -> Labels:
    """Number the distinct labels of all the graphs in ascending order."""
    layouts = {(part.dtype, part.shape[1:]) for part in parts}
    if len(layouts) == 1 and parts[0].dtype != object:  # NumPy can find the distinct labels.
        joined = np.concatenate(parts)
        distinct, codes = np.unique(
            joined, return_inverse=True, axis=0 if joined.ndim > 1 else None
        )
        keys = list(map(_key, distinct.tolist()))
    else:
        keys = list(map(_key, chain.from_iterable(part.tolist() for part in parts)))
        codes = np.arange(len(keys))
    values = sorted(set(keys))
    code_of = {value: code for code, value in enumerate(values)}
    key_codes = np.array([code_of[key] for key in keys], np.int64)
    return Labels(key_codes[codes.ravel()], values)


def _key(label: Any) -> tuple[int, Any]:
    """Return a key that can be ordered against any other.

    Equal labels have equal keys, and those keys have the same `repr`.
    """
    if isinstance(label, Tensor | np.ndarray | np.generic):
        label = label.tolist()
    if isinstance(label, str):
        return _TEXT, label
    is_nan = isinstance(label, Real) and label != label
    if label is None or is_nan:
        return _MISSING, 0
    if isinstance(label, int | float):
        return _NUMBER, int(label) if label % 1 == 0 else label
    if isinstance(label, list | tuple):
        return _ROW, tuple(map(_key, label))
    raise InputError(f"A label must be a number, a string or a row of them, not {label!r}.")
