"""Predicting a column of a node table."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from vicinal.defaults import FOR_TYPES
from vicinal.errors import InputError
from vicinal.modelfile import SavedModel
from vicinal.models.spec import build_backbone
from vicinal.notes import Notes
from vicinal.options import Architecture
from vicinal.spectral.fourier import FourierBasis, blank_basis
from vicinal.tasks.inputs import GraphEncoder, node_embeddings, read_for, settle_input_dropout
from vicinal.tasks.job import Job, Outcome, Query
from vicinal.tasks.labels import labelled_table, read_labels, warn_of_leaks
from vicinal.tasks.splits import Candidates, split_rows
from vicinal.tasks.supervision import Supervision
from vicinal.tasks.targets import Targets
from vicinal.tasks.wiring import GraphInputs
from vicinal.training import History, seeded

_BASELINE_SHARE = 0.2  # of the time budget


class NodeModel:
    def __init__(self, saved: SavedModel) -> None:
        manifest, vectors = saved.manifest, saved.tensors.get("convs.0.basis.eigenvectors")
        self.architecture = Architecture(**manifest["architecture"])
        self.encoder, self.node_type = GraphEncoder.from_data(manifest), manifest["node_type"]
        self.targets = Targets.from_data(manifest["targets"])
        basis = None if vectors is None else blank_basis(*vectors.shape)
        self.network = build_backbone(self.architecture, **manifest["channels"], basis=basis).eval()
        self.network.load_state_dict(saved.tensors)

    def predict(self, query: Query) -> Iterator[pl.DataFrame]:
        tables = self.encoder.read(query)
        inputs = self.encoder.encode(tables, self.architecture, query.device, query.notes)
        outputs = inputs.through(self.network.to(query.device))[inputs.rows_of(self.node_type)]
        ids = tables.nodes[self.node_type].ids
        yield pl.DataFrame([ids.alias("id"), *self.targets.columns(outputs)])

    def embed(self, query: Query) -> Iterator[pl.DataFrame]:
        tables = self.encoder.read(query)
        inputs = self.encoder.encode(tables, self.architecture, query.device, query.notes)
        yield node_embeddings(tables, inputs.through(self.network.to(query.device).embed))


class _Trained(NamedTuple):
    network: nn.Module
    channels: dict[str, Any]
    outputs: Tensor
    history: History


class _WholeGraph(NamedTuple):
    """The objective, on all nodes at once."""

    inputs: GraphInputs
    node_type: str
    supervision: Supervision

    def fit(self, job: Job, architecture: Architecture, share: float) -> _Trained:
        inputs, basis = self.inputs, None
        channels: dict[str, Any] = {
            "in_channels": inputs.x.shape[1],
            "out_channels": self.supervision.targets.width,
            "edge_channels": inputs.edge_channels,
        }
        if architecture.model == "spectral":
            arcs, weight, _ = inputs.arguments
            basis = FourierBasis(arcs, weight, k=architecture.frequencies, normalization="sym")
        with seeded(job.training.seed):
            network = build_backbone(architecture, **channels, basis=basis)
            history = job.train(network, self, architecture.model, share)
        with torch.no_grad():
            outputs = inputs.through(network)[inputs.rows_of(self.node_type)]
        return _Trained(network, channels, outputs.cpu(), history)

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        yield self._loss(network, self.supervision.split.train)

    def validation_loss(self, network: nn.Module) -> float | None:
        rows = self.supervision.split.validation
        return float(self._loss(network, rows)) if len(rows) else None

    def _loss(self, network: nn.Module, rows: np.ndarray) -> Tensor:
        outputs = self.inputs.through(network)
        nodes = torch.from_numpy(rows + self.inputs.starts[self.node_type]).to(outputs.device)
        return self.supervision.loss(outputs.index_select(0, nodes), rows)


def fit_node(job: Job) -> Outcome:
    job.require_label()
    tables, notes = read_for(job), job.notes
    if job.architecture.model == "spectral" and job.directed:
        raise InputError(
            "An eigenbasis needs an undirected graph. Give --no-directed, or use cheb."
        )
    listed = {name: each.table for name, each in tables.nodes.items() if each.id_column}
    if not listed:
        raise InputError("Predicting nodes needs --nodes, a table with their ids and the label.")
    job.settle(FOR_TYPES if len(tables.nodes) + len(tables.edges) > 2 else {})
    node_type = labelled_table(listed, job.label)
    nodes = tables.nodes[node_type]
    labels = read_labels(nodes.table, job.label, [nodes.id_column], job.meaning.label_type, notes)
    candidates = Candidates.labelled(nodes.table, labels)
    (split,) = split_rows(candidates, job.splitting, job.training.seed, notes)
    supervision = Supervision.of(labels, split)

    rows = {name: np.arange(size) for name, size in tables.sizes.items()} | {node_type: split.train}
    encoder = GraphEncoder.fit(tables, rows, job)
    (own,) = (each.columns.columns for each in encoder.nodes if each.name == node_type)
    warn_of_leaks(nodes.table, own, labels, split.train, notes)
    inputs = plain = encoder.encode(tables, job.architecture, job.device, notes)
    settle_input_dropout(job, inputs)
    has_features = {each.name: bool(each.columns.encoders) for each in encoder.nodes}
    has_baseline = has_features[node_type] and job.training.baselines
    share = 1 - _BASELINE_SHARE * has_baseline
    if all(has_features.values()):
        best = _WholeGraph(inputs, node_type, supervision).fit(job, job.architecture, share)
    else:
        notes.say("Where nodes have no features, structural ones are used.")
        runs: list[tuple[float, bool, GraphEncoder, _Trained]] = []
        for positions, part in (False, 0.5), (True, 1.0):
            if runs and job.checkpoint.should_stop():
                break
            tried = encoder.with_structure(plain, rows, positions)
            inputs = tried.encode(tables, job.architecture, job.device, Notes(quiet=True))
            run = _WholeGraph(inputs, node_type, supervision).fit(
                job, job.architecture, part * share
            )
            runs.append((min(run.history.validation, default=math.inf), positions, tried, run))
        _, positions, encoder, best = min(runs, key=lambda run: run[:2])
        kept = "degrees and positions" if positions else "degrees alone"
        notes.say(f"Of the structural features, {kept} did best on validation.")

    baselines = {}
    if has_baseline and not job.checkpoint.should_stop():
        alone = _WholeGraph(replace(plain, is_typed=False), node_type, supervision)
        run = alone.fit(job, replace(job.architecture, model="mlp"), 1)
        baselines = {"no_graph": run.outputs} if run.history.is_finished else {}

    targets = supervision.targets
    manifest = {"node_type": node_type, "channels": best.channels, "targets": targets.to_data()}
    return job.outcome(
        manifest | encoder.to_data(),
        best.network.state_dict(),
        [nodes.ids.alias("id"), *targets.columns(best.outputs), split.column(len(nodes))],
        supervision.summary(best.outputs, baselines),
        best.history,
    )
