"""Every graph format is read into `GraphFrames`: a frame of nodes and a frame of edges."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vicinal.limits import check_columns, check_dense, check_nesting

Record = Mapping[Any, Any]
ENDS = ("source", "target")
_POLARS_TIMES = ("M8[D]", "M8[ms]", "M8[us]", "M8[ns]", "m8[ms]", "m8[us]", "m8[ns]")
_CELLS_OF_A_REFERENCE = 4  # A cell in a Python list, and its copy, take this many dense cells.


class GraphFrames(NamedTuple):
    """The nodes have a column "id", and the edges have the columns "source" and "target"."""

    nodes: pl.DataFrame
    edges: pl.DataFrame
    directed: bool | None = None  # This is None if the format does not say.
    is_text: bool = False
    left_out: Sequence[str] = ()  # Each phrase names a part of the file that was not used.
    has_drawing: bool = False  # The file also says how to draw the graph, which is not read.


class Edge(NamedTuple):
    """This is one edge as a file lists it."""

    source: Any
    target: Any
    attributes: Record
    directed: bool | None  # This is None if the format does not say.


def graph_frames(
    nodes: Iterable[tuple[Any, Record]],
    edges: Iterable[Edge],
    origin: object = "The graph",
    *,
    is_text: bool = False,
) -> GraphFrames:
    """Build the frames of a graph. Each node is a pair of its id and its attributes.

    Among directed edges, an undirected one is listed both ways. A missing weight is 1.
    Errors call the graph by its `origin`.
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
    edge_frame = frame_of(edge_rows, ENDS, origin=origin)
    edge_frame = edge_frame.with_columns(
        column.fill_null(pl.lit(1).cast(column.dtype))
        for column in edge_frame
        if column.name.lower() == "weight" and not column.dtype.is_nested()
    )
    return GraphFrames(frame_of(node_rows, ["id"], origin=origin), edge_frame, directed, is_text)


def is_list_of(item_type: type, value: Any) -> bool:
    """Return whether `value` is a list that holds only items of that type."""
    return isinstance(value, list) and all(isinstance(item, item_type) for item in value)


def with_distinct_names(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Build a frame in which a name that came before gets "_2", "_3" and so on."""
    return pl.DataFrame(_with_distinct_keys((column.name, column) for column in columns))


def _renamed(attributes: Record, reserved: Iterable[str]) -> dict[str, Any]:
    """Add "_attribute" to each name that is reserved for ids."""
    return {
        f"{name}_attribute" if name in reserved else str(name): value
        for name, value in attributes.items()
    }


def frame_of(
    records: list[Any], always: Iterable[str] = (), *, origin: object = "The input"
) -> pl.DataFrame:
    """Build a frame from records. The columns in `always` come first, even if no record has them.

    Nested records become dotted columns, and a column of mixed types becomes text.
    """
    flat = [_with_distinct_keys(_flattened(record, str(origin))) for record in records]
    names = dict.fromkeys([*always, *(name for record in flat for name in record)])
    check_dense((len(flat), len(names), _CELLS_OF_A_REFERENCE), str(origin))
    columns = {name: [record.get(name) for record in flat] for name in names}
    return pl.DataFrame({name: _series(name, cells) for name, cells in columns.items()})


def _with_distinct_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, value in pairs:
        key = name
        number = 1
        while key in record:
            number += 1
            key = f"{name}_{number}"
        record[key] = value
    return record


def _flattened(
    record: Record, origin: str, prefix: str = "", depth: int = 1
) -> Iterator[tuple[str, Any]]:
    check_nesting(depth, origin)
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, origin, f"{prefix}{name}.", depth + 1)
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
    import pyarrow as pa

    # Polars takes time that doubles with each level to build lists of lists, so Arrow does it.
    levels: list[tuple[Any, Any]] = []
    while any(type(value) is list for value in values):
        check_nesting(len(levels) + 1, f"The column {name!r}")
        lists = [value if value is None or type(value) is list else [value] for value in values]
        offsets = np.cumsum([0, *(len(row or ()) for row in lists)])
        levels.append((offsets, pa.array([row is None for row in lists])))
        values = [item for row in lists for item in row or ()]
    items = _series(name, values).to_arrow()
    for offsets, is_null in reversed(levels):
        items = pa.LargeListArray.from_arrays(offsets, items, mask=is_null)
    return pl.Series(name, items)


def has_plain_cells(array: Any) -> bool:
    """Return whether an array holds real numbers, truth values, times or text."""
    return array.dtype.kind in "biufMmSU"


def with_common_type(array: Any) -> Any:
    """Return an array for which `has_plain_cells` is true in a type that Polars and SciPy take."""
    kind = array.dtype.kind
    if kind == "f":
        return array.astype(np.float32 if array.itemsize <= 4 else np.float64, copy=False)
    if kind in "Mm" and array.dtype.str[1:] not in _POLARS_TIMES:
        return array.astype(f"{kind}8[us]")
    if kind == "S":
        return np.char.decode(array, "utf-8", "replace").astype(str)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def array_columns(name: str, array: Any) -> list[pl.Series]:
    """Return a vector as one column, or a matrix as the columns name[0], name[1] and so on."""
    array = with_common_type(array)
    if array.ndim == 1:
        return [pl.Series(name, array)]
    width = math.prod(array.shape[1:])
    check_columns(width, f"The array {name!r}")
    matrix = array.reshape(len(array), width)
    if width == 1:
        return array_columns(name, matrix[:, 0])
    return [pl.Series(f"{name}[{k}]", column) for k, column in enumerate(matrix.T)]
