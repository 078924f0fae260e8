"""Learning a property of whole graphs, such as molecules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from vicinal.errors import InputError, quoted
from vicinal.notes import count
from vicinal.ops import segment_reduce
from vicinal.tables.collection import Collection
from vicinal.tables.graph_sets import read_collections
from vicinal.tables.reading import read_table
from vicinal.tasks.batches import CollectionEncoder, PackedGraphs
from vicinal.tasks.forest import forest_outputs
from vicinal.tasks.graph_model import (
    apply_to_all,
    build_graph_network,
    graph_columns,
    in_batches,
    ready_for,
)
from vicinal.tasks.job import Job, Outcome
from vicinal.tasks.kernel_machine import fit_kernel_machine
from vicinal.tasks.labels import Label, read_labels, warn_of_leaks
from vicinal.tasks.metrics import Array, Scores, over_folds
from vicinal.tasks.splits import Candidates, Split, split_rows
from vicinal.tasks.supervision import Supervision
from vicinal.training import History, numpy_random, seeded


@dataclass
class ShuffledBatches:
    graphs: PackedGraphs
    supervision: Supervision
    batch_size: int

    def __post_init__(self) -> None:
        self._validation = list(in_batches(self.graphs, self.supervision.split.validation))

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        order = numpy_random().permutation(self.supervision.split.train)
        # Equal parts, since a last batch of a few graphs would upset batch normalisation.
        for rows in np.array_split(order, max(len(order) // self.batch_size, 1)):
            yield self.supervision.loss(network(self.graphs.batch(rows)), rows)

    def validation_loss(self, network: nn.Module) -> float | None:
        if len(rows := self.supervision.split.validation) == 0:
            return None
        return float(self.supervision.loss(torch.cat(list(map(network, self._validation))), rows))


class _Run(NamedTuple):
    manifest: dict[str, Any]
    tensors: dict[str, Tensor]
    columns: list[pl.Series]
    scores: Scores
    history: History


class _Chemistry(NamedTuple):
    identities: Array
    scaffolds: Array | None
    fingerprints: Array | None


def fit_graph(job: Job) -> Outcome:
    graphs, reading = read_graphs(job)
    has_edge_values = graphs.edges.without(map(graphs.edges.find, job.meaning.ignore))
    job.settle({"model": "gine" if has_edge_values and len(graphs.sources) else "gin"})
    labels = labels_of(job, graphs)
    candidates = Candidates.labelled(graphs.table, labels)
    chemistry = None if graphs.molecules is None else _chemistry(job, graphs.molecules.smiles)
    if chemistry:
        candidates = candidates._replace(twins=chemistry.identities, scaffolds=chemistry.scaffolds)
    splits = split_rows(candidates, job.splitting, job.training.seed, job.notes)
    features = [graphs.table.require(name, "--feature") for name in job.meaning.feature]
    warn_of_leaks(graphs.table, features, labels, splits[0].train, job.notes)
    counts = chemistry.fingerprints if chemistry else None
    runs = [
        _fit_split(job, graphs, Supervision.of(labels, split), counts, 1 / (len(splits) - done))
        for done, split in enumerate(splits)
        if done == 0 or not job.checkpoint.should_stop()
    ]

    manifest, tensors, columns, scores, history = runs[0]
    parts = splits[0].column(len(graphs))
    if len(splits) > 1 and not job.checkpoint.stopped_early:
        job.notes.say("Each row is predicted by the fold that tests it. The first fold is saved.")
        fold = np.zeros(len(graphs), int)
        for number, split in enumerate(splits):
            fold[split.test] = number
        stacked = pl.concat([pl.DataFrame(run.columns) for run in runs])
        columns = stacked[fold * len(graphs) + np.arange(len(graphs))].get_columns()
        nothing = np.empty(0, int)
        parts = Split(nothing, nothing, np.flatnonzero(candidates.eligible)).column(len(graphs))
        scores = over_folds([run.scores for run in runs])
    manifest |= {"reading": reading}
    return job.outcome(manifest, tensors, graph_columns(graphs, columns, parts), scores, history)


def read_graphs(job: Job) -> tuple[Collection, dict[str, Any]]:
    """The graphs, and what `predict` must be told to read others in the same way."""
    (nodes, edges, source, beside), layout, notes = job.sources, job.layout, job.notes
    of_graphs = [name for name in job.set_aside if name not in job.meaning.ignore]
    reading: dict[str, Any] = {"directed": job.directed}
    reading["of_graphs"] = [*of_graphs, *job.meaning.feature]
    (graphs,) = read_collections(source, nodes, edges, layout, notes, **reading)
    table = graphs.table
    if beside is not None:
        more = read_table(beside, "labels", layout.encoding, notes)
        if len(more) != len(table):
            raise InputError(
                f"{more.name} has {len(more):,} rows, for {count(len(table), 'graph')}."
            )
        frame = table.frame.with_columns(more[name] for name in more.without([graphs.key]))
        graphs = replace(graphs, table=table.with_frame(frame))
    known = [graphs.table, graphs.nodes, graphs.edges]
    known += [graphs.molecules.descriptors] if graphs.molecules else []
    job.check_columns(known)
    size = count(int(graphs.sizes.sum()), "node")
    notes.say(f"{table.name} has {count(len(graphs), 'graph')}, with {size} in all.")
    key = "smiles" if graphs.molecules else "graph_id"
    return graphs, reading | {"known": {key: graphs.key}}


def labels_of(job: Job, graphs: Collection) -> list[Label]:
    table, is_readable = graphs.table, graphs.is_readable()
    job.label = job.label or list(filter(None, [table.find("label", "attribute")]))
    if not job.label:
        raise InputError(f"Name the column to predict with --label: {quoted(table.columns)}.")
    if graphs.molecules and len(unread := np.flatnonzero(~is_readable)):
        first = f"row {unread[0] + 1}: {graphs.molecules.problems[int(unread[0])]}"
        if len(unread) == len(graphs):
            raise InputError(f"{table.name}: no molecule can be read ({first}). Check --smiles.")
        job.notes.warn(f"{table.name}: {count(len(unread), 'molecule')} cannot be read ({first}).")
    labels = read_labels(table, job.label, [graphs.key], job.meaning.label_type, job.notes)
    return [replace(each, values=np.where(is_readable, each.values, np.nan)) for each in labels]


def _chemistry(job: Job, smiles: pl.Series) -> _Chemistry:
    from vicinal.tables import molecules

    identities, scaffolds, fingerprints = [], [], []
    for molecule in map(molecules.from_smiles, smiles):
        identities.append(molecules.to_smiles(molecule))
        if job.splitting.split == "scaffold":
            scaffolds.append(molecules.scaffold(molecule))
        if job.training.baselines:
            fingerprints.append(molecules.fingerprint(molecule))

    def numbered(texts: list[str | None]) -> Array:
        return pl.Series(texts, dtype=pl.String).rank("dense").fill_null(0).to_numpy()

    if repeats := sum(map(bool, identities)) - len(set(filter(None, identities))):
        job.notes.say(f"Repeats of a molecule, in {count(repeats, 'row')}, stay with it.")
    return _Chemistry(numbered(identities), numbered(scaffolds), np.array(fingerprints))


def _fit_split(
    job: Job, graphs: Collection, supervision: Supervision, counts: Array | None, share: float
) -> _Run:
    train, options, targets = supervision.split.train, job.architecture, supervision.targets
    if graphs.sizes[train].sum() < 2:
        raise InputError("There are too few labelled graphs to train on.")
    encoder = CollectionEncoder.fit(graphs, train, job)
    packed = encoder.encode(graphs, options, job.device, job.notes)
    channels: dict[str, Any] = {
        "in_channels": packed.x.shape[1],
        "edge_channels": None if packed.edge_attr is None else packed.edge_attr.shape[1],
        "extra_channels": packed.extras.shape[1],
        "out_channels": targets.width,
        "mean_size": float(graphs.sizes[train].mean()),
    }
    if options.model == "wl":
        machine = fit_kernel_machine(packed, supervision, options.rounds)
        job.notes.say(f"The kernel uses {count(int(machine.rounds), 'round')} of refinement.")
        tensors, outputs, history = machine._asdict(), machine.outputs(packed), History()
    else:
        with seeded(job.training.seed):
            network = build_graph_network(options, **channels)
            packed = ready_for(network, packed, options)
            objective = ShuffledBatches(packed, supervision, job.training.batch_size)
            history = job.train(network, objective, options.model, share)
        tensors, outputs = network.state_dict(), apply_to_all(network, packed)

    baselines = {}
    if job.training.baselines and not job.checkpoint.should_stop():
        if counts is None:
            owner = torch.from_numpy(graphs.graph_of_node())
            counts = segment_reduce(packed.x.cpu(), owner, num_segments=len(graphs)).numpy()
        x = np.hstack([counts, packed.extras.cpu().numpy()])
        baselines["forest"] = forest_outputs(x, supervision, job.training.seed)
    manifest = {"channels": channels, "targets": targets.to_data(), "encoder": encoder.to_data()}
    scores = supervision.summary(outputs, baselines)
    return _Run(manifest, tensors, targets.columns(outputs), scores, history)
