"""Times the top ten for each of 300,000 users, and for a few of them, as the items grow in number.

python -m benchmarks.recommending_at_scale FOLDER [--items 30000 60000] [--flags="--model sage"]
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

USERS = 300_000
LINKS = 1_600_000
TASTES = 100
FEW_USERS = 100


def links_of(items: int) -> pl.DataFrame:
    """Both sides have long tails. Most of a user's items are of that user's own taste."""
    random = np.random.default_rng(0)
    rows = int(1.3 * LINKS)

    def draw(size: int, exponent: float) -> np.ndarray:
        chances = np.arange(1, size + 1) ** -exponent
        return random.choice(size, rows, p=chances / chances.sum())

    users = draw(USERS, 0.5)
    users[:USERS] = np.arange(USERS)
    of_own_taste = TASTES * draw(items // TASTES, 1.0) + users % TASTES
    chosen = np.where(random.random(rows) < 0.6, of_own_taste, draw(items, 1.0))
    chosen[:items] = random.permutation(items)
    return pl.DataFrame({"user": users, "item": chosen}).unique(maintain_order=True).head(LINKS)


def measured(*arguments: object) -> str:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "vicinal", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"vicinal {arguments[0]} failed.")
    return f"{time.perf_counter() - started:.0f} s and {usage.ru_maxrss * 1024 / 1e9:.1f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--items", type=int, nargs="+", default=[30_000])
    parser.add_argument("--flags", default="", help="More flags for fit.")
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(exist_ok=True)
    edges = folder / "links.csv"
    few = folder / "few.csv"
    pl.DataFrame({"user": range(0, USERS, USERS // FEW_USERS)}).write_csv(few)
    for items in options.items:
        links_of(items).write_csv(edges)
        flags = shlex.split(options.flags)
        fit = measured("fit", "link", "--edges", edges, "--bipartite", "--out", folder, *flags)
        top = ["predict", folder / "model.vicinal", "--edges", edges, "--top", 10]
        top += ["--out", folder / "top.parquet"]
        for_all = measured(*top)
        for_few = measured(*top, "--for", few)
        print(f"{items:,} items: fit {fit}; every user {for_all}; {FEW_USERS} users {for_few}")


if __name__ == "__main__":
    main()
