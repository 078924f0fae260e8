"""One relation's arcs, laid out for drawing."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.errors import InputError
from vicinal.graph import Adjacency
from vicinal.kernels.cpu import sampling as kernels


class VisibleNodes(NamedTuple):
    """Some nodes of one type, and what they may see."""

    nodes: Array
    limits: Array | None  # the latest time, for each
    barred: Array  # [2, arcs]: the sources and destinations of those to leave out


class Drawn(NamedTuple):
    offsets: Array
    sources: Array
    ids: Array
    scale: Array | None


class Incoming:
    """Entries are grouped by destination, and with times, are in their order within each group."""

    def __init__(self, adjacency: Adjacency, weight: Tensor | None, time: Tensor | None) -> None:
        self._given = (adjacency, weight, time)
        csr = adjacency.by_destination
        self._width = adjacency.num_sources
        self._offsets = csr.offsets.numpy()
        self._neighbours = csr.neighbours.numpy()
        self.num_arcs = csr.num_arcs
        self._ids = None if csr.arcs is None else csr.arcs.numpy()
        if time is not None:
            self._ids = np.lexsort([time.numpy(), adjacency.destinations.numpy()])
            self._neighbours = adjacency.sources.numpy()[self._ids]
        self._weights, self._times = (
            None if each is None else each.numpy()[... if self._ids is None else self._ids]
            for each in (weight, time)
        )
        self._censuses: dict[bool, Array] = {}

    @cached_property
    def reversed(self) -> "Incoming":
        arcs, weight, time = self._given
        shape = arcs.num_sources, arcs.num_destinations
        return Incoming(Adjacency(arcs.destinations, arcs.sources, shape), weight, time)

    def draw(self, view: VisibleNodes, fanout: int, by_weight: bool, seed: int) -> Drawn:
        """A `fanout` of -1 takes every arc."""
        offsets, entries, scale = kernels.pick(
            view.nodes,
            self._spans(view),
            self._neighbours,
            self._weights if by_weight and fanout >= 0 else None,
            self._keys(view.barred),
            self._width,
            fanout if fanout >= 0 else self.num_arcs,
            seed,
        )
        ids = entries if self._ids is None else self._ids.take(entries).astype(np.int64)
        is_whole = fanout < 0 or scale.max(initial=1) == 1
        return Drawn(offsets, self._neighbours.take(entries), ids, None if is_whole else scale)

    def degrees(self, view: VisibleNodes, is_weighted: bool) -> Tensor:
        """As `Degrees`, of the arcs that the view leaves."""
        if is_weighted and self._weights is None:
            raise InputError("To normalise by weighted degrees, give the sampler edge_weight too.")
        if view.limits is not None and self._times is not None:
            return torch.from_numpy(self._count(view, is_weighted))
        if is_weighted not in self._censuses:
            everything = VisibleNodes(np.arange(len(self._offsets) - 1), None, view.barred[:, :0])
            self._censuses[is_weighted] = self._count(everything, is_weighted)
        degrees = self._censuses[is_weighted].take(view.nodes, 0)
        if (is_cut := np.isin(view.nodes, view.barred[1])).any():
            degrees[is_cut] = self._count(
                VisibleNodes(view.nodes[is_cut], None, view.barred), is_weighted
            )
        return torch.from_numpy(degrees)

    def _count(self, view: VisibleNodes, is_weighted: bool) -> Array:
        weights = self._weights if is_weighted else None
        barred = self._keys(view.barred)
        return kernels.degrees(
            view.nodes, self._spans(view), self._neighbours, weights, barred, self._width
        )

    def _spans(self, view: VisibleNodes) -> Array:
        if view.limits is None or self._times is None:
            return kernels.spans(self._offsets, view.nodes, None, None)
        return kernels.spans(self._offsets, view.nodes, self._times, view.limits)

    def _keys(self, barred: Array) -> Array:
        return np.sort(barred[1] * self._width + barred[0])
