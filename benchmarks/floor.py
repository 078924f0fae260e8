"""A training step beside the least time that it could take here, on one thread, and in bfloat16.

python -m benchmarks.floor DATA [--graphs synthetic ...] [--models gcn ...]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.timing import TUNED_ALLOCATOR, restart_with, seconds
from benchmarks.training_step import actions
from benchmarks.workloads import HEADS, WORKLOADS, Workload
from vicinal.kernels import cpu
from vicinal.ops.features import as_features

GRAPHS = "tolokers", "facebook-pages", "synthetic"
MODELS = "gcn", "sage", "gat", "gin"
SECONDS, LEAST_ROUNDS = 6, 5


class Machine(NamedTuple):
    flops: float
    bytes_per_second: float
    cache_bytes: int


@torch.no_grad()
def measure_machine() -> Machine:
    """The best of our products and two BLAS libraries', and the better of a copy and a read."""

    def best(*candidates: Callable[[], object]) -> float:
        return min(seconds(each) for each in candidates for _ in range(10))

    x, w, out = torch.randn(100_000, 512), torch.randn(512, 256), torch.empty(100_000, 256)
    product = best(
        lambda: cpu.product(x, w, None),
        lambda: torch.mm(x, w, out=out),
        lambda: x.numpy() @ w.numpy(),
    )
    time.sleep(1)  # NumPy's threads spin for a while
    twin = x.clone()
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return Machine(
        2 * x.numel() * w.shape[1] / product,
        max(2 * x.nbytes / best(lambda: twin.copy_(x)), x.nbytes / best(x.sum)),
        max(int(path.read_text().strip("K\n")) for path in sizes) * 1024,
    )


def floor_seconds(model: str, work: Workload, machine: Machine) -> float:
    """The products' arithmetic, plus the traffic of the sparse ones. All else is taken to be free.

    A gather misses the last-level cache as often as a random row of its matrix would.
    """
    nodes, is_sparse = len(work.x), not torch.is_tensor(as_features(work.x))
    arcs = work.edge_index.shape[1] + nodes * (model != "sage")
    widths = [work.x.shape[1], *[work.hidden] * (work.num_layers - 1), work.classes]
    flops = traffic = 0.0
    for layer, (before, after) in enumerate(pairwise(widths)):
        cells = int(work.x.count_nonzero()) if layer == 0 and is_sparse else nodes * before
        # Forward, then for the weights' gradient and, past the first layer, the input's.
        flops += 2 * cells * after * (3 if layer else 2) * (2 if model == "sage" else 1)
        flops += 2 * nodes * after * after * 3 * (model == "gin")
        if layer == 0 and not is_sparse and model != "gat":
            continue  # its aggregate is a constant
        width = after if model == "gat" else min(before, after)
        flops += 2 * arcs * width * (3 if model == "gat" else 2)
        misses = max(1 - machine.cache_bytes / (4 * nodes * width), 0)
        values = HEADS if model == "gat" and layer < work.num_layers - 1 else 1
        traffic += 2 * (4 * arcs * (1 + values) + misses * 4 * width * (arcs + nodes))
    return flops / machine.flops + traffic / machine.bytes_per_second


def in_turns(model: str, work: Workload) -> list[float]:
    """Median steps as usual, on one thread and, if the processor has it, in bfloat16."""
    threads = torch.get_num_threads()
    step = actions("Vicinal", model, work)[1]
    variants = [(threads, step), (1, step)]
    if torch.cpu.get_capabilities().get("avx512_bf16"):
        variants.append((threads, actions("Vicinal", model, work, bfloat16=True)[1]))
    times: list[list[float]] = [[] for _ in variants]
    while len(times[0]) < LEAST_ROUNDS or sum(map(sum, times)) < SECONDS:
        for own, (count, action) in zip(times, variants, strict=True):
            torch.set_num_threads(count)
            action()
            own.append(seconds(action))
    torch.set_num_threads(threads)
    return list(map(statistics.median, times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--graphs", nargs="+", choices=WORKLOADS, default=GRAPHS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    restart_with(TUNED_ALLOCATOR)
    machine = measure_machine()
    print(f"{machine.flops / 1e9:.0f} GFLOP/s, {machine.bytes_per_second / 1e9:.0f} GB/s\n")
    print("| Graph | Model | Step, ms | Floor, ms | Step / floor | Threads | bfloat16 |")
    print("|---" * 7 + "|")
    for graph in options.graphs:
        work = WORKLOADS[graph](options.data)
        for model in options.models:
            step, alone, *narrow = in_turns(model, work)
            floor = floor_seconds(model, work, machine)
            cells = [graph, model, *(f"{1000 * each:.3g}" for each in (step, floor))]
            cells += [f"{each:.2f}×" for each in (step / floor, alone / step)]
            cells += [f"{step / each:.2f}×" for each in narrow] or ["–"]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
