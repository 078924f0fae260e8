"""Pairs of nodes: which rows are the same pair, and which pairs are not linked."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from vicinal.arrays import Array, distinct, positions
from vicinal.data.dataset import Dataset
from vicinal.graph.graph import Relation
from vicinal.notes import Notes

NEAR_COPY = 0.5  # This share of the predicted pairs is in the other relation too.


class PairSpace(NamedTuple):
    """Numbers every pair of a relation's ends. Unless it is ordered, v → u is the same as u → v."""

    sources: int
    targets: int
    is_one_type: bool
    is_ordered: bool

    @classmethod
    def of(cls, dataset: Dataset, relation: Relation) -> "PairSpace":
        return cls(
            sources=dataset.sizes[relation.source],
            targets=dataset.sizes[relation.destination],
            is_one_type=relation.source == relation.destination,
            is_ordered=dataset.is_one_way(relation),
        )

    def numbers(self, pairs: Array) -> Array:
        if self.is_ordered:
            return pairs[0] * self.targets + pairs[1]
        return pair_ids(pairs, self.targets)

    def pairs(self, numbers: Array) -> Array:
        return np.stack(np.divmod(numbers, self.targets))

    def is_loop(self, pairs: Array) -> Array:
        return (pairs[0] == pairs[1]) & self.is_one_type

    def non_links(self, wanted: int, links: Array, random: Generator) -> Array:
        """Draw the numbers of distinct pairs that are neither loops nor in the sorted `links`.

        If there are too few such pairs, all are returned.
        """
        cells = self.sources * self.targets
        if cells <= 8 * (len(links) + wanted) + 2 * self.sources:
            found = self._unlinked(np.arange(cells), links)
        else:  # At least half of all draws are unlinked.
            found = np.empty(0, np.int64)
            while len(found) < wanted:
                drawn = random.integers(cells, size=wanted + 8)
                found = self._unlinked(np.r_[found, drawn], links)
        return random.permutation(found)[:wanted]

    def _unlinked(self, cells: Array, links: Array) -> Array:
        numbers = distinct(self.numbers(self.pairs(cells)))
        return numbers[~self.is_loop(self.pairs(numbers)) & (positions(numbers, links) < 0)]


def pair_ids(ends: Array, num_nodes: int) -> Array:
    """Give each pair of [2, pairs] node numbers one id, which is the same either way round."""
    return np.minimum(ends[0], ends[1], dtype=np.int64) * num_nodes + np.maximum(ends[0], ends[1])


def mirror_relations(dataset: Dataset, relation: Relation) -> list[Relation]:
    """List the other relations that join the same node types, and so can repeat its pairs."""
    types = {relation.source, relation.destination}
    others = [other for other in dataset.edges if other != relation]
    return [other for other in others if {other.source, other.destination} == types]


def without_pairs(dataset: Dataset, hidden: Array, relations: Collection[Relation]) -> Dataset:
    """Remove the rows of these relations whose `pair_ids`, in global numbers, are `hidden`."""
    for relation in relations:
        is_hidden = np.isin(pair_ids(dataset.ends_of(relation), dataset.num_nodes), hidden)
        if is_hidden.any():
            kept = dataset.edges[relation].take(np.flatnonzero(~is_hidden))
            dataset = dataset.with_edges(relation, kept)
    return dataset


def warn_of_near_copies(dataset: Dataset, relation: Relation, notes: Notes) -> None:
    for other in mirror_relations(dataset, relation):
        predicted = distinct(pair_ids(dataset.ends_of(relation), dataset.num_nodes))
        is_copied = np.isin(predicted, pair_ids(dataset.ends_of(other), dataset.num_nodes))
        if is_copied.sum() > NEAR_COPY * len(predicted):
            notes.warn(
                f"{':'.join(other)} nearly copies {':'.join(relation)}: it has "
                f"{is_copied.mean():.0%} of the same pairs. If its rows are written along with "
                "those that you predict, leave it out, or it may leak the answers."
            )
