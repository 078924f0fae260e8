"""The scores of rankings, on lists that are small enough to work out by hand."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import ndcg_score

from vicinal.data.examples import Examples
from vicinal.data.rankings import Lists, Ranked, pooled_tally, ranking_scores


def scores_of(relevant, ranks, sources, relation=None):
    relevant = sparse.csr_array(np.array(relevant, float))
    lists = Lists(Examples(np.array([sources]), relation=relation), relevant, 0 * relevant)
    return ranking_scores([Ranked(lists, np.array(ranks, float))])


def test_ndcg_is_scikit_learns():
    random = np.random.default_rng(0)
    relevant = random.random((8, 40)) < 0.3
    scores = random.random((8, 40))
    ranks = 1 + (-scores).argsort().argsort()
    found = scores_of(relevant, ranks[relevant], range(8))
    for top in 10, 20:
        assert found[f"ndcg_at_{top}"] == pytest.approx(ndcg_score(relevant, scores, k=top))


def test_a_source_counts_once_however_often_it_is_asked():
    found = scores_of([[1, 1], [0, 1], [1, 0]], [15, 2, 1, 40], sources=[7, 7, 9])
    assert found["recall_at_10"] == pytest.approx(((1 / 2 + 1) / 2 + 0) / 2)
    assert found["source_mrr"] == pytest.approx(((1 / 2 + 1) / 2 + 1 / 40) / 2)


def test_a_source_is_one_unit_in_all_the_folds():
    relevant = sparse.csr_array(np.ones((2, 1)))
    folds = [
        Ranked(Lists(Examples(np.array([sources])), relevant, 0 * relevant), np.array([1.0, 2.0]))
        for sources in ([3, 5], [5, 8])
    ]
    totals, counts, _ = pooled_tally(folds, "source_mrr")
    assert (totals.tolist(), counts.tolist()) == ([1, 1.5, 0.5], [1, 2, 1])


def test_a_triple_is_not_ranked_below_another_true_answer():
    found = scores_of([[1, 1, 1], [0, 1, 0]], [5, 1, 2, 4], [0, 1], relation=np.array([0, 1]))
    assert found["mrr"] == pytest.approx((1 / 3 + 1 + 1 + 1 / 4) / 4)
    assert (found["hits_at_1"], found["hits_at_3"]) == (0.5, 0.75)
