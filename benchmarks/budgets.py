"""Times `vicinal fit` on awkward generated graphs, and compares its memory with its own estimate.

python -m benchmarks.budgets FOLDER [--jobs skewed-links ...] [--budgets 30 120]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

Tables = dict[str, pl.DataFrame]


def skewed_links(random: np.random.Generator) -> Tables:
    """300,000 users and 30,000 items, both with long tails, and 1.6 million distinct links."""

    def draw(size: int, exponent: float) -> np.ndarray:
        chances = np.arange(1, size + 1) ** -exponent
        return np.r_[
            np.arange(size), random.choice(size, 1_800_000 - size, p=chances / chances.sum())
        ]

    links = pl.DataFrame(
        {"user": draw(300_000, 0.5), "item": random.permutation(draw(30_000, 1.0))}
    )
    return {"edges": links.unique(maintain_order=True).head(1_600_000)}


def dense_graph(random: np.random.Generator) -> Tables:
    """2,000 nodes in four groups, with about half of all the possible edges."""
    groups = random.integers(4, size=2000)
    sources, targets = np.triu_indices(2000, 1)
    is_edge = random.random(len(sources)) < np.where(groups[sources] == groups[targets], 0.6, 0.45)
    nodes = pl.DataFrame(
        {"id": range(2000), "x": groups + 2 * random.normal(size=2000), "y": groups}
    )
    edges = pl.DataFrame({"source": sources[is_edge], "target": targets[is_edge]})
    return {"nodes": nodes, "edges": edges}


def many_classes(random: np.random.Generator) -> Tables:
    """20,000 nodes in 2,000 classes, with 100,000 edges, most of them within a class."""
    classes = np.arange(20_000) // 10
    x = random.normal(size=(2000, 16))[classes] + random.normal(size=(20_000, 16))
    nodes = pl.DataFrame(x, [f"x{k}" for k in range(16)]).with_row_index("id")
    sources = random.integers(20_000, size=100_000)
    within = 10 * classes[sources] + random.integers(10, size=100_000)
    targets = np.where(random.random(100_000) < 0.6, within, random.integers(20_000, size=100_000))
    edges = pl.DataFrame({"source": sources, "target": targets})
    return {"nodes": nodes.with_columns(y=classes), "edges": edges}


NODE_JOB = ["node", "--label", "y", "--label-type", "class"]
JOBS: dict[str, tuple[Callable[[np.random.Generator], Tables], list[str]]] = {
    "skewed-links": (skewed_links, ["link", "--bipartite"]),
    "dense-links": (lambda random: {"edges": dense_graph(random)["edges"]}, ["link"]),
    "dense-nodes": (dense_graph, NODE_JOB),
    "many-classes": (many_classes, NODE_JOB),
}


def write_tables(name: str, folder: Path) -> list[str]:
    """Return the arguments that name the files."""
    arguments = []
    for role, table in JOBS[name][0](np.random.default_rng(0)).items():
        path = folder / f"{name}-{role}.csv"
        table.write_csv(path)
        arguments += [f"--{role}", str(path)]
    return arguments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", nargs="+", default=JOBS)
    parser.add_argument("--budgets", nargs="+", default=["30", "120"])
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)

    print("| Job | Budget, s | Whole command, s | Estimate, GB | Peak, GB | Verdict |")
    print("|---" * 6 + "|")
    for name in options.jobs:
        arguments = [*JOBS[name][1], *write_tables(name, options.folder)]
        for budget in options.budgets:
            out = options.folder / f"{name}-{budget}"
            command = [sys.executable, "-m", "vicinal", "fit", *arguments, "--out", str(out)]
            started = time.perf_counter()
            with out.with_suffix(".log").open("w") as log:
                job = subprocess.Popen([*command, "--time-budget", budget], stdout=log, stderr=log)
                _, status, usage = os.wait4(job.pid, 0)
            seconds = time.perf_counter() - started
            if status:
                sys.exit(f"{name} failed: see {out}.log")
            metrics = json.loads((out / "metrics.json").read_text())
            print(
                f"| {name} | {budget} | {seconds:.0f} | {metrics['estimated_gigabytes']:.1f} | "
                f"{usage.ru_maxrss * 1024 / 1e9:.1f} | {metrics['verdict']['outcome']} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
