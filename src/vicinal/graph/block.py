"""One hop of a sample: the arcs that a layer follows, from many nodes to fewer."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.errors import InputError
from vicinal.graph.adjacency import Compressed
from vicinal.graph.devices import placed
from vicinal.graph.graph import ORDINARY, Relation
from vicinal.graph.tracing import untraceable
from vicinal.kernels import Csr

T = TypeVar("T")


class Degrees(NamedTuple):
    """In the whole graph, for each of a block's sources."""

    total: Tensor
    loops: Tensor  # the part of the total that self-loops give
    last_loop: Tensor  # its weight, or NaN


class Census(NamedTuple):
    """How to look up a block's `Degrees`, given whether arcs count by their weights."""

    of_sources: Callable[[bool], Tensor]
    of_destinations: Callable[[bool], Tensor]
    arcs: int  # in the whole relation

    def __reduce__(self) -> tuple[Any, ...]:
        """The lookups refer to the whole graph, so a copy takes their answers instead."""
        return Census, (_Counted.of(self.of_sources), _Counted.of(self.of_destinations), self.arcs)


class _Counted(NamedTuple):
    """A lookup's answers. They are arrays, as a tensor from a worker holds a file descriptor."""

    unweighted: Array
    weighted: Array | InputError  # the error, if the sampler has no weights

    @classmethod
    def of(cls, lookup: Callable[[bool], Tensor]) -> "_Counted":
        unweighted = lookup(False).numpy()
        try:
            return cls(unweighted, lookup(True).numpy())
        except InputError as error:
            return cls(unweighted, error)

    def __call__(self, is_weighted: bool) -> Tensor:
        answer = self.weighted if is_weighted else self.unweighted
        if isinstance(answer, InputError):
            raise InputError(*answer.args)
        return torch.tensor(answer)


class SampledArcs(Compressed):
    """If `is_nested`, the destinations are the first of the sources."""

    is_reused = False

    def __init__(
        self,
        csr: Csr,
        num_sources: int,
        ids: Tensor,
        scale: Tensor | None,
        census: Census,
        is_nested: bool,
    ) -> None:
        super().__init__(csr, num_sources)
        self.ids = ids
        self.scale = scale
        self._census = census
        self.is_nested = is_nested

    def __reduce__(self) -> tuple[Any, ...]:
        csr = Csr(self._csr.offsets, self._csr.neighbours, None)  # without what kernels derived
        parts = csr, self.num_sources, self.ids, self.scale, self._census, self.is_nested
        return SampledArcs, parts

    def estimating(self, weight: Tensor | None) -> Tensor | None:
        if self.scale is None or weight is None:
            return self.scale if weight is None else weight
        return weight * self.scale.view(-1, *[1] * (weight.ndim - 1))

    def traceable_ends(self) -> tuple[Tensor, Tensor]:
        raise untraceable("A sampled block", "Give a [2, edges] tensor or a vicinal.Graph.")

    def degrees(self, is_weighted: bool) -> Degrees:
        return Degrees(*placed(self._census.of_sources(is_weighted), self.device).unbind(1))

    def derive(self, key: Hashable, build: Callable[[], T], using: Tensor | None = None) -> T:
        """A value that referred back to these arcs would keep them until a garbage collection."""
        return super().derive(key, build) if key == "by source" else build()

    def to(self, device: torch.device | str) -> "SampledArcs":
        if torch.device(device) == self.device:
            return self
        csr = self.by_destination
        scale = self.scale
        moved = Csr(csr.offsets.to(device), csr.neighbours.to(device), None)
        scale = None if scale is None else placed(scale, device)
        return SampledArcs(moved, self.num_sources, self.ids, scale, self._census, self.is_nested)

    def nested(self) -> "SampledArcs":
        """Arcs between two types, with the destinations put in front of the sources."""
        csr = self.by_destination
        census = self._census

        def of_both(is_weighted: bool) -> Tensor:
            both = torch.cat([census.of_destinations(is_weighted), census.of_sources(is_weighted)])
            both[:, 1], both[:, 2] = 0, torch.nan  # equal numbers in two types are no loop
            return both

        shifted = Csr(csr.offsets, csr.neighbours + self.num_destinations, None)
        both = census._replace(of_sources=of_both)
        return SampledArcs(shifted, sum(self.shape), self.ids, self.scale, both, True)


class Block:
    """The sampled arcs that one layer follows, from many source nodes to fewer destinations.

    `NeighbourSampler` makes blocks, and the constructor is internal. A layer takes
    `[num_sources, channels]` and gives `[num_destinations, channels]`. Within each type, the
    destinations are the first of the sources. In a typed graph, `edge_index`, `edge_ids` and
    `degrees` are maps by relation.
    """

    def __init__(
        self, sizes: Mapping[str, tuple[int, int]], relations: Mapping[Relation, SampledArcs]
    ) -> None:
        self._sizes = dict(sizes)  # each type's sources and destinations
        self._relations = dict(relations)

    @property
    def num_sources(self) -> int:
        """The number of rows that the layer takes."""
        return sum(sources for sources, _ in self._sizes.values())

    @property
    def num_destinations(self) -> int:
        """The number of rows that the layer gives."""
        return sum(destinations for _, destinations in self._sizes.values())

    @property
    def edge_index(self) -> Any:
        """The arcs as `[2, arcs]`, in the block's own numbering of its nodes."""
        return self._each(SampledArcs.edge_index)

    @property
    def edge_ids(self) -> Any:
        """The position of each arc among the whole graph's, as `[arcs]`."""
        return self._each(lambda arcs: arcs.ids)

    @property
    def degrees(self) -> Any:
        """The degree of each source in the whole graph, as `[sources]`.

        It counts the arcs to the source, or in a relation between two types, the arcs from it.
        """
        return self._each(lambda arcs: arcs.degrees(False).total.long())

    def to(self, device: torch.device | str) -> "Block":
        """Move the block to a device.

        Args:
            device: The device, such as `"cuda"`.

        Returns:
            A block with the same arcs on that device.
        """
        return Block(self._sizes, {key: arcs.to(device) for key, arcs in self._relations.items()})

    def _each(self, read: Callable[[SampledArcs], Tensor]) -> Any:
        values = {tuple(relation): read(arcs) for relation, arcs in self._relations.items()}
        return values[ORDINARY] if list(values) == [ORDINARY] else values

    def __repr__(self) -> str:
        arcs = sum(each.num_arcs for each in self._relations.values())
        ends = f"num_sources={self.num_sources}, num_destinations={self.num_destinations}"
        return f"Block({ends}, num_edges={arcs})"


def block_sizes(block: Block) -> dict[str, tuple[int, int]]:
    return block._sizes


def block_arcs(block: Block) -> dict[Relation, SampledArcs]:
    return block._relations


def destination_rows(block: Block) -> slice | Tensor:
    """Where the destinations are among the sources, with the types stacked."""
    if len(block._sizes) == 1:
        return slice(block.num_destinations)
    start = 0
    rows = []
    for sources, destinations in block._sizes.values():
        rows.append(torch.arange(start, start + destinations))
        start += sources
    return torch.cat(rows)


def on_arcs(block: Block, values: Any, device: torch.device) -> Any:
    """From values on all of the graph's arcs, by relation or not, those on the block's."""

    def taken(whole: Tensor, arcs: SampledArcs) -> Tensor:
        if whole.ndim == 0 or len(whole) != arcs._census.arcs:
            raise InputError(
                f"The values on edges have shape {list(whole.shape)}. With blocks, give those of "
                f"the whole graph's {arcs._census.arcs} edges."
            )
        return placed(whole.index_select(0, arcs.ids.to(whole.device)), device)

    if isinstance(values, Mapping):
        return {
            key: taken(values[key], arcs) for key, arcs in block._relations.items() if key in values
        }
    return taken(values, next(iter(block._relations.values())))
