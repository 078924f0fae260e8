"""Runs RelBench's three tasks on the Formula 1 database, from labels, by both protocols.

python -m benchmarks.future.formula_1 MORE_DATA [--tasks dnf ...] [--seeds N] [--model NAME]

The test labels are never given. The model that is refitted on the training and validation labels
predicts them: from the rows up to each example's time (rolling), or up to 2010 (frozen).
"""

import argparse
import logging
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import mean_absolute_error, roc_auc_score

import vicinal

VALIDATION, TEST = datetime(2005, 1, 1), datetime(2010, 1, 1)
TASKS = {
    "dnf": ("results", 30, (pl.col("statusId") != 1).any().cast(int)),
    "top3": ("qualifying", 30, (pl.col("position").min() <= 3).cast(int)),
    "position": ("results", 60, pl.col("positionOrder").mean()),
}
DROPPED = {
    "circuits": ["url"],
    "constructors": ["url"],
    "constructor_results": ["status"],
    "constructor_standings": ["positionText"],
    "driver_standings": ["positionText"],
    "drivers": ["url", "number"],
    "qualifying": ["q1", "q2", "q3"],
    "races": ["url", "time", "^(fp.|quali|sprint)_.*$"],
    "results": ["positionText", "time", "fastestLapTime", "fastestLapSpeed"],
}


def relbench_tables(folder: Path) -> dict[str, pl.DataFrame]:
    options = {"null_values": "\\N", "infer_schema_length": None, "truncate_ragged_lines": True}
    tables = {name: pl.read_csv(folder / f"{name}.csv.gz", **options) for name in DROPPED}
    start = pl.concat_str("date", pl.col("time").fill_null("00:00:00"), separator=" ")
    tables["races"] = tables["races"].with_columns(date=start.str.to_datetime())
    day_before = tables["races"].select("raceId", pl.col("date") - timedelta(days=1))
    tables["qualifying"] = tables["qualifying"].join(day_before, "raceId")
    return {name: table.drop(DROPPED[name]) for name, table in tables.items()}


def relbench_labels(tables: dict[str, pl.DataFrame], task: str) -> pl.DataFrame:
    name, days, label = TASKS[task]
    window = timedelta(days=days)
    events = tables[name]
    if "date" not in events.columns:
        events = events.join(tables["races"].select("raceId", "date"), "raceId")
    training_steps = (VALIDATION - tables["races"]["date"].min()) // window
    times = {
        "train": [VALIDATION - k * window for k in range(training_steps, 0, -1)],
        "val": [VALIDATION + k * window for k in range(min(40, (TEST - VALIDATION) // window))],
        "test": [TEST + k * window for k in range(40)],
    }
    return pl.concat(
        events.filter(pl.col("date").is_between(start, start + window, "right"))
        .group_by(id="driverId")
        .agg(label=label)
        .sort("id")
        .with_columns(time=start, split=pl.lit(split))
        for split, starts in times.items()
        for start in starts
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("more_data", type=Path)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--time-budget", type=float)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    tables = relbench_tables(options.more_data / "f1")
    for task in options.tasks:
        labels = relbench_labels(tables, task)
        test = labels.filter(split="test")
        runs = []
        for seed in range(options.seeds):
            started = time.perf_counter()
            predictor = vicinal.fit(
                "future",
                database=tables,
                entity="drivers",
                labels=labels.filter(pl.col("split") != "test"),
                label="label",
                at=TEST,
                metric="mae" if task == "position" else None,
                model=options.model,
                seed=seed,
                time_budget=options.time_budget,
            ).predictor
            seconds = time.perf_counter() - started
            asked = {"database": tables, "ids": test.select("id", "time")}
            scores = [_score(test, predictor.predict(**asked, at=at)) for at in (None, TEST)]
            runs.append([*scores, seconds])
        (rolling, frozen, _), spread = np.mean(runs, 0), np.std(runs, 0)
        print(
            f"{task}, {options.model}: rolling {rolling:.3f} ± {spread[0]:.3f}, "
            f"frozen {frozen:.3f} ± {spread[1]:.3f}, in up to {np.max(runs, 0)[2]:.0f} s",
            flush=True,
        )


def _score(test: pl.DataFrame, predictions: pl.DataFrame) -> float:
    if "probability_1" in predictions.columns:
        return 100 * roc_auc_score(test["label"], predictions["probability_1"])
    return mean_absolute_error(test["label"], predictions["prediction"])


if __name__ == "__main__":
    main()
