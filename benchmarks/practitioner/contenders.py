"""Each contender returns, for every label, the hidden rows' numbers or class probabilities."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from sklearn.model_selection import KFold

import vicinal
from benchmarks.practitioner.features import features_of
from benchmarks.practitioner.sets import Job

FOLDS = 5


def class_count(job: Job) -> int:
    return 0 if job.is_number else int(np.nanmax(job.truth)) + 1


def cores() -> int:
    return len(psutil.Process().cpu_affinity())


def auto(job: Job, is_hidden: np.ndarray, seconds: float) -> tuple[np.ndarray, float]:
    """Also return the share of the hidden rows that their sets or intervals cover."""
    blanks = [job.table[name].set(pl.Series(is_hidden), None) for name in job.labels]
    table = job.table.with_columns(blanks)
    tables = {"nodes": table, "edges": job.edges}
    if job.task == "edge":
        tables = {"edges": table, "bipartite": job.is_bipartite}
    result = vicinal.fit(
        job.task,
        **tables,
        label=job.labels,
        label_type="number" if job.is_number else "class",
        directed=job.is_directed,
        time_budget=seconds,
    )
    rows = result.predictions.filter(is_hidden)
    truth = job.truth[is_hidden]
    if job.is_number:
        is_covered = pl.Series(truth[:, 0]).is_between(rows["lower"], rows["upper"])
        return rows["prediction"].to_numpy()[None], is_covered.mean()

    estimates = np.zeros((len(job.labels), len(rows), class_count(job)))
    is_covered = []
    for k, name in enumerate(job.labels):
        tag = f"_{name}" if len(job.labels) > 1 else ""
        for each in range(class_count(job)):
            estimates[k, :, each] = rows.get_column(f"probability{tag}_{each}", default=0)
        sets = rows[f"label_set{tag}"].str.split("|")
        is_covered.append(sets.list.contains(pl.Series(truth[:, k]).cast(int).cast(str)).mean())
    return estimates, float(np.mean(is_covered))


def lightgbm(job: Job, is_hidden: np.ndarray, seconds: float) -> np.ndarray:
    """Average five models, each of which stops early on the fold that it does not learn from."""
    import lightgbm as lgb

    deadline = time.perf_counter() + seconds
    y = np.where(is_hidden[:, None], np.nan, job.truth)
    x = features_of(job, y)
    known = np.flatnonzero(~np.isnan(y[:, 0]))
    classes = class_count(job)
    settings = {
        "objective": {0: "regression", 2: "binary"}.get(classes, "multiclass"),
        "num_class": classes if classes > 2 else 1,
        "learning_rate": 0.05,
        "feature_fraction": 0.5,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "min_data_in_leaf": int(np.clip(len(known) // 50, 3, 20)),
        "max_bin": 63,
        "num_threads": cores(),
        "verbose": -1,
    }
    models_left = FOLDS * len(job.labels)
    estimates = []
    for label in y.T:
        by_fold = []
        for train, validation in KFold(FOLDS, shuffle=True, random_state=1).split(known):
            now = time.perf_counter()
            end = now + (deadline - now) / models_left
            models_left -= 1

            def stop_if_late(state: lgb.callback.CallbackEnv, end: float = end) -> None:
                if time.perf_counter() > end:
                    raise lgb.callback.EarlyStopException(
                        state.iteration, state.evaluation_result_list
                    )

            model = lgb.train(
                settings,
                lgb.Dataset(x[known[train]], label[known[train]]),
                2000,
                [lgb.Dataset(x[known[validation]], label[known[validation]])],
                callbacks=[lgb.early_stopping(50, verbose=False), stop_if_late],
            )
            by_fold.append(model.predict(x[is_hidden]))
        mean = np.mean(by_fold, axis=0)
        estimates.append(np.c_[1 - mean, mean] if classes == 2 else mean)
    return np.array(estimates)


def autogluon(job: Job, is_hidden: np.ndarray, seconds: float, python: Path) -> np.ndarray | None:
    """It predicts one label at a time, so a set with many labels gets no result."""
    if len(job.labels) > 1:
        return None
    y = np.where(is_hidden[:, None], np.nan, job.truth)
    with tempfile.TemporaryDirectory() as folder:
        given = Path(folder, "features.npz")
        predictions = Path(folder, "predictions.npy")
        sizes = {"classes": class_count(job), "cores": cores()}
        np.savez(given, x=features_of(job, y), y=y[:, 0], is_hidden=is_hidden, **sizes)
        script = Path(__file__).with_name("autogluon_job.py")
        subprocess.run([python, script, given, predictions, str(seconds)], check=True)
        return np.load(predictions)[None]
