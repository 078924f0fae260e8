"""The best score that message passing allows: rows of one WL class get one prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal import wl
from vicinal.arrays import Array
from vicinal.data.collection import Collection
from vicinal.data.labels import Label
from vicinal.features.encoders import Block
from vicinal.graph.graph import ordinary_graph
from vicinal.notes import Notes
from vicinal.tasks.batches import CollectionEncoder, adjacency_in
from vicinal.tasks.cycles import are_affordable, cycle_features
from vicinal.tasks.inputs import GraphEncoder, Scene
from vicinal.tasks.job import Job

_LISTED = 10
_BINDS = 0.02  # the share of errors, or of the variance, that no network can remove
_CPU = torch.device("cpu")

Ceiling = dict[str, Any]
Classes = Callable[[int | None, bool], Array | None]  # from the rounds, and whether with cycles


def node_classes(
    scene: Scene, node_type: str, job: Job, rounds: int | None, cycles: bool
) -> Array | None:
    job, sizes = _seeing_everything(job), scene.tables.sizes
    own = {name: _row_codes(scene.features[name]) for name in sizes}
    if len(np.unique(own[node_type])) == sizes[node_type]:
        return own[node_type]
    encoder = GraphEncoder.fit(scene, {name: np.arange(n) for name, n in sizes.items()}, job)
    inputs = encoder.wire(scene.tables, job.architecture, _CPU, job.notes)
    if cycles and not are_affordable(inputs.merged):
        return None
    labels = np.concatenate([codes * len(own) + k for k, codes in enumerate(own.values())])
    labels = labels + _row_codes(cycle_features(inputs.merged)) if cycles else labels
    arcs = [
        _arc_codes(each.attr, each.adjacency.num_arcs) * len(inputs.wirings) + k
        for k, each in enumerate(inputs.wirings.values())
    ]
    graph = wl.LabelledGraph(ordinary_graph(inputs.merged), labels, np.concatenate(arcs))
    return wl.refine(graph, rounds=rounds).numpy()[inputs.rows_of(node_type)]


def graph_classes(graphs: Collection, job: Job, rounds: int | None, cycles: bool) -> Array | None:
    job, arcs = _seeing_everything(job), adjacency_in(graphs)
    if cycles and not are_affordable(arcs):
        return None
    encoder = CollectionEncoder.fit(graphs, np.arange(len(graphs)), job)
    packed = encoder.encode(graphs, job.architecture, _CPU, job.notes)
    labels = _row_codes(packed.x.numpy()) + (_row_codes(cycle_features(arcs)) if cycles else 0)
    batch = ordinary_graph(arcs, torch.from_numpy(graphs.sizes))
    labelled = wl.LabelledGraph(batch, labels, _arc_codes(packed.edge_attr, arcs.num_arcs))
    shapes = np.unique(wl.graph_hashes(labelled, rounds=rounds), return_inverse=True)[1]
    return shapes + _row_codes(packed.extras.numpy())


def _seeing_everything(job: Job) -> Job:
    """This model takes edge columns, and weights as one more."""
    job = job.variant("", {"model": "gine"}, structure=None, cycles=False)
    job.notes = Notes(quiet=True)
    return job


def _row_codes(x: Block) -> Array:
    """A 64-bit hash of each row."""
    keys = np.random.default_rng(x.shape[1]).integers(2**63, size=x.shape[1]) | 1
    if sparse.issparse(x):
        return sparse.csr_array((_bits(x.data), x.indices, x.indptr), shape=x.shape) @ keys
    return np.concatenate([_bits(part) @ keys for part in np.array_split(x, x.size // 2**20 + 1)])


def _bits(values: Array) -> Array:
    return (values.astype(np.float32) + 0).view(np.int32).astype(np.int64)


def _arc_codes(attr: Tensor | None, arcs: int) -> Array:
    return np.zeros(arcs, np.int64) if attr is None else _row_codes(attr.numpy())


def unexplained(classes: Array, y: Array, is_class: bool) -> float:
    """The share of rows outside their class's majority, or of the variance within classes."""
    group = np.unique(classes, return_inverse=True)[1]
    if not is_class:
        return float(((y - _means(group, y)) ** 2).mean() / (y.var() or 1))
    counts = sparse.csr_array((np.ones(len(y)), (group, y.astype(int))))
    return float(1 - counts.max(1).sum() / len(y))


def _means(group: Array, y: Array) -> Array:
    return (np.bincount(group, y) / np.bincount(group))[group]


def cycles_would_help(classes_of: Classes, rounds: int, label: Label) -> bool:
    """The label must be blank in the rows that may not be looked at."""
    found = ceiling(classes_of, rounds, label, lambda rows: [""] * len(rows))
    if not found or "with_cycles" not in found:
        return False
    if label.classes is not None:
        return found["with_cycles"] - found["value"] >= _BINDS
    return found["value"] ** 2 - found["with_cycles"] ** 2 >= _BINDS * np.nanvar(label.values)


def ceiling(
    classes_of: Classes, rounds: int | None, label: Label, names: Callable[[Array], list[str]]
) -> Ceiling | None:
    """Over the labelled rows, with the largest classes whose labels differ."""
    if (classes := classes_of(rounds, False)) is None:
        return None
    y, values = label.values, label.classes
    rows, is_class = np.flatnonzero(~np.isnan(y)), values is not None

    def best(classes: Array) -> float:
        share = unexplained(classes[rows], y[rows], is_class)
        return 1 - share if is_class else float(np.sqrt(share * y[rows].var()))

    _, first, group = np.unique(classes[rows], return_index=True, return_inverse=True)
    sizes = np.bincount(group) * (np.bincount(group, y[rows] != y[rows][first[group]]) > 0)
    clashes = []
    for each in np.lexsort([first, -sizes])[: min(_LISTED, np.count_nonzero(sizes))]:
        members = rows[group == each]
        leaders = members[np.unique(y[members], return_index=True)[1]]
        shown = np.r_[leaders, np.setdiff1d(members, leaders)][:_LISTED]
        labels = [values[int(k)] if values else float(k) for k in y[shown]]
        items = [{"name": n, "label": k} for n, k in zip(names(shown), labels, strict=True)]
        clashes.append({"rows": len(members), "items": items})
    found: Ceiling = {"label": label.column, "rounds": rounds}
    found |= {
        "metric": "accuracy" if is_class else "rmse",
        "value": best(classes),
        "rows": len(rows),
    }
    found |= {"clashing_rows": int(sizes.sum()), "clashes": clashes}
    binds = unexplained(classes[rows], y[rows], is_class) >= _BINDS
    if binds and (richer := classes_of(rounds, True)) is not None:
        found["with_cycles"] = best(richer)
    return found
