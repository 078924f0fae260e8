"""Takes the examples from the user's own table of ids, times and labels."""

from dataclasses import replace

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.cells import filled
from vicinal.data.database.database import Database
from vicinal.data.database.goal import Goal
from vicinal.data.database.moments import DAY, YEAR, Span
from vicinal.data.database.streams import Stream
from vicinal.data.examples import Examples
from vicinal.data.labels import Label, read_labels
from vicinal.data.splits import Split, SplitCandidates, split_rows
from vicinal.data.targets import Targets
from vicinal.errors import InputError, quoted
from vicinal.features.database.recent_outcomes import GivenOutcomes
from vicinal.io.reading import read_table
from vicinal.notes import Notes, count
from vicinal.settings import Request
from vicinal.tasks.future.asking import read_asked
from vicinal.tasks.future.examples import Listed
from vicinal.tasks.future.present import horizon_of

_WINDOWS_IN_HISTORY = 50  # If nothing shows the window, spans are measured in such a part.


class GivenLabels:
    """A label is known one window after its time."""

    def __init__(self, database: Database, goal: Goal, request: Request, notes: Notes) -> None:
        self.shown_columns: list[str] = []
        self._request = request
        table = read_table(request.sources.labels, "labels", request.roles.encoding, notes)
        if not request.label:
            raise InputError(f"Name the column to predict with --label: {quoted(table.columns)}.")
        columns = [table.require(name, "--label") for name in request.label]
        asked = read_asked(table, database, goal, notes, besides=columns)
        if asked.times is None or asked.time_column is None:
            raise InputError(f"{table.name} needs a column 'time', with the time of each label.")
        if (asked.seeds >= len(database.tables[goal.entity])).all():
            raise InputError(f"No id in {table.name} is that of a row of {goal.entity!r}.")
        self._id_columns = [*asked.id_columns, asked.time_column]
        times = asked.times
        if repeats := len(times) - pl.DataFrame([asked.seeds, times]).n_unique():
            notes.warn(f"{table.name} repeats an id and a time in {count(repeats, 'row')}.")
        window = goal.window if request.forecast.window else _usual_gap(asked.seeds, times, notes)
        self._known_at = window.after(times)
        if not window.length:
            history = database.last_time - database.first_time
            window = Span(0, max(history / _WINDOWS_IN_HISTORY, 1.0))
        self.goal = replace(goal, window=window, time_format=asked.time_format)

        has_label = np.any([_is_filled(table[column]) for column in columns], axis=0)
        has_inputs = times <= horizon_of(database, times.max(), Notes(quiet=True))
        self._is_learnable = has_label & has_inputs & (self._known_at <= database.present)
        examples = Examples(asked.seeds[None], time=times)
        candidates = SplitCandidates(table, has_label, np.zeros(len(table), int), times=times)
        self.listed = Listed(
            examples, table, self._split(candidates, asked.time_column, notes), asked.ids
        )

    def labels(self, rows: Array, notes: Notes) -> list[Label]:
        table = self.listed.table
        own = table.with_frame(table.frame[rows])
        request = self._request
        return read_labels(own, request.label, self._id_columns, request.data.label_type, notes)

    def training_examples(self, split: Split, labelled: Examples, targets: Targets) -> Examples:
        """A refit takes every label that is known by the present."""
        is_refit = len(split.train) > len(self.listed.split.train)
        train = labelled.take(np.flatnonzero(self._is_learnable) if is_refit else split.train)
        return train.take(train.is_labelled)

    def past_outcomes(self, labelled: Examples) -> GivenOutcomes:
        known_at = np.where(self._is_learnable, self._known_at, np.inf)
        stream = Stream.of(labelled.seeds[0], known_at, len(self.listed.ids))
        return GivenOutcomes(stream, labelled.truth)

    def _split(self, candidates: SplitCandidates, time_column: str, notes: Notes) -> Split:
        request = self._request
        times = candidates.times
        assert times is not None
        column = request.split.split_column or candidates.table.find("split")
        options = replace(request.split, split_column=column, time_column=time_column)
        if late := int((candidates.is_eligible & ~self._is_learnable).sum()):
            notes.say(f"Nothing is learnt from {count(late, 'label')} later than the data or --at.")
        if not self._is_learnable.any():
            raise InputError(f"{candidates.table.name} has no label that is known by the present.")
        if not column:
            candidates = candidates._replace(is_eligible=self._is_learnable)
        (split,) = split_rows(candidates, options, request.settings.seed, notes)
        if column:
            self._is_learnable &= np.isin(np.arange(len(times)), np.concatenate(split))
        train, validation = (part[self._is_learnable[part]] for part in split[:2])

        def overlaps(part: Array, later: Array) -> Array:
            return self._known_at[part] > times[later].min(initial=np.inf)

        is_late = overlaps(train, np.r_[validation, split.test]), overlaps(validation, split.test)
        if number := sum(int(each.sum()) for each in is_late):
            overlap = (
                f"The windows of {count(number, 'label')} reach into a later part of the split"
            )
            if column:
                notes.warn(f"{overlap}, which can leak the future into the scores.")
            else:
                notes.say(f"{overlap}, so only the refit learns from them.")
                train, validation = train[~is_late[0]], validation[~is_late[1]]
        if len(train) == 0:
            raise InputError(
                "There is too little history: no training label's window ends in time."
            )
        return Split(train, validation, split.test)


def _is_filled(cells: pl.Series) -> Array:
    return (cells if cells.dtype.is_nested() else filled(cells)).is_not_null().to_numpy()


def _usual_gap(seeds: Array, times: Array, notes: Notes) -> Span:
    """Take the window to be the usual time from one of an entity's labels to its next."""
    order = np.lexsort([times, seeds])
    gaps = np.diff(times[order])[np.diff(seeds[order]) == 0]
    gaps = gaps[gaps > 0]
    if len(gaps) == 0:
        notes.warn("Without --window, each label is taken to be known at its own time.")
        return Span()
    gap = float(np.quantile(gaps, 0.25, method="lower"))
    months = Span(round(12 * gap / YEAR))
    is_monthly = gap >= 28 * DAY and np.isin(months.after(times), times).mean() > 0.5
    window = months if is_monthly else Span(0, gap)
    notes.say(f"Each label is taken to be known {window} after its time (or give --window).")
    return window
