"""What the tasks over one graph's tables share: nodes, edges and links."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data import timeline
from vicinal.data.additions import Additions
from vicinal.data.clock import table_key
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Examples, KnownLabels, Subject
from vicinal.data.labels import Label
from vicinal.data.nodes import as_keys
from vicinal.data.profile import Observed, Profile
from vicinal.data.splits import (
    Split,
    SplitCandidates,
    check_split_options,
    split_rows,
)
from vicinal.data.table import Table
from vicinal.data.targets import Targets
from vicinal.errors import InputError
from vicinal.estimators import Ensemble
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoded import EncodedTables
from vicinal.notes import Notes
from vicinal.options import Recipe
from vicinal.settings import Request
from vicinal.store.checking import checked
from vicinal.store.records import State, TablesTaskRecord
from vicinal.tasks import keeping, with_time
from vicinal.tasks.base import Query, Question, Task, embedding_columns
from vicinal.tasks.held_graph import HeldGraph
from vicinal.tasks.holding import Holder
from vicinal.tasks.observing import observed_graph, profile_of_graph
from vicinal.tasks.problem import Problem, Problems, Traits
from vicinal.tasks.reading import read_tables
from vicinal.tasks.split_table import SplitTable
from vicinal.tasks.stored_labels import StoredLabels
from vicinal.tasks.table_encoder import TableEncoder
from vicinal.tasks.table_problems import TableProblems, traits_of
from vicinal.training import Run
from vicinal.training.planning import plan_training

_SECONDS_PER_OUTPUT = 3e-8
# A node type that no relation leads to would be lost without the residual.
DEFAULTS_FOR_TYPES: Recipe = {"input_linear": True, "output_linear": True, "residual": "plain"}

# Each is a node type with some of its keys.
NamedNodes: TypeAlias = list[tuple[str, pl.Series]]


class Asked(NamedTuple):
    """What a query asks about."""

    dataset: Dataset  # It has any nodes that only the query names.
    examples: Examples
    table: Table | None = None  # The examples' own columns are here, if they have any.
    rows: Array | None = None  # These are the examples' rows in it. None is all of them.


@dataclass(frozen=True)
class TableTask(Task):
    encoder: TableEncoder
    labels: StoredLabels | None

    # A full-batch epoch takes about this long on one core, for each unit of `Traits.work`.
    seconds_per_work: ClassVar[float]

    # What each task says for itself

    @classmethod
    def prepare(cls, dataset: Dataset, request: Request) -> tuple[Dataset, Request]:
        """Change the tables or the request before fitting, such as to derive a label."""
        return dataset, request

    @classmethod
    @abstractmethod
    def subject_of(cls, dataset: Dataset, request: Request) -> Subject:
        """Choose the table whose rows are predicted."""

    @classmethod
    @abstractmethod
    def read_labels(
        cls, dataset: Dataset, subject: Subject, request: Request, notes: Notes
    ) -> list[Label]:
        """Read what is to be predicted, for each row of that table."""

    @classmethod
    def read_truth(
        cls, dataset: Dataset, subject: Subject, targets: Targets, notes: Notes
    ) -> Array:
        """Read the same labels from rows that the targets were not fitted on."""
        return targets.read(subject.table_in(dataset), notes)

    @classmethod
    def splits(
        cls, dataset: Dataset, subject: Subject, labels: list[Label], request: Request, notes: Notes
    ) -> list[Split]:
        candidates = SplitCandidates.labelled(subject.table_in(dataset), labels)
        candidates = candidates._replace(times=subject.rows_in(dataset).times)
        return split_rows(candidates, request.split, request.split_seed, notes)

    @classmethod
    def fit_example_columns(
        cls, dataset: Dataset, subject: Subject, rows: Array, request: Request, run: Run
    ) -> ColumnEncoders:
        """Fit encoders to the columns of an example's own row, unless that row is a node's."""
        return ColumnEncoders([])

    @classmethod
    @abstractmethod
    def visible(
        cls, table: SplitTable, subject: Subject, seed: int, notes: Notes
    ) -> tuple[Dataset, KnownLabels | None]:
        """Return the graph and the labels that a model may see. Every leakage rule is here.

        With times, `data.timeline` further limits what each example sees of them.
        """

    @classmethod
    def examples(
        cls, past: SplitTable, whole: SplitTable, subject: Subject, seed: int, notes: Notes
    ) -> tuple[Examples, Examples, Examples]:
        """Return the training and validation examples from `past`, and the test's from `whole`."""
        train = past.rows.take(past.split.train)
        return train, past.rows.take(past.split.validation), whole.rows.take(whole.split.test)

    @classmethod
    @abstractmethod
    def training_nodes(cls, visible: Dataset, subject: Subject, split: Split) -> dict[str, Array]:
        """List the nodes that encoders are fitted on, when there are no times."""

    @classmethod
    def defaults(cls, dataset: Dataset, subject: Subject, has_time: bool) -> Recipe:
        """Return the defaults that this data calls for."""
        return with_time.DEFAULTS if has_time else {}

    @classmethod
    def planned(cls, request: Request, data: EncodedTables, train: Examples, run: Run) -> Request:
        """Add the defaults for mini-batches, if they are needed."""
        return plan_training(request, data, cls.rows_per_epoch(train), run)

    @classmethod
    def rows_per_epoch(cls, train: Examples) -> int:
        return len(train)

    def check_for_leaks(self, problem: Problem, past: SplitTable, notes: Notes) -> None:
        """Warn of anything in the training rows that gives the answers away."""

    def completed(self, dataset: Dataset) -> Dataset:
        """Add to new tables whatever every question about them needs. Twice is as once."""
        return dataset

    @abstractmethod
    def asked(self, dataset: Dataset, query: Query) -> Asked:
        """Decide what is asked of new tables. An example with no time of its own has NaN."""

    @abstractmethod
    def encoded(self, dataset: Dataset, targets: Targets, notes: Notes) -> EncodedTables:
        """Return what a model may see of new tables."""

    def present(self, data: EncodedTables) -> float:
        """Return the time of an example that has none of its own."""
        return timeline.present(data.dataset)

    # What each task says for itself, about tables that are held

    @abstractmethod
    def about_additions(self, query: Query, additions: Additions) -> Query:
        """If a query does not say what to predict, make it ask about the rows that it adds."""

    @abstractmethod
    def named_nodes(self, dataset: Dataset, query: Query) -> tuple[Query, NamedNodes]:
        """Read the query's ids or pairs, and return it with that table in place of its source."""

    @abstractmethod
    def usual_examples(self, data: EncodedTables) -> Examples:
        """Return a few examples, whose prediction derives all that later ones will need."""

    def is_changed_by(self, additions: Additions, targets: Targets) -> bool:
        """Say whether these rows could change the prediction of anything that is held."""
        return bool(additions)

    def has_lost_labels(self, dataset: Dataset, targets: Targets) -> bool:
        """This is as `Encoded.is_another_graph`."""
        return False

    def for_parts(self, dataset: Dataset, targets: Targets, notes: Notes) -> Self:
        """Return the task that gives on a part of the dataset what this one gives on all of it."""
        return self

    # Fitting

    @classmethod
    def problems(cls, request: Request, run: Run) -> Problems:
        check_split_options(request.split)
        return cls.problems_of(read_tables(request, run.notes), request, run)

    @classmethod
    def problems_of(cls, dataset: Dataset, request: Request, run: Run) -> Problems:
        notes = run.notes
        dataset, request = cls.prepare(dataset, request)
        subject = cls.subject_of(dataset, request)
        kept = keeping.columns_of_examples(
            subject.table_in(dataset),
            dataset,
            subject,
            subject.seeds_in(dataset),
            request.data.keep,
        )
        request = replace(request, has_time=request.split.time_column is not None)
        request = request.with_defaults(cls.defaults(dataset, subject, request.has_time))
        clock = None
        if request.has_time:
            dataset, clock = with_time.read_times(dataset, subject, request, notes)
        # With times, the labels are read again from the past alone, and the notes come from that.
        labels = cls.read_labels(dataset, subject, request, Notes(quiet=True) if clock else notes)
        splits = cls.splits(dataset, subject, labels, request, notes)
        if clock:
            clock = with_time.find_copies(dataset, subject, splits[0], clock, notes)
            dataset = with_time.with_pairs_dated(dataset, subject, clock)
        return Problems(splits, TableProblems(cls, dataset, subject, labels, clock, request), kept)

    def epoch_seconds(self, problem: Problem) -> float:
        if problem.traits.is_sampled:  # Such an epoch can be stopped after any few steps.
            return 0.0
        outputs = len(problem.rows) * problem.targets.width
        return problem.traits.work * self.seconds_per_work + outputs * _SECONDS_PER_OUTPUT

    def text_probe(self, problem: Problem) -> Recipe:
        return {"model": "linear" if problem.traits.is_huge else "graph-linear"}

    def traits_with_text(self, problem: Problem, form: str) -> Traits:
        return traits_of(problem.data.with_text(form), problem.train, problem.request)

    def with_edges_shuffled(self, problem: Problem) -> EncodedTables | None:
        if problem.traits.is_huge or not problem.request.task.takes_label:
            return None
        return problem.scoring_data.shuffled(np.random.default_rng(problem.request.split_seed))

    # Using a saved model

    def read(self, query: Query, ensemble: Ensemble) -> Iterator[Question]:
        dataset = self.read_graph(query, ensemble)
        yield self.question(dataset, self.with_pairs_seen(dataset, query), ensemble)

    def with_pairs_seen(self, dataset: Dataset, query: Query) -> Query:
        """Read the query's pairs, if it has any, and look for drift in them."""
        if query.pairs is None or query.drift is None or self.encoder.subject.relation is None:
            return query
        read, named = self.named_nodes(dataset, query)
        types = dict.fromkeys(name for name, _ in named)
        keys = {t: pl.concat(each for name, each in named if name == t) for t in types}
        query.drift.see(Observed({table_key(self.encoder.subject.relation): read.pairs}, keys))
        return read

    def read_graph(self, query: Query, ensemble: Ensemble) -> Dataset:
        if query.already_read is not None:
            return query.already_read
        dataset = self.encoder.read(query)
        self.check_rows(dataset, query, ensemble)
        if query.drift:
            query.drift.see(self.observed(dataset))
        return dataset

    def check_rows(self, dataset: Dataset, query: Query, ensemble: Ensemble) -> None:
        """Tell the user of columns that are unused, and of rows that have no time."""
        labels = [
            each.item_of[0] if each.item_of else each.column for each in ensemble.targets.each
        ]
        of_edges = ColumnEncoders.joined(ensemble.columns_by_table.values()).columns
        used = [*labels, *of_edges, *query.keep]
        self.encoder.check_rows(dataset, used, query.run.notes)

    def observed(self, dataset: Dataset) -> Observed:
        """Choose what is compared with training."""
        return observed_graph(dataset)

    def question(self, dataset: Dataset, query: Query, ensemble: Ensemble) -> Question:
        asked = self.asked(self.completed(dataset), query)
        data = self.encoded(asked.dataset, ensemble.targets, query.run.notes)
        return self.question_on(data, asked, query, ensemble)

    def question_on(
        self, data: EncodedTables, asked: Asked, query: Query, ensemble: Ensemble
    ) -> Question:
        dataset, examples, table, rows = asked
        if data.clock:
            times = np.full(len(examples), np.nan) if examples.time is None else examples.time
            examples = replace(examples, time=np.nan_to_num(times, nan=self.present(data)))
        if query.top is not None:  # Then the examples are sources, whose pairs are still to come.
            return Question(data, examples, query.run)
        kept = keeping.columns_of_examples(table, dataset, data.subject, examples.seeds, query.keep)
        return Question(
            data, examples, query.run, kept if rows is None or not query.keep else kept[rows]
        )

    def hold(self, query: Query, ensemble: Ensemble) -> Holder:
        return HeldGraph(self, ensemble, self.read_graph(query, ensemble), query.run.notes)

    def embed(self, query: Query, ensemble: Ensemble) -> Iterator[pl.DataFrame]:
        ((data, _, run, _),) = self.read(query, ensemble)
        dataset = data.dataset
        h = ensemble.lead.embed(data, run)
        ids_are_alike = len({nodes.ids.dtype for nodes in dataset.nodes.values()}) == 1
        for name, nodes in dataset.nodes.items():
            own = h[dataset.rows_of(name)]
            for rows in scratch.slices(*own.shape):
                ids = nodes.ids[rows].alias("id")
                keys = [ids if ids_are_alike else ids.cast(pl.String)]
                if len(dataset.nodes) > 1:
                    keys.append(pl.repeat(name, len(ids), eager=True).alias("type"))
                yield pl.DataFrame([*keys, *embedding_columns(own[rows])])

    def find_seeds(self, data: EncodedTables, ids: list[Any]) -> Array:
        """Find the nodes of one example from the ids that the user typed."""
        numbers = []
        for node_type, key in zip(data.subject.seed_types, map(str, ids), strict=True):
            (number,) = data.dataset.nodes[node_type].numbers(as_keys(pl.Series([key])))
            if number is None:
                raise InputError(f"The graph has no {node_type} {key!r}.")
            numbers.append([number])
        return np.array(numbers)

    # Saving

    def profile(self, problem: Problem, ensemble: Ensemble) -> Profile:
        return profile_of_graph(self.observed(problem.tables), self.encoder, ensemble)

    def state(self, ensemble: Ensemble) -> TablesTaskRecord:
        labels = self.labels.state() if self.labels and ensemble.uses_labels else None
        return self.encoder.state(labels)

    @classmethod
    def load(cls, state: State) -> Self:
        record = checked(TablesTaskRecord, state)
        labels = StoredLabels.load(record["labels"]) if record["labels"] else None
        return cls(TableEncoder.load(record), labels)
