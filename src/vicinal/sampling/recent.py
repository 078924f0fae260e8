"""Each root's own neighbourhood as of its own time, with the most recent arcs first.

Nothing is random, and no two roots share a node, so a neighbourhood depends neither on what else
is in the batch nor on any later arc.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from vicinal.arrays import Array, ranges
from vicinal.graph import Adjacency, Graph
from vicinal.graph.block import Block, Census, SampledArcs
from vicinal.graph.graph import ORDINARY, Relation, ordinary_graph
from vicinal.kernels import Csr
from vicinal.kernels.cpu.sampling import renumber, spans

NO_PARTNER = -1


class Roots(NamedTuple):
    """Nodes, each with the latest time that it may see.

    A root that is one end of a pair has the other as its partner. Undated arcs between the two
    are left out, since they could mirror the link that is being predicted.
    """

    nodes: Array
    times: Array
    partners: Array

    def take(self, rows: Array | slice) -> "Roots":
        return Roots(self.nodes[rows], self.times[rows], self.partners[rows])


class Drawn(NamedTuple):
    """Arcs in the order of their destinations."""

    destinations: Array
    sources: Array
    ids: Array  # These are their positions among the arcs as they were given.
    scale: Array  # Each stands for this many of its destination's visible arcs.


class DatedArcs:
    """One relation's arcs, grouped by destination and then in order of time."""

    def __init__(
        self, ends: Array, times: Array, is_undated: Array, weights: Array | None, num_nodes: int
    ) -> None:
        sources, destinations = ends
        self.num_arcs = len(times)
        self.num_nodes = num_nodes
        self._ids = np.lexsort([times, destinations])
        self._offsets = np.r_[0, np.bincount(destinations, minlength=num_nodes).cumsum()]
        self._sources = sources[self._ids]
        self._times = times[self._ids]
        self._is_undated = is_undated[self._ids]
        weights = np.ones(self.num_arcs) if weights is None else weights
        self._weight_before = np.r_[0, weights[self._ids].cumsum()]

        undated_keys = (destinations * num_nodes + sources)[is_undated]
        order = undated_keys.argsort()
        self._undated_keys = undated_keys[order]
        self._undated_weight_before = np.r_[0, weights[is_undated][order].cumsum()]

    def has_undated(self, destinations: Array, sources: Array) -> Array:
        first, stop = self._undated_between(destinations, sources)
        return stop > first

    def latest(self, nodes: Roots, most: int) -> Drawn:
        """Take up to `most` of each node's arcs, or all for -1. Destinations index `nodes`."""
        first, stop = spans(self._offsets, nodes.nodes, self._times, nodes.times).T
        counts = stop - first if most < 0 else np.minimum(stop - first, most)
        entries = ranges(stop - counts, counts)
        owners = np.repeat(np.arange(len(counts)), counts)
        is_kept = ~self._is_undated[entries] | (self._sources[entries] != nodes.partners[owners])
        entries = entries[is_kept]
        owners = owners[is_kept]
        scale = self.degrees(nodes, False)[owners] / np.bincount(owners)[owners]
        return Drawn(owners, self._sources[entries], self._ids[entries], scale.astype(np.float32))

    def degrees(self, nodes: Roots, is_weighted: bool) -> Array:
        """Count, or weigh, all the arcs that each node may see."""
        first, stop = spans(self._offsets, nodes.nodes, self._times, nodes.times).T
        degrees = (
            self._weight_before[stop] - self._weight_before[first] if is_weighted else stop - first
        )
        rows = np.flatnonzero(nodes.partners != NO_PARTNER)
        first, stop = self._undated_between(nodes.nodes[rows], nodes.partners[rows])
        before = self._undated_weight_before
        degrees[rows] -= before[stop] - before[first] if is_weighted else stop - first
        return degrees.clip(0)

    def _undated_between(self, destinations: Array, sources: Array) -> tuple[Array, Array]:
        keys = destinations * self.num_nodes + sources
        return self._undated_keys.searchsorted(keys), self._undated_keys.searchsorted(keys, "right")


@dataclass(frozen=True)
class Neighbourhoods:
    """Nodes are listed hop by hop, from the roots outwards. Arcs join positions in that list."""

    relations: dict[Relation, DatedArcs]
    roots: Roots
    nodes: Array
    root_of_node: Array
    reached: list[int]  # This is how many nodes are within 0, 1, 2 and more hops.
    arcs: dict[Relation, Drawn]

    @classmethod
    def draw(
        cls, relations: dict[Relation, DatedArcs], roots: Roots, fanout: list[int]
    ) -> "Neighbourhoods":
        num_nodes = next(iter(relations.values())).num_nodes
        # A node in another root's neighbourhood is another node, so its key includes the root.
        keys = np.arange(len(roots.nodes)) * num_nodes + roots.nodes
        reached = [len(keys)]
        no_arcs = np.empty(0, np.int64)
        nothing = Drawn(no_arcs, no_arcs, no_arcs, no_arcs.astype(np.float32))
        by_hop = {name: [nothing] for name in relations}
        expanded = 0
        for most in fanout:
            root_of_node, nodes = np.divmod(keys[expanded:], num_nodes)
            frontier = _as_seen_from(roots, root_of_node, nodes)
            drawn = [arcs.latest(frontier, most) for arcs in relations.values()]
            found = [root_of_node[each.destinations] * num_nodes + each.sources for each in drawn]
            keys, (_, *sources) = renumber([keys, *found], len(roots.nodes) * num_nodes)
            for name, each, numbers in zip(relations, drawn, sources, strict=True):
                destinations = each.destinations + expanded
                by_hop[name].append(each._replace(destinations=destinations, sources=numbers))
            expanded = reached[-1]
            reached.append(len(keys))
        arcs = {
            name: Drawn(*map(np.concatenate, zip(*hops, strict=True)))
            for name, hops in by_hop.items()
        }
        root_of_node, nodes = np.divmod(keys, num_nodes)
        return cls(relations, roots, nodes, root_of_node, reached, arcs)

    def outward_arcs(self, relation: Relation) -> tuple[Array, Array]:
        """Return the sources and ids of the arcs whose source is a hop further from the root."""
        arcs = self.arcs[relation]
        hop_of_source = np.searchsorted(self.reached, arcs.sources, "right")
        is_outward = hop_of_source > np.searchsorted(self.reached, arcs.destinations, "right")
        return arcs.sources[is_outward], arcs.ids[is_outward]

    def blocks(self) -> list[Block]:
        """Return a block for each layer, in the layers' order."""
        sizes = pairwise(reversed(self.reached))  # The first layer starts from the outermost hop.
        return [
            Block(
                {ORDINARY.source: (sources, destinations)},
                {name: self._block_arcs(name, sources, destinations) for name in self.arcs},
            )
            for sources, destinations in sizes
        ]

    def as_one_graph(self) -> tuple[Graph, Array, Array]:
        """Return a batch with one graph for each root, the order of its nodes, and its arcs' ids.

        This is for models that reach past one hop in a layer. There must be only one relation.
        """
        (arcs,) = self.arcs.values()
        # The outermost nodes were never expanded, so their arcs are given a way back.
        is_outermost = arcs.sources >= self.reached[max(len(self.reached) - 2, 0)]
        sources = np.r_[arcs.sources, arcs.destinations[is_outermost]]
        destinations = np.r_[arcs.destinations, arcs.sources[is_outermost]]
        order = self.root_of_node.argsort(kind="stable")
        new_number = torch.from_numpy(order.argsort())
        adjacency = Adjacency(
            new_number[sources], new_number[destinations], (len(order), len(order))
        )
        graph = ordinary_graph(adjacency, torch.from_numpy(np.bincount(self.root_of_node)))
        return graph, order, np.r_[arcs.ids, arcs.ids[is_outermost]]

    def _block_arcs(self, relation: Relation, sources: int, destinations: int) -> SampledArcs:
        arcs = self.arcs[relation]
        offsets = arcs.destinations.searchsorted(np.arange(destinations + 1))
        own = slice(offsets[-1])
        csr = Csr(torch.from_numpy(offsets), torch.from_numpy(arcs.sources[own]).int(), None)
        census = Census(
            of_sources=partial(self._degrees, relation, sources),
            of_destinations=partial(self._degrees, relation, destinations),
            arcs=self.relations[relation].num_arcs,
        )
        ids = torch.from_numpy(arcs.ids[own])
        return SampledArcs(csr, sources, ids, torch.from_numpy(arcs.scale[own]), census, True)

    def _degrees(self, relation: Relation, count: int, is_weighted: bool) -> torch.Tensor:
        """Return the `Degrees` of the first nodes. A self-loop counts as any other arc."""
        nodes = _as_seen_from(self.roots, self.root_of_node[:count], self.nodes[:count])
        total = self.relations[relation].degrees(nodes, is_weighted)
        return torch.from_numpy(np.c_[total, np.zeros(count), np.full(count, np.nan)])


def _as_seen_from(roots: Roots, root_of_node: Array, nodes: Array) -> Roots:
    """Give each node its root's time, and a partner if it is either end of the root's pair."""
    root, times, partner = roots.take(root_of_node)
    partners = np.select([nodes == root, nodes == partner], [partner, root], NO_PARTNER)
    return Roots(nodes, times, partners)
