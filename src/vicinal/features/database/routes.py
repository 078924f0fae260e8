"""Lists the aggregates that a schema allows, by their rows, their values and their statistics."""

from collections.abc import Iterator
from typing import NamedTuple

from vicinal.data.database.outcome import names_in
from vicinal.data.database.schema import Key, Path, Schema
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.database.statistics import OF_ROWS, OF_VALUES
from vicinal.store.checking import NewerFormatError
from vicinal.store.database_records import ChannelKind, ChannelRecord, RouteRecord

_FOR_SHARES = "last", "decayed 6", "sum 1", "sum 3", "sum 12", "mean 3", "mean all"
_FOR_PARENTS = "last", "decayed 2", "decayed 20", "sum 3", "mean 3", "mean all"
_FOR_OTHERS = "last", "decayed 2", "decayed 6", "decayed 20", "mean 1", "mean all"
_FOR_GAPS = "last", "decayed 2", "decayed 6", "recent most", "most", "deviation", "mean all"
_FOR_NOVELTY = "sum 1", "sum 3", "sum 12", "sum all", "mean all"
_ROWS_OF_OTHERS = "count 1", "count 3", "count 12", "count all", "age 1", "first age", "trend 1"
_COMMONEST_CATEGORIES = 12
_CATEGORIES_OF_OTHERS = 2
_MOST_STATISTICS = 4000
_MOST_CHANNELS = 100


class Channel(NamedTuple):
    """One value for each row of a stream.

    A column is the row's own, or that of the parent at the end of the `path`. The other kinds are
    whether that is negative, the row itself, the gap since the last row, whether it is the owner's
    first of its day or with its parent, and the delay from the row's time to its date.
    """

    kind: ChannelKind
    statistics: tuple[str, ...]
    path: Path = ()
    column: str = ""
    part: int = 0  # A category or a text has several channels.

    def state(self) -> ChannelRecord:
        return {
            "kind": self.kind,
            "statistics": list(self.statistics),
            "path": [key.state() for key in self.path],
            "column": self.column,
            "part": self.part,
        }

    @classmethod
    def load(cls, record: ChannelRecord) -> "Channel":
        path = tuple(map(Key.load, record["path"]))
        statistics = tuple(record["statistics"])
        if unknown := set(statistics) - {*OF_ROWS, *OF_VALUES, "waiting"}:
            raise NewerFormatError(f"the statistic {min(unknown)!r}")
        return cls(record["kind"], statistics, path, record["column"], record["part"])


class Route(NamedTuple):
    """The way from an entity to some rows, which `stream` groups by their owner.

    The owner is found by going `up` from the entity, or from its `latest` rows in another stream.
    With a `date`, the rows count from that column's time, as an order's does from its delivery.
    """

    stream: Path
    channels: tuple[Channel, ...]
    up: Path = ()
    latest: Path = ()
    date: str | None = None

    @property
    def width(self) -> int:
        return sum(len(channel.statistics) for channel in self.channels)

    def state(self) -> RouteRecord:
        return {
            "stream": [key.state() for key in self.stream],
            "channels": [channel.state() for channel in self.channels],
            "up": [key.state() for key in self.up],
            "latest": [key.state() for key in self.latest],
            "date": self.date,
        }

    @classmethod
    def load(cls, record: RouteRecord) -> "Route":
        stream, up, latest = (
            tuple(map(Key.load, keys))
            for keys in (record["stream"], record["up"], record["latest"])
        )
        return cls(stream, tuple(map(Channel.load, record["channels"])), up, latest, record["date"])


def paths_up(schema: Schema, table: str, besides: Key | None = None) -> list[Path]:
    """List the ways to a table's parents, and to theirs."""
    first = [key for key in schema.keys_from(table) if key != besides]
    return [
        *((key,) for key in first),
        *((k, up) for k in first for up in schema.keys_from(k.parent)),
    ]


def own_streams(data: EncodedDatabase) -> list[Path]:
    """List an entity's children, and its children's. The events come first."""
    schema = data.database.schema
    keys = schema.keys_to(data.goal.entity)
    paths = [
        *((key,) for key in keys),
        *((down, k) for k in keys for down in schema.keys_to(k.table)),
    ]
    paths = [data.goal.events, *paths] if data.goal.events else paths
    return [path for path in dict.fromkeys(paths) if data.can_list(path[0].table)]


def counting_routes(data: EncodedDatabase) -> list[Route]:
    """These say how many rows an entity has and how recent they are, but not what they hold."""
    return [Route(path, (Channel("rows", OF_ROWS),)) for path in own_streams(data)]


def outcome_routes(data: EncodedDatabase) -> list[Route]:
    """These give the events' recency and frequency, and the amounts that the outcome names."""
    goal = data.goal
    if goal.outcome is None:
        return []
    named = names_in(goal.outcome)
    amounts = [
        name for name in data.values[goal.events[0].table].numbers if name.casefold() in named
    ]
    columns = [Channel("column", OF_VALUES, column=name) for name in amounts]
    return [Route(goal.events, (Channel("rows", OF_ROWS), Channel("gap", _FOR_GAPS), *columns))]


def every_route(data: EncodedDatabase) -> list[Route]:
    """List the nearest routes first, for as long as there is room."""
    routes = []
    room = _MOST_STATISTICS
    for route in *_own_routes(data), *_routes_of_others(data):
        if route.width <= room:
            routes.append(route)
            room -= route.width
    return routes


def _own_routes(data: EncodedDatabase) -> Iterator[Route]:
    schema = data.database.schema
    for path in own_streams(data):
        table = path[0].table
        channels = [Channel("rows", OF_ROWS)]
        if schema.is_dated(table):
            channels += [Channel("gap", _FOR_GAPS), Channel("new day", _FOR_NOVELTY)]
        channels += _columns(data, table, (), OF_VALUES, _FOR_SHARES, _COMMONEST_CATEGORIES)
        for up in paths_up(schema, table, besides=path[0]):
            channels.append(Channel("new parent", _FOR_NOVELTY, up))
            parent = up[-1].parent
            channels += _columns(data, parent, up, _FOR_PARENTS, _FOR_SHARES, _COMMONEST_CATEGORIES)
        yield Route(path, tuple(channels[:_MOST_CHANNELS]))
        for date in data.values[table].dates:
            of_date = Channel("rows", (*OF_ROWS, "waiting")), Channel("delay", _FOR_OTHERS)
            yield Route(path, of_date, date=date)


def _routes_of_others(data: EncodedDatabase) -> Iterator[Route]:
    """Describe what the entity's parents have seen, and the parents of its latest rows."""
    schema = data.database.schema
    streams = own_streams(data)

    def route(stream: Path, up: Key, latest: Path = ()) -> Route:
        columns = _columns(
            data, stream[0].table, (), _FOR_OTHERS, _FOR_OTHERS[-3:], _CATEGORIES_OF_OTHERS
        )
        return Route(stream, (Channel("rows", _ROWS_OF_OTHERS), *columns), (up,), latest)

    def dated_children(table: str) -> list[Path]:
        keys = schema.keys_to(table)
        return [(key,) for key in keys if schema.is_dated(key.table) and data.can_list(key.table)]

    for up in schema.keys_from(data.goal.entity):
        of_siblings = [(*path, up) for path in streams if schema.is_dated(path[0].table)]
        for stream in *of_siblings, *dated_children(up.parent):
            yield route(stream, up)
    for latest in streams:
        table = latest[0].table
        for up in schema.keys_from(table):
            if up not in (latest[0], schema.inherited_times.get(table)):
                yield from (route(stream, up, latest) for stream in dated_children(up.parent))


def _columns(
    data: EncodedDatabase,
    table: str,
    path: Path,
    of_numbers: tuple[str, ...],
    of_shares: tuple[str, ...],
    most_parts: int,
) -> list[Channel]:
    values = data.values[table]
    channels = [Channel("column", of_numbers, path, column) for column in values.numbers]
    channels += [Channel("negative", of_shares, path, column) for column in values.signed]
    for part in range(most_parts):  # Each column's commonest values come before any rare ones.
        channels += [
            Channel("column", of_shares, path, column, part)
            for column, (_, lookup) in values.coded.items()
            if part < lookup.shape[1]
        ]
    return channels
