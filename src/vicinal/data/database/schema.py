"""How a database's tables fit together."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from vicinal.data.database.moments import Span, TimeFormat
from vicinal.store.database_records import KeyRecord, SchemaRecord, TableSchemaRecord


class Key(NamedTuple):
    """A foreign key: the `columns` of a child `table` name a row of the `parent`."""

    table: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.table}.{'+'.join(self.columns)}"

    def __str__(self) -> str:
        return f"{self.name}={self.parent}.{'+'.join(self.parent_columns)}"

    def state(self) -> KeyRecord:
        return {
            "table": self.table,
            "columns": list(self.columns),
            "parent": self.parent,
            "parent_columns": list(self.parent_columns),
        }

    @classmethod
    def load(cls, record: KeyRecord) -> "Key":
        columns = tuple(record["columns"])
        return cls(record["table"], columns, record["parent"], tuple(record["parent_columns"]))


# These keys are followed one after another, each from a child to its parent.
Path: TypeAlias = tuple[Key, ...]


class OwnTime(NamedTuple):
    """A table's time is one column, a date and a time of day, or a year, a month and a day."""

    columns: tuple[str, ...]
    format: TimeFormat  # This is the first column's.
    delay: Span = Span()  # A row becomes known this long after the time that it gives.


class Declared(NamedTuple):
    """The keys that a database declares."""

    primary_keys: dict[str, tuple[str, ...]]
    keys: list[Key]


@dataclass(frozen=True)
class Schema:
    primary_keys: dict[str, tuple[str, ...]]  # Every table is here, perhaps with no columns.
    keys: list[Key]
    own_times: dict[str, OwnTime]
    inherited_times: dict[str, Key]  # A parent comes before any table that inherits from it.
    # Each of these tables is made of the distinct ids in the columns that refer to it.
    derived: list[str] = field(default_factory=list)

    @property
    def tables(self) -> list[str]:
        return list(self.primary_keys)

    def keys_from(self, table: str) -> list[Key]:
        return [key for key in self.keys if key.table == table]

    def keys_to(self, table: str) -> list[Key]:
        return [key for key in self.keys if key.parent == table]

    def is_dated(self, table: str) -> bool:
        return table in self.own_times or table in self.inherited_times

    def has_dated_children(self, table: str) -> bool:
        return any(key.table in self.own_times for key in self.keys_to(table))

    def can_list(self, table: str) -> bool:
        """Say whether a table's rows may be counted.

        If dated rows refer to a table without a time, a count would include rows yet to exist.
        """
        return self.is_dated(table) or not self.has_dated_children(table)

    def joined_to(self, table: str) -> "Schema":
        """Keep only the tables that some chain of keys joins to this one."""
        found = {table}
        for _ in self.tables:
            ends = ({key.table, key.parent} for key in self.keys)
            found = found.union(*(each for each in ends if each & found))
        return Schema(
            {name: each for name, each in self.primary_keys.items() if name in found},
            [key for key in self.keys if key.table in found],
            {name: each for name, each in self.own_times.items() if name in found},
            {name: each for name, each in self.inherited_times.items() if name in found},
            [name for name in self.derived if name in found],
        )

    def time_format(self, table: str | None = None) -> TimeFormat:
        """Return how a table writes its times, or else how the first table with any does."""
        while table in self.inherited_times:
            table = self.inherited_times[table].parent
        if table in self.own_times:
            columns, written, _ = self.own_times[table]
            return written if len(columns) == 1 else TimeFormat()
        return self.time_format(next(iter(self.own_times))) if self.own_times else TimeFormat()

    def structural_columns(self, table: str) -> set[str]:
        """Return the columns that identify, join or date a table's rows."""
        own_time = self.own_times.get(table)
        return {
            *self.primary_keys[table],
            *(column for key in self.keys_from(table) for column in key.columns),
            *(column for key in self.keys_to(table) for column in key.parent_columns),
            *(own_time.columns if own_time else ()),
        }

    def state(self) -> SchemaRecord:
        def of_table(name: str) -> TableSchemaRecord:
            own_time = self.own_times.get(name)
            return {
                "name": name,
                "primary_key": list(self.primary_keys[name]),
                "time_columns": list(own_time.columns) if own_time else [],
                "time_format": own_time.format.state() if own_time else None,
                "delay": (own_time.delay if own_time else Span()).state(),
            }

        return {
            "tables": list(map(of_table, self.tables)),
            "keys": [key.state() for key in self.keys],
            "inherited_times": [key.state() for key in self.inherited_times.values()],
            "derived": self.derived,
        }

    @classmethod
    def load(cls, record: SchemaRecord) -> "Schema":
        tables = record["tables"]
        return cls(
            primary_keys={each["name"]: tuple(each["primary_key"]) for each in tables},
            keys=list(map(Key.load, record["keys"])),
            own_times={
                each["name"]: OwnTime(
                    tuple(each["time_columns"]), TimeFormat.load(written), Span(*each["delay"])
                )
                for each in tables
                if (written := each["time_format"])
            },
            inherited_times={key.table: key for key in map(Key.load, record["inherited_times"])},
            derived=record["derived"],
        )
