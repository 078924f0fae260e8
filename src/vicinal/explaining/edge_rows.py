"""Finds the rows of edges that an example is predicted from, and says what each one holds."""

from typing import Any, NamedTuple

import numpy as np

from vicinal.arrays import Array
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.explaining.occlusion import Part, Prediction
from vicinal.features.encoded import EncodedTables


class EdgeRows(NamedTuple):
    """Each array has an entry for every visible row. With times, the latest rows come first."""

    ends: Array
    relations: Array  # These are positions among the dataset's relations.
    rows: Array


def visible_rows(data: EncodedTables, example: Examples) -> EdgeRows:
    dataset = data.dataset
    parts = []
    times = []
    for number, relation in enumerate(dataset.edges):
        own_times = timeline.edge_times(dataset, relation)
        is_visible = np.ones(len(own_times), bool)
        if example.time is not None:
            is_visible = own_times <= timeline.latest_visible_edge(data.subject, example.time)
        elif relation == data.subject.relation and data.known is not None:
            ((_, is_in_own_fold),) = data.by_fold(example)
            is_visible = ~is_in_own_fold
        rows = np.flatnonzero(is_visible)
        parts.append(
            np.vstack([dataset.ends_of(relation)[:, rows], np.full(len(rows), number), rows])
        )
        times.append(own_times[rows])
    latest_first = np.hstack(parts)[:, np.argsort(-np.concatenate(times), kind="stable")]
    return EdgeRows(latest_first[:2], latest_first[2], latest_first[3])


def facts_of(data: EncodedTables, prediction: Prediction, visible: EdgeRows, place: int) -> Part:
    """Give one row's direction, and its relation, label and time if it has them."""
    dataset = data.dataset
    relation = list(dataset.edges)[visible.relations[place]]
    row = visible.rows[place]
    facts: Part = {"is_directed": dataset.is_one_way(relation)}
    if len(dataset.edges) > 1:
        facts["relation"] = relation.name
    if relations := dataset.edges[relation].relations:
        facts["relation"] = relations.names_of(relations.codes[[row]])[0]
    if relation == data.subject.relation and data.known is not None:
        facts["label"] = prediction.label_of(data.labels.truth[row])
    if data.clock and not timeline.is_undated(dataset, relation)[row]:
        facts["time"] = data.clock.show(timeline.edge_times(dataset, relation)[row])
    return {name: value for name, value in facts.items() if value is not None}


def visible_label(data: EncodedTables, prediction: Prediction, node: int) -> Any:
    """Return another node's label, if the prediction was given it."""
    example = prediction.example
    if data.subject.is_pairs or data.known is None:
        return None
    known = data.labels
    if example.time is None:
        ((_, is_hidden),) = data.by_fold(example)
    else:
        is_hidden = (
            timeline.example_times(data.dataset, data.subject)[known.seeds[0]] >= example.time
        )
    found = np.flatnonzero((data.global_seeds(known)[0] == node) & ~is_hidden)
    return prediction.label_of(known.truth[found[0]]) if len(found) else None
