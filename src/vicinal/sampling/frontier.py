"""The nodes that a sample has reached, and the hop that reaches more."""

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
    """Pairs, numbered over all the types, whose arcs are left out of these relations or of all."""

    pairs: Array = np.empty((2, 0), np.int64)
    relations: Collection[tuple[str, ...]] | None = None

    def arcs(self, relation: Relation) -> Array:
        is_among = self.relations is None or relation in self.relations
        return np.hstack([self.pairs, self.pairs[::-1]]) if is_among else self.pairs[:, :0]


@dataclass(frozen=True)
class Frontier:
    """A node as it was at another time is another node, so a key is moment · count + node."""

    keys: dict[str, Array]  # by type
    moments: Array | None  # the seeds' distinct times
    hidden: Hidden
    counts: dict[str, int]
    starts: dict[str, int]

    @classmethod
    def around(
        cls,
        ends: Array,
        times: Array | None,
        hidden: Hidden,
        counts: dict[str, int],
        starts: dict[str, int],
    ) -> tuple["Frontier", Array]:
        """With where each of the `ends` is in it."""
        moments, moment = (None, 0) if times is None else np.unique(times, return_inverse=True)
        frontier = cls({}, moments, hidden, counts, starts)
        index = np.empty(ends.shape, np.int64)
        done = 0
        for name, count in counts.items():
            is_own = frontier._is_of(name, ends)
            keys = (moment * count + ends - starts[name])[is_own]
            frontier.keys[name], (numbers,) = renumber([keys], frontier._space(name))
            index[is_own] = done + numbers
            done = done + len(frontier.keys[name])
        return frontier, index

    def stacked(self) -> Array:
        return np.concatenate([self._nodes(name) + start for name, start in self.starts.items()])

    def widened(
        self,
        relations: dict[Relation, Incoming],
        fanout: int,
        by_weight: bool,
        random: np.random.Generator,
    ) -> tuple["Frontier", Block]:
        drawn = {
            r: arcs.draw(
                self._view(r, r.destination), fanout, by_weight, int(random.integers(2**62))
            )
            for r, arcs in relations.items()
        }
        wider = replace(self, keys={})
        numbers = dict[Relation, Array]()
        for name, keys in self.keys.items():
            own = [relation for relation in relations if relation.source == name]
            lists = [keys, *(self._keys_of(relation, drawn[relation]) for relation in own)]
            wider.keys[name], (_, *found) = renumber(lists, self._space(name))
            numbers |= dict(zip(own, found, strict=True))

        def sampled(r: Relation) -> SampledArcs:
            offsets, _, ids, scale = drawn[r]
            is_nested = r.source == r.destination
            census = Census(
                partial(wider._degrees, relations[r], r, r.source),
                partial(self._degrees, relations[r], r, r.destination),
                relations[r].num_arcs,
            )
            csr = Csr(torch.from_numpy(offsets), torch.from_numpy(numbers[r]), None)
            values = torch.from_numpy(ids), None if scale is None else torch.from_numpy(scale)
            return SampledArcs(csr, len(wider.keys[r.source]), *values, census, is_nested)

        sizes = {name: (len(wider.keys[name]), len(keys)) for name, keys in self.keys.items()}
        return wider, Block(sizes, {relation: sampled(relation) for relation in relations})

    def _degrees(
        self, arcs: Incoming, relation: Relation, name: str, is_weighted: bool
    ) -> torch.Tensor:
        arcs = arcs if name == relation.destination else arcs.reversed
        return arcs.degrees(self._view(relation, name), is_weighted)

    def _view(self, relation: Relation, name: str) -> VisibleNodes:
        """From the end of a relation that has this type."""
        other = relation.source if name == relation.destination else relation.destination
        hidden = self.hidden.arcs(relation)
        is_between = self._is_of(other, hidden[0]) & self._is_of(name, hidden[1])
        barred = hidden[:, is_between] - [[self.starts[other]], [self.starts[name]]]
        limits = None if self.moments is None else self.moments[self._moments_of(name)]
        return VisibleNodes(self._nodes(name), limits, barred)

    def _keys_of(self, relation: Relation, drawn: Drawn) -> Array:
        if self.moments is None:
            return drawn.sources
        moments = np.repeat(self._moments_of(relation.destination), np.diff(drawn.offsets))
        return moments * self.counts[relation.source] + drawn.sources

    def _nodes(self, name: str) -> Array:
        return self.keys[name] if self.moments is None else self.keys[name] % self.counts[name]

    def _moments_of(self, name: str) -> Array:
        return self.keys[name] // self.counts[name]

    def _space(self, name: str) -> int:
        return self.counts[name] * (1 if self.moments is None else len(self.moments))

    def _is_of(self, name: str, nodes: Array) -> Array:
        return (self.starts[name] <= nodes) & (nodes < self.starts[name] + self.counts[name])
