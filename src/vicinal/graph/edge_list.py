"""The adjacency that layers use under tracing."""

from collections.abc import Callable, Hashable
from typing import TypeVar

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph.adjacency import Adjacency, Derived, check_integers
from vicinal.graph.tracing import refuse_legacy_onnx, untraceable
from vicinal.kernels import Csr

T = TypeVar("T")


class EdgeList(Adjacency):
    """Arcs as two int64 vectors, with no layouts and no caches. No shape depends on their values.

    So an arc is never removed. It is marked in `is_dropped`, and reductions leave it out.
    """

    is_reused = False

    def __init__(
        self,
        sources: Tensor,
        destinations: Tensor,
        shape: tuple[int, int],
        is_dropped: Tensor | None = None,
    ) -> None:
        refuse_legacy_onnx()
        self.num_destinations, self.num_sources = self.shape = shape
        self.sources = sources.long()
        self.destinations = destinations.long()
        self.is_dropped = is_dropped

    @classmethod
    def of(cls, adjacency: Adjacency) -> "EdgeList":
        if isinstance(adjacency, EdgeList):
            return adjacency
        return cls(*adjacency.traceable_ends(), adjacency.shape)

    @classmethod
    def from_tensor(cls, edge_index: Tensor, shape: tuple[int, int]) -> "EdgeList":
        return cls(*_ends(edge_index), shape)

    @classmethod
    def of_segments(cls, segments: Tensor, count: int) -> "EdgeList":
        """Return an arc from each row to its segment."""
        check_integers(segments)
        rows = segments.shape[0]
        return cls(torch.arange(rows, device=segments.device), segments, (count, rows))

    @classmethod
    def grouping(cls, edge_index: Tensor) -> "EdgeList":
        """Return arcs that share a destination where these do, for an unknown number of nodes."""
        _, destinations = _ends(edge_index)
        ordered, order = destinations.sort()
        previous = torch.cat([ordered.new_full((1,), -1), ordered])[:-1]
        groups = order.scatter(0, order, (ordered != previous).long().cumsum(0))
        size = groups.shape[0] + 1
        return cls(groups, groups, (size, size))

    def derive(self, key: Hashable, build: Callable[[], T], using: Tensor | None = None) -> T:
        return build()

    def reduced(self, per_arc: Tensor, reduce: str, start: float) -> Tensor:
        """Return the "sum" or "amax" of `start` and each destination's rows of a matrix."""
        rows = self.destinations
        count = self.num_destinations
        if self.is_dropped is not None:  # These go to a spare row, where even a NaN does no harm.
            rows = torch.where(self.is_dropped, 0, rows + 1)
            count = count + 1
        # In ONNX, `index_add` can become a scatter in which repeated rows overwrite each other.
        out = per_arc.new_full((count, per_arc.shape[1]), start)
        out = out.scatter_reduce(0, rows[:, None].expand_as(per_arc), per_arc, reduce)
        return out if self.is_dropped is None else out[1:]

    @property
    def by_destination(self) -> Csr:
        raise untraceable("This operation", "Call it outside the traced function.")

    @property
    def by_source(self) -> Csr:
        return self.by_destination

    @property
    def in_degree(self) -> Tensor:
        return self.reduced(torch.ones_like(self.destinations)[:, None], "sum", 0)[:, 0]

    @property
    def diagonal_length(self) -> int:
        rows, columns = self.shape
        if isinstance(rows, Tensor) or isinstance(columns, Tensor):  # These are sizes in jit.trace.
            return torch.minimum(torch.as_tensor(rows), torch.as_tensor(columns))
        return torch.sym_min(rows, columns)

    @property
    def incidence(self) -> "EdgeList":
        return self._incidence(self.is_dropped)

    @property
    def incidence_without_loops(self) -> "EdgeList":
        return self._incidence(self.sources == self.destinations)

    def with_ends(
        self, sources: Tensor, destinations: Tensor, shape: tuple[int, int]
    ) -> "EdgeList":
        return EdgeList(sources, destinations, shape)

    def sorted(self) -> Derived:
        """Return the arcs as they are, since no order is faster here."""
        return Derived(self, self._arange(self.num_arcs))

    def given_order(self, origin: Tensor) -> Tensor:
        if self.is_dropped is None:
            return self._arange(self.num_arcs)
        return (~self.is_dropped).nonzero()[:, 0]

    def _with_loops(self, is_single: bool) -> Derived:
        nodes = self._arange(self.diagonal_length)
        arcs = self._arange(self.num_arcs)
        loops = nodes + self.num_arcs
        is_dropped = None
        if is_single:
            is_loop = self.sources == self.destinations
            is_dropped = torch.cat([is_loop, torch.zeros_like(nodes, dtype=torch.bool)])
            last_loops = self.reduced(torch.where(is_loop, arcs, -1)[:, None], "amax", -1)
            last_loops = last_loops[:, 0].index_select(0, nodes)
            loops = torch.where(last_loops >= 0, last_loops, loops)
        sources = torch.cat([self.sources, nodes])
        destinations = torch.cat([self.destinations, nodes])
        looped = EdgeList(sources, destinations, self.shape, is_dropped)
        return Derived(looped, torch.cat([arcs, loops]))

    def _incidence(self, is_dropped: Tensor | None) -> "EdgeList":
        shape = self.num_destinations, self.num_arcs
        return EdgeList(self._arange(self.num_arcs), self.destinations, shape, is_dropped)

    def _arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self.device)


def _ends(edge_index: Tensor) -> tuple[Tensor, Tensor]:
    if edge_index.ndim != 2 or edge_index.shape[0] != 2:
        raise InputError(f"edge_index must have shape [2, edges], not {list(edge_index.shape)}.")
    check_integers(edge_index)
    return edge_index[0].long(), edge_index[1].long()
