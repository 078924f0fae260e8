"""The arcs of one relation, with every layout and count derived from them."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph.caching import TensorCache, build_constant
from vicinal.kernels import Csr, backend_for
from vicinal.kernels.csr import index_dtype

T = TypeVar("T")


class Derived(NamedTuple):
    """An adjacency made from another, and which of the original's arcs each arc is.

    New self-loops count on from the original's last arc: node v's is `num_arcs + v`.
    """

    adjacency: "Adjacency"
    origin: Tensor


class Adjacency:
    """An immutable destinations × sources pattern. Arcs keep their given order, repeats included.

    Kernels trust these indices. `checked` is the way in for any that come from outside, and no
    tensor held here is handed to users.
    """

    is_reused = True  # so what is derived from it is worth laying out and keeping
    is_nested = False  # rectangular, with the destinations as the first sources

    def __init__(self, sources: Tensor, destinations: Tensor, shape: tuple[int, int]) -> None:
        self.num_destinations, self.num_sources = self.shape = shape
        self.sources = sources.to(index_dtype(self.num_sources))
        self.destinations = destinations.to(index_dtype(self.num_destinations))
        self._derived: dict[Hashable, Any] = {}
        self._derived_with = TensorCache()

    @classmethod
    def checked(cls, sources: Tensor, destinations: Tensor, shape: tuple[int, int]) -> "Adjacency":
        """Validate and copy the indices."""
        _check_indices("source", sources, shape[1])
        _check_indices("destination", destinations, shape[0])
        of_sources = index_dtype(shape[1])
        of_destinations = index_dtype(shape[0])
        return build_constant(
            lambda: cls(
                sources.to(of_sources, copy=True),
                destinations.to(of_destinations, copy=True),
                shape,
            )
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Adjacency.checked, (self.sources, self.destinations, self.shape)

    @property
    def num_arcs(self) -> int:
        return self.sources.shape[0]

    @property
    def device(self) -> torch.device:
        return self.sources.device

    @property
    def diagonal_length(self) -> int:
        """The number of nodes that can have a self-loop."""
        return min(self.shape)

    def edge_index(self) -> Tensor:
        return torch.stack([self.sources.long(), self.destinations.long()])

    def traceable_ends(self) -> tuple[Tensor, Tensor]:
        """Return the sources and the destinations without filling any cache."""
        return self.sources, self.destinations

    def with_ends(
        self, sources: Tensor, destinations: Tensor, shape: tuple[int, int]
    ) -> "Adjacency":
        """Return other arcs, which can be traced if these can."""
        return Adjacency(sources, destinations, shape)

    def to(self, device: torch.device | str) -> "Adjacency":
        if torch.device(device) == self.device:
            return self
        return Adjacency(self.sources.to(device), self.destinations.to(device), self.shape)

    def estimating(self, weight: Tensor | None) -> Tensor | None:
        """The weights with which a sum over these arcs stands for one over the whole graph's."""
        return weight

    def derive(self, key: Hashable, build: Callable[[], T], using: Tensor | None = None) -> T:
        """`build()`, computed once for these arcs and, if given, the values of one tensor."""
        if using is not None:
            return self._derived_with.get(using, key, build)
        if key not in self._derived:
            self._derived[key] = build_constant(build)
        return self._derived[key]

    @property
    def by_destination(self) -> Csr:
        ends = self.destinations, self.sources
        return self.derive("by destination", lambda: _group(*ends, self.num_destinations))

    @property
    def by_source(self) -> Csr:
        ends = self.sources, self.destinations
        return self.derive("by source", lambda: _group(*ends, self.num_sources))

    @property
    def in_degree(self) -> Tensor:
        return self.derive("in-degree", lambda: self.by_destination.offsets.diff())

    @property
    def out_degree(self) -> Tensor:
        return self.derive("out-degree", lambda: self.sources.bincount(minlength=self.num_sources))

    @property
    def incidence(self) -> "Adjacency":
        """An arc from each arc to its destination, for reductions over values on arcs."""
        shape = self.num_destinations, self.num_arcs
        return self.derive(
            "incidence", lambda: Adjacency(self._arange(self.num_arcs), self.destinations, shape)
        )

    @property
    def incidence_without_loops(self) -> "Adjacency":
        def build() -> Adjacency:
            arcs = (self.sources != self.destinations).nonzero()[:, 0]
            return Adjacency(arcs, self.destinations[arcs], (self.num_destinations, self.num_arcs))

        return self.derive("incidence without loops", build)

    def given_order(self, origin: Tensor) -> Tensor:
        """Return the positions of these arcs in the order of their `Derived.origin`."""
        return origin.argsort()

    def sorted(self) -> Derived:
        """The same arcs by destination, so that kernels read per-arc values in order."""

        def build() -> Derived:
            csr, origin = self.by_destination.lay_out(self._arange(self.num_arcs))
            return Derived(Compressed(csr, self.num_sources), origin)

        return self.derive("sorted", build)

    def with_added_loops(self) -> Derived:
        """These arcs and a new self-loop on every node, sorted."""
        return self.derive("added loops", lambda: self._with_loops(is_single=False))

    def with_single_loops(self) -> Derived:
        """Exactly one self-loop on every node, sorted. A node keeps the last one that it had."""
        return self.derive("single loops", lambda: self._with_loops(is_single=True))

    def _with_loops(self, is_single: bool) -> Derived:
        kernels = backend_for(self.sources)
        csr, origin = kernels.with_loops(self.by_destination, self.diagonal_length, is_single)
        return Derived(Compressed(csr, self.num_sources), origin)

    def _arange(self, count: int) -> Tensor:
        dtype = index_dtype(self.num_arcs + max(self.shape))
        return torch.arange(count, device=self.device, dtype=dtype)


class Compressed(Adjacency):
    """Arcs that come sorted by destination. Their destinations are listed only on demand."""

    def __init__(self, csr: Csr, num_sources: int) -> None:
        self.num_destinations, self.num_sources = self.shape = csr.num_rows, num_sources
        self.sources = csr.neighbours
        self._csr = csr
        self._derived = {}
        self._derived_with = TensorCache()

    @property
    def by_destination(self) -> Csr:
        return self._csr

    @cached_property
    def destinations(self) -> Tensor:  # type: ignore[override]
        def build() -> Tensor:
            rows = torch.arange(self.shape[0], dtype=index_dtype(self.shape[0]), device=self.device)
            return rows.repeat_interleave(self.in_degree, output_size=self.num_arcs)

        return build_constant(build)

    def traceable_ends(self) -> tuple[Tensor, Tensor]:
        offsets = self._csr.offsets
        return self.sources, run_numbers(offsets[1:] - offsets[:-1], self.num_arcs)

    def sorted(self) -> Derived:
        in_order = self.derive("in order", lambda: self._arange(self.num_arcs))
        return Derived(self, in_order)


def _group(rows: Tensor, neighbours: Tensor, num_rows: int) -> Csr:
    return backend_for(rows).grouped(rows, neighbours, num_rows)


def run_numbers(lengths: Tensor, total: int) -> Tensor:
    """Return `torch.repeat_interleave(lengths)`, in operations that export in linear memory."""
    ends = lengths.long().cumsum(0)
    ending_here = ends.new_zeros(total + 1).scatter_reduce(0, ends, torch.ones_like(ends), "sum")
    return ending_here.cumsum(0)[:-1]


def check_integers(index: Tensor) -> None:
    if index.is_floating_point() or index.is_complex() or index.dtype == torch.bool:
        raise InputError(f"Node indices must be integers, not {index.dtype}.")


def _check_indices(end: str, index: Tensor, size: int) -> None:
    check_integers(index)
    if size < 0:
        raise InputError(f"The number of nodes cannot be {size}.")
    if len(index) and not 0 <= int(index.min()) <= int(index.max()) < size:
        arc = int(((index < 0) | (index >= size)).nonzero()[0])
        raise InputError(f"Edge {arc} has {end} {int(index[arc])}, but there are {size} nodes.")
