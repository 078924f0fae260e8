"""The features that a practitioner would build: own columns, and neighbours' averages."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold

from benchmarks.practitioner.sets import Job

COMPONENTS = 64
SHRINKAGE = 3

# The features that need no labels, and a function that gives the others from the known labels.
Features = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]


def features_of(job: Job, y: np.ndarray) -> np.ndarray:
    """`y` has NaN in the hidden rows. A row's averages of labels leave out its own fold."""
    plain, from_labels = (_of_nodes if job.task == "node" else _of_edges)(job)
    x = from_labels(y)
    known = np.flatnonzero(~np.isnan(y[:, 0]))
    for _, fold in KFold(5, shuffle=True, random_state=0).split(known):
        without_fold = y.copy()
        without_fold[known[fold]] = np.nan
        x[known[fold]] = from_labels(without_fold)[known[fold]]
    return np.hstack([plain, x], dtype=np.float32)


def _own_columns(table: pl.DataFrame, left_out: list[str]) -> np.ndarray:
    """Text becomes TF-IDF, and anything wide is compressed by SVD."""
    numbers = table.drop(left_out).select(pl.exclude(pl.String)).cast(float).to_numpy()
    matrices = [numbers if numbers.shape[1] else np.empty((len(table), 0))]
    matrices += [TfidfVectorizer(min_df=2).fit_transform(t) for t in table.select(pl.col(str))]
    svd = TruncatedSVD(COMPONENTS, random_state=0)
    return np.hstack(
        [svd.fit_transform(sparse.csr_array(m)) if m.shape[1] > COMPONENTS else m for m in matrices]
    )


def _of_nodes(job: Job) -> Features:
    size = len(job.nodes)
    ends = job.edges["source"].to_numpy(), job.edges["target"].to_numpy()
    a = sparse.csr_array((np.ones(len(job.edges)), ends), shape=(size, size))
    a.setdiag(0)
    both = ((a + a.T) > 0).astype(float)
    directions = [both, a, a.T] if job.is_directed else [both]

    def means(values: np.ndarray, is_known: np.ndarray) -> list[np.ndarray]:
        values = values * is_known
        sums = [(each @ values, each @ is_known) for each in directions]
        step = both / both.sum(1).clip(1)[:, None]
        sums.append((step @ (step @ values), step @ (step @ is_known)))
        return [total / np.where(weight > 0, weight, np.nan) for total, weight in sums]

    def from_labels(y: np.ndarray) -> np.ndarray:
        is_known = ~np.isnan(y[:, :1])
        classes = int(np.nanmax(job.truth)) + 1
        values = np.nan_to_num(y) if classes == 2 else y == np.arange(classes)
        return np.hstack(means(values, is_known.astype(float)))

    degrees = np.log1p(np.column_stack([each.sum(1) for each in directions]))
    own = np.hstack([_own_columns(job.nodes, ["id", *job.labels]), degrees])
    return np.hstack([own, *means(own, np.ones((size, 1)))]), from_labels


def _of_edges(job: Job) -> Features:
    ends = job.edges["source"].to_numpy(), job.edges["target"].to_numpy()

    def from_labels(y: np.ndarray) -> np.ndarray:
        is_known = ~np.isnan(y[:, 0])
        deviations = np.nan_to_num(y[:, 0] - np.nanmean(y))
        columns = []
        for end, other in ends, ends[::-1]:

            def mean(values: np.ndarray, by: np.ndarray) -> np.ndarray:
                totals = np.bincount(by, values * is_known, len(job.nodes))
                return totals / (np.bincount(by, is_known, len(job.nodes)) + SHRINKAGE)

            of_others = mean(deviations, other)[other]
            by_node = [
                np.bincount(end, is_known, len(job.nodes)),
                mean(deviations, end),
                mean(deviations**2, end),
                mean(deviations - of_others, end),
                mean(of_others, end),
            ]
            columns += [each[asked] for each in by_node for asked in ends]
        return np.column_stack(columns)

    return _own_columns(job.edges, ["source", "target", *job.labels]), from_labels
