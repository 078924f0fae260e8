"""What `inspect` says of a database."""

from typing import Any

import numpy as np

from vicinal.data.database.database import Database
from vicinal.data.database.joining import ORPHAN
from vicinal.data.database.schema import Key
from vicinal.data.database.time_search import time_columns
from vicinal.notes import Notes
from vicinal.settings import Request
from vicinal.tasks.future.opening import Opened, open_database


def database_facts(request: Request, notes: Notes) -> dict[str, Any]:
    opened = open_database(request, notes)
    database = opened.database
    database.warn_of_undated_children(notes)
    schema = database.schema
    if not schema.own_times:
        notes.warn("No table has a time. Name one with --time TABLE.COLUMN.")
    return {
        "tables": [_table_facts(opened, name) for name in schema.tables],
        "keys": list(map(str, schema.keys)),
        "links": [_key_facts(database, key) for key in schema.keys],
    }


def _table_facts(opened: Opened, name: str) -> dict[str, Any]:
    database = opened.database
    schema = database.schema
    table = database.tables[name]
    own = schema.own_times.get(name)
    through = schema.inherited_times.get(name)
    times = database.dated_times(name)
    show = schema.time_format().show
    left_out = sorted(column for each, column in opened.left_out if each == name)
    columns = table.without({*schema.structural_columns(name), *left_out})
    return {
        "name": name,
        "rows": len(table),
        "primary_key": "+".join(schema.primary_keys[name]) or None,
        "time": "+".join(own.columns) if own else None,
        "time_from": through.parent if through else None,
        "time_key": "+".join(through.columns) if through else None,
        "period": [show(times.min()), show(times.max())] if len(times) else None,
        "other_dates": list(time_columns(table, columns)),
        "columns": columns,
        "left_out": left_out,
    }


def _key_facts(database: Database, key: Key) -> dict[str, Any]:
    rows = database.parents[key]
    return {
        "key": str(key),
        "table": key.table,
        "columns": "+".join(key.columns),
        "parent": key.parent,
        "joined": int(np.count_nonzero(rows >= 0)),
        "orphans": int(np.count_nonzero(rows == ORPHAN)),
    }
