"""Adds the rows of one call to a graph that is held in memory, or to a part of that graph."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset, EdgeSet
from vicinal.data.held_table import HeldTable
from vicinal.data.nodes import NodeSet, joined_ids
from vicinal.graph.graph import Relation


class Part(NamedTuple):
    """Some nodes of each type and some rows of each relation, all held and in ascending order."""

    nodes: dict[str, Array]
    rows: dict[Relation, Array]


class NewNodes(NamedTuple):
    """The rows that a call gives for one type. One with a held id replaces that node's row."""

    rows: NodeSet
    numbers: Array


@dataclass(frozen=True)
class Additions:
    """New nodes are numbered on from the held ones of their type, in the order of `new_keys`."""

    nodes: dict[str, NewNodes] = field(default_factory=dict)
    edges: dict[Relation, EdgeSet] = field(default_factory=dict)
    new_keys: dict[str, pl.Series] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.nodes or self.edges or self.new_keys)

    def replaces_rows(self, held: Dataset) -> bool:
        return any((new.numbers < held.sizes[name]).any() for name, new in self.nodes.items())

    @property
    def rows(self) -> Dataset:
        """The added tables alone. Their edges' ends are not numbered by these nodes."""
        return Dataset({name: new.rows for name, new in self.nodes.items()}, self.edges)


def held(dataset: Dataset) -> Dataset:
    """Make a dataset ready to be added to, and to be searched for a few ids at a time."""
    nodes = {
        name: replace(each.indexed(), table=HeldTable.of(each.table))
        for name, each in dataset.nodes.items()
    }
    edges = {
        relation: replace(each, table=HeldTable.of(each.table))
        for relation, each in dataset.edges.items()
    }
    return replace(dataset, nodes=nodes, edges=edges)


def with_additions(dataset: Dataset, additions: Additions, part: Part | None = None) -> Dataset:
    """Add to a `held` dataset, or to a part of it that has every node which the additions name."""
    nodes = {
        name: _nodes_with(
            each,
            None if part is None else part.nodes[name],
            additions.nodes.get(name),
            additions.new_keys.get(name, each.keys.clear()),
        )
        for name, each in dataset.nodes.items()
    }
    edges = {}
    for relation, each in dataset.edges.items():
        rows = None if part is None else part.rows[relation]
        more = _edges_with(each, rows, additions.edges.get(relation))
        if part is not None:
            ends = (relation.source, more.sources), (relation.destination, more.targets)
            sources, targets = (
                _places(end, part.nodes[name], dataset.sizes[name]) for name, end in ends
            )
            more = replace(more, sources=sources, targets=targets)
        edges[relation] = more
    return replace(dataset, nodes=nodes, edges=edges)


def _nodes_with(
    nodes: NodeSet, kept: Array | None, given: NewNodes | None, new_keys: pl.Series
) -> NodeSet:
    if kept is None and given is None and new_keys.is_empty():
        return nodes
    assert isinstance(nodes.table, HeldTable)
    ids, keys = (each if kept is None else each[kept] for each in (nodes.ids, nodes.keys))
    order = np.pad(np.arange(len(keys)), (0, len(new_keys)), constant_values=-1)
    if given is not None:
        places = given.numbers if kept is None else _places(given.numbers, kept, len(nodes))
        order[places] = len(keys) + np.arange(len(places))
    added = None if given is None else given.rows
    times = None
    if nodes.times is not None or (added is not None and added.times is not None):
        times = np.r_[_times(nodes, kept), _times(added, None), np.nan][order]
    return NodeSet(
        joined_ids(ids, new_keys),
        pl.concat([keys, new_keys]),
        nodes.table.mixed(kept, None if added is None else added.table, order),
        nodes.id_column or (None if added is None else added.id_column),
        times,
    )


def _edges_with(edges: EdgeSet, kept: Array | None, added: EdgeSet | None) -> EdgeSet:
    if kept is None and added is None:
        return edges
    assert isinstance(edges.table, HeldTable)
    rows = slice(None) if kept is None else kept

    def joined(name: str) -> Array:
        more = [] if added is None else [getattr(added, name)]
        return np.concatenate([getattr(edges, name)[rows], *more])

    sources = joined("sources")
    has_times = edges.times is not None or (added is not None and added.times is not None)
    return EdgeSet(
        edges.table.mixed(kept, None if added is None else added.table, np.arange(len(sources))),
        edges.roles,
        sources,
        joined("targets"),
        weights=None if edges.weights is None else joined("weights"),
        times=np.r_[_times(edges, kept), _times(added, None)] if has_times else None,
    )


def _times(rows: NodeSet | EdgeSet | None, kept: Array | None) -> Array:
    if rows is None:
        return np.empty(0)
    if rows.times is None:
        return np.full(len(rows if kept is None else kept), np.nan)
    return rows.times if kept is None else rows.times[kept]


def _places(numbers: Array, kept: Array, held_nodes: int) -> Array:
    """Number nodes within a part, where the new ones follow those that are `kept`."""
    return np.searchsorted(kept, numbers) + (numbers - held_nodes).clip(0)
