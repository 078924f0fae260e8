"""The path-counting kernel agrees with dense matrix products."""

import numpy as np
import pytest

from vicinal.features.paths import Paths

RANDOM = np.random.default_rng(0)
ENDS = RANDOM.integers(14, size=(2, 60))  # There are repeats, reverses and loops among them.
TIMES = RANDOM.integers(6, size=60).astype(float)
PAIRS = np.stack(np.triu_indices(14, 1))


def by_definition(ends, i, j):
    a = np.zeros((14, 14))
    a[ends[0], ends[1]] = a[ends[1], ends[0]] = 1
    np.fill_diagonal(a, 0)
    degree = a.sum(1).clip(1)
    a[i, j] = a[j, i] = 0
    common = [(a[i] * a[j] / each).sum() for each in (1, np.log(degree.clip(2)), degree)]
    inner = a[i, :, None] * a * a[j]
    paths = [inner.sum(), (inner / np.sqrt(np.outer(degree, degree))).sum()]
    return [*common, *paths, a[i].sum(), a[j].sum()]


def test_counts_leave_out_the_pairs_own_edge():
    counts = np.column_stack(Paths(ENDS, 14).count(PAIRS))
    for row, (i, j) in zip(counts, PAIRS.T, strict=True):
        assert row == pytest.approx(by_definition(ENDS, i, j))


def test_a_pair_with_a_time_sees_only_earlier_edges():
    times = RANDOM.integers(8, size=PAIRS.shape[1]).astype(float)
    counts = np.column_stack(Paths(ENDS, 14, TIMES).count(PAIRS, times))
    for row, (i, j), time in zip(counts, PAIRS.T, times, strict=True):
        assert row == pytest.approx(by_definition(ENDS[:, time > TIMES], i, j))
