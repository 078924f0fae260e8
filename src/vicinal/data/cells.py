"""These functions read cells as text or numbers, in the many ways that people write them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vicinal.data.table import Table
from vicinal.errors import InputError

CODE = r"^[-+]?(0\d|\d{16})"  # Parsing such digits as a number would lose some of them.
BLANK_MARKERS = ["", "na", "n/a", "#n/a", "nan", "null", "<na>"]
# The added markers could be real categories, so they are blanks only among numbers and dates.
_NO_VALUE = [*BLANK_MARKERS, "none", "nat", "missing", "?", "-", ".", "\\n"]
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_DECIMAL_COMMA = r"^[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_SPACED = r"^[-+]?[1-9]\d{0,2}([\s'’]\d{3})+([.,]\d+)?$"
_AMBIGUOUS_COMMA = r"^[-+]?[1-9]\d{0,2},\d{3}$"  # For example, 1,200 could be 1.2 or 1200.
_AMBIGUOUS_POINT = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_CURRENCY = r"[a-z]{0,2}\p{Sc}|usd|eur|gbp|jpy|chf|cad|aud|inr|cny|sek|nok|dkk|rs\.?"
_AMOUNT = (
    rf"^(?<sign>[-+(])?\s*(?<currency>{_CURRENCY})?\s*"
    r"(?<number>[-+]?\.?\d(?:[\d.,\s'’]*\d)?(?:e[-+]?\d+)?)\s*"
    r"(?<unit>[\p{L}\p{Sc}°][\p{L}/²³°.]{0,11}(?:[23]\b)?)?(?<close>\))?$"
)
_MAGNITUDES = ["k", "m", "b", "bn"]  # Beside a bare 900, 5k is not 5.
_SAMPLED_CELLS = 100
_MIN_ROWS_TO_JUDGE = 20
_MOST_NAMED_AMOUNTS = 20
_MIN_CODE_WIDTH = 4


def are_few(odd_cells: int, cells: int) -> bool:
    """Return whether so few cells are odd that they must not decide a column's kind."""
    return cells >= _MIN_ROWS_TO_JUDGE and 0 < odd_cells <= max(2, 0.02 * cells)


def as_text(values: pl.Series) -> pl.Series:
    """Return cells as stripped strings, with null for blanks. The float 7.0 becomes "7"."""
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
        raise InputError(
            f"Column {values.name!r} holds lists or objects, not numbers or text. "
            "Leave it out with --ignore."
        )
    if values.dtype == pl.Duration:
        values = values.dt.total_milliseconds() / 1000
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = values.cast(pl.String)
    return text.str.strip_chars().replace("", None) if values.dtype == pl.String else text


def as_categories(values: pl.Series) -> pl.Series:
    """Spell each cell in the way that categories are matched. A blank is the empty string."""
    text = pl.lit(values).cast(pl.String)
    if not (values.dtype.is_integer() or values.dtype == pl.Boolean):
        text = pl.lit(as_text(values)).str.normalize("NFC").str.to_lowercase()
        text = text.str.replace(r"^(-?\d+)\.0$", "$1")
    return pl.select(text.fill_null("")).to_series()


def narrowed(text: pl.Series) -> pl.Series:
    """Return the cells as integers if that changes no cell's spelling, and otherwise as text."""
    first = text[:1]  # One cell is enough to rule out most columns.
    if first.cast(pl.Int64, strict=False).null_count() > first.null_count():
        return text
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.cast(pl.String).eq_missing(text).all() else text


def filled(values: pl.Series) -> pl.Series:
    """Return lower-case text, with null for every way of writing that there is no value."""
    text = as_text(values).str.to_lowercase()
    return text.set(text.is_in(_NO_VALUE).fill_null(False), None)


def is_numeric(values: pl.Series) -> bool:
    """Return whether the column's type converts to numbers without any parsing."""
    return values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Duration)


def count_leading_zeros(text: pl.Series) -> int:
    """Count the cells such as 007, whose spelling a number would lose."""
    return int(text.str.contains(r"^\s*0\d+\s*$").sum())


def holds_codes(values: pl.Series) -> bool:
    """Return whether cells such as 007 show that a column's digits are codes and not amounts."""
    if values.dtype != pl.String:
        return False
    with_zeros = count_leading_zeros(values)
    if not are_few(with_zeros, values.count()):
        return with_zeros > 0
    widths = filled(values).drop_nulls().str.len_chars().unique()
    return len(widths) == 1 and widths[0] >= _MIN_CODE_WIDTH


def try_numbers(values: pl.Series, usual_mark: str | None = None) -> tuple[pl.Series, pl.Series]:
    """Return the cells as floats, and a mask of those that are neither numbers nor blank.

    `usual_mark` is the decimal mark to assume if the cells do not show theirs.
    """
    if values.dtype == pl.Duration:
        values = values.dt.total_milliseconds() / 1000
    if is_numeric(values):
        return values.cast(pl.Float64).fill_nan(None), pl.repeat(False, len(values), eager=True)
    numbers = as_text(values).cast(pl.Float64, strict=False)
    if numbers.null_count() == values.null_count() and usual_mark != ",":
        return try_numbers(numbers)
    text = _bare_numbers(values)
    mark = _shown_mark(text) or usual_mark or _mark_of_amounts(values, text)
    if mark == ",":
        text = text.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".")
    elif mark == ".":
        text = text.zip_with(~text.str.contains(_THOUSANDS), text.str.replace_all(",", ""))
    numbers = text.cast(pl.Float64, strict=False)
    return numbers, numbers.is_null() & text.is_not_null()


def has_decimal_commas(values: pl.Series) -> bool:
    has_commas = values.dtype == pl.String and values.str.contains(",", literal=True).any()
    return has_commas and _shown_mark(_bare_numbers(values)) == ","


def _bare_numbers(values: pl.Series) -> pl.Series:
    """Remove units, percent signs, and the spaces between groups of digits."""
    text = _without_unit(_plain_text(values)).str.strip_suffix("%").str.strip_chars_end()
    is_spaced = text.str.contains(_SPACED)
    return (
        text.zip_with(~is_spaced, text.str.replace_all(r"[\s'’]", "")) if is_spaced.any() else text
    )


def _shown_mark(text: pl.Series) -> str | None:
    """Return the decimal mark that cells such as 1,5 or 1,234.5 show."""
    unambiguous = text.filter(~text.str.contains(_AMBIGUOUS_COMMA))
    if unambiguous.str.contains(_DECIMAL_COMMA).any():
        return ","
    is_fraction = text.str.contains(r"^[-+]?\d*\.\d+$") & ~text.str.contains(_AMBIGUOUS_POINT)
    return "." if unambiguous.str.contains(_THOUSANDS).any() or is_fraction.any() else None


def _mark_of_amounts(values: pl.Series, text: pl.Series) -> str | None:
    """Beside a unit, as in $172,000 or 1,250 kg, a comma that could be either groups thousands."""
    return "." if text.str.contains(_AMBIGUOUS_COMMA).any() and units_in(values) else None


def _plain_text(values: pl.Series) -> pl.Series:
    """Give digits and signs their usual forms. Some ledgers put the minus sign last."""
    text = filled(values).replace(_TRUTH)
    if text.str.contains(r"[０-９]").any():
        text = text.str.normalize("NFKC")
    text = text.str.replace("−", "-")
    return text.str.replace(r"^(\d[\d.,]*)-$", "-$1")


def units_in(values: pl.Series) -> list[str]:
    """List the units or currencies of a column of amounts, such as 12 kg, commonest first."""
    if values.dtype != pl.String or values.cast(pl.Float64, strict=False).count() == values.count():
        return []
    amounts = _amounts(_plain_text(values))
    if amounts is None:
        return []
    counts = amounts["unit"].drop_nulls().value_counts(name="cells")
    return counts.sort("cells", "unit", descending=[True, False])["unit"].to_list()


def are_classes_with_units(values: pl.Series) -> bool:
    """Return whether there are a few values such as "5 stars", which should keep their names."""
    return values.n_unique() <= _MOST_NAMED_AMOUNTS and bool(units_in(values))


def _amounts(text: pl.Series) -> pl.DataFrame | None:
    """Split cells into a `number` and a `unit`. Return None unless most of them are amounts."""
    sample = text.drop_nulls()[:_SAMPLED_CELLS]
    if sample.str.contains(_AMOUNT).sum() <= len(sample) / 2:
        return None
    parts = text.str.extract_groups(_AMOUNT).struct.unnest()
    # Accountants put a negative amount in brackets.
    is_bracketed = pl.col("sign").eq_missing("(")
    is_negative = is_bracketed | pl.col("sign").eq_missing("-")
    number = pl.when(is_negative).then("-" + pl.col("number")).otherwise("number")
    singular = pl.col("unit").str.strip_suffix(".").str.replace(r"^(.{2,})s$", "$1")
    amounts = parts.select(
        number=pl.when(is_bracketed == pl.col("close").is_not_null()).then(number),
        unit=pl.concat_str("currency", singular, ignore_nulls=True).replace("", None),
    )
    # A letter after a few numbers is more likely a typing error than a unit.
    units = amounts["unit"].drop_nulls()
    is_usual = len(units) > text.count() / 2 or units.str.contains(r"^\p{Sc}$").all()
    # Labels such as (1), 4G and 12A are codes.
    are_all_bracketed = sample.str.starts_with("(").all() and units.is_empty()
    has_one_letter = sample.str.contains(r"^\d+\p{L}$").all()
    are_codes = are_all_bracketed or (
        has_one_letter and (sample.n_unique() <= 10 or units.n_unique() > 2)
    )
    return amounts if is_usual and not are_codes else None


def _without_unit(text: pl.Series) -> pl.Series:
    """Rewrite amounts such as $5 or 12 kg as numbers, if they all have the same unit."""
    amounts = _amounts(text)
    if amounts is None:
        return text
    units = amounts["unit"].drop_nulls()
    has_bare_numbers = len(units) < amounts["number"].count()
    if units.n_unique() > 1 or (has_bare_numbers and units[:1].is_in(_MAGNITUDES).any()):
        return text
    return amounts["number"].fill_null(text).alias(text.name)


def is_mostly_numbers(values: pl.Series) -> bool:
    """Return whether any cells that are not numbers are more likely typos than categories."""
    numbers, is_unreadable = try_numbers(values)
    words = filled(values.filter(is_unreadable))
    words = words.filter(~words.str.contains(_AMBIGUOUS_COMMA))
    return words.is_empty() or (numbers.n_unique() > 10 and len(words) <= 0.1 * numbers.count())


def as_numbers(
    table: Table, column: str, remedy: str, usual_mark: str | None = None
) -> NDArray[np.float64]:
    """Return a column's numbers, with NaN for blanks. Refuse other cells, suggesting `remedy`."""
    numbers, is_unreadable = try_numbers(table[column], usual_mark)
    if is_unreadable.any():
        is_ambiguous = is_unreadable & filled(table[column]).str.contains(_AMBIGUOUS_COMMA)
        problem = "could be a decimal or thousands. Write it without the comma."
        table.refuse(column, is_ambiguous, problem)
        table.refuse(column, is_unreadable, f"is not a number. {remedy}")
    table.refuse(column, numbers.is_infinite(), f"is not a finite number. {remedy}")
    return numbers.to_numpy()
