"""Runs `--model auto` on the public data, beside its best baseline.

python -m benchmarks.auto DATA [--sets cora ...] [--time-budget SECONDS] [--seeds N]
"""

import argparse
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import vicinal
from benchmarks.reproduce import tables


def jobs(data: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    def usual(task: str, name: str, **more: Any) -> tuple[str, dict[str, Any]]:
        return task, tables(data / name, task, 0) | more

    def node(folder: str, edges: str, *nodes: str, **more: Any) -> tuple[str, dict[str, Any]]:
        files = {"edges": data / folder / edges, "nodes": [data / folder / each for each in nodes]}
        return "node", files | more

    public, social = {"split_column": "split"}, ("edges.csv", "target.csv", "features.json")
    cora = pl.read_csv(data / "cora/edges.csv")
    rewired = pl.DataFrame(np.random.default_rng(0).integers(2708, size=cora.shape), cora.columns)
    email, ppi = "email-Eu-core", "node2vec_PPI"
    bitcoin = {"edges": data / "bitcoin-alpha/soc-sign-bitcoinalpha.csv.gz", "directed": True}
    return {
        **{name: usual("node", name, **public) for name in ("cora", "citeseer")},
        "cora-rewired": usual("node", "cora", **public, edges=rewired),
        **{name: usual("node", name) for name in ("tolokers", "minesweeper")},
        "facebook-pages": node("facebook-pages", *social, label="page_type"),
        "twitch-engb": node("twitch-engb", *social, label="mature", id="new_id"),
        "pubmed": node("pubmed-nofeatures", "edges.csv", "nodes.parquet", label="label", **public),
        "cora-linqs": node("cora-linqs", "cora.cites.gz", "cora.content.gz", label="column_1435"),
        "email": node(
            "email-eu-core", f"{email}.txt", f"{email}-department-labels.txt", label="column_2"
        ),
        "ppi-human": node("ppi-human", f"{ppi}.edgelist", f"{ppi}_labels.txt", label="column_2"),
        **{
            k: node("airports", f"{k}-airports.edgelist", f"labels-{k}-airports.txt", label="label")
            for k in ("usa", "europe", "brazil")
        },
        "polblogs": node("gml", "polblogs.gml", label="value", ignore="source"),
        "movielens-small": usual("edge", "movielens-small"),
        "bitcoin-alpha": ("edge", bitcoin | {"label": "column_3", "label_type": "number"}),
        **{
            name: usual("graph", name)
            for name in ("esol", "tox21", "nci1", "proteins", "imdb-binary", "mutag", "ptc-mr")
        },
        "bbbp": ("graph", {"graphs": data / "bbbp/BBBP.csv", "label": "p_np"}),
        "sdf": ("graph", {"graphs": data / "sdf/solubility.test.sdf", "label": "SOL"}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--time-budget", type=float)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    print("| Data | Seconds | Score | Auto | Best baseline | Interval | Verdict | Coverage |")
    print("|---" * 8 + "|")
    every = jobs(options.data)
    for name in options.sets or every:
        for seed in range(options.seeds):
            (task, given), started = every[name], time.perf_counter()
            metrics = vicinal.fit(task, **given, seed=seed, time_budget=options.time_budget).metrics
            seconds, verdict, test = (
                time.perf_counter() - started,
                metrics["verdict"],
                metrics["test"],
            )
            score, (low, high) = verdict["metric"], verdict["interval"]
            others = [each["test"][score] for each in metrics["baselines"].values()]
            best = min(others) if score == "rmse" else max(others)
            coverage = f"{test['coverage']:.1%}" if "coverage" in test else ""
            print(
                f"| {name} | {seconds:.0f} | {score} | {test[score]:.3f} | {best:.3f} | "
                f"± {(high - low) / 2:.3f} | {verdict['outcome']} | {coverage} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
