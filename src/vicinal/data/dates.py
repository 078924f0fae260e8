"""These functions read dates, written in digits or with English month names.

The dates in a column decide between them whether the day, the month or the year comes first.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from vicinal.data.cells import filled
from vicinal.data.table import Table
from vicinal.store.records import DateOrder

_FORMATS: dict[DateOrder, str] = {
    "ymd": "%Y-%m-%d",
    "dmy": "%d-%m-%Y",
    "mdy": "%m-%d-%Y",
    "short ymd": "%Y-%m-%d",
}
_ISO_FORMS = "%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ"
_FIRST_CELLS = 100
_USUAL_FIRST_YEAR = 1950
_NEAR_YEARS = 10
# While a date is being read, an apostrophe stands for the century of a two-digit year.
_DATE_SHAPE = r"^((\d{4}|'\d\d)[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([t ]\d.*)?$"
_DATE_AND_TIME = (
    r"^(?<date>[^t ]+)[t ]?"
    r"(?:(?<hour>\d\d?):(?<minute>\d\d))?(?::(?<second>\d\d))?(?:\.(?<fraction>\d+))?"
    r" ?(?<am_pm>[ap]m)?"
    r"(?:z|utc|(?<zone_sign>[-+])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?$"
)
_MONTHS = "january february march april may june july august september october november december"
_HAS_MONTH_NAME = r"^(\d\d?\w*\.?[ -])?[a-z]{3,9}\.?[ -]\d"
_DAY = r"(?<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r",?[ -](?<year>\d{4}|\d\d)\b,?"


class DateFormat(NamedTuple):
    order: DateOrder = "ymd"
    first_year: int = _USUAL_FIRST_YEAR  # A two-digit year is this one, or in the next 99.


def date_format(table: Table, column: str) -> DateFormat | None:
    """Return how a column writes its dates, or None if it does not hold dates."""
    values = table[column]
    if values.dtype in (pl.Date, pl.Datetime):
        return DateFormat()
    if values.dtype != pl.String:
        return None
    text = _with_months_as_digits(values).drop_nulls()
    if text.is_empty() or text.str.contains(_DATE_SHAPE).sum() < 0.9 * len(text):
        return None
    if _start_with_short_years(text):
        return DateFormat("short ymd", _first_year(text, "short ymd"))

    year_first = _parse(text, DateFormat())
    orders: list[DateOrder] = ["ymd", "dmy", "mdy"]
    readable = {
        order: year_first.fill_null(_parse(text, DateFormat(order))).count() for order in orders
    }
    best = max(readable, key=lambda order: readable[order])
    if best == "dmy" and readable["dmy"] == readable["mdy"]:
        is_ambiguous = _parse(values, DateFormat("dmy")) != _parse(values, DateFormat("mdy"))
        problem = "could be day or month first. Write dates as 2024-12-31, or give --categorical."
        table.refuse(column, is_ambiguous, problem)
    return DateFormat(best, _first_year(text, best)) if readable[best] >= len(text) / 2 else None


def as_moments(table: Table, column: str, written: DateFormat) -> pl.Series:
    """Return a column as datetimes, to the microsecond.

    A date that starts with a four-digit year is read whatever the order is.
    """
    values = table[column]
    if values.dtype in (pl.Date, pl.Datetime):
        return values.cast(pl.Datetime("us"))
    if (in_iso_form := _parse_iso(values)) is not None:
        return in_iso_form
    moments = _parse(values, written._replace(order="ymd")).fill_null(_parse(values, written))
    is_unreadable = moments.is_null() & filled(values).is_not_null()
    problem = "is not a date. Correct it or leave it blank, or fit with --ignore on the column."
    table.refuse(column, is_unreadable, problem)
    return moments


def describe_centuries(table: Table, column: str, written: DateFormat) -> str | None:
    """Say how a column's two-digit years are read, if its first cells have any."""
    values = table[column][:100]
    if values.dtype != pl.String or not len(_short_years(values, written.order)):
        return None
    years = f"{written.first_year} to {written.first_year + 99}"
    place = "first" if written.order == "short ymd" else "last"
    return f"{table.name}: {column!r} has two-digit years, read as {years}, and as coming {place}."


def _parse_iso(values: pl.Series) -> pl.Series | None:
    """Read a column that is in one ISO form throughout, which is twenty times as quick."""
    if values.dtype != pl.String or not values.str.contains(r"^\d{4}-").all():
        return None
    for form in _ISO_FORMS:
        if not values[:_FIRST_CELLS].drop_nulls().str.to_datetime(form, strict=False).has_nulls():
            moments = values.str.to_datetime(form, strict=False, time_unit="us")
            if moments.null_count() == values.null_count():
                return moments
    return None


def _start_with_short_years(text: pl.Series) -> bool:
    """Tell 24-01-15 from 15-01-24: days take nearly all values from 1 to 31, and years take few."""
    fields = text.str.extract_groups(
        r"^(?<first>\d\d)[-/.]\d\d[-/.](?<last>\d\d)\b"
    ).struct.unnest()
    if fields["first"].has_nulls() or _parse(text, DateFormat("short ymd")).has_nulls():
        return False
    if (fields["first"].cast(int) > 31).any():
        return True
    is_first_of_month = (fields["first"] == "01").all()
    return (
        not is_first_of_month and 2 * fields["first"].n_unique() <= fields["last"].n_unique() > 20
    )


def _first_year(text: pl.Series, order: DateOrder) -> int:
    """Start the century of two-digit years in 1950, unless that would cut through them."""
    years = np.unique(_short_years(text, order))
    cut = _USUAL_FIRST_YEAR % 100
    near = years[np.abs(years - cut) < _NEAR_YEARS]
    if not (near.min(initial=cut) < cut <= near.max(initial=0)):
        return _USUAL_FIRST_YEAR
    gaps = np.diff(years, append=years[0] + 100)
    middle_of_largest_gap = int(years[gaps.argmax()] + (gaps.max() + 1) // 2)
    return _USUAL_FIRST_YEAR - (cut - middle_of_largest_gap) % 100


def _short_years(values: pl.Series, order: DateOrder) -> np.ndarray:
    dates = _fields(values).select(_with_century_marked(order)).to_series()
    return dates.str.extract(r"'(\d\d)").drop_nulls().cast(int).to_numpy()


def _with_months_as_digits(values: pl.Series) -> pl.Series:
    """Rewrite dates such as "5 Jan 21" as "'21-1-5"."""
    text = filled(values)
    if not text.str.contains(_HAS_MONTH_NAME).any():
        return text
    for number, name in enumerate(_MONTHS.split(), 1):
        month = rf"(?:{name}|{name[:4]}|{name[:3]})\.?"
        day_first = rf"^{_DAY}\.?[ -]{month}{_YEAR}"
        month_first = rf"^{month}[ -]{_DAY}{_YEAR}"
        for pattern in (day_first, month_first):
            # The "<" marks a rewritten date, in which two leading digits are the year.
            text = text.str.replace(pattern, f"<${{year}}-{number}-${{day}}")
    return text.str.replace(r"^<(\d\d-)", "'$1").str.strip_prefix("<")


def _fields(values: pl.Series) -> pl.DataFrame:
    return _with_months_as_digits(values).str.extract_groups(_DATE_AND_TIME).struct.unnest()


def _with_century_marked(order: DateOrder) -> pl.Expr:
    date = pl.col("date").str.replace_all(r"[/.]", "-")
    if order == "short ymd":
        return date.str.replace(r"^(\d\d-)", "'$1")
    return date.str.replace(r"^(\d\d?-\d\d?-)(\d\d)$", "${1}'$2")


def _parse(values: pl.Series, written: DateFormat) -> pl.Series:
    """Return datetimes in UTC, with null for each cell that is not a date in this order."""
    date = _with_century_marked(written.order)
    first_century, first_short_year = divmod(written.first_year, 100)
    is_in_next_century = date.str.extract(r"'(\d\d)").cast(int, strict=False) < first_short_year
    date = (
        pl.when(is_in_next_century)
        .then(date.str.replace("'", str(first_century + 1)))
        .otherwise(date.str.replace("'", str(first_century)))
    )
    starts_with_year = date.str.contains(r"^\d{4}")
    date = pl.when(starts_with_year == written.order.endswith("ymd")).then(date)
    midnight = date.str.to_datetime(_FORMATS[written.order], strict=False)
    return _fields(values).select(midnight + _time_since_midnight()).to_series()


def _time_since_midnight() -> pl.Expr:
    """Return the time of day in UTC, from the groups of `_DATE_AND_TIME`."""
    hour = pl.col("hour").cast(int)
    hour = (
        pl.when(pl.col("am_pm") == "am")
        .then(hour % 12)
        .when(pl.col("am_pm") == "pm")
        .then(hour % 12 + 12)
        .otherwise(hour)
    )
    local_minutes = 60 * hour.fill_null(0) + _field("minute")
    zone_minutes = 60 * _field("zone_hours") + _field("zone_minutes")
    zone_minutes = pl.when(pl.col("zone_sign") == "-").then(-zone_minutes).otherwise(zone_minutes)
    # Without seconds before it, the fraction is not a fraction of a second.
    fraction = pl.when(pl.col("second").is_not_null()).then(pl.col("fraction"))
    microseconds = fraction.str.slice(0, 6).str.pad_end(6, "0").cast(int, strict=False)
    return pl.duration(
        minutes=local_minutes - zone_minutes,
        seconds=_field("second"),
        microseconds=microseconds.fill_null(0),
    )


def _field(name: str) -> pl.Expr:
    return pl.col(name).cast(int).fill_null(0)
