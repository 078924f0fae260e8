"""Runs auto beside Chemprop on the same splits, and gives auto the time that Chemprop took.

python -m benchmarks.molecules DATA RESULTS --chemprop PROGRAM [--sets esol ...] [--splits random]

PROGRAM is the `chemprop` command of an environment of its own. It trains with its defaults. RESULTS
is a folder that keeps its predictions, so that it need be run only once.
"""

import argparse
import logging
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import vicinal

SPLITS = "random", "scaffold-largest-first"
RESAMPLES = 200


class Set(NamedTuple):
    file: str
    smiles: str
    labels: str  # This is a column, or a pattern of several.
    is_number: bool = False


SETS = {
    "esol": Set("esol/delaney-processed.csv", "smiles", "^measured.*$", is_number=True),
    "bbbp": Set("bbbp/BBBP.csv", "SMILES", "p_np"),
    "tox21": Set("tox21/tox21.csv", "smiles", "^[NS]R-.*$"),
}


def split_table(data: Path, chosen: Set, split: str, seed: int) -> pl.DataFrame:
    """Return the readable molecules, their labels as y0, y1 and so on, and their parts."""
    whole = pl.read_csv(data / chosen.file)
    labels = whole.select(chosen.labels)
    labels.columns = [f"y{k}" for k in range(labels.width)]
    table = labels.insert_column(0, whole[chosen.smiles].str.strip_chars().alias("smiles"))
    names = table.columns[1:]
    split_only = vicinal.fit(
        "graph",
        graphs=table,
        label=names,
        model="constant",
        split=split,
        seed=seed,
        baselines=False,
    )
    parts = split_only.predictions["split"].replace("validation", "val")
    return table.with_columns(parts).drop_nulls("split")


def timed(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - started


def chemprop(
    program: Path, folder: Path, names: list[str], chosen: Set
) -> tuple[np.ndarray, float]:
    seconds = folder / "chemprop-seconds.txt"
    if not seconds.exists():
        kind = "regression" if chosen.is_number else "classification"
        taken = timed(
            *(program, "train", "--data-path", folder / "table.csv", "--task-type", kind),
            *("--smiles-columns", "smiles", "--target-columns", *names, "--splits-column", "split"),
            *("--pytorch-seed", 0, "--output-dir", folder / "chemprop"),
        )
        seconds.write_text(str(taken))
    predictions = pl.read_csv(folder / "chemprop/model_0/test_predictions.csv")
    return predictions.select(names).to_numpy(), float(seconds.read_text())


def auto(folder: Path, names: list[str], chosen: Set, budget: float) -> tuple[pl.DataFrame, float]:
    taken = timed(
        *(sys.executable, "-m", "vicinal", "fit", "graph", "--graphs", folder / "table.csv"),
        *(each for name in names for each in ("--label", name)),
        *("--split-column", "split", "--time-budget", round(budget), "--out", folder / "auto"),
    )
    rows = pl.read_csv(folder / "auto/predictions.csv", infer_schema_length=None)
    return rows.filter(split="test"), taken


def score(estimates: np.ndarray, truth: np.ndarray, is_number: bool) -> float:
    """Return the RMSE, or the mean AUC over the labels."""
    if is_number:
        return float(np.sqrt(np.mean((estimates - truth) ** 2)))
    known = ((y[~np.isnan(y)], p[~np.isnan(y)]) for y, p in zip(truth.T, estimates.T, strict=True))
    return float(np.mean([roc_auc_score(y, p) for y, p in known if 0 < y.sum() < len(y)]))


def errors_by_width(rows: pl.DataFrame, truth: np.ndarray) -> str:
    """Give the mean absolute error of the fifths with the narrowest and the widest intervals."""
    errors = np.abs(rows["prediction"].to_numpy() - truth[:, 0])
    fifths = np.array_split(errors[(rows["upper"] - rows["lower"]).arg_sort()], 5)
    return f"{fifths[0].mean():.2f} and {fifths[-1].mean():.2f}"


def compare(options: argparse.Namespace, name: str, split: str) -> list[str]:
    chosen = SETS[name]
    folder = options.results / f"{name}-{split}-{options.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    table = split_table(options.data, chosen, split, options.seed)
    table.write_csv(folder / "table.csv")
    names = table.columns[1:-1]
    truth = table.filter(split="test").select(names).cast(float).to_numpy()

    theirs, their_seconds = chemprop(options.chemprop, folder, names, chosen)
    rows, our_seconds = auto(folder, names, chosen, their_seconds)
    ours = rows.select("prediction" if chosen.is_number else "^probability.*_1$").to_numpy()

    def scores(drawn: np.ndarray | slice) -> list[float]:
        return [score(each[drawn], truth[drawn], chosen.is_number) for each in (ours, theirs)]

    draws = np.random.default_rng(0).integers(len(truth), size=(RESAMPLES, len(truth)))
    interval = 1.96 * np.diff(list(map(scores, draws))).std()
    return [
        *(name, split, "RMSE" if chosen.is_number else "AUC"),
        *(f"{each:.3f}" for each in scores(slice(None))),
        f"± {interval:.3f}",
        f"{our_seconds:.0f} | {their_seconds:.0f}",
        errors_by_width(rows, truth) if chosen.is_number else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chemprop", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--splits", nargs="+", choices=SPLITS, default=SPLITS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    scores = "| Data | Split | Score | Auto | Chemprop | Interval"
    print(f"{scores} | Auto, s | Chemprop, s | Narrow and wide |")
    print("|---" * 9 + "|")
    for name in options.sets:
        for split in options.splits:
            print(f"| {' | '.join(compare(options, name, split))} |", flush=True)


if __name__ == "__main__":
    main()
