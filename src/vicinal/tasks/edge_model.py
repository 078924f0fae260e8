"""Labelling edges from the labels of others, never from their own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor

from vicinal.graph import Adjacency
from vicinal.graph.graph import Relation
from vicinal.modelfile import SavedModel
from vicinal.models.backbones import FEATURES
from vicinal.models.edges import EdgeNetwork, Evidence
from vicinal.models.spec import build_backbone, edge_inputs
from vicinal.notes import Notes, count
from vicinal.options import Architecture
from vicinal.tables.features import ColumnEncoders, dense
from vicinal.tables.network import EdgeSet, Network
from vicinal.tasks.biases import Biases
from vicinal.tasks.inputs import GraphEncoder, node_embeddings
from vicinal.tasks.job import Query
from vicinal.tasks.labels import values_of
from vicinal.tasks.metrics import Array
from vicinal.tasks.pairs import PairSpace, key_columns, positions
from vicinal.tasks.relations import mean_by_edge
from vicinal.tasks.targets import Targets
from vicinal.tasks.wiring import GraphInputs, adjacency_of, floats

FOLDS = 5
_PAIRS_AT_ONCE = 1 << 16
_NO_ROWS = np.empty(0, int)


class Known(NamedTuple):
    """Labelled edges. Twins share a fold, and a fold's edges are predicted without it."""

    sources: Array
    targets: Array
    truth: Array  # NaN throughout for an edge that is held out
    folds: Array

    def usable(self) -> "Known":
        is_usable = ~np.isnan(self.truth).all(1)
        return Known(*(each[is_usable] for each in self))

    def in_place_of(self, tables: Network, relation: Relation) -> Network:
        """The network in which these, without their columns, are the relation's edges."""
        edges = tables.edges[relation]
        bare = edges.table.with_frame(pl.DataFrame({str(edges.layout.source): self.sources}))
        layout = replace(edges.layout, weight=None)
        return tables.with_edges(relation, EdgeSet(bare, layout, self.sources, self.targets, None))


def build_edge_network(
    options: Architecture, in_channels: int, edge_channels: Any, **head: Any
) -> EdgeNetwork:
    inner = replace(options, input_dropout=0.0, input_linear=False)
    return EdgeNetwork(
        build_backbone(inner, options.hidden, options.hidden, edge_channels),
        in_channels,
        options.hidden,
        **head,
        dropout=options.dropout,
        input_dropout=options.input_dropout or 0.0,
    )


class _View(NamedTuple):
    """What can be seen with some labels hidden."""

    inputs: GraphInputs
    evidence: Evidence
    biases: Biases

    def states(self, network: EdgeNetwork) -> Tensor:
        return self.inputs.through(
            lambda *graph, **edges: network.embed(self.evidence, *graph, **edges)
        )


@dataclass
class Labeller:
    inputs: GraphInputs
    relation: Relation
    space: PairSpace
    known: Known
    targets: Targets
    shrinkage: float
    device: torch.device

    @classmethod
    def of(
        cls,
        tables: Network,
        known: Known,
        model: tuple[GraphEncoder, Relation, Architecture, Targets, float],
        device: torch.device,
        notes: Notes,
    ) -> "Labeller":
        encoder, relation, options, targets, shrinkage = model
        inputs = encoder.encode(known.in_place_of(tables, relation), options, device, notes)
        if FEATURES in edge_inputs(options):  # such a backbone hears the labels too
            labels, wirings = (
                targets.encoded(known.truth).nan_to_num().numpy(),
                dict(inputs.wirings),
            )
            for name, each in wirings.items():
                if each.origin == relation:
                    attr = mean_by_edge(labels, each.edge_of_row)[each.edge_of_arc]
                    wirings[name] = each._replace(attr=floats(attr, device))
            inputs = replace(inputs, wirings=wirings)
        space = PairSpace.of(tables, relation, encoder.relations[0].directed)
        return cls(inputs, relation, space, known, targets, shrinkage, device)

    def __post_init__(self) -> None:
        self._labels = self.targets.encoded(self.known.truth).to(self.device)

    def view(self, hidden: Array = _NO_ROWS) -> _View:
        rows = np.delete(np.arange(len(self._labels)), hidden)
        a, b, y = self.known.sources[rows], self.known.targets[rows], self._labels[rows]
        if not self.space.ordered:
            a, b, y = np.r_[a, b], np.r_[b, a], y.repeat(2, 1)
        to_targets = self.pairs(a, b)
        to_sources = Adjacency(to_targets.destinations, to_targets.sources, to_targets.shape)
        biases = Biases.fit(to_sources, to_targets, y, self.shrinkage, not self.space.ordered)
        counts = [arcs.in_degree[:, None].log1p() / 4 for arcs in (to_sources, to_targets)]
        habits = torch.cat([biases.source, biases.target, *counts], dim=1)
        evidence = Evidence(to_sources, to_targets, (y - biases(to_targets)).nan_to_num(), habits)
        return _View(self.inputs.without(self.relation, hidden), evidence, biases)

    def pairs(self, a: Array, b: Array) -> Adjacency:
        starts, nodes = self.inputs.starts, sum(self.inputs.sizes.values())
        u, v = a + starts[self.relation.source], b + starts[self.relation.destination]
        return adjacency_of(u, v, (nodes, nodes), self.device)

    def outputs(self, network: EdgeNetwork, view: _View, a: Array, b: Array, x: Array) -> Tensor:
        h, parts = view.states(network), []
        for start in range(0, max(len(a), 1), _PAIRS_AT_ONCE):
            rows = slice(start, start + _PAIRS_AT_ONCE)
            pairs, features = self.pairs(a[rows], b[rows]), floats(x[rows], self.device)
            guess = self.targets.outputs_for(view.biases(pairs))
            parts.append(network.decode(h, view.evidence, pairs, guess, features))
        return torch.cat(parts)

    def outputs_without_own_labels(
        self, network: EdgeNetwork, a: Array, b: Array, x: Array
    ) -> Tensor:
        twins, first = np.unique(self.space.twins(*self.known[:2]), return_index=True)
        folds = np.r_[self.known.folds[first], -1][positions(self.space.twins(a, b), twins)]
        outputs = torch.empty(len(a), self.targets.width)
        for fold in np.unique(folds):
            rows, view = folds == fold, self.view(np.flatnonzero(self.known.folds == fold))
            outputs[rows] = self.outputs(network, view, a[rows], b[rows], x[rows]).cpu()
        return outputs


class EdgeModel:
    def __init__(self, saved: SavedModel) -> None:
        manifest, tensors = saved.manifest, dict(saved.tensors)
        self.architecture = Architecture(**manifest["architecture"])
        self.encoder, self.relation = (
            GraphEncoder.from_data(manifest),
            Relation(*manifest["relation"]),
        )
        self.targets, self.shrinkage = Targets.from_data(manifest["targets"]), manifest["shrinkage"]
        self.columns = ColumnEncoders.from_data(manifest["pair_columns"])
        self.known = Known(*(tensors.pop(f"known.{name}").numpy() for name in Known._fields))
        self.ends = [
            pl.Series(keys, dtype=pl.String).gather(numbers)
            for keys, numbers in zip(manifest["known_ids"], self.known, strict=False)
        ]
        self.network = build_edge_network(self.architecture, **manifest["channels"]).eval()
        self.network.load_state_dict(tensors)

    def predict(self, query: Query) -> Iterator[pl.DataFrame]:
        tables, labeller = self._read(query)
        edges = tables.edges[self.relation]
        a, b, x = edges.sources, edges.targets, dense(self.columns.encode(edges.table, query.notes))
        outputs = labeller.outputs_without_own_labels(self.network, a, b, x)
        yield pl.DataFrame(
            [*key_columns(tables, self.relation, a, b), *self.targets.columns(outputs)]
        )

    def embed(self, query: Query) -> Iterator[pl.DataFrame]:
        tables, labeller = self._read(query)
        yield node_embeddings(tables, labeller.view().states(self.network))

    def _read(self, query: Query) -> tuple[Network, Labeller]:
        """The labels that training saw, and any that the table gives for other pairs."""
        used = [*self.columns.columns, *(target.column for target in self.targets.each)]
        tables, types = self.encoder.read(query, used), self.relation[::2]
        for name, keys in zip(types, self.ends, strict=True):
            tables = tables.including(name, keys.unique(maintain_order=True))
        a, b = (
            tables.nodes[t].numbers(k).to_numpy() for t, k in zip(types, self.ends, strict=True)
        )
        edges, space = tables.edges[self.relation], PairSpace.of(tables, self.relation, True)
        twins = space.twins(edges.sources, edges.targets)
        truth = np.column_stack(
            [values_of(edges.table, t.column, t.classes, query.notes) for t in self.targets.each]
        )
        new = np.flatnonzero(~np.isin(twins, space.twins(a, b)) & ~np.isnan(truth).all(1))
        if len(new):
            query.notes.say(f"Using {count(len(new), 'new label')} to predict other edges.")
        folds = np.unique(twins[new], return_inverse=True)[1] % FOLDS
        stored = self.known._replace(sources=a, targets=b)
        added = Known(edges.sources[new], edges.targets[new], truth[new], folds)
        known = Known(*map(np.concatenate, zip(stored, added, strict=True))).usable()
        model = self.encoder, self.relation, self.architecture, self.targets, self.shrinkage
        self.network.to(query.device)
        return tables, Labeller.of(tables, known, model, query.device, query.notes)
