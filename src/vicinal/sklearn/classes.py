"""Translates between y's own classes and the names that a model has for them."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.utils.multiclass import check_classification_targets

from vicinal.arrays import Array
from vicinal.data.labels import read_label
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.notes import Notes
from vicinal.sklearn.inputs import Output


class Classes(NamedTuple):
    """The classes of one column of y, in scikit-learn's order."""

    values: Array
    names: list[Any]

    @classmethod
    def of(cls, output: Output) -> "Classes":
        """A saved model should speak of y's own values, so they are the names if they can be."""
        if output.values.dtype.kind == "f":
            output.as_numbers()  # This refuses infinity.
        check_classification_targets(output.values)
        values = np.unique(output.values)
        if len(values) == 1:
            only = values.tolist()[0]
            raise InputError(f"y has only one class, {only!r}, so there is nothing to learn.")
        numbered = [f"class {number} ({value})" for number, value in enumerate(values)]
        return cls(values, _as_read(values) or numbered)

    def label(self, output: Output) -> pl.Series:
        """Return the column that a model is to learn."""
        numbers = np.searchsorted(self.values, output.values)
        return output.in_rows(pl.Series(self.names).gather(numbers))

    def predicted(self, rows: pl.DataFrame, suffix: str) -> Array:
        """Return each row's class. With several labels, `suffix` ends this one's column names."""
        names = rows[f"prediction{suffix}"]
        numbers = names.replace_strict(self.names, range(len(self.names)), return_dtype=pl.Int64)
        return self.values[numbers.to_numpy()]

    def probabilities(self, rows: pl.DataFrame, suffix: str) -> Array:
        """Return [rows, classes]. With times, a model may lack a class that came late."""
        found = np.zeros((len(rows), len(self.names)))
        for number, name in enumerate(self.names):
            column = rows.get_column(f"probability{suffix}_{name}", default=None)
            if column is not None:
                found[:, number] = column.to_numpy()
        return found / found.sum(axis=1, keepdims=True)


def _as_read(values: Array) -> list[Any] | None:
    """Return the classes as `fit` would read them, or None if it would merge or drop any."""
    # Each is listed twice, since a column in which nothing repeats is refused.
    cells = pl.DataFrame([pl.Series("y", values.tolist() * 2, strict=False)])
    try:
        label = read_label(Table(cells, "y"), "y", "class", Notes(quiet=True))
    except InputError:
        return None
    if label.classes is None or len(label.classes) != len(values):
        return None
    return [label.classes[int(number)] for number in label.values[: len(values)]]
