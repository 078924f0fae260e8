"""Times an epoch on NCI1 beside PyG, and measures the memory that predicting molecules takes.

python -m benchmarks.whole_graphs DATA [--only epoch]
"""

import argparse
import copy
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

import vicinal
from benchmarks import timing
from benchmarks.contenders import plain
from vicinal.estimators.graph_network import GraphNetwork
from vicinal.features.packed_graphs import PackedGraphs
from vicinal.notes import Notes
from vicinal.settings import Request, Sources
from vicinal.tasks.graph import GraphTask
from vicinal.training import Run
from vicinal.training.adam import Adam


class PygTwin(nn.Module):
    """`fit graph --model gin`'s network, with its weights."""

    def __init__(self, ours: Any, dropout: float, mean_size: float) -> None:
        from torch_geometric.nn import GINConv

        super().__init__()
        gnn, self.drop, self.mean_size = ours.backbone, nn.Dropout(dropout), mean_size
        self.input = plain(gnn.input)
        self.convs = nn.ModuleList(GINConv(copy.deepcopy(conv.nn)) for conv in gnn.convs)
        self.convs.load_state_dict(gnn.convs.state_dict())
        self.norms = nn.ModuleList(nn.BatchNorm1d(norm.num_features) for norm in gnn.norms)
        self.readout = plain(ours.readout.f.output)
        self.head = nn.Sequential(
            plain(ours.head.hidden), nn.ReLU(), self.drop, plain(ours.head.output)
        )

    def forward(self, batch: Any) -> Tensor:
        from torch_geometric.nn import global_add_pool

        h = self.drop(self.input(batch.x).relu())
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = self.drop(norm(conv(h, batch.edge_index) + h).relu())
        pooled = global_add_pool(h, batch.batch, batch.num_graphs)
        return self.head(self.readout(pooled) / self.mean_size)


def pyg_epoch(twin: PygTwin, packed: PackedGraphs, y: Tensor, size: int, ours: Any) -> Callable:
    from torch_geometric.data import Batch, Data
    from torch_geometric.loader import DataLoader

    singles = (packed.batch(np.array([row])) for row in range(len(y)))
    graphs = [Data(b.x, b.graph.edge_index, y=y[[k]]) for k, b in enumerate(singles)]
    expected = ours.eval()(packed.batch(np.arange(50)))  # the same work gives the same answer
    torch.testing.assert_close(twin.eval()(Batch.from_data_list(graphs[:50])), expected)
    loader = DataLoader(graphs, size, shuffle=True)
    optimiser = torch.optim.Adam(twin.train().parameters(), 0.001, fused=True)

    def run() -> None:
        for batch in loader:
            optimiser.zero_grad()
            nn.functional.cross_entropy(twin(batch), batch.y).backward()
            optimiser.step()

    return run


def epoch(data: Path) -> None:
    run = Run(Notes(quiet=True))
    options = {"model": "gin", "val_fraction": 0, "test_fraction": 0}
    request = Request.of("graph", Sources(graphs=data / "nci1/NCI1.zip"), None, options)
    problems = GraphTask.problems(request, run)
    problem = problems.build(problems.splits[0], run)
    y = torch.tensor(problem.rows.truth[:, 0]).long()

    print("| Width | Batch | Vicinal, ms | PyG, ms | Ratio |\n|---|---|---|---|---|")
    for hidden, batch_size in (64, 64), (32, 32), (32, 128), (128, 128):
        settings = problem.request.resolve(
            {"hidden": hidden, "batch_size": batch_size, "epochs": 1}
        )
        estimator = GraphNetwork(settings, problem.targets)
        estimator.fit(problem.data, problem.train, problem.validation, run)
        network = estimator.build(settings)
        twin = PygTwin(network, settings.dropout, estimator.shape["mean_size"])
        theirs = pyg_epoch(twin, estimator.graphs(problem.data, run), y, batch_size, network)
        batches = estimator.objective(problem.data, problem.train, problem.validation, run)
        optimiser = Adam(network.parameters(), 0.001, 0)

        def ours(
            batches: Any = batches, network: Any = network, optimiser: Any = optimiser
        ) -> None:
            for loss in batches.training_losses(network.train()):
                loss.backward()
                optimiser.step()

        a, b = timing.in_turns({"Vicinal": ours}, {"PyG": theirs}, rounds=5).values()
        print(f"| {hidden} | {batch_size} | {a:,.0f} | {b:,.0f} | {b / a:.1f}× |", flush=True)


def memory(data: Path) -> None:
    table = pl.read_csv(data / "tox21/tox21.csv")
    with tempfile.TemporaryDirectory() as folder:
        quick = {"model": "gine", "epochs": 1, "baselines": False}
        vicinal.fit("graph", graphs=table, label="SR-MMP", out=folder, **quick)
        usual = {k: value for k, value in os.environ.items() if k not in timing.TUNED_ALLOCATOR}
        for rows in 20_000, 200_000:
            table.select("smiles").sample(rows, with_replacement=True, seed=0).write_csv(
                f"{folder}/in.csv"
            )
            line = (
                "-m",
                "vicinal",
                "predict",
                "model.vicinal",
                "--graphs",
                "in.csv",
                "--out",
                "out.csv",
            )
            start, process = (
                time.perf_counter(),
                subprocess.Popen([sys.executable, *line], cwd=folder, env=usual),
            )
            # Not the child's own peak in ru_maxrss, which starts at its parent's size.
            status, peak = Path(f"/proc/{process.pid}/status"), 0
            while process.poll() is None:
                time.sleep(0.2)
                peak = max(peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status.read_text())), 0)
            print(f"{rows:,} molecules: {peak / 1024:.0f} MB, {time.perf_counter() - start:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["epoch", "memory"])
    options = parser.parse_args()
    if options.only != "memory":
        timing.restart_with(timing.TUNED_ALLOCATOR)
        epoch(options.data)
    if options.only != "epoch":
        memory(options.data)


if __name__ == "__main__":
    main()
