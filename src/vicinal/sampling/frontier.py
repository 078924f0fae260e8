"""Tracks the nodes that a sample has reached, and expands them by one hop at a time."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from vicinal.arrays import Array
from vicinal.graph.block import Block, Census, SampledArcs
from vicinal.graph.graph import Relation
from vicinal.kernels import Csr
from vicinal.kernels.cpu.sampling import renumber
from vicinal.sampling.incoming import Drawn, Incoming, VisibleNodes


class Hidden(NamedTuple):
    """Pairs whose arcs must not be sampled. Their nodes are numbered over all the types.

    The arcs are left out of `relations`, or out of every relation if that is None.
    """

    pairs: Array = np.empty((2, 0), np.int64)
    relations: Collection[tuple[str, ...]] | None = None

    def arcs(self, relation: Relation) -> Array:
        """Return the arcs to leave out of a relation, in both directions, as [2, arcs]."""
        if self.relations is not None and relation not in self.relations:
            return np.empty((2, 0), self.pairs.dtype)
        return np.hstack([self.pairs, np.flipud(self.pairs)])


@dataclass(frozen=True)
class Frontier:
    """The nodes that a sample has reached so far.

    A node that is reached from seeds with different times is held once for each time. So its key
    is time index · count + node, where the count is the number of nodes of its type.
    """

    keys: dict[str, Array]  # These are listed by node type.
    times: Array | None  # These are the seeds' distinct times, in order.
    hidden: Hidden
    counts: dict[str, int]
    starts: dict[str, int]  # Each type's nodes are numbered from here when types are stacked.

    @classmethod
    def around(
        cls,
        ends: Array,
        times: Array | None,
        hidden: Hidden,
        counts: dict[str, int],
        starts: dict[str, int],
    ) -> tuple["Frontier", Array]:
        """Return a frontier of the seeds alone, and the position in it of each of the `ends`."""
        distinct_times = None
        time_index: Array | int = 0
        if times is not None:
            distinct_times, time_index = np.unique(times, return_inverse=True)
        frontier = cls({}, distinct_times, hidden, counts, starts)
        positions = np.empty(ends.shape, np.int64)
        num_placed = 0
        for node_type, count in counts.items():
            has_type = frontier._has_type(node_type, ends)
            keys = (time_index * count + ends - starts[node_type])[has_type]
            distinct_keys, (numbers,) = renumber([keys], frontier._num_possible_keys(node_type))
            frontier.keys[node_type] = distinct_keys
            positions[has_type] = num_placed + numbers
            num_placed += len(distinct_keys)
        return frontier, positions

    def stacked(self) -> Array:
        """Return the nodes, numbered over all the types."""
        return np.concatenate([self._nodes(name) + start for name, start in self.starts.items()])

    def expanded(
        self,
        relations: dict[Relation, Incoming],
        fanout: int,
        by_weight: bool,
        random: np.random.Generator,
    ) -> tuple["Frontier", Block]:
        """Draw one hop. Return the larger frontier, and the block of arcs from it to this one."""
        drawn = {}
        for relation, incoming in relations.items():
            destinations = self._visible(relation, relation.destination)
            seed = int(random.integers(2**62))
            drawn[relation] = incoming.draw(destinations, fanout, by_weight, seed)

        larger = replace(self, keys={})
        source_positions = dict[Relation, Array]()
        for node_type, keys in self.keys.items():
            outgoing = [relation for relation in relations if relation.source == node_type]
            new_keys = [self._source_keys(relation, drawn[relation]) for relation in outgoing]
            all_keys, (_, *positions) = renumber(
                [keys, *new_keys], self._num_possible_keys(node_type)
            )
            larger.keys[node_type] = all_keys
            source_positions |= dict(zip(outgoing, positions, strict=True))

        def sampled_arcs(relation: Relation) -> SampledArcs:
            incoming = relations[relation]
            arcs = drawn[relation]
            sources = source_positions[relation]
            census = Census(
                of_sources=partial(larger._degrees, incoming, relation, relation.source),
                of_destinations=partial(self._degrees, incoming, relation, relation.destination),
                arcs=incoming.num_arcs,
            )
            return SampledArcs(
                Csr(torch.from_numpy(arcs.offsets), torch.from_numpy(sources), None),
                num_sources=len(larger.keys[relation.source]),
                ids=torch.from_numpy(arcs.ids),
                scale=None if arcs.scale is None else torch.from_numpy(arcs.scale),
                census=census,
                is_nested=relation.source == relation.destination,
            )

        sizes = {name: (len(larger.keys[name]), len(keys)) for name, keys in self.keys.items()}
        return larger, Block(sizes, {relation: sampled_arcs(relation) for relation in relations})

    def _degrees(
        self, incoming: Incoming, relation: Relation, node_type: str, is_weighted: bool
    ) -> torch.Tensor:
        arcs = incoming if node_type == relation.destination else incoming.reversed
        return arcs.degrees(self._visible(relation, node_type), is_weighted)

    def _visible(self, relation: Relation, node_type: str) -> VisibleNodes:
        """Return the nodes at one end of a relation, with the limits on the arcs that they see."""
        other_type = relation.source if node_type == relation.destination else relation.destination
        hidden = self.hidden.arcs(relation)
        sources, destinations = hidden
        is_between = self._has_type(other_type, sources) & self._has_type(node_type, destinations)
        type_starts = [[self.starts[other_type]], [self.starts[node_type]]]
        excluded = hidden[:, is_between] - type_starts
        limits = None if self.times is None else self.times[self._time_indices(node_type)]
        return VisibleNodes(self._nodes(node_type), limits, excluded)

    def _source_keys(self, relation: Relation, drawn: Drawn) -> Array:
        """Return the key of each drawn source, which takes the time of its destination."""
        if self.times is None:
            return drawn.sources
        time_indices = np.repeat(self._time_indices(relation.destination), np.diff(drawn.offsets))
        return time_indices * self.counts[relation.source] + drawn.sources

    def _nodes(self, node_type: str) -> Array:
        keys = self.keys[node_type]
        return keys if self.times is None else keys % self.counts[node_type]

    def _time_indices(self, node_type: str) -> Array:
        return self.keys[node_type] // self.counts[node_type]

    def _num_possible_keys(self, node_type: str) -> int:
        num_times = 1 if self.times is None else len(self.times)
        return self.counts[node_type] * num_times

    def _has_type(self, node_type: str, nodes: Array) -> Array:
        start = self.starts[node_type]
        return (start <= nodes) & (nodes < start + self.counts[node_type])
