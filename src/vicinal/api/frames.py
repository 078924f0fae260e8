"""Turns tables into data frames with typed columns, and those into PyG's values."""

import re
from typing import Any

import numpy as np
import polars as pl
import torch

from vicinal.data.cells import are_classes_with_units, count_leading_zeros, narrowed, try_numbers
from vicinal.data.table import Table


def stack_frames(frames: dict[str, pl.DataFrame], of_ids: list[str]) -> pl.DataFrame:
    """Stack the frames of all types. A column whose type differs gets its table's name in front."""
    dtypes: dict[str, set[pl.DataType]] = {}
    for frame in frames.values():
        for name, dtype in frame.schema.items():
            dtypes.setdefault(name, set()).add(dtype)
    mixed = [name for name in dtypes if len(dtypes[name]) > 1 and name not in of_ids]
    renamed = [
        frame.rename({name: f"{table}.{name}" for name in mixed}, strict=False)
        for table, frame in frames.items()
    ]
    return pl.concat(renamed, how="diagonal_relaxed")


def frame_of(leading: dict[str, pl.Series], table: Table, used: list[str | None]) -> pl.DataFrame:
    """Return the `leading` columns, followed by the table's columns other than those `used`."""
    columns = dict(leading)
    for name in table.without(used):
        new_name = f"{name}_attribute" if name in leading else name
        columns[new_name] = _with_inferred_type(table[name]) if table.is_text else table[name]
    return pl.DataFrame(columns)


def _with_inferred_type(cells: pl.Series) -> pl.Series:
    """Turn text into integers, booleans or floats, if every cell is one."""
    if cells.dtype != pl.String or count_leading_zeros(cells):
        return cells
    cells = narrowed(cells)
    if cells.dtype != pl.String:
        return cells
    lower_case = cells.str.to_lowercase()
    if lower_case.is_in(["true", "false"]).all():
        return lower_case == "true"
    if are_classes_with_units(cells):
        return cells
    numbers, is_unreadable = try_numbers(cells)
    if is_unreadable.any() or not cells.str.contains(r"\d").any():
        return cells
    return numbers


def pyg_values(frame: pl.DataFrame) -> dict[str, Any]:
    """Turn columns into tensors or lists, joining name[0], name[1] and so on into a matrix."""
    groups: dict[str, list[pl.Series]] = {}
    for column in frame:
        name = re.sub(r"\[\d+\]$", "", column.name)
        groups.setdefault(name, []).append(column)
    values: dict[str, Any] = {}
    for name, columns in groups.items():
        if not all(map(_fits_in_tensor, columns)):
            values |= {column.name: column.to_list() for column in columns}
            continue
        matrix = torch.from_numpy(np.column_stack([column.to_numpy() for column in columns]))
        is_vector = len(columns) == 1 and name not in ("x", "edge_attr")
        values[name] = matrix[:, 0] if is_vector else matrix
    return values


def _fits_in_tensor(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or (column.dtype == pl.Boolean and not column.has_nulls())
