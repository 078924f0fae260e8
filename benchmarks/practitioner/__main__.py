"""Runs auto beside LightGBM and AutoGluon on hand-built graph features, at equal time.

python -m benchmarks.practitioner DATA RESULTS [--run auto lightgbm autogluon] [--sets cora ...]

A quarter of the labels are blanked, and each contender is scored on those rows. RESULTS is a folder
that keeps the predictions, so contenders can be run one at a time.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np

from benchmarks.practitioner import contenders
from benchmarks.practitioner.sets import Job, jobs
from vicinal.data.metrics import Ranking

PEERS = "lightgbm", "autogluon"
RESAMPLES = 200


def run(name: str, job: Job, split: int, options: argparse.Namespace) -> dict | None:
    seconds = options.seconds * (2 if job.is_large else 1)
    given = job, job.hidden_rows(split), seconds
    started = time.perf_counter()
    coverage = np.nan
    if name == "auto":
        estimates, coverage = contenders.auto(*given)
    elif name == "lightgbm":
        estimates = contenders.lightgbm(*given)
    else:
        estimates = contenders.autogluon(*given, options.autogluon_python)
    if estimates is None:
        return None
    return {"estimates": estimates, "coverage": coverage, "seconds": time.perf_counter() - started}


def metric_of(job: Job) -> str:
    return {0: "RMSE", 2: "AUC"}.get(contenders.class_count(job), "accuracy")


def scores(job: Job, split: int, estimates: np.ndarray) -> np.ndarray:
    """Return the score, and then its value in resamples that are the same for every contender."""
    truth = job.truth[job.hidden_rows(split)]
    rows = len(truth)
    drawn = np.random.default_rng(split).multinomial(rows, np.full(rows, 1 / rows), RESAMPLES)
    counts = np.r_[np.ones((1, rows)), drawn]

    def score(estimate: np.ndarray, y: np.ndarray) -> np.ndarray:
        if metric_of(job) == "RMSE":
            return np.sqrt(counts @ (estimate - y) ** 2 / rows)
        if metric_of(job) == "AUC":
            return Ranking(y == 1, estimate[:, 1]).roc_auc(counts)
        return counts @ (estimate.argmax(1) == y) / rows

    with np.errstate(invalid="ignore"):
        return np.nanmean(list(map(score, estimates, truth.T)), axis=0)


def table_row(job: Job, results: dict[str, list], gains: dict[str, list[float]]) -> list[str]:
    """A gain is in points, or in per cent of the peer's RMSE. It is added to `gains`."""
    mean_scores = {
        name: np.mean([scores(job, k, each["estimates"]) for k, each in enumerate(runs)], axis=0)
        for name, runs in results.items()
        if runs
    }
    ours = mean_scores.get("auto", np.full(RESAMPLES + 1, np.nan))
    cells = [metric_of(job), f"{ours[0]:.3f}"]
    for peer in PEERS:
        if peer not in mean_scores:
            cells += ["", ""]
            continue
        theirs = mean_scores[peer]
        gain = 100 * (1 - ours / theirs if job.is_number else ours - theirs)
        gains[peer].append(gain[0])
        cells += [f"{theirs[0]:.3f}", f"{gain[0]:+.1f} ± {1.96 * gain[1:].std():.1f}"]
    coverage = np.mean([each["coverage"] for each in results["auto"]] or np.nan)
    slowest = (max((each["seconds"] for each in runs), default=0) for runs in results.values())
    return [*cells, f"{coverage:.1%}", " / ".join(f"{each:.0f}" for each in slowest)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--run", nargs="*", default=["auto", "lightgbm"])
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=30, help="Large sets get twice as long.")
    parser.add_argument("--autogluon-python", type=Path)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    options.results.mkdir(exist_ok=True)

    print("| Data | Score | Auto | LightGBM | Gain | AutoGluon | Gain | Coverage | Seconds |")
    print("|---" * 9 + "|")
    every = jobs(options.data)
    gains: dict[str, list[float]] = {peer: [] for peer in PEERS}
    for data_set in options.sets or every:
        job = every[data_set]()
        results: dict[str, list] = {name: [] for name in ("auto", *PEERS)}
        for name, runs in results.items():
            for split in range(options.splits):
                path = options.results / f"{data_set} {split} {name}.npz"
                if name in options.run and (result := run(name, job, split, options)):
                    np.savez(path, **result)
                if path.exists():
                    runs.append(np.load(path))
        print(f"| {' | '.join([data_set, *table_row(job, results, gains)])} |", flush=True)
    for peer, found in gains.items():
        if found:
            ahead = f"ahead on {sum(gain > 0 for gain in found)} of {len(found)}"
            print(f"Against {peer}, auto gains {np.mean(found):+.1f} on average, and is {ahead}.")


main()
