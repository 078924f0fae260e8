"""What a task over one graph does differently under --time-column. `data.timeline` has the rule."""

from dataclasses import replace

import numpy as np

from vicinal.arrays import Array
from vicinal.data import mirrors, timeline
from vicinal.data.clock import Clock, tables_by_key
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Subject
from vicinal.data.splits import Split
from vicinal.notes import Notes, count
from vicinal.options import Recipe
from vicinal.registry import MODELS
from vicinal.settings import Request

# Training is in mini-batches, with many steps to an epoch. Learnt ids are off, since they would
# remember each node's later labels, and say nothing of a new node.
DEFAULTS: Recipe = {
    "input_linear": True,
    "output_linear": True,
    "residual": "plain",
    "id_embeddings": "none",
    "dropout": 0.1,
    "lr": 0.003,
    "weight_decay": 1e-5,
    "averaging": 0.5,
    "batch_size": 256,
}


def read_times(
    dataset: Dataset, subject: Subject, request: Request, notes: Notes
) -> tuple[Dataset, Clock]:
    table = subject.table_in(dataset)
    column = str(request.split.time_column)
    table.require(column, "--time-column")
    clock = Clock.fit(column, tables_by_key(dataset))
    dataset = clock.with_times(dataset)
    clock.warn_of_disguised_dates(tables_by_key(dataset), notes)
    clock.warn_of_undated_rows(dataset, table, notes)
    _warn_of_stand_in(request, notes)
    return dataset, clock


def find_copies(
    dataset: Dataset, subject: Subject, split: Split, clock: Clock, notes: Notes
) -> Clock:
    """Record the relations that repeat the predicted edges without their times."""
    if subject.relation is None:
        return clock
    end = split.last_fitted_time(timeline.example_times(dataset, subject))
    copies = mirrors.undated_copies(dataset, subject.relation, end)
    for relation in copies:
        notes.say(
            f"{dataset.edges[relation].table.name} repeats the predicted edges, so its rows take "
            "their times. Any row that repeats none is left out."
        )
    return replace(clock, copies=tuple(copies))


def with_pairs_dated(dataset: Dataset, subject: Subject, clock: Clock) -> Dataset:
    """Date the predicted edges and their mirrors, so that no edge sees its own row in any table.

    A predicted edge that has no time is at the present.
    """
    if subject.relation is None:
        return dataset
    if clock.has_dates:
        dataset = mirrors.with_days_ended(dataset, subject.relation)
    dataset = mirrors.with_copies_dated(dataset, subject.relation, clock.copies)
    edges = replace(dataset.edges[subject.relation], times=timeline.example_times(dataset, subject))
    dataset = replace(dataset, time_of_undated=timeline.present(dataset))
    return dataset.with_edges(subject.relation, edges)


def past_of(
    dataset: Dataset, subject: Subject, split: Split, clock: Clock, notes: Notes
) -> tuple[Dataset, Split]:
    """Delete every row after the validation period, so that no such row can change the model."""
    times = timeline.example_times(dataset, subject)
    end = split.last_fitted_time(times)
    past = timeline.until(dataset, end)

    row_times = {name: timeline.node_times(dataset, name) for name in dataset.nodes}
    dated = [(dataset.nodes[name].table, each) for name, each in row_times.items()]
    dated += [(e.table, timeline.edge_times(dataset, r)) for r, e in dataset.edges.items()]
    last_example = times[np.concatenate(split)].max()
    for table, each in dated:
        hidden = int((each > end).sum())
        never_seen = int((each > last_example).sum())
        if hidden:
            remark = (
                f" Of those, {never_seen:,} are later than every scored row." if never_seen else ""
            )
            notes.say(
                f"{table.name}: hid {count(hidden, 'row')} dated after {clock.show(end)} "
                f"from fitting.{remark}"
            )
    if dataset.num_edge_rows and not past.num_edge_rows:
        notes.warn("Every edge is later than the training rows, so the model learns from no edge.")
    notes.detail("Each row is predicted from its own past alone, earlier held-out rows included.")
    return past, split.among(timeline.rows_until(dataset, subject, end))


def training_nodes(past: Dataset, end: float) -> dict[str, Array]:
    """List the nodes of each type that had appeared by the end of the training period."""
    edges = {
        relation: rows.take(np.flatnonzero(timeline.edge_times(past, relation) <= end))
        for relation, rows in past.edges.items()
    }
    by_then = replace(past, edges=edges)
    found = {}
    for name in past.nodes:
        connected = by_then.connected_nodes(name)
        connected = connected[timeline.node_times(past, name)[connected] <= end]
        found[name] = np.union1d(timeline.listed_until(past, name, end), connected)
    return found


def _warn_of_stand_in(request: Request, notes: Notes) -> None:
    spec = MODELS.get(request.model)
    if spec and spec.stand_in_with_time:
        notes.warn(
            f"{spec.name} is fitted to one whole graph, which would include each row's future. "
            f"With --time-column, {spec.stand_in_with_time['model']} takes its place."
        )
