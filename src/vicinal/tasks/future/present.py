"""Settles the time that a forecast is made from, and the entities that it is for."""

import numpy as np

from vicinal.arrays import Array
from vicinal.data.database.database import Database
from vicinal.data.database.goal import Goal
from vicinal.notes import Notes

_WINDOWS_OF_SILENCE = 3


def present_of(database: Database, goal: Goal, notes: Notes) -> float:
    """Return the stated present, or else the database's last time.

    A calendar or a mistyped year may run far beyond the events, whose last time then serves.
    """
    present = database.last_time
    if database.present < np.inf:
        return database.present
    times = np.unique(database.dated_times(goal.events[0].table)) if goal.outcome else np.empty(0)
    if len(times) == 0 or present - times[-1] <= goal.window.length / 4:
        return present
    silence = max(_WINDOWS_OF_SILENCE * goal.window.length, longest_recent_gap(times))
    chosen = float(times[-1]) if present - times[-1] > silence else present
    show = goal.time_format.show
    notes.warn(
        f"The database runs to {show(present)}, but {goal.events[0].table} ends on "
        f"{show(times[-1])}. The forecast is from {show(chosen)} (or give --at)."
    )
    return chosen


def horizon_of(database: Database, present: float, notes: Notes) -> float:
    """Return the present, unless the data stop well before it.

    Every entity would then seem to have gone quiet, so it is described as of an earlier time.
    """
    last = database.last_time
    if present <= last:
        return present
    times = np.unique(np.concatenate([database.dated_times(name) for name in database.tables]))
    horizon = min(present, last + longest_recent_gap(times))
    if horizon < present:
        clock = database.schema.time_format()
        notes.warn(
            f"The database has no row between {clock.show(last)} and {clock.show(present)}. "
            f"Predictions for later times are made as of {clock.show(horizon)}."
        )
    return horizon


def longest_recent_gap(times: Array) -> float:
    """Return the longest pause in the last half of some distinct and ascending times."""
    return float(np.diff(times[(len(times) - 1) // 2 :]).max(initial=0))


def forecast_entities(database: Database, goal: Goal, present: float, notes: Notes) -> Array:
    entities = goal.entities_at(database, present, goal.every_entity(database))
    if len(entities) == 0:
        notes.warn(
            f"No row of {goal.entity} is active at {goal.time_format.show(present)}, so there is "
            "no forecast. Give an earlier --at."
        )
    return entities
