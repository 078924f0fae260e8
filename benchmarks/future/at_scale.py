"""Times `fit future` on a generated shop of 10 million orders, and its preparation on a tenth.

python -m benchmarks.future.at_scale FOLDER [--format csv] [--time-budget SECONDS]

Preparation is reading the tables, finding their keys and times, making the examples, and computing
the training and validation examples' aggregates.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.recommending_at_scale import measured
from vicinal.estimators import build_estimator
from vicinal.io.writing import write_table
from vicinal.settings import Request, Sources
from vicinal.tasks.future.task import FutureTask
from vicinal.training import Run

CUSTOMERS = 500_000
ORDERS_EACH = 20
PRODUCTS = 20_000
DAYS = 730
QUESTION = {"entity": "customers", "events": "orders", "outcome": "count(*) = 0"}
QUESTION |= {"window": "30d", "active": "90d"}


def write_shop(folder: Path, customers: int, suffix: str) -> None:
    """Customers join and leave at random, and those who buy dearer things stay longer."""
    random = np.random.default_rng(0)
    joined = random.uniform(0, DAYS - 30, customers)
    wealth = random.normal(size=customers)
    stay = np.minimum(random.exponential(300 * np.exp(0.7 * wealth)), DAYS - joined)
    chances = stay * random.gamma(2, size=customers)
    buyer = random.choice(customers, ORDERS_EACH * customers, p=chances / chances.sum())
    day = joined[buyer] + stay[buyer] * random.random(len(buyer))
    buyer, day = buyer[day.argsort()], np.sort(day)

    def moments(days: np.ndarray) -> pl.Series:
        return pl.from_epoch(pl.Series((1.7e9 + 86400 * days).astype(int)))

    def drawn(names: list[str], size: int) -> pl.Series:
        return pl.Series(names).gather(random.integers(len(names), size=size))

    tables = {
        "customers": {
            "id": np.arange(customers),
            "joined_at": moments(joined),
            "age": random.integers(18, 80, customers),
            "region": drawn([f"region {k}" for k in range(12)], customers),
        },
        "products": {
            "id": np.arange(PRODUCTS),
            "price": random.lognormal(3, 1, PRODUCTS).round(2),
            "category": drawn([f"category {k}" for k in range(20)], PRODUCTS),
        },
        "orders": {
            "id": np.arange(len(buyer)),
            "customer_id": buyer,
            "product_id": (PRODUCTS * random.random(len(buyer)) ** 2).astype(int),
            "placed_at": moments(day),
            "amount": random.lognormal(3 + 0.5 * wealth[buyer]).round(2),
            "channel": drawn(["web", "app", "shop"], len(buyer)),
        },
    }
    for name, columns in tables.items():
        write_table(pl.DataFrame(columns), folder / f"{name}.{suffix}")


def preparation_seconds(folder: Path) -> float:
    started = time.perf_counter()
    run = Run()
    problems = FutureTask.problems(
        Request.of("future", Sources(database=folder), (), QUESTION), run
    )
    problem = problems.build(problems.splits[0], run)
    trees = build_estimator(problem.request.resolve({"model": "graph-trees"}), problem.targets)
    trees.prepare(problem.data, problem.train, problem.validation, run)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--format", default="parquet")
    parser.add_argument("--time-budget", type=float, default=600)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    folders = {part: options.folder / f"{options.format}-{part}" for part in (100, 10, 1)}
    for part, folder in folders.items():
        write_shop(folder, CUSTOMERS // part, options.format)
    preparation_seconds(folders[100])  # This loads the libraries and the kernels.

    run = options.folder / "run"
    flags = [f"--{name}={value}" for name, value in QUESTION.items()]
    flags += ["--database", folders[1], "--out", run, "--time-budget", options.time_budget]
    fit = measured("fit", "future", *flags)
    predict = measured(
        "predict", run / "model.vicinal", "--database", folders[1], "--out", run / "next.parquet"
    )
    tenth, whole = (preparation_seconds(folders[part]) for part in (10, 1))
    print(f"fit {fit}; predict {predict}; preparation {whole:.1f} s, and {tenth:.1f} s for a tenth")


if __name__ == "__main__":
    main()
