"""These functions read graphs held as arrays: npz files, SciPy matrices and PyG's `Data`."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from vicinal.errors import InputError, quoted
from vicinal.io.formats.records import GraphFrames, array_columns
from vicinal.limits import check_archive, check_declared_nodes, check_dense
from vicinal.notes import Notes

_EDGE_LISTS = ("edge_index", "edges", "edge_list")
_NODE_ARRAYS = ("id", "x", "node_features", "features", "y", "node_labels", "labels")
_MASK = re.compile(r"(train|val|test)(?:id|idation)?_masks?")


def read_npz(path: Path, notes: Notes) -> GraphFrames:
    """Read a graph from an npz file, without unpickling anything."""
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, str(path))
    with np.load(path, allow_pickle=False) as file:
        arrays = {}
        for name in file.files:
            try:
                arrays[name] = np.asarray(file[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                notes.warn(f"{path}: left out {name!r}, which only unpickling could read.")
    _assemble_sparse_matrices(arrays, str(path))
    return from_arrays(arrays, str(path), notes)


def _assemble_sparse_matrices(arrays: dict[str, Any], name: str) -> None:
    """Replace the arrays that make up each sparse matrix with the matrix itself."""
    prefixes = {key.removesuffix("indptr") for key in arrays if key.endswith("indptr")}
    for prefix in prefixes:
        data = arrays.pop(f"{prefix}data")
        indices = arrays.pop(f"{prefix}indices")
        offsets = arrays.pop(f"{prefix}indptr")
        shape = arrays.pop(f"{prefix}shape")
        check_declared_nodes(int(shape.max()), name)
        is_csc = np.asarray(arrays.pop("format", "")).astype(str) == "csc"
        matrix_type = sparse.csc_array if is_csc else sparse.csr_array
        matrix = matrix_type((data, indices, offsets), tuple(shape))
        matrix.check_format()
        arrays[prefix.strip("_.") or "adj"] = matrix
    if {"row", "col", "data", "shape"} <= arrays.keys():
        coordinates = (arrays.pop("row"), arrays.pop("col"))
        shape = tuple(arrays.pop("shape"))
        arrays["adj"] = sparse.coo_array((arrays.pop("data"), coordinates), shape)


def from_arrays(arrays: dict[str, Any], name: str, notes: Notes) -> GraphFrames:
    """Build a graph from an edge list or an adjacency matrix, and other named arrays.

    Each other array belongs to the nodes or the edges by its length. Masks become split columns.
    """
    key = next((key for key in arrays if key in _EDGE_LISTS or key.startswith("adj")), None)
    if key is None:
        raise InputError(
            f"{name} needs an array named {quoted(_EDGE_LISTS)} or 'adj'. It has {quoted(arrays)}."
        )
    arrays = dict(arrays)
    if key in _EDGE_LISTS:
        ends = _edge_index(arrays.pop(key), key, name)
        edges = pl.DataFrame({"source": ends[0], "target": ends[1]})
        num_nodes = int(arrays.pop("num_nodes", _infer_num_nodes(arrays, ends)))
        if ends.size and ends.max() >= num_nodes:
            raise InputError(
                f"{name}: an edge names node {ends.max()}, but there are {num_nodes:,}."
            )
    else:
        graph = from_matrix(arrays.pop(key), first_id=0)
        edges = graph.edges
        num_nodes = len(graph.nodes)
    check_declared_nodes(num_nodes, name)

    ids = pl.Series("id", arrays.pop("id", np.arange(num_nodes)))
    node_columns = [ids, *_pop_split_columns(arrays, num_nodes)]
    edge_columns = []
    for title, array in arrays.items():
        if sparse.issparse(array):
            check_dense(array.shape, f"{name}: {title!r}")
            array = array.toarray()
        if array.ndim == 0:
            continue
        fits_nodes = len(array) == num_nodes
        fits_edges = len(array) == len(edges)
        if fits_edges and (not fits_nodes or title.startswith(("edge", "weight"))):
            edge_columns += array_columns(title, array)
        elif fits_nodes:
            node_columns += array_columns(title, array)
        else:
            notes.say(f"{name}: left out {title!r}, which has no row for each node or edge.")
    edges = edges.with_columns(
        source=ids.gather(edges["source"]), target=ids.gather(edges["target"])
    )
    return GraphFrames(pl.DataFrame(node_columns), edges.hstack(edge_columns))


def _edge_index(array: Any, key: str, name: str) -> Any:
    """Return an edge list with the shape [2, edges], whichever way round it was stored."""
    # A 2 × 2 array could be either way round, so its name decides.
    is_edge_index = array.shape[:1] == (2,) and (key == "edge_index" or array.shape[-1] != 2)
    ends = array if is_edge_index else array.T
    are_integer_pairs = ends.ndim == 2 and len(ends) == 2 and ends.dtype.kind in "iu"
    if not are_integer_pairs or ends.min(initial=0) < 0:
        raise InputError(f"{name}: {key!r} must be pairs of node numbers, from 0.")
    return ends


def _infer_num_nodes(arrays: dict[str, Any], ends: Any) -> int:
    """Count the nodes by the length of the usual node arrays, or else by the edges."""
    lengths = [arrays[key].shape[0] for key in _NODE_ARRAYS if key in arrays and arrays[key].ndim]
    return max(lengths, default=0) or int(ends.max(initial=0)) + 1


def _pop_split_columns(arrays: dict[str, Any], num_nodes: int) -> list[pl.Series]:
    """Remove the masks from `arrays`. Return them as "split", or as "split_0" and so on."""
    titles = [key for key in arrays if _MASK.fullmatch(key) and num_nodes in arrays[key].shape]
    columns: dict[int, pl.Series] = {}
    for title in titles:
        masks = arrays.pop(title)
        mask_of_split = np.atleast_2d(masks.T if len(masks) == num_nodes else masks)
        for split, mask in enumerate(mask_of_split):
            column = columns.setdefault(split, pl.Series([None] * num_nodes, dtype=pl.String))
            members = np.flatnonzero(mask)
            if column.gather(members).count():
                raise InputError(f"{title!r} overlaps another mask.")
            column.scatter(members, _MASK.sub(r"\1", title))
    if len(columns) == 1:
        return [columns[0].alias("split")]
    return [column.alias(f"split_{split}") for split, column in columns.items()]


def from_matrix(matrix: Any, first_id: int) -> GraphFrames:
    """Build a graph in which entry (i, j) is an edge i → j. Ids count from `first_id`."""
    entries = sparse.coo_array(matrix)
    if entries.ndim != 2 or entries.dtype.kind == "c":
        raise InputError("An adjacency must be a matrix of real numbers.")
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
