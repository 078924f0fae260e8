"""This module reads a list of PyG or NetworkX graphs as one collection."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch

from vicinal.arrays import Array
from vicinal.data.collection import collect
from vicinal.data.dataset import read_weights
from vicinal.data.lists import plain_types
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.io.collections.in_memory import DescribedCollection
from vicinal.io.formats.arrays import MASK, checked_edge_index
from vicinal.io.formats.left_out import warn_left_out
from vicinal.io.formats.objects import as_array, is_from, is_hetero_data
from vicinal.io.formats.records import (
    Edge,
    array_columns,
    frame_of,
    graph_frames,
    has_plain_cells,
    with_distinct_names,
)
from vicinal.io.graphs.roles import weight_column
from vicinal.notes import Notes
from vicinal.options import ColumnRoles

_NAME = "The list of graphs"
_PYG_LABEL = "y"


class _Contents(NamedTuple):
    """The graphs' nodes are numbered all together, one graph after another."""

    sizes: Array
    ends: Array  # This is [2, edges].
    graphs: list[Mapping[Any, Any]]  # Each holds the attributes of a whole graph.
    nodes: pl.DataFrame
    edges: pl.DataFrame
    categorical: tuple[str, ...] = ()
    node_names: pl.Series | None = None


def read_objects(
    objects: list[Any],
    stated: ColumnRoles,
    directed: bool | None,
    of_graphs: list[str],
    notes: Notes,
    ignored: Collection[str] = (),
) -> DescribedCollection:
    """Read graphs that are all PyG's or all NetworkX's. Their own label is "y", or else "label".

    `of_graphs` are the attributes that describe whole graphs. Unless `directed` is given, the edges
    are directed if any graph's are. An `ignored` attribute is not taken for the weights.
    """
    _check_kinds(objects)
    if directed is None:
        directed = any(map(_is_directed, objects))
        if directed:
            notes.say(f"{_NAME} has directed edges (or give --no-directed).")
    if is_from("networkx", objects[0]):
        contents = _from_networkx(objects, directed)
    else:
        contents = _from_pyg(objects, {_PYG_LABEL, *of_graphs}, notes)

    attributes = frame_of(list(map(_with_arrays_spread, contents.graphs)), origin=_NAME)
    numbers = pl.Series("graph", range(len(objects)))
    table = Table(with_distinct_names([*attributes, numbers]), _NAME)
    edges = Table(plain_types(contents.edges), f"{_NAME} (edges)")
    weight = weight_column(edges, stated, None, [*of_graphs, *ignored])
    collection = collect(
        table=table,
        nodes=Table(plain_types(contents.nodes), f"{_NAME} (nodes)"),
        graph_of_node=np.repeat(np.arange(len(objects)), contents.sizes),
        edges=edges.drop([weight]),
        ends=(contents.ends[0], contents.ends[1]),
        notes=notes,
        directed=directed,
        weights=read_weights(edges, weight),
        categorical=contents.categorical,
    )
    label = table.find_all([_PYG_LABEL]) or table.find_all(["label"])
    return DescribedCollection.of(
        collection, node_names=contents.node_names, label=tuple(label), directed=directed
    )


def _check_kinds(objects: list[Any]) -> None:
    if not objects:
        raise InputError(f"{_NAME} is empty.")
    is_networkx = is_from("networkx", objects[0])
    for number, each in enumerate(objects):
        if is_from("vicinal", each):
            raise InputError(
                f"A vicinal.{type(each).__name__} has no columns to read. Give a GraphDataset or a "
                "subset of one, such as dataset[rows], or a list of PyG or NetworkX graphs."
            )
        is_data = is_from("torch_geometric", each) and hasattr(each, "to_dict")
        is_fit = is_from("networkx", each) if is_networkx else is_data and not is_hetero_data(each)
        if not is_fit:
            raise InputError(
                f"{_NAME} must hold only PyG Data objects, or only NetworkX graphs, "
                f"but item {number} is a {type(each).__name__}."
            )


def _is_directed(graph: Any) -> bool:
    if is_from("networkx", graph):
        return graph.is_directed()
    # PyG fails on a malformed graph, for which reading gives a clearer error.
    try:
        return graph.edge_index is not None and graph.is_directed()
    except (AssertionError, IndexError, RuntimeError, TypeError, ValueError):
        return False


def _with_arrays_spread(attributes: Mapping[Any, Any]) -> dict[Any, Any]:
    """Turn an array of one number into that number, and a longer one into name[0], name[1], …"""
    record = {}
    for name, value in attributes.items():
        is_array = isinstance(value, torch.Tensor | np.ndarray | list | tuple)
        array = as_array(value) if is_array else None
        if array is None or array.dtype.kind not in "biuf":
            record[name] = value
        elif array.size == 1:
            record[name] = array.item()
        else:
            record |= {f"{name}[{k}]": each for k, each in enumerate(array.ravel().tolist())}
    return record


def _from_networkx(graphs: list[Any], directed: bool) -> _Contents:
    nodes: list[tuple[int, Any]] = []
    edges = []
    for graph in graphs:
        number = {node: k for k, node in enumerate(graph, len(nodes))}
        nodes += [(number[node], attributes) for node, attributes in graph.nodes(data=True)]
        listed = graph.to_directed(as_view=True) if directed else graph
        edges += [Edge(number[u], number[v], each, None) for u, v, each in listed.edges(data=True)]
    frames = graph_frames(nodes, edges, _NAME)
    return _Contents(
        sizes=np.array(list(map(len, graphs))),
        ends=np.array([[each.source for each in edges], [each.target for each in edges]], np.int64),
        graphs=[graph.graph for graph in graphs],
        nodes=pl.DataFrame(frames.nodes.get_columns()[1:]),
        edges=pl.DataFrame(frames.edges.get_columns()[2:]),
        node_names=pl.Series([str(node) for graph in graphs for node in graph], dtype=pl.String),
    )


def _from_pyg(graphs: list[Any], of_graphs: Collection[str], notes: Notes) -> _Contents:
    """An attribute belongs to the nodes, the edges or the graphs by its lengths in all of them."""
    attributes = [
        {key: as_array(value) for key, value in data.to_dict().items() if key != "num_nodes"}
        for data in graphs
    ]
    sizes = np.array([data.num_nodes or 0 for data in graphs])
    edge_lists = [_pop_edge_index(each, sizes[k], k) for k, each in enumerate(attributes)]
    edge_counts = np.array([each.shape[1] for each in edge_lists])

    records: list[Any] = [{} for _ in graphs]
    node_columns: list[pl.Series] = []
    edge_columns: list[pl.Series] = []
    left_out = []
    for key in dict.fromkeys(key for each in attributes for key in each):
        arrays = {k: each[key] for k, each in enumerate(attributes) if key in each}
        fits_nodes = all(array.shape[:1] == (sizes[k],) for k, array in arrays.items())
        fits_edges = all(array.shape[:1] == (edge_counts[k],) for k, array in arrays.items())
        has_one_row = all(array.shape[:1] in ((), (1,)) for array in arrays.values())
        if key in of_graphs and has_one_row:
            fits_nodes = fits_edges = False

        if not all(map(has_plain_cells, arrays.values())):
            left_out.append(f"{key!r}, which holds neither numbers nor text")
        elif fits_nodes and (key in of_graphs or MASK.fullmatch(key)):
            left_out.append(f"{key!r}, which has a row for each node and not one for the graph")
        elif fits_edges and key.startswith(("edge", "weight")):
            edge_columns += _stacked_columns(key, arrays, edge_counts)
        elif fits_nodes:
            node_columns += _stacked_columns(key, arrays, sizes)
        elif fits_edges and key not in of_graphs and not has_one_row:
            edge_columns += _stacked_columns(key, arrays, edge_counts)
        elif key in ("x", "edge_attr", "edge_weight"):
            part = "node" if key == "x" else "edge"
            raise InputError(f"{_NAME}: in some graphs, {key!r} has no row for each {part}.")
        elif len({array.size for array in arrays.values()}) == 1:
            for k, array in arrays.items():
                records[k][key] = array.item() if array.size == 1 else array
        else:
            left_out.append(f"{key!r}, which has no row for each node, edge or graph")
    warn_left_out(_NAME, left_out, notes)

    first_nodes = sizes.cumsum() - sizes
    return _Contents(
        sizes=sizes,
        ends=np.hstack(edge_lists, dtype=np.int64) + np.repeat(first_nodes, edge_counts),
        graphs=records,
        nodes=with_distinct_names(node_columns),
        edges=with_distinct_names(edge_columns),
        categorical=tuple(each.name for each in node_columns + edge_columns if _holds_codes(each)),
    )


def _pop_edge_index(arrays: dict[str, Any], num_nodes: int, number: int) -> Array:
    name = f"{_NAME}, item {number}"
    if "edge_index" not in arrays:
        raise InputError(f"{name} has no edge_index. Without edges, its shape is [2, 0].")
    given = arrays.pop("edge_index")
    if given.size == 0:
        return np.empty((2, 0), np.int64)
    ends = checked_edge_index(given, "edge_index", name)
    if ends.max() >= num_nodes:
        raise InputError(f"{name}: an edge names node {ends.max()}, but there are {num_nodes:,}.")
    return ends


def _stacked_columns(key: str, arrays: dict[int, Array], counts: Array) -> list[pl.Series]:
    """Join the arrays of one attribute, which are listed by the numbers of their graphs."""
    lacking = [k for k in np.flatnonzero(counts) if k not in arrays]
    if lacking:
        raise InputError(f"{_NAME}: item {lacking[0]} has no {key!r}, though others do.")
    filled = [array for array in arrays.values() if len(array)]
    filled = filled or [next(iter(arrays.values()))]
    if len({array.shape[1:] for array in filled}) > 1:
        raise InputError(f"{_NAME}: the width of {key!r} differs between the graphs.")
    return array_columns(key, np.concatenate(filled))


def _holds_codes(column: pl.Series) -> bool:
    """PyG keeps amounts as floats, and the indices of embeddings as integers."""
    return column.dtype.is_integer() and not column.is_between(0, 1).all()
