"""From a user's tables to a network's inputs, in the same way for training and for prediction."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy import sparse

from vicinal import scratch
from vicinal.data.dataset import Dataset, Schema
from vicinal.errors import InputError
from vicinal.features.columns import ColumnEncoders, on_the_diagonal, side_by_side
from vicinal.features.encoders import Block, Rows
from vicinal.graph.graph import Relation
from vicinal.io.graphs.assembling import read_dataset
from vicinal.models.spec import UNTYPED
from vicinal.notes import Notes, count
from vicinal.ops.sparse import from_scipy
from vicinal.options import BASELINES, Architecture
from vicinal.tasks.cycles import Cycles
from vicinal.tasks.job import Job, Query, embedding_columns
from vicinal.tasks.problem import Traits
from vicinal.tasks.relations import RelationEncoder
from vicinal.tasks.scale import is_huge, obstacle, predicts_in_parts, settle_sampling
from vicinal.tasks.structure import Structure
from vicinal.tasks.wiring import GraphInputs, Wiring, floats


@dataclass(frozen=True)
class Scene:
    """The tables with each node type's own columns encoded, which all of a job's models share."""

    tables: Dataset
    columns: dict[str, ColumnEncoders]
    features: dict[str, Block]
    is_sampled: bool | None = None  # None outside training

    @classmethod
    def fit(cls, tables: Dataset, rows: Mapping[str, Rows], job: Job) -> "Scene":
        """`rows` are each type's training nodes."""
        columns = {}
        for name, each in tables.nodes.items():
            table = each.table
            names = table.without([each.id_column or "id", *map(table.find, job.set_aside)])
            columns[name] = ColumnEncoders.fit(
                table, names, rows[name], job.notes, categorical=job.meaning.categorical
            )
        return cls.of(tables, columns, job.notes)

    @classmethod
    def of(cls, tables: Dataset, columns: dict[str, ColumnEncoders], notes: Notes) -> "Scene":
        nodes = tables.nodes
        if any(each.encoders and not nodes[name].id_column for name, each in columns.items()):
            raise InputError("The model was trained on node features. Give their table as --nodes.")
        features = {name: each.encode(nodes[name].table, notes) for name, each in columns.items()}
        return cls(tables, columns, features)

    def settled(self, job: Job, rows: int) -> "Scene":
        """Once it is decided how to train, on this many rows in an epoch."""
        return replace(self, is_sampled=settle_sampling(job, self.tables, self._cells, rows))

    def is_taken_in_parts(self, options: Architecture, device: torch.device) -> bool:
        if obstacle(options) or options.model in BASELINES:
            return False
        if self.is_sampled is not None:
            return self.is_sampled
        return predicts_in_parts(options, self.tables, self._cells, device)

    @property
    def _cells(self) -> int:
        return sum(x.size for x in self.features.values())


@dataclass(frozen=True)
class NodeEncoder:
    name: str
    id_column: str | None
    structure: Structure | None = None
    ids: list[str] | None = None  # each has a channel, so the first layer learns it a vector

    def blocks(self, scene: Scene, normalise: bool, notes: Notes) -> list[Block]:
        x, nodes = scene.features[self.name], scene.tables.nodes[self.name]
        if normalise:
            own, is_mapped = x, scratch.is_mapped(x)
            x = (
                scratch.by_parts(lambda k: _normalised(own[k]), *x.shape)
                if is_mapped
                else _normalised(x)
            )
        if self.ids is None:
            return [x]
        rows = nodes.numbers(pl.Series(self.ids, dtype=pl.String))
        if unseen := len(nodes) - rows.count():
            notes.say(f"{count(unseen, 'node')} of type {self.name!r} had no edge in training.")
        cells = rows.drop_nulls().to_numpy(), rows.is_not_null().arg_true().to_numpy()
        return [x, sparse.csr_array((np.ones(rows.count()), cells), shape=(len(nodes), len(rows)))]


def _normalised(x: Block) -> Block:
    total = abs(x).sum(1)
    return sparse.diags_array(1 / np.where(total > 0, total, 1)) @ x


@dataclass(frozen=True)
class GraphEncoder:
    nodes: list[NodeEncoder]
    relations: list[RelationEncoder]
    cycles: Cycles | None = None

    @classmethod
    def fit(cls, scene: Scene, rows: Mapping[str, Rows], job: Job) -> "GraphEncoder":
        """`rows` are each type's training nodes."""
        network, options, nodes = scene.tables, job.architecture, []
        for name, each in network.nodes.items():
            wanting = ["all"] if scene.columns[name].encoders else ["all", "featureless"]
            has_ids = options.id_embeddings in wanting and job.task != "node"
            ids = each.keys.gather(rows[name]).to_list() if has_ids else None
            nodes.append(NodeEncoder(name, each.id_column, ids=ids))
        encoder = cls(nodes, [RelationEncoder.fit(network, each, job) for each in network.edges])
        if options.structure in (None, "none") and not options.cycles:
            return encoder

        inputs = encoder.wire(network, options, torch.device("cpu"), job.notes)
        if options.structure not in (None, "none"):
            for k, node in enumerate(nodes):
                training = inputs.starts[node.name] + rows[node.name]
                fitted = Structure.fit(inputs.merged, training, options.structure == "positions")
                nodes[k] = replace(node, structure=fitted)
        return replace(encoder, cycles=Cycles.fit(inputs.merged) if options.cycles else None)

    @property
    def edge_columns(self) -> list[str]:
        return [name for each in self.relations for name in each.columns.columns]

    def read(
        self, query: Query, columns: dict[str, ColumnEncoders], also_used: Collection[str]
    ) -> Dataset:
        """`also_used` are the edge columns that some member takes."""
        known = Schema(
            {node.name: node.id_column for node in self.nodes},
            {each.relation: each.roles for each in self.relations},
        )
        if query.sources.graphs is not None:
            raise InputError("This model takes --edges and --nodes, not --graphs.")
        nodes, edges = query.sources[:2]
        network = read_dataset(nodes, edges, query.roles, query.notes, known=known)
        for node in self.nodes:
            each = network.nodes[node.name]
            columns[node.name].note_unused(each.table, [each.id_column or "id"], query.notes)
        for edges in network.edges.values():
            roles = [edges.roles.source, edges.roles.target, edges.roles.weight, *also_used]
            ColumnEncoders([]).note_unused(edges.table, roles, query.notes)
        return network

    def wire(
        self, network: Dataset, architecture: Architecture, device: torch.device, notes: Notes
    ) -> GraphInputs:
        """The arcs, without features."""
        wirings: dict[Relation, Wiring] = {}
        for each in self.relations:
            wirings |= each.wirings(network, architecture, device, notes)
        is_typed = len(wirings) > 1 or len(self.nodes) > 1
        is_typed &= architecture.model not in UNTYPED
        return GraphInputs(torch.empty(0), network.sizes, wirings, is_typed)

    def encode(
        self,
        scene: Scene,
        architecture: Architecture,
        device: torch.device,
        notes: Notes,
        last: Block | None = None,
    ) -> GraphInputs:
        """`last` is more channels, for the nodes of all types."""
        in_parts = scene.is_taken_in_parts(architecture, device)
        device = torch.device("cpu") if in_parts else device
        inputs = self.wire(network := scene.tables, architecture, device, notes)
        inputs = replace(inputs, in_parts=in_parts, has_arcs=architecture.model != "mlp")
        blocks = [self._features(scene, inputs, architecture.row_normalize, notes)]
        blocks += [self.cycles.encode(inputs.merged)] if self.cycles else []
        blocks += [] if last is None else [last]
        x = side_by_side(blocks) if len(blocks) > 1 else blocks[0]
        if architecture.model == "spectral":  # its basis must fit the same rows in any order
            order = self._keys(network).arg_sort().to_numpy()
            x, inputs = (
                x[order],
                replace(inputs, node_of_row=torch.tensor(order.argsort(), device=device)),
            )
        x = x.astype(np.float32, copy=False)
        return replace(inputs, x=from_scipy(x, device) if sparse.issparse(x) else floats(x, device))

    def _features(self, scene: Scene, inputs: GraphInputs, normalise: bool, notes: Notes) -> Block:
        """Each type has its own channels, so that one linear map is a map for each."""
        parts, network = [], scene.tables
        for node in self.nodes:
            nodes = network.nodes[node.name]
            blocks = node.blocks(scene, normalise, notes)
            if node.structure:
                every = node.structure.encode(inputs.merged.to("cpu"), self._keys(network))
                blocks.append(every[inputs.rows_of(node.name)].numpy())
            if len(self.nodes) > 1 or not any(block.shape[1] for block in blocks):
                blocks.append(np.ones((len(nodes), 1), np.float32))
            parts.append(side_by_side(blocks))
        return parts[0] if len(parts) == 1 else on_the_diagonal(parts)

    def _keys(self, network: Dataset) -> pl.Series:
        if len(self.nodes) == 1:
            return network.nodes[self.nodes[0].name].keys
        return pl.concat([f"{name}:" + each.keys for name, each in network.nodes.items()])

    def to_data(self) -> dict[str, Any]:
        return {
            "node_types": list(map(asdict, self.nodes)),
            "relations": [each.to_data() for each in self.relations],
            "cycles": self.cycles and asdict(self.cycles),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "GraphEncoder":
        nodes = [
            NodeEncoder(
                **each | {"structure": each["structure"] and Structure(**each["structure"])}
            )
            for each in data["node_types"]
        ]
        relations = list(map(RelationEncoder.from_data, data["relations"]))
        return cls(nodes, relations, data["cycles"] and Cycles(**data["cycles"]))


def columns_to_data(scene: Scene) -> dict[str, Any]:
    return {"node_columns": {name: each.to_data() for name, each in scene.columns.items()}}


def columns_from_data(data: dict[str, Any]) -> dict[str, ColumnEncoders]:
    return {name: ColumnEncoders.from_data(each) for name, each in data["node_columns"].items()}


def read_for(job: Job) -> Dataset:
    """The job's network, once the columns that its options name are known to exist."""
    nodes, edges = job.sources[:2]
    sides = job.meaning.bipartite
    network = read_dataset(
        nodes, edges, job.roles, job.notes, bipartite=sides, reserved=job.set_aside
    )
    job.directed = network.is_directed(job.meaning.directed, job.notes)
    job.check_columns(network.tables)
    sizes = [
        count(size, "node") + f" of type {name!r}" * (len(network.nodes) > 1)
        for name, size in network.sizes.items()
    ]
    rows = count(sum(map(len, network.edges.values())), "row")
    job.notes.say(f"The graph has {', '.join(sizes)} and {rows} of edges.")
    return network


def traits_of(scene: Scene, job: Job) -> Traits:
    tables = scene.tables
    extras = [
        e.table.without(
            [e.roles.source, e.roles.target, e.roles.weight, *map(e.table.find, job.set_aside)]
        )
        for e in tables.edges.values()
    ]
    return Traits(
        nodes=sum(tables.sizes.values()),
        arcs=sum(map(len, tables.edges.values())) * (1 if job.directed else 2),
        has_features=all(each.encoders for each in scene.columns.values()),
        has_edge_features=any(extras),
        is_sparse=any(map(sparse.issparse, scene.features.values())),
        is_directed=job.directed,
        is_sampled=bool(scene.is_sampled),
        is_huge=bool(scene.is_sampled) and is_huge(tables),
    )


def settle_input_dropout(job: Job, inputs: GraphInputs) -> None:
    if job.architecture.input_dropout is None:
        rate = 0.0 if isinstance(inputs.x, torch.Tensor) else job.architecture.dropout
        job.architecture = replace(job.architecture, input_dropout=rate)


def node_embeddings(network: Dataset, h: torch.Tensor) -> Iterator[pl.DataFrame]:
    alike = len({each.ids.dtype for each in network.nodes.values()}) == 1
    for (name, nodes), own in zip(
        network.nodes.items(), h.split(list(network.sizes.values())), strict=True
    ):
        for rows in scratch.slices(*own.shape):
            ids = nodes.ids[rows].alias("id")
            types = [pl.Series("type", [name]).new_from_index(0, len(ids))] * (
                len(network.nodes) > 1
            )
            keys = ids if alike else ids.cast(pl.String)
            yield pl.DataFrame([keys, *types, *embedding_columns(own[rows])])
