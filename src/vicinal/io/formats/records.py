"""A graph's nodes and edges as two frames, which is what every graph format is read into."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

Record = Mapping[Any, Any]
ENDS = ("source", "target")


class GraphFrames(NamedTuple):
    nodes: pl.DataFrame  # with a column "id"
    edges: pl.DataFrame  # with columns "source" and "target"
    directed: bool | None = None  # None if the source does not say
    is_text: bool = False


def graph_frames(
    nodes: Iterable[tuple[Any, Record]],
    edges: Iterable[tuple[Any, Any, Record, bool | None]],
    *,
    is_text: bool = False,
) -> GraphFrames:
    """From (id, attributes) and (source, target, attributes, whether directed).

    Among directed edges, an undirected one is listed both ways. A missing weight is 1.
    """
    edges = list(edges)
    directions = {directed for *_, directed in edges}
    if True in directions:
        edges += [(b, a, more, True) for a, b, more, one in edges if one is False and a != b]
    node_frame = frame_of([{"id": key} | _renamed(more, ["id"]) for key, more in nodes], ["id"])
    rows = [{"source": a, "target": b} | _renamed(more, ENDS) for a, b, more, _ in edges]
    edge_frame = frame_of(rows, ENDS)
    weights = [each for each in edge_frame if each.name.lower() == "weight"]
    edge_frame = edge_frame.with_columns(w.fill_null(pl.lit(1).cast(w.dtype)) for w in weights)
    directed = max(directions - {None}, default=None)  # type: ignore[type-var]
    return GraphFrames(node_frame, edge_frame, directed, is_text)


def _renamed(attributes: Record, taken: Iterable[str]) -> dict[str, Any]:
    return {f"{k}_attribute" if k in taken else str(k): value for k, value in attributes.items()}


def frame_of(records: list[Any], always: Iterable[str] = ()) -> pl.DataFrame:
    """Nested records become dotted columns, and a column of mixed kinds becomes text."""
    flat = [dict(_flattened(record)) for record in records]
    names = dict.fromkeys([*always, *(name for record in flat for name in record)])
    return pl.DataFrame([_series(name, [record.get(name) for record in flat]) for name in names])


def _flattened(record: Record, prefix: str = "") -> Iterable[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            value = value.tolist() if hasattr(value, "tolist") else value
            is_list = isinstance(value, tuple | set) and name not in ("id", *ENDS)
            yield f"{prefix}{name}", list(value) if is_list else value


def _series(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if list in kinds:
        lists = [v if v is None or isinstance(v, list) else [v] for v in values]
        items = _series(name, [item for each in lists for item in each or []])
        cells = iter(items.to_list())
        dtype = pl.List(items.dtype)
        return pl.Series(name, [v if v is None else [next(cells) for _ in v] for v in lists], dtype)
    if kinds == {int} and max(abs(v or 0) for v in values) < 2**63:
        return pl.Series(name, values, pl.Int64)
    if kinds in ({bool}, {float}):
        return pl.Series(name, values)
    if kinds == {int, float} and all(abs(v) < 2**53 for v in values if isinstance(v, int)):
        return pl.Series(name, values, pl.Float64, strict=False)
    return pl.Series(name, [None if v is None else str(v) for v in values], pl.String)


def array_columns(name: str, array: Any) -> list[pl.Series]:
    """A column, or one for each component: name[0], name[1] and so on."""
    array = array.astype(np.float32) if array.dtype == np.float16 else array
    if array.ndim == 1:
        return [pl.Series(name, array.astype(str) if array.dtype.kind == "S" else array)]
    matrix = array.reshape(len(array), int(np.prod(array.shape[1:])))
    if matrix.shape[1] == 1:
        return array_columns(name, matrix[:, 0])
    return [pl.Series(f"{name}[{k}]", column) for k, column in enumerate(matrix.T)]
