"""Trees that are saved as arrays predict what scikit-learn's own objects do."""

import numpy as np
import polars as pl
import pytest
import torch
from scipy import sparse

import vicinal
from vicinal.data.target import Target
from vicinal.data.targets import Targets
from vicinal.estimators import boosting
from vicinal.estimators.trees import TreeArrays
from vicinal.settings import Settings
from vicinal.store.checking import DamagedError

RANDOM = np.random.default_rng(0)
X = (RANDOM.normal(size=(400, 6)) * (RANDOM.random((400, 6)) < 0.6)).astype("f")
SIGNAL = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2]
NO_ROWS = X[:0], np.empty(0)


def boosted(target, y):
    settings = Settings(family="node", epochs=8, lr=0.3)
    booster = boosting._Booster(target, settings, (X, y), NO_ROWS, boosting.BoostedTrees.tree_shape)
    for rounds in 2, 8:
        booster.grow_to(rounds)
    return booster, TreeArrays.of(booster.base(), booster.trees(), are_shares=False)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seen", [None, [0, 1], [0, 1, 2], [1, 3], [0, 2, 3]], ids=str)
def test_the_arrays_give_the_boosters_outputs(seen, form):
    target = Target("y", seen and list(range(max(seen) + 1)))
    y = (
        SIGNAL
        if seen is None
        else np.array(seen, float)[SIGNAL.argsort().argsort() * len(seen) // 400]
    )
    booster, trees = boosted(target, y)
    estimate = target.estimate(TreeArrays.load(trees.state()).outputs(form(X), Targets([target])))
    if seen is None:
        np.testing.assert_allclose(estimate, booster._model.predict(X), atol=1e-5)
    else:
        np.testing.assert_allclose(estimate[:, seen], booster._model.predict_proba(X), atol=1e-3)


def test_arrays_that_do_not_fit_together_reach_no_kernel():
    state = boosted(Target("y", None), SIGNAL)[1].state()
    for forged in {"children": state["children"] * 2}, {"first_outputs": torch.tensor([9] * 8)}:
        with pytest.raises(DamagedError, match="do not fit together"):
            TreeArrays.load(state | forged)


def test_every_training_row_is_used_however_many_columns_there_are(monkeypatch):
    rows = 3000
    words = RANDOM.integers(900, size=(rows, 4))
    nodes = pl.DataFrame(
        {
            "id": range(rows),
            "text": [
                " ".join(f"w{k}" for k in row) + f" key{n % 2}" for n, row in enumerate(words)
            ],
            "y": np.arange(rows) % 2,
        }
    )
    shapes = []
    grow_to = boosting._Booster.grow_to

    def watched(booster, rounds):
        shapes.append(booster._x.shape)
        grow_to(booster, rounds)

    monkeypatch.setattr(boosting._Booster, "grow_to", watched)
    edges = pl.DataFrame({"source": [0], "target": [1]})
    options = {"model": "trees", "epochs": 15, "baselines": False}
    metrics = vicinal.fit("node", nodes=nodes, edges=edges, label="y", **options).metrics
    assert shapes[0][0] == metrics["rows"]["train"]
    assert shapes[0][1] < 200
    assert metrics["test"]["accuracy"] == 1


def wide_job(rows):
    """Of 120 columns, only the product of the last two matters."""
    x = RANDOM.normal(size=(rows, 120)).astype("f")
    y = x[:, -1] * (x[:, -2] > 0) + 0.3 * RANDOM.normal(size=rows)
    nodes = pl.DataFrame(x).with_row_index("id").with_columns(y=y)
    edges = pl.DataFrame({"source": [0], "target": [1]})
    return {"nodes": nodes, "edges": edges, "label": "y", "model": "trees", "baselines": False}


def test_screening_keeps_the_columns_that_matter():
    result = vicinal.fit("node", **wide_job(5100), epochs=30)
    used = np.unique(result.predictor._model.ensemble.lead.trees.features)
    assert 20 < len(used) <= 65  # A leaf names the first column.
    assert result.metrics["test"]["r2"] > 0.75


def test_bags_are_averaged():
    job = wide_job(300) | {"epochs": 20, "lr": 0.3}
    one, five = (vicinal.fit("node", **job, bags=bags).metrics["test"] for bags in (1, 5))
    assert five["rmse"] < one["rmse"]
