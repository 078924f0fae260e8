"""Reruns published results with their papers' settings, through `vicinal.fit`.

python -m benchmarks.accuracy DATA [--only gcn ...] [--seeds 10]
"""

import argparse
import logging
import statistics
from pathlib import Path
from typing import Any, NamedTuple

import vicinal


class Published(NamedTuple):
    model: str
    figures: dict[str, float]  # test accuracy on each data set's public split
    settings: dict[str, Any]


GCN = {"hidden": 16, "epochs": 200, "patience": 10, "row_normalize": True}
GAT = {"hidden": 64, "heads": 8, "activation": "elu", "dropout": 0.6, "attention_dropout": 0.6}
GAT |= {"value_dropout": 0.6, "lr": 0.005, "epochs": 2000, "patience": 100, "row_normalize": True}
PUBLISHED = [
    Published("gcn", {"cora": 81.5, "citeseer": 70.3}, GCN),
    Published("gat", {"cora": 83.0, "citeseer": 72.5}, GAT),
    Published("cheb", {"cora": 81.2, "citeseer": 69.6}, GCN | {"order": 2}),
]


def accuracy(folder: Path, paper: Published, seed: int) -> float:
    result = vicinal.fit(
        "node",
        nodes=folder / "nodes.parquet",
        edges=folder / "edges.csv",
        label="label",
        split_column="split",
        model=paper.model,
        seed=seed,
        **paper.settings,
    )
    return 100 * result.metrics["test"]["accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=[paper.model for paper in PUBLISHED])
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    print("| Model | Data | Vicinal | Published |\n|---|---|---|---|")
    for paper in PUBLISHED:
        for name, figure in paper.figures.items():
            if paper.model in (options.only or [paper.model]):
                runs = [accuracy(options.data / name, paper, seed) for seed in range(options.seeds)]
                ours = f"{statistics.mean(runs):.1f} ± {statistics.pstdev(runs):.1f}"
                print(f"| {paper.model} | {name} | {ours} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
