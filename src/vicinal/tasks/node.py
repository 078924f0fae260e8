"""Predicting a column of the node table."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.modelfile import SavedModel
from vicinal.models.spec import MODEL_DEFAULTS, build_network
from vicinal.notes import Notes, count
from vicinal.options import Architecture, Layout, Meaning, Training, take
from vicinal.spectral.fourier import FourierBasis, blank_basis
from vicinal.tables.arcs import merged_arcs
from vicinal.tables.network import read_network
from vicinal.tables.reading import Source
from vicinal.tasks.inputs import GraphEncoder, GraphInputs
from vicinal.tasks.labels import read_label
from vicinal.tasks.metrics import Array, Scores
from vicinal.tasks.outcome import Outcome
from vicinal.tasks.splits import Split, split_rows
from vicinal.tasks.targets import Targets
from vicinal.training import History, choose_device, seeded, train

_BASELINE_SHARE = 0.2  # of the time budget


@dataclass(frozen=True)
class NodeModel:
    architecture: Architecture
    encoder: GraphEncoder
    targets: Targets
    network: nn.Module

    @classmethod
    def restore(cls, saved: SavedModel) -> "NodeModel":
        manifest = saved.manifest
        architecture = Architecture(**manifest["architecture"])
        vectors = saved.tensors.get("convs.0.basis.eigenvectors")
        basis = None if vectors is None else blank_basis(*vectors.shape)
        with seeded(0):  # loading draws nothing from the caller's generator
            network = build_network(architecture, **manifest["channels"], basis=basis)
        network.load_state_dict(saved.tensors)
        targets = Targets.from_data(manifest["targets"])
        return cls(architecture, GraphEncoder.from_data(manifest), targets, network.eval())

    def predict(
        self,
        nodes: Source | None,
        edges: Source,
        layout: Layout,
        device: torch.device,
        notes: Notes,
    ) -> pl.DataFrame:
        tables = read_network(nodes, edges, layout, notes, known=self.encoder.layout)
        arcs = merged_arcs(tables, self.encoder.directed, notes)
        inputs = self.encoder.encode(tables, arcs, self.architecture, device, notes)
        with torch.no_grad():
            outputs = inputs.through(self.network.to(device))
        return pl.DataFrame([tables.ids.alias("id"), *self.targets.columns(outputs)])


class _Trained(NamedTuple):
    network: nn.Module
    channels: dict[str, Any]
    outputs: Tensor
    history: History


class _Labelled:
    """The labels of one split, as an objective on the whole graph at once."""

    def __init__(self, targets: Targets, truth: Array, split: Split, device: torch.device) -> None:
        self.targets, self.truth, self.split, self.device = targets, truth, split, device
        self._train, self._validation = (
            (torch.from_numpy(rows).to(device), targets.standardised(truth[rows]).to(device))
            for rows in (split.train, split.validation)
        )

    def fit(self, inputs: GraphInputs, architecture: Architecture, training: Training) -> _Trained:
        self._inputs = inputs
        channels: dict[str, Any] = {
            "in_channels": inputs.x.shape[1],
            "out_channels": self.targets.width,
            "edge_channels": None if inputs.edge_attr is None else inputs.edge_attr.shape[1],
        }
        basis = None
        if architecture.model == "spectral":
            k = architecture.frequencies
            basis = FourierBasis(inputs.adjacency, inputs.edge_weight, k=k, normalization="sym")
        with seeded(training.seed):
            network = build_network(architecture, **channels, basis=basis).to(self.device)
            history = train(network, self, training, architecture.model)
        with torch.no_grad():
            return _Trained(network, channels, inputs.through(network).cpu(), history)

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        yield self._loss(network, *self._train)

    def validation_loss(self, network: nn.Module) -> float | None:
        return float(self._loss(network, *self._validation)) if len(self.split.validation) else None

    def _loss(self, network: nn.Module, rows: Tensor, labels: Tensor) -> Tensor:
        return self.targets.loss(self._inputs.through(network).index_select(0, rows), labels)

    def scores(self, outputs: Tensor) -> dict[str, Scores]:
        parts = {"validation": self.split.validation, "test": self.split.test}
        return {name: self.targets.scores(outputs[r], self.truth[r]) for name, r in parts.items()}


def fit_node(
    nodes: Source | None, edges: Source, label: list[str], options: Mapping[str, Any], notes: Notes
) -> Outcome:
    started = time.monotonic()
    meaning, training = take(Meaning, options), take(Training, options)
    architecture = take(Architecture, options, **MODEL_DEFAULTS.get(options.get("model") or "", {}))
    device = choose_device(training.device)
    if nodes is None:
        raise InputError("Predicting nodes needs --nodes, a table with their ids and the label.")

    if architecture.model == "spectral" and meaning.directed:
        raise InputError("An eigenbasis needs an undirected graph. Drop --directed, or use cheb.")

    tables = read_network(nodes, edges, take(Layout, options), notes, reserved=meaning.ignore)
    arcs = merged_arcs(tables, meaning.directed, notes)
    edge_count = count(
        int(arcs.edge_of_row.max(initial=-1)) + 1, "directed edge" if meaning.directed else "edge"
    )
    notes.say(f"The graph has {count(tables.num_nodes, 'node')} and {edge_count}.")
    label = list(dict.fromkeys(tables.nodes.require(name, "--label") for name in label))
    if tables.layout.id in label:
        raise InputError(f"{tables.layout.id!r} holds the ids, so it cannot be the --label.")
    labels = [read_label(tables.nodes, name, meaning.label_type, notes) for name in label]
    given = meaning.split_column and tables.nodes.require(meaning.split_column, "--split-column")
    split = split_rows(tables.nodes, labels, given or None, training.seed, notes)
    targets = Targets.fit(labels, split.train)
    truth = np.column_stack([each.values for each in labels])
    labelled = _Labelled(targets, truth, split, device)

    taken = [*label, given or ""]
    encoder = GraphEncoder.fit(tables, arcs, split.train, taken, meaning, architecture, notes)
    candidates = [encoder, encoder.with_positions()] if encoder.structure else [encoder]
    has_baseline = encoder.structure is None

    def share_of_time(share: float) -> Training:
        if training.time_budget is None:
            return training
        left = max(training.time_budget - (time.monotonic() - started), 0)
        return replace(training, time_budget=share * left)

    runs = []
    for tried, encoder in enumerate(candidates):
        inputs = encoder.encode(tables, arcs, architecture, device, notes)
        if architecture.input_dropout is None:
            rate = 0.0 if isinstance(inputs.x, Tensor) else architecture.dropout
            architecture = replace(architecture, input_dropout=rate)
        share = 1 - _BASELINE_SHARE if has_baseline else 1 / (len(candidates) - tried)
        runs.append((encoder, labelled.fit(inputs, architecture, share_of_time(share))))
    encoder, best = min(runs, key=lambda run: min(run[1].history.validation, default=math.inf))
    if encoder.structure:
        kept = "degrees and positions" if encoder.structure.has_positions else "degrees alone"
        notes.say(f"Of the structural features, {kept} did best on validation.")
    _describe(best.history, architecture.model, training, notes)
    if architecture.model == "fixed-point" and architecture.unroll:
        notes.say(f"The state is that after {architecture.unroll} steps, converged or not.")

    constant = targets.constant_outputs(truth[split.train]).expand(tables.num_nodes, -1)
    baselines = {"constant": labelled.scores(constant)}
    if has_baseline:
        no_graph = labelled.fit(inputs, replace(architecture, model="mlp"), share_of_time(1))
        baselines = {"no_graph": labelled.scores(no_graph.outputs)} | baselines

    manifest = {
        "task": "node",
        "architecture": asdict(architecture),
        "training": asdict(training),
        "channels": best.channels,
        "targets": targets.to_data(),
        **encoder.to_data(),
    }
    columns = tables.ids.alias("id"), *targets.columns(best.outputs), split.column(tables.num_nodes)
    metrics = {
        "task": "node",
        "model": architecture.model,
        **labelled.scores(best.outputs),
        "baselines": baselines,
        "rows": {name: len(rows) for name, rows in split._asdict().items()},
        "epochs": len(best.history.training),
        "best_epoch": best.history.best_epoch,
        "settings": asdict(architecture) | asdict(training),
    }
    saved = SavedModel(manifest, best.network.state_dict())
    return Outcome(saved, pl.DataFrame(list(columns)), metrics, best.history)


def _describe(history: History, name: str, training: Training, notes: Notes) -> None:
    epochs = count(len(history.training), "epoch")
    notes.say(f"Trained {name} for {epochs}, and kept epoch {history.best_epoch}.")
    if history.out_of_time:
        notes.warn("The time budget ran out, so another run may stop at another epoch.")
    elif history.validation and history.best_epoch == training.epochs > 1:
        notes.say("Validation was still improving. More --epochs may help.")
