"""Gradient-boosted trees."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.features.encoders import Block
from vicinal.io import ranks
from vicinal.tasks.job import Job
from vicinal.tasks.problem import Fitted
from vicinal.tasks.supervision import Supervision
from vicinal.tasks.trees import MAX_ROWS, Trees
from vicinal.training import History, clock

_DEPTH = 6
_MOST_CELLS = 2_000_000  # that are not zero, in the rows that all the trees draw theirs from


class Tree(NamedTuple):
    """With the names of scikit-learn's, which `Trees.of` takes too."""

    feature: Array
    threshold: Array
    children_left: Array  # -1 at a leaf
    children_right: Array


def boost(x: Block, supervision: Supervision, job: Job) -> Fitted:
    """Each tree fits the gradients of all outputs, and its leaves take a Newton step."""
    targets, (train, validation, _), settings = supervision.targets, supervision.split, job.training
    random, history = np.random.default_rng(settings.seed), History()
    most = max(_MOST_CELLS * x.shape[0] // max(x.size, 1), MAX_ROWS)
    train, validation = (
        random.choice(rows, limit, replace=False) if len(rows) > limit else rows
        for rows, limit in ((train, most), (validation, most // 2))
    )
    columns, size = sorted_columns(x[np.r_[train, validation]]), len(train)
    y, base, grown = targets.encoded(supervision.truth[train]), supervision.constant(), []
    outputs, fewest = base.repeat(columns.shape[0], 1), int(np.clip(size // 50, 1, 20))
    while not (history.is_finished or history.out_of_time):
        rows = random.permutation(size)[: min(size * 4 // 5 + 1, MAX_ROWS)]
        parts = [o if t.width == 1 else o.softmax(1) for t, o in targets.split(outputs[rows])]
        expected = torch.cat(parts, 1)
        gradient = (y[rows] - expected).nan_to_num()
        curvature = torch.where(targets.is_class, 2 * expected * (1 - expected), 1)
        share = 0.3 if x.shape[1] > 100 else 0.8
        tree, found = grow(columns, rows, gradient.numpy(), fewest, share, random)
        leaves, zeros = torch.from_numpy(found), torch.zeros(len(tree.feature), len(base))
        step = settings.lr * zeros.index_add(0, leaves[rows], gradient)
        step /= 1 + zeros.index_add(0, leaves[rows], curvature * ~y[rows].isnan())
        grown.append((tree, step.numpy(), 0))
        outputs += step[leaves]
        history.training.append(ranks.agreed(float(supervision.loss(outputs[:size], train))))
        if len(validation):
            loss = float(supervision.loss(outputs[size:], validation))
            history.validation.append(ranks.agreed(loss))
        history.best_epoch = 1 + int(np.argmin(history.validation or history.training))
        history.end_epoch(len(grown), settings, clock.now() >= job.deadline)
    trees = Trees.of(base, grown[: history.best_epoch], False)
    if not job.is_only_scored:
        return Fitted({}, trees._asdict(), trees.outputs(x, targets), history)
    held = np.concatenate(supervision.split[1:])
    outputs = torch.from_numpy(np.zeros((x.shape[0], len(base)), np.float32))
    for part in scratch.slices(len(held), x.shape[1]):
        outputs[held[part]] = trees.outputs(x[held[part]], targets)
    return Fitted({}, trees._asdict(), outputs, history)


def sorted_columns(x: Block) -> Any:
    """A CSC matrix whose entries ascend by value."""
    columns = sparse.csc_array(x, dtype=np.float32)
    columns.eliminate_zeros()
    for first, end in zip(columns.indptr, columns.indptr[1:], strict=False):
        if end - first > 1:
            order = first + columns.data[first:end].argsort(kind="stable")
            columns.data[first:end], columns.indices[first:end] = (
                columns.data[order],
                columns.indices[order],
            )
    return columns


def grow(
    columns: Any, rows: Array, y: Array, fewest: int, share: float, random: np.random.Generator
) -> tuple[Tree, Array]:
    """A tree for `y` on `rows`, and every row's leaf. Each level sees a `share` of the features."""
    from vicinal.kernels.cpu.trees import LANES, best_splits

    (size, width), first, nodes, levels = columns.shape, 0, 1, list[Any]()
    arrays = (
        columns.indptr.astype(np.int64),
        columns.indices.astype(np.int32, copy=False),
        columns.data,
    )
    leaf, wanted = (
        np.zeros(size, np.int64),
        np.zeros((size, y.shape[1] // LANES * LANES + LANES), "f"),
    )
    wanted[rows, : y.shape[1]], wanted[:, -1] = y, 1
    while nodes and len(levels) < _DEPTH:
        place = np.full(size, -1, np.int32)
        place[rows] = (leaf[rows] - first).clip(-1)
        tried = random.permutation(width)[: max(int(share * width), min(width, 1))]
        feature, threshold = best_splits(arrays, tried, place, wanted, nodes, fewest)
        splitting = np.flatnonzero(feature >= 0)
        left = np.full(nodes, -1)
        left[splitting] = first + nodes + 2 * np.arange(len(splitting))
        # Rows go the way of a zero, and then those that hold something else are put right.
        after_zero = np.where(left < 0, first + np.arange(nodes), left + (threshold < 0))
        before, leaf = leaf, np.r_[np.arange(first), after_zero][leaf]
        for node in splitting:
            span = slice(*columns.indptr[feature[node] :][:2])
            is_own = before[columns.indices[span]] == first + node
            is_right = columns.data[span][is_own] > threshold[node]
            leaf[columns.indices[span][is_own]] = left[node] + is_right
        levels.append((feature, threshold, left))
        first, nodes = first + nodes, 2 * len(splitting)
    levels.append((np.full(nodes, -1), np.zeros(nodes), np.full(nodes, -1)))
    feature, threshold, left = map(np.concatenate, zip(*levels, strict=True))
    return Tree(feature, threshold, left, left + (left >= 0)), leaf
