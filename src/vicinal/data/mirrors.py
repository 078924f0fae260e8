"""Keeps a relation that repeats the predicted edges from showing them before their time."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from vicinal.arrays import Array, distinct, positions
from vicinal.data import timeline
from vicinal.data.dataset import Dataset
from vicinal.data.pairs import NEAR_COPY, mirror_relations, pair_ids
from vicinal.graph.graph import Relation

_DAY = 86_400e6  # Dates are in microseconds.


def undated_copies(dataset: Dataset, predicted: Relation, end: float) -> list[Relation]:
    """List the relations whose undated rows are mostly the predicted pairs up to `end`."""
    pairs = distinct(_pairs(dataset, predicted)[timeline.edge_times(dataset, predicted) <= end])
    copies = []
    for other in mirror_relations(dataset, predicted):
        undated = distinct(_pairs(dataset, other)[timeline.is_undated(dataset, other)])
        if np.isin(undated, pairs).sum() > NEAR_COPY * max(len(pairs), len(undated)):
            copies.append(other)
    return copies


def with_copies_dated(
    dataset: Dataset, predicted: Relation, copies: Collection[Relation]
) -> Dataset:
    """Give each undated row of a copy the first time of its pair. Leave out one that has none."""
    is_dated = ~timeline.is_undated(dataset, predicted)
    times = timeline.edge_times(dataset, predicted)[is_dated]
    by_time = np.argsort(times, kind="stable")
    pairs, first = np.unique(_pairs(dataset, predicted)[is_dated][by_time], return_index=True)
    first_times = np.r_[times[by_time][first], np.nan]
    for relation in copies:
        of_pairs = first_times[positions(_pairs(dataset, relation), pairs)]
        own = timeline.edge_times(dataset, relation)
        own = np.where(timeline.is_undated(dataset, relation), of_pairs, own)
        dated = replace(dataset.edges[relation], times=own)
        dataset = dataset.with_edges(relation, dated.take(np.flatnonzero(~np.isnan(own))))
    return dataset


def with_days_ended(dataset: Dataset, predicted: Relation) -> Dataset:
    """Beside times of day, a mirror that has only dates is taken to be as late as they allow."""
    if not _has_time_of_day(dataset.edges[predicted].times):
        return dataset
    for relation in mirror_relations(dataset, predicted):
        edges = dataset.edges[relation]
        if edges.times is not None and not _has_time_of_day(edges.times):
            dataset = dataset.with_edges(relation, replace(edges, times=edges.times + _DAY - 1))
    return dataset


def _has_time_of_day(times: Array | None) -> bool:
    return times is not None and bool((times % _DAY > 0).any())


def _pairs(dataset: Dataset, relation: Relation) -> Array:
    return pair_ids(dataset.ends_of(relation), dataset.num_nodes)
