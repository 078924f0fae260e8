"""Every graph format is read into `GraphFrames`: a frame of nodes and a frame of edges."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

Record = Mapping[Any, Any]
ENDS = ("source", "target")


class GraphFrames(NamedTuple):
    """The nodes have a column "id", and the edges have the columns "source" and "target"."""

    nodes: pl.DataFrame
    edges: pl.DataFrame
    directed: bool | None = None  # This is None if the format does not say.
    is_text: bool = False


class Edge(NamedTuple):
    """This is one edge as a file lists it."""

    source: Any
    target: Any
    attributes: Record
    directed: bool | None  # This is None if the format does not say.


def graph_frames(
    nodes: Iterable[tuple[Any, Record]], edges: Iterable[Edge], *, is_text: bool = False
) -> GraphFrames:
    """Build the frames of a graph. Each node is a pair of its id and its attributes.

    Among directed edges, an undirected one is listed both ways. A missing weight is 1.
    """
    edges = list(edges)
    declared = {edge.directed for edge in edges if edge.directed is not None}
    directed = any(declared) if declared else None
    if directed:
        edges += [
            Edge(edge.target, edge.source, edge.attributes, directed=True)
            for edge in edges
            if edge.directed is False and edge.source != edge.target
        ]
    node_rows = [{"id": key} | _renamed(attributes, ["id"]) for key, attributes in nodes]
    edge_rows = [
        {"source": edge.source, "target": edge.target} | _renamed(edge.attributes, ENDS)
        for edge in edges
    ]
    edge_frame = frame_of(edge_rows, ENDS)
    edge_frame = edge_frame.with_columns(
        column.fill_null(pl.lit(1).cast(column.dtype))
        for column in edge_frame
        if column.name.lower() == "weight"
    )
    return GraphFrames(frame_of(node_rows, ["id"]), edge_frame, directed, is_text)


def _renamed(attributes: Record, reserved: Iterable[str]) -> dict[str, Any]:
    """Add "_attribute" to each name that is reserved for ids."""
    return {
        f"{name}_attribute" if name in reserved else str(name): value
        for name, value in attributes.items()
    }


def frame_of(records: list[Any], always: Iterable[str] = ()) -> pl.DataFrame:
    """Build a frame from records. The columns in `always` come first, even if no record has them.

    Nested records become dotted columns, and a column of mixed types becomes text.
    """
    flat = [dict(_flattened(record)) for record in records]
    names = dict.fromkeys([*always, *(name for record in flat for name in record)])
    return pl.DataFrame([_series(name, [record.get(name) for record in flat]) for name in names])


def _flattened(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
            continue
        if hasattr(value, "tolist"):
            value = value.tolist()
        # NetworkX allows a tuple as an id, and there it is one value and not a list.
        if isinstance(value, tuple | set) and name not in ("id", *ENDS):
            value = list(value)
        yield f"{prefix}{name}", value


def _series(name: str, values: list[Any]) -> pl.Series:
    """Build a column of a type that holds all the values exactly, or else of text."""
    types = set(map(type, values)) - {type(None)}
    if list in types:
        return _list_series(name, values)
    if types == {int} and max(abs(value or 0) for value in values) < 2**63:
        return pl.Series(name, values, pl.Int64)
    if types in ({bool}, {float}):
        return pl.Series(name, values)
    if types == {int, float}:
        integers = (value for value in values if isinstance(value, int))
        if all(abs(integer) < 2**53 for integer in integers):
            return pl.Series(name, values, pl.Float64, strict=False)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)


def _list_series(name: str, values: list[Any]) -> pl.Series:
    """Build a column of lists whose items have one type. A single value becomes a list of one."""
    lists = [value if value is None or isinstance(value, list) else [value] for value in values]
    items = _series(name, [item for row in lists for item in row or []])
    converted = iter(items.to_list())
    rows = [None if row is None else [next(converted) for _ in row] for row in lists]
    return pl.Series(name, rows, pl.List(items.dtype))


def array_columns(name: str, array: Any) -> list[pl.Series]:
    """Return a vector as one column, or a matrix as the columns name[0], name[1] and so on."""
    if array.dtype == np.float16:
        array = array.astype(np.float32)
    if array.ndim == 1:
        return [pl.Series(name, array.astype(str) if array.dtype.kind == "S" else array)]
    matrix = array.reshape(len(array), int(np.prod(array.shape[1:])))
    if matrix.shape[1] == 1:
        return array_columns(name, matrix[:, 0])
    return [pl.Series(f"{name}[{k}]", column) for k, column in enumerate(matrix.T)]
