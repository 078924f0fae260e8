"""Sampled GraphSAGE beside DGL's, two ranks beside one, and sampled accuracy beside full-batch.

python -m benchmarks.sampled DATA [--parts dgl ranks accuracy]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

import vicinal
from benchmarks import contenders, timing
from benchmarks.large import write_tables
from benchmarks.workloads import DROPOUT, WORKLOADS, Workload
from vicinal.io import launch
from vicinal.training import loop

FANOUT, BATCH, SEEDS, REPEATS = [15, 10, 5], 1024, 20 * 1024, 3


def ours(work: Workload, seeds: torch.Tensor, trains: bool) -> tuple[Any, Callable]:
    network, graph = contenders.ours("sage", work)
    sampler = vicinal.sampling.NeighbourSampler(graph, FANOUT, features=work.x if trains else None)

    def epoch() -> Iterator[Any]:
        for sample in sampler.batches(seeds, BATCH, threads=None if trains else os.cpu_count()):
            yield (
                (network(sample.x, sample.blocks), seeds[sample.rows])
                if trains
                else len(sample.nodes)
            )

    return network, epoch


def dgl(work: Workload, seeds: torch.Tensor, trains: bool, workers: int) -> tuple[Any, Callable]:
    network, graph = contenders.dgl("sage", work)
    from dgl.dataloading import DataLoader, NeighborSampler

    sampler = NeighborSampler(FANOUT[::-1])  # it lists the fan-outs by layer, and not by hop
    loader = DataLoader(
        graph.long(),
        seeds,
        sampler,
        batch_size=BATCH,
        shuffle=True,
        num_workers=workers,
        persistent_workers=workers > 0,
    )

    def outputs(nodes: torch.Tensor, blocks: list[Any]) -> torch.Tensor:
        h = work.x.index_select(0, nodes)
        for conv, block in zip(network.convs[:-1], blocks, strict=False):
            h = torch.nn.functional.dropout(conv(block, h).relu(), DROPOUT)
        return network.convs[-1](blocks[-1], h)

    def epoch() -> Iterator[Any]:
        for nodes, own, blocks in loader:
            yield (outputs(nodes, blocks), own) if trains else len(nodes)

    return network, epoch


def timed(data: Path, graph: str, trains: bool, workers: int | None) -> tuple[float, float]:
    """An epoch's seconds, and if it only samples, the nodes that it reached."""
    work = WORKLOADS[graph](data)._replace(num_layers=len(FANOUT))
    seeds = torch.randperm(len(work.x), generator=torch.Generator().manual_seed(0))[:SEEDS]
    network, epoch = (
        ours(work, seeds, trains) if workers is None else dgl(work, seeds, trains, workers)
    )
    optimiser, times = torch.optim.Adam(network.parameters(), 0.001, fused=True), []
    for _ in range(1 + REPEATS):
        start, reached = time.perf_counter(), 0
        for each in epoch():
            if trains:
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(each[0], work.y[each[1]]).backward()
                optimiser.step()
            else:
                reached += each
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]), reached


def beside_dgl(data: Path) -> None:
    print(
        "| Graph | Work | Vicinal, s | DGL with 0 and 2 workers, s | Ratio |\n" + "|---" * 5 + "|"
    )
    for graph in "tolokers", "synthetic":
        for trains in True, False:
            runs = []
            for workers in None, 0, 2:
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    runs.append(pool.submit(timed, data, graph, trains, workers).result())
            (own, *theirs), reached = zip(*runs, strict=True)
            assert max(reached) <= 1.02 * min(reached)  # the same work
            cells = graph, "An epoch" if trains else "Sampling alone", f"{own:.2f}"
            cells += (" / ".join(f"{each:.2f}" for each in theirs), f"{min(theirs) / own:.1f}×")
            print("|", " | ".join(cells), "|", flush=True)


def time_epochs(graph: Path) -> None:
    """Run by each rank. Rank 0 prints the median epoch, without the first."""
    epoch, times = loop._epoch, []

    def timed_epoch(*arguments: Any) -> float:
        start, loss = time.perf_counter(), epoch(*arguments)
        times.append(time.perf_counter() - start)
        return loss

    loop._epoch = timed_epoch
    with launch.joined():
        job = {"label": "label", "split_column": "split", "model": "sage", "baselines": False}
        vicinal.fit("node", edges=graph, fanout=FANOUT, hidden=128, epochs=1 + REPEATS, **job)
        if launch.is_main_process():
            print(statistics.median(times[1:]))


def two_ranks(_data: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_tables(folder := Path(name), 500_000)
        vicinal.prepare(nodes=folder / "nodes", edges=folder / "edges", out=folder / "graph")
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
        own = ["-m", __spec__.name, str(folder / "graph"), "--as-rank"]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        one, two = (
            float(
                subprocess.check_output([*torchrun, "--nproc-per-node", n, *own], env=environment)
            )
            for n in "12"
        )
    print(f"An epoch: {one:.2f} s on one rank, {two:.2f} s on two, {one / two:.2f}×")


def accuracy(data: Path) -> None:
    folder = data / "facebook-pages"
    tables = {
        "nodes": [folder / "target.csv", folder / "features.json"],
        "edges": folder / "edges.csv",
    }
    job = tables | {"label": "page_type", "baselines": False}
    for model in "sage", "gcn":
        for fanout in "off", "15,10":
            runs = [
                vicinal.fit("node", **job, model=model, fanout=fanout, seed=k) for k in range(2)
            ]
            scores = [f"{100 * each.metrics['test']['accuracy']:.1f}" for each in runs]
            print(f"{model}, --fanout {fanout}: {', '.join(scores)}", flush=True)


def main() -> None:
    parts = {"dgl": beside_dgl, "ranks": two_ranks, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.as_rank:
        timing.restart_with(timing.TUNED_ALLOCATOR)
    for part in [time_epochs] if options.as_rank else map(parts.get, options.parts):
        part(options.data)


if __name__ == "__main__":
    main()
