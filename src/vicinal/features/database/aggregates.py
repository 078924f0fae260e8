"""Computes the aggregates of some routes, for each example as of its time."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.database.moments import DAY
from vicinal.data.database.schema import Path
from vicinal.data.database.streams import Stream
from vicinal.data.examples import Examples
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.database.routes import Channel, Route
from vicinal.features.database.statistics import Histories

_LATEST_WEIGHTS = 0.5 ** np.arange(4)  # The parents of an entity's latest rows count this much.


class _Owners(NamedTuple):
    """Distinct pairs of an owner and a time, and the weight of each in each example."""

    owners: Array
    times: Array
    pair_of_example: Array  # [examples, owners of an example]
    weights: Array

    def averaged(self, values: Array) -> Array:
        if self.weights.shape[1] == 1:
            return np.where(self.weights[:, 0] > 0, values[self.pair_of_example[:, 0]], np.nan)
        own = values[self.pair_of_example]
        weights = self.weights * ~np.isnan(own)
        with np.errstate(invalid="ignore"):
            return (weights * np.nan_to_num(own)).sum(1) / weights.sum(1)


def aggregates(data: EncodedDatabase, routes: Sequence[Route], examples: Examples) -> Array:
    """Return [examples, statistics], with NaN where there is nothing to summarise."""
    x = np.empty((len(examples), sum(route.width for route in routes)), np.float32, order="F")
    owners_by = cache(lambda latest, up: _owners(data, latest, up, examples))
    place = 0
    for route in routes:
        owners = owners_by(route.latest, route.up)
        for values in _statistics(data, route, owners):
            x[:, place] = owners.averaged(values)
            place += 1
    return x


def _owners(data: EncodedDatabase, latest: Path, up: Path, examples: Examples) -> _Owners:
    database = data.database
    times = data.times(examples)
    rows = data.owners(examples)[:, None]
    if latest:
        rows = database.stream(latest).latest_rows(rows[:, 0], times, len(_LATEST_WEIGHTS))
    elif up:
        rows = database.visible(data.goal.entity, rows, times[:, None])
    owners = database.ancestors(up, rows, times[:, None])
    distinct_times, time_numbers = np.unique(times, return_inverse=True)
    numbered = (owners.astype(np.int64) + 1) * len(distinct_times) + time_numbers[:, None]
    pairs, pair_of_example = np.unique(numbered, return_inverse=True)
    owner_numbers, time_numbers = np.divmod(pairs, len(distinct_times))
    # An entity that the database lacks has no rows, which is itself worth knowing.
    weights = ((owners >= 0) | (not up)) * _LATEST_WEIGHTS[: owners.shape[1]]
    return _Owners(owner_numbers - 1, distinct_times[time_numbers], pair_of_example, weights)


def _statistics(data: EncodedDatabase, route: Route, owners: _Owners) -> Iterator[Array]:
    histories = Histories(_stream(data, route), owners.owners, owners.times, data.window)
    parents = cache(lambda path: data.database.ancestors(path, histories.rows, histories.times))
    for channel in route.channels:
        if channel.kind != "rows":
            values = _values(data, route, channel, histories, parents(channel.path))
            yield from histories.of_values(values, channel.statistics)
            continue
        for name in channel.statistics:
            if name == "waiting":  # These rows exist, and their dates are still to come.
                every = data.database.stream(route.stream)
                existing = every.ends(owners.owners, owners.times) - every.starts(owners.owners)
                yield existing - histories.counts
            else:
                yield histories.of_rows(name)


def _stream(data: EncodedDatabase, route: Route) -> Stream:
    database = data.database
    if route.date is None:
        return database.stream(route.stream)
    table = route.stream[0].table
    dates = data.values[table].dates[route.date]
    times = np.maximum(database.times[table], dates)
    return data.derive((route.stream, route.date), lambda: database.stream_by(route.stream, times))


def _values(
    data: EncodedDatabase, route: Route, channel: Channel, histories: Histories, rows: Array
) -> Array:
    """`rows` are the entries' rows at the end of the channel's path."""
    table = channel.path[-1].parent if channel.path else route.stream[0].table
    match channel.kind:
        case "column":
            return data.values[table].channel(channel.column, channel.part, rows)
        case "negative":
            values = data.values[table].channel(channel.column, channel.part, rows)
            return np.where(np.isnan(values), np.nan, values < 0)
        case "gap":
            return histories.gaps()
        case "new day":
            is_new_owner = np.diff(histories.owner_of_entry, prepend=-1) != 0
            return is_new_owner | (np.diff(histories.times // DAY, prepend=0) != 0)
        case "new parent":
            pairs = pl.Series((histories.owner_of_entry.astype(np.int64) << 32) + rows)
            return np.where(rows < 0, np.nan, pairs.is_first_distinct().to_numpy())
    assert route.date is not None
    delays = data.values[table].dates[route.date][rows] - data.database.times[table][rows]
    return np.where(np.isfinite(delays), delays / data.window, np.nan)
