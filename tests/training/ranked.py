"""What `test_ranks.py` runs under torchrun. It runs `train_everything` alone too, to compare."""

import os
import signal
import sys

import numpy as np
import polars as pl
import torch

import vicinal
from tests.future.shop import CHURN, shop
from tests.kernels.backends import one_tiling
from tests.samples.market import market
from tests.samples.molecules import molecules
from tests.samples.ratings import ratings
from tests.samples.towns import towns
from vicinal import scratch
from vicinal.cli import main
from vicinal.io import launch, ranks
from vicinal.training import adam, checkpoint


def jobs():
    nodes, edges = towns()
    nodes = nodes.with_columns(nodes["rent"].scatter(range(0, 150, 4), None))  # uneven labels
    people = {"nodes": {"person": nodes}, "edges": {("person", "knows", "person"): edges}}
    people["edges"]["club", "bans", "person"] = pl.DataFrame({"source": ["c"], "target": ["p000"]})
    people["edges"]["person", "sues", "person"] = edges[:0]
    sampled = {"fanout": "3,2", "batch_size": 31}
    dated_nodes, dated_edges = market(is_typed=True)
    dated = {"nodes": dated_nodes, "edges": dated_edges, "time_column": "day"}
    return {
        "link with times": sampled | dated | {"model": "gcn", "baselines": False},
        "node": people | sampled | {"model": "gcn", "label": ["town", "rent"]},
        "edge": sampled | {"edges": ratings(), "bipartite": True, "model": "gat", "label": "stars"},
        "link": sampled | {"nodes": nodes, "edges": edges, "model": "sage", "baselines": False},
        "future": sampled
        | CHURN
        | {"database": shop(), "model": "typed-gnn", "refit": False, "baselines": False},
        "graph": {"graphs": molecules()[::2], "label": "score", "model": "gin", "norm": "none"}
        | {"batch_size": 3},  # some batches are too small to split
    }


def train_everything():
    """For each task, the first steps' gradients and the final predictions."""
    step, found = adam.Adam.step, {}

    def recorded(self):
        grads = [torch.zeros_like(p) if p.grad is None else p.grad for p, *_ in self._state]
        steps.append(np.concatenate([each.flatten() for each in grads]))
        step(self)

    adam.Adam.step = recorded
    try:
        for name, options in jobs().items():
            steps = []
            quick = {"epochs": 1, "hidden": 8, "dropout": 0.0, "lr": 1e-4}
            result = vicinal.fit(name.split()[0], **options, **quick)
            found[name] = np.stack(steps[:3]), result.predictions
    finally:
        adam.Adam.step = step
    return found


def die_once_in_epoch_four():
    checkpoint.SECONDS_BETWEEN_SAVES, checkpoint._MOST_TIME_SAVING = 0, 1e9
    end_epoch = checkpoint.History.end_epoch

    def dying(self, epoch, *rest, **named):
        print(f"attempt {launch.restarts()} epoch {epoch}")
        if (epoch, ranks.rank(), launch.restarts()) == (4, 1, 0):
            os.kill(os.getpid(), signal.SIGKILL)
        end_epoch(self, epoch, *rest, **named)

    checkpoint.History.end_epoch = dying


if __name__ == "__main__":
    if sys.argv[1] == "everything":
        scratch.LARGE_BYTES, scratch.CELLS_AT_ONCE = 500, 2000
        with one_tiling(), launch.joined():
            torch.save(train_everything(), f"rank-{ranks.rank()}.pt")
            vicinal.fit("node", **jobs()["node"] | {"model": "auto", "time_budget": 2}, out="auto")
    else:
        die_once_in_epoch_four()
        with one_tiling():
            main()
