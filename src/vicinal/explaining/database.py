"""Explains an entity's forecast by the database's tables, columns and rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vicinal.arrays import Array
from vicinal.data.cells import as_text
from vicinal.data.database.database import Database
from vicinal.data.examples import Examples
from vicinal.explaining.occlusion import Part, Prediction, Reasons, find_reasons, largest_first
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.database.recent_outcomes import ComputedOutcomes
from vicinal.features.database.routes import own_streams, paths_up

_MOST_COLUMNS = 120
_MOST_ROWS = 48
_ROWS_OF_A_STREAM = 12
_SHOWN_CELLS = 4


@find_reasons.register
def _explain_entity(data: EncodedDatabase, prediction: Prediction) -> Reasons:
    """A table or a row is taken away, and a column is given its typical value throughout."""
    database = data.database
    entity = data.goal.entity
    example = prediction.example
    assert example.time is not None
    name = data.ids[int(example.seeds[0, 0])]
    reasons = prediction.reasons(
        f"{entity} {name} at {data.goal.time_format.show(example.time[0])}"
    )

    def without(table: str, rows: Array | slice) -> float:
        return prediction.fall(_with_database(data, database.hiding(table, rows)))

    others = [table for table in database.tables if table != entity]
    reasons.tables = largest_first([{"name": t, "effect": without(t, slice(None))} for t in others])
    telling = [entity, *(each["name"] for each in reasons.tables if each["effect"])]
    columns = [(table, column) for table in telling for column in data.values[table].columns]
    for table, column in columns[:_MOST_COLUMNS]:
        values = {**data.values, table: data.values[table].with_typical(column)}
        effect = prediction.fall(replace(data, values=values))
        reasons.columns.append({"name": f"{table}.{column}", "table": table, "effect": effect})
    reasons.columns = largest_first(reasons.columns)
    nearest = [each for each in dict.fromkeys(_nearest_rows(data, example)) if each[0] in telling]
    rows = [
        _row(data, t, row) | {"effect": without(t, np.array([row]))}
        for t, row in nearest[:_MOST_ROWS]
    ]
    reasons.rows = largest_first(rows)
    return reasons


def _with_database(data: EncodedDatabase, database: Database) -> EncodedDatabase:
    """Recent outcomes are made of events, so they must lose the same rows."""
    outcomes = data.outcomes
    if isinstance(outcomes, ComputedOutcomes):
        outcomes = replace(outcomes, events=database.stream(data.goal.events))
    return replace(data, database=database, outcomes=outcomes)


def _nearest_rows(data: EncodedDatabase, example: Examples) -> Iterator[tuple[str, int]]:
    """Yield the entity's parents, and then its latest rows, from each table in turn."""
    database = data.database
    entities = data.entities(example)
    times = data.times(example)
    for path in paths_up(database.schema, data.goal.entity):
        if (row := int(database.ancestors(path, entities, times)[0])) >= 0:
            yield path[-1].parent, row
    latest = [
        (path[0].table, database.stream(path).latest_rows(entities, times, _ROWS_OF_A_STREAM)[0])
        for path in own_streams(data)
    ]
    for back in range(_ROWS_OF_A_STREAM):
        yield from ((table, int(rows[back])) for table, rows in latest if rows[back] >= 0)


def _row(data: EncodedDatabase, name: str, row: int) -> Part:
    """Name a row by its id, its time and its first few cells, apart from its other dates."""
    database = data.database
    table = database.tables[name]
    values = data.values[name]

    def cell(column: str) -> str | None:
        cells = table[table.require(column, "the model was trained on it")][row : row + 1]
        return None if cells.dtype.is_nested() or cells.dtype.is_object() else as_text(cells)[0]

    own_id = database.ids(name)[row]
    time = database.times[name][row]
    shown_time = data.goal.time_format.show(time) if np.isfinite(time) else None
    columns = [column for column in table.columns if column in (*values.numbers, *values.coded)]
    cells = {column: cell(column) for column in columns}
    words = [f"{name} {own_id}" if database.schema.primary_keys[name] else f"{name}, row {own_id}"]
    words += [f"at {shown_time}"] if shown_time else []
    words += [f"{column} {text}" for column, text in cells.items() if text][:_SHOWN_CELLS]
    return {
        "name": ", ".join(words),
        "table": name,
        "id": own_id,
        "time": shown_time,
        "cells": cells,
    }
