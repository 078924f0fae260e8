"""Times whole processes: `vicinal fit node` on Cora beside a minimal PyG script, and `--help`.

python -m benchmarks.whole_job DATA
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import vicinal

REPEATS = 3


def seconds(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def median_seconds(*arguments: object) -> float:
    return statistics.median(seconds(*arguments) for _ in range(REPEATS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    cora = parser.parse_args().data / "cora"
    nodes, edges = cora / "nodes.parquet", cora / "edges.csv"
    compileall.compile_dir(Path(vicinal.__file__).parent, quiet=1)  # as pip does, and did for PyG
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NUMBA_CACHE_DIR"] = scratch
        fit = ["-m", "vicinal", "fit", "node", "--nodes", nodes, "--edges", edges, "--out", scratch]
        fit += ["--label", "label", "--split-column", "split", "--model", "gcn"]
        print(f"First run, compiling: {seconds(*fit):.1f} s")
        for extra in [], ["--epochs", 200, "--patience", 0]:
            seconds(*fit, *extra)
            epochs = json.loads(Path(scratch, "metrics.json").read_text())["epochs"]
            script = Path(__file__).with_name("pyg_job.py")
            peer = script, nodes, edges, epochs, Path(scratch, "pyg.csv")
            turns = [(seconds(*fit, *extra), seconds(*peer)) for _ in range(REPEATS)]
            ours, theirs = map(statistics.median, zip(*turns, strict=True))
            print(
                f"{epochs} epochs: Vicinal {ours:.1f} s, PyG {theirs:.1f} s, {theirs / ours:.1f}×"
            )
    print(f"vicinal --help: {median_seconds('-m', 'vicinal', '--help'):.2f} s")


if __name__ == "__main__":
    main()
