"""What cells mean: text and numbers, however they were typed."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.data.table import Table
from vicinal.errors import InputError

CODE = r"^[-+]?(0\d|\d{16})"  # digits that a number would not give back
BLANK_MARKERS = ["", "na", "n/a", "#n/a", "nan", "null", "<na>"]
# Among words these could be meant, so they are blanks only among numbers and dates.
_NO_VALUE = [*BLANK_MARKERS, "none", "nat", "missing", "?", "-", ".", "\\n"]
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_DECIMAL_COMMA = r"^[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_SPACED = r"^[-+]?[1-9]\d{0,2}([\s'’]\d{3})+([.,]\d+)?$"
_EITHER = r"^[-+]?[1-9]\d{0,2},\d{3}$"


def as_text(values: pl.Series) -> pl.Series:
    """Cells as stripped strings, with null for blanks. StoredArcs as a float, 7 is still "7"."""
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(
            f"Column {values.name!r} holds {values.dtype}, not plain values. --ignore it."
        )
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = values.cast(pl.String)
    return text.str.strip_chars().replace("", None) if values.dtype == pl.String else text


def narrowed(text: pl.Series) -> pl.Series:
    """Integers, if that is exactly how every cell is written."""
    if text[:1].cast(pl.Int64, strict=False).null_count() > text[:1].null_count():
        return text
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.cast(pl.String).eq_missing(text).all() else text


def filled(values: pl.Series) -> pl.Series:
    """Lower-case text, with null for every way of writing that there is no value."""
    text = as_text(values).str.to_lowercase()
    return text.set(text.is_in(_NO_VALUE).fill_null(False), None)


def is_numeric(values: pl.Series) -> bool:
    return values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Duration)


def has_leading_zeros(values: pl.Series) -> bool:
    """Such digits are codes, not amounts."""
    return values.dtype == pl.String and values.str.contains(r"^\s*0\d+\s*$").any()


def try_numbers(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Floats with null for blanks, and which cells are neither."""
    if values.dtype == pl.Duration:
        values = values.dt.total_milliseconds() / 1000
    if is_numeric(values):
        return values.cast(pl.Float64).fill_nan(None), pl.repeat(False, len(values), eager=True)
    numbers = as_text(values).cast(pl.Float64, strict=False)
    if numbers.null_count() == values.null_count():
        return try_numbers(numbers)
    text = filled(values).replace(_TRUTH).str.replace("−", "-")
    if (is_spaced := text.str.contains(_SPACED)).any():
        text = text.zip_with(~is_spaced, text.str.replace_all(r"[\s'’]", ""))
    if (text.str.contains(_DECIMAL_COMMA) & ~text.str.contains(_EITHER)).any():
        text = text.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".")
    elif (text.str.contains(_THOUSANDS) & ~text.str.contains(_EITHER)).any():
        text = text.zip_with(~text.str.contains(_THOUSANDS), text.str.replace_all(",", ""))
    numbers = text.str.strip_suffix("%").cast(pl.Float64, strict=False)
    return numbers, numbers.is_null() & text.is_not_null()


def is_mostly_numbers(values: pl.Series) -> bool:
    """Whether a cell that is not a number is more likely a slip than a category."""
    numbers, junk = try_numbers(values)
    words = filled(values.filter(junk))
    words = words.filter(~words.str.contains(_EITHER))
    return words.is_empty() or (numbers.n_unique() > 10 and len(words) <= 0.1 * numbers.count())


def as_numbers(table: Table, column: str, remedy: str) -> NDArray[np.float64]:
    """A column's numbers, with NaN for blanks."""
    numbers, junk = try_numbers(table[column])
    if junk.any():
        either = junk & filled(table[column]).str.contains(_EITHER)
        table.refuse(column, either, "could be a decimal or thousands. Write it without the comma.")
        table.refuse(column, junk, f"is not a number. {remedy}")
    table.refuse(column, numbers.is_infinite(), f"is not a finite number. {remedy}")
    return numbers.to_numpy()
