"""Boosted trees and random forests, grown by scikit-learn and kept as arrays."""

import time
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal.tables.encoders import Block
from vicinal.tables.features import dense
from vicinal.tasks.job import Job
from vicinal.tasks.metrics import Array
from vicinal.tasks.problem import Fitted
from vicinal.tasks.supervision import Supervision
from vicinal.tasks.targets import Targets
from vicinal.training import History

_MAX_ROWS = 20_000  # that one tree is grown on
_ROWS_AT_ONCE = 4096
_TREES_PER_EPOCH = 10


class Trees(NamedTuple):
    """base + the sum of each tree's leaf. Nodes of all trees are numbered together."""

    base: Tensor
    roots: Tensor
    first_outputs: Tensor  # where each tree's values go
    features: Tensor
    thresholds: Tensor
    children: Tensor  # [nodes, 2]; a leaf's are below its own number
    values: Tensor
    are_shares: Tensor  # of the classes, and not logits

    @classmethod
    def of(cls, base: Tensor, grown: list[tuple[Any, Array, int]], are_shares: bool) -> "Trees":
        """From scikit-learn's trees, each with its nodes' values and first output."""
        trees, values, firsts = zip(*grown, strict=True)
        sizes, width = [tree.node_count for tree in trees], max(v.shape[1] for v in values)
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.concatenate([np.c_[t.children_left, t.children_right] for t in trees])
        arrays = (
            *(roots, firsts),
            *(np.concatenate([getattr(t, n) for t in trees]) for n in ("feature", "threshold")),
            children + np.repeat(roots, sizes)[:, None],
            np.concatenate(
                [np.pad(v, [(0, 0), (0, width - v.shape[1])]) for v in values], dtype="f"
            ),
            are_shares,
        )
        return cls(base, *map(torch.tensor, arrays))

    def outputs(self, x: Block, targets: Targets) -> Tensor:
        base, roots, firsts, features, thresholds, children, values, _ = (t.numpy() for t in self)
        # Requiring children to come later also keeps a damaged file from looping.
        is_split: Any = (children > np.arange(len(children))[:, None]).all(1)
        used, column = np.unique(features.clip(0), return_inverse=True)
        total = np.zeros((x.shape[0], len(base) + values.shape[1]))
        for start in range(0, len(total), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            part = dense(x[rows][:, used]).astype(np.float32)
            for root, first in zip(roots, firsts, strict=True):
                node, going = np.full(len(part), root), np.arange(len(part))
                while len(going := going[is_split[node[going]]]):
                    at = node[going]
                    node[going] = children[at, (part[going, column[at]] > thresholds[at]) * 1]
                total[rows, first : first + values.shape[1]] += values[node]
        return self.finished(total[:, : len(base)], targets)

    def finished(self, sums: Array, targets: Targets) -> Tensor:
        outputs = torch.from_numpy(sums).float() + self.base
        return targets.outputs_for(outputs) if self.are_shares else outputs


def boost(x: Block, supervision: Supervision, job: Job) -> Fitted:
    """Each tree fits the gradients of all outputs, and its leaves take a Newton step."""
    from sklearn.tree import DecisionTreeRegressor

    targets, (train, validation, _), settings = supervision.targets, supervision.split, job.training
    x, random, history = x.astype(np.float32), np.random.default_rng(settings.seed), History()
    if sparse.issparse(x):
        x = sparse.csr_matrix((x.data, x.indices.astype("i"), x.indptr.astype("i")), x.shape)
    y, base, grown = targets.encoded(supervision.truth[train]), supervision.constant(), []
    seen, held = x[train], x[validation]
    on_seen, on_held = (base.repeat(len(rows), 1) for rows in (train, validation))
    while not (history.is_finished or history.out_of_time):
        rows = random.permutation(len(train))[: min(len(train) * 4 // 5 + 1, _MAX_ROWS)]
        parts = [o if t.width == 1 else o.softmax(1) for t, o in targets.split(on_seen[rows])]
        expected = torch.cat(parts, 1)
        gradient = (y[rows] - expected).nan_to_num()
        curvature = torch.where(targets.is_class, 2 * expected * (1 - expected), 1)
        tree = DecisionTreeRegressor(
            max_depth=6,
            min_samples_leaf=int(np.clip(len(train) // 50, 1, 20)),
            max_features=0.3 if x.shape[1] > 100 else 0.8,
            random_state=random.integers(2**31),
        ).fit(seen[rows], gradient.numpy())
        leaves, zeros = (
            torch.from_numpy(tree.apply(seen)),
            torch.zeros(tree.tree_.node_count, len(base)),
        )
        step = settings.lr * zeros.index_add(0, leaves[rows], gradient)
        step /= 1 + zeros.index_add(0, leaves[rows], curvature * ~y[rows].isnan())
        grown.append((tree.tree_, step.numpy(), 0))
        on_seen += step[leaves]
        history.training.append(float(supervision.loss(on_seen, train)))
        if len(validation):
            on_held += step[tree.apply(held)]
            history.validation.append(float(supervision.loss(on_held, validation)))
        history.best_epoch = 1 + int(np.argmin(history.validation or history.training))
        history.end_epoch(len(grown), settings, time.monotonic() >= job.deadline)
    trees = Trees.of(base, grown[: history.best_epoch], False)
    return Fitted({}, trees._asdict(), trees.outputs(x, targets), history)


def grow_forest(x: Array, supervision: Supervision, job: Job) -> Fitted:
    """One for each target. On one-hot classes, squared error is Gini impurity."""
    from sklearn.ensemble import RandomForestRegressor

    targets, train, history = supervision.targets, supervision.split.train, History()
    x, forests = x.astype(np.float32), []
    varying = np.flatnonzero((np.ptp(x[train], axis=0) > 0) | (np.arange(x.shape[1]) == 0))
    narrow = np.ascontiguousarray(x[:, varying])
    for target, y in targets.split(targets.encoded(supervision.truth[train])):
        forest = RandomForestRegressor(
            max_features=0.3 if target.classes is None else "sqrt",
            max_samples=_MAX_ROWS if len(train) > 2 * _MAX_ROWS else None,
            random_state=job.training.seed,
            n_jobs=torch.get_num_threads(),
            warm_start=True,
        )
        is_known = ~y[:, 0].isnan().numpy()
        forests.append((forest, train[is_known], y[is_known].squeeze(1).numpy()))
    while not (history.is_finished or history.out_of_time):
        history.best_epoch += 1
        for forest, rows, values in forests:
            forest.set_params(n_estimators=_TREES_PER_EPOCH * history.best_epoch)
            forest.fit(narrow[rows], values)
        history.end_epoch(history.best_epoch, job.training, time.monotonic() >= job.deadline)

    firsts, share = np.cumsum([0, *(t.width for t in targets.each)]), 1 / len(forests[0][0])
    grown = [
        (tree.tree_, share * tree.tree_.value[:, :, 0], first)
        for (forest, *_), first in zip(forests, firsts, strict=False)
        for tree in forest
    ]
    trees, sums = (
        Trees.of(torch.zeros(targets.width), grown, True),
        np.zeros((len(x), targets.width)),
    )
    for tree, values, first in grown:
        sums[:, first : first + values.shape[1]] += values.astype("f")[tree.apply(narrow)]
    trees = trees._replace(features=torch.from_numpy(varying)[trees.features.clamp(min=0)])
    return Fitted({}, trees._asdict(), trees.finished(sums, targets), history)
