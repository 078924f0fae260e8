"""Refuses a column of the nodes that is y itself, since it also holds the held-out labels.

`fit` only warns of a column that gives the label away, which may be a fair feature. In a search
that warning is easily missed, and every score would be wrong.
"""

from collections.abc import Collection

import numpy as np
import polars as pl
from scipy.special import gammaln

from vicinal.arrays import Array
from vicinal.data.cells import as_text, is_numeric
from vicinal.data.table import Table
from vicinal.errors import InputError, quoted

_SAMPLED_ROWS = 2000
_FEWEST_NUMBERS = 5
_LEAST_CORRELATION = 1 - 1e-9
_FALSE_ALARMS = 1e-3  # At most this share of tables has a column that matches the classes by luck.


def refuse_copies(table: Table, features: Collection[str], rows: Array, y: pl.Series) -> None:
    """Raise an error if one of the `features` is y, which has a cell for each of these `rows`."""
    if (namesake := table.find(y.name)) in features:
        raise InputError(
            f"y is named after the column {namesake!r} of the nodes, which would give away the "
            f"held-out labels. Give ignore={[namesake]!r}, or if y is something else, rename it."
        )
    known = np.flatnonzero(y.is_not_null().to_numpy())
    sample = np.random.default_rng(0).permutation(known)[:_SAMPLED_ROWS]
    cells = table.frame[rows[sample]]
    truth = y.gather(sample)
    copies = [name for name in features if _is_copy(cells[name], truth, len(features))]
    if copies:
        raise InputError(
            f"y is reproduced by {quoted(copies)} of the nodes, which would give away the "
            f"held-out labels. Give ignore={copies!r}."
        )


def _is_copy(cells: pl.Series, y: pl.Series, columns: int) -> bool:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return False
    text = as_text(cells)
    is_filled = text.is_not_null()
    text = text.filter(is_filled)
    y = y.filter(is_filled)
    distinct = text.n_unique()
    if distinct < 2:
        return False
    if y.dtype == pl.String and (text == y).all():
        return True
    if distinct == y.n_unique() and _renames_classes(text, y, columns):
        return True
    return distinct >= _FEWEST_NUMBERS and is_numeric(y) and _rescales_numbers(text, y)


def _renames_classes(text: pl.Series, y: pl.Series, columns: int) -> bool:
    """Say whether the values match one to one, in too many rows for that to be luck."""
    pairs = pl.DataFrame({"cell": text, "y": y})
    if pairs.n_unique() != y.n_unique():
        return False
    sizes = pairs.group_by("y").len()["len"].to_numpy().astype(float)
    # Of all the ways to deal the rows into groups of these sizes, only one matches.
    equally_large = np.unique_counts(sizes).counts
    log_ways = gammaln(len(y) + 1) - gammaln(sizes + 1).sum() - gammaln(equally_large + 1).sum()
    return bool(log_ways > np.log(columns / _FALSE_ALARMS))


def _rescales_numbers(text: pl.Series, y: pl.Series) -> bool:
    """Say whether the cells that are numbers are y in other units."""
    numbers = text.cast(pl.Float64, strict=False).to_numpy()
    is_number = np.isfinite(numbers)
    pairs = np.stack([numbers, y.cast(pl.Float64).to_numpy()])[:, is_number]
    if min(len(np.unique(each)) for each in pairs) < _FEWEST_NUMBERS:
        return False
    return bool(abs(np.corrcoef(pairs)[0, 1]) > _LEAST_CORRELATION)
