"""From a user's tables to a network's inputs, in the same way for training and for prediction."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy import sparse

from vicinal.errors import InputError
from vicinal.graph.graph import Relation
from vicinal.models.spec import UNTYPED
from vicinal.notes import Notes, count
from vicinal.ops.sparse import from_scipy
from vicinal.options import Architecture
from vicinal.tables.encoders import Block, Rows
from vicinal.tables.features import ColumnEncoders, side_by_side
from vicinal.tables.network import Network, Schema, read_network
from vicinal.tables.nodes import NodeSet
from vicinal.tasks.job import Job, Query, embedding_columns
from vicinal.tasks.relations import RelationEncoder
from vicinal.tasks.structure import Structure
from vicinal.tasks.wiring import GraphInputs, Wiring, floats


@dataclass(frozen=True)
class NodeEncoder:
    name: str
    id_column: str | None
    columns: ColumnEncoders
    structure: Structure | None = None
    ids: list[str] | None = None  # each has a channel, so the first layer learns it a vector

    def blocks(self, nodes: NodeSet, normalise: bool, notes: Notes) -> list[Block]:
        if self.columns.encoders and nodes.id_column is None:
            raise InputError("The model was trained on node features. Give their table as --nodes.")
        x = self.columns.encode(nodes.table, notes)
        if normalise:
            total = abs(x).sum(1)
            x = sparse.diags_array(1 / np.where(total > 0, total, 1)) @ x
        if self.ids is None:
            return [x]
        rows = nodes.numbers(pl.Series(self.ids, dtype=pl.String))
        if unseen := len(nodes) - rows.count():
            notes.say(f"{count(unseen, 'node')} of type {self.name!r} had no edge in training.")
        cells = rows.drop_nulls().to_numpy(), rows.is_not_null().arg_true().to_numpy()
        return [x, sparse.csr_array((np.ones(rows.count()), cells), shape=(len(nodes), len(rows)))]


@dataclass(frozen=True)
class GraphEncoder:
    nodes: list[NodeEncoder]
    relations: list[RelationEncoder]

    @classmethod
    def fit(cls, network: Network, rows: Mapping[str, Rows], job: Job) -> "GraphEncoder":
        """`rows` are each type's training nodes."""
        nodes, mode = [], job.architecture.id_embeddings
        for name, each in network.nodes.items():
            table = each.table
            columns = table.without([each.id_column or "id", *map(table.find, job.set_aside)])
            encoders = ColumnEncoders.fit(
                table, columns, rows[name], job.notes, categorical=job.meaning.categorical
            )
            wants_ids = mode == "all" or (mode == "featureless" and not encoders.encoders)
            ids = (
                each.keys.gather(rows[name]).to_list() if wants_ids and job.task != "node" else None
            )
            nodes.append(NodeEncoder(name, each.id_column, encoders, ids=ids))
        return cls(nodes, [RelationEncoder.fit(network, each, job) for each in network.edges])

    def with_structure(
        self, inputs: GraphInputs, rows: Mapping[str, Rows], positions: bool
    ) -> "GraphEncoder":
        """For the node types that have no features."""

        def fitted(node: NodeEncoder) -> NodeEncoder:
            training = inputs.starts[node.name] + rows[node.name]
            return replace(
                node, structure=Structure.fit(inputs.merged.to("cpu"), training, positions)
            )

        return replace(self, nodes=[n if n.columns.encoders else fitted(n) for n in self.nodes])

    def read(self, query: Query, also_used: Collection[str] = ()) -> Network:
        known = Schema(
            {node.name: node.id_column for node in self.nodes},
            {each.relation: each.layout for each in self.relations},
        )
        if query.sources.graphs is not None:
            raise InputError("This model takes --edges and --nodes, not --graphs.")
        nodes, edges = query.sources[:2]
        network = read_network(nodes, edges, query.layout, query.notes, known=known)
        for node in self.nodes:
            each = network.nodes[node.name]
            node.columns.note_unused(each.table, [each.id_column or "id"], query.notes)
        for relation in self.relations:
            table, used = (edges := network.edges[relation.relation]).table, edges.layout
            roles = [used.source, used.target, used.weight, *also_used]
            relation.columns.note_unused(table, roles, query.notes)
        return network

    def encode(
        self, network: Network, architecture: Architecture, device: torch.device, notes: Notes
    ) -> GraphInputs:
        wirings: dict[Relation, Wiring] = {}
        for each in self.relations:
            wirings |= each.wirings(network, architecture, device, notes)
        is_typed = len(wirings) > 1 or len(self.nodes) > 1
        is_typed &= architecture.model not in UNTYPED
        inputs = GraphInputs(torch.empty(0), network.sizes, wirings, is_typed)
        x = self._features(network, inputs, architecture.row_normalize, notes)
        if architecture.model == "spectral":  # its basis must fit the same rows in any order
            order = self._keys(network).arg_sort().to_numpy()
            x, inputs = (
                x[order],
                replace(inputs, node_of_row=torch.tensor(order.argsort(), device=device)),
            )
        x = x.astype(np.float32)
        return replace(inputs, x=from_scipy(x, device) if sparse.issparse(x) else floats(x, device))

    def _features(
        self, network: Network, inputs: GraphInputs, normalise: bool, notes: Notes
    ) -> Block:
        """Each type has its own channels, so that one linear map is a map for each."""
        parts = []
        for node in self.nodes:
            nodes = network.nodes[node.name]
            blocks = node.blocks(nodes, normalise, notes)
            if node.structure:
                every = node.structure.encode(inputs.merged.to("cpu"), self._keys(network))
                blocks.append(every[inputs.rows_of(node.name)].numpy())
            if len(self.nodes) > 1 or not any(block.shape[1] for block in blocks):
                blocks.append(np.ones((len(nodes), 1), np.float32))
            parts.append(side_by_side(blocks))
        if len(parts) == 1:
            return parts[0]
        return side_by_side([sparse.block_diag(list(map(sparse.coo_array, parts)), "csr")])

    def _keys(self, network: Network) -> pl.Series:
        if len(self.nodes) == 1:
            return network.nodes[self.nodes[0].name].keys
        return pl.concat([f"{name}:" + each.keys for name, each in network.nodes.items()])

    def to_data(self) -> dict[str, Any]:
        nodes = [asdict(node) | {"columns": node.columns.to_data()} for node in self.nodes]
        return {"node_types": nodes, "relations": [each.to_data() for each in self.relations]}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "GraphEncoder":
        def node(fields: dict[str, Any]) -> NodeEncoder:
            structure = fields["structure"] and Structure(**fields["structure"])
            columns = ColumnEncoders.from_data(fields["columns"])
            return NodeEncoder(
                fields["name"], fields["id_column"], columns, structure, fields["ids"]
            )

        relations = list(map(RelationEncoder.from_data, data["relations"]))
        return cls(list(map(node, data["node_types"])), relations)


def read_for(job: Job) -> Network:
    """The job's network, once the columns that its options name are known to exist."""
    nodes, edges = job.sources[:2]
    sides = job.meaning.bipartite
    network = read_network(
        nodes, edges, job.layout, job.notes, bipartite=sides, reserved=job.set_aside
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


def settle_input_dropout(job: Job, inputs: GraphInputs) -> None:
    if job.architecture.input_dropout is None:
        rate = 0.0 if isinstance(inputs.x, torch.Tensor) else job.architecture.dropout
        job.architecture = replace(job.architecture, input_dropout=rate)


def node_embeddings(network: Network, h: torch.Tensor) -> pl.DataFrame:
    ids = [each.ids.alias("id") for each in network.nodes.values()]
    if len(ids) == 1:
        return pl.DataFrame([*ids, *embedding_columns(h)])
    alike = len({each.dtype for each in ids}) == 1
    types = pl.Series("type", np.repeat(list(network.sizes), list(network.sizes.values())))
    joined = pl.concat(ids if alike else [each.cast(pl.String) for each in ids])
    return pl.DataFrame([joined, types, *embedding_columns(h)])
