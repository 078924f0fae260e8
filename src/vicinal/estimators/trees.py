"""Fitted trees as plain arrays, so that a model file holds no scikit-learn object."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array, Matrix
from vicinal.data.targets import Targets
from vicinal.features.matrices import dense
from vicinal.kernels.memory import as_tensor
from vicinal.store.checking import DamagedError, checked
from vicinal.store.records import State, TreeArraysRecord

LEAF = -1


class Tree(NamedTuple):
    """Each array has an entry for every node. A row goes right if it is above the threshold."""

    features: Array
    thresholds: Array
    children: Array  # [nodes, 2], with LEAF at a leaf.
    values: Array  # [nodes, outputs]
    first_output: int


@dataclass(frozen=True)
class TreeArrays:
    """outputs = base + the sum of each tree's leaf. All the trees' nodes are numbered together."""

    base: Array
    roots: Array
    first_outputs: Array  # Each tree's values are added to the outputs from here on.
    features: Array
    thresholds: Array
    children: Array  # A leaf's are below its own number.
    values: Array
    are_shares: bool  # Whether the sums are the shares of classes, and not logits.

    @classmethod
    def of(cls, base: Array, trees: list[Tree], are_shares: bool) -> "TreeArrays":
        if not trees:  # A tree of one leaf adds nothing.
            trees = [
                Tree(np.zeros(1, int), np.zeros(1), np.full((1, 2), LEAF), np.zeros((1, 1)), 0)
            ]
        sizes = [len(tree.features) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        width = max(tree.values.shape[1] for tree in trees)
        values = [np.pad(t.values, [(0, 0), (0, width - t.values.shape[1])]) for t in trees]
        children = np.concatenate([tree.children for tree in trees], dtype=np.int64)
        return cls(
            base=base.astype(np.float32),
            roots=roots,
            first_outputs=np.array([tree.first_output for tree in trees], np.int64),
            features=np.concatenate([tree.features for tree in trees], dtype=np.int64),
            thresholds=np.concatenate([tree.thresholds for tree in trees]),
            children=children + np.repeat(roots, sizes)[:, None],
            values=np.concatenate(values, dtype=np.float32),
            are_shares=are_shares,
        )

    def outputs(self, x: Matrix, targets: Targets) -> Tensor:
        from vicinal.kernels.cpu.trees import add_leaves

        used, columns = np.unique(self.features.clip(0), return_inverse=True)
        width = len(self.base)

        def part(rows: slice) -> Array:
            cells = dense(x[rows][:, used]).astype(np.float32)
            sums = np.zeros((len(cells), width + self.values.shape[1]))
            add_leaves(
                cells,
                self.roots,
                self.first_outputs,
                columns,
                self.thresholds,
                self.children,
                self.values,
                sums,
            )
            outputs = torch.from_numpy(sums[:, :width].astype(np.float32) + self.base)
            return (targets.outputs_for(outputs) if self.are_shares else outputs).numpy()

        return as_tensor(scratch.by_parts(part, x.shape[0], len(used) + width))

    def state(self) -> TreeArraysRecord:
        return {
            "base": torch.tensor(self.base),
            "roots": torch.tensor(self.roots),
            "first_outputs": torch.tensor(self.first_outputs),
            "features": torch.tensor(self.features),
            "thresholds": torch.tensor(self.thresholds),
            "children": torch.tensor(self.children),
            "values": torch.tensor(self.values),
            "are_shares": torch.tensor(self.are_shares),
        }

    @classmethod
    def load(cls, state: State) -> "TreeArrays":
        record = checked(TreeArraysRecord, state)
        trees = cls(
            base=record["base"].numpy(),
            roots=record["roots"].long().numpy(),
            first_outputs=record["first_outputs"].long().numpy(),
            features=record["features"].long().numpy(),
            thresholds=record["thresholds"].numpy(),
            children=record["children"].long().numpy(),
            values=record["values"].numpy(),
            are_shares=bool(record["are_shares"]),
        )
        if not trees._fit_together():  # The kernel trusts these arrays.
            raise DamagedError("The trees do not fit together.")
        return trees

    def _fit_together(self) -> bool:
        nodes = len(self.values)
        return bool(
            self.values.ndim == 2
            and self.roots.shape == self.first_outputs.shape == (len(self.roots),)
            and self.features.shape == self.thresholds.shape == (nodes,)
            and self.children.shape == (nodes, 2)
            and 0 <= self.roots.min() <= self.roots.max() < nodes
            and 0 <= self.first_outputs.min() <= self.first_outputs.max() <= len(self.base)
            and self.children.max() < nodes
        )
