"""The baseline for whole graphs: a forest on what they hold, however it is joined."""

import numpy as np
import torch
from torch import Tensor

from vicinal.tasks.metrics import Array
from vicinal.tasks.supervision import Supervision

_TREES = 100


def forest_outputs(x: Array, supervision: Supervision, seed: int) -> Tensor:
    from sklearn.ensemble import RandomForestRegressor

    targets, train = supervision.targets, supervision.split.train
    encoded = targets.encoded(supervision.truth[train]).split([t.width for t in targets.each], 1)
    x, estimates = x[:, np.ptp(x[train], axis=0) > 0] if np.ptp(x[train], axis=0).any() else x, []
    for target, y in zip(targets.each, map(Tensor.numpy, encoded), strict=True):
        is_known = ~np.isnan(y[:, 0])
        # On one-hot classes, squared error is Gini impurity.
        share = 0.3 if target.classes is None else "sqrt"
        forest = RandomForestRegressor(
            _TREES, max_features=share, random_state=seed, n_jobs=torch.get_num_threads()
        )
        forest.fit(x[train[is_known]], y[is_known] if target.width > 1 else y[is_known, 0])
        # Threads would add the trees up in any order.
        estimates.append(forest.set_params(n_jobs=1).predict(x).reshape(len(x), -1))
    return targets.outputs_for(torch.from_numpy(np.hstack(estimates)))
