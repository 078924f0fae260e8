"""Cuts the part of a held graph that some predictions depend on, with its stored labels."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from vicinal.arrays import Array, distinct
from vicinal.data.additions import Additions, Part, with_additions
from vicinal.data.dataset import Dataset, EdgeSet
from vicinal.data.neighbourhoods import Links, Nodes, nodes_within, with_nodes
from vicinal.data.nodes import NodeSet, numbers_among
from vicinal.graph.graph import Relation

if TYPE_CHECKING:
    from vicinal.tasks.table_task import TableTask


class GraphParts:
    """A part of k hops has every edge of each node that is fewer than k hops from those asked."""

    def __init__(self, task: "TableTask", dataset: Dataset) -> None:
        self._task = task
        self._dataset = dataset

    def precompute(self) -> None:
        _ = self._edges, self._labels, self._always_kept

    def around(
        self, named: list[tuple[str, pl.Series]], additions: Additions, hops: int
    ) -> tuple["TableTask", Dataset]:
        """`named` has the keys of the nodes that are asked about, each with their type."""
        task = self._task
        is_pairs = task.encoder.subject.is_pairs
        added = [Links.of(name, e.sources, e.targets) for name, e in additions.edges.items()]
        labels = self._labels
        # An edge model's stored labels are edges too, whether or not the table has their rows.
        links = [*self._edges.values(), *added, *([labels] if labels and is_pairs else [])]
        nothing = {name: np.empty(0, np.int64) for name in self._dataset.nodes}
        seeds = with_nodes(nothing, [(n, self._numbers(n, keys, additions)) for n, keys in named])
        inner = nodes_within(hops - 1, seeds, links) if hops else nothing

        kept = self._always_kept
        rows = {
            relation: distinct(np.r_[each.rows_at(inner), kept.rows[relation]])
            for relation, each in self._edges.items()
        }
        ends = [pair for name, each in self._edges.items() for pair in each.nodes_of(rows[name])]
        ends += [pair for each in added for pair in zip(each.types, each.ends, strict=True)]
        ends += [(name, new.numbers) for name, new in additions.nodes.items()]
        nodes = with_nodes(seeds, [*ends, *kept.nodes.items()])
        if labels and task.labels:
            label_rows = labels.rows_at(inner if is_pairs else nodes)
            label_rows = distinct(np.r_[self._label_rows[label_rows], self._latest_label])
            task = replace(task, labels=task.labels.take(label_rows))
            if is_pairs:
                nodes = with_nodes(nodes, list(labels.nodes_of(label_rows)))
        held_nodes = {name: own[own < self._dataset.sizes[name]] for name, own in nodes.items()}
        return task, with_additions(self._dataset, additions, Part(held_nodes, rows))

    def _numbers(self, node_type: str, keys: pl.Series, additions: Additions) -> Array:
        """Leave out the keys that are neither held nor added."""
        nodes = self._dataset.nodes[node_type]
        among_new = numbers_among(keys, additions.new_keys.get(node_type, keys.clear()))
        held = nodes.numbers(keys).drop_nulls().to_numpy()
        return np.r_[held, len(nodes) + among_new[among_new >= 0]]

    @cached_property
    def _edges(self) -> dict[Relation, Links]:
        return {
            relation: Links.of(relation, each.sources, each.targets).indexed(self._dataset)
            for relation, each in self._dataset.edges.items()
        }

    @cached_property
    def _label_seeds(self) -> Array:
        assert self._task.labels is not None
        return self._task.labels.seeds_in(self._dataset, self._task.encoder.subject)

    @cached_property
    def _label_rows(self) -> Array:
        """These are the stored labels whose nodes are held."""
        return np.flatnonzero((self._label_seeds >= 0).all(0))

    @cached_property
    def _labels(self) -> Links | None:
        """A node's label is listed as a link from the node to itself."""
        if self._task.labels is None:
            return None
        types = self._task.encoder.subject.seed_types
        seeds = self._label_seeds[:, self._label_rows]
        return Links((types[0], types[-1]), (seeds[0], seeds[-1])).indexed(self._dataset)

    @cached_property
    def _latest_label(self) -> Array:
        assert self._task.labels is not None
        times = self._task.labels.times
        return np.empty(0, np.int64) if times is None else np.array([times.argmax()])

    @cached_property
    def _always_kept(self) -> Part:
        """With each table's latest row, no table is empty, and the present is the same."""
        dataset = self._dataset
        nodes: Nodes = {name: _latest_row(each) for name, each in dataset.nodes.items()}
        return Part(nodes, {name: _latest_row(each) for name, each in dataset.edges.items()})


def _latest_row(rows: NodeSet | EdgeSet) -> Array:
    if rows.times is None or len(rows) == 0:
        return np.arange(min(len(rows), 1))
    return np.array([np.nan_to_num(rows.times, nan=-np.inf).argmax()])
