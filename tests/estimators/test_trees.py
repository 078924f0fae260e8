"""Our regression trees, against scikit-learn's."""

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from vicinal.data.targets import Target, Targets
from vicinal.tasks.boosting import grow, sorted_columns
from vicinal.tasks.trees import Trees


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_same_leaves(form):
    random = np.random.default_rng(0)
    x = (
        random.normal(size=(400, 6)) * (random.random((400, 6)) < [1, 1, 0.5, 0.5, 0.1, 0])
    ).astype("f")
    x[:, 1] = x[:, 1].round()
    y, rows = (np.sin(3 * x[:, :3]) + x[:, 3:]).astype("f"), np.arange(300)
    tree, leaves = grow(sorted_columns(form(x)), rows, y[rows], 10, 1.0, random)
    theirs = DecisionTreeRegressor(max_depth=6, min_samples_leaf=10).fit(x[rows], y[rows]).apply(x)
    assert len(set(zip(leaves, theirs, strict=True))) == len(set(leaves)) == len(set(theirs)) > 15

    stored = Trees.of(torch.zeros(1), [(tree, np.arange(len(tree.feature))[:, None], 0)], False)
    targets = Targets([Target("y", None)])
    assert stored.outputs(form(x), targets)[:, 0].tolist() == leaves.tolist()
    with pytest.raises(ValueError, match="do not fit together"):
        stored._replace(children=stored.children * 2).outputs(x, targets)
