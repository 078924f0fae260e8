"""Runs auto on graphs of one type beside Adamic-Adar, and on knowledge graphs' standard splits.

python -m benchmarks.links DATA MORE_DATA [--sets cora umls ...] [--seeds N]
"""

import argparse
import logging
import time
from pathlib import Path

import polars as pl

import vicinal

GRAPHS = {
    "cora": {"edges": "edges.csv", "nodes": "nodes.parquet"},
    "ca-grqc": {"edges": "ca-GrQc.txt"},
    "ppi-human": {"edges": "node2vec_PPI.edgelist"},
}
KNOWLEDGE_GRAPHS = "umls", "codex-s"


def of_graph(folder: Path, seed: int) -> str:
    tables = {role: folder / name for role, name in GRAPHS[folder.name].items()}
    ignore = ["label", "split"] if "nodes" in tables else []
    metrics = vicinal.fit("link", **tables, ignore=ignore, seed=seed, time_budget=60).metrics
    ours = metrics["test"]
    theirs = metrics["baselines"]["adamic_adar"]["test"]
    names = "source_mrr", "ndcg_at_10", "roc_auc"
    return ", ".join(f"{name} {ours[name]:.3f} against {theirs[name]:.3f}" for name in names)


def of_knowledge_graph(folder: Path, seed: int) -> str:
    layout = {"separator": "\t", "has_header": False, "new_columns": ["head", "relation", "tail"]}
    triples = pl.concat(
        pl.read_csv(folder / f"{part}.txt", **layout).with_columns(split=pl.lit(part))
        for part in ("train", "valid", "test")
    )
    options = {"relation_column": "relation", "split_column": "split", "seed": seed}
    scores = vicinal.fit("link", edges=triples, **options).metrics["test"]
    names = "mrr", "hits_at_1", "hits_at_3", "hits_at_10"
    return ", ".join(f"{name} {scores[name]:.3f}" for name in names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("more_data", type=Path)
    parser.add_argument("--sets", nargs="+", default=[*GRAPHS, *KNOWLEDGE_GRAPHS])
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in options.sets:
        for seed in range(options.seeds):
            started = time.perf_counter()
            if name in GRAPHS:
                scores = of_graph(options.data / name, seed)
            else:
                scores = of_knowledge_graph(options.more_data / name, seed)
            print(
                f"{name}, seed {seed}, {time.perf_counter() - started:.0f} s: {scores}", flush=True
            )


if __name__ == "__main__":
    main()
