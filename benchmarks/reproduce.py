"""Reruns published results through `vicinal.fit`, and prints ours beside the papers'.

python -m benchmarks.reproduce DATA [--models gcn ...] [--sets cora ...] [--seeds N]
"""

import argparse
import logging
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import vicinal


class Protocol(NamedTuple):
    name: str
    task: str
    metrics: list[str]
    seeds: int
    options: dict[str, Any]


PUBLIC = Protocol("public split", "node", ["accuracy"], 10, {"split_column": "split"})
OFFICIAL = Protocol("first official split", "node", ["roc_auc"], 1, {})
LINKS = Protocol("85/5/10", "link", ["roc_auc", "average_precision"], 10, {})
FOLDS = Protocol("10 folds, chosen on validation", "graph", ["accuracy"], 1, {"folds": 10})
MOLECULE_AUC = Protocol("random 80/10/10", "graph", ["roc_auc"], 3, {})
MOLECULE_RMSE = MOLECULE_AUC._replace(metrics=["rmse"])
RATINGS = Protocol("random 80/10/10", "edge", ["rmse"], 3, {})

GCN = {"hidden": 16, "epochs": 200, "patience": 10, "row_normalize": True}
GAT = {"hidden": 64, "heads": 8, "activation": "elu", "dropout": 0.6, "attention_dropout": 0.6}
GAT |= {"value_dropout": 0.6, "lr": 0.005, "epochs": 2000, "patience": 100, "row_normalize": True}
DEEP = {"residual": "linear", "output_linear": True, "dropout": 0.2, "weight_decay": 0}
DEEP |= {"input_linear": True, "epochs": 1000, "patience": 100}
LUO = DEEP | {"layers": 12, "norm": "batch"}
PLATONOV = DEEP | {"layers": 3, "norm": "layer", "lr": 0.003}

# The model, its settings, and for each data set the published figure, if there is one.
# A star marks a figure from a looser protocol, which chose its settings on the test folds.
TABLE: list[tuple[Protocol, str, dict[str, Any], dict[str, str]]] = [
    (PUBLIC, "mlp", GCN | {"patience": 0}, {"cora": "55.1", "citeseer": "46.5"}),
    (PUBLIC, "cheb", GCN, {"cora": "81.2", "citeseer": "69.6"}),
    (PUBLIC, "gcn", GCN, {"cora": "81.5", "citeseer": "70.3"}),
    (PUBLIC, "gat", GAT, {"cora": "83.0", "citeseer": "72.5"}),
    (PUBLIC, "fixed-point", {}, {"cora": ""}),
    (OFFICIAL, "gat", PLATONOV, {"tolokers": "83.8"}),
    (OFFICIAL, "gcn", LUO, {"minesweeper": "97.9"}),
    (LINKS, "gae", {}, {"cora": "91.0 / 92.0", "citeseer": "89.5 / 89.9"}),
    (LINKS, "vgae", {}, {"cora": "91.4 / 92.6", "citeseer": "90.8 / 92.0"}),
    (LINKS._replace(seeds=3), "gcn", {}, {"cora": "", "ca-grqc": "", "ppi-human": ""}),
    (
        FOLDS,
        "gin",
        {},
        {"nci1": "80.0", "proteins": "73.3", "imdb-binary": "71.2", "mutag": "89.4*"},
    ),
    (FOLDS, "patchy-san", {}, {"nci1": "78.5*", "proteins": "75.8*", "mutag": "92.6*"}),
    (FOLDS, "wl", {}, {"nci1": "", "mutag": "90.4*"}),
    (FOLDS, "sage", {}, {"nci1": "76.0", "proteins": "73.0", "imdb-binary": "68.8"}),
    (MOLECULE_RMSE, "gine", {}, {"esol": ""}),
    (MOLECULE_AUC, "gine", {}, {"tox21": ""}),
    (RATINGS, "sage", {}, {"movielens-small": ""}),
]


def tables(folder: Path, task: str, seed: int) -> dict[str, Any]:
    name = folder.name
    if name in ("cora", "citeseer"):
        roles = {"label": "label"} if task == "node" else {"ignore": ["label", "split"]}
        return {"nodes": folder / "nodes.parquet", "edges": folder / "edges.csv", **roles}
    if name in ("tolokers", "minesweeper"):
        return {
            "edges": folder / f"{name}.npz",
            "label": "node_labels",
            "split_column": f"split_{seed}",
        }
    if name == "movielens-small":
        return {"edges": folder / "ratings.csv", "label": "rating", "bipartite": True}
    if name == "esol":
        label = "measured log solubility in mols per litre"
        return {"graphs": folder / "delaney-processed.csv", "label": label}
    if name == "tox21":
        header = (folder / "tox21.csv").read_text().partition("\n")[0]
        return {"graphs": folder / "tox21.csv", "label": header.split(",")[:12]}
    if task == "link":
        return {"edges": min(folder.iterdir())}
    # The published figures leave out PROTEINS' one continuous attribute.
    return {
        "graphs": next(folder.glob("*.zip")),
        "ignore": ["node_attribute"] * (name == "proteins"),
    }


def runs(folder: Path, protocol: Protocol, seeds: int, settings: dict[str, Any]) -> Iterator[Any]:
    for seed in range(seeds):
        given = tables(folder, protocol.task, seed) | protocol.options | settings
        metrics = vicinal.fit(protocol.task, seed=seed, **given).metrics
        yield from metrics.get("folds", [metrics])


def summary(results: list[Any], metrics: list[str]) -> str:
    def spread(metric: str) -> str:
        scale, digits = (1, 3) if metric == "rmse" else (100, 1)
        values = [scale * each["test"][metric] for each in results]
        return f"{statistics.mean(values):.{digits}f} ± {statistics.pstdev(values):.{digits}f}"

    return " / ".join(map(spread, metrics))


def best_baseline(results: list[Any], metric: str) -> str:
    """Choose on the test rows, which can only favour the baseline."""

    def mean_score(name: str) -> float:
        return statistics.mean(each["baselines"][name]["test"][metric] for each in results)

    best = min if metric == "rmse" else max
    return best(results[0]["baselines"], key=mean_score)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", choices=sorted({row[1] for row in TABLE}))
    parser.add_argument("--sets", nargs="+", choices=sorted({s for row in TABLE for s in row[3]}))
    parser.add_argument("--seeds", type=int)
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    print("| Data | Protocol | Runs | Score | Model | Vicinal | Published |\n" + "|---" * 7 + "|")
    for protocol, model, settings, figures in TABLE:
        has_baseline = protocol.task != "node" and not any(figures.values())
        settings = settings | {"model": model, "baselines": has_baseline}
        for name, figure in figures.items():
            if model not in (options.models or [model]) or name not in (options.sets or [name]):
                continue
            found = list(
                runs(options.data / name, protocol, options.seeds or protocol.seeds, settings)
            )
            rows = [(model, found, figure)]
            if has_baseline:
                best = best_baseline(found, protocol.metrics[0])
                rows.append((best, [each["baselines"][best] for each in found], ""))
            for who, results, published in rows:
                cells = name, protocol.name, len(results), " / ".join(protocol.metrics), who
                line = " | ".join(map(str, [*cells, summary(results, protocol.metrics), published]))
                print(f"| {line} |", flush=True)


if __name__ == "__main__":
    main()
