"""A graph as a network takes it: node features, and each relation's arcs with their values."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array, positions
from vicinal.data.dataset import Dataset
from vicinal.data.pairs import pair_ids
from vicinal.features.relations import RelationEdges
from vicinal.graph import Adjacency
from vicinal.graph.graph import Relation, typed_graph
from vicinal.ops.features import Features, device_of


class Topology(NamedTuple):
    """The arguments of a `GNN` after the features. With types, the values are maps by relation."""

    graph: Any
    weight: Any = None
    attr: Any = None

    def apply(self, network: Any, x: Features) -> Tensor:
        """Call any function that has the arguments of a `GNN`."""
        attr = {} if self.attr is None else {"edge_attr": self.attr}
        return network(x, self.graph, self.weight, **attr)


@dataclass(frozen=True)
class GraphInputs:
    """`x` has a row for each node, by its global number."""

    x: Features
    dataset: Dataset
    relations: dict[Relation, RelationEdges]
    is_typed: bool  # If it is not, the network sees all the relations as one.
    # If it is, all this stays on the CPU, and the network sees a few nodes at a time.
    is_in_parts: bool = False
    has_arcs: bool = True  # The network may have no use for them.
    row_of_node: Tensor | None = None  # It is set if the rows of `x` are in another order.

    @property
    def in_channels(self) -> int:
        return self.x.shape[1]

    @property
    def edge_channels(self) -> Any:
        """The width of the edge features, in the form that a network's `Shape` records it."""
        if self.is_typed:
            return [(*relation, _width(each.attr)) for relation, each in self.relations.items()]
        return _width(self.topology.attr)

    def apply(self, network: Any, x: Features | None = None) -> Tensor:
        """Call any function that has the arguments of a `GNN`, on the whole graph at once."""
        outputs = self.topology.apply(network, self.x if x is None else x)
        return outputs if self.row_of_node is None else outputs[self.row_of_node]

    def outputs(self, network: Any, x: Features | None = None) -> Tensor:
        """Return every node's outputs. In parts, they are on the CPU and have no gradient."""
        return self.apply(network.infer if self.is_in_parts else network, x)

    def embeddings(self, network: Any) -> Tensor:
        if self.is_in_parts:
            return self.apply(partial(network.infer, embeddings=True))
        return self.apply(network.embed)

    @cached_property
    def topology(self) -> Topology:
        if not self.has_arcs:
            nothing = torch.empty(0, device=device_of(self.x))
            nodes = self.dataset.num_nodes
            return Topology(Adjacency(nothing, nothing, (nodes, nodes)))
        if not self.is_typed:
            return self.as_one_relation()
        every = self.relations.items()
        return Topology(
            typed_graph(self.dataset.sizes, {name: each.adjacency for name, each in every}),
            {name: each.weight for name, each in every if each.weight is not None} or None,
            {name: each.attr for name, each in every if each.attr is not None} or None,
        )

    @cached_property
    def merged(self) -> Adjacency:
        """The arcs of all the relations, between global node numbers."""
        if len(self.relations) == len(self.dataset.nodes) == 1:
            return next(iter(self.relations.values())).adjacency
        sources, destinations = torch.cat(list(map(self.global_arcs, self.relations)), dim=1)
        return Adjacency(sources, destinations, (self.dataset.num_nodes, self.dataset.num_nodes))

    def global_arcs(self, relation: Relation) -> Tensor:
        arcs = self.relations[relation].adjacency
        starts = self.dataset.starts
        sources = arcs.sources.long() + starts[relation.source]
        return torch.stack([sources, arcs.destinations.long() + starts[relation.destination]])

    def as_one_relation(self) -> Topology:
        arcs = self.merged
        if self.row_of_node is not None:
            sources, destinations = self.row_of_node[arcs.edge_index()]
            arcs = Adjacency(sources, destinations, arcs.shape)
        every = list(self.relations.values())
        if len(every) == 1:
            return Topology(arcs, every[0].weight, every[0].attr)

        def or_ones(values: Tensor | None, of: RelationEdges, *width: int) -> Tensor:
            ones = torch.ones(of.adjacency.num_arcs, *width, device=of.adjacency.device)
            return ones if values is None else values

        weight = attr = None
        if any(each.weight is not None for each in every):
            weight = torch.cat([or_ones(each.weight, each) for each in every])
        if any(each.attr is not None for each in every):
            attr = torch.block_diag(*(or_ones(each.attr, each, 1) for each in every))
        return Topology(arcs, weight, attr)


class PairHider:
    """Removes the arcs between chosen pairs of nodes, in both directions, again and again."""

    def __init__(self, inputs: GraphInputs, pairs: Array, origins: Collection[Relation]) -> None:
        """`pairs` are sorted `pair_ids`. Only arcs from the tables of `origins` are removed."""
        self._inputs = inputs
        self._pair_of_arc = {}
        for name, each in inputs.relations.items():
            if each.origin in origins:
                arcs = inputs.global_arcs(name).numpy(force=True)
                self._pair_of_arc[name] = positions(pair_ids(arcs, inputs.dataset.num_nodes), pairs)

    def without(self, is_hidden: Array) -> GraphInputs:
        """`is_hidden` has an entry for each of the pairs."""
        is_kept = np.r_[~is_hidden, True]  # The last entry serves the arcs of no pair.
        relations = dict(self._inputs.relations)
        for name, pair_of_arc in self._pair_of_arc.items():
            relations[name] = relations[name].with_arcs(np.flatnonzero(is_kept[pair_of_arc]))
        return replace(self._inputs, relations=relations)


def _width(attr: Tensor | None) -> int | None:
    return None if attr is None else attr.shape[1]
