"""Our scores and optimiser agree with the standard ones, and the loop stops when it should."""

import copy

import numpy as np
import pytest
import torch
from sklearn import metrics

from vicinal import InputError
from vicinal.data.metrics import class_scores, number_scores
from vicinal.options import Training
from vicinal.training import train
from vicinal.training.adam import Adam


@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores(classes):
    random = np.random.default_rng(0)
    truth, votes = random.integers(classes, size=200), random.integers(1, 4, (200, classes))
    p = votes / votes.sum(1, keepdims=True)  # with many ties
    ranked = (truth, p[:, 1]) if classes == 2 else (np.eye(classes)[truth], p)
    assert class_scores(truth, p, p.argmax(1)) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, p.argmax(1)),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, p.argmax(1)),
            "macro_f1": metrics.f1_score(truth, p.argmax(1), average="macro"),
            "log_loss": metrics.log_loss(truth, p),
            "roc_auc": metrics.roc_auc_score(*ranked),
            "average_precision": metrics.average_precision_score(*ranked),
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


def test_adam():
    ours, x = torch.nn.Linear(4, 3), torch.randn(9, 4)
    theirs = copy.deepcopy(ours)
    our_adam = Adam(ours.parameters(), 0.1, 0.01)
    their_adam = torch.optim.Adam(theirs.parameters(), 0.1, weight_decay=0.01)
    for _ in range(5):
        their_adam.zero_grad()
        (ours(x).square().sum() + theirs(x).square().sum()).backward()
        our_adam.step()
        their_adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


class Scripted:
    def __init__(self, *losses):
        self.losses, self.weights = iter(losses), []

    def training_losses(self, network):
        yield network.weight.sum()

    def validation_loss(self, network):
        self.weights.append(network.weight.item())
        return next(self.losses)


def test_early_stopping_keeps_the_best_weights():
    network, objective = torch.nn.Linear(1, 1), Scripted(3, 1, 2, 1, 0)
    history = train(network, objective, Training(patience=2), "test")
    assert (history.validation, history.best_epoch) == ([3, 1, 2, 1], 2)
    assert network.weight.item() == objective.weights[1]


def test_a_spent_budget_still_trains_one_epoch():
    history = train(torch.nn.Linear(1, 1), Scripted(3, 2), Training(time_budget=0), "test")
    assert (history.validation, history.out_of_time) == ([3], True)


def test_divergence_is_an_error():
    with pytest.raises(InputError, match="diverged in epoch 2"):
        train(torch.nn.Linear(1, 1), Scripted(3, float("nan")), Training(), "test")
