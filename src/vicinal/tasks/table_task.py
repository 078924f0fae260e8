"""What the tasks over one graph's tables share: nodes, edges and links."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data import timeline
from vicinal.data.clock import Clock
from vicinal.data.dataset import Dataset
from vicinal.data.examples import FOLDS, Examples, KnownLabels, Subject
from vicinal.data.labels import Label, stack_values
from vicinal.data.nodes import as_keys
from vicinal.data.splits import (
    Split,
    SplitCandidates,
    check_split_options,
    describe_periods,
    split_rows,
    warn_of_missing_classes,
)
from vicinal.data.targets import Targets
from vicinal.errors import InputError, quoted
from vicinal.estimators import Ensemble
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoded import EncodedTables, TrainingRows
from vicinal.notes import Notes
from vicinal.options import Recipe
from vicinal.registry.specs import FEATURES
from vicinal.settings import Request
from vicinal.store.checking import checked
from vicinal.store.records import State, TablesTaskRecord
from vicinal.tasks import with_time
from vicinal.tasks.base import Query, Question, Task, embedding_columns
from vicinal.tasks.problem import Problem, Traits
from vicinal.tasks.reading import read_tables
from vicinal.tasks.stored_labels import StoredLabels
from vicinal.tasks.table_encoder import TableEncoder, fit_node_columns
from vicinal.training import Run
from vicinal.training.planning import is_huge, plan_training

# A node type that no relation leads to would be lost without the residual.
DEFAULTS_FOR_TYPES: Recipe = {"input_linear": True, "output_linear": True, "residual": "plain"}


class SplitTable(NamedTuple):
    """A dataset, with an example for each row of its predicted table, and those rows' split."""

    dataset: Dataset
    rows: Examples
    split: Split


@dataclass(frozen=True)
class TableTask(Task):
    encoder: TableEncoder
    labels: StoredLabels | None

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
        return split_rows(candidates, request.split, request.settings.seed, notes)

    @classmethod
    def fit_example_columns(
        cls, dataset: Dataset, subject: Subject, rows: Array, request: Request, notes: Notes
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
    def rows_per_epoch(cls, train: Examples) -> int:
        return len(train)

    def check_for_leaks(self, problem: Problem, past: SplitTable, notes: Notes) -> None:
        """Warn of anything in the training rows that gives the answers away."""

    @abstractmethod
    def question(self, dataset: Dataset, query: Query, targets: Targets) -> Question:
        """Decide what is asked of new tables, and what a model may see of them."""

    # Fitting

    @classmethod
    def problems(cls, request: Request, run: Run) -> list[Problem]:
        notes = run.notes
        check_split_options(request.split)
        dataset, request = cls.prepare(read_tables(request, notes), request)
        subject = cls.subject_of(dataset, request)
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
        return [
            cls._problem(dataset, subject, labels, split, clock, request, run) for split in splits
        ]

    @classmethod
    def _problem(
        cls,
        dataset: Dataset,
        subject: Subject,
        labels: list[Label],
        split: Split,
        clock: Clock | None,
        request: Request,
        run: Run,
    ) -> Problem:
        notes = run.notes
        seed = request.settings.seed
        past_dataset = dataset
        past_split = split
        training_end = np.inf
        if clock:
            times = timeline.example_times(dataset, subject)
            describe_periods(split, times, clock, notes)
            training_end = times[split.train].max()
            clock = replace(clock, span=float(np.ptp(times[split.train])) or 1.0)
            past_dataset, past_split = with_time.past_of(dataset, subject, split, clock, notes)
            labels = cls.read_labels(past_dataset, subject, request, notes)
        targets = Targets.fit(labels, past_split.train)
        if request.task.takes_label:
            warn_of_missing_classes(past_split, labels, notes)

        own_columns = cls.fit_example_columns(
            past_dataset, subject, past_split.train, request, notes
        )
        encoder = TableEncoder(subject, dataset.schema, dataset.directed, {}, own_columns, clock)
        past_rows = encoder.examples(past_dataset, stack_values(labels), notes)
        past = whole = SplitTable(past_dataset, past_rows, past_split)
        visible, known = cls.visible(past, subject, seed, notes)

        if clock:
            nodes = with_time.training_nodes(visible, training_end)
        else:
            nodes = cls.training_nodes(visible, subject, split)
        training = TrainingRows(
            nodes, request.reserved_columns, request.data.categorical, training_end
        )
        node_columns = fit_node_columns(visible, training, notes)
        encoder = replace(encoder, schema=visible.schema, node_columns=node_columns)
        data = scoring_data = encoder.encode(visible, known, notes, training)
        if clock:
            quiet = Notes(quiet=True)
            rows = encoder.examples(
                dataset, cls.read_truth(dataset, subject, targets, notes), quiet
            )
            whole = SplitTable(dataset, rows, split)
            history = None if known is None else every_label(rows, subject)
            scoring_data = encoder.encode(dataset, history, quiet)

        train, validation, test = cls.examples(past, whole, subject, seed, notes)
        stored = None
        if known is not None:
            stored = StoredLabels.of(visible, subject, _of_training(known, train))
        request = plan_training(request, data, cls.rows_per_epoch(train), run)
        _note_unused_edge_columns(data, own_columns.columns, request, notes)
        task = cls(encoder, stored)
        problem = Problem(
            task=task,
            request=request,
            targets=targets,
            traits=_traits(data, request),
            data=data,
            train=train,
            validation=validation,
            scoring_data=scoring_data,
            test=test,
            rows=whole.rows,
            split=split,
        )
        task.check_for_leaks(problem, past, notes)
        return problem

    # Using a saved model

    def read(self, query: Query, ensemble: Ensemble) -> Iterator[Question]:
        targets = ensemble.targets
        labels = [target.item_of[0] if target.item_of else target.column for target in targets.each]
        dataset = self.encoder.read(query, [*labels, *ensemble.edge_columns])
        yield self.question(dataset, query, targets)

    def embed(self, query: Query, ensemble: Ensemble) -> Iterator[pl.DataFrame]:
        ((data, _, run),) = self.read(query, ensemble)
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

    def state(self, ensemble: Ensemble) -> TablesTaskRecord:
        labels = self.labels.state() if self.labels and ensemble.uses_labels else None
        return self.encoder.state(labels)

    @classmethod
    def load(cls, state: State) -> Self:
        record = checked(TablesTaskRecord, state)
        labels = StoredLabels.load(record["labels"]) if record["labels"] else None
        return cls(TableEncoder.load(record), labels)


def in_folds(examples: Examples, identities: Array, seed: int) -> KnownLabels:
    """Deal labelled examples into folds at random. Those with one identity stay together."""
    distinct, group = np.unique(identities, return_inverse=True)
    folds = np.random.default_rng(seed).permutation(len(distinct))[group] % FOLDS
    return KnownLabels(examples.seeds, examples.y, examples.time, folds=folds)


def every_label(rows: Examples, subject: Subject) -> KnownLabels:
    """With times, every row's label may be an input, for the examples that come after it."""
    rows = rows if subject.is_pairs else rows.take(rows.is_labelled)
    return KnownLabels(rows.seeds, rows.y, rows.time, folds=np.zeros(len(rows), int))


def earlier_labels(table: SplitTable, subject: Subject) -> KnownLabels:
    """Return `every_label` but the test's, which a given split may mix in with the others."""
    y = table.rows.truth.copy()
    y[table.split.test] = np.nan
    return every_label(replace(table.rows, y=y), subject)


def _of_training(known: KnownLabels, train: Examples) -> KnownLabels:
    """A model file holds the training labels alone."""
    if known.time is None:
        return known
    return KnownLabels(train.seeds, train.y, train.time, folds=np.zeros(len(train), int))


def _edge_columns(data: EncodedTables, request: Request) -> dict[str, list[str]]:
    """List, by table, the columns that could be features of the graph's edges."""
    found = {}
    for edges in data.dataset.edges.values():
        reserved = edges.table.find_all(request.reserved_columns)
        if names := [name for name in edges.other_columns if name not in reserved]:
            found[edges.table.name] = names
    return found


def _note_unused_edge_columns(
    data: EncodedTables, used: list[str], request: Request, notes: Notes
) -> None:
    if FEATURES in request.settings.edge_inputs:
        return
    for table, names in _edge_columns(data, request).items():
        if unused := [name for name in names if name not in used]:
            notes.say(f"{table}: {request.model} has no use for {quoted(unused)}.")


def _traits(data: EncodedTables, request: Request) -> Traits:
    dataset = data.dataset
    is_sampled = "fanout" in request.data_defaults
    return Traits(
        nodes=dataset.num_nodes,
        arcs=dataset.num_edge_rows * (1 if dataset.directed else 2),
        has_features=all(data.columns.values()),
        has_edge_features=bool(_edge_columns(data, request)),
        is_sparse=any(map(sparse.issparse, data.features.values())),
        is_directed=dataset.directed,
        is_sampled=is_sampled,
        is_huge=is_sampled and is_huge(dataset),
    )
