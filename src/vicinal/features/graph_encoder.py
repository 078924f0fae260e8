"""Turns encoded tables into one model's inputs, in the same way for training and prediction."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch
from scipy import sparse

from vicinal.arrays import Array, Matrix
from vicinal.data.clock import table_key
from vicinal.data.examples import Examples
from vicinal.data.nodes import NodeSet
from vicinal.features.bins import Bins
from vicinal.features.columns import ColumnEncoders
from vicinal.features.cycles import Cycles, cycles_of
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_inputs import GraphInputs
from vicinal.features.matrices import (
    as_network_input,
    on_the_diagonal,
    row_normalised,
    side_by_side,
)
from vicinal.features.paths import HUB_DEGREE, Paths
from vicinal.features.relations import RelationEdges, RelationEncoder
from vicinal.features.structure import Structure
from vicinal.graph.graph import Relation
from vicinal.notes import Notes, count
from vicinal.settings import Settings
from vicinal.store.checking import checked
from vicinal.store.records import GraphEncoderRecord, NodeEncoderRecord, State

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class NodeEncoder:
    """What a model adds to one node type's own columns."""

    name: str
    structure: Structure | None = None
    ids: list[str] | None = None  # These nodes get a learnt vector each.
    bins: Bins | None = None

    def own_channels(self, x: Matrix, settings: Settings) -> list[Matrix]:
        own = row_normalised(x) if settings.row_normalize else x
        return [own, self.bins.encode(x)] if self.bins else [own]

    def nodes_of_ids(self, nodes: NodeSet, notes: Notes) -> pl.Series:
        """Find each of `ids` among these nodes. One that is absent gives null."""
        found = nodes.numbers(pl.Series(self.ids, dtype=pl.String))
        if unseen := len(nodes) - found.count():
            notes.say(f"{count(unseen, 'node')} of type {self.name!r} had no edge in training.")
        return found

    def one_hot_ids(self, nodes: NodeSet, notes: Notes) -> Matrix:
        found = self.nodes_of_ids(nodes, notes)
        cells = found.drop_nulls().to_numpy(), found.is_not_null().arg_true().to_numpy()
        return sparse.csr_array((np.ones(found.count()), cells), shape=(len(nodes), len(found)))

    def state(self) -> NodeEncoderRecord:
        structure = self.structure.state() if self.structure else None
        bins = self.bins.state() if self.bins else None
        return {"name": self.name, "structure": structure, "ids": self.ids, "bins": bins}

    @classmethod
    def load(cls, record: NodeEncoderRecord) -> "NodeEncoder":
        structure = Structure.load(record["structure"]) if record["structure"] else None
        return cls(record["name"], structure, record["ids"], Bins.load(record.get("bins")))


@dataclass(frozen=True)
class GraphEncoder:
    nodes: list[NodeEncoder]
    relations: list[RelationEncoder]
    cycles: Cycles | None = None
    example_bins: Bins | None = None
    hub_degree: int = HUB_DEGREE  # Paths between pairs are not counted through larger nodes.

    @classmethod
    def fit(
        cls, data: EncodedTables, train: Examples, settings: Settings, notes: Notes
    ) -> "GraphEncoder":
        dataset = data.dataset
        bins = settings.bins if "bins" in settings.effective_options else 0
        training_nodes = data.training_rows.rows
        nodes = []
        for name, each in dataset.nodes.items():
            wanted_by = ["all"] if data.columns[name] else ["all", "featureless"]
            has_ids = data.subject.is_pairs and settings.id_embeddings in wanted_by
            has_ids &= settings.spec.is_network
            ids = each.keys.gather(training_nodes[name]).to_list() if has_ids else None
            binned = Bins.fit(data.features[name], training_nodes[name], bins) if bins else None
            nodes.append(NodeEncoder(name, ids=ids, bins=binned))
        relations = [RelationEncoder.fit(data, each, settings, notes) for each in dataset.edges]
        encoder = cls(nodes, relations)
        if bins and train.x is not None:
            encoder = replace(encoder, example_bins=Bins.fit(train.x, np.arange(len(train)), bins))
        if data.subject.is_pairs and settings.counts_paths:
            encoder = replace(encoder, hub_degree=Paths.of(data).affordable_hub_degree())
        if data.clock:  # What follows is computed from the whole graph, its future included.
            return encoder

        if settings.structure not in (None, "none"):
            arcs = encoder.encode_arcs(data, settings, _CPU, notes).merged
            has_positions = settings.structure == "positions"
            for k, node in enumerate(nodes):
                rows = dataset.starts[node.name] + training_nodes[node.name]
                nodes[k] = replace(node, structure=Structure.fit(arcs, rows, has_positions))
        return replace(encoder, nodes=nodes, cycles=Cycles.fit(data) if settings.cycles else None)

    def example_inputs(self, examples: Examples) -> Array:
        """Return the channels of each edge's own row."""
        assert examples.x is not None
        if self.example_bins is None:
            return examples.x
        return np.hstack([examples.x, self.example_bins.encode(examples.x)])

    def reach(self, settings: Settings) -> int | None:
        """Count the hops that a network's output depends on, with these inputs. None is all."""
        hops = settings.spec.hops(settings)
        structures = [node.structure for node in self.nodes if node.structure]
        if hops is None or self.cycles or any(each.has_positions for each in structures):
            return None
        if structures:  # These describe the degrees of a node's neighbours.
            return hops + settings.diffusion + 2
        needs_degrees = settings.spec.normalises_by_degree or settings.diffusion > 0
        return hops + settings.diffusion + needs_degrees

    @property
    def columns_by_table(self) -> dict[str, ColumnEncoders]:
        return {table_key(each.relation): each.columns for each in self.relations}

    def encode_arcs(
        self, data: EncodedTables, settings: Settings, device: torch.device, notes: Notes
    ) -> GraphInputs:
        """Return the inputs without any node features."""
        relations: dict[Relation, RelationEdges] = {}
        for each in self.relations:
            relations |= each.encode(data, settings, device, notes)
        has_types = len(relations) > 1 or len(self.nodes) > 1
        return GraphInputs(
            torch.empty(0, device=device),
            data.dataset,
            relations,
            is_typed=has_types and settings.spec.is_relational,
            has_arcs=settings.spec.uses_graph,
        )

    def encode_nodes(
        self,
        data: EncodedTables,
        arcs: GraphInputs,
        settings: Settings,
        notes: Notes,
        last_channels: Matrix | None = None,
    ) -> Matrix:
        """Give each node type channels of its own, so that one linear map is a map for each."""
        dataset = data.dataset
        by_type = []
        for node in self.nodes:
            nodes = dataset.nodes[node.name]
            matrices = node.own_channels(data.features[node.name], settings)
            if node.ids is not None:
                matrices.append(node.one_hot_ids(nodes, notes))
            if node.structure:
                of_every_type = node.structure.encode(arcs.merged.to(_CPU), global_keys(data))
                matrices.append(of_every_type[dataset.rows_of(node.name)].numpy())
            if len(self.nodes) > 1 or not any(matrix.shape[1] for matrix in matrices):
                matrices.append(np.ones((len(nodes), 1), np.float32))
            by_type.append(side_by_side(matrices))

        matrices = [on_the_diagonal(by_type)]
        if self.cycles:
            matrices.append(self.cycles.encode(cycles_of(data)))
        if last_channels is not None:
            matrices.append(last_channels)
        return side_by_side(matrices) if len(matrices) > 1 else matrices[0]

    def encode(
        self,
        data: EncodedTables,
        settings: Settings,
        device: torch.device,
        notes: Notes,
        last_channels: Matrix | None = None,
    ) -> GraphInputs:
        arcs = self.encode_arcs(data, settings, device, notes)
        x = self.encode_nodes(data, arcs, settings, notes, last_channels)
        return replace(arcs, x=as_network_input(x, device))

    def state(self) -> GraphEncoderRecord:
        return {
            "node_types": [each.state() for each in self.nodes],
            "relations": [each.state() for each in self.relations],
            "cycles": self.cycles.state() if self.cycles else None,
            "example_bins": self.example_bins.state() if self.example_bins else None,
            "hub_degree": self.hub_degree,
        }

    @classmethod
    def load(cls, state: State) -> "GraphEncoder":
        record = checked(GraphEncoderRecord, state)
        return cls(
            [NodeEncoder.load(each) for each in record["node_types"]],
            [RelationEncoder.load(each) for each in record["relations"]],
            Cycles.load(record["cycles"]) if record["cycles"] else None,
            Bins.load(record.get("example_bins")),
            record.get("hub_degree", HUB_DEGREE),
        )


def global_keys(data: EncodedTables) -> pl.Series:
    """Return a distinct string for each node of any type, which no order of the rows changes."""
    nodes = data.dataset.nodes
    if len(nodes) == 1:
        return next(iter(nodes.values())).keys
    return pl.concat([f"{name}:" + each.keys for name, each in nodes.items()])
