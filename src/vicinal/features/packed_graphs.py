"""Whole graphs packed into a few arrays, from which batches are cut."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array, ranges
from vicinal.graph import Adjacency, Graph
from vicinal.graph.graph import ordinary_graph
from vicinal.models.graphs import GraphBatch
from vicinal.wl import LabelledGraph
from vicinal.wl.fields import Fields

_NODES_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class PackedGraphs:
    sizes: Array
    sources: Array
    destinations: Array  # These are in ascending order.
    x: Tensor
    edge_weight: Tensor | None
    edge_attr: Tensor | None
    extras: Tensor  # These are the features of each whole graph.
    # Nodes, or arcs, have equal labels if all their categories are equal.
    node_labels: Array | None = None
    edge_labels: Array | None = None
    fields: Fields | None = None

    @property
    def in_channels(self) -> int:
        return self.x.shape[1]

    @property
    def edge_channels(self) -> int | None:
        return None if self.edge_attr is None else self.edge_attr.shape[1]

    def batch(self, rows: Array) -> GraphBatch:
        graph, nodes, arcs = self._union(rows)
        extras = _select(self.extras, rows)
        if self.fields is not None:  # Receptive fields point into the whole arrays.
            fields = Fields(*(_select(each, rows) for each in self.fields))
            return GraphBatch(self.x, graph, None, self.edge_attr, extras, fields)
        weight = None if self.edge_weight is None else _select(self.edge_weight, arcs)
        attr = None if self.edge_attr is None else _select(self.edge_attr, arcs)
        return GraphBatch(_select(self.x, nodes), graph, weight, attr, extras, None)

    def labelled(self, rows: Array) -> LabelledGraph:
        assert self.node_labels is not None
        assert self.edge_labels is not None
        graph, nodes, arcs = self._union(rows)
        return LabelledGraph(graph, self.node_labels[nodes], self.edge_labels[arcs])

    def in_parts(self, rows: Array) -> list[Array]:
        """Cut the rows into parts with a bounded number of nodes."""
        part_of_row = (self.sizes[rows] + 1).cumsum() // _NODES_AT_ONCE
        return np.split(rows, np.flatnonzero(np.diff(part_of_row)) + 1)

    @cached_property
    def _node_offsets(self) -> Array:
        return np.r_[0, self.sizes.cumsum()]

    @cached_property
    def _arc_offsets(self) -> Array:
        return np.searchsorted(self.destinations, self._node_offsets)

    def _union(self, rows: Array) -> tuple[Graph, Array, Array]:
        """Join these graphs into one, and say which nodes and arcs it has."""
        sizes = self.sizes[rows]
        first_nodes = self._node_offsets[rows]
        arc_counts = self._arc_offsets[rows + 1] - self._arc_offsets[rows]
        nodes = ranges(first_nodes, sizes)
        arcs = ranges(self._arc_offsets[rows], arc_counts)
        shift = np.repeat(first_nodes - (sizes.cumsum() - sizes), arc_counts)
        sources = torch.from_numpy(self.sources[arcs] - shift).to(self.x.device)
        destinations = torch.from_numpy(self.destinations[arcs] - shift).to(self.x.device)
        adjacency = Adjacency(sources, destinations, (len(nodes), len(nodes)))
        return ordinary_graph(adjacency, torch.from_numpy(sizes)), nodes, arcs


def _select(values: Tensor, rows: Array) -> Tensor:
    return values.index_select(0, torch.from_numpy(rows).to(values.device))
