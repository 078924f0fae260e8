"""The task of `fit future`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.database.database import Database
from vicinal.data.database.goal import Goal
from vicinal.data.database.names import require_table
from vicinal.data.database.schema import Schema
from vicinal.data.examples import Examples
from vicinal.data.profile import Profile
from vicinal.data.table import Table
from vicinal.data.target import Predicted
from vicinal.data.targets import Targets
from vicinal.errors import InputError
from vicinal.estimators import Ensemble
from vicinal.estimators.boosting import seconds_per_round
from vicinal.features.database.encoded import EncodedDatabase
from vicinal.features.database.routes import own_streams
from vicinal.features.database.tables import TableEncoder
from vicinal.io.databases.reading import read_database
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, Recipe, flag, option_names
from vicinal.settings import Request, Sources
from vicinal.store.checking import checked
from vicinal.store.database_records import FutureTaskRecord
from vicinal.store.records import State
from vicinal.tasks.base import Periods, Query, Question, Recipes, Task, embedding_columns
from vicinal.tasks.forms import Column, Form, HeldSample, id_column
from vicinal.tasks.future.asking import id_names
from vicinal.tasks.future.held import HeldDatabase
from vicinal.tasks.future.observing import profile_of_database
from vicinal.tasks.future.present import at_present
from vicinal.tasks.future.problems import FutureProblems
from vicinal.tasks.problem import Problem, Problems
from vicinal.training import Run

_MOST_PERIODS = 40
_FOR_TREES = 0.2  # This is a share of the budget.
_TREE_COLUMNS = 128
_RATE_TIMES_ROUNDS = 15  # Boosting has usually converged by the time this product is reached.
_FOREST_ROWS_A_SECOND = 800
_ENOUGH_FOR_WIDTH = 50_000


@dataclass(frozen=True)
class FutureTask(Task):
    example_option = "node"
    first_rung_epochs = 4
    network_without_graph = None
    # Data drift, so a blend of unlike models is safer, and the refit has more use for the time.
    tries_more_seeds = False

    schema: Schema
    goal: Goal
    encoders: dict[str, TableEncoder]

    @classmethod
    def problems(cls, request: Request, run: Run) -> Problems:
        def new_task(database: Database, goal: Goal, encoders: dict[str, TableEncoder]) -> Task:
            return cls(database.schema, goal, encoders)

        return FutureProblems(request, run.notes, new_task).problems()

    def candidates(self, problem: Problem, budget: float) -> Recipes:
        examples = len(problem.train)
        rounds = _FOR_TREES * budget / seconds_per_round(examples, _TREE_COLUMNS, problem.targets)
        rate = round(float(np.clip(_RATE_TIMES_ROUNDS / rounds, 0.04, 0.2)), 2)
        recipes: Recipes = {
            "graph-trees": {"model": "graph-trees", "lr": rate, "patience": round(1.6 / rate)},
            "graph-linear": {"model": "graph-linear"},
        }
        if examples <= _FOREST_ROWS_A_SECOND * budget:
            recipes["graph-forest"] = {"model": "graph-forest", "epochs": 20}
        is_large = examples > _ENOUGH_FOR_WIDTH
        wide = (
            {"hidden": 64, "batch_size": 256, "weight_decay": 3e-4, "dropout": 0.1}
            if is_large
            else {}
        )
        network = {"model": "typed-gnn", **wide}
        return recipes | {"typed-gnn": network, "shallow typed-gnn": {**network, "layers": 1}}

    def text_probe(self, problem: Problem) -> Recipe:
        return {"model": "graph-linear"}

    def baselines(self, problem: Problem) -> Recipes:
        own = ["trees", "linear"] if problem.traits.has_own_columns else []
        names = "constant", "recent-outcomes", "recent-trees", *own
        return {name.replace("-", "_"): {"model": name} for name in names}

    def with_edges_shuffled(self, problem: Problem) -> EncodedDatabase:
        """Each tested entity gets the related rows of another."""
        data = problem.scoring_data
        moved = np.arange(len(data.database.tables[self.goal.entity]))
        tested = np.intersect1d(problem.test.seeds[0], moved)
        moved[tested] = np.random.default_rng(0).permutation(tested)
        return replace(data, moved=moved, training=False)

    def units(self, examples: Examples) -> Array:
        return examples.seeds[0]

    def periods(self, examples: Examples) -> Periods:
        """Each time is a period. Very many times are grouped, with about as many rows in each."""
        assert examples.time is not None
        starts = np.unique(examples.time)
        if len(starts) > _MOST_PERIODS:
            shares = np.arange(_MOST_PERIODS) / _MOST_PERIODS
            starts = np.unique(np.quantile(examples.time, shares, method="lower"))
        numbers = np.searchsorted(starts, examples.time, "right") - 1
        return Periods(numbers, list(map(self.goal.time_format.show, starts)))

    def names(self, data: EncodedDatabase, examples: Examples) -> list[str]:
        assert examples.time is not None
        pairs = zip(data.ids.gather(examples.seeds[0]), examples.time, strict=True)
        return [f"{name} at {self.goal.time_format.show(time)}" for name, time in pairs]

    def sizes(self, data: EncodedDatabase, examples: Examples) -> Array:
        entities = data.entities(examples)
        sizes = np.zeros(len(examples), int)
        for stream in map(data.database.stream, own_streams(data)[:1]):
            sizes += stream.ends(entities, data.times(examples)) - stream.starts(entities)
        return sizes

    def columns(
        self,
        data: EncodedDatabase,
        examples: Examples,
        targets: Targets,
        predicted: list[Predicted],
        split: list[pl.Series],
    ) -> list[pl.Series]:
        return [*data.naming_columns(examples), *targets.columns(predicted), *split]

    def check_query(self, query: Query) -> None:
        sources = query.sources
        others = sources.nodes, sources.edges, sources.graphs, query.pairs, query.top, query.repeats
        if any(each is not None for each in others):
            raise InputError("A model from `fit future` takes --database, and no other tables.")
        for name in set(option_names(ColumnRoles)) - set(
            option_names(ColumnRoles, family="future")
        ):
            if getattr(query.roles, name):
                raise InputError(f"A model from `fit future` has no use for {flag(name)}.")

    def read(self, query: Query, ensemble: Ensemble) -> Iterator[Question]:
        if query.already_read is not None:
            yield query.already_read.question(query)
        else:
            yield self.hold(query, ensemble).question(query._replace(sources=Sources(), at=None))

    def hold(self, query: Query, ensemble: Ensemble) -> HeldDatabase:
        return HeldDatabase(self, ensemble, self._database(query), query)

    def form(self, ensemble: Ensemble, held: HeldSample | None) -> Form:
        if held is None:
            raise InputError("A model from `fit future` needs --database.")
        examples = held.ids[self.goal.entity]
        ids = {
            "id": id_column(next(iter(examples), 1), *id_names(self.schema, self.goal.entity)),
            "time": Column(None, is_optional=True, may_be_blank=False, aliases=("at",)),
        }
        return Form({"ids": {"ids": ids}}, ("at",), {"One entity": {"ids": examples}})

    def profile(self, problem: Problem, ensemble: Ensemble) -> Profile:
        """No prediction depends on this, so it may describe rows that fitting never saw."""
        database, present = at_present(problem.data.database, self.goal, Notes(quiet=True))
        return profile_of_database(database, present, self.encoders)

    def read_example(self, query: Query, ensemble: Ensemble, which: Any) -> Question:
        self.check_query(query)
        ids = Table(pl.DataFrame({"id": [str(which)]}), "--node")
        (question,) = self.read(query._replace(ids=ids), ensemble)
        if question.data.entities(question.examples)[0] < 0:
            raise InputError(f"{self.goal.entity} has no row with the id {which!r}.")
        return question

    def embed(self, query: Query, ensemble: Ensemble) -> Iterator[pl.DataFrame]:
        for data, examples, run, _ in self.read(query, ensemble):
            vectors = ensemble.lead.embed_examples(data, examples, run)
            if vectors is None:
                raise InputError("This model has no embeddings. Fit one with --model typed-gnn.")
            yield pl.DataFrame([*data.naming_columns(examples), *embedding_columns(vectors)])

    def state(self, ensemble: Ensemble) -> FutureTaskRecord:
        return {
            "schema": self.schema.state(),
            "goal": self.goal.state(),
            "encoders": [each.state(name) for name, each in self.encoders.items()],
        }

    @classmethod
    def load(cls, state: State) -> Self:
        record = checked(FutureTaskRecord, state)
        encoders = {each["table"]: TableEncoder.load(each) for each in record["encoders"]}
        return cls(Schema.load(record["schema"]), Goal.load(record["goal"]), encoders)

    def _database(self, query: Query) -> Database:
        """Read the tables that the model was trained on, and join them by the same keys."""
        wanted = [name for name in self.schema.tables if name not in self.schema.derived]

        def choose(names: list[str]) -> list[str]:
            return [require_table(name, names, "the model was trained on it") for name in wanted]

        notes = query.run.notes
        tables, _ = read_database(query.sources.database, query.roles.encoding, notes, choose)
        database = Database.with_schema(
            self.schema, dict(zip(wanted, tables.values(), strict=True))
        )
        database.warn_of_gaps(notes)
        return database
