"""A graph as a network takes it: features, and each relation's arcs with their values."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.dataset import SortedArcs
from vicinal.graph import Adjacency
from vicinal.graph.adjacency import Compressed
from vicinal.graph.graph import Relation, typed_graph
from vicinal.kernels import Csr
from vicinal.kernels.memory import as_tensor
from vicinal.ops.features import Features, device_of


class Wiring(NamedTuple):
    adjacency: Adjacency
    weight: Tensor | None
    attr: Tensor | None
    origin: Relation  # the table that it, or its reverse, came from
    edge_of_arc: Array
    edge_of_row: Array

    def reversed(self) -> "Wiring":
        arcs = self.adjacency
        shape = arcs.num_sources, arcs.num_destinations
        return self._replace(adjacency=Adjacency(arcs.destinations, arcs.sources, shape))

    def without(self, rows: Array) -> "Wiring":
        is_kept = np.ones(len(self.edge_of_row), bool)
        is_kept[self.edge_of_row[rows]] = False
        kept = np.flatnonzero(is_kept[self.edge_of_arc])
        arcs, index = self.adjacency, torch.from_numpy(kept).to(self.adjacency.device)
        weight, attr = (None if each is None else each[index] for each in (self.weight, self.attr))
        adjacency = Adjacency(arcs.sources[index], arcs.destinations[index], arcs.shape)
        return Wiring(
            adjacency, weight, attr, self.origin, self.edge_of_arc[kept], self.edge_of_row
        )


@dataclass(frozen=True)
class GraphInputs:
    """`x` stacks the node types. Unless `is_typed`, the network sees all relations as one."""

    x: Features
    sizes: dict[str, int]
    wirings: dict[Relation, Wiring]
    is_typed: bool
    node_of_row: Tensor | None = None  # if the network numbers the nodes in its own way
    in_parts: bool = False  # all this stays on the CPU, and the network sees a few nodes at a time
    has_arcs: bool = True  # for the network, which may have no use for them

    def through(self, network: Any, x: Features | None = None) -> Tensor:
        """`network` is any function with the arguments of a `GNN`."""
        graph, weight, attr = self.arguments
        attrs = {} if attr is None else {"edge_attr": attr}
        outputs = network(self.x if x is None else x, graph, weight, **attrs)
        return outputs if self.node_of_row is None else outputs[self.node_of_row]

    def outputs(self, network: Any, x: Features | None = None) -> Tensor:
        """For every node. In parts, they are on the CPU and have no gradient."""
        return self.through(network.infer if self.in_parts else network, x)

    def embeddings(self, network: Any) -> Tensor:
        return self.through(
            partial(network.infer, embeddings=True) if self.in_parts else network.embed
        )

    @property
    def starts(self) -> dict[str, int]:
        return dict(zip(self.sizes, accumulate(self.sizes.values(), initial=0), strict=False))

    def rows_of(self, node_type: str) -> slice:
        return slice(self.starts[node_type], self.starts[node_type] + self.sizes[node_type])

    def with_x(self, x: Features) -> "GraphInputs":
        """On the same graph, with what has been derived from it."""
        other = replace(self, x=x)
        vars(other)["arguments"] = self.arguments
        if "merged" in vars(self):  # a large typed graph should never need it
            vars(other)["merged"] = self.merged
        return other

    def without(self, relation: Relation, rows: Array) -> "GraphInputs":
        """With no arc, either way, for these rows of a relation's table."""
        wirings = {
            r: w.without(rows) if w.origin == relation else w for r, w in self.wirings.items()
        }
        return replace(self, wirings=wirings)

    @property
    def edge_channels(self) -> int | list[Any] | None:
        """As `build_backbone` takes them."""
        if self.is_typed:
            return [[*relation, _width(each.attr)] for relation, each in self.wirings.items()]
        return _width(self.arguments[2])

    @cached_property
    def arguments(self) -> tuple[Any, Any, Any]:
        """The graph, its weights and its edge features."""
        if not self.has_arcs:
            nothing, nodes = torch.empty(0, device=device_of(self.x)), sum(self.sizes.values())
            return Adjacency(nothing, nothing, (nodes, nodes)), None, None
        if not self.is_typed:
            arcs, weight, attr = self._as_one_relation()
            if self.node_of_row is not None:
                sources, destinations = self.node_of_row[arcs.edge_index()]
                arcs = Adjacency(sources, destinations, arcs.shape)
            return arcs, weight, attr
        wirings = self.wirings.items()
        return (
            typed_graph(self.sizes, {relation: each.adjacency for relation, each in wirings}),
            {r: each.weight for r, each in wirings if each.weight is not None} or None,
            {r: each.attr for r, each in wirings if each.attr is not None} or None,
        )

    @cached_property
    def merged(self) -> Adjacency:
        """The arcs of all relations, over the nodes of all types."""
        if len(self.wirings) == len(self.sizes) == 1:
            return next(iter(self.wirings.values())).adjacency
        starts, nodes, wirings = self.starts, sum(self.sizes.values()), self.wirings.items()
        sources = [each.adjacency.sources.long() + starts[r.source] for r, each in wirings]
        ends = [each.adjacency.destinations.long() + starts[r.destination] for r, each in wirings]
        return Adjacency(torch.cat(sources), torch.cat(ends), (nodes, nodes))

    def _as_one_relation(self) -> tuple[Adjacency, Tensor | None, Tensor | None]:
        wirings, weight, attr = list(self.wirings.values()), None, None
        if len(wirings) == 1:
            return self.merged, wirings[0].weight, wirings[0].attr
        ones = [torch.ones(w.adjacency.num_arcs, device=w.adjacency.device) for w in wirings]
        both = list(zip(wirings, ones, strict=True))
        if any(each.weight is not None for each in wirings):
            weight = torch.cat([one if each.weight is None else each.weight for each, one in both])
        if any(each.attr is not None for each in wirings):
            attr = torch.block_diag(
                *(one[:, None] if w.attr is None else w.attr for w, one in both)
            )
        return self.merged, weight, attr


def _width(attr: Tensor | None) -> int | None:
    return None if attr is None else attr.shape[1]


def adjacency_of(
    sources: Array, destinations: Array, shape: tuple[int, int], device: torch.device | str = "cpu"
) -> Adjacency:
    a, b = (torch.from_numpy(np.require(end, requirements="W")) for end in (sources, destinations))
    return Adjacency.checked(a, b, shape).to(device)


def mapped_adjacency(arcs: SortedArcs, num_sources: int) -> Adjacency:
    return Compressed(Csr(as_tensor(arcs.offsets), as_tensor(arcs.sources), None), num_sources)


def floats(values: Any, device: torch.device | str) -> Tensor:
    values = as_tensor(values) if scratch.is_mapped(values) else values
    return torch.as_tensor(values, dtype=torch.float32, device=device)
