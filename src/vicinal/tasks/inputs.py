"""From a user's tables to a network's inputs, in the same way for training and for prediction."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal.errors import InputError, quoted
from vicinal.graph import Adjacency
from vicinal.models.backbones import FEATURES, WEIGHTS
from vicinal.models.spec import edge_inputs
from vicinal.notes import Notes
from vicinal.ops.features import Features
from vicinal.ops.sparse import from_scipy
from vicinal.options import Architecture, Layout, Meaning
from vicinal.tables.arcs import Arcs
from vicinal.tables.encoders import Block, Rows
from vicinal.tables.features import ColumnEncoders
from vicinal.tables.network import Network
from vicinal.tasks.structure import degree_profile, positions

_SAGE_MEAN = "sage", "mean"
_MAX_EDGE_VOCABULARY = 32  # edge features are dense, and edges are many


class GraphInputs(NamedTuple):
    x: Features
    adjacency: Adjacency
    edge_weight: Tensor | None
    edge_attr: Tensor | None
    node_of_row: Tensor | None = None  # if the network numbers the nodes in its own way

    def through(self, network: torch.nn.Module) -> Tensor:
        outputs = network(self.x, self.adjacency, self.edge_weight, edge_attr=self.edge_attr)
        return outputs if self.node_of_row is None else outputs[self.node_of_row]


@dataclass(frozen=True)
class Structure:
    """The structural features that stand in for a node's own."""

    centre: list[float]
    scale: list[float]
    has_positions: bool

    @classmethod
    def fit(cls, adjacency: Adjacency, rows: Rows) -> "Structure":
        profile = degree_profile(adjacency)[rows]
        scale = profile.std(0, correction=0).clamp(min=0.1)
        return cls(profile.mean(0).tolist(), scale.tolist(), has_positions=False)

    def encode(self, adjacency: Adjacency, network: Network) -> Tensor:
        x = (degree_profile(adjacency) - torch.tensor(self.centre)) / torch.tensor(self.scale)
        return (
            torch.cat([x / 8, positions(adjacency, network.keys)], 1) if self.has_positions else x
        )


@dataclass(frozen=True)
class GraphEncoder:
    layout: Layout
    directed: bool
    node_columns: ColumnEncoders
    structure: Structure | None
    edge_columns: ColumnEncoders
    weight_scale: float  # the mean weight, so that a self-loop of 1 counts as a typical edge

    @classmethod
    def fit(
        cls,
        network: Network,
        arcs: Arcs,
        rows: Rows,
        taken: list[str],
        meaning: Meaning,
        architecture: Architecture,
        notes: Notes,
    ) -> "GraphEncoder":
        """`rows` are the training nodes, and `taken` the node columns that are not features."""
        nodes, edges, layout = network.nodes, network.edges, network.layout
        for name in *meaning.ignore, *meaning.categorical:
            if not edges.find(name):
                nodes.require(name, "--ignore" if name in meaning.ignore else "--categorical")

        columns = nodes.without([layout.id, *taken, *map(nodes.find, meaning.ignore)])
        node_columns = ColumnEncoders.fit(
            nodes, columns, rows, notes, categorical=meaning.categorical
        )
        structure = None
        if not node_columns.encoders:
            notes.say("The nodes have no features, so structural ones are used.")
            structure = Structure.fit(adjacency_of(arcs, network), rows)

        roles = layout.source, layout.target, layout.weight
        columns = edges.without([*roles, *map(edges.find, meaning.ignore)])
        if columns and FEATURES not in edge_inputs(architecture):
            notes.say(f"{edges.name}: {architecture.model} has no use for {quoted(columns)}.")
            columns = []
        edge_columns = ColumnEncoders.fit(
            edges,
            columns if len(edges) else [],
            np.arange(len(edges)),
            notes,
            categorical=meaning.categorical,
            most=_MAX_EDGE_VOCABULARY,
        )
        scale = (
            float(arcs.weights.mean()) if arcs.weights is not None and arcs.weights.any() else 1.0
        )
        return cls(layout, meaning.directed, node_columns, structure, edge_columns, scale)

    def with_positions(self) -> "GraphEncoder":
        assert self.structure is not None
        return replace(self, structure=replace(self.structure, has_positions=True))

    def encode(
        self,
        network: Network,
        arcs: Arcs,
        architecture: Architecture,
        device: torch.device,
        notes: Notes,
    ) -> GraphInputs:
        adjacency = adjacency_of(arcs, network)
        if self.structure is not None:
            x: Block = self.structure.encode(adjacency, network).numpy()
        elif network.layout.id is None:
            raise InputError("The model was trained on node features. Give their table as --nodes.")
        else:
            x = self.node_columns.encode(network.nodes, notes)
        if architecture.row_normalize:
            total = abs(x).sum(1)
            x = sparse.diags_array(1 / np.where(total > 0, total, 1)) @ x

        weight = None if arcs.weights is None else arcs.weights / self.weight_scale
        attributes = self._edge_attributes(network, arcs, notes)
        if weight is not None and WEIGHTS not in (usable := edge_inputs(architecture)):
            attributes = [np.log1p(weight)[:, None], *attributes] if FEATURES in usable else []
            weight = None
        elif weight is not None and (architecture.model, architecture.aggr or "mean") == _SAGE_MEAN:
            total = np.bincount(arcs.destinations, weight) / np.bincount(arcs.destinations).clip(1)
            weight = weight / np.where(total > 0, total, 1)[arcs.destinations]  # a weighted mean
        node_of_row = None
        if architecture.model == "spectral":  # its basis must fit the same rows in any order
            order = network.keys.arg_sort().to_numpy()
            x, node_of_row = x[order], torch.from_numpy(np.argsort(order))
            sources, destinations = node_of_row[adjacency.edge_index()]
            adjacency = Adjacency(sources, destinations, adjacency.shape)
        return GraphInputs(
            as_torch(x, device),
            adjacency.to(device),
            None if weight is None else _floats(weight, device),
            _floats(np.hstack(attributes), device) if attributes else None,
            node_of_row,
        )

    def _edge_attributes(self, network: Network, arcs: Arcs, notes: Notes) -> list[Block]:
        """Each arc's mean over the rows that were merged into it."""
        if not self.edge_columns.encoders:
            return []
        edge, rows = arcs.edge_of_row, np.arange(len(arcs.edge_of_row))
        shape = int(edge.max(initial=-1)) + 1, len(rows)
        mean = sparse.csr_array((1 / np.bincount(edge)[edge], (edge, rows)), shape=shape)
        merged = mean @ self.edge_columns.encode(network.edges, notes)
        return [(merged.toarray() if sparse.issparse(merged) else merged)[arcs.edge_of_arc]]

    def to_data(self) -> dict[str, Any]:
        node = {
            "name": "node",
            "id_column": self.layout.id,
            "columns": self.node_columns.to_data(),
            "structure": self.structure and asdict(self.structure),
        }
        relation = {
            "source": "node",
            "name": "edge",
            "target": "node",
            "directed": self.directed,
            "source_column": self.layout.source,
            "target_column": self.layout.target,
            "weight_column": self.layout.weight,
            "weight_scale": self.weight_scale,
            "columns": self.edge_columns.to_data(),
        }
        return {"node_types": [node], "relations": [relation]}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "GraphEncoder":
        (node,), (relation,) = data["node_types"], data["relations"]
        roles = {role: relation[f"{role}_column"] for role in ("source", "target", "weight")}
        return cls(
            Layout(id=node["id_column"], **roles),
            relation["directed"],
            ColumnEncoders.from_data(node["columns"]),
            node["structure"] and Structure(**node["structure"]),
            ColumnEncoders.from_data(relation["columns"]),
            relation["weight_scale"],
        )


def adjacency_of(arcs: Arcs, network: Network) -> Adjacency:
    ends = torch.from_numpy(arcs.sources), torch.from_numpy(arcs.destinations)
    return Adjacency.checked(*ends, (network.num_nodes, network.num_nodes))


def as_torch(x: Block, device: torch.device) -> Features:
    return from_scipy(x.astype(np.float32), device) if sparse.issparse(x) else _floats(x, device)


def _floats(values: Any, device: torch.device) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=device)
