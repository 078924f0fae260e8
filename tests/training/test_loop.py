"""Our optimiser agrees with PyTorch's, and the loop stops when it should."""

import copy

import pytest
import torch

from vicinal import InputError
from vicinal.options import Training
from vicinal.training import Run, train
from vicinal.training.adam import Adam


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
    history = train(network, objective, Training(patience=2), Run())
    assert (history.validation, history.best_epoch) == ([3, 1, 2, 1], 2)
    assert network.weight.item() == objective.weights[1]


def test_a_spent_budget_still_trains_one_epoch():
    history = train(torch.nn.Linear(1, 1), Scripted(3, 2), Training(), Run(deadline=0))
    assert (history.validation, history.out_of_time) == ([3], True)


def test_divergence_is_an_error():
    with pytest.raises(InputError, match="diverged in epoch 2"):
        train(torch.nn.Linear(1, 1), Scripted(3, float("nan")), Training(), Run())
