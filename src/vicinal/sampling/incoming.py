"""Lays out one relation's arcs so that each node's incoming arcs can be sampled."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.errors import InputError
from vicinal.graph import Adjacency
from vicinal.kernels.cpu import sampling as kernels


class VisibleNodes(NamedTuple):
    """Some nodes of one type, with the limits on which of their incoming arcs they may see."""

    nodes: Array
    limits: Array | None  # Each node sees no arc that is later than its limit.
    excluded: Array  # This is [2, arcs], with the sources and destinations of arcs to leave out.


class Drawn(NamedTuple):
    """Sampled arcs, grouped by destination."""

    offsets: Array
    sources: Array
    ids: Array  # These are their positions among the arcs as they were given.
    scale: Array | None  # This is 1 / the chance of being drawn, or None if every arc was.


class Incoming:
    """One relation's arcs, grouped by destination and then, if they have times, in time order."""

    def __init__(self, adjacency: Adjacency, weight: Tensor | None, time: Tensor | None) -> None:
        self._adjacency = adjacency
        self._given_weight = weight
        self._given_time = time
        csr = adjacency.by_destination
        self._num_sources = adjacency.num_sources
        self._offsets = csr.offsets.numpy()
        self._sources = csr.neighbours
        self.num_arcs = csr.num_arcs
        self._ids = None if csr.arcs is None else csr.arcs.numpy()
        if time is not None:
            self._ids = np.lexsort([time.numpy(), adjacency.destinations.numpy()])
            self._sources = torch.from_numpy(adjacency.sources.numpy()[self._ids])
        self._grouped_weight = self._in_grouped_order(weight)
        self._grouped_time = self._in_grouped_order(time)
        self._all_degrees: dict[bool, Array] = {}  # The key is whether they are weighted.

    def __reduce__(self) -> tuple[Any, ...]:
        return Incoming, (self._adjacency, self._given_weight, self._given_time)

    def _in_grouped_order(self, values: Tensor | None) -> Tensor | None:
        if values is None or self._ids is None:
            return values
        return torch.from_numpy(values.numpy()[self._ids])

    # Sending a tensor to a worker moves its memory, so a NumPy view of it must not be kept.

    @property
    def _neighbours(self) -> Array:
        return self._sources.numpy()

    @property
    def _weights(self) -> Array | None:
        return None if self._grouped_weight is None else self._grouped_weight.numpy()

    @property
    def _times(self) -> Array | None:
        return None if self._grouped_time is None else self._grouped_time.numpy()

    @cached_property
    def reversed(self) -> "Incoming":
        arcs = self._adjacency
        shape = arcs.num_sources, arcs.num_destinations
        transposed = Adjacency(arcs.destinations, arcs.sources, shape)
        return Incoming(transposed, self._given_weight, self._given_time)

    def draw(self, visible: VisibleNodes, fanout: int, by_weight: bool, seed: int) -> Drawn:
        """Draw up to `fanout` of each node's visible arcs. A `fanout` of -1 takes them all."""
        takes_all = fanout < 0
        offsets, entries, scale = kernels.pick(
            visible.nodes,
            self._spans(visible),
            self._neighbours,
            self._weights if by_weight and not takes_all else None,
            self._sorted_keys(visible.excluded),
            self._num_sources,
            self.num_arcs if takes_all else fanout,
            seed,
        )
        ids = entries if self._ids is None else self._ids.take(entries).astype(np.int64)
        is_complete = takes_all or scale.max(initial=1) == 1
        return Drawn(offsets, self._neighbours.take(entries), ids, None if is_complete else scale)

    def degrees(self, visible: VisibleNodes, is_weighted: bool) -> Tensor:
        """Count each node's visible arcs. The columns are the fields of `graph.block.Degrees`."""
        if is_weighted and self._weights is None:
            raise InputError("To normalise by weighted degrees, give the sampler edge_weight too.")
        if visible.limits is not None and self._times is not None:
            return torch.from_numpy(self._count(visible, is_weighted))

        # Without times, only the nodes that have an excluded arc need to be counted again.
        if is_weighted not in self._all_degrees:
            all_nodes = np.arange(len(self._offsets) - 1)
            everything = VisibleNodes(all_nodes, None, np.empty((2, 0), np.int64))
            self._all_degrees[is_weighted] = self._count(everything, is_weighted)
        degrees = self._all_degrees[is_weighted].take(visible.nodes, axis=0)
        _, excluded_destinations = visible.excluded
        loses_arcs = np.isin(visible.nodes, excluded_destinations)
        if loses_arcs.any():
            affected = VisibleNodes(visible.nodes[loses_arcs], None, visible.excluded)
            degrees[loses_arcs] = self._count(affected, is_weighted)
        return torch.from_numpy(degrees)

    def _count(self, visible: VisibleNodes, is_weighted: bool) -> Array:
        return kernels.degrees(
            visible.nodes,
            self._spans(visible),
            self._neighbours,
            self._weights if is_weighted else None,
            self._sorted_keys(visible.excluded),
            self._num_sources,
        )

    def _spans(self, visible: VisibleNodes) -> Array:
        """Return where each node's arcs start and stop, counting none after its time limit."""
        if visible.limits is None or self._times is None:
            return kernels.spans(self._offsets, visible.nodes, None, None)
        return kernels.spans(self._offsets, visible.nodes, self._times, visible.limits)

    def _sorted_keys(self, arcs: Array) -> Array:
        sources, destinations = arcs
        return np.sort(destinations * self._num_sources + sources)
