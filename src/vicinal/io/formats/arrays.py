"""These functions build graphs from named arrays and from matrices."""

import re
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from vicinal.errors import InputError, quoted
from vicinal.io.formats.records import (
    GraphFrames,
    array_columns,
    has_plain_cells,
    with_common_type,
    with_distinct_names,
)
from vicinal.limits import check_declared_nodes, check_dense

_EDGE_LISTS = ("edge_index", "edges", "edge_list")
_NODE_ARRAYS = ("id", "x", "node_features", "features", "y", "node_labels", "labels")
MASK = re.compile(r"(train|val|test)(?:id|idation)?_masks?")


def from_arrays(arrays: dict[str, Any], name: str) -> GraphFrames:
    """Build a graph from an edge list or an adjacency matrix, and other named arrays.

    Each other array belongs to the nodes or the edges by its length. Masks become split columns.
    """
    key = next((key for key in arrays if key in _EDGE_LISTS or key.startswith("adj")), None)
    if key is None:
        raise InputError(
            f"{name} needs an array named {quoted(_EDGE_LISTS)} or 'adj'. It has {quoted(arrays)}."
        )
    adjacency = arrays[key]
    arrays = {title: _dense(array, title, name) for title, array in arrays.items() if title != key}
    if key in _EDGE_LISTS:
        ends = checked_edge_index(adjacency, key, name)
        edges = pl.DataFrame({"source": ends[0], "target": ends[1]})
        num_nodes = _count_nodes(arrays, ends, name)
    else:
        graph = from_matrix(adjacency, first_id=0)
        edges = graph.edges
        num_nodes = len(graph.nodes)
        if not graph.nodes.width:
            left_out = [f"{title!r}, as the matrix is not square" for title in arrays]
            return graph._replace(left_out=left_out)
    arrays.pop("num_nodes", None)

    ids = pop_ids(arrays, num_nodes, name)
    node_columns = [ids, *pop_split_columns(arrays, num_nodes)]
    edges = edges.with_columns(
        source=ids.gather(edges["source"]), target=ids.gather(edges["target"])
    )
    edge_columns = edges.get_columns()
    left_out = []
    for title, array in arrays.items():
        fits_nodes = array.shape[:1] == (num_nodes,)
        fits_edges = array.shape[:1] == (len(edges),)
        if not (fits_nodes or fits_edges):
            left_out.append(f"{title!r}, which has no row for each node or edge")
        elif not has_plain_cells(array):
            left_out.append(f"{title!r}, which holds {array.dtype.name}")
        elif fits_edges and (not fits_nodes or title.startswith(("edge", "weight"))):
            edge_columns += array_columns(title, array)
        else:
            node_columns += array_columns(title, array)
    nodes = with_distinct_names(node_columns)
    return GraphFrames(nodes, with_distinct_names(edge_columns), left_out=left_out)


def _dense(array: Any, title: str, name: str) -> Any:
    if not sparse.issparse(array):
        return array
    check_dense(array.shape, f"{name}: {title!r}")
    return array.toarray()


def pop_ids(arrays: dict[str, Any], num_nodes: int, name: str) -> pl.Series:
    """Remove the nodes' ids from `arrays`. Without any, the nodes are numbered from 0."""
    ids = arrays.pop("id", np.arange(num_nodes))
    if ids.shape != (num_nodes,):
        raise InputError(f"{name}: 'id' must hold one id for each of the {num_nodes:,} nodes.")
    if not has_plain_cells(ids):
        return pl.Series("id", map(str, ids), pl.String)
    return array_columns("id", ids)[0]


def checked_edge_index(array: Any, key: str, name: str) -> Any:
    """Return an edge list with the shape [2, edges], whichever way round it was stored."""
    # A 2 × 2 array could be either way round, so its name decides.
    is_edge_index = array.shape[:1] == (2,) and (key == "edge_index" or array.shape[-1] != 2)
    ends = array if is_edge_index else array.T
    are_integer_pairs = ends.ndim == 2 and ends.shape[0] == 2 and ends.dtype.kind in "iu"
    if sparse.issparse(ends) or not are_integer_pairs or ends.min(initial=0) < 0:
        raise InputError(f"{name}: {key!r} must be pairs of node numbers, from 0.")
    return with_common_type(ends)


def _count_nodes(arrays: dict[str, Any], ends: Any, name: str) -> int:
    """Count the nodes as stated, or by the usual node arrays, or else by the edges."""
    largest = int(ends.max(initial=0))
    lengths = [len(arrays[key]) for key in _NODE_ARRAYS if key in arrays and arrays[key].ndim]
    count = max(lengths, default=0) or largest + 1
    stated = arrays.get("num_nodes")
    if stated is not None:
        if stated.size != 1 or stated.dtype.kind not in "iuf" or not 0 <= stated.item() < np.inf:
            raise InputError(f"{name}: 'num_nodes' must be one whole number.")
        count = int(stated.item())
    if ends.size and largest >= count:
        raise InputError(f"{name}: an edge names node {largest}, but there are {count:,}.")
    check_declared_nodes(count, name)
    return count


def pop_split_columns(arrays: dict[str, Any], num_nodes: int) -> list[pl.Series]:
    """Remove the masks from `arrays`. Return them as "split", or as "split_0" and so on."""
    titles = [
        title
        for title, array in arrays.items()
        if MASK.fullmatch(title) and num_nodes in array.shape
        if array.ndim <= 2 and array.size and array.dtype.kind in "biuf"
    ]
    columns: dict[int, pl.Series] = {}
    for title in titles:
        masks = arrays.pop(title)
        mask_of_split = np.atleast_2d(masks.T if len(masks) == num_nodes else masks)
        for split, mask in enumerate(mask_of_split):
            column = columns.setdefault(split, pl.Series([None] * num_nodes, dtype=pl.String))
            members = np.flatnonzero(mask)
            if column.gather(members).count():
                raise InputError(f"{title!r} overlaps another mask.")
            column.scatter(members, MASK.sub(r"\1", title))
    if len(columns) == 1:
        return [columns[0].alias("split")]
    return [column.alias(f"split_{split}") for split, column in columns.items()]


def from_matrix(matrix: Any, first_id: int) -> GraphFrames:
    """Build a graph in which entry (i, j) is an edge i → j. Ids count from `first_id`."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError("An adjacency must be a matrix of real numbers.")
    check_declared_nodes(max(matrix.shape), "The adjacency")
    entries = sparse.coo_array(matrix if sparse.issparse(matrix) else with_common_type(matrix))
    if getattr(matrix, "format", "") == "bsr":  # Its blocks are filled out with zeros.
        entries = entries.copy()
        entries.eliminate_zeros()
    sources = entries.row.astype(np.int64) + first_id
    targets = entries.col.astype(np.int64) + first_id
    edges = pl.DataFrame({"source": sources, "target": targets})
    if (entries.data != 1).any():
        edges = edges.with_columns(weight=entries.data.astype(float))
    rows, columns = entries.shape
    if rows != columns:  # Rows and columns are different nodes, which needs --bipartite.
        return GraphFrames(pl.DataFrame(), edges)
    nodes = pl.DataFrame({"id": np.arange(rows) + first_id})
    is_symmetric = (entries != entries.T).count_nonzero() == 0
    return GraphFrames(nodes, edges, directed=not is_symmetric)
