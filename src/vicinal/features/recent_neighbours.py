"""Summaries of a node's past and of its most recent neighbours, as of an example's time."""

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.features.neighbours import label_means
from vicinal.features.temporal_inputs import TemporalInputs
from vicinal.graph import Adjacency
from vicinal.ops import aggregate
from vicinal.sampling.recent import Roots

_ROOTS_AT_ONCE = 2048


def describe_roots(inputs: TemporalInputs, roots: Roots, x: Array, has_node_labels: bool) -> Array:
    """`x` holds the nodes' columns, in the rows that `TemporalInputs.column_rows` finds."""
    parts = [
        _describe(inputs, roots.take(slice(start, start + _ROOTS_AT_ONCE)), x, has_node_labels)
        for start in range(0, max(len(roots.nodes), 1), _ROOTS_AT_ONCE)
    ]
    return torch.cat(parts).numpy()


def _describe(inputs: TemporalInputs, roots: Roots, x: Array, has_node_labels: bool) -> Tensor:
    drawn = inputs.neighbourhoods(roots)
    nodes = drawn.nodes
    times = roots.times[drawn.root_of_node]
    past = torch.from_numpy(inputs.own_past(nodes, times))
    described = torch.cat([past, torch.from_numpy(x[inputs.column_rows(nodes, times)])], dim=1)
    labels = torch.from_numpy(inputs.earlier_labels(nodes, times)) if has_node_labels else None

    def to_roots(positions: Array) -> Adjacency:
        ends = torch.from_numpy(np.stack([positions, drawn.root_of_node[positions]]))
        return Adjacency(ends[0], ends[1], (len(roots.nodes), len(nodes)))

    def summaries(arcs: Adjacency) -> list[Tensor]:
        of_labels = [] if labels is None else [label_means(aggregate(labels, arcs))]
        return [aggregate(described, arcs, "mean"), *of_labels]

    parts = [past[: len(roots.nodes)]]
    for neighbours, of_arcs in inputs.first_hop(drawn):
        arcs = to_roots(neighbours)
        values = torch.from_numpy(of_arcs).float()
        parts += [aggregate(values, arcs.incidence, name) for name in ("mean", "max", "min")]
        parts += summaries(arcs)
    if len(drawn.reached) > 2:
        parts += summaries(to_roots(np.arange(drawn.reached[1], len(nodes))))
    return torch.cat(parts, dim=1)
