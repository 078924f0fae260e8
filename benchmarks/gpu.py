"""Runs the GPU tests, then times a training step beside PyG's edge list, CSR and compiled forms.

PYTHONPATH=src python -m benchmarks.gpu

It needs only PyTorch, Triton, NumPy, SciPy, Numba, pytest and PyG.
"""

import argparse
import math
import statistics
import subprocess
import sys
import warnings
from pathlib import Path

import torch

from benchmarks import contenders
from benchmarks.timing import median_ms
from benchmarks.workloads import Workload, skewed

MODELS = "gcn", "sage", "gat", "gatv2", "transformer", "gin"
GRAPHS = (170_000, 1_152_000), (50_000, 2_500_000), (1_000_000, 5_000_000)  # nodes, edges
SET_UPS = "Vicinal", "PyG list", "PyG CSR", "PyG compiled"
TESTS = "tests/kernels/test_against_reference.py", "tests/kernels/test_gpu.py"


def measure(
    set_up: str, model: str, work: Workload, device: str
) -> tuple[float, float, torch.Tensor]:
    """Milliseconds, peak megabytes above the data, and some outputs."""
    build = contenders.CONTENDERS["PyG list" if set_up == "PyG compiled" else set_up]
    network, graph = build(model, work)
    network, graph, x, y = (each.to(device) for each in (network, graph, work.x, work.y))
    with torch.no_grad():
        logits = network.eval()(x, graph)[:1000].cpu()
    optimiser = torch.optim.Adam(network.train().parameters(), lr=0.001, fused=True)
    if set_up == "PyG compiled":
        torch.compiler.reset()
        network = torch.compile(network)

    def step() -> None:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(x, graph), y).backward()
        optimiser.step()
        torch.cuda.synchronize() if x.is_cuda else None

    if not x.is_cuda:
        return median_ms(step), math.nan, logits
    torch.cuda.reset_peak_memory_stats()
    milliseconds = median_ms(step)
    return milliseconds, (torch.cuda.max_memory_allocated() - x.nbytes) / 1e6, logits


def compare(model: str, work: Workload, device: str) -> float | None:
    """Prints a row, and returns our lead over the fastest set-up that ran."""
    runs = {}
    for set_up in SET_UPS:
        try:
            runs[set_up] = measure(set_up, model, work, device)
        except RuntimeError as error:  # most often, out of memory
            if set_up == SET_UPS[0]:
                raise
            print(f"{set_up}, {model}: {str(error).splitlines()[0]}", file=sys.stderr)
    (ours, _, logits), *peers = runs.values()
    for *_, theirs in peers:  # the same work gives the same answer
        torch.testing.assert_close(theirs, logits, rtol=0, atol=1e-3 * float(logits.abs().max()))
    ratio = min(each[0] for each in peers) / ours if peers else None
    times, peaks = (
        " / ".join(f"{runs[s][k]:.1f}" if s in runs else "–" for s in SET_UPS) for k in range(2)
    )
    lead = "–" if ratio is None else f"{ratio:.1f}×"
    print(f"| {work.edge_index.shape[1]:,} | {model} | {times} | {lead} | {peaks} |", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--skip-tests", action="store_true")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, with one tiny graph")
    options = parser.parse_args()
    if not (options.rehearse or torch.cuda.is_available()):
        parser.error("PyTorch sees no GPU. --rehearse tries this script without one.")
    if not options.skip_tests:
        pytest = [sys.executable, "-m", "pytest", "-q", "--noconftest", "-k", "not [cpu", *TESTS]
        subprocess.run(pytest, cwd=Path(__file__).parents[1], check=True)

    warnings.filterwarnings("error", "The Triton kernel")  # or the reference would be timed
    device = "cpu" if options.rehearse else "cuda"
    print(device if options.rehearse else torch.cuda.get_device_name(), "in float32.")
    print(f"Each cell: {' / '.join(SET_UPS)}.\n")
    print("| Arcs | Model | Step, ms | Ratio | Peak memory, MB |\n" + "|---" * 5 + "|")
    works = (skewed(*size) for size in ([(500, 2000)] if options.rehearse else GRAPHS))
    ratios = [compare(model, work, device) for work in works for model in options.models]
    print(f"\nGeometric mean: {statistics.geometric_mean(filter(None, ratios)):.1f}×")


if __name__ == "__main__":
    main()
