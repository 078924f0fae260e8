"""Turns whole graphs into one model's inputs, in the same way for training and prediction."""

from collections.abc import Collection as Names
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch

from vicinal.arrays import Array
from vicinal.data.collection import Collection, no_attributes
from vicinal.data.examples import Examples
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.features.columns import ColumnEncoders
from vicinal.features.cycles import Cycles, cycles_of
from vicinal.features.encoded import EncodedGraphs
from vicinal.features.encoders import Category
from vicinal.features.matrices import as_floats, dense
from vicinal.features.packed_graphs import PackedGraphs
from vicinal.features.relations import MAX_EDGE_VOCABULARY, ArcValues, mean_weight
from vicinal.notes import Notes
from vicinal.registry.specs import FEATURES
from vicinal.settings import Settings
from vicinal.store.checking import checked
from vicinal.store.records import CollectionEncoderRecord, State

_MAX_NODE_VOCABULARY = 190  # Node features are dense here.
_NO_COLUMNS = ColumnEncoders([])


@dataclass(frozen=True)
class CollectionEncoder:
    nodes: ColumnEncoders
    edges: ColumnEncoders
    descriptors: ColumnEncoders
    features: ColumnEncoders
    is_of_molecules: bool
    uses_degrees: bool  # Degrees stand in for the nodes' columns if they have none.
    weight_scale: float | None
    cycles: Cycles | None

    @classmethod
    def fit(
        cls, data: EncodedGraphs, train: Examples, settings: Settings, notes: Notes
    ) -> "CollectionEncoder":
        graphs = data.graphs
        training = data.training
        assert training is not None
        graph_rows = train.seeds[0]
        is_training_node = np.isin(graphs.graph_of_node(), graph_rows)
        node_rows = np.flatnonzero(is_training_node)
        is_training_arc = is_training_node[graphs.sources]

        def fit_once(
            role: str,
            table: Table,
            rows: Array,
            codes: Names[str] = (),
            names: list[str] | None = None,
            vocabulary: int = _MAX_NODE_VOCABULARY,
        ) -> ColumnEncoders:
            if names is None:
                names = table.without(table.find_all(training.reserved_columns))
            categorical = [*training.categorical_columns, *codes]
            return data.derive(
                ("columns", role),
                lambda: ColumnEncoders.fit(
                    table,
                    names,
                    rows,
                    notes,
                    categorical=categorical,
                    vocabulary=vocabulary,
                    text=training.text,
                ),
            )

        nodes = fit_once("nodes", graphs.nodes, node_rows, graphs.categorical)
        uses_degrees = not nodes
        if uses_degrees:
            notes.say("The nodes have no features, so their degrees are used.")
            nodes = fit_once("degrees", _degrees(graphs), node_rows, ["degree"])
        edges = descriptors = features = _NO_COLUMNS
        if FEATURES in settings.edge_inputs:
            rows = np.unique(graphs.row_of_arc[is_training_arc])
            edges = fit_once(
                "edges", graphs.edges, rows, graphs.categorical, vocabulary=MAX_EDGE_VOCABULARY
            )
        if settings.spec.takes_graph_features:
            if settings.descriptors:
                descriptors = fit_once("descriptors", _descriptors(graphs), graph_rows)
            names = list(data.graph_features)
            features = fit_once("features", graphs.table, graph_rows, names=names)
        weights = graphs.weights
        return cls(
            nodes,
            edges,
            descriptors,
            features,
            is_of_molecules=graphs.molecules is not None,
            uses_degrees=uses_degrees,
            weight_scale=None if weights is None else mean_weight(weights[is_training_arc]),
            cycles=Cycles.fit(data) if settings.cycles else None,
        )

    @property
    def columns_by_table(self) -> dict[str, ColumnEncoders]:
        nodes = _NO_COLUMNS if self.uses_degrees else self.nodes
        return {"graphs": self.features, "nodes": nodes, "edges": self.edges}

    def encode(
        self, data: EncodedGraphs, settings: Settings, device: torch.device, notes: Notes
    ) -> PackedGraphs:
        graphs = data.graphs
        if self.is_of_molecules != (graphs.molecules is not None):
            kind = "molecules" if self.is_of_molecules else "graphs that are not molecules"
            raise InputError(f"The model was trained on {kind}, and {graphs.table.name} has none.")

        def encode_once(columns: ColumnEncoders, table: Table, notes: Notes = notes) -> Array:
            return data.derive(columns, lambda: dense(columns.encode(table, notes)))

        x = encode_once(self.nodes, self._node_table(data))
        if self.cycles:
            x = np.hstack([x, self.cycles.encode(cycles_of(data))])
        weight = None
        if self.weight_scale is not None:
            if graphs.weights is None:
                raise InputError("The model was trained with edge weights. Give --weight.")
            weight = graphs.weights / self.weight_scale
        attr = encode_once(self.edges, graphs.edges)[graphs.row_of_arc] if self.edges else None
        extras = [encode_once(self.features, graphs.table)]
        if self.descriptors:  # Their only blanks are in the rows that could not be read.
            extras.append(encode_once(self.descriptors, _descriptors(graphs), Notes(quiet=True)))
        return PackedGraphs(
            graphs.sizes,
            graphs.sources,
            graphs.destinations,
            as_floats(x, device),
            *ArcValues(weight, attr).for_layers(settings, graphs.destinations).tensors(device),
            extras=as_floats(np.hstack(extras), device),
        )

    def with_labels(self, packed: PackedGraphs, data: EncodedGraphs) -> PackedGraphs:
        """Add the discrete labels that WL refinement starts from."""
        graphs = data.graphs
        return replace(
            packed,
            node_labels=_labels(self.nodes, self._node_table(data), np.arange(len(packed.x))),
            edge_labels=_labels(self.edges, graphs.edges, graphs.row_of_arc),
        )

    def _node_table(self, data: EncodedGraphs) -> Table:
        if self.uses_degrees:
            return data.derive("degrees", lambda: _degrees(data.graphs))
        return data.graphs.nodes

    def state(self) -> CollectionEncoderRecord:
        return {
            "nodes": self.nodes.state(),
            "edges": self.edges.state(),
            "descriptors": self.descriptors.state(),
            "features": self.features.state(),
            "of_molecules": self.is_of_molecules,
            "by_degree": self.uses_degrees,
            "weight_scale": self.weight_scale,
            "cycles": self.cycles.state() if self.cycles else None,
        }

    @classmethod
    def load(cls, state: State) -> "CollectionEncoder":
        record = checked(CollectionEncoderRecord, state)
        return cls(
            nodes=ColumnEncoders.load(record["nodes"]),
            edges=ColumnEncoders.load(record["edges"]),
            descriptors=ColumnEncoders.load(record["descriptors"]),
            features=ColumnEncoders.load(record["features"]),
            is_of_molecules=record["of_molecules"],
            uses_degrees=record["by_degree"],
            weight_scale=record["weight_scale"],
            cycles=Cycles.load(record["cycles"]) if record["cycles"] else None,
        )


def _degrees(graphs: Collection) -> Table:
    degree = np.bincount(graphs.destinations, minlength=graphs.sizes.sum())
    return Table(pl.DataFrame({"degree": degree, "log_degree": np.log1p(degree)}), "Nodes")


def _descriptors(graphs: Collection) -> Table:
    return no_attributes("") if graphs.molecules is None else graphs.molecules.descriptors


def _labels(columns: ColumnEncoders, table: Table, rows: Array) -> Array:
    """Use the categories as the digits of one number, which wraps around if there are very many."""
    labels = np.zeros(len(rows), np.int64)
    for encoder in columns.encoders:
        if isinstance(encoder, Category) and len(rows):
            base = (len(encoder.values) + 1) | 1
            labels = labels * base + encoder.codes(table).fill_null(-1).to_numpy()[rows] + 1
    return labels
