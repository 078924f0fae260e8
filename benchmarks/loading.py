"""Times a CSV file of edges between text ids on its way to a graph, beside the obvious script.

python -m benchmarks.loading
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import vicinal
from benchmarks.timing import memory_mb

EDGES_PER_ID = 10
REPEATS = 3


def ours(path: Path) -> int:
    return vicinal.read(edges=path).to_graph().num_edges


def obvious(path: Path) -> int:
    """Polars categoricals, then a symmetric CSR matrix with duplicates merged."""
    edges = pl.read_csv(path)
    codes = pl.concat([edges["source"], edges["target"]]).cast(pl.Categorical).to_physical()
    a, b = np.split(codes.to_numpy(), 2)
    n = int(max(a.max(), b.max())) + 1
    ones = np.ones(2 * len(a), np.float32)
    return sparse.csr_array((ones, (np.r_[a, b], np.r_[b, a])), shape=(n, n)).nnz


def write_edges(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    ids = "user-" + pl.Series(random.permutation(10 * rows)[: rows // EDGES_PER_ID]).cast(pl.String)
    ends = {end: ids.gather(random.integers(len(ids), size=rows)) for end in ("source", "target")}
    pl.DataFrame(ends).write_csv(path)


def measure(load: Callable[[Path], int], path: Path) -> tuple[float, float, int]:
    load(path.with_name("warm.csv"))
    Path("/proc/self/clear_refs").write_text("5")
    before, start = memory_mb("VmRSS"), time.perf_counter()
    arcs = load(path)
    return time.perf_counter() - start, memory_mb("VmHWM") - before, arcs


def median_run(load: Callable[[Path], int], path: Path) -> tuple[float, float, int]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        return sorted(pool.map(measure, [load] * REPEATS, [path] * REPEATS))[REPEATS // 2]


def main() -> None:
    print(
        "| Edges | Vicinal, s | Script, s | Ratio | Vicinal, MB | Script, MB |\n" + "|---" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.csv")
        write_edges(path.with_name("warm.csv"), 1000)
        for rows in 1_000_000, 10_000_000:
            write_edges(path, rows)
            (a, mb_a, arcs), (b, mb_b, same) = (median_run(f, path) for f in (ours, obvious))
            assert arcs == same
            print(f"| {rows:,} | {a:.2f} | {b:.2f} | {b / a:.1f}× | {mb_a:,.0f} | {mb_b:,.0f} |")


if __name__ == "__main__":
    main()
