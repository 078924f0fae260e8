"""Turns a request into examples from a database, their split, and the problem of each split."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.database.database import NEVER, Database
from vicinal.data.database.goal import Goal, path_to_entities
from vicinal.data.database.moments import Span
from vicinal.data.database.names import without_table
from vicinal.data.examples import Examples
from vicinal.data.labels import warn_of_leaks
from vicinal.data.splits import Split, check_split_options, warn_of_missing_classes
from vicinal.data.targets import Targets
from vicinal.errors import InputError, quoted
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.database.tables import TableEncoder
from vicinal.notes import Notes, count
from vicinal.options import flag
from vicinal.settings import Request
from vicinal.tasks import keeping
from vicinal.tasks.base import Task
from vicinal.tasks.future.examples import ExampleSource
from vicinal.tasks.future.given_labels import GivenLabels
from vicinal.tasks.future.opening import open_database
from vicinal.tasks.future.present import at_present, forecast_entities, horizon_of
from vicinal.tasks.future.windows import Windows
from vicinal.tasks.problem import Problem, Problems, Traits
from vicinal.tasks.reading import text_inputs
from vicinal.training import Run

NewTask = Callable[[Database, Goal, dict[str, TableEncoder]], Task]


class FutureProblems:
    """The rows are the labelled examples, and then the forecast from the present."""

    def __init__(self, request: Request, notes: Notes, new_task: NewTask) -> None:
        _check_options(request)
        self._request = request
        self._new_task = new_task
        self._opened = open_database(request, notes)
        assert self._opened.entity is not None
        whole = self._opened.database
        whole.require_times()
        goal = _goal(whole, self._opened.entity, request)
        database = whole.joined_to(goal.entity)
        if apart := [name for name in whole.tables if name not in database.tables]:
            notes.warn(f"No key joins {quoted(apart)} to {goal.entity!r}, so they are unused.")
        database, present = at_present(database, goal, notes)
        self._database = database
        _describe(database, goal, present, notes)
        source_class = Windows if goal.outcome else GivenLabels
        self._source: ExampleSource = source_class(database, goal, request, notes)
        listed = self._source.listed.examples
        assert listed.time is not None
        self._horizon = horizon_of(
            database, min(database.present, max(present, listed.time.max())), notes
        )
        entities = forecast_entities(database, goal, present, notes)
        entities = np.setdiff1d(entities, listed.seeds[0, listed.time == present])
        forecast = Examples(entities[None], time=np.full(len(entities), present))
        self._rows = Examples.joined([listed, forecast])
        self._describe_split(notes)

    def problems(self) -> Problems:
        return Problems([self._source.listed.split], self._build, self._kept())

    def _build(self, split: Split, run: Run, like: Problem | None = None) -> Problem:
        source = self._source
        database = self._database
        notes = run.notes
        table = source.listed.table
        targets = like.targets if like else self._targets(split, notes)
        truth = np.full((len(self._rows), len(targets.each)), np.nan)
        truth[: len(table)] = targets.read(table, notes)
        rows = replace(self._rows, y=truth)
        labelled = rows.take(slice(len(table)))
        warn_of_missing_classes(split, targets.as_labels(truth), notes)
        train = source.training_examples(split, labelled, targets)
        assert train.time is not None
        if added := max(len(train) - len(split.train), 0):
            notes.detail(f"Training also takes {count(added, 'example')} from times in between.")
        if like:
            task, values = like.task, like.data.values
        else:
            encoders = self._encoders(float(train.time.max()), run)
            task = self._new_task(database, source.goal, encoders)
            values = {
                name: each.read(database.tables[name], notes) for name, each in encoders.items()
            }
        data = EncodedDatabase(
            database=database,
            goal=source.goal,
            values=values,
            ids=source.listed.ids,
            outcomes=source.past_outcomes(labelled),
            horizon=self._horizon,
            has_whole_times=source.goal.time_format.are_whole(np.asarray(rows.time)),
            training=True,
        )
        _warn_of_giveaways(data, train, targets, notes)
        has_columns = bool(values[source.goal.entity].columns)
        arcs = sum(int((database.times[key.table] < NEVER).sum()) for key in database.schema.keys)
        return Problem(
            task=task,
            request=self._request,
            targets=targets,
            traits=Traits(len(train), arcs, has_columns, False, has_own_columns=has_columns),
            data=data,
            train=train,
            validation=rows.take(split.validation),
            scoring_data=data,  # Each example sees only its own past, so nothing need be hidden.
            test=rows.take(split.test),
            rows=rows,
            split=split,
        )

    def _targets(self, split: Split, notes: Notes) -> Targets:
        labels = self._source.labels(np.r_[split.train, split.validation], notes)
        return Targets.fit(labels, np.arange(len(split.train)))

    def _encoders(self, end: float, run: Run) -> dict[str, TableEncoder]:
        database = self._database
        schema = database.schema
        text = text_inputs(self._request, run)
        encoders = {}
        for name, table in database.tables.items():
            left_out = {column for each, column in self._opened.left_out if each == name}
            columns = table.without({*schema.structural_columns(name), *left_out})
            keys = [key.columns[0] for key in schema.keys_from(name) if len(key.columns) == 1]
            own_time = schema.own_times.get(name)
            keys = [each for each in keys if not own_time or each not in own_time.columns]
            categorical = [column for each, column in self._opened.categorical if each == name]
            rows = _rows_by(database, name, end)
            encoders[name] = TableEncoder.fit(
                table, columns, keys, rows, categorical, run.notes, text
            )
        return encoders

    def _kept(self) -> pl.DataFrame:
        """Take each --keep column from the table of labels, or else from the entities'."""
        table = self._source.listed.table
        entities = self._database.tables[self._source.goal.entity]
        columns = []
        for name in *self._source.shown_columns, *self._request.data.keep:
            name = without_table(name, entities)
            own = table if table.find_all([name]) else entities
            rows = np.arange(len(self._rows)) if own is table else self._rows.seeds[0]
            columns += keeping.columns_at(own, [name], rows).get_columns()
        return pl.DataFrame({column.name: column for column in columns})

    def _describe_split(self, notes: Notes) -> None:
        clock = self._source.goal.time_format
        assert self._rows.time is not None
        for name, rows in self._source.listed.split._asdict().items():
            if len(times := np.unique(self._rows.time[rows])):
                examples = count(len(rows), f"{name} example")
                period = f"from {clock.show(times[0])} to {clock.show(times[-1])}"
                notes.say(f"There are {examples}, at {count(len(times), 'time')} {period}.")


def _check_options(request: Request) -> None:
    """Raise any error that needs no table, before a large database is read."""
    forecast = request.forecast
    check_split_options(request.split)
    if forecast.entity is None:
        raise InputError("Name the table that the predictions are about with --entity.")
    if request.sources.labels is not None:
        if forecast.outcome:
            raise InputError("Choose one of --outcome and --labels.")
        if bool(forecast.active) != bool(forecast.events):
            raise InputError("With --labels, --events and --active go together.")
        return
    if request.label or request.split.split_column:
        raise InputError("--label and --split-column name columns of --labels, which is missing.")
    if missing := [flag(n) for n in ("events", "outcome", "window") if not getattr(forecast, n)]:
        raise InputError(
            f"Give {' and '.join(missing)}, or else your own labels with --labels and --label."
        )


def _goal(database: Database, entity: str, request: Request) -> Goal:
    forecast = request.forecast
    events = path_to_entities(database, forecast.events, entity) if forecast.events else ()
    clock = database.schema.time_format(events[0].table if events else None)
    return Goal(
        entity=entity,
        events=events,
        outcome=forecast.outcome,
        window=Span.parse(forecast.window, clock, "--window") if forecast.window else Span(),
        active=Span.parse(forecast.active, clock, "--active") if forecast.active else None,
        time_format=clock,
    )


def _describe(database: Database, goal: Goal, present: float, notes: Notes) -> None:
    schema = database.schema
    show = goal.time_format.show
    notes.say(f"The keys are {', '.join(map(str, schema.keys)) or 'none'} (or give --key).")
    times = [f"{name}.{'+'.join(own.columns)}" for name, own in schema.own_times.items()]
    times += [f"{name} through {key.name}" for name, key in schema.inherited_times.items()]
    notes.say(f"The times are {', '.join(times)} (or give --time).")
    notes.say(f"The present is {show(present)}.")
    database.warn_of_undated_children(notes)


def _rows_by(database: Database, table: str, end: float) -> Array:
    """List the rows that exist by a time. An undated one exists once a dated one names it."""
    exists = database.times[table] <= end
    if table not in database.schema.own_times and database.schema.has_dated_children(table):
        is_named = exists & (database.first_mentions(table) <= end)
        exists = is_named if is_named.any() else exists
    return np.flatnonzero(exists)


def _warn_of_giveaways(
    data: EncodedDatabase, train: Examples, targets: Targets, notes: Notes
) -> None:
    """Take one example of each entity, or any column that names it would seem to give it away."""
    entity = data.goal.entity
    table = data.database.tables[entity]
    latest = np.argsort(-data.times(train), kind="stable")
    rows, first = np.unique(data.entities(train)[latest], return_index=True)
    truth = np.full((len(table), len(targets.each)), np.nan)
    truth[rows[rows >= 0]] = train.truth[latest[first[rows >= 0]]]
    values = data.values[entity]
    columns = [*values.numbers, *values.coded]
    warn_of_leaks(table, columns, targets.as_labels(truth), rows[rows >= 0], notes)
