"""What is predicted from a database, and for which entities."""

from dataclasses import dataclass

import numpy as np

from vicinal.arrays import Array
from vicinal.data.database.database import Database
from vicinal.data.database.joining import rows_of
from vicinal.data.database.moments import Span, TimeFormat
from vicinal.data.database.names import table_and_columns
from vicinal.data.database.outcome import Outcome
from vicinal.data.database.schema import Key, Path
from vicinal.errors import InputError, quoted
from vicinal.store.database_records import GoalRecord

_MOST_KEYS = 3


@dataclass(frozen=True)
class Goal:
    entity: str
    events: Path  # These keys lead from the events to the entities. With labels, there may be none.
    outcome: str | None
    window: Span
    active: Span | None
    time_format: TimeFormat  # Predictions write their times in this way.

    def outcome_in(self, database: Database) -> Outcome:
        assert self.outcome is not None
        name = self.events[0].table
        return Outcome(self.outcome, name, database.tables[name])

    def entities_at(self, database: Database, time: float, among: Array) -> Array:
        """Keep those of some entities that exist at a time, and are active then."""
        entities = among[database.times[self.entity][among] <= time]
        if self.active is None:
            return entities
        stream = database.stream(self.events)
        now = np.full(len(entities), time)
        since = np.full(len(entities), self.active.after(np.array([time]), -1)[0])
        return entities[stream.ends(entities, now) > stream.ends(entities, since)]

    def every_entity(self, database: Database) -> Array:
        """List the rows of the entities' table, without those that lack an id or repeat one."""
        ids = database.ids(self.entity)
        return np.flatnonzero(rows_of(ids, ids) == np.arange(len(ids)))

    def state(self) -> GoalRecord:
        return {
            "entity": self.entity,
            "events": [key.state() for key in self.events],
            "outcome": self.outcome,
            "window": self.window.state(),
            "active": self.active.state() if self.active else None,
            "time_format": self.time_format.state(),
        }

    @classmethod
    def load(cls, record: GoalRecord) -> "Goal":
        return cls(
            entity=record["entity"],
            events=tuple(map(Key.load, record["events"])),
            outcome=record["outcome"],
            window=Span(*record["window"]),
            active=Span(*record["active"]) if record["active"] else None,
            time_format=TimeFormat.load(record["time_format"]),
        )


def path_to_entities(database: Database, events: str, entity: str) -> Path:
    """Find the one shortest chain of keys from the --events to the --entity."""
    schema = database.schema
    table, columns = table_and_columns(events, database.tables, "--events")
    if len(database.tables[table]) == 0:
        raise InputError(f"{table!r} has no rows, so there are no events.")
    paths: list[Path] = [(key,) for key in schema.keys_from(table) if columns in ((), key.columns)]
    for _ in range(_MOST_KEYS):
        found = [path for path in paths if path[-1].parent == entity]
        if len(found) > 1:
            ways = quoted(" then ".join(key.name for key in path) for path in found)
            raise InputError(
                f"{table!r} leads to {entity!r} in several ways: {ways}. Name the key in --events, "
                f"as in {found[0][0].name}, or remove one with --key TABLE.COLUMN=none."
            )
        if found and not schema.is_dated(table):
            raise InputError(f"{table!r} has no time. Name one with --time {table}.COLUMN.")
        if found:
            return found[0]
        paths = [(*path, key) for path in paths for key in schema.keys_from(path[-1].parent)]
    child = "+".join(columns) or "COLUMN"
    parent = "+".join(schema.primary_keys[entity]) or "COLUMN"
    raise InputError(
        f"No key leads from {events!r} to {entity!r}. "
        f"Give one, as in --key {table}.{child}={entity}.{parent}."
    )
