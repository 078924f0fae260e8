"""Makes examples at many past times, and labels each by the outcome of its window."""

from typing import NamedTuple

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.database.database import Database
from vicinal.data.database.goal import Goal
from vicinal.data.database.moments import DAY
from vicinal.data.examples import Examples
from vicinal.data.labels import Label, read_label
from vicinal.data.splits import Split
from vicinal.data.table import Table
from vicinal.data.targets import Targets
from vicinal.errors import InputError
from vicinal.features.database.recent_outcomes import OUTCOME, ComputedOutcomes
from vicinal.notes import Notes, count
from vicinal.settings import Request
from vicinal.tasks.future.examples import Listed
from vicinal.tasks.future.present import longest_recent_gap

_MOST_WINDOWS = 2000
_FEWEST_WINDOWS_KEPT = 12
_MOST_CANDIDATES = 30_000_000  # This bounds the entities times the windows.
_MOST_EXAMPLES = 400_000, 60_000, 150_000  # These are for training, validation and the test.
_ENOUGH_TO_SCORE = 5000
_FEWEST_HELD_OUT = 3
_ENOUGH_TO_TRAIN = 60_000
_MOST_STARTS = 4  # With few examples, training windows also start between the usual times.
_SPARSE_END = 0.25
_COMPARED_WINDOWS = 4
_UNBORN_SHARE = 0.02


class _Window(NamedTuple):
    start: float
    end: float
    entities: Array


class Windows:
    """The windows lie end to end. The last one ends at the present, or with the events."""

    def __init__(self, database: Database, goal: Goal, request: Request, notes: Notes) -> None:
        self.goal = goal
        self.shown_columns = [OUTCOME]
        self._database = database
        self._request = request
        self._events = database.stream(goal.events)
        self._outcome = goal.outcome_in(database)
        self._entities = goal.every_entity(database)
        self._event_times = np.unique(database.dated_times(goal.events[0].table))
        if len(self._events) == 0 or len(self._event_times) == 0:
            raise InputError(
                f"No row of {goal.events[0].table!r} belongs to a row of {goal.entity!r} by the "
                "present. Check --at, and the keys that `vicinal inspect` shows."
            )
        windows = self._past_windows(self._last_end(notes), notes)
        self.listed = self._listed(self._parts(windows), notes)
        self._warn_of_unborn_entities(notes)

    def labels(self, rows: Array, notes: Notes) -> list[Label]:
        table = self.listed.table
        values = table[OUTCOME].gather(rows)
        if values.n_unique() < 2:
            raise InputError(
                f"--outcome {self.goal.outcome!r} is {values[0]!r} for every example before the "
                "test, so there is nothing to learn."
            )
        is_amount = values.dtype.is_numeric() and not ((values == 0) | (values == 1)).all()
        stated = self._request.data.label_type or ("number" if is_amount else "class")
        return [read_label(table.with_frame(values.to_frame()), OUTCOME, stated, notes)]

    def training_examples(self, split: Split, labelled: Examples, targets: Targets) -> Examples:
        """The added windows overlap the usual ones, and end no later than the last of those."""
        train = labelled.take(split.train)
        assert train.time is not None
        starts = np.unique(train.time)
        length = self.goal.window.length
        moments = len(self._event_times) * length / max(np.ptp(self._event_times), length)
        number = int(min(_ENOUGH_TO_TRAIN // len(train), moments, _MOST_STARTS))
        shifts = length * np.arange(1, number) / max(number, 1)
        unit = DAY if length >= DAY else 1  # Whole days keep the time of day.
        shifted = (starts[:, None] - np.setdiff1d(shifts // unit * unit, [0])).ravel()
        shifted = shifted[shifted >= self._event_times[0]]
        if len(shifted) == 0:
            return train
        windows = list(map(self._window, shifted, self.goal.window.after(shifted)))
        examples, table = self._labelled(windows)
        more = Examples(examples.seeds, targets.read(table, Notes(quiet=True)), examples.time)
        return Examples.joined([train, more.take(more.is_labelled)])

    def past_outcomes(self, labelled: Examples) -> ComputedOutcomes:
        return ComputedOutcomes(self._outcome, self._events, self.goal.window)

    def _last_end(self, notes: Notes) -> float:
        """A stated present ends the last window, unless the events stop well before it."""
        present = self._database.present
        last = float(self._event_times[-1])
        if present == np.inf or present <= last + longest_recent_gap(self._event_times):
            return last if present == np.inf else present
        if present - last < self.goal.window.length / 20:
            return present
        notes.warn(
            f"{self.goal.events[0].table} has no row after {self.goal.time_format.show(last)}, "
            "so the last window ends then, and not at the present."
        )
        return last

    def _past_windows(self, last_end: float, notes: Notes) -> list[_Window]:
        span = self.goal.window
        fitting = int((last_end - self._event_times[0]) / span.length) + 1
        affordable = _MOST_CANDIDATES // max(len(self._entities), 1)
        most = int(np.clip(affordable, _FEWEST_WINDOWS_KEPT, _MOST_WINDOWS))
        number = min(fitting, most)
        bounds = span.after(np.full(number + 1, last_end), np.arange(-number, 1))
        bounds = bounds[bounds >= self._event_times[0]]
        if fitting > most + 1:
            notes.say(f"Examples come from the last {number:,} windows. They see all earlier rows.")
        self._warn_of_sparse_end(bounds, notes)
        windows = map(self._window, bounds[:-1], bounds[1:])
        return [each for each in windows if len(each.entities)]

    def _window(self, start: float, end: float) -> _Window:
        entities = self.goal.entities_at(self._database, start, self._entities)
        if self._outcome.of_no_events[0] is None:
            first, stop = (
                self._events.ends(entities, np.full(len(entities), t)) for t in (start, end)
            )
            entities = entities[stop > first]
        return _Window(start, end, entities.astype(np.int32))

    def _parts(self, windows: list[_Window]) -> list[list[_Window]]:
        """Divide the windows among training, validation and the test, in order of time."""
        options = self._request.split
        sizes = [len(each.entities) for each in reversed(windows)]

        def held_out(name: str, later: int) -> int:
            """By default, a part takes only the windows it needs, so that training is recent."""
            share = getattr(options, name)
            number = max(round(share * len(windows)), 1) if share else 0
            enough = 1 + int(np.searchsorted(np.cumsum(sizes[later:]), _ENOUGH_TO_SCORE))
            return (
                number if name in options.from_user else min(number, max(enough, _FEWEST_HELD_OUT))
            )

        test = held_out("test_fraction", 0)
        validation = held_out("val_fraction", test)
        train = len(windows) - validation - test
        if train < 1:
            clock = self.goal.time_format
            first, last = (clock.show(self._event_times[k]) for k in (0, -1))
            raise InputError(
                f"There is too little history. The events run from {first} to {last}, which gives "
                f"{count(len(windows), 'window')} with examples, and training, validation and the "
                "test need one each. Give a shorter --window."
            )
        return [windows[:train], windows[train : train + validation], windows[train + validation :]]

    def _listed(self, parts: list[list[_Window]], notes: Notes) -> Listed:
        random = np.random.default_rng(self._request.settings.seed)
        labelled = []
        for name, windows, most in zip(Split._fields, parts, _MOST_EXAMPLES, strict=True):
            total = sum(len(each.entities) for each in windows)
            if total > most:
                notes.say(f"The {name} examples are a random {most / total:.0%} of {total:,}.")
                windows = [
                    each._replace(
                        entities=each.entities[random.random(len(each.entities)) < most / total]
                    )
                    for each in windows
                ]
            labelled.append(self._labelled(windows))
        examples, tables = zip(*labelled, strict=True)
        if len(examples[0]) == 0:
            raise InputError(f"--outcome {self.goal.outcome!r} is NULL in every training window.")
        ends = np.cumsum([len(each) for each in examples])
        split = Split(*np.split(np.arange(ends[-1]), ends[:-1]))
        table = Table(pl.concat(each.frame for each in tables), "--outcome")
        return Listed(
            Examples.joined(list(examples)), table, split, self._database.ids(self.goal.entity)
        )

    def _labelled(self, windows: list[_Window]) -> tuple[Examples, Table]:
        sizes = [len(each.entities) for each in windows]
        entities = np.concatenate([np.empty(0, int), *(each.entities for each in windows)])
        starts = np.repeat([each.start for each in windows], sizes)
        ends = np.repeat([each.end for each in windows], sizes)
        events = self._events
        first, stop = events.ends(entities, starts), events.ends(entities, ends)
        values = self._outcome.of_entries(events, first, stop)
        examples = Examples(entities[None], time=starts).take(values.is_not_null().to_numpy())
        return examples, Table(values.drop_nulls().to_frame(OUTCOME), "--outcome")

    def _warn_of_sparse_end(self, bounds: Array, notes: Notes) -> None:
        """A few stray rows after the true end of the data would make everyone seem to leave."""
        bounds = bounds[-_COMPARED_WINDOWS - 1 :]
        if len(bounds) < 3:
            return
        with_middles = np.sort(np.r_[bounds, (bounds[:-1] + bounds[1:]) / 2])
        later = np.searchsorted(with_middles, self._events.times)
        halves = np.bincount(later, minlength=len(with_middles) + 1)[1:-1]
        if halves[-1] + 3 < _SPARSE_END * halves[:-2].min():
            notes.warn(
                f"The second half of the last window has {count(halves[-1], 'event')}, against at "
                f"least {halves[:-2].min():,} in the halves before. If the data end sooner than "
                f"{self.goal.time_format.show(bounds[-1])}, give that time as --at."
            )

    def _warn_of_unborn_entities(self, notes: Notes) -> None:
        database = self._database
        entity = self.goal.entity
        schema = database.schema
        if self.goal.active or entity in (*schema.own_times, *schema.derived):
            return
        examples = self.listed.examples
        share = (database.first_mentions(entity)[examples.seeds[0]] > examples.time).mean()
        if share > _UNBORN_SHARE and self._outcome.of_no_events[0] is not None:
            notes.warn(
                f"{entity} has no time of its own, and {share:.0%} of the examples come before "
                "their entity's first dated row, when it may not have existed. That flatters the "
                f"scores. Give --active, or --time {entity}.COLUMN."
            )
