"""Learning a column of a node table."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy import sparse
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.labels import labelled_table, read_labels, warn_of_leaks
from vicinal.data.splits import Candidates, split_rows
from vicinal.data.targets import Targets
from vicinal.defaults import FOR_TYPES
from vicinal.errors import InputError
from vicinal.models.spec import build_backbone
from vicinal.spectral.fourier import FourierBasis
from vicinal.tasks.boosting import boost
from vicinal.tasks.ceiling import node_classes
from vicinal.tasks.inputs import (
    GraphEncoder,
    Scene,
    columns_to_data,
    read_for,
    settle_input_dropout,
    traits_of,
)
from vicinal.tasks.job import Job, as_one, in_parts
from vicinal.tasks.known_labels import KnownLabels, propagate_labels
from vicinal.tasks.node_training import SampledNodes, WholeGraph
from vicinal.tasks.problem import Fitted, Problem
from vicinal.tasks.supervision import Supervision
from vicinal.tasks.wiring import GraphInputs, floats
from vicinal.training import seeded

_RESTARTS = 0.1, 0.03, 0.3, 0.7  # the first serves if there is no validation


class NodeProblem(Problem):
    def __init__(self, job: Job) -> None:
        job.require_label()
        tables, notes, self._job = read_for(job), job.notes, job
        if job.asked == "spectral" and job.directed:
            raise InputError(
                "An eigenbasis needs an undirected graph. Give --no-directed, or use cheb."
            )
        listed = {name: each.table for name, each in tables.nodes.items() if each.id_column}
        if not listed:
            raise InputError(
                "Predicting nodes needs --nodes, a table with their ids and the label."
            )
        job.settle(FOR_TYPES if len(tables.nodes) + len(tables.edges) > 2 else {})
        self._type = node_type = labelled_table(listed, job.label)
        self._nodes = nodes = tables.nodes[node_type]
        labels = read_labels(
            nodes.table, job.label, [nodes.id_column], job.meaning.label_type, notes
        )
        (split,) = split_rows(
            Candidates.labelled(nodes.table, labels), job.splitting, job.training.seed, notes
        )
        self.supervision = Supervision.of(labels, split)

        self._rows = {name: np.arange(n) for name, n in tables.sizes.items()} | {
            node_type: split.train
        }
        self._scene = scene = Scene.fit(tables, self._rows, job).settled(job, len(split.train))
        warn_of_leaks(nodes.table, scene.columns[node_type].columns, labels, split.train, notes)
        self.manifest, self.tensors = {"node_type": node_type} | columns_to_data(scene), {}
        self.degrees = tables.degrees(node_type)
        self.traits = traits_of(scene, job)
        if job.asked == "auto" and not self.traits.is_huge:
            self.traits = self.traits._replace(homophily=self._homophily())
        self.baselines = (
            {"no_graph": "mlp", "trees": "trees"} if scene.columns[node_type].encoders else {}
        )
        if self.traits.is_huge:
            notes.say("Label propagation and the WL ceiling would hold every arc, so are left out.")
        else:
            self.baselines["label_propagation"] = "label-propagation"
        self.baselines["constant"] = "constant"

    @cached_property
    def _known(self) -> KnownLabels:
        supervision, rows = self.supervision, self.supervision.split.train
        encoded = supervision.targets.encoded(supervision.truth[rows])
        return KnownLabels.of(self._scene.tables, self._type, rows, encoded)

    def fit(self, job: Job) -> Fitted:
        scene, options = self._scene, job.architecture
        encoder = GraphEncoder.fit(scene, self._rows, job)
        if options.model == "trees":
            if not scene.columns[self._type].encoders:
                raise InputError("trees needs columns on the nodes to learn from.")
            fitted = boost(scene.features[self._type], self.supervision, job)
        elif options.model == "label-propagation":
            fitted = self._propagate(encoder.wire(scene.tables, options, job.device, job.notes))
        else:
            labels = self._known.channels(scene.tables) if options.label_inputs else None
            fitted = self._train(encoder.encode(scene, options, job.device, job.notes, labels), job)
        fitted.manifest |= encoder.to_data()
        if options.label_inputs or options.model == "label-propagation":
            known = self._known
            fitted.manifest["known"], fitted.tensors["known"] = known.to_data(), known.encoded
        return fitted

    def _train(self, inputs: GraphInputs, job: Job) -> Fitted:
        settle_input_dropout(job, inputs)
        options, basis, rows = job.architecture, None, inputs.rows_of(self._type)
        channels: dict[str, Any] = {
            "in_channels": inputs.x.shape[1],
            "out_channels": self.supervision.targets.width,
            "edge_channels": inputs.edge_channels,
        }
        if options.model == "spectral":
            if options.label_inputs:
                raise InputError("spectral cannot take --label-inputs.")
            arcs, weight, _ = inputs.arguments
            basis = FourierBasis(arcs, weight, k=options.frequencies, normalization="sym")
        objective = (SampledNodes if inputs.in_parts else WholeGraph)(
            inputs, rows.start, self.supervision, job
        )
        with seeded(job.training.seed):
            network = build_backbone(options, **channels, basis=basis)
            history = job.train(network, objective)
        with torch.no_grad():
            outputs = objective.outputs(network).cpu()
        saved = {"channels": channels}, network.state_dict()
        return Fitted(*saved, outputs, history, partial(objective.embed, network))

    def _propagate(self, inputs: GraphInputs) -> Fitted:
        supervision, rows = self.supervision, self.supervision.split.validation
        labels = floats(self._known.channels(self._scene.tables), inputs.merged.device)
        runs = []
        for restart in _RESTARTS if len(rows) else _RESTARTS[:1]:
            outputs = propagate_labels(labels, inputs, restart, supervision.targets)
            outputs = outputs[inputs.rows_of(self._type)].cpu()
            loss = supervision.validation_loss(outputs[rows], True) if len(rows) else 0
            runs.append((loss, restart, outputs))
        _, restart, outputs = min(runs, key=lambda run: run[0])
        return Fitted({"restart": restart}, {}, outputs)

    def _homophily(self) -> float:
        """How training labels correlate one step apart, or two if few are adjacent."""
        tables = self._scene.tables
        channels, (u, v) = self._known.channels(tables).astype(float), tables.ends()
        is_known, a = (
            channels[:, -1],
            sparse.csr_array((u != v, (u, v)), shape=(len(channels),) * 2),
        )
        a, y = (a + a.T).astype(float), channels[:, :-1]
        y = (y - y[is_known > 0].mean(0)) * is_known[:, None]
        heard, squares = a @ is_known, (y**2).sum(1)
        agreement, pairs = (y * (a @ y)).sum(), is_known @ heard
        if pairs < 200:
            agreement += ((a @ y) ** 2).sum() - (a @ squares).sum()
            pairs += heard @ (heard - 1)
        return float(agreement / max(pairs * squares[is_known > 0].mean(), 1e-9))

    def predictions(self, targets: Targets, outputs: Tensor) -> pl.DataFrame:
        ids, split = self._nodes.ids.alias("id"), self.supervision.split.column(len(self._nodes))
        return as_one(in_parts(lambda k: [ids[k], *targets.columns(outputs[k]), split[k]], outputs))

    def names(self, rows: Array) -> list[str]:
        return self._nodes.keys.gather(rows).to_list()

    def wl_classes(self, rounds: int | None, cycles: bool) -> Array | None:
        if self.traits.is_huge:
            return None
        return node_classes(self._scene, self._type, self._job, rounds, cycles)
