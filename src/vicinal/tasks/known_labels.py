"""The training nodes' labels, for models that pass them along the edges."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset
from vicinal.data.nodes import NodeSet
from vicinal.data.targets import Targets
from vicinal.ops.features import Features
from vicinal.ops.operators import gcn_matrix
from vicinal.ops.sparse import SparseMatrix
from vicinal.tasks.wiring import GraphInputs

_LANDMARKS = 100
_STEPS = 30


@dataclass(frozen=True)
class KnownLabels:
    node_type: str
    ids: list[str]
    landmarks: list[list[str]]  # a few edges, since another graph may use the same ids
    encoded: Tensor

    @classmethod
    def of(cls, tables: Dataset, node_type: str, rows: Array, encoded: Tensor) -> "KnownLabels":
        ends = _first_edges(tables)
        size = len(ends[0][1])
        some = np.random.default_rng(0).choice(size, min(size, _LANDMARKS), replace=False)
        landmarks = [nodes.keys.gather(end[some]).to_list() for nodes, end in ends]
        return cls(
            node_type, tables.nodes[node_type].keys.gather(rows).to_list(), landmarks, encoded
        )

    def to_data(self) -> dict[str, Any]:
        return {"node_type": self.node_type, "ids": self.ids, "landmarks": self.landmarks}

    def belong_to(self, tables: Dataset) -> bool:
        """Whether this is the training graph, though it may have grown or shrunk."""
        ends, keys = _first_edges(tables), [*self.landmarks[0], *self.landmarks[1]]
        a, b = (nodes.keys.is_in(keys).to_numpy()[end] for nodes, end in ends)
        near = [nodes.keys.gather(end[a & b]) for nodes, end in ends]
        edges = set(map(frozenset, zip(*near, strict=True)))
        found = sum(frozenset(pair) in edges for pair in zip(*self.landmarks, strict=True))
        return 2 * found >= len(self.landmarks[0])

    def channels(self, tables: Dataset) -> Array:
        """For nodes of all types: the encoded label, and a last 1, where it is known."""
        x = np.zeros((sum(tables.sizes.values()), self.encoded.shape[1] + 1), np.float32)
        rows = tables.nodes[self.node_type].numbers(pl.Series(self.ids, dtype=pl.String))
        if self.belong_to(tables):
            known = np.c_[self.encoded.nan_to_num().numpy(), np.ones(len(rows))]
            nodes = rows.drop_nulls().to_numpy() + tables.starts[self.node_type]
            x[nodes] = known[rows.is_not_null().to_numpy()]
        return x


def _first_edges(tables: Dataset) -> list[tuple[NodeSet, Array]]:
    relation, edges = next(iter(tables.edges.items()))
    nodes = (tables.nodes[name] for name in relation[::2])
    return list(zip(nodes, (edges.sources, edges.targets), strict=True))


def hiding(x: Features, nodes: Tensor, channels: int) -> Features:
    """With these nodes' last channels at 0."""
    is_hidden = torch.zeros(x.shape[0], dtype=torch.bool, device=nodes.device).index_fill(
        0, nodes, True
    )
    if isinstance(x, Tensor):
        x = x.clone()
        x[is_hidden, -channels:] = 0
        return x
    cells, values = x.adjacency, x.values
    assert values is not None
    is_label = cells.sources >= x.shape[1] - channels
    return SparseMatrix(cells, values[:, 0] * ~(is_label & is_hidden[cells.destinations]))


def diffused(z: Tensor, inputs: GraphInputs, steps: int, restart: float = 0.1) -> Tensor:
    """Personalised PageRank: h ← (1 − restart) D̃^-½ Ã D̃^-½ h + restart · z."""
    weight = None if inputs.is_typed or inputs.node_of_row is not None else inputs.arguments[1]
    a, h, start = gcn_matrix(inputs.merged, weight, z.dtype, 1.0), z, restart * z
    for _ in range(steps):
        h = a.times((1 - restart) * h, start)
    return h


def propagate_labels(
    channels: Tensor, inputs: GraphInputs, restart: float, targets: Targets
) -> Tensor:
    """Each node's mean of the labels that reach it, or of all labels if none does."""
    spread = diffused(channels, inputs, _STEPS, restart)
    overall = channels.sum(0) / channels[:, -1].sum().clamp(min=1)
    spread += (1e-12 + 1e-3 * spread[:, -1].median()) * overall
    return targets.outputs_for(spread[:, :-1] / spread[:, -1:].clamp(min=1e-12))
