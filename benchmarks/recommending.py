"""Compares auto's top ten on movielens-small with EASE's and with `implicit`'s ALS.

    python -m benchmarks.recommending DATA

Each contender gets the same rows, and the lists that it serves are scored on the others. The peers
are tuned on the last part of their rows, held out in the same way, and then fitted on them all.
"""

import argparse
import itertools
import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from implicit.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

import vicinal

TOP = 10
HELD_OUT = 0.2
PENALTIES = 30, 100, 200, 400, 1000, 3000
# These are the factors, the penalty and the confidence of ALS.
ALS_SETTINGS = list(itertools.product((16, 32, 64, 128), (3, 10, 30), (1, 2, 5)))


def split(ratings: pl.DataFrame, manner: str, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    when = pl.col("timestamp")
    is_held_out = {
        "at random": pl.Series(np.random.default_rng(seed).random(len(ratings)) < HELD_OUT),
        "by time": when > when.quantile(1 - HELD_OUT),
        "by each user's time": (when.rank("ordinal") > (1 - HELD_OUT) * pl.len()).over("userId"),
    }[manner]
    return ratings.filter(~is_held_out), ratings.filter(is_held_out)


def ndcg_by_user(lists: pl.DataFrame, held_out: pl.DataFrame) -> np.ndarray:
    """Only the users who have both a list and held-out rows count."""
    gains = 1 / np.log2(np.arange(TOP) + 2)
    hits = lists.join(held_out, left_on=["source", "target"], right_on=["userId", "movieId"])
    found = hits.group_by("source").agg(found=(1 / (pl.col("rank") + 1).log(2)).sum())
    users = held_out.filter(pl.col("userId").is_in(lists["source"].implode()))
    users = users.group_by(source="userId").len().join(found, "source", "left").sort("source")
    ideal = gains.cumsum()[users["len"].clip(upper_bound=TOP).to_numpy() - 1]
    return users["found"].fill_null(0).to_numpy() / ideal


def ease(penalty: float, x: sparse.csr_matrix) -> np.ndarray:
    """This is the exact solution on every film, by Woodbury's identity."""
    x = x.toarray()
    solved = np.linalg.solve(x @ x.T + penalty * np.eye(len(x), dtype=np.float32), x)
    diagonal = 1 - (x * solved).sum(0)
    return x - (x - x @ x.T @ solved) / diagonal


def als(setting: tuple[int, float, float], x: sparse.csr_matrix) -> np.ndarray:
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(*setting, iterations=15, random_state=0)
        model.fit(x, show_progress=False)
    return model.user_factors @ model.item_factors.T


def lists_of(
    scores_of: Callable[[sparse.csr_matrix], np.ndarray], rows: pl.DataFrame
) -> pl.DataFrame:
    users, sources = np.unique(rows["userId"], return_inverse=True)
    films, targets = np.unique(rows["movieId"], return_inverse=True)
    scores = scores_of(sparse.csr_matrix((np.ones(len(rows), np.float32), (sources, targets))))
    scores[sources, targets] = -np.inf
    best = np.argsort(-scores, axis=1)[:, :TOP]
    ranks = np.tile(1 + np.arange(TOP), len(users))
    return pl.DataFrame({"source": users.repeat(TOP), "target": films[best.ravel()], "rank": ranks})


def tuned(
    peer: Callable, settings: list, rows: pl.DataFrame, manner: str, seed: int
) -> pl.DataFrame:
    train, validation = split(rows, manner, seed + 1000)

    def score(setting: object) -> float:
        return ndcg_by_user(lists_of(partial(peer, setting), train), validation).mean()

    return lists_of(partial(peer, max(settings, key=score)), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--splits", nargs="+", default=["at random", "by time", "by each user's time"]
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    folder = arguments.data / "movielens-small"
    ratings = pl.read_csv(folder / "ratings.csv")

    for manner in arguments.splits:
        rows, held_out = split(ratings, manner, arguments.seed)
        times = {"ignore": "timestamp"} if manner == "at random" else {"time_column": "timestamp"}
        tables = {"edges": rows, "nodes": folder / "movies.csv"}
        started = time.perf_counter()
        result = vicinal.fit(
            "link", **tables, **times, bipartite=True, time_budget=120, model=arguments.model
        )
        seconds = time.perf_counter() - started
        ours = ndcg_by_user(result.predictor.predict(**tables, top=TOP), held_out)
        print(f"Split {manner}, {len(ours)} users: {ours.mean():.3f}, fitted in {seconds:.0f} s")
        for name, peer, settings in ("EASE", ease, PENALTIES), ("ALS", als, ALS_SETTINGS):
            theirs = ndcg_by_user(tuned(peer, settings, rows, manner, arguments.seed), held_out)
            error = 1.96 * (ours - theirs).std() / np.sqrt(len(ours))
            gain = ours.mean() - theirs.mean()
            print(f"  {name} {theirs.mean():.3f}, a gain of {gain:+.3f} ± {error:.3f}", flush=True)


if __name__ == "__main__":
    main()
