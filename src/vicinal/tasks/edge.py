"""Learning a column of an edge table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal.tables.features import ColumnEncoders, dense
from vicinal.tables.network import EdgeSet
from vicinal.tasks.edge_model import FOLDS, Known, Labeller, build_edge_network
from vicinal.tasks.inputs import GraphEncoder, read_for, settle_input_dropout
from vicinal.tasks.job import Job, Outcome
from vicinal.tasks.labels import labelled_table, read_labels, warn_of_leaks
from vicinal.tasks.metrics import Array
from vicinal.tasks.pairs import PairSpace, key_columns, training_nodes
from vicinal.tasks.relations import MAX_EDGE_VOCABULARY
from vicinal.tasks.splits import Candidates, split_rows
from vicinal.tasks.supervision import Supervision
from vicinal.training import numpy_random, seeded

_SHRINKAGES = 5.0, 1.0, 2.5, 10.0, 25.0, 100.0  # the first serves if there is no validation
_MAX_HIDDEN = 1 << 16


@dataclass
class _HiddenLabels:
    """Each step hides some of the training labels, and learns them from the rest."""

    labeller: Labeller
    edges: EdgeSet
    x: Array
    supervision: Supervision

    def __post_init__(self) -> None:
        twins = self.labeller.space.twins(*self.labeller.known[:2])
        self._twin_of_row = np.unique(twins, return_inverse=True)[1]
        self._everything = self.labeller.view()

    def training_losses(self, network: Any) -> Iterator[Tensor]:
        twins = int(self._twin_of_row.max()) + 1
        is_hidden = numpy_random().permutation(twins) < np.clip(twins // FOLDS, 1, _MAX_HIDDEN)
        hidden = np.flatnonzero(is_hidden[self._twin_of_row])
        yield self._loss(network, self.labeller.view(hidden), self.supervision.split.train[hidden])

    def validation_loss(self, network: Any) -> float | None:
        rows = self.supervision.split.validation
        return float(self._loss(network, self._everything, rows)) if len(rows) else None

    def _loss(self, network: Any, view: Any, rows: Array) -> Tensor:
        a, b = self.edges.sources[rows], self.edges.targets[rows]
        return self.supervision.loss(self.labeller.outputs(network, view, a, b, self.x[rows]), rows)


def fit_edge(job: Job) -> Outcome:
    job.require_label()
    tables, notes, seed = read_for(job), job.notes, job.training.seed
    relation = labelled_table({name: each.table for name, each in tables.edges.items()}, job.label)
    edges, space = tables.edges[relation], PairSpace.of(tables, relation, job.directed)
    table, a, b = edges.table, edges.sources, edges.targets
    ends = [edges.layout.source, edges.layout.target]
    labels, twins = (
        read_labels(table, job.label, ends, job.meaning.label_type, notes),
        space.twins(a, b),
    )
    (split,) = split_rows(
        Candidates.labelled(table, labels, twins=twins), job.splitting, seed, notes
    )
    supervision = Supervision.of(labels, split := split.apart(twins, notes))

    rows = np.concatenate(split)
    truth = np.where(np.isin(rows, split.train)[:, None], supervision.truth[rows], np.nan)
    distinct, twin_of_row = np.unique(twins[split.train], return_inverse=True)
    folds = np.random.default_rng(seed).permutation(len(distinct))[twin_of_row] % FOLDS
    folds = np.pad(folds, (0, len(rows) - len(folds)))
    known = Known(a[rows], b[rows], truth, folds)

    columns = ColumnEncoders.fit(
        table,
        table.without([*ends, *map(table.find, job.set_aside)]),
        split.train,
        notes,
        categorical=job.meaning.categorical,
        most=MAX_EDGE_VOCABULARY,
    )
    warn_of_leaks(table, columns.columns, labels, split.train, notes)
    x, seen = dense(columns.encode(table, notes)), known.usable().in_place_of(tables, relation)
    encoder, targets = GraphEncoder.fit(seen, training_nodes(seen), job), supervision.targets
    model = encoder, relation, job.architecture, targets, _SHRINKAGES[0]
    labeller = Labeller.of(tables, known.usable(), model, job.device, notes)
    labeller, guesses = _best_biases(labeller, edges, supervision)
    settle_input_dropout(job, labeller.inputs)

    channels = {
        "in_channels": labeller.inputs.x.shape[1],
        "edge_channels": labeller.inputs.edge_channels,
        "out_channels": targets.width,
        "pair_channels": x.shape[1],
        "symmetric": not space.ordered,
    }
    with seeded(seed):
        network = build_edge_network(job.architecture, **channels)
        objective = _HiddenLabels(labeller, edges, x, supervision)
        history = job.train(network, objective, job.architecture.model, 1)
    with torch.no_grad():
        outputs = labeller.outputs_without_own_labels(network, a, b, x)

    manifest = encoder.to_data() | {
        "relation": list(relation),
        "channels": channels,
        "targets": targets.to_data(),
        "pair_columns": columns.to_data(),
        "shrinkage": labeller.shrinkage,
        "known_ids": [tables.nodes[name].keys.to_list() for name in relation[::2]],
    }
    stored = {f"known.{name}": torch.tensor(each) for name, each in known._asdict().items()}
    return job.outcome(
        manifest,
        network.state_dict() | stored,
        [*key_columns(tables, relation, a, b), *targets.columns(outputs), split.column(len(edges))],
        supervision.summary(outputs, {"biases": guesses}),
        history,
    )


def _best_biases(
    labeller: Labeller, edges: EdgeSet, supervision: Supervision
) -> tuple[Labeller, Tensor]:
    """With the shrinkage that validates best, and its outputs for every row."""
    rows, pairs = supervision.split.validation, labeller.pairs(edges.sources, edges.targets)
    tried = [replace(labeller, shrinkage=each) for each in _SHRINKAGES]
    runs = ((each, each.targets.outputs_for(each.view().biases(pairs)).cpu()) for each in tried)
    return min(runs, key=lambda run: float(supervision.loss(run[1][rows], rows)))
