"""Trees kept as arrays, and the random forests that scikit-learn grows."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.targets import Targets
from vicinal.features.columns import dense
from vicinal.features.encoders import Block
from vicinal.kernels.memory import as_tensor
from vicinal.tasks.job import Job
from vicinal.tasks.problem import Fitted
from vicinal.tasks.supervision import Supervision
from vicinal.training import History, clock

MAX_ROWS = 20_000  # that one tree is grown on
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
        """Each tree comes with its nodes' values and first output."""
        trees, values, firsts = zip(*grown, strict=True)
        sizes, width = [len(tree.feature) for tree in trees], max(v.shape[1] for v in values)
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
        from vicinal.kernels.cpu.trees import add_leaves

        base, roots, firsts, features, thresholds, children, values, _ = (t.numpy() for t in self)
        self._check()
        used, column = np.unique(features.clip(0), return_inverse=True)
        if not used[-1] < x.shape[1]:
            raise ValueError("The trees use a feature that there is not.")

        def part(rows: slice) -> Array:
            cells = dense(x[rows][:, used]).astype(np.float32)
            total = np.zeros((len(cells), len(base) + values.shape[1]))
            add_leaves(cells, roots, firsts, column, thresholds, children, values, total)
            return self.finished(total[:, : len(base)], targets).numpy()

        return as_tensor(scratch.by_parts(part, x.shape[0], len(used) + len(base)))

    def _check(self) -> None:
        """The kernel trusts what a file says."""
        nodes, trees = len(self.values), len(self.roots)
        shapes = [t.shape for t in self[1:6]], self.values.ndim
        bounds = [(self.roots, nodes), (self.first_outputs, len(self.base) + 1)]
        if shapes != ([(trees,), (trees,), (nodes,), (nodes,), (nodes, 2)], 2) or not (
            all(0 <= each.min() <= each.max() < bound for each, bound in bounds)
            and self.children.max() < nodes
            and {t.dtype for t in (self.roots, self.first_outputs, self.children)} == {torch.int64}
        ):
            raise ValueError("The trees do not fit together.")

    def finished(self, sums: Array, targets: Targets) -> Tensor:
        outputs = torch.from_numpy(sums).float() + self.base
        return targets.outputs_for(outputs) if self.are_shares else outputs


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
            max_samples=MAX_ROWS if len(train) > 2 * MAX_ROWS else None,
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
        history.end_epoch(history.best_epoch, job.training, clock.now() >= job.deadline)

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
