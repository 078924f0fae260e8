"""These functions read the frames, columns and arrays that a Python program holds in memory."""

import datetime
import enum
import numbers
import uuid
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl
import torch

from vicinal.data.table import repeated_names
from vicinal.errors import InputError, quoted
from vicinal.io.formats.arrays import from_matrix
from vicinal.io.formats.headers import default_names
from vicinal.io.formats.objects import from_object, is_from, is_graph_object
from vicinal.io.formats.records import GraphFrames, array_columns, frame_of
from vicinal.notes import Notes

_SCALARS = str, bytes, numbers.Number, np.generic, datetime.date, datetime.time, datetime.timedelta
_WRITTEN_AS_TEXT = uuid.UUID, PurePath, enum.Enum, complex
_CONTAINERS = list, tuple, dict, np.ndarray
# This stands in for an object of any other type. It is not text, so it is never a feature.
_OPAQUE = b"\xff"
_MOST_EDGE_COLUMNS = 3


def from_memory(source: Any, role: str, notes: Notes) -> pl.DataFrame | GraphFrames:
    """Read a source that is not a path. `role` says what it is for, such as "nodes"."""
    if is_graph_object(source):
        return from_object(source, notes)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _without_objects(source.lazy().collect())
    if is_from("pandas", source) and source.ndim == 2:
        return _from_pandas(source, role)
    if is_from("pandas", source) and hasattr(source, "index") and role == "nodes":
        return _from_pandas(source.to_frame(source.name or "value").reset_index(), role)
    if isinstance(source, list | tuple) and source and isinstance(source[0], tuple):
        return frame_of([dict(zip(default_names(len(row)), row, strict=True)) for row in source])
    if is_column(source) and role != "edges":
        name = str(getattr(source, "name", None) or ("label" if role == "labels" else "value"))
        return _with_row_ids(column_frame(source, name), role)
    if isinstance(source, np.ndarray | torch.Tensor):
        return _from_array(_as_array(source), role, notes)
    if is_from("pyarrow", source) and hasattr(source, "column_names"):
        return pl.DataFrame(source)
    raise InputError(
        f"`{role}` must be a path, a Polars or pandas frame, an array, or a NetworkX, SciPy or PyG "
        f"graph, not {type(source).__name__}."
    )


def is_column(source: Any) -> bool:
    """Say whether this is a list, a Series or a plain array of one dimension."""
    has_fields = getattr(getattr(source, "dtype", None), "names", None)
    is_vector = getattr(source, "ndim", None) == 1 and not has_fields
    return isinstance(source, list | tuple | pl.Series) or is_vector


def column_frame(source: Any, name: str) -> pl.DataFrame:
    """Turn anything for which `is_column` is true into a frame."""
    if isinstance(source, pl.Series):
        return _without_objects(source.alias(name).to_frame())
    if is_from("pandas", source):
        import pandas as pd

        return pl.DataFrame(_from_pandas_column(name, pd.Series(source)))
    values = source if isinstance(source, list | tuple) else source.tolist()
    return pl.DataFrame(_from_values(name, list(values)))


def _as_array(array: Any) -> Any:
    if not isinstance(array, torch.Tensor):
        return np.asarray(array)
    return (array.float() if array.dtype == torch.bfloat16 else array).to_dense().numpy(force=True)


def _from_array(array: Any, role: str, notes: Notes) -> pl.DataFrame | GraphFrames:
    if array.dtype.names:
        columns = (_from_values(name, array[name].tolist()) for name in array.dtype.names)
        return pl.DataFrame([column for group in columns for column in group])
    if array.ndim != 2:
        raise InputError(f"`{role}` is an array of shape {list(array.shape)}, which is no table.")
    if role in ("edges", "pairs") and array.shape == (2, 2) and array[0, 1] != array[1, 0]:
        notes.warn(f"`{role}` is a 2 × 2 array, which is read with one pair of nodes in each row.")
    if role == "pairs" and len(array) == 2 < array.shape[1] and array.dtype.kind in "iu":
        array = array.T  # It is an edge_index.
    if role != "edges":
        name = "label" if role == "labels" else "x"
        columns_of_matrix = array_columns(name, array) if array.dtype != object else _columns(array)
        return _with_row_ids(pl.DataFrame(columns_of_matrix), role)
    rows, width = array.shape
    if rows == width == _MOST_EDGE_COLUMNS:
        raise InputError("A 3 × 3 array could be three edges or an adjacency. Give it as a frame.")
    if rows == width > _MOST_EDGE_COLUMNS and array.dtype.kind in "biuf":
        return from_matrix(array, first_id=0)
    is_edge_index = rows == 2 < width
    return pl.DataFrame(_columns(array.T if is_edge_index else array))


def _columns(matrix: Any) -> list[pl.Series]:
    named = zip(default_names(matrix.shape[1]), matrix.T, strict=True)
    if matrix.dtype.kind in "biuf":
        return [pl.Series(name, column) for name, column in named]
    return [each for name, column in named for each in _from_values(name, column.tolist())]


def _with_row_ids(frame: pl.DataFrame, role: str) -> pl.DataFrame:
    """In an array of nodes, row k is node k. A single column named id lists the nodes itself."""
    if role != "nodes" or "id" in frame.columns:
        return frame
    return frame.insert_column(0, pl.Series("id", np.arange(len(frame))))


def _from_pandas(frame: Any, role: str) -> pl.DataFrame:
    named = [(str(name), frame.iloc[:, k]) for k, name in enumerate(frame.columns)]
    named = _index_columns(frame.index, {name for name, _ in named}) + named
    repeated = repeated_names(name for name, _ in named)
    if repeated:
        raise InputError(f"The {role} frame has several columns named {quoted(repeated)}.")
    return pl.DataFrame(
        [each for name, cells in named for each in _from_pandas_column(name, cells)]
    )


def _index_columns(index: Any, taken: set[str]) -> list[tuple[str, Any]]:
    """List the levels of an index that may hold ids: all but a single, unnamed one of numbers."""
    if index.nlevels == 1 and index.name is None and index.dtype.kind != "O":
        return []
    columns = []
    for level, name in enumerate(index.names):
        if name is None:
            name = "index" if index.nlevels == 1 and "index" not in taken else f"level_{level}"
        if str(name) not in taken:
            columns.append((str(name), index.get_level_values(level).to_series()))
    return columns


def _from_pandas_column(name: str, cells: Any) -> list[pl.Series]:
    import pandas as pd
    import pyarrow as pa

    dtype = cells.dtype
    if isinstance(dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    elif isinstance(dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    is_category = isinstance(dtype, pd.CategoricalDtype)
    held = pd.api.types.infer_dtype(dtype.categories if is_category else cells)
    is_opaque = held == "mixed" and any(
        _plain(value) is _OPAQUE for value in cells.dropna().iloc[:1]
    )
    if held not in ("interval", "period", "complex") and not is_opaque:
        # These errors mean that Arrow has no type that holds all the values.
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            return [pl.Series(name, cells)]
    is_blank = cells.isna().to_numpy()
    values = [None if blank else value for value, blank in zip(cells, is_blank, strict=True)]
    return _from_values(name, values)


def _without_objects(frame: pl.DataFrame) -> pl.DataFrame:
    if pl.Object not in frame.dtypes:
        return frame
    groups = (
        _from_values(cells.name, cells.to_list()) if cells.dtype == pl.Object else [cells]
        for cells in frame
    )
    return pl.DataFrame([column for group in groups for column in group])


def _from_values(name: str, values: list[Any]) -> list[pl.Series]:
    """Build columns from Python objects. Records give a column for each of their keys."""
    plain = list(map(_plain, values))
    if any(value is _OPAQUE for value in plain):
        return [pl.Series(name, [None if value is None else _OPAQUE for value in plain], pl.Binary)]
    has_records = any(isinstance(value, dict) for value in plain)
    records = [{} if value is None else {name: value} for value in plain]
    return frame_of(records, [] if has_records else [name]).get_columns()


def _plain(value: Any) -> Any:
    """Return a value that `frame_of` takes. An unknown object is not touched."""
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return None
    if isinstance(value, _WRITTEN_AS_TEXT):
        return str(value)
    if isinstance(value, torch.Tensor):
        return _as_array(value)
    if isinstance(value, list):
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, _SCALARS + _CONTAINERS):
        return value
    if is_from("pandas", value) and not hasattr(value, "ndim"):  # It is an interval or a period.
        return str(value)
    if is_from("rdkit", value) and hasattr(value, "GetNumAtoms"):
        from vicinal.io.collections.molecules import to_smiles

        return to_smiles(value)
    return _OPAQUE
