"""Reads X and y from the containers that scikit-learn's users hold them in."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from vicinal.arrays import Array
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.io.formats.objects import is_from
from vicinal.io.frames import column_frame


class Output(NamedTuple):
    """One column of y."""

    name: str | None
    values: Array  # These are the cells that are not blank, in y's own type.
    is_known: Array  # This has an entry for every row.

    def in_rows(self, cells: pl.Series) -> pl.Series:
        """Spread a cell for each of the `values` over every row, under the output's name."""
        places = pl.Series(self.is_known.cumsum() - 1).set(pl.Series(~self.is_known), None)
        return cells.gather(places).alias(self.name or "")

    def as_numbers(self) -> pl.Series:
        try:
            numbers = self.values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"y must hold numbers: {error}.") from error
        if not np.isfinite(numbers).all():
            raise InputError("y holds infinity or NaN, which cannot be learnt.")
        return self.in_rows(pl.Series(numbers))


def read_x(X: Any, contents: str) -> pl.Series:
    """Return the one column of X. For messages, `contents` says what it should hold."""
    cells = X if hasattr(X, "shape") else np.asarray(X, object)
    shape = tuple(cells.shape)
    if not shape or shape[1:] not in ((), (1,)) or sparse.issparse(X):
        found = f"{type(X).__name__} of shape {shape}"
        raise InputError(f"X must be a list or one column of {contents}, not a {found}.")
    if shape[0] == 0:
        raise InputError("X has no rows.")
    column = cells if len(shape) == 1 else _columns(cells)[0]
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return pl.Series("X", column)  # A float's width says whether an id may have lost digits.
    frame = column_frame(column, "X")
    if frame.columns != ["X"] or frame["X"].dtype.is_nested() or frame["X"].dtype == pl.Binary:
        raise InputError(f"X must hold {contents}, not lists, bytes or other objects.")
    return frame["X"]


def read_y(y: Any, rows: int) -> list[Output]:
    """Return the columns of y. A cell may be blank only if there are several columns."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        y = y.toarray()
    is_typed = hasattr(y, "shape") or hasattr(y, "__array__")
    if not hasattr(y, "shape"):
        y = np.asarray(y, None if is_typed else object)
    if len(y.shape) not in (1, 2) or y.shape[0] != rows or 0 in y.shape:
        raise InputError(f"X has {rows:,} rows, but y has the shape {tuple(y.shape)}.")
    columns = [y] if len(y.shape) == 1 else _columns(y)
    outputs = [_output(column, is_typed) for column in columns]
    for number, output in enumerate(outputs):
        if len(outputs) == 1 and not output.is_known.all():
            row = output.is_known.argmin()
            raise InputError(f"y is NaN or None in row {row}, from 0. Leave such rows out.")
        if not output.is_known.any():
            raise InputError(f"Column {number} of y is blank, so there is nothing to learn.")
    return outputs


def label_frame(labels: list[pl.Series], taken: list[str], prefix: str = "") -> pl.DataFrame:
    """Name the labels after y's columns, so that none can be mistaken for a `taken` column."""
    columns: list[pl.Series] = []
    for number, label in enumerate(labels):
        others = Table(pl.DataFrame(schema=[*taken, *(each.name for each in columns)]), "")
        name = prefix + (label.name or (f"y{number}" if len(labels) > 1 else "y"))
        while others.find(name):
            name = f"y_{name}"
        columns.append(label.alias(name))
    return pl.DataFrame(columns)


def _columns(table: Any) -> list[Any]:
    """Split a frame or an array of two dimensions. A frame's columns keep their own types."""
    if isinstance(table, pl.DataFrame):
        return table.get_columns()
    if is_from("pandas", table):
        return [table.iloc[:, k] for k in range(table.shape[1])]
    return list(np.asarray(table).T)


def _output(column: Any, is_typed: bool) -> Output:
    is_known = ~_is_blank(column)
    # Blanks go first, since they would turn a column of integers into floats.
    if isinstance(column, pl.Series):
        values = column.filter(is_known).to_numpy()
    elif is_from("pandas", column) and not is_known.all():
        values = np.asarray(column[is_known])
    else:
        values = np.asarray(column)[is_known]
    if values.dtype == object:
        is_text = [isinstance(value, str) for value in values]
        if any(is_text) and not all(is_text):
            raise InputError("y mixes text with other values. Give it one type.")
        if not all(map(np.isscalar, values)):
            raise InputError("Unknown label type: y must hold numbers, booleans or text.")
        if not (is_typed and any(is_text)):
            values = np.array(values.tolist())
    name = getattr(column, "name", None)
    return Output(name if isinstance(name, str) and name else None, values, is_known)


def _is_blank(column: Any) -> Array:
    if is_from("pandas", column):
        return np.asarray(column.isna())
    cells = np.asarray(column)
    if cells.dtype == object:
        return np.array([cell is None or cell != cell for cell in cells], bool)
    return cells != cells
