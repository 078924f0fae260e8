"""Dates with English month names, or with digits in any order that the column itself settles."""

import polars as pl

from vicinal.data.cells import filled
from vicinal.data.table import Table

DATE_ORDERS = {"ymd": "%Y-%m-%d", "dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y"}
_DATE_SHAPE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([t ]\d.*)?$"
_TIME = (
    r"^(?<day>[^t ]+)[t ]?(?<clock>\d\d?:\d\d)?(?<seconds>:\d\d)?(?:\.\d+)? ?(?<half>[ap]m)?"
    r"(?:z|utc|(?<zone>[-+]\d\d):?(?<minutes>\d\d)?)?$"
)
_MONTHS = "january february march april may june july august september october november december"
_DAY = r"(?<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r",?[ -](?<year>\d{4}|\d\d)\b,?"


def date_order(table: Table, column: str) -> str | None:
    """A key of `DATE_ORDERS`, or None for a column that is not of dates."""
    values = table[column]
    if values.dtype in (pl.Date, pl.Datetime):
        return "ymd"
    text = _in_digits(values).drop_nulls()
    if text.is_empty() or text.str.contains(_DATE_SHAPE).sum() < 0.9 * len(text):
        return None
    read = {order: _moments(text, "ymd").fill_null(_moments(text, order)) for order in DATE_ORDERS}
    best = max(read, key=lambda order: read[order].count())
    if best == "dmy" and read[best].count() == read["mdy"].count():
        differ = _moments(values, "dmy") != _moments(values, "mdy")
        table.refuse(column, differ, "could be day or month first. Write dates as 2024-12-31.")
    return best if read[best].count() >= len(text) / 2 else None


def as_moments(table: Table, column: str, order: str) -> pl.Series:
    """A column's dates and times. Any that start with the year are read whatever `order` is."""
    values = table[column]
    if values.dtype in (pl.Date, pl.Datetime):
        return values.cast(pl.Datetime("us"))
    moments = _moments(values, "ymd").fill_null(_moments(values, order))
    unread = moments.is_null() & filled(values).is_not_null()
    table.refuse(
        column, unread, "is not a date. Correct it, leave it blank, or --ignore the column."
    )
    return moments


def _in_digits(values: pl.Series) -> pl.Series:
    text = filled(values)
    if not text.str.contains(r"^(\d\d?\w*\.?[ -])?[a-z]{3,9}\.?[ -]\d").any():
        return text
    for number, name in enumerate(_MONTHS.split(), 1):
        month = rf"(?:{name}|{name[:4]}|{name[:3]})\.?"
        for pattern in rf"^{_DAY}\.?[ -]{month}{_YEAR}", rf"^{month}[ -]{_DAY}{_YEAR}":
            text = text.str.replace(pattern, f"<${{year}}-{number}-${{day}}")
    return text.str.replace(r"^<(\d\d-)", "20$1").str.strip_prefix("<")


def _moments(values: pl.Series, order: str) -> pl.Series:
    """Datetimes in UTC, or null."""
    parts = _in_digits(values).str.extract_groups(_TIME).struct.unnest()
    day = (
        pl.col("day")
        .str.replace_all(r"[/.]", "-")
        .str.replace(r"^(\d\d?-\d\d?-)(\d\d)$", "${1}20$2")
    )
    day = pl.when(day.str.contains(r"^\d{4}") == (order == "ymd")).then(day)
    hour, minute = (pl.col("clock").str.split(":").list.get(k).cast(int) for k in (0, 1))
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = pl.col("zone").str.slice(0, 1).add("1").cast(int) * (
        60 * pl.col("zone").cast(int).abs() + pl.col("minutes").cast(int).fill_null(0)
    )
    time = pl.duration(
        minutes=(60 * hour + minute).fill_null(0) - zone.fill_null(0),
        seconds=pl.col("seconds").str.slice(1).cast(int).fill_null(0),
    )
    return parts.select(day.str.to_datetime(DATE_ORDERS[order], strict=False) + time).to_series()
