"""The best score that message passing allows. Rows of one WL class get one prediction."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal import wl
from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.data.labels import Label
from vicinal.features.collection_encoder import CollectionEncoder
from vicinal.features.cycles import are_affordable, cycles_of
from vicinal.features.encoded import EncodedGraphs, EncodedTables
from vicinal.features.graph_encoder import GraphEncoder
from vicinal.features.relations import adjacency_of
from vicinal.graph.graph import ordinary_graph
from vicinal.notes import Notes
from vicinal.settings import Settings

Ceiling: TypeAlias = dict[str, Any]
# From the number of rounds, and whether there are cycle features, to each row's class.
Classes: TypeAlias = Callable[[int | None, bool], Array | None]

_LISTED = 10
_NOTABLE = 0.02  # This is a share of the rows, or of the variance.
_CPU = torch.device("cpu")
# This model takes every edge column, and the weights as one more.
_SEEING_EVERYTHING = Settings(model="gine", family="node")


def node_classes(data: EncodedTables, rounds: int | None, with_cycles: bool) -> Array | None:
    dataset = data.dataset
    (node_type,) = data.subject.seed_types
    own = {name: _row_hashes(data.features[name]) for name in dataset.nodes}
    if len(np.unique(own[node_type])) == dataset.sizes[node_type]:
        return own[node_type]
    if with_cycles and not are_affordable(data):
        return None
    # A copy shares no encoder with the models, whose notes would otherwise go unsaid.
    copy = data.derive("for the ceiling", lambda: replace(data))
    quiet = Notes(quiet=True)
    encoder = GraphEncoder.fit(copy, Examples(np.empty((1, 0), int)), _SEEING_EVERYTHING, quiet)
    inputs = encoder.encode_arcs(copy, _SEEING_EVERYTHING, _CPU, quiet)
    labels = np.concatenate([hashes * len(own) + k for k, hashes in enumerate(own.values())])
    if with_cycles:
        labels = labels + _row_hashes(cycles_of(data))
    arc_labels = [
        _arc_hashes(each.attr, each.adjacency.num_arcs) * len(inputs.relations) + k
        for k, each in enumerate(inputs.relations.values())
    ]
    graph = wl.LabelledGraph(ordinary_graph(inputs.merged), labels, np.concatenate(arc_labels))
    return wl.refine(graph, rounds=rounds).numpy()[dataset.rows_of(node_type)]


def graph_classes(data: EncodedGraphs, rounds: int | None, with_cycles: bool) -> Array | None:
    if with_cycles and not are_affordable(data):
        return None
    graphs = data.graphs
    copy = data.derive("for the ceiling", lambda: replace(data))
    quiet = Notes(quiet=True)
    encoder = CollectionEncoder.fit(
        copy, Examples(np.arange(len(graphs))[None]), _SEEING_EVERYTHING, quiet
    )
    packed = encoder.encode(copy, _SEEING_EVERYTHING, _CPU, quiet)
    labels = _row_hashes(packed.x.numpy())
    if with_cycles:
        labels = labels + _row_hashes(cycles_of(data))
    arcs = adjacency_of(graphs.sources, graphs.destinations, (len(labels), len(labels)))
    batch = ordinary_graph(arcs, torch.from_numpy(graphs.sizes))
    labelled = wl.LabelledGraph(batch, labels, _arc_hashes(packed.edge_attr, arcs.num_arcs))
    shapes = np.unique(wl.graph_hashes(labelled, rounds=rounds), return_inverse=True)[1]
    return shapes + _row_hashes(packed.extras.numpy())


def _row_hashes(x: Matrix) -> Array:
    """Return a 64-bit hash of each row."""
    keys = np.random.default_rng(x.shape[1]).integers(2**63, size=x.shape[1]) | 1
    if sparse.issparse(x):
        return sparse.csr_array((_bits(x.data), x.indices, x.indptr), shape=x.shape) @ keys
    return np.concatenate([_bits(part) @ keys for part in np.array_split(x, x.size // 2**20 + 1)])


def _bits(values: Array) -> Array:
    """Adding 0 turns −0.0 into 0.0, which has other bits."""
    return (values.astype(np.float32) + 0).view(np.int32).astype(np.int64)


def _arc_hashes(attr: Tensor | None, arcs: int) -> Array:
    return np.zeros(arcs, np.int64) if attr is None else _row_hashes(attr.numpy())


def _unexplained(classes: Array, y: Array, is_class: bool) -> float:
    """Return the share of rows outside their class's majority, or of variance within classes."""
    group = np.unique(classes, return_inverse=True)[1]
    if not is_class:
        means = np.bincount(group, y) / np.bincount(group)
        return float(((y - means[group]) ** 2).mean() / (y.var() or 1))
    counts = sparse.csr_array((np.ones(len(y)), (group, y.astype(int))))
    return float(1 - counts.max(1).sum() / len(y))


def cycles_would_help(classes_of: Classes, rounds: int, label: Label) -> bool:
    """Say whether cycle features raise the ceiling notably, over the rows that have a label."""
    rows = np.flatnonzero(~np.isnan(label.values))

    def unexplained(with_cycles: bool) -> float:
        classes = classes_of(rounds, with_cycles)
        if classes is None:
            return np.nan
        return _unexplained(classes[rows], label.values[rows], label.classes is not None)

    without = unexplained(False)
    return without >= _NOTABLE and without - unexplained(True) >= _NOTABLE


def ceiling(
    classes_of: Classes, rounds: int | None, label: Label, names: Callable[[Array], list[str]]
) -> Ceiling | None:
    """Find the best score over the labelled rows, and the largest classes whose labels differ."""
    classes = classes_of(rounds, False)
    if classes is None:
        return None
    rows = np.flatnonzero(~np.isnan(label.values))
    y = label.values[rows]
    is_class = label.classes is not None

    def best_score(classes: Array) -> float:
        share = _unexplained(classes[rows], y, is_class)
        return 1 - share if is_class else float(np.sqrt(share * y.var()))

    _, first, group = np.unique(classes[rows], return_index=True, return_inverse=True)
    is_mixed = np.bincount(group, y != y[first[group]]) > 0
    mixed_sizes = np.where(is_mixed, np.bincount(group), 0)
    largest = np.lexsort([first, -mixed_sizes])[: min(_LISTED, is_mixed.sum())]
    found: Ceiling = {
        "label": label.column,
        "rounds": rounds,
        "metric": "accuracy" if is_class else "rmse",
        "value": best_score(classes),
        "rows": len(rows),
        "clashing_rows": int(mixed_sizes.sum()),
        "clashes": [_clash(rows[group == each], label, names) for each in largest],
    }
    if _unexplained(classes[rows], y, is_class) >= _NOTABLE:
        richer = classes_of(rounds, True)
        if richer is not None:
            found["with_cycles"] = best_score(richer)
    return found


def _clash(rows: Array, label: Label, names: Callable[[Array], list[str]]) -> dict[str, Any]:
    """List some rows of one class, beginning with one of each label."""
    one_of_each = rows[np.unique(label.values[rows], return_index=True)[1]]
    shown = np.r_[one_of_each, np.setdiff1d(rows, one_of_each)][:_LISTED]
    values = [label.classes[int(k)] if label.classes else float(k) for k in label.values[shown]]
    items = [
        {"name": name, "label": value} for name, value in zip(names(shown), values, strict=True)
    ]
    return {"rows": len(rows), "items": items}
