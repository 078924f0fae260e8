"""Learning a column of an edge table."""

from dataclasses import replace

import numpy as np
import polars as pl
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.dataset import EdgeSet
from vicinal.data.labels import labelled_table, read_labels, warn_of_leaks
from vicinal.data.pairs import PairSpace, key_columns, pair_degrees, pair_names, training_nodes
from vicinal.data.splits import Candidates, split_rows
from vicinal.data.targets import Targets
from vicinal.errors import InputError
from vicinal.features.columns import ColumnEncoders, dense
from vicinal.tasks.boosting import boost
from vicinal.tasks.edge_model import FOLDS, Known, Labeller, build_edge_network, pair_columns
from vicinal.tasks.edge_training import HiddenLabels, SampledLabels, labels_per_epoch
from vicinal.tasks.inputs import (
    GraphEncoder,
    Scene,
    columns_to_data,
    read_for,
    settle_input_dropout,
    traits_of,
)
from vicinal.tasks.job import Job, as_one, in_parts
from vicinal.tasks.problem import Fitted, Problem
from vicinal.tasks.relations import MAX_EDGE_VOCABULARY
from vicinal.tasks.supervision import Supervision
from vicinal.training import seeded

_SHRINKAGES = 5.0, 1.0, 2.5, 10.0, 25.0, 100.0  # the first serves if there is no validation


class EdgeProblem(Problem):
    def __init__(self, job: Job) -> None:
        job.require_label()
        tables, notes, seed = read_for(job), job.notes, job.training.seed
        relation = labelled_table({name: e.table for name, e in tables.edges.items()}, job.label)
        self._relation, self._edges = relation, (edges := tables.edges[relation])
        table, a, b = edges.table, edges.sources, edges.targets
        ends = [edges.roles.source, edges.roles.target]
        twins = PairSpace.of(tables, relation, job.directed).twins(a, b)
        labels = read_labels(table, job.label, ends, job.meaning.label_type, notes)
        (split,) = split_rows(
            Candidates.labelled(table, labels, twins=twins), job.splitting, seed, notes
        )
        self.supervision = supervision = Supervision.of(labels, split := split.apart(twins, notes))

        rows = np.concatenate(split)
        truth = np.where(np.isin(rows, split.train)[:, None], supervision.truth[rows], np.nan)
        distinct, twin_of_row = np.unique(twins[split.train], return_inverse=True)
        folds = np.random.default_rng(seed).permutation(len(distinct))[twin_of_row] % FOLDS
        known = Known(a[rows], b[rows], truth, np.pad(folds, (0, len(rows) - len(folds))))

        columns = ColumnEncoders.fit(
            table,
            table.without([*ends, *map(table.find, job.set_aside)]),
            split.train,
            notes,
            categorical=job.meaning.categorical,
            most=MAX_EDGE_VOCABULARY,
        )
        warn_of_leaks(table, columns.columns, labels, split.train, notes)
        self._x, self._known = dense(columns.encode(table, notes)), known.usable()
        seen = self._known.in_place_of(tables, relation)
        per_epoch = labels_per_epoch(len(split.train), True)
        self._scene = scene = Scene.fit(seen, training_nodes(seen), job).settled(job, per_epoch)
        self._shrinkage = _SHRINKAGES[0]
        _, plain = self._labeller(job.variant("", {"model": "biases"}))
        self._shrinkage = _best_shrinkage(plain, edges, supervision)

        self.manifest = columns_to_data(scene) | {
            "relation": list(relation),
            "pair_columns": columns.to_data(),
            "shrinkage": self._shrinkage,
            "known_ids": [tables.nodes[name].keys.to_list() for name in relation[::2]],
        }
        self.tensors = {f"known.{k}": torch.tensor(each) for k, each in known._asdict().items()}
        self.traits, self.degrees = traits_of(scene, job), pair_degrees(seen, relation, a, b)
        self._has_columns = any(
            c.encoders for c in (columns, *map(scene.columns.__getitem__, relation[::2]))
        )
        self.baselines = {
            name: name for name in ["biases", *["trees"] * self._has_columns, "constant"]
        }

    def _labeller(self, job: Job) -> tuple[GraphEncoder, Labeller]:
        encoder = GraphEncoder.fit(self._scene, training_nodes(self._scene.tables), job)
        model = encoder, self._relation, job.architecture, self.supervision.targets, self._shrinkage
        return encoder, Labeller.of(self._scene, self._known, model, job.device, job.notes)

    def fit(self, job: Job) -> Fitted:
        (encoder, labeller), edges = self._labeller(job), self._edges
        pairs = edges.sources, edges.targets, self._x
        if job.architecture.model == "trees":
            if not self._has_columns:
                raise InputError("trees needs columns on the edges or the nodes to learn from.")
            fitted = boost(pair_columns(self._scene, self._relation, *pairs), self.supervision, job)
        elif job.architecture.model == "biases":
            fitted = Fitted({}, {}, labeller.outputs_without_own_labels(None, *pairs))
        else:
            fitted = self._train(labeller, job)
        fitted.manifest |= encoder.to_data()
        return fitted

    def _train(self, labeller: Labeller, job: Job) -> Fitted:
        settle_input_dropout(job, labeller.inputs)
        edges, x, supervision = self._edges, self._x, self.supervision
        channels = {
            "in_channels": labeller.inputs.x.shape[1],
            "edge_channels": labeller.inputs.edge_channels,
            "out_channels": supervision.targets.width,
            "pair_channels": x.shape[1],
            "symmetric": not labeller.space.ordered,
        }
        with seeded(job.training.seed):
            network = build_edge_network(job.architecture, **channels)
            kind = SampledLabels if labeller.inputs.in_parts else HiddenLabels
            history = job.train(network, kind(labeller, edges, x, supervision, job))
        with torch.no_grad():
            outputs = labeller.outputs_without_own_labels(network, edges.sources, edges.targets, x)

        def embed(rows: Array) -> Tensor:
            h, pairs = (
                labeller.view().states(network),
                labeller.pairs(edges.sources[rows], edges.targets[rows]),
            )
            return h[pairs.edge_index()].sum(0)

        return Fitted({"channels": channels}, network.state_dict(), outputs, history, embed)

    def predictions(self, targets: Targets, outputs: Tensor) -> pl.DataFrame:
        (a, b), keys = (
            (self._edges.sources, self._edges.targets),
            (self._scene.tables, self._relation),
        )
        split = self.supervision.split.column(len(a))

        def columns(k: slice) -> list[pl.Series]:
            return [*key_columns(*keys, a[k], b[k]), *targets.columns(outputs[k]), split[k]]

        return as_one(in_parts(columns, outputs))

    def names(self, rows: Array) -> list[str]:
        a, b = self._edges.sources[rows], self._edges.targets[rows]
        return pair_names(self._scene.tables, self._relation, a, b)


def _best_shrinkage(labeller: Labeller, edges: EdgeSet, supervision: Supervision) -> float:
    rows = supervision.split.validation
    pairs = labeller.pairs(edges.sources[rows], edges.targets[rows])

    def loss(shrinkage: float) -> float:
        guess = replace(labeller, shrinkage=shrinkage).view().biases(pairs)
        return float(supervision.loss(supervision.targets.outputs_for(guess), rows))

    return min(_SHRINKAGES, key=loss)
