"""Learning a property of whole graphs, such as molecules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.cells import as_text
from vicinal.data.collection import Collection
from vicinal.data.labels import Label, read_labels, warn_of_leaks
from vicinal.data.splits import Candidates, split_rows
from vicinal.data.targets import Targets
from vicinal.errors import InputError, quoted
from vicinal.io import ranks
from vicinal.io.collections.reading import read_collections
from vicinal.io.reading import read_table
from vicinal.notes import count
from vicinal.tasks.batches import CollectionEncoder, PackedGraphs
from vicinal.tasks.ceiling import graph_classes
from vicinal.tasks.graph_model import (
    apply_to_all,
    build_graph_network,
    forest_inputs,
    graph_columns,
    in_batches,
    ready_for,
)
from vicinal.tasks.job import Job
from vicinal.tasks.kernel_machine import fit_kernel_machine
from vicinal.tasks.problem import Fitted, Problem, Traits
from vicinal.tasks.supervision import Supervision
from vicinal.tasks.trees import grow_forest
from vicinal.training import numpy_random, seeded
from vicinal.training.replicas import shares_of


@dataclass
class ShuffledBatches:
    graphs: PackedGraphs
    supervision: Supervision
    batch_size: int
    tempered: bool = False

    def __post_init__(self) -> None:
        parts = in_batches(self.graphs, self.supervision.split.validation)
        self._validation = list(map(self.graphs.batch, parts))

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        order = numpy_random().permutation(self.supervision.split.train)
        # Equal parts, since a last batch of a few graphs would upset batch normalisation.
        for rows in np.array_split(order, max(len(order) // self.batch_size, 1)):
            shares = shares_of(rows)
            outputs = network(self.graphs.batch(shares[ranks.rank()]))
            yield self.supervision.shared_loss(outputs, shares)

    def validation_loss(self, network: nn.Module) -> float | None:
        if len(self.supervision.split.validation) == 0:
            return None
        outputs = torch.cat(
            list(scratch.map_parts(lambda batch: network(batch).cpu(), self._validation))
        )
        return self.supervision.validation_loss(outputs, self.tempered)


class _Chemistry(NamedTuple):
    identities: Array
    scaffolds: Array | None
    fingerprints: Array | None


def graph_problems(job: Job) -> list["GraphProblem"]:
    """One for each fold."""
    graphs, reading = read_graphs(job)
    labels = labels_of(job, graphs)
    candidates = Candidates.labelled(graphs.table, labels)
    chemistry = None if graphs.molecules is None else _chemistry(job, graphs.molecules.smiles)
    if chemistry:
        candidates = candidates._replace(twins=chemistry.identities, scaffolds=chemistry.scaffolds)
    splits = split_rows(candidates, job.splitting, job.training.seed, job.notes)
    features = [graphs.table.require(name, "--feature") for name in job.meaning.feature]
    warn_of_leaks(graphs.table, features, labels, splits[0].train, job.notes)
    shared = job, graphs, reading, chemistry.fingerprints if chemistry else None
    return [GraphProblem(Supervision.of(labels, split), *shared) for split in splits]


def read_graphs(job: Job) -> tuple[Collection, dict[str, Any]]:
    """The graphs, and what `predict` must be told to read others in the same way."""
    (nodes, edges, source, beside), layout, notes = job.sources, job.roles, job.notes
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
        first = f"row {unread[0]}, from 0: {graphs.molecules.problems[int(unread[0])]}"
        if len(unread) == len(graphs):
            raise InputError(f"{table.name}: no molecule can be read ({first}). Check --smiles.")
        job.notes.warn(f"{table.name}: {count(len(unread), 'molecule')} cannot be read ({first}).")
    labels = read_labels(table, job.label, [graphs.key], job.meaning.label_type, job.notes)
    return [replace(each, values=np.where(is_readable, each.values, np.nan)) for each in labels]


def _chemistry(job: Job, smiles: pl.Series) -> _Chemistry:
    from vicinal.io.collections import molecules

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
    return _Chemistry(
        numbered(identities), numbered(scaffolds), np.array(fingerprints) if fingerprints else None
    )


def graph_names(graphs: Collection, rows: Array) -> list[str]:
    if graphs.key is None:
        return [f"row {row}" for row in rows]
    return as_text(graphs.table[graphs.key]).gather(rows).fill_null("").to_list()


class GraphProblem(Problem):
    def __init__(
        self,
        supervision: Supervision,
        job: Job,
        graphs: Collection,
        reading: dict[str, Any],
        fingerprints: Array | None,
    ) -> None:
        if graphs.sizes[supervision.split.train].sum() < 2:
            raise InputError("There are too few labelled graphs to train on.")
        self.supervision, self._job, self._graphs = supervision, job, graphs
        self.manifest, self.tensors, self._fingerprints = {"reading": reading}, {}, fingerprints
        self.baselines, self.degrees = {"forest": "forest", "constant": "constant"}, graphs.sizes
        self.smiles = graphs.molecules.smiles if graphs.molecules else None
        ignored = job.meaning.ignore
        on_nodes, on_edges = (t.without(map(t.find, ignored)) for t in (graphs.nodes, graphs.edges))
        arcs = len(graphs.sources)
        self.traits = Traits(int(graphs.sizes.sum()), arcs, bool(on_nodes), bool(on_edges and arcs))

    def fit(self, job: Job) -> Fitted:
        graphs, supervision, options = self._graphs, self.supervision, job.architecture
        encoder = CollectionEncoder.fit(graphs, supervision.split.train, job)
        packed = encoder.encode(graphs, options, job.device, job.notes)
        if options.model == "forest":
            fitted = grow_forest(
                forest_inputs(graphs, packed, self._fingerprints), supervision, job
            )
        elif options.model == "wl":
            machine = fit_kernel_machine(packed, supervision, options.rounds)
            job.architecture = replace(options, rounds=int(machine.rounds))
            fitted = Fitted({}, machine._asdict(), machine.outputs(packed))
        else:
            fitted = self._train(packed, job)
        fitted.manifest["encoder"] = encoder.to_data()
        return fitted

    def _train(self, packed: PackedGraphs, job: Job) -> Fitted:
        supervision, settings = self.supervision, job.training
        channels: dict[str, Any] = {
            "in_channels": packed.x.shape[1],
            "edge_channels": None if packed.edge_attr is None else packed.edge_attr.shape[1],
            "extra_channels": packed.extras.shape[1],
            "out_channels": supervision.targets.width,
            "mean_size": float(packed.sizes[supervision.split.train].mean()),
        }
        with seeded(settings.seed):
            network = build_graph_network(job.architecture, **channels)
            packed = ready_for(network, packed, job.architecture)
            batches = ShuffledBatches(packed, supervision, settings.batch_size, settings.tempered)
            history = job.train(network, batches)
        saved, outputs = (
            ({"channels": channels}, network.state_dict()),
            apply_to_all(network, packed),
        )
        return Fitted(*saved, outputs, history, lambda rows: network.embed(packed.batch(rows)))

    def predictions(self, targets: Targets, outputs: Tensor) -> pl.DataFrame:
        split = self.supervision.split.column(len(self._graphs))
        return pl.DataFrame(graph_columns(self._graphs, targets.columns(outputs), split))

    def names(self, rows: Array) -> list[str]:
        return graph_names(self._graphs, rows)

    def wl_classes(self, rounds: int | None, cycles: bool) -> Array | None:
        return graph_classes(self._graphs, self._job, rounds, cycles)
