"""Settles the time that a forecast is made from, and the entities that it is for."""

import numpy as np

from vicinal.arrays import Array
from vicinal.data.database.database import Database
from vicinal.data.database.goal import Goal
from vicinal.data.database.moments import YEAR
from vicinal.errors import InputError
from vicinal.notes import Notes

_WINDOWS_OF_SILENCE = 3
_STRAY_SHARE = 0.002
_FEW_STRAYS = 2


def at_present(database: Database, goal: Goal, notes: Notes) -> tuple[Database, float]:
    """Return the stated present, or else the database's last time, with the rows up to then.

    A calendar or a mistyped year may run far beyond the events, whose last time then serves.
    """
    if database.present < np.inf:
        return database, database.present
    present = _last_known_time(database)
    if not goal.events:
        return database, present
    table = goal.events[0].table
    times = np.unique(database.dated_times(table))
    if len(times) == 0:
        raise InputError(f"{table!r} has no dated row, so there are no events.")
    present = max(present, float(times[-1]))
    strays = int(min(_FEW_STRAYS + _STRAY_SHARE * len(times), len(times) // 10))
    usual = times[: len(times) - strays]
    silence = _WINDOWS_OF_SILENCE * max(goal.window.length, longest_recent_gap(usual))
    ends = np.r_[times[len(usual) - 1 :], present]
    last = float(min(ends[:-1][np.diff(ends) > silence], default=times[-1]))
    if present - last <= goal.window.length / 4 or not goal.window.length:
        return database, present
    chosen = last if present - last > silence else present
    show = goal.time_format.show
    notes.warn(
        f"The database runs to {show(present)}, but {table} seems to end on {show(last)}. "
        f"The forecast is from {show(chosen)} (or give --at)."
    )
    return database if chosen == present else database.until(chosen), chosen


def _last_known_time(database: Database) -> float:
    """A year or a month is dated by its end, which may be still to come."""
    schema = database.schema
    coarse = [
        name for name in schema.own_times if schema.time_format(name).kind in ("year", "month")
    ]
    finer = [database.dated_times(name) for name in schema.own_times if name not in coarse]
    last = max((times.max(initial=-np.inf) for times in finer), default=-np.inf)
    return float(last) if last > database.last_time - YEAR else database.last_time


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
            f"So that not everyone seems to have left, later times count as {clock.show(horizon)}."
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
