"""Predicting whole graphs with a trained model."""

import gc
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.collection import Collection
from vicinal.data.nodes import ids_of
from vicinal.data.targets import Targets
from vicinal.io.collections.reading import read_collections
from vicinal.modelfile import SavedModel
from vicinal.models.graphs import Batch, GraphNetwork, PatchySanOnFields
from vicinal.models.spec import build_backbone
from vicinal.notes import Notes, count
from vicinal.ops import segment_reduce
from vicinal.options import Architecture
from vicinal.tasks.batches import CollectionEncoder, PackedGraphs
from vicinal.tasks.blend import Blend, require_network
from vicinal.tasks.job import Query, embedding_columns
from vicinal.tasks.kernel_machine import KernelMachine
from vicinal.tasks.trees import Trees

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


def in_batches(graphs: PackedGraphs, rows: Array) -> list[Array]:
    """Each of a bounded number of nodes."""
    cuts = np.flatnonzero(np.diff((graphs.sizes[rows] + 1).cumsum() // _NODES_AT_ONCE)) + 1
    return np.split(rows, cuts)


@torch.no_grad()
def apply_to_all(function: Callable[[Batch], Tensor], graphs: PackedGraphs) -> Tensor:
    parts = in_batches(graphs, np.arange(len(graphs.sizes)))
    return torch.cat(
        list(scratch.map_parts(lambda rows: function(graphs.batch(rows)).cpu(), parts))
    )


def graph_columns(graphs: Collection, values: list[pl.Series], *more: pl.Series) -> list[pl.Series]:
    """A row that could not be read has its reason in place of `values`."""
    unread, table = pl.Series(~graphs.is_readable()), graphs.table
    row = pl.Series("row", np.arange(len(graphs)) + table.rows_before)
    columns = [row, *(each.set(unread, None) for each in values), *more]
    if graphs.molecules is not None:
        return [*columns, graphs.molecules.problems, graphs.molecules.smiles.alias("smiles")]
    return [*columns, ids_of(table, graphs.key).alias("graph")] if graphs.key else columns


def forest_inputs(
    graphs: Collection, packed: PackedGraphs, fingerprints: Array | None = None
) -> Array:
    """What a graph holds, however it is joined: a fingerprint, or its nodes' sum."""
    if graphs.molecules is None:
        owner = torch.from_numpy(graphs.graph_of_node())
        counts = segment_reduce(packed.x.cpu(), owner, num_segments=len(graphs)).numpy()
    elif fingerprints is not None:
        counts = fingerprints
    else:
        from vicinal.io.collections.molecules import fingerprint, from_smiles

        counts = np.array([fingerprint(from_smiles(each)) for each in graphs.molecules.smiles])
    return np.hstack([counts.reshape(len(graphs), -1), packed.extras.cpu().numpy()])


class GraphMember:
    def __init__(self, saved: SavedModel) -> None:
        manifest = saved.manifest
        self.architecture = Architecture(**manifest["architecture"])
        self.encoder = CollectionEncoder.from_data(manifest["encoder"])
        self._machine: Any
        if kind := {"wl": KernelMachine, "forest": Trees}.get(self.architecture.model):
            self._machine = kind(**saved.tensors)
        else:
            self._machine = build_graph_network(self.architecture, **manifest["channels"]).eval()
            self._machine.load_state_dict(saved.tensors)

    def outputs(self, graphs: Collection, targets: Targets, query: Query) -> Tensor:
        packed = self._encode(graphs, query)
        if isinstance(self._machine, Trees):
            return self._machine.outputs(forest_inputs(graphs, packed), targets)
        if isinstance(self._machine, KernelMachine):
            return self._machine.outputs(packed)
        return apply_to_all(self._machine.to(query.device), packed)

    def embed(self, graphs: Collection, query: Query) -> Tensor:
        require_network(self.architecture)
        return apply_to_all(self._machine.to(query.device).embed, self._encode(graphs, query))

    def _encode(self, graphs: Collection, query: Query) -> PackedGraphs:
        packed = self.encoder.encode(graphs, self.architecture, query.device, query.notes)
        return ready_for(self._machine, packed, self.architecture)


class GraphModel:
    def __init__(self, saved: SavedModel) -> None:
        self.blend, self._reading = Blend(saved, GraphMember), saved.manifest["reading"]

    def outputs(self, graphs: Collection, query: Query) -> Tensor:
        return self.blend.outputs(lambda member: member.outputs(graphs, self.blend.targets, query))

    def predict(self, query: Query) -> Iterator[pl.DataFrame]:
        for graphs, part in self.read(query):
            columns = self.blend.targets.columns(self.outputs(graphs, part))
            yield pl.DataFrame(graph_columns(graphs, columns))

    def embed(self, query: Query) -> Iterator[pl.DataFrame]:
        for graphs, part in self.read(query):
            h = self.blend.lead.embed(graphs, part)
            yield pl.DataFrame(graph_columns(graphs, embedding_columns(h)))

    def read(self, query: Query) -> Iterator[tuple[Collection, Query]]:
        """In parts, of which only the first makes notes."""
        nodes, edges, source, _ = query.sources
        notes, unread = query.notes, 0
        for graphs in read_collections(
            source,
            nodes,
            edges,
            query.roles,
            notes,
            **self._reading,
            rows=_MOLECULES_AT_ONCE,
        ):
            yield graphs, query._replace(notes=notes)
            gc.collect(1)  # a graph and its caches refer to each other, so they would pile up
            notes, unread = Notes(quiet=True), unread + int((~graphs.is_readable()).sum())
        if unread:
            query.notes.warn(f"{count(unread, 'row')} could not be read; 'problem' says why.")
