"""A database that has been read and encoded, and the questions that are put to it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.database.database import Database
from vicinal.data.database.names import without_table
from vicinal.data.examples import Examples
from vicinal.errors import InputError
from vicinal.estimators import Ensemble
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.database.recent_outcomes import ComputedOutcomes, GivenOutcomes, PastOutcomes
from vicinal.notes import Notes, count
from vicinal.tasks import keeping
from vicinal.tasks.asked_nodes import table_of_ids
from vicinal.tasks.base import Query, Question
from vicinal.tasks.forms import HeldSample
from vicinal.tasks.future.asking import id_names, read_asked
from vicinal.tasks.future.observing import observed_database
from vicinal.tasks.future.present import at_present, forecast_entities, horizon_of
from vicinal.tasks.holding import Holder

if TYPE_CHECKING:
    from vicinal.tasks.future.task import FutureTask


class Snapshot:
    """The database as of one present, with all that is derived from that."""

    def __init__(self, data: EncodedDatabase, present: float) -> None:
        self.data = data
        self.present = present

    @cached_property
    def keys(self) -> pl.Series:
        return self.data.ids.drop_nulls().cast(pl.String)

    @cached_property
    def entities(self) -> Array:
        """These are the entities that are active at the present."""
        data = self.data
        return forecast_entities(data.database, data.goal, self.present, Notes(quiet=True))


class HeldDatabase(Holder):
    """An entity is described from its own related rows, so an answer costs little.

    It keeps the snapshot of its own `at`, and that of the last other one that was asked for.
    """

    def __init__(
        self, task: "FutureTask", ensemble: Ensemble, database: Database, query: Query
    ) -> None:
        notes = query.run.notes
        self._task = task
        self._ensemble = ensemble
        self._database = database
        self._values = {
            n: each.read(database.tables[n], notes) for n, each in task.encoders.items()
        }
        self._usual = self._snapshot_at(query.at, notes)
        self._other: tuple[str, Snapshot] | None = None
        if query.drift:
            query.drift.see(observed_database(self._usual.data.database, self._usual.present))

    def precompute(self, query: Query) -> None:
        usual = self._usual
        examples = Examples(
            usual.entities[None, :1], time=np.full(len(usual.entities[:1]), usual.present)
        )
        if len(examples):
            self._ensemble.predict(usual.data, examples, query.run)

    def predict(self, query: Query) -> Iterator[pl.DataFrame]:
        data, examples, run, kept = self.question(query)
        # Only the naming of rows differs from the snapshot's, which has what earlier calls derived.
        shared = self._snapshot(query).data
        outputs = self._ensemble.predict(
            shared if shared.horizon == data.horizon else data, examples, run
        )
        return self._task.frames(data, examples, self._ensemble.targets, outputs, kept=kept)

    def with_tables(self, query: Query) -> Query:
        return query._replace(already_read=self)

    def count_examples(self, has_top: bool) -> int:
        return len(self._usual.entities)

    def sample(self) -> HeldSample:
        usual = self._usual
        rows = usual.entities[:1] if len(usual.entities) else np.arange(len(usual.data.ids))[:1]
        return HeldSample({self._task.goal.entity: usual.data.ids.gather(rows).to_list()})

    def question(self, query: Query) -> Question:
        if query.sources.database is not None:
            raise InputError("A database is held already, so give no other.")
        notes = query.run.notes
        snapshot = self._snapshot(query)
        data, present = snapshot.data, snapshot.present
        database, goal, ids = data.database, data.goal, data.ids
        times = None
        if query.ids is None:
            seeds = snapshot.entities
            if len(seeds) == 0:
                forecast_entities(database, goal, present, notes)  # This says why.
                raise InputError("There is no entity to predict.")
        else:
            table = table_of_ids(query, snapshot.keys, id_names(self._task.schema, goal.entity))
            asked = read_asked(table, database, goal, notes)
            seeds, ids, times = asked.seeds, asked.ids, asked.times
            goal = replace(goal, time_format=asked.time_format)
        times = np.full(len(seeds), present) if times is None else times
        if late := int((times > database.present).sum()):
            notes.warn(f"--for has {count(late, 'time')} after the present, predicted as of then.")
        latest = min(database.present, times.max(initial=present))
        data = replace(
            data,
            goal=goal,
            ids=ids,
            horizon=data.horizon if latest == present else horizon_of(database, latest, notes),
            has_whole_times=goal.time_format.are_whole(times),
        )
        entities = database.tables[goal.entity]
        kept = keeping.columns_at(entities, [without_table(n, entities) for n in query.keep], seeds)
        return Question(data, Examples(seeds[None], time=times), query.run, kept)

    def _snapshot(self, query: Query) -> Snapshot:
        if query.at is None:
            return self._usual
        if self._other is None or self._other[0] != str(query.at):
            self._other = str(query.at), self._snapshot_at(query.at, query.run.notes)
        return self._other[1]

    def _snapshot_at(self, at: object, notes: Notes) -> Snapshot:
        goal = self._task.goal
        database = self._database
        if at is not None:
            database = database.until(self._task.schema.time_format().parse(str(at), "--at"))
        database, present = at_present(database, goal, notes)
        outcomes: PastOutcomes = GivenOutcomes.none()
        if goal.outcome:
            events = database.stream(goal.events)
            outcomes = ComputedOutcomes(goal.outcome_in(database), events, goal.window)
        data = EncodedDatabase(
            database=database,
            goal=goal,
            values=self._values,
            ids=database.ids(goal.entity),
            outcomes=outcomes,
            horizon=horizon_of(database, present, notes),
            has_whole_times=True,
        )
        return Snapshot(data, present)
