"""Our scores agree with scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

from vicinal.data.metrics import class_scores, link_scores, number_scores


@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores(classes):
    random = np.random.default_rng(0)
    truth, votes = random.integers(classes, size=200), random.integers(1, 4, (200, classes))
    p = votes / votes.sum(1, keepdims=True)  # with many ties
    ranked = (truth, p[:, 1]) if classes == 2 else (np.eye(classes)[truth], p)
    of_flag = {
        name: getattr(metrics, f"{name}_score")(truth, p.argmax(1))
        for name in (("precision", "recall", "f1") if classes == 2 else ())
    }
    assert class_scores(truth, p, p.argmax(1)) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, p.argmax(1)),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, p.argmax(1)),
            "macro_f1": metrics.f1_score(truth, p.argmax(1), average="macro"),
            "log_loss": metrics.log_loss(truth, p),
            "roc_auc": metrics.roc_auc_score(*ranked),
            "average_precision": metrics.average_precision_score(*ranked),
            **of_flag,
        }
    )


def test_number_scores():
    pair = np.random.default_rng(0).normal(size=(2, 50))
    assert number_scores(*pair) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(*pair),
            "mae": metrics.mean_absolute_error(*pair),
            "r2": metrics.r2_score(*pair),
        }
    )


def test_link_scores():
    scores = link_scores(np.arange(33) < 3, np.r_[99.0, 29, 0.5, np.arange(30)])
    assert scores["mrr"] == pytest.approx((1 + 1 / 1.5 + 1 / 30) / 3)
    assert (scores["hits_at_20"], scores["hits_at_50"]) == (2 / 3, 1)
