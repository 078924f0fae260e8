"""Makes the problem for one split of a graph's tables."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
from scipy import sparse

from vicinal.data import timeline
from vicinal.data.clock import Clock
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Examples, KnownLabels, Subject
from vicinal.data.labels import Label, stack_values
from vicinal.data.splits import (
    Split,
    describe_periods,
    warn_of_missing_classes,
)
from vicinal.data.targets import Targets
from vicinal.errors import quoted
from vicinal.features.compression import continuous_columns, sample_of
from vicinal.features.encoded import EncodedTables, TrainingRows
from vicinal.notes import Notes
from vicinal.registry.specs import FEATURES
from vicinal.settings import Request
from vicinal.tasks import with_time
from vicinal.tasks.problem import Problem, Traits
from vicinal.tasks.reading import text_inputs
from vicinal.tasks.split_table import SplitTable, every_label
from vicinal.tasks.stored_labels import StoredLabels
from vicinal.tasks.table_encoder import TableEncoder, fit_node_columns
from vicinal.training import Run
from vicinal.training.planning import is_huge

if TYPE_CHECKING:
    from vicinal.tasks.table_task import TableTask


@dataclass(frozen=True)
class TableProblems:
    """The tables as they were read. Calling it builds a problem, by the rules of the task."""

    task: type["TableTask"]
    dataset: Dataset
    subject: Subject
    labels: list[Label]
    clock: Clock | None
    request: Request

    def __call__(self, split: Split, run: Run, like: Problem | None = None) -> Problem:
        task = self.task
        subject = self.subject
        request = self.request
        notes = run.notes
        seed = request.split_seed
        dataset, past_split, clock, training_end = self._past(split, notes)
        if like:
            targets = like.targets
            truth = task.read_truth(dataset, subject, targets, notes)
            encoder = cast("TableTask", like.task).encoder
        else:
            labels = task.read_labels(dataset, subject, request, notes) if clock else self.labels
            targets = Targets.fit(labels, past_split.train)
            truth = stack_values(labels)
            if request.task.takes_label:
                warn_of_missing_classes(past_split, labels, notes)
            columns = task.fit_example_columns(dataset, subject, past_split.train, request, run)
            encoder = TableEncoder(subject, dataset.schema, dataset.directed, {}, columns, clock)
            encoder = replace(encoder, allows_repeats=bool(clock and request.data.repeats))
        encoder = encoder.knowing_relations(dataset, past_split.train)
        past = whole = SplitTable(dataset, encoder.examples(dataset, truth, notes), past_split)
        visible, known = task.visible(past, subject, seed, notes)

        if clock:
            nodes = with_time.training_nodes(visible, training_end)
        else:
            nodes = task.training_nodes(visible, subject, split)
        training = TrainingRows(
            nodes,
            request.reserved_columns,
            request.data.categorical,
            training_end,
            text_inputs(request, run),
        )
        if not like:
            node_columns = fit_node_columns(visible, training, notes)
            encoder = replace(encoder, schema=visible.schema, node_columns=node_columns)
        data = scoring_data = encoder.encode(visible, known, notes, training)
        if clock:
            quiet = Notes(quiet=True)
            truth = task.read_truth(self.dataset, subject, targets, notes)
            whole = SplitTable(self.dataset, encoder.examples(self.dataset, truth, quiet), split)
            history = None if known is None else every_label(whole.rows, subject)
            scoring_data = encoder.encode(self.dataset, history, quiet)

        train, validation, test = task.examples(past, whole, subject, seed, notes)
        stored = None
        if known is not None:
            stored = StoredLabels.of(visible, subject, _of_training(known, train))
        request = task.planned(request, data, train, run)
        _note_unused_edge_columns(data, encoder.example_columns.columns, request, notes)
        fitted_task = task(encoder, stored)
        problem = Problem(
            task=fitted_task,
            request=request,
            targets=targets,
            traits=traits_of(data, train, request),
            data=data,
            train=train,
            validation=validation,
            scoring_data=scoring_data,
            test=test,
            rows=whole.rows,
            split=split,
            tables=dataset,
        )
        if not notes.is_quiet:
            fitted_task.check_for_leaks(problem, past, notes)
        return problem

    def _past(self, split: Split, notes: Notes) -> tuple[Dataset, Split, Clock | None, float]:
        """Return what fitting may see, its split, its clock, and when the training period ends."""
        if self.clock is None:
            return self.dataset, split, None, np.inf
        times = timeline.example_times(self.dataset, self.subject)
        describe_periods(split, times, self.clock, notes)
        clock = replace(self.clock, span=float(np.ptp(times[split.train])) or 1.0)
        dataset, past_split = with_time.past_of(self.dataset, self.subject, split, clock, notes)
        return dataset, past_split, clock, times[split.train].max()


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


def traits_of(data: EncodedTables, train: Examples, request: Request) -> Traits:
    matrices = [x for x in (*data.features.values(), train.x) if x is not None]
    samples = (x[sample_of(np.arange(x.shape[0]))] for x in matrices)
    of_ends = (data.columns[name] for name in data.subject.seed_types)
    dataset = data.dataset
    is_sampled = "fanout" in request.data_defaults
    return Traits(
        nodes=dataset.num_nodes,
        arcs=dataset.num_edge_rows * (1 if dataset.directed else 2),
        has_features=all(data.columns.values()),
        has_edge_features=bool(_edge_columns(data, request)),
        has_own_columns=bool(data.example_columns or any(of_ends)),
        has_amounts=any(len(continuous_columns(x)) for x in samples),
        is_sparse=any(map(sparse.issparse, data.features.values())),
        is_directed=dataset.directed,
        is_sampled=is_sampled,
        is_huge=is_sampled and is_huge(dataset),
    )
