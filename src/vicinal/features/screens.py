"""Quick scores of every target for some queries, by which a slower model's shortlist is made."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.features.encoded import EncodedTables
from vicinal.features.link_rows import LinkRows
from vicinal.features.matrices import dense
from vicinal.features.paths import Paths, unit_rows

# From queries to a new float32 array of [queries, targets], in which higher is likelier.
Screen: TypeAlias = Callable[[Examples], Array]

_RECENT = 1 / 40  # This is a share of the training period.
_FOR_LONGER_PATHS = 0.3


def general_screens(data: EncodedTables, uses_graph: bool = True) -> list[Screen]:
    """List the screens that need no fitting, with the most telling first."""

    def build() -> tuple[list[Screen], list[Screen]]:
        source_type, target_type = data.subject.seed_types
        of_graph: list[Screen] = [partial(_near, data)]
        if data.allows_repeats:
            of_graph.append(partial(_linked_lately, data))
        others: list[Screen] = []
        if source_type == target_type and data.columns[source_type]:
            others.append(partial(_alike, data))
        others.append(partial(_popular_lately if data.clock else popularity, data))
        return of_graph, others

    of_graph, others = data.derive("screens", build)
    return of_graph + others if uses_graph else list(others)


def nearness(data: EncodedTables, queries: Examples, hub: int, factors: list[float]) -> Array:
    """Sum the Adamic-Adar index and the weighted paths of three, each times its factor."""
    source_type, target_type = data.subject.seed_types
    sources = queries.seeds[0] + data.dataset.starts[source_type]
    targets = data.dataset.rows_of(target_type)
    return Paths.of(data).nearness(sources, queries.time, targets, hub, factors)


def popularity(data: EncodedTables, queries: Examples, earlier_by: float = 0) -> Array:
    times = np.ones(len(queries)) if queries.time is None else queries.time - earlier_by
    moments, moment_of_query = np.unique(times, return_inverse=True)
    targets = data.dataset.rows_of(data.subject.seed_types[1])
    return Paths.of(data).degrees_before(moments, targets)[moment_of_query]


def _popular_lately(data: EncodedTables, queries: Examples) -> Array:
    assert data.clock is not None
    ever = popularity(data, queries)
    return (1 + _RECENT) * ever - popularity(data, queries, _RECENT * data.clock.span)


def _near(data: EncodedTables, queries: Examples) -> Array:
    hub = data.derive("hub degree", Paths.of(data).affordable_hub_degree)
    has_common_neighbours = len(set(data.subject.seed_types)) == 1 or len(data.dataset.edges) > 1
    return nearness(data, queries, hub, [has_common_neighbours, _FOR_LONGER_PATHS])


def _alike(data: EncodedTables, queries: Examples) -> Array:
    node_type = data.subject.seed_types[0]
    x = unit_rows(data, node_type)
    own = x[data.feature_rows(node_type, queries.seeds[0], queries.time)]
    cosines = (x @ dense(own).T).T[:, : data.dataset.sizes[node_type]]
    return np.ascontiguousarray(cosines, np.float32)


def _linked_lately(data: EncodedTables, queries: Examples) -> Array:
    entries = LinkRows.of(data).before(queries)
    scores = np.zeros((len(queries), data.subject.pair_space(data.dataset).targets), np.float32)
    rows = np.repeat(np.arange(len(queries)), np.diff(entries.offsets))
    np.add.at(scores, (rows, entries.targets), 1 / (1 + entries.later))
    return scores
