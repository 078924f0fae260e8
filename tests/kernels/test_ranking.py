"""The ranking kernels, and the closed forms that run on them, against dense arithmetic."""

import numpy as np
import pytest
from scipy import sparse

from vicinal.features import closed_forms
from vicinal.features.link_rows import one_hot
from vicinal.features.paths import Paths
from vicinal.kernels.cpu.ranking import best_columns, ranks_in_rows


def links(sources, targets, seed=0):
    x = np.random.default_rng(seed).random((sources, targets)) < 0.3
    return sparse.csr_array(x.astype(np.float32))


def item_neighbours(x):
    return closed_forms.item_neighbours(x, closed_forms.nearest_targets(x), 0.4)


@pytest.fixture(params=[0, 1])
def _sparse_and_dense(request, monkeypatch):
    monkeypatch.setattr(closed_forms, "_DENSE", request.param)


def as_matrix(weights, size):
    matrix = np.zeros((size, size), np.float32)
    weights.add_to(matrix, sparse.eye_array(size, dtype=np.float32, format="csr"))
    return matrix


@pytest.mark.parametrize("wanted", [1, 7, 150])
def test_the_best_columns_are_those_of_a_sort(wanted):
    scores = np.random.default_rng(0).integers(40, size=(6, 140)).astype(np.float32)
    scores[scores < 5] = -np.inf
    order = np.argsort(-scores, axis=1, kind="stable")
    expected = np.where(np.isinf(np.take_along_axis(scores, order, 1)), -1, order)
    expected = np.pad(expected, [(0, 0), (0, 10)], constant_values=-1)
    assert np.array_equal(best_columns(scores, wanted), expected[:, :wanted])


def test_tied_cells_get_different_ranks_in_no_set_order():
    scores = np.tile(np.float32([1, 0, 0, 0, 2, 0]), (200, 1))
    rows, columns = np.divmod(np.arange(scores.size), 6)
    ranks = ranks_in_rows(scores, rows, columns).reshape(scores.shape)
    assert (np.sort(ranks) == np.arange(1, 7)).all()
    assert ranks.mean(0) == pytest.approx([2, 4.5, 4.5, 4.5, 1, 4.5], abs=0.6)


@pytest.mark.usefixtures("_sparse_and_dense")
@pytest.mark.parametrize("sources", [8, 60])
def test_ease_is_a_ridge_regression_of_each_target_on_the_others(sources):
    x = links(sources, 20)
    expected = np.zeros((20, 20))
    for target in range(20):
        others = np.delete(np.arange(20), target)
        a = x.toarray()[:, others]
        y = x.toarray()[:, target]
        expected[others, target] = np.linalg.solve(a.T @ a + 3 * np.eye(19), a.T @ y)
    assert as_matrix(closed_forms.ease(x, 3), 20) == pytest.approx(expected, abs=1e-4)


@pytest.mark.usefixtures("_sparse_and_dense")
def test_item_neighbours_keep_each_targets_strongest_weights(monkeypatch):
    monkeypatch.setattr(closed_forms, "_NEIGHBOURS", 4)
    x = links(60, 20).toarray()
    weights = x.T @ (x / np.sqrt(x.sum(1, keepdims=True).clip(1))) / np.sqrt(x.sum(0))[:, None]
    weights /= x.sum(0) ** 0.4
    np.fill_diagonal(weights, 0)
    expected = weights * (weights >= np.sort(weights, axis=0)[-4])
    found = item_neighbours(sparse.csr_array(x))
    assert as_matrix(found, 20) == pytest.approx(expected, abs=1e-5)


def test_the_low_pass_filter_keeps_a_source_within_its_community():
    x = sparse.block_diag([links(30, 10), links(30, 10, seed=1)], "csr", np.float32)
    x = sparse.csr_array(x)
    weights = as_matrix(closed_forms.low_pass(x, closed_forms.low_frequencies(x)[:, :2]), 20)
    assert (weights[:10, :10] > 1e-3).all()
    assert weights[:10, 10:] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    "solve",
    [
        lambda x: closed_forms.ease(x, 3),
        item_neighbours,
        lambda x: closed_forms.low_pass(x, closed_forms.low_frequencies(x)[:, :5]),
    ],
)
def test_cells_and_rows_agree_when_targets_are_renumbered_added_and_lost(solve):
    weights = solve(links(40, 20))
    placing = one_hot(np.random.default_rng(0).permutation(23)[:18], 23)[:, :20]
    x = links(5, 18, seed=1) * 0.7
    expected = x @ (placing @ as_matrix(weights, 20) @ placing.T)
    renumbered = weights.renumbered(placing)
    assert x @ as_matrix(renumbered, 18) == pytest.approx(expected, abs=1e-5)
    rows, targets = np.divmod(np.arange(0, 90, 2), 18)
    assert renumbered.at(x, rows, targets) == pytest.approx(expected[rows, targets], abs=1e-5)


@pytest.mark.parametrize("hub", [4, 1000])
def test_nearness_and_degrees_are_those_that_are_counted_pair_by_pair(hub):
    random = np.random.default_rng(0)
    ends = random.integers(30, size=(2, 90))
    dates = random.random(90)
    paths = Paths(ends, 30, dates)
    pairs = np.stack(np.divmod(np.arange(900), 30))
    counts = paths.count(pairs, np.full(900, 0.7), hub)
    is_new = np.ones((30, 30), bool)
    is_new[*ends[:, dates < 0.7]] = False
    is_new &= is_new.T & ~np.eye(30, dtype=bool)
    expected = (counts.adamic_adar + 2 * counts.weighted_paths_of_three).reshape(30, 30)
    found = paths.nearness(np.arange(30), np.full(30, 0.7), slice(5, 25), hub, [1, 2])
    assert found[is_new[:, 5:25]] == pytest.approx(expected[:, 5:25][is_new[:, 5:25]], abs=1e-5)
    degrees = paths.degrees_before(np.array([0.7]), slice(5, 25))
    assert np.array_equal(degrees[0], (~is_new).sum(1)[5:25] - 1)
