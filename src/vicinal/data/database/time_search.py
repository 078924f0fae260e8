"""Finds the column that dates a table's rows, or the key that they inherit times through."""

import re
from collections.abc import Callable, Mapping
from itertools import groupby

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.cells import as_numbers, filled, try_numbers
from vicinal.data.database.moments import DAY, TimeFormat, from_calendar, times_of_day
from vicinal.data.database.names import row_words, squeezed, words_of
from vicinal.data.database.schema import Key, OwnTime
from vicinal.data.table import Table

_SAMPLED_CELLS = 5000
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "dt", "dat", "at", "on", "when"}
_STEP_NAMES = {"time", "timestamp", "t", "step", "timestep", "period", "day", "week", "month"}
_YEAR_NAMES = {"year", "yr", "yearid", "season", "fiscalyear"}
# These match names whose words are set apart by spaces.
_CREATION = re.compile(r"creat|insert|sign(ed)? ?up|regist|join|open|start|placed|occur|purchas")
_NO_EVENT = re.compile(r"birth|\b(dob|born|death|died|expir|due|until|valid ?t[oh]|estimat|promis)")
_REWRITTEN = re.compile(r"^(last|latest|most ?recent)|\bupdat|modif|\bedited|\bchanged")
_LATER_EVENT = {
    *("end", "ended", "ship", "shipped", "delivery", "delivered", "closed", "close", "cancelled"),
    *("canceled", "return", "returned", "deleted", "churn", "churned", "resolved", "paid", "left"),
    *("completed", "finished", "terminated", "approved", "arrival", "required"),
    *("discharge", "discharged", "dropoff", "out", "cancel"),
}
_MOST_BLANKS = 0.5
_ONE_EPISODE = 90 * DAY
_MOST_BLANKS_IF_LATER = 0.01


def is_named_as_rewritten(column: str) -> bool:
    """Say whether a date's name, such as updated_at, says that it is overwritten."""
    return bool(_REWRITTEN.search(" ".join(words_of(column))))


def time_columns(table: Table, columns: list[str]) -> dict[str, TimeFormat]:
    """Find the columns that hold dates. Numbers count only if their names say that they are."""
    found = {}
    for column in columns:
        written = TimeFormat.of(table, column)
        words = set(words_of(column))
        is_named = bool(words & {*_TIME_WORDS, "month", "period", "day", "created", "updated"})
        if written and written.is_calendar and written.kind != "year":
            is_named = is_named or squeezed(column).endswith(("time", "date", "month"))
            if written.kind == "date" or is_named:
                found[column] = written
    return found


def own_time_options(name: str, table: Table) -> list[OwnTime]:
    """List the ways to date a table by its own dates, with the likeliest first."""
    nouns = row_words(name)
    ranked = []
    for column, written in time_columns(table, table.columns).items():
        text = " ".join(words_of(column))
        words = set(words_of(column))
        blanks = _blank_share(table[column])
        is_for_table = bool(nouns) and nouns[-1] in text
        is_later = bool(words & _LATER_EVENT) and not (
            is_for_table and len(words) <= len(nouns) + 1
        )
        most_blanks = _MOST_BLANKS_IF_LATER if is_later else _MOST_BLANKS
        if _NO_EVENT.search(text) or _REWRITTEN.search(text) or blanks > most_blanks:
            continue
        is_likely = bool(_CREATION.search(text)) or is_for_table or words <= _TIME_WORDS
        rank = is_later, blanks > 0.1, not is_likely, written.kind == "month"
        ranked.append((rank, OwnTime(_with_time_of_day(table, column), written)))
    ranked.sort(key=lambda each: each[0])
    ties = groupby(ranked, key=lambda each: each[0])
    options = [own for _, tied in ties for own in _starts_first(table, [own for _, own in tied])]
    parts = _calendar_columns(table)
    return [*options, OwnTime(parts, TimeFormat("year"))] if len(parts) > 1 else options


def coarse_time(table: Table, may_be_steps: bool) -> OwnTime | None:
    """Find a year, or else plain numbers such as a day's, to date a table that has no dates."""
    if parts := _calendar_columns(table):
        return OwnTime(parts, TimeFormat("year"))
    for column in table.columns if may_be_steps else []:
        words = [word for word in words_of(column) if word not in ("no", "number", "index", "id")]
        written = TimeFormat.of(table, column) if "".join(words) in _STEP_NAMES else None
        if written and not written.is_calendar:
            return OwnTime((column,), written)
    return None


def read_own_time(table: Table, own: OwnTime) -> Array:
    """Return each row's time, with NaN for blanks."""
    times = _written_times(table, own)
    return np.where(np.isnan(times), np.nan, own.delay.after(np.nan_to_num(times)))


def _written_times(table: Table, own: OwnTime) -> Array:
    first, *others = (table.require(column, "its time") for column in own.columns)
    if own.format.kind != "year" or not others:
        times = own.format.read(table, first)
        return times + times_of_day(table, others[0]) if others else times
    parts = [as_numbers(table, column, "Correct it.") for column in (first, *others)]
    times = from_calendar(*parts)
    is_invalid = np.isnan(times) & ~np.isnan(parts).any(0)
    table.refuse(others[-1], pl.Series(is_invalid), "does not make a date.")
    return times


def share_of_early_children(
    name: str, keys: list[Key], times: Mapping[str, Array], parents: Callable[[Key], Array]
) -> float:
    """Return the least share by any key of children that are older than their parents."""
    early_shares = []
    for key in keys:
        if key.parent == name and key.table != name and key.table in times:
            rows = parents(key)
            is_early = times[key.table][rows >= 0] < times[name][rows[rows >= 0]] - DAY
            early_shares += [is_early.mean()] if len(is_early) else []
    return float(min(early_shares, default=0))


def inherited(key: Key, times: Mapping[str, Array], parents: Callable[[Key], Array]) -> Array:
    rows = parents(key)
    return np.append(times[key.parent], np.nan)[np.where(rows < 0, -1, rows)]


def key_to_inherit_through(
    name: str, keys: list[Key], times: Mapping[str, Array], parents: Callable[[Key], Array]
) -> Key | None:
    """A row is no older than its parents, so take the key that most often gives the latest time.

    A key to one of the table's own children, such as a customer's last order, does not count.
    """
    children = {key.table for key in keys if key.parent == name}
    usable = [key for key in keys if key.table == name and key.parent in times.keys() - children]
    # In a star schema, a sale has keys to the day of its order and to the day of its shipping.
    usable = [key for key in usable if not _names_later_date(key, usable)] or usable
    if not usable:
        return None
    by_key = np.stack([inherited(key, times, parents) for key in usable])
    wins = (by_key == np.fmax.reduce(by_key)).sum(1)
    is_mostly_dated = np.isnan(by_key[wins.argmax()]).sum() <= _MOST_BLANKS * by_key.shape[1]
    return usable[wins.argmax()] if is_mostly_dated else None


def _names_later_date(key: Key, keys: list[Key]) -> bool:
    words = words_of(" ".join(key.columns))
    is_later = bool(_LATER_EVENT.intersection(words) or _NO_EVENT.search(" ".join(words)))
    return is_later and sum(other.parent == key.parent for other in keys) > 1


def _starts_first(table: Table, options: list[OwnTime]) -> list[OwnTime]:
    """Put an admission before its discharge, but a visit before the visitor's far older dates."""
    if len(options) < 2:
        return options
    sample = table.with_frame(table.frame.gather_every(len(table) // _SAMPLED_CELLS + 1))
    means = {own: np.nanmean(read_own_time(sample, own)) for own in options}
    latest = max(means.values())
    return sorted(options, key=lambda own: (means[own] < latest - _ONE_EPISODE, means[own]))


def _blank_share(cells: pl.Series) -> float:
    sample = filled(cells.gather_every(len(cells) // _SAMPLED_CELLS + 1))
    return sample.null_count() / max(len(sample), 1)


def _with_time_of_day(table: Table, column: str) -> tuple[str, ...]:
    """A column such as order_time completes order_date."""
    other = table.find(re.sub(r"(?i)date", "time", column))
    if other is None or other == column or table[other].dtype != pl.String:
        return (column,)
    text = filled(table[other].gather_every(len(table) // _SAMPLED_CELLS + 1)).drop_nulls()
    is_time_of_day = text.str.contains(r"^\d\d?:\d\d(:\d\d(\.\d+)?)? ?(z|[ap]m)?$").all()
    return (column, other) if is_time_of_day else (column,)


def _calendar_columns(table: Table) -> tuple[str, ...]:
    """Find a column of years, with any columns of months and days."""
    years = [
        column
        for column in table.columns
        if squeezed(column) in _YEAR_NAMES and TimeFormat.of(table, column) == TimeFormat("year")
    ]
    columns = years[:1]
    for names in ("month",), ("day", "dayofmonth"):
        column = table.find(*names)
        if not columns or column is None or try_numbers(table[column][:_SAMPLED_CELLS])[1].any():
            break
        columns.append(column)
    return tuple(columns)
