"""Measures the peak memory of training and inference beside PyG and DGL, each in its own process.

python -m benchmarks.step_memory DATA [--graphs cora ...] [--models gcn ...] [--contenders DGL ...]
"""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import vicinal
from benchmarks.contenders import CONTENDERS, UNSUPPORTED
from benchmarks.timing import memory_mb, reset_peak_memory
from benchmarks.training_step import actions, rounded, workload_parser
from benchmarks.workloads import WORKLOADS

STEPS = 3
FEW_NODES = 3000


def peak_mb(contender: str, model: str, graph: str, data: Path) -> float:
    """Give the peak above the loaded data."""
    warnings.simplefilter("ignore")
    work = WORKLOADS[graph](data)
    # A small run loads the libraries, which are no part of the memory that a graph costs.
    nodes = min(FEW_NODES, len(work.x) // 2)
    edges = work.edge_index[:, (work.edge_index < nodes).all(0)]
    small = work._replace(x=work.x[:nodes], edge_index=edges, y=work.y[:nodes])
    for action in actions(contender, model, small):
        action()
    vicinal.ops.empty_cache()
    loaded = reset_peak_memory()

    infer, step = actions(contender, model, work)
    infer()
    for _ in range(STEPS):
        step()
    return memory_mb("VmHWM") - loaded


def in_new_process(*arguments: object) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(peak_mb, *arguments).result()


def main() -> None:
    parser = workload_parser(__doc__)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    options = parser.parse_args()
    print(f"| Graph | Model | Peak MB: {' / '.join(options.contenders)} |\n|---|---|---|")
    for graph in options.graphs:
        for model in options.models:
            able = [name for name in options.contenders if (name, model) not in UNSUPPORTED]
            peaks = [rounded(in_new_process(name, model, graph, options.data)) for name in able]
            print(f"| {graph} | {model} | {' / '.join(peaks)} |", flush=True)


if __name__ == "__main__":
    main()
