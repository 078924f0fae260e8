"""From a collection of graphs to packed arrays, and from those to batches."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.collection import Collection, no_attributes
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.features.columns import ColumnEncoders, dense
from vicinal.features.encoders import Category
from vicinal.graph import Adjacency, Graph
from vicinal.graph.graph import ordinary_graph
from vicinal.models.graphs import Batch
from vicinal.notes import Notes
from vicinal.options import Architecture
from vicinal.tasks.cycles import Cycles
from vicinal.tasks.job import Job
from vicinal.tasks.relations import edge_encoders, mean_weight, usable_values
from vicinal.tasks.wiring import adjacency_of, floats
from vicinal.wl import LabelledGraph, receptive_fields
from vicinal.wl.fields import Fields

_MAX_NODE_VOCABULARY = 190  # node features are dense
BY_LABELS = ("wl", "patchy-san")


@dataclass(frozen=True)
class PackedGraphs:
    sizes: Array
    sources: Array
    destinations: Array  # ascending
    x: Tensor
    edge_weight: Tensor | None
    edge_attr: Tensor | None
    extras: Tensor
    node_labels: Array  # equal where all the categories are
    edge_labels: Array
    fields: Fields | None = None

    @cached_property
    def _bounds(self) -> tuple[Array, Array, Array]:
        """Each graph's first node, first arc and number of arcs."""
        nodes = np.r_[0, self.sizes.cumsum()]
        arcs = np.searchsorted(self.destinations, np.asarray(nodes))
        return nodes[:-1], arcs[:-1], np.diff(arcs)

    def _slice(self, rows: Array) -> tuple[Graph, Array, Array]:
        """These graphs as one, and which nodes and arcs it has."""
        first_node, first_arc, arc_counts = (each[rows] for each in self._bounds)
        sizes = self.sizes[rows]
        nodes, arcs = _ranges(first_node, sizes), _ranges(first_arc, arc_counts)
        shift = np.repeat(first_node - (sizes.cumsum() - sizes), arc_counts)
        a, b = (torch.from_numpy(end[arcs] - shift) for end in (self.sources, self.destinations))
        adjacency = Adjacency(a.to(self.x.device), b.to(self.x.device), (len(nodes), len(nodes)))
        return ordinary_graph(adjacency, torch.from_numpy(sizes)), nodes, arcs

    def batch(self, rows: Array) -> Batch:
        (graph, nodes, arcs), extras = self._slice(rows), _select(self.extras, rows)
        if self.fields is not None:  # they point into the whole arrays
            fields = Fields(*(_select(each, rows) for each in self.fields))
            return Batch(self.x, graph, None, self.edge_attr, extras, fields)
        weight, attr = (
            None if t is None else _select(t, arcs) for t in (self.edge_weight, self.edge_attr)
        )
        return Batch(_select(self.x, nodes), graph, weight, attr, extras, None)

    def labelled(self, rows: Array) -> LabelledGraph:
        graph, nodes, arcs = self._slice(rows)
        return LabelledGraph(graph, self.node_labels[nodes], self.edge_labels[arcs])

    def with_fields(self, width: int, options: Architecture) -> "PackedGraphs":
        every, size = self.labelled(np.arange(len(self.sizes))), options.field_size
        fields = receptive_fields(every, width=width, size=size, labelling=options.labelling)
        return replace(self, fields=fields)


def _ranges(starts: Array, lengths: Array) -> Array:
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


def _select(values: Tensor, rows: Array) -> Tensor:
    return values.index_select(0, torch.from_numpy(rows).to(values.device))


@dataclass(frozen=True)
class CollectionEncoder:
    nodes: ColumnEncoders
    edges: ColumnEncoders
    descriptors: ColumnEncoders
    features: ColumnEncoders
    of_molecules: bool
    by_degree: bool
    weight_scale: float | None
    cycles: Cycles | None

    @classmethod
    def fit(cls, graphs: Collection, rows: Array, job: Job) -> "CollectionEncoder":
        notes, meaning, table = job.notes, job.meaning, graphs.table
        is_training = np.isin(graphs.graph_of_node(), rows)
        edge_rows = np.unique(graphs.row_of_arc[is_training[graphs.sources]])

        def encoders(table: Table, names: list[str], rows: Array, *codes: str) -> ColumnEncoders:
            stated = *meaning.categorical, *codes
            return ColumnEncoders.fit(
                table, names, rows, notes, categorical=stated, most=_MAX_NODE_VOCABULARY
            )

        def wanted(table: Table) -> list[str]:
            return table.without(map(table.find, meaning.ignore))

        nodes = encoders(
            graphs.nodes, wanted(graphs.nodes), np.flatnonzero(is_training), *graphs.categorical
        )
        if by_degree := not nodes.encoders:
            notes.say("The nodes have no features, so their degrees are used.")
            degrees = _degrees(graphs)
            nodes = encoders(degrees, degrees.columns, np.flatnonzero(is_training), "degree")
        edges = edge_encoders(
            graphs.edges, wanted(graphs.edges), edge_rows, job, graphs.categorical
        )

        features = [table.require(name, "--feature") for name in meaning.feature]
        if set(features) & set(map(table.find, job.label)):
            raise InputError("A --label cannot also be a --feature.")
        descriptors = _descriptors(graphs)
        if job.architecture.model in BY_LABELS:
            descriptors = no_attributes("")
            if features and job.architecture.model == job.asked:
                raise InputError(f"{job.architecture.model} cannot use --feature columns.")
        return cls(
            nodes,
            edges,
            encoders(descriptors, wanted(descriptors), rows),
            encoders(table, features, rows),
            graphs.molecules is not None,
            by_degree,
            None if graphs.weights is None else mean_weight(graphs.weights),
            Cycles.fit(adjacency_in(graphs)) if job.architecture.cycles else None,
        )

    def encode(
        self, graphs: Collection, options: Architecture, device: torch.device, notes: Notes
    ) -> PackedGraphs:
        if self.of_molecules != (graphs.molecules is not None):
            kind = "molecules" if self.of_molecules else "graphs that are not molecules"
            raise InputError(f"The model was trained on {kind}, and {graphs.table.name} has none.")
        nodes, arcs, weight, attr = graphs.nodes, graphs.row_of_arc, None, None
        nodes = _degrees(graphs) if self.by_degree else nodes
        if self.weight_scale is not None:
            if graphs.weights is None:
                raise InputError("The model was trained with edge weights. Give --weight.")
            weight = graphs.weights / self.weight_scale
        if self.edges.encoders:
            attr = dense(self.edges.encode(graphs.edges, notes))[arcs]
        weight, attr = usable_values(weight, attr, graphs.destinations, options)
        extras = [dense(self.features.encode(graphs.table, notes))]
        if self.descriptors.encoders:  # their blanks are the rows that could not be read
            extras.append(self.descriptors.encode(_descriptors(graphs), Notes(quiet=True)))
        x = dense(self.nodes.encode(nodes, notes))
        x = np.hstack([x, self.cycles.encode(adjacency_in(graphs))]) if self.cycles else x
        needs_labels = options.model in BY_LABELS
        return PackedGraphs(
            graphs.sizes,
            graphs.sources,
            graphs.destinations,
            floats(x, device),
            None if weight is None else floats(weight, device),
            None if attr is None else floats(attr, device),
            floats(np.hstack(extras), device),
            _labels(self.nodes, nodes, np.arange(len(nodes) * needs_labels)),
            _labels(self.edges, graphs.edges, arcs[: len(arcs) * needs_labels]),
        )

    def to_data(self) -> dict[str, Any]:
        return asdict(self) | {name: getattr(self, name).to_data() for name in _ENCODERS}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "CollectionEncoder":
        fields: Any = data | {name: ColumnEncoders.from_data(data[name]) for name in _ENCODERS}
        return cls(**fields | {"cycles": data["cycles"] and Cycles(**data["cycles"])})


_ENCODERS = "nodes", "edges", "descriptors", "features"


def adjacency_in(graphs: Collection) -> Adjacency:
    nodes = int(graphs.sizes.sum())
    return adjacency_of(graphs.sources, graphs.destinations, (nodes, nodes))


def _degrees(graphs: Collection) -> Table:
    degree = np.bincount(graphs.destinations, minlength=graphs.sizes.sum())
    return Table(pl.DataFrame({"degree": degree, "log_degree": np.log1p(degree)}), "Nodes")


def _descriptors(graphs: Collection) -> Table:
    return no_attributes("") if graphs.molecules is None else graphs.molecules.descriptors


def _labels(columns: ColumnEncoders, table: Table, rows: Array) -> Array:
    """The categories as the digits of one number, which wraps around if there are very many."""
    labels = np.zeros(len(rows), np.int64)
    for encoder in columns.encoders:
        if isinstance(encoder, Category) and len(rows):
            base = (len(encoder.values) + 1) | 1
            labels = labels * base + encoder.codes(table).fill_null(-1).to_numpy()[rows] + 1
    return labels
