"""Graphs as named arrays: npz files, SciPy matrices and PyG's `Data`."""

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

_EDGE_LISTS = "edge_index", "edges", "edge_list"
_PER_NODE = "id", "x", "node_features", "features", "y", "node_labels", "labels"
_MASK = re.compile(r"(train|val|test)(?:id|idation)?_masks?")


def read_npz(path: Path, notes: Notes) -> GraphFrames:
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
    for prefix in {name.removesuffix("indptr") for name in arrays if name.endswith("indptr")}:
        parts = [arrays.pop(prefix + each) for each in ("data", "indices", "indptr", "shape")]
        check_declared_nodes(int(parts[3].max()), str(path))
        by_column = np.asarray(arrays.pop("format", "")).astype(str) == "csc"
        matrix = (sparse.csc_array if by_column else sparse.csr_array)(
            tuple(parts[:3]), tuple(parts[3])
        )
        matrix.check_format()
        arrays[prefix.strip("_.") or "adj"] = matrix
    if {"row", "col", "data", "shape"} <= arrays.keys():
        row, col, data, shape = map(arrays.pop, ["row", "col", "data", "shape"])
        arrays["adj"] = sparse.coo_array((data, (row, col)), tuple(shape))
    return from_arrays(arrays, str(path), notes)


def from_arrays(arrays: dict[str, Any], name: str, notes: Notes) -> GraphFrames:
    """An array goes to the nodes or the edges by its length. Masks become split columns."""
    key = next((k for k in arrays if k in _EDGE_LISTS or k.startswith("adj")), None)
    if key is None:
        raise InputError(
            f"{name} needs an array named {quoted(_EDGE_LISTS)} or 'adj'. It has {quoted(arrays)}."
        )
    arrays = dict(arrays)
    given = arrays.pop(key)
    if key in _EDGE_LISTS:
        ends = (
            given
            if given.shape[:1] == (2,) and (key == "edge_index" or given.shape[-1] != 2)
            else given.T
        )
        if (
            ends.ndim != 2
            or len(ends) != 2
            or ends.dtype.kind not in "iu"
            or ends.min(initial=0) < 0
        ):
            raise InputError(f"{name}: {key!r} must be pairs of node numbers, from 0.")
        edges = pl.DataFrame({"source": ends[0], "target": ends[1]})
        lengths = [arrays[k].shape[0] for k in _PER_NODE if k in arrays and arrays[k].ndim]
        size = int(arrays.pop("num_nodes", max([*lengths, 0]) or int(ends.max(initial=0)) + 1))
        if ends.size and ends.max() >= size:
            raise InputError(f"{name}: an edge names node {ends.max()}, but there are {size:,}.")
    else:
        every, edges, _, _ = from_matrix(given, 0)
        size = len(every)
    check_declared_nodes(size, name)

    on_nodes = [pl.Series("id", arrays.pop("id", np.arange(size))), *_splits(arrays, size)]
    on_edges = []
    for title, array in arrays.items():
        if sparse.issparse(array):
            check_dense(array.shape, f"{name}: {title!r}")
            array = array.toarray()
        length = len(array) if array.ndim else -1
        if length == len(edges) and (length != size or title.startswith(("edge", "weight"))):
            on_edges += array_columns(title, array)
        elif length == size:
            on_nodes += array_columns(title, array)
        elif array.ndim:
            notes.say(f"{name}: left out {title!r}, which has no row for each node or edge.")
    edges = edges.with_columns(
        on_nodes[0].gather(edges[end]).alias(end) for end in ("source", "target")
    )
    return GraphFrames(pl.DataFrame(on_nodes), edges.hstack(on_edges))


def _splits(arrays: dict[str, Any], size: int) -> list[pl.Series]:
    """Takes the masks out of `arrays`: "split" for one set, or "split_0" and so on for several."""
    columns: dict[int, pl.Series] = {}
    for title in [each for each in arrays if _MASK.fullmatch(each) and size in arrays[each].shape]:
        masks = arrays.pop(title)
        for k, mask in enumerate(np.atleast_2d(masks.T if len(masks) == size else masks)):
            column = columns.setdefault(k, pl.Series([None] * size, dtype=pl.String))
            if column.gather(np.flatnonzero(mask)).count():
                raise InputError(f"{title!r} overlaps another mask.")
            column.scatter(np.flatnonzero(mask), _MASK.sub(r"\1", title))
    return [
        each.alias(f"split_{k}" if len(columns) > 1 else "split") for k, each in columns.items()
    ]


def from_matrix(matrix: Any, first: int) -> GraphFrames:
    """Entry (i, j) is an edge i → j. Nodes are numbered from `first`."""
    cells = sparse.coo_array(matrix)
    if cells.ndim != 2 or cells.dtype.kind == "c":
        raise InputError("An adjacency must be a matrix of real numbers.")
    a, b = (end.astype(np.int64) + first for end in (cells.row, cells.col))
    edges = pl.DataFrame({"source": a, "target": b})
    if (cells.data != 1).any():
        edges = edges.with_columns(weight=cells.data.astype(float))
    if cells.shape[0] != cells.shape[1]:  # only --bipartite can say which node is which
        return GraphFrames(pl.DataFrame(), edges)
    nodes = pl.DataFrame({"id": np.arange(cells.shape[0]) + first})
    return GraphFrames(nodes, edges, bool((cells != cells.T).count_nonzero()))
