"""Predicts negative ratings on bitcoin-otc from the past alone, beside trees on hand-built history.

python -m benchmarks.with_time FILE [--seeds N]
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, roc_auc_score

import vicinal

RECENT = 5


def history(ratings: pl.DataFrame, asked: list[str], known: list[str]) -> pl.DataFrame:
    """Summarise the earlier ratings whose `known` columns equal each row's `asked` columns."""
    totals = ratings.select(
        *(pl.col(theirs).alias(ours) for ours, theirs in zip(asked, known, strict=True)),
        "time",
        last_time="time",
        count=pl.col("bad").cum_count().over(known),
        share=(pl.col("bad").cum_sum() / pl.col("bad").cum_count()).over(known),
        recent=pl.col("bad").rolling_mean(RECENT, min_samples=1).over(known),
        last="bad",
    )
    found = ratings.join_asof(
        totals, on="time", by=asked, allow_exact_matches=False, check_sortedness=False
    )
    return found.select(
        "count", "share", "recent", "last", age=pl.col("time") - pl.col("last_time")
    )


def hand_built_scores(ratings: pl.DataFrame, split: pl.Series, seed: int) -> np.ndarray:
    """Use what each end gave and received, and what the target last said of the source."""
    ends = ["source", "target"]
    parts = [history(ratings, [asked], [known]) for asked in ends for known in ends]
    x = np.hstack([each.to_numpy() for each in [*parts, history(ratings, ends, ends[::-1])]])
    y = ratings["bad"].to_numpy()
    train = (split == "train").to_numpy()
    validation = (split == "validation").to_numpy()
    trees = HistGradientBoostingClassifier(
        learning_rate=0.03, max_iter=1000, max_features=0.5, early_stopping=True, random_state=seed
    )
    trees.fit(x[train], y[train], X_val=x[validation], y_val=y[validation])
    return trees.predict_proba(x)[:, 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    names = ["source", "target", "rating", "time"]
    ratings = pl.read_csv(options.file, has_header=False, new_columns=names).sort("time")
    ratings = ratings.with_columns(bad=(pl.col("rating") < 0).cast(int)).drop("rating")
    job = {"time_column": "time", "val_fraction": 0.2, "test_fraction": 0.2, "directed": True}

    print("| Model | Average precision | ROC AUC |\n|---|---|---|")
    for seed in range(options.seeds):
        started = time.perf_counter()
        result = vicinal.fit("edge", edges=ratings, label="bad", seed=seed, **job)
        scores = {f"auto, in {time.perf_counter() - started:.0f} s": result.metrics["test"]}
        scores |= {name: each["test"] for name, each in result.metrics["baselines"].items()}
        split = result.predictions["split"]
        is_test = (split == "test").to_numpy()
        truth = ratings["bad"].to_numpy()[is_test]
        guesses = hand_built_scores(ratings, split, seed)[is_test]
        scores["trees on hand-built history"] = {
            "average_precision": average_precision_score(truth, guesses),
            "roc_auc": roc_auc_score(truth, guesses),
        }
        for name, each in scores.items():
            print(
                f"| {name} | {each['average_precision']:.3f} | {each['roc_auc']:.3f} |", flush=True
            )


if __name__ == "__main__":
    main()
