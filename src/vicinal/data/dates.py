"""These functions read dates, written in digits or with English month names.

The dates in a column decide between them whether the day or the month comes first.
"""

import polars as pl

from vicinal.data.cells import filled
from vicinal.data.table import Table

DATE_ORDERS = {"ymd": "%Y-%m-%d", "dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y"}
_DATE_SHAPE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([t ]\d.*)?$"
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


def date_order(table: Table, column: str) -> str | None:
    """Return the column's key in `DATE_ORDERS`, or None if it does not hold dates."""
    values = table[column]
    if values.dtype in (pl.Date, pl.Datetime):
        return "ymd"
    text = _with_months_as_digits(values).drop_nulls()
    if text.is_empty() or text.str.contains(_DATE_SHAPE).sum() < 0.9 * len(text):
        return None
    year_first = _parse(text, "ymd")
    readable = {order: year_first.fill_null(_parse(text, order)).count() for order in DATE_ORDERS}
    best = max(readable, key=lambda order: readable[order])
    if best == "dmy" and readable["dmy"] == readable["mdy"]:
        is_ambiguous = _parse(values, "dmy") != _parse(values, "mdy")
        problem = "could be day or month first. Write dates as 2024-12-31."
        table.refuse(column, is_ambiguous, problem)
    return best if readable[best] >= len(text) / 2 else None


def as_moments(table: Table, column: str, order: str) -> pl.Series:
    """Return a column as datetimes, to the microsecond.

    A date that starts with its year is read whatever `order` is.
    """
    values = table[column]
    if values.dtype in (pl.Date, pl.Datetime):
        return values.cast(pl.Datetime("us"))
    moments = _parse(values, "ymd").fill_null(_parse(values, order))
    is_unreadable = moments.is_null() & filled(values).is_not_null()
    problem = "is not a date. Correct it, leave it blank, or --ignore the column."
    table.refuse(column, is_unreadable, problem)
    return moments


def _with_months_as_digits(values: pl.Series) -> pl.Series:
    """Rewrite dates such as "5 Jan 21" as "2021-1-5"."""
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
    return text.str.replace(r"^<(\d\d-)", "20$1").str.strip_prefix("<")


def _parse(values: pl.Series, order: str) -> pl.Series:
    """Return datetimes in UTC, with null for each cell that is not a date in this order."""
    fields = _with_months_as_digits(values).str.extract_groups(_DATE_AND_TIME).struct.unnest()
    date = pl.col("date").str.replace_all(r"[/.]", "-")
    date = date.str.replace(r"^(\d\d?-\d\d?-)(\d\d)$", "${1}20$2")
    starts_with_year = date.str.contains(r"^\d{4}")
    date = pl.when(starts_with_year if order == "ymd" else ~starts_with_year).then(date)
    midnight = date.str.to_datetime(DATE_ORDERS[order], strict=False)
    return fields.select(midnight + _time_since_midnight()).to_series()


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
