"""Times a training step and an inference pass beside PyG and DGL, with the tuned allocator.

python -m benchmarks.training_step DATA [--avx2] [--graphs cora ...] [--models gcn ...]
"""

import argparse
import gc
import statistics
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import torch

from benchmarks import timing
from benchmarks.contenders import CONTENDERS, MODELS, OTHER_MODELS, UNSUPPORTED
from benchmarks.workloads import WORKLOADS, Workload
from vicinal.kernels.cpu import dense
from vicinal.ops.features import as_features

OURS, ON_BLAS = "Vicinal", "Vicinal on PyTorch's BLAS"


class Lead(NamedTuple):
    """How many times faster Vicinal is than the fastest peer."""

    step: float
    step_on_blas: float
    inference: float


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


def on_blas(step: Callable) -> Callable:
    """Leave the dense products to PyTorch, as the peers do."""

    def without_dense_kernels() -> None:
        with patch.object(dense, "suits", lambda *_: False):
            step()

    return without_dense_kernels


def compare(graph: str, model: str, work: Workload) -> Lead:
    """Print a row of the table."""
    gc.collect()
    timing.release_freed_memory()
    infer, step = actions(OURS, model, work)
    peers = [name for name in CONTENDERS if name != OURS and (name, model) not in UNSUPPORTED]
    theirs = {name: actions(name, model, work) for name in peers}
    logits = infer()

    def checked(their_infer: Callable) -> Callable:
        """The same work gives the same answer."""
        torch.testing.assert_close(their_infer(), logits, rtol=0, atol=1e-3 * logits.abs().max())
        return their_infer

    # Inference comes first, so that it reuses nothing that training has cached.
    passes = timing.in_turns({OURS: infer}, {k: checked(each[0]) for k, each in theirs.items()}, 2)
    steps = timing.in_turns(
        {OURS: step, ON_BLAS: on_blas(step)}, {k: each[1] for k, each in theirs.items()}
    )
    best_step, best_pass = (min(times[name] for name in peers) for times in (steps, passes))
    lead = Lead(best_step / steps[OURS], best_step / steps[ON_BLAS], best_pass / passes[OURS])
    times = " | ".join(rounded(steps[name]) if name in steps else "–" for name in CONTENDERS)
    print("|", " | ".join([graph, model, times, *(f"{x:.1f}×" for x in lead)]), "|", flush=True)
    return lead


def compare_on_graph(graph: str, data: Path, models: list[str]) -> tuple[list[Lead], bool]:
    """Also say whether the graph's features are dense."""
    warnings.simplefilter("ignore")
    work = WORKLOADS[graph](data)
    return [compare(graph, model, work) for model in models], torch.is_tensor(as_features(work.x))


def rounded(value: float) -> str:
    return f"{value:.{1 if value < 10 else 0}f}"


def summarise(title: str, leads: list[Lead]) -> None:
    no_times = " |" * len(CONTENDERS)
    for name, summary in ("geometric mean", statistics.geometric_mean), ("least", min):
        cells = [f"{summary(column):.1f}×" for column in zip(*leads, strict=True)]
        print(f"| **{title}** | {name} |{no_times}", " | ".join(cells), "|")


def workload_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--graphs", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--models", nargs="+", choices=MODELS + OTHER_MODELS, default=MODELS)
    return parser


def main() -> None:
    parser = workload_parser(__doc__)
    parser.add_argument("--avx2", action="store_true", help="Hold every contender to AVX2.")
    options = parser.parse_args()
    timing.restart_with(timing.TUNED_ALLOCATOR | (timing.AVX2 if options.avx2 else {}))

    print(f"PyTorch uses {torch.backends.cpu.get_cpu_capability()}.")
    print("Times are in milliseconds. PyG has no CSR form of cheb.\n")
    header = "Graph", "Model", *CONTENDERS, "Ratio", "On PyTorch's BLAS", "Inference ratio"
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|", flush=True)
    leads: list[Lead] = []
    with_dense_features: list[Lead] = []
    for graph in options.graphs:
        # The largest graph needs most of 24 GB, so each graph starts with an empty heap.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
            rows = process.submit(compare_on_graph, graph, options.data, options.models)
            own, has_dense_features = rows.result()
        leads += own
        if has_dense_features:
            with_dense_features += own
    summarise("All workloads", leads)
    summarise("With dense features", with_dense_features)


if __name__ == "__main__":
    main()
