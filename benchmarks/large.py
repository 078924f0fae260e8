"""Prepares, trains on and predicts a generated graph of 100 million arcs, and one of a tenth.

python -m benchmarks.large FOLDER [--nodes 500000 5000000]
"""

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

EDGES_PER_NODE, FEATURES, CLASSES, TRAINED = 10, 64, 8, 0.05
NODES_PER_FILE = 250_000


def write_tables(folder: Path, nodes: int) -> None:
    """Degrees are skewed, ids are in no helpful order, and 70% of edges stay within a class."""
    random = np.random.default_rng(0)
    ids, centres = random.permutation(nodes), random.normal(0, 0.1, (CLASSES, FEATURES))
    for name in "nodes", "edges":
        (folder / name).mkdir(parents=True)
    for start in range(0, nodes, NODES_PER_FILE):
        own, name = ids[start : start + NODES_PER_FILE], f"{start:010}.parquet"
        x = (centres[own % CLASSES] + random.normal(size=(len(own), FEATURES))).astype(np.float32)
        shares = [TRAINED, 0.005, 0.01, 1 - TRAINED - 0.015]
        split = pl.Series(["train", "val", "test", None])[random.choice(4, len(own), p=shares)]
        label = pl.Series(own % CLASSES).set(split.is_null(), None)
        first = pl.DataFrame({"id": own, "label": label, "split": split})
        first.hstack(pl.DataFrame(x)).write_parquet(folder / "nodes" / name)
        a = random.integers(nodes, size=EDGES_PER_NODE * len(own))
        kind = np.where(random.random(len(a)) < 0.66, a, random.integers(CLASSES, size=len(a)))
        b = (random.random(len(a)) ** 2 * (nodes // CLASSES)).astype(int) * CLASSES + kind % CLASSES
        pl.DataFrame({"source": a, "target": b}).write_parquet(folder / "edges" / name)


def measured(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and the peak of its memory that no file backs, in GB."""
    command, start, peak = [sys.executable, "-m", "vicinal", *map(str, arguments)], time.time(), 0
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            sizes = re.findall(r"(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", status)
            peak = max(peak, sum(map(int, sizes)))
            time.sleep(0.02)
    assert process.returncode == 0
    return time.time() - start, peak * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with 15 GB of room")
    parser.add_argument("--nodes", nargs="+", type=int, default=[500_000, 5_000_000])
    options = parser.parse_args()
    print("| Nodes | Command | Seconds | Peak, GB | Test accuracy |\n" + "|---" * 5 + "|")
    for nodes in options.nodes:
        folder = options.folder / str(nodes)
        if not folder.exists():
            write_tables(folder, nodes)
        graph, run = ["--edges", folder / "graph"], folder / "run"
        fit = "--label label --split-column split --model sage --fanout 15,10 --epochs 1"
        tables = "--nodes", folder / "nodes", "--edges", folder / "edges"
        steps = [
            measured("prepare", *tables, "--out", folder / "graph"),
            measured("fit", "node", *graph, *fit.split(), "--out", run),
            measured("predict", run / "model.vicinal", *graph, "--out", folder / "again.parquet"),
        ]
        accuracy = json.loads((run / "metrics.json").read_text())["test"]["accuracy"]
        for command, (seconds, peak) in zip(["prepare", "fit", "predict"], steps, strict=True):
            score = f"{accuracy:.3f}" if command == "fit" else ""
            print(f"| {nodes:,} | `{command}` | {seconds:.0f} | {peak:.1f} | {score} |", flush=True)


if __name__ == "__main__":
    main()
