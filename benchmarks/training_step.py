"""Times a training step and an inference pass, and measures peak memory, beside PyG and DGL.

python -m benchmarks.training_step DATA [--graphs cora ...] [--models gcn ...]
"""

import argparse
import ctypes
import multiprocessing
import re
import statistics
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import vicinal
from benchmarks.contenders import CONTENDERS, MODELS, UNSUPPORTED
from benchmarks.workloads import WORKLOADS, Workload

SECONDS_PER_TIMING = 1.5
MIN_REPEATS = 3


class Measurement(NamedTuple):
    step_ms: float
    inference_ms: float
    peak_mb: float
    logits: np.ndarray


def median_ms(action: Callable[[], object]) -> float:
    action()
    times: list[float] = []
    while len(times) < MIN_REPEATS or sum(times) < SECONDS_PER_TIMING:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def memory_mb(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def actions(
    contender: str, model: str, work: Workload, bfloat16: bool = False
) -> tuple[Callable, Callable]:
    network, graph = CONTENDERS[contender](model, work)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.001, fused=True)

    def infer() -> torch.Tensor:
        with torch.no_grad():
            return network.eval()(work.x, graph)

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16) if bfloat16 else nullcontext():
            loss = torch.nn.functional.cross_entropy(network.train()(work.x, graph), work.y)
        loss.backward()
        optimiser.step()

    return infer, step


def measure(contender: str, model: str, graph: str, data: Path) -> Measurement:
    warnings.simplefilter("ignore")
    work = WORKLOADS[graph](data)
    # A small run loads the libraries, which are no part of the memory that a graph costs.
    few = work.edge_index[:, (work.edge_index < 500).all(0)]
    for action in actions(contender, model, Workload(work.x[:500], few, work.y[:500], *work[3:])):
        action()
    vicinal.ops.empty_cache()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    loaded = memory_mb("VmRSS")

    infer, step = actions(contender, model, work)
    logits = infer()[:1000].numpy().copy()
    inference_ms = median_ms(infer)  # first, so that it reuses nothing that training has cached
    return Measurement(median_ms(step), inference_ms, memory_mb("VmHWM") - loaded, logits)


def in_new_process(*arguments: object) -> Measurement:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--graphs", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS[:4])
    options = parser.parse_args()

    order = " / ".join(CONTENDERS)
    print(f"Each cell: {order}.")
    print("PyG has no CSR form of cheb. Ratios are against the fastest peer.\n")
    print("| Graph | Model | Step, ms | Ratio | Inference, ms | Ratio | Peak memory, MB |")
    print("|---|---|---|---|---|---|---|")
    ratios = []
    for graph in options.graphs:
        for model in options.models:
            able = [name for name in CONTENDERS if (name, model) not in UNSUPPORTED]
            runs = [in_new_process(name, model, graph, options.data) for name in able]
            steps, passes, peaks, logits = zip(*runs, strict=True)
            for theirs in logits[1:]:  # the same work gives the same answer
                np.testing.assert_allclose(theirs, logits[0], atol=1e-3 * abs(theirs).max())
            step, inference = (min(times[1:]) / times[0] for times in (steps, passes))
            ratios.append((step, inference))
            cells = [graph, model, _cell(steps), f"{step:.1f}×", _cell(passes)]
            print("|", " | ".join([*cells, f"{inference:.1f}×", _cell(peaks)]), "|", flush=True)
    for name, column in zip(["Step", "Inference"], zip(*ratios, strict=True), strict=True):
        mean = statistics.geometric_mean(column)
        print(f"\n{name}: geometric mean {mean:.1f}×, least {min(column):.1f}×.")


def _cell(values: tuple[float, ...]) -> str:
    return " / ".join(f"{value:.{1 if value < 10 else 0}f}" for value in values)


if __name__ == "__main__":
    main()
