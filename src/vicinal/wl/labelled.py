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
from vicinal.graph.arguments import sizes_of
from vicinal.ops.operators import require_square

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
    and NaN is NaN. No labels is the same as 0 everywhere.
    """

    graph: Graph
    node_labels: Any = None
    edge_labels: Any = None


Graphs: TypeAlias = Graph | LabelledGraph | Tensor | Iterable[Graph | LabelledGraph]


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
    # A NetworkX or PyG graph can be iterated, but it is one graph, and is refused as such.
    is_foreign = hasattr(graphs, "is_directed")
    is_one = is_foreign or isinstance(graphs, Graph | LabelledGraph | Tensor)
    return [graphs] if is_one else list(cast(Any, graphs))


def pack(graphs: Graphs) -> Packed:
    ends = [np.empty((2, 0), np.int64)]
    sizes = []
    nodes = []
    edges = []
    start = 0
    for each in as_list(graphs):
        each = each if isinstance(each, LabelledGraph) else LabelledGraph(each)
        arcs, weights = resolve(each.graph)
        require_square(arcs, "Colour refinement")
        pair = arcs.sources.numpy(force=True), arcs.destinations.numpy(force=True)
        ends.append(np.array(pair, np.int64) + start)
        sizes += sizes_of(each.graph, arcs).tolist()
        nodes.append(_array(each.node_labels, arcs.num_sources, "node"))
        edge_labels = weights if each.edge_labels is None else each.edge_labels
        edges.append(_array(edge_labels, arcs.num_arcs, "edge"))
        start += arcs.num_sources
    sources, destinations = np.concatenate(ends, axis=1)
    return Packed(sources, destinations, np.array(sizes, np.int64), _coded(nodes), _coded(edges))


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
