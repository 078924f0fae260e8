"""Finds columns that look written after their row's time, such as totals and last-seen dates."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import spearmanr

from vicinal.arrays import Array
from vicinal.data.cells import filled, is_mostly_numbers, try_numbers
from vicinal.data.database.database import NEVER, Database
from vicinal.data.database.moments import DAY
from vicinal.data.database.names import row_words, words_of
from vicinal.data.database.schema import Key
from vicinal.data.database.streams import Stream
from vicinal.data.database.time_search import is_named_as_rewritten, time_columns
from vicinal.data.table import Table

_CHANGING = {
    *("total", "lifetime", "ltv", "clv", "count", "num", "avg", "average", "last", "latest"),
    *("current", "status", "score", "reputation", "balance", "views", "votes", "likes", "rating"),
    *("active", "churn", "churned", "cancelled", "canceled", "closed", "deleted", "defaulted"),
    *("tenure", "recency", "frequency"),
}
_FEWEST_ROWS = 20
_SAMPLED_CELLS = 2000
_MOST_AMOUNTS = 12
_LATER_SHARE = 0.2
_EQUAL_SHARE = 0.2
_NEARLY_ALL = 0.95
_CORRELATED = 0.95
_MOST_STATES = 8
_SAMPLED_TIMES = 50_000
_PERIODS = None, "1d", "1mo", "1y"


class Suspect(NamedTuple):
    table: str
    column: str
    reason: str
    is_left_out: bool  # Whether the evidence is strong enough to leave the column out.

    def __str__(self) -> str:
        name = f"{self.table}.{self.column}"
        advice = f"If so, it leaks the future: give --ignore {name}."
        if self.is_left_out:
            advice = f"It is left out. To use it all the same, give `fit` --feature {name}."
        return f"{name} looks written after its row's time, since {self.reason}. {advice}"


def suspects(database: Database) -> list[Suspect]:
    """Give at most one reason for each column. The values count for more than the name."""
    found: dict[tuple[str, str], Suspect] = {}
    for name, table in database.tables.items():
        columns = table.without(database.schema.structural_columns(name))
        formats = time_columns(table, columns)
        dates = {column: written.read(table, column) for column, written in formats.items()}
        keys = [key for key in database.schema.keys_to(name) if _has_later_rows(database, key)]
        numbers = _numbers(table, [c for c in columns if c not in dates]) if keys else {}
        by_values = [each for key in keys for each in _summaries_of(database, key, dates, numbers)]
        by_values.sort(key=lambda each: not each.is_left_out)
        by_values += _written_with_a_date(database, name, columns, dates)
        for each in *by_values, *_by_name(database, name, columns, dates, bool(keys)):
            found.setdefault(each[:2], each)
    return list(found.values())


def forward_keys(database: Database) -> list[Key]:
    """Find keys that were filled in later, such as a customer's last order."""
    schema = database.schema
    found = []
    for key in schema.keys:
        rows = database.parents[key]
        is_to_child = any(back.parent == key.table for back in schema.keys_from(key.parent))
        if is_to_child and schema.is_dated(key.parent) and (rows >= 0).any():
            own = database.times[key.table][rows >= 0]
            theirs = database.times[key.parent][rows[rows >= 0]]
            if (theirs > own + DAY)[own < NEVER].sum() > (own < NEVER).sum() / 2:
                found.append(key)
    return found


def period_warnings(database: Database) -> Iterator[str]:
    """Name the tables that seem to sum up a month or a day, and are dated by its start."""
    schema = database.schema
    periods = {name: _period_of(database.dated_times(name)) for name in schema.own_times}
    finest = min(map(_PERIODS.index, periods.values()), default=0)
    for name, period in periods.items():
        own = schema.own_times[name]
        is_coarser = _PERIODS.index(period) > finest
        if not is_coarser or own.delay.length or own.format.kind in ("year", "month"):
            continue
        streams = (database.stream((key,)) for key in schema.keys_from(name))
        if any(map(_has_one_row_at_a_time, streams)):
            flag = f"--time {name}.{'+'.join(own.columns)}+{period}"
            yield (
                f"{name} has one row for each period of {period}, dated by its start. If such a "
                f"row sums up its period, it leaks the future: give {flag}."
            )


def _period_of(times: Array) -> str | None:
    moments = np.unique(times[:: len(times) // _SAMPLED_TIMES + 1]).astype("datetime64[us]")
    starts = [(moments == moments.astype(f"datetime64[{unit}]")).all() for unit in "DMY"]
    return _PERIODS[sum(starts)] if len(moments) > 2 else _PERIODS[1]


def _has_one_row_at_a_time(stream: Stream) -> bool:
    """Say whether owners have many rows each, and never two at one time."""
    is_same_time = np.diff(stream.times, prepend=np.nan) == 0
    is_same_time[stream.offsets[stream.offsets < len(stream)]] = False
    owners = int(np.count_nonzero(np.diff(stream.offsets)))
    return len(stream) > 2 * owners and not is_same_time.any()


def _written_with_a_date(
    database: Database, name: str, columns: list[str], dates: Mapping[str, Array]
) -> Iterator[Suspect]:
    """Find columns such as cancel_reason or is_cancelled, which tell if a later date is filled."""
    table = database.tables[name]
    rows = slice(None, None, len(table) // _SAMPLED_CELLS + 1)
    others = [c for c in columns if c not in dates and not table[c].dtype.is_nested()]
    for date, times in dates.items():
        is_filled = ~np.isnan(times[rows])
        rarer = min(is_filled.sum(), (~is_filled).sum())
        is_later = (times[rows] > database.times[name][rows] + DAY).sum() > is_filled.sum() / 2
        for column in others if is_later and rarer >= _FEWEST_ROWS / 2 else []:
            cells = table[column][rows]
            cells = cells if cells.dtype == pl.Binary else filled(cells)
            values = cells if cells.n_unique() <= _MOST_STATES else cells.is_null()
            frame = pl.DataFrame({"value": values, "filled": is_filled})
            by_value = frame.group_by("value").agg(n=pl.len(), filled=pl.sum("filled"))
            mistakes = np.minimum(by_value["filled"], by_value["n"] - by_value["filled"]).sum()
            if mistakes <= (1 - _NEARLY_ALL) * rarer:
                yield Suspect(name, column, f"it tells whether {date} is filled in", True)


def _has_later_rows(database: Database, key: Key) -> bool:
    rows = database.parents[key]
    times = database.times[key.table]
    is_dated = (rows >= 0) & np.isfinite(times)
    is_later = times[is_dated] > database.times[key.parent][rows[is_dated]] + DAY
    return bool(is_later.sum() > _LATER_SHARE * len(is_later))


def _numbers(table: Table, columns: list[str]) -> dict[str, Array]:
    found = {}
    for column in columns:
        cells = table[column]
        sample = cells.gather_every(len(cells) // _SAMPLED_CELLS + 1)
        is_plain = cells.dtype.is_numeric() or cells.dtype == pl.String
        if is_plain and sample.n_unique() > 2 and is_mostly_numbers(sample):
            found[column] = try_numbers(cells)[0].to_numpy()
    return found


def _summaries_of(
    database: Database, key: Key, dates: Mapping[str, Array], numbers: Mapping[str, Array]
) -> Iterator[Suspect]:
    """Compare a parent's columns with what its children add up to by the present.

    The column may count rows after the present too, so it need only be as large.
    """
    if not dates and not numbers:
        return
    stream = database.stream((key,))
    counts = np.diff(stream.offsets)
    parents = np.flatnonzero(counts > 1)
    if len(parents) < _FEWEST_ROWS:
        return
    first = stream.times[stream.offsets[parents]]
    last = stream.times[stream.offsets[parents + 1] - 1]
    for column, times in dates.items():
        own = times[parents]
        is_telling = (own <= database.present) & (last > first + DAY)
        is_last = np.abs(own - last)[is_telling] < DAY
        if len(is_last) >= _FEWEST_ROWS / 2 and is_last.mean() > 0.8:
            yield Suspect(
                key.parent, column, f"it is the time of its last row in {key.table}", True
            )

    child = database.tables[key.table]
    amounts = child.without(database.schema.structural_columns(key.table))[:_MOST_AMOUNTS]
    owners = np.repeat(np.arange(len(counts)), counts)
    totals = {f"the number of its rows in {key.table}": counts[parents]}
    for column, values in (_numbers(child, amounts) if numbers else {}).items():
        sums = np.bincount(owners, np.nan_to_num(values[stream.rows]), len(counts))[parents]
        totals[f"the sum of {key.table}.{column}"] = sums
        means = sums / counts[parents]
        # Children that merely copy a value of their parent's have that for a mean.
        if np.isclose(means, values[stream.rows[stream.offsets[parents]]]).mean() < 0.5:
            totals[f"the mean of {key.table}.{column}"] = means
    for column, values in numbers.items():
        for description, total in totals.items():
            yield from _compared(key.parent, column, values[parents], description, total)


def _compared(
    table: str, column: str, values: Array, description: str, total: Array
) -> Iterator[Suspect]:
    is_known = ~np.isnan(values) & (total != 0)
    values = values[is_known]
    total = total[is_known]
    if len(values) < _FEWEST_ROWS or np.ptp(values) == 0 or np.ptp(total) == 0:
        return
    is_equal = np.isclose(values, total, rtol=1e-4, atol=0.006)
    is_at_least = (is_equal | (values > total)).mean() >= _NEARLY_ALL
    has_variety = len(np.unique(total[is_equal])) > 3
    if has_variety and is_equal.mean() >= (_EQUAL_SHARE if is_at_least else 0.8):
        yield Suspect(table, column, f"it equals {description}", True)
    elif is_at_least and spearmanr(values, total)[0] > _CORRELATED:
        yield Suspect(table, column, f"it rises with {description}", False)


def _by_name(
    database: Database, name: str, columns: list[str], dates: Mapping[str, Array], lasts: bool
) -> Iterator[Suspect]:
    """`lasts` says whether the table's rows are referred to long after their times."""
    own = database.times[name]
    has_later_dates = any((times > own + DAY).any() for times in dates.values())
    changing = _CHANGING if lasts else {"status"} if has_later_dates else set()
    for column in columns:
        words = set(words_of(column))
        if column in dates:
            if is_named_as_rewritten(column):
                yield Suspect(name, column, "its name says that it is overwritten", True)
        elif words & changing and "name" not in words and words != set(row_words(name)):
            yield Suspect(name, column, "such a value usually changes", False)
