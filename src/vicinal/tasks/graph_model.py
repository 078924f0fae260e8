"""Predicting whole graphs with a trained model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.modelfile import SavedModel
from vicinal.models.graphs import Batch, GraphNetwork, PatchySanOnFields
from vicinal.models.spec import build_backbone
from vicinal.notes import Notes, count
from vicinal.options import Architecture
from vicinal.tables.collection import Collection
from vicinal.tables.graph_sets import read_collections
from vicinal.tables.nodes import ids_of
from vicinal.tasks.batches import CollectionEncoder, PackedGraphs
from vicinal.tasks.job import Query, embedding_columns
from vicinal.tasks.kernel_machine import KernelMachine
from vicinal.tasks.metrics import Array
from vicinal.tasks.targets import Targets

_MOLECULES_AT_ONCE = 2000
_NODES_AT_ONCE = 1 << 14


def build_graph_network(
    options: Architecture,
    in_channels: int,
    edge_channels: int | None,
    extra_channels: int,
    out_channels: int,
    mean_size: float,
) -> GraphNetwork | PatchySanOnFields:
    if options.model == "patchy-san":
        return PatchySanOnFields(
            in_channels,
            out_channels,
            width=max(round(mean_size), 1),
            size=options.field_size,
            labelling=options.labelling,
            edge_dim=edge_channels,
            hidden_channels=options.hidden,
            dropout=options.dropout,
        )
    hidden = options.hidden
    backbone = build_backbone(
        replace(options, output_linear=True), in_channels, hidden, edge_channels
    )
    widths = hidden, extra_channels, out_channels
    return GraphNetwork(
        backbone, *widths, pool=options.pool, mean_size=mean_size, dropout=options.dropout
    )


def ready_for(network: Any, graphs: PackedGraphs, options: Architecture) -> PackedGraphs:
    is_patchy = isinstance(network, PatchySanOnFields)
    return graphs.with_fields(network.width, options) if is_patchy else graphs


def in_batches(graphs: PackedGraphs, rows: Array) -> Iterator[Batch]:
    """Each of a bounded number of nodes."""
    cuts = np.flatnonzero(np.diff((graphs.sizes[rows] + 1).cumsum() // _NODES_AT_ONCE)) + 1
    return map(graphs.batch, np.split(rows, cuts))


def apply_to_all(function: Callable[[Batch], Tensor], graphs: PackedGraphs) -> Tensor:
    with torch.no_grad():
        return torch.cat(
            [function(b).cpu() for b in in_batches(graphs, np.arange(len(graphs.sizes)))]
        )


def graph_columns(graphs: Collection, values: list[pl.Series], *more: pl.Series) -> list[pl.Series]:
    """A row that could not be read has its reason in place of `values`."""
    unread, table = pl.Series(~graphs.is_readable()), graphs.table
    row = pl.Series("row", np.arange(len(graphs)) + table.rows_before)
    columns = [row, *(each.set(unread, None) for each in values), *more]
    if graphs.molecules is not None:
        return [*columns, graphs.molecules.problems, graphs.molecules.smiles.alias("smiles")]
    return [*columns, ids_of(table, graphs.key).alias("graph")] if graphs.key else columns


class GraphModel:
    def __init__(self, saved: SavedModel) -> None:
        manifest = saved.manifest
        self.architecture = Architecture(**manifest["architecture"])
        self.encoder = CollectionEncoder.from_data(manifest["encoder"])
        self.targets, self.reading = Targets.from_data(manifest["targets"]), manifest["reading"]
        self.network: Any
        if self.architecture.model == "wl":
            self.network = KernelMachine(**saved.tensors)
        else:
            self.network = build_graph_network(self.architecture, **manifest["channels"]).eval()
            self.network.load_state_dict(saved.tensors)

    def predict(self, query: Query) -> Iterator[pl.DataFrame]:
        for graphs, packed in self._read(query):
            if isinstance(self.network, KernelMachine):
                outputs = self.network.outputs(packed)
            else:
                outputs = apply_to_all(self.network.to(query.device), packed)
            yield pl.DataFrame(graph_columns(graphs, self.targets.columns(outputs)))

    def embed(self, query: Query) -> Iterator[pl.DataFrame]:
        if isinstance(self.network, KernelMachine):
            raise InputError("A wl model has no embeddings. Fit a network, such as gin.")
        for graphs, packed in self._read(query):
            h = apply_to_all(self.network.to(query.device).embed, packed)
            yield pl.DataFrame(graph_columns(graphs, embedding_columns(h)))

    def _read(self, query: Query) -> Iterator[tuple[Collection, PackedGraphs]]:
        nodes, edges, source, _ = query.sources
        notes, unread = query.notes, 0
        for graphs in read_collections(
            source,
            nodes,
            edges,
            query.layout,
            notes,
            **self.reading,
            rows=_MOLECULES_AT_ONCE,
        ):
            packed = self.encoder.encode(graphs, self.architecture, query.device, notes)
            yield graphs, ready_for(self.network, packed, self.architecture)
            notes, unread = Notes(quiet=True), unread + int((~graphs.is_readable()).sum())
        if unread:
            query.notes.warn(f"{count(unread, 'row')} could not be read; 'problem' says why.")
