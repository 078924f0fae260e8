"""Turns an edge table into arcs, with the values on them that a model can use."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array, Matrix
from vicinal.data import timeline
from vicinal.data.arcs import merged_arcs, stored_arcs
from vicinal.data.dataset import SortedArcs, StoredArcs
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoded import EncodedTables
from vicinal.features.matrices import as_floats, dense
from vicinal.graph import Adjacency
from vicinal.graph.adjacency import Compressed
from vicinal.graph.graph import Relation
from vicinal.kernels import Csr
from vicinal.kernels.memory import as_tensor
from vicinal.notes import Notes
from vicinal.registry.specs import FEATURES, WEIGHTS
from vicinal.settings import Settings
from vicinal.store.records import RelationEncoderRecord

MAX_EDGE_VOCABULARY = 32  # Edge features are dense, and edges are many.


class ArcValues(NamedTuple):
    weight: Array | None
    attr: Array | None

    def usable_by(self, settings: Settings) -> "ArcValues":
        """Drop weights that a model cannot take, or if it takes features, make them one."""
        if self.weight is None or WEIGHTS in settings.edge_inputs:
            return self
        if FEATURES not in settings.edge_inputs:
            return ArcValues(None, self.attr)
        others = [] if self.attr is None else [self.attr]
        return ArcValues(None, np.column_stack([np.log1p(self.weight), *others]))

    def for_layers(self, settings: Settings, destinations: Array) -> "ArcValues":
        """Also scale the weights, where a layer's mean should be a weighted mean."""
        weight, attr = self.usable_by(settings)
        if weight is not None and settings.spec.averages_neighbours(settings):
            mean = np.bincount(destinations, weight) / np.bincount(destinations).clip(1)
            weight = weight / np.where(mean > 0, mean, 1)[destinations]
        return ArcValues(weight, attr)

    def tensors(self, device: torch.device | str) -> tuple[Tensor | None, Tensor | None]:
        weight, attr = (None if each is None else as_floats(each, device) for each in self)
        return weight, attr


@dataclass(frozen=True)
class RelationEdges:
    """One direction of a relation, as a network takes it."""

    adjacency: Adjacency
    weight: Tensor | None
    attr: Tensor | None
    origin: Relation  # It, or its reverse, came from this relation's table.
    edge_of_arc: Array
    edge_of_row: Array

    def with_arcs(self, kept: Array) -> "RelationEdges":
        arcs = self.adjacency
        index = torch.from_numpy(kept).to(arcs.device)
        return replace(
            self,
            adjacency=Adjacency(arcs.sources[index], arcs.destinations[index], arcs.shape),
            weight=None if self.weight is None else self.weight[index],
            attr=None if self.attr is None else self.attr[index],
            edge_of_arc=self.edge_of_arc[kept],
        )


@dataclass(frozen=True)
class RelationEncoder:
    relation: Relation
    has_reverse: bool  # Whether a second relation carries messages from targets to sources.
    weight_scale: float
    columns: ColumnEncoders

    @classmethod
    def fit(
        cls, data: EncodedTables, relation: Relation, settings: Settings, notes: Notes
    ) -> "RelationEncoder":
        dataset = data.dataset
        edges = dataset.edges[relation]
        training = data.training_rows
        rows: Array | slice = slice(None)
        if data.clock:
            rows = timeline.edge_times(dataset, relation) <= training.end

        def fit_columns() -> ColumnEncoders:
            reserved = edges.table.find_all(training.reserved_columns)
            names = [name for name in edges.other_columns if name not in reserved]
            return ColumnEncoders.fit(
                edges.table,
                names,
                np.arange(len(edges) if names else 0)[rows if names else slice(None)],
                notes,
                categorical=training.categorical_columns,
                vocabulary=MAX_EDGE_VOCABULARY,
                text=training.text,
            )

        columns = ColumnEncoders([])
        if FEATURES in settings.edge_inputs:
            columns = data.derive(("edge columns", relation), fit_columns)
        # A pair is scored from both its ends, so each end needs the other's edges.
        is_optional = dataset.directed and not data.subject.is_pairs
        wants_reverse = settings.reverse_messages or not is_optional
        return cls(
            relation,
            has_reverse=dataset.is_one_way(relation) and wants_reverse,
            weight_scale=mean_weight(None if edges.weights is None else edges.weights[rows]),
            columns=columns,
        )

    @property
    def reverse(self) -> Relation:
        source, name, destination = self.relation
        return Relation(destination, f"{name}:reversed", source)

    def encode_columns(self, data: EncodedTables, notes: Notes) -> Matrix | None:
        """Return the features of each row of the table, if the model takes any."""
        if not self.columns:
            return None
        table = data.dataset.edges[self.relation].table
        return data.derive(self.columns, lambda: self.columns.encode(table, notes))

    def encode(
        self, data: EncodedTables, settings: Settings, device: torch.device, notes: Notes
    ) -> dict[Relation, RelationEdges]:
        """Return the relation's arcs, and those of its reverse if it has one."""
        dataset = data.dataset
        relation = self.relation
        by_row = self.encode_columns(data, notes)
        if stored := stored_arcs(dataset, relation, dataset.directed, notes):
            return self._from_stored(stored, by_row, dataset.sizes, settings, device)

        arcs = data.derive(
            ("arcs", relation), lambda: merged_arcs(dataset, relation, dataset.directed, notes)
        )
        values = ArcValues(
            None if arcs.weights is None else arcs.weights / self.weight_scale,
            None if by_row is None else mean_by_edge(by_row, arcs.edge_of_row)[arcs.edge_of_arc],
        )
        ends = {relation: (arcs.sources, arcs.destinations)}
        if self.has_reverse:
            ends[self.reverse] = arcs.destinations, arcs.sources

        def one_direction(name: Relation, sources: Array, destinations: Array) -> RelationEdges:
            shape = dataset.sizes[name.destination], dataset.sizes[name.source]
            adjacency = data.derive(
                (name, device), lambda: adjacency_of(sources, destinations, shape, device)
            )
            weight, attr = values.for_layers(settings, destinations).tensors(device)
            return RelationEdges(
                adjacency, weight, attr, relation, arcs.edge_of_arc, arcs.edge_of_row
            )

        return {name: one_direction(name, *pair) for name, pair in ends.items()}

    def _from_stored(
        self,
        stored: StoredArcs,
        by_row: Matrix | None,
        sizes: dict[str, int],
        settings: Settings,
        device: torch.device,
    ) -> dict[Relation, RelationEdges]:
        by_edge = by_row
        if by_row is not None and stored.duplicates + stored.mirrored:
            by_edge = mean_by_edge(by_row, stored.edge_of_row)
        directions = {self.relation: stored.forward}
        if self.has_reverse and stored.reverse:
            directions[self.reverse] = stored.reverse
        return {
            name: RelationEdges(
                mapped_adjacency(arcs, sizes[name.source]).to(device),
                *self._values_in_parts(arcs, by_edge, settings).tensors(device),
                origin=self.relation,
                edge_of_arc=arcs.edges,
                edge_of_row=stored.edge_of_row,
            )
            for name, arcs in directions.items()
        }

    def _values_in_parts(
        self, arcs: SortedArcs, by_edge: Matrix | None, settings: Settings
    ) -> ArcValues:
        """Compute the values for a few destinations at a time, since they may not fit in memory."""

        def values_of(first: int, last: int) -> ArcValues:
            offsets = arcs.offsets[first : last + 1]
            span = slice(offsets[0], offsets[-1])
            values = ArcValues(
                None if arcs.weights is None else arcs.weights[span] / self.weight_scale,
                None if by_edge is None else dense(by_edge[arcs.edges[span]]),
            )
            destinations = np.repeat(np.arange(last - first), np.diff(offsets))
            return values.for_layers(settings, destinations)

        spans = scratch.slices(len(arcs.sources), 1 if by_edge is None else by_edge.shape[1])
        bounds = [*arcs.offsets.searchsorted([span.start for span in spans]), len(arcs.offsets) - 1]

        def whole(name: str) -> Array | None:
            if getattr(values_of(0, 0), name) is None:
                return None
            parts = scratch.map_parts(
                lambda part: getattr(values_of(*part), name).astype(np.float32), pairwise(bounds)
            )
            return scratch.stacked(parts)

        return ArcValues(whole("weight"), whole("attr"))

    def state(self) -> RelationEncoderRecord:
        return {
            "relation": self.relation,
            "has_reverse": self.has_reverse,
            "weight_scale": self.weight_scale,
            "columns": self.columns.state(),
        }

    @classmethod
    def load(cls, record: RelationEncoderRecord) -> "RelationEncoder":
        return cls(
            Relation(*record["relation"]),
            record["has_reverse"],
            record["weight_scale"],
            ColumnEncoders.load(record["columns"]),
        )


def mean_weight(weights: Array | None) -> float:
    """Weights are divided by their mean, so that a self-loop of 1 counts as a typical edge."""
    return float(weights.mean()) if weights is not None and weights.any() else 1.0


def mean_by_edge(by_row: Matrix, edge_of_row: Array) -> Array:
    """Average the rows that were merged into each edge."""
    rows = np.arange(len(edge_of_row))
    shares = 1 / np.bincount(edge_of_row)[edge_of_row]
    shape = int(edge_of_row.max(initial=-1)) + 1, len(rows)
    return dense(sparse.csr_array((shares, (edge_of_row, rows)), shape=shape) @ by_row)


def adjacency_of(
    sources: Array, destinations: Array, shape: tuple[int, int], device: torch.device | str = "cpu"
) -> Adjacency:
    a, b = (torch.from_numpy(np.require(end, requirements="W")) for end in (sources, destinations))
    return Adjacency.checked(a, b, shape).to(device)


def mapped_adjacency(arcs: SortedArcs, num_sources: int) -> Adjacency:
    return Compressed(Csr(as_tensor(arcs.offsets), as_tensor(arcs.sources), None), num_sources)
