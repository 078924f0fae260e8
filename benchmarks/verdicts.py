"""Counts the verdicts on small generated jobs, with edges drawn at random or with a planted signal.

python -m benchmarks.verdicts [--kinds random planted] [--seeds N] [--model auto] [--time-budget 10]
"""

import argparse
import itertools
import logging
from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from scipy import optimize, sparse
from sklearn.metrics import roc_auc_score

import vicinal

ROWS = 1500
FEW_ENDS = 300
COLUMNS = 6
WORTH = 0.05  # The planted signal adds this much to the ROC AUC of the best possible model.
SIGNALS = {
    "linear": lambda x: x[:, 0] + x[:, 1] - x[:, 2],
    "product": lambda x: x[:, 0] * x[:, 1] + x[:, 2],
    "threshold": lambda x: (x[:, 0] > 0.3) * 1.0 + ((x[:, 1] > 0) & (x[:, 2] < 0.5)),
}


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def frame(x: np.ndarray, prefix: str) -> pl.DataFrame:
    return pl.DataFrame(x, [f"{prefix}{k}" for k in range(x.shape[1])], orient="row")


def neighbour_means(ends: np.ndarray, values: np.ndarray) -> np.ndarray:
    a = sparse.coo_array((np.ones(ends.shape[1]), ends), shape=(len(values),) * 2)
    return (a + a.T) @ values / (a + a.T).sum(1).clip(1)


def planted(own: np.ndarray, of_graph: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Add as much of the graph's signal as makes it worth `WORTH`."""
    own_often, graph_often = np.tile(own, 20), np.tile(standardised(of_graph), 20)
    noise = random.normal(size=len(own_often))

    def excess(weight: float) -> float:
        both = own_often + weight * graph_often
        y = both + noise > 0
        return roc_auc_score(y, both) - roc_auc_score(y, own_often) - WORTH

    return own + optimize.brentq(excess, 0, 3, xtol=0.005) * standardised(of_graph)


def job(task: str, signal: str, is_planted: bool, seed: int) -> dict[str, Any]:
    """Odd seeds of the random jobs predict a number. An edge's signal is partly in its ends.

    What is planted is the neighbours' mean of one column. For an edge, it is that of its ends, in
    a second relation.
    """
    random = np.random.default_rng([seed, list(SIGNALS).index(signal), is_planted])
    size = ROWS if task == "node" or is_planted else FEW_ENDS
    x = random.normal(size=(size, COLUMNS))
    nodes = frame(x, "x").with_row_index("id")
    known = random.integers(size, size=(2, 3 * size))
    knows = pl.DataFrame({"source": known[0], "target": known[1]})
    ends = random.integers(size, size=(2, ROWS))
    on_edges = random.normal(size=(ROWS, 3))

    own = SIGNALS[signal](x)
    of_graph = neighbour_means(known, x[:, 3])
    if task == "edge":
        own = SIGNALS[signal](np.c_[x[ends[0], 0], x[ends[1], 0], on_edges[:, 0]])
        of_graph = of_graph[ends].sum(0)
    score = planted(standardised(own), of_graph, random) if is_planted else standardised(own)
    noise = random.normal(size=ROWS)
    y = pl.Series("y", score + 0.4 * noise if seed % 2 and not is_planted else score + noise > 0)
    if task == "node":
        return {"nodes": nodes.with_columns(y), "edges": knows}
    rated = frame(on_edges, "e").with_columns(y, source=ends[0], target=ends[1])
    if not is_planted:
        return {"nodes": nodes, "edges": rated}
    edges = {("person", "rated", "person"): rated, ("person", "knows", "person"): knows}
    return {"nodes": {"person": nodes}, "edges": edges}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", default=["random", "planted"])
    parser.add_argument("--seeds", type=int, default=18)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--time-budget", type=float, default=10)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    print("| Edges | Task | Jobs | Helped | Other verdicts |\n|---|---|---|---|---|")
    for kind, task in itertools.product(options.kinds, ["node", "edge"]):
        outcomes = Counter(
            vicinal.fit(
                task,
                **job(task, signal, kind == "planted", seed),
                label="y",
                model=options.model,
                time_budget=options.time_budget,
            ).metrics["verdict"]["outcome"]
            for signal, seed in itertools.product(SIGNALS, seeds)
        )
        jobs = outcomes.total()
        helped = outcomes.pop("helped", 0)
        others = ", ".join(f"{name} {times}" for name, times in outcomes.most_common())
        print(f"| {kind} | {task} | {jobs} | {helped} | {others} |", flush=True)


if __name__ == "__main__":
    main()
