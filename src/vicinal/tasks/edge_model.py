"""Labelling edges from the labels of others, never from their own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.dataset import Dataset, EdgeSet
from vicinal.data.labels import values_of
from vicinal.data.pairs import PairSpace, key_columns, positions
from vicinal.data.targets import Targets
from vicinal.features.columns import ColumnEncoders, dense, side_by_side
from vicinal.features.encoders import Block
from vicinal.graph import Adjacency
from vicinal.graph.graph import Relation
from vicinal.modelfile import SavedModel
from vicinal.models.backbones import FEATURES
from vicinal.models.edges import EdgeNetwork, Evidence, Heard
from vicinal.models.layerwise import Sweep, by_rows
from vicinal.models.spec import build_backbone, edge_inputs
from vicinal.notes import Notes, count
from vicinal.ops.features import device_of
from vicinal.ops.operators import gather
from vicinal.options import BASELINES, Architecture
from vicinal.tasks.biases import Biases
from vicinal.tasks.blend import Blend, require_network
from vicinal.tasks.inputs import GraphEncoder, Scene, columns_from_data, node_embeddings
from vicinal.tasks.job import Query, in_parts
from vicinal.tasks.relations import mean_by_edge
from vicinal.tasks.trees import Trees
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

    def take(self, rows: Array) -> "Known":
        return Known(*(each[rows] for each in self))

    def usable(self) -> "Known":
        return self.take(np.flatnonzero(~np.isnan(self.truth).all(1)))

    def in_place_of(self, tables: Dataset, relation: Relation) -> Dataset:
        """The network in which these, without their columns, are the relation's edges."""
        edges = tables.edges[relation]
        bare = edges.table.with_frame(pl.DataFrame({str(edges.roles.source): self.sources}))
        bare = replace(bare, name=f"{bare.name} (known labels)")
        layout = replace(edges.roles, weight=None)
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


class View(NamedTuple):
    """What can be seen with some labels hidden."""

    inputs: GraphInputs
    evidence: Evidence
    biases: Biases

    def states(self, network: EdgeNetwork) -> Tensor:
        inputs, evidence, device = self.inputs, self.evidence, network.input.weight.device
        if not inputs.in_parts:
            h = network.start(evidence, inputs.x)
            return h + inputs.outputs(network.backbone, h)
        h = Sweep(evidence.graph, None, device).hop(
            lambda x, block, nodes: network.start(evidence.within(block, nodes, device), x),
            inputs.x,
        )
        return by_rows(
            torch.add, h, inputs.outputs(network.backbone, h), device=torch.device("cpu")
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
        scene: Scene,
        known: Known,
        model: tuple[GraphEncoder, Relation, Architecture, Targets, float],
        device: torch.device,
        notes: Notes,
    ) -> "Labeller":
        (encoder, relation, options, targets, shrinkage), tables = model, scene.tables
        seen = replace(scene, tables=known.in_place_of(tables, relation))
        inputs = encoder.encode(seen, options, device, notes)
        device = device_of(inputs.x)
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

    def view(self, hidden: Array = _NO_ROWS) -> View:
        rows = np.delete(np.arange(len(self._labels)), hidden)
        a, b, y = self.known.sources[rows], self.known.targets[rows], self._labels[rows]
        if not self.space.ordered:
            a, b, y = np.r_[a, b], np.r_[b, a], y.repeat(2, 1)
        to_targets = self.pairs(a, b)
        to_sources = Adjacency(to_targets.destinations, to_targets.sources, to_targets.shape)
        biases = Biases.fit(to_sources, to_targets, y, self.shrinkage, not self.space.ordered)
        counts = [arcs.in_degree[:, None].log1p() / 4 for arcs in (to_sources, to_targets)]
        habits = torch.cat([biases.source, biases.target, *counts], dim=1)
        surprise, sides = (y - biases(to_targets)).nan_to_num(), [to_sources, to_targets]
        heard = [Heard(arcs, surprise, arcs.in_degree) for arcs in sides[: 1 + self.space.ordered]]
        inputs = self.inputs.without(self.relation, hidden) if len(hidden) else self.inputs
        return View(inputs, Evidence(heard, habits), biases)

    def pairs(self, a: Array, b: Array) -> Adjacency:
        starts, nodes = self.inputs.starts, sum(self.inputs.sizes.values())
        u, v = a + starts[self.relation.source], b + starts[self.relation.destination]
        return adjacency_of(u, v, (nodes, nodes), self.device)

    def outputs(
        self, network: EdgeNetwork | None, view: View, a: Array, b: Array, x: Array
    ) -> Tensor:
        """With no network, the biases' guess."""
        if network is None:
            return self.targets.outputs_for(view.biases(self.pairs(a, b)))
        h = view.states(network)

        def part(start: int) -> Tensor:
            rows = slice(start, start + _PAIRS_AT_ONCE)
            pairs = self.pairs(a[rows], b[rows])
            return self.decoded(network, view, pairs, _at_ends(h, pairs), x[rows])

        starts = range(0, max(len(a), 1), _PAIRS_AT_ONCE)
        if not self.inputs.in_parts:
            return torch.cat(list(map(part, starts)))
        return torch.cat(list(scratch.map_parts(lambda start: part(start).cpu(), starts)))

    def decoded(
        self, network: EdgeNetwork, view: View, pairs: Adjacency, states: list[Tensor], x: Array
    ) -> Tensor:
        device, guess = network.input.weight.device, self.targets.outputs_for(view.biases(pairs))
        habits = [each.to(device) for each in _at_ends(view.evidence.habits, pairs)]
        states = [each.to(device) for each in states]
        return network.decode(states, habits, guess.to(device), floats(x, device))

    def outputs_without_own_labels(
        self, network: EdgeNetwork | None, a: Array, b: Array, x: Array
    ) -> Tensor:
        twins, first = np.unique(self.space.twins(*self.known[:2]), return_index=True)
        folds = np.r_[self.known.folds[first], -1][positions(self.space.twins(a, b), twins)]
        outputs = torch.empty(len(a), self.targets.width)
        for fold in np.unique(folds):
            rows, view = folds == fold, self.view(np.flatnonzero(self.known.folds == fold))
            outputs[rows] = self.outputs(network, view, a[rows], b[rows], x[rows]).cpu()
        return outputs


def _at_ends(per_node: Tensor, pairs: Adjacency) -> list[Tensor]:
    return [gather(per_node, pairs, end) for end in ("source", "destination")]


def pair_columns(scene: Scene, relation: Relation, a: Array, b: Array, x: Array) -> Block:
    """All that the tables say of an edge and its two ends."""
    return side_by_side(
        [x, scene.features[relation.source][a], scene.features[relation.destination][b]]
    )


class Question(NamedTuple):
    scene: Scene
    known: Known
    sources: Array
    targets: Array
    x: Array


class EdgeMember:
    def __init__(self, saved: SavedModel) -> None:
        self.architecture = Architecture(**saved.manifest["architecture"])
        self.encoder, self.network = GraphEncoder.from_data(saved.manifest), None
        self.trees = Trees(**saved.tensors) if self.architecture.model == "trees" else None
        if self.architecture.model not in BASELINES:
            self.network = build_edge_network(
                self.architecture, **saved.manifest["channels"]
            ).eval()
            self.network.load_state_dict(saved.tensors)


class EdgeModel:
    def __init__(self, saved: SavedModel) -> None:
        manifest = saved.manifest
        self.blend, self.relation = Blend(saved, EdgeMember), Relation(*manifest["relation"])
        self.targets, self._shrinkage = self.blend.targets, manifest["shrinkage"]
        self.columns = ColumnEncoders.from_data(manifest["pair_columns"])
        self._node_columns = columns_from_data(manifest)
        self.known = Known(*(saved.tensors[f"known.{name}"].numpy() for name in Known._fields))
        self.ends = [
            pl.Series(keys, dtype=pl.String).gather(numbers)
            for keys, numbers in zip(manifest["known_ids"], self.known, strict=False)
        ]

    def outputs(self, question: Question, query: Query) -> Tensor:
        scene, _, *pairs = question

        def run(member: EdgeMember) -> Tensor:
            if member.trees is not None:
                return member.trees.outputs(
                    pair_columns(scene, self.relation, *pairs), self.targets
                )
            labeller = self._labeller(member, question, query)
            return labeller.outputs_without_own_labels(member.network, *pairs)

        return self.blend.outputs(run)

    def predict(self, query: Query) -> Iterator[pl.DataFrame]:
        scene, _, a, b, _ = question = self.read(query)
        outputs, keys = self.outputs(question, query), (scene.tables, self.relation)
        return in_parts(
            lambda k: [*key_columns(*keys, a[k], b[k]), *self.targets.columns(outputs[k])], outputs
        )

    def embed(self, query: Query) -> Iterator[pl.DataFrame]:
        question, lead = self.read(query), self.blend.lead
        require_network(lead.architecture)
        assert lead.network is not None
        states = self._labeller(lead, question, query).view().states(lead.network)
        return node_embeddings(question.scene.tables, states)

    def _labeller(self, member: EdgeMember, question: Question, query: Query) -> Labeller:
        if member.network is not None:
            member.network.to(query.device)
        model = member.encoder, self.relation, member.architecture, self.targets, self._shrinkage
        return Labeller.of(question.scene, question.known, model, query.device, query.notes)

    def read(self, query: Query) -> Question:
        """With the labels that training saw, and any that the table gives for other pairs."""
        used = [*self.columns.columns, *(target.column for target in self.targets.each)]
        used += [name for member in self.blend for name in member.encoder.edge_columns]
        tables = self.blend.lead.encoder.read(query, self._node_columns, used)
        types = self.relation[::2]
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
        scene = Scene.of(tables, self._node_columns, query.notes)
        x = dense(self.columns.encode(edges.table, query.notes))
        return Question(scene, known, edges.sources, edges.targets, x)
