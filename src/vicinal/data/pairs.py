"""Pairs of nodes: which rows are the same pair, and which pairs are no link."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset
from vicinal.graph.graph import Relation


class PairSpace(NamedTuple):
    """Numbers every pair of a relation's ends. Unless `ordered`, v → u is u → v."""

    sources: int
    targets: int
    one_type: bool
    ordered: bool

    @classmethod
    def of(cls, dataset: Dataset, relation: Relation, directed: bool) -> "PairSpace":
        one_type = relation.source == relation.destination
        sizes = dataset.sizes
        return cls(
            sizes[relation.source], sizes[relation.destination], one_type, directed or not one_type
        )

    def numbers(self, a: Array, b: Array) -> Array:
        return a * self.targets + b if self.ordered else self.twins(a, b)

    def twins(self, a: Array, b: Array) -> Array:
        """Equal for rows that would give each other away: repeated, reversed or reciprocal."""
        if self.one_type:
            a, b = np.minimum(a, b), np.maximum(a, b)
        return a * self.targets + b

    def ends(self, numbers: Array) -> tuple[Array, Array]:
        return np.divmod(numbers, self.targets)

    def is_loop(self, numbers: Array) -> Array:
        return np.equal(*self.ends(numbers)) & self.one_type

    def non_links(self, wanted: int, links: Array, random: Generator) -> Array:
        """Distinct pairs that are neither among the sorted `links` nor loops; all, if too few."""
        cells = self.sources * self.targets
        if cells <= 8 * (len(links) + wanted) + 2 * self.sources:
            found = self._free(np.arange(cells), links)
        else:  # at least half of all draws are free
            found = np.empty(0, np.int64)
            while len(found) < wanted:
                found = self._free(np.r_[found, random.integers(cells, size=wanted + 8)], links)
        return random.permutation(found)[:wanted]

    def _free(self, cells: Array, links: Array) -> Array:
        numbers = distinct(self.numbers(*self.ends(cells)))
        return numbers[~self.is_loop(numbers) & (positions(numbers, links) < 0)]


def distinct(values: Array) -> Array:
    """`np.unique`, which hashes, takes several times as long."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) != 0]


def positions(values: Array, ordered: Array) -> Array:
    """Where each value is in a sorted array, or -1."""
    found = np.searchsorted(ordered, values)
    return np.where(np.r_[ordered, -1][found] == values, found, -1)


def key_columns(dataset: Dataset, relation: Relation, a: Array, b: Array) -> list[pl.Series]:
    sources = dataset.nodes[relation.source].ids
    targets = dataset.nodes[relation.destination].ids
    return [sources.gather(a).alias("source"), targets.gather(b).alias("target")]


def pair_names(dataset: Dataset, relation: Relation, a: Array, b: Array) -> list[str]:
    return [f"{u} → {v}" for u, v in zip(*key_columns(dataset, relation, a, b), strict=True)]


def pair_degrees(dataset: Dataset, relation: Relation, a: Array, b: Array) -> Array:
    return np.minimum(dataset.degrees(relation.source)[a], dataset.degrees(relation.destination)[b])


def training_nodes(dataset: Dataset) -> dict[str, Array]:
    """Those with an edge, in each type that has any."""
    ends: dict[str, list[Array]] = {name: [] for name in dataset.nodes}
    for relation, edges in dataset.edges.items():
        ends[relation.source].append(edges.sources)
        ends[relation.destination].append(edges.targets)
    found = {name: distinct(np.concatenate(each)) for name, each in ends.items()}
    return {t: rows if len(rows) else np.arange(dataset.sizes[t]) for t, rows in found.items()}
