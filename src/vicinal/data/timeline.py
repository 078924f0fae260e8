"""The time rule: no example's prediction depends on anything dated after it.

An example at time t sees

- the node rows dated t or earlier. A node whose row is later has blank columns.
- the edge rows dated t or earlier, if it is a node. A pair sees only those dated before t, since
  a row at t could be the pair's own, or a mirror of it.
- the labels dated before t.

An edge with no time dates from the later of its two nodes' rows. Any other row with no time has
always been there.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from vicinal.arrays import Array, positions
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Examples, Subject
from vicinal.graph.graph import Relation

# This is earlier than any real time. It is finite, so that ages can be computed from it.
ALWAYS = -1e200

_REDRAWS = 30


def node_times(dataset: Dataset, node_type: str) -> Array:
    nodes = dataset.nodes[node_type]
    if nodes.times is None:
        return np.full(len(nodes), ALWAYS)
    return np.nan_to_num(nodes.times, nan=ALWAYS)


def edge_times(dataset: Dataset, relation: Relation) -> Array:
    edges = dataset.edges[relation]
    of_sources = node_times(dataset, relation.source)[edges.sources]
    of_targets = node_times(dataset, relation.destination)[edges.targets]
    inherited = np.maximum(of_sources, of_targets)
    if edges.times is None:
        return inherited
    return np.where(np.isnan(edges.times), inherited, edges.times)


def is_undated(dataset: Dataset, relation: Relation) -> Array:
    """Say which edge rows have no time of their own."""
    edges = dataset.edges[relation]
    return np.ones(len(edges), bool) if edges.times is None else np.isnan(edges.times)


def present(dataset: Dataset) -> float:
    """Return the first time that is later than every row."""
    return float(np.nextafter(max(dataset.latest_time, ALWAYS), np.inf))


def example_times(dataset: Dataset, subject: Subject) -> Array:
    """Return the time of each row of the predicted table. A row with none is at the present."""
    rows = subject.rows_in(dataset)
    times = np.full(len(rows), np.nan) if rows.times is None else rows.times
    return np.nan_to_num(times, nan=present(dataset))


def latest_visible_edge(subject: Subject, times: Array) -> Array:
    """Return the latest time that an edge may have, for examples at these times."""
    return just_before(times) if subject.is_pairs else times


def just_before(times: Array) -> Array:
    return np.nextafter(times, -np.inf)


def until(dataset: Dataset, end: float) -> Dataset:
    """Return the dataset that the tables would give, had their rows after `end` been deleted."""
    edges = {
        relation: rows.take(np.flatnonzero(edge_times(dataset, relation) <= end))
        for relation, rows in dataset.edges.items()
    }
    past = replace(dataset, edges=edges)
    named = past.ends().T.ravel()
    named = named[np.sort(np.unique(named, return_index=True)[1])]
    nodes = {}
    new_numbers = {}
    for name, every in dataset.nodes.items():
        rows = dataset.rows_of(name)
        of_type = named[(rows.start <= named) & (named < rows.stop)] - rows.start
        nodes[name] = every.take(listed_until(dataset, name, end)).including(every.keys[of_type])
        new_numbers[name] = nodes[name].numbers(every.keys).fill_null(-1).to_numpy()
    edges = {
        relation: replace(
            rows,
            sources=new_numbers[relation.source][rows.sources],
            targets=new_numbers[relation.destination][rows.targets],
        )
        for relation, rows in edges.items()
    }
    return replace(dataset, nodes=nodes, edges=edges)


def listed_until(dataset: Dataset, node_type: str, end: float) -> Array:
    """List the nodes of a type that have a row by that time."""
    is_listed = dataset.nodes[node_type].is_listed()
    return np.flatnonzero(is_listed & (node_times(dataset, node_type) <= end))


def rows_until(dataset: Dataset, subject: Subject, end: float) -> Array:
    """List the rows of the predicted table that `until` keeps."""
    if subject.relation is None:
        return listed_until(dataset, subject.seed_types[0], end)
    return np.flatnonzero(edge_times(dataset, subject.relation) <= end)


def with_non_links(
    dataset: Dataset, subject: Subject, links: Examples, linked: Array, random: Generator
) -> Examples:
    """Match each link with a non-link of the same source and time, whose target has a row by then.

    With a random source, a model would need only to tell who is active at that time. No non-link
    is a loop, or has its number in the sorted `linked`. If a source is linked to nearly every node,
    its links may go unmatched.
    """
    assert links.time is not None
    times = links.time
    space = subject.pair_space(dataset)
    born = node_times(dataset, subject.seed_types[1])
    by_age = np.argsort(born, kind="stable")
    available = np.searchsorted(born[by_age], times, "right").clip(1)
    pairs = links.seeds.astype(np.int64)
    missing = np.arange(len(times))
    for _ in range(_REDRAWS):
        pairs[1, missing] = by_age[random.integers(available[missing])]
        drawn = pairs[:, missing]
        missing = missing[space.is_loop(drawn) | (positions(space.numbers(drawn), linked) >= 0)]
    found = np.delete(np.arange(len(times)), missing)
    is_link = np.repeat([1.0, 0.0], [len(links), len(found)])
    seeds = np.hstack([links.seeds, pairs[:, found]])
    return Examples(seeds, is_link[:, None], np.r_[times, times[found]])
