"""From an edge table to arcs, with the values that the network can use."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.arcs import merged_arcs, stored_arcs
from vicinal.data.dataset import Dataset, SortedArcs, StoredArcs
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.features.columns import ColumnEncoders, dense
from vicinal.features.encoders import Block
from vicinal.graph.graph import Relation
from vicinal.models.backbones import FEATURES, WEIGHTS
from vicinal.models.spec import edge_inputs
from vicinal.notes import Notes
from vicinal.options import Architecture, ColumnRoles
from vicinal.tasks.job import Job
from vicinal.tasks.wiring import Wiring, adjacency_of, floats, mapped_adjacency

MAX_EDGE_VOCABULARY = 32  # edge features are dense, and edges are many


@dataclass(frozen=True)
class RelationEncoder:
    relation: Relation
    roles: ColumnRoles
    directed: bool
    has_reverse: bool  # a second relation, which carries messages from targets to sources
    weight_scale: float
    columns: ColumnEncoders

    @classmethod
    def fit(cls, network: Dataset, relation: Relation, job: Job) -> "RelationEncoder":
        edges, directed = network.edges[relation], job.directed
        table, layout = edges.table, edges.roles
        roles = layout.source, layout.target, layout.weight
        columns = table.without([*roles, *map(table.find, job.set_aside)])
        encoders = edge_encoders(table, columns, np.arange(len(table)), job)
        is_one_way = directed or relation.source != relation.destination
        # A pair is scored from both its ends, so each must hear of the other's edges.
        is_optional = directed and job.task == "node"
        has_reverse = is_one_way and (not is_optional or job.architecture.reverse_messages)
        return cls(relation, layout, directed, has_reverse, mean_weight(edges.weights), encoders)

    def wirings(
        self, network: Dataset, architecture: Architecture, device: torch.device, notes: Notes
    ) -> dict[Relation, Wiring]:
        relation = self.relation
        reverse = Relation(relation.destination, f"{relation.name}:reversed", relation.source)
        if stored := stored_arcs(network, relation, self.directed, notes):
            by_edge = self._by_edge(network.edges[relation].table, stored, notes)
            layouts = {relation: stored.forward, reverse: self.has_reverse and stored.reverse}
            return {
                name: Wiring(
                    mapped_adjacency(arcs, network.sizes[name.source]).to(device),
                    self._on_stored(arcs, by_edge, architecture, 0, device),
                    self._on_stored(arcs, by_edge, architecture, 1, device),
                    relation,
                    arcs.edges,
                    stored.edge_of_row,
                )
                for name, arcs in layouts.items()
                if arcs
            }

        arcs = merged_arcs(network, relation, self.directed, notes)
        attr = None
        if self.columns.encoders:
            by_row = self.columns.encode(network.edges[relation].table, notes)
            attr = mean_by_edge(by_row, arcs.edge_of_row)[arcs.edge_of_arc]
        weights = None if arcs.weights is None else arcs.weights / self.weight_scale

        def values(destinations: Array) -> dict[str, Any]:
            pair = usable_values(weights, attr, destinations, architecture)
            weight, features = (None if each is None else floats(each, device) for each in pair)
            return {"weight": weight, "attr": features}

        shape = network.sizes[relation.destination], network.sizes[relation.source]
        forward = Wiring(
            adjacency_of(arcs.sources, arcs.destinations, shape, device),
            **values(arcs.destinations),
            origin=relation,
            edge_of_arc=arcs.edge_of_arc,
            edge_of_row=arcs.edge_of_row,
        )
        if not self.has_reverse:
            return {relation: forward}
        return {relation: forward, reverse: forward.reversed()._replace(**values(arcs.sources))}

    def _by_edge(self, table: Table, stored: StoredArcs, notes: Notes) -> Block | None:
        if not self.columns.encoders:
            return None
        by_row, has_repeats = self.columns.encode(table, notes), stored.duplicates + stored.mirrored
        return mean_by_edge(by_row, stored.edge_of_row) if has_repeats else by_row

    def _on_stored(
        self,
        arcs: SortedArcs,
        by_edge: Block | None,
        architecture: Architecture,
        which: int,
        device: torch.device,
    ) -> Tensor | None:
        """One of the two `usable_values`, made for a few destinations at a time."""

        def part(bounds: tuple[int, int]) -> Any:
            offsets = arcs.offsets[bounds[0] : bounds[1] + 1]
            span, sizes = slice(offsets[0], offsets[-1]), np.diff(offsets)
            weights = None if arcs.weights is None else arcs.weights[span] / self.weight_scale
            attr = None if by_edge is None else dense(by_edge[arcs.edges[span]])
            rows = np.repeat(np.arange(len(sizes)), sizes)
            values = usable_values(weights, attr, rows, architecture)[which]
            return None if values is None else values.astype(np.float32)

        if part((0, 0)) is None:
            return None
        spans = scratch.slices(len(arcs.sources), 1 if by_edge is None else by_edge.shape[1])
        bounds = [*arcs.offsets.searchsorted([each.start for each in spans]), len(arcs.offsets) - 1]
        return floats(scratch.stacked(scratch.map_parts(part, pairwise(bounds))), device)

    def to_data(self) -> dict[str, Any]:
        return {
            **dict(zip(["source", "name", "target"], self.relation, strict=True)),
            **{f"{role}_column": getattr(self.roles, role) for role in _ROLES},
            "directed": self.directed,
            "has_reverse": self.has_reverse,
            "weight_scale": self.weight_scale,
            "columns": self.columns.to_data(),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "RelationEncoder":
        return cls(
            Relation(data["source"], data["name"], data["target"]),
            ColumnRoles(**{role: data[f"{role}_column"] for role in _ROLES}),
            data["directed"],
            data["has_reverse"],
            data["weight_scale"],
            ColumnEncoders.from_data(data["columns"]),
        )


_ROLES = "source", "target", "weight"


def edge_encoders(
    table: Table, columns: list[str], rows: Array, job: Job, codes: tuple[str, ...] = ()
) -> ColumnEncoders:
    if columns and FEATURES not in edge_inputs(job.architecture):
        if job.architecture.model == job.asked:
            job.notes.say(f"{table.name}: {job.asked} has no use for {quoted(columns)}.")
        columns = []
    return ColumnEncoders.fit(
        table,
        columns if len(rows) else [],
        rows,
        job.notes,
        categorical=job.meaning.categorical + codes,
        most=MAX_EDGE_VOCABULARY,
    )


def mean_weight(weights: Array | None) -> float:
    """Dividing by it makes a self-loop of 1 count as a typical edge."""
    return float(weights.mean()) if weights is not None and weights.any() else 1.0


def mean_by_edge(by_row: Block, edge_of_row: Array) -> Array:
    edge, rows = edge_of_row, np.arange(len(edge_of_row))
    shape = int(edge.max(initial=-1)) + 1, len(rows)
    return dense(
        sparse.csr_array((1 / np.bincount(edge)[edge], (edge, rows)), shape=shape) @ by_row
    )


def usable_values(
    weight: Array | None, attr: Array | None, destinations: Array, architecture: Architecture
) -> tuple[Array | None, Array | None]:
    """The arcs' weights and features. A layer that takes no weights gets them as a feature."""
    usable = edge_inputs(architecture)
    if weight is None or not usable:
        return None, attr
    if WEIGHTS not in usable:
        return None, np.column_stack([np.log1p(weight), *([] if attr is None else [attr])])
    if architecture.model == "sage" and architecture.aggr in (None, "mean"):  # a weighted mean
        total = np.bincount(destinations, weight) / np.bincount(destinations).clip(1)
        weight = weight / np.where(total > 0, total, 1)[destinations]
    return weight, attr
