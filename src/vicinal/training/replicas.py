"""Keeps the ranks' copies of a network equal."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from vicinal.io import ranks


def shares_of(batch):  # type: ignore[no-untyped-def]  # noqa
    if len(batch) < 2 * ranks.count():
        return [batch] * ranks.count()
    return [batch[each :: ranks.count()] for each in range(ranks.count())]


class _Trained(nn.Module):
    """Tasks call a network in ways of their own, so what passes through the wrapper is the loss."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.weights = nn.ParameterList(network.parameters())
        # Some networks leave parameters unused. Told to look, the wrapper warns if it finds none.
        self.unused = nn.Parameter(self.weights[0].new_zeros(1))

    def forward(self, loss: Tensor) -> Tensor:
        return loss.clone()


def averaging_gradients(network: nn.Module) -> Callable[[Tensor], Tensor]:
    """Wraps a loss, so that its backward pass leaves the mean of the ranks' gradients."""
    if ranks.count() == 1:
        return lambda loss: loss
    return nn.parallel.DistributedDataParallel(_Trained(network), find_unused_parameters=True)


def average_statistics(network: nn.Module) -> None:
    """Batch normalisation's, which each rank has taken from its own share."""
    for name, buffer in network.named_buffers() if ranks.count() > 1 else []:
        if name.endswith(("running_mean", "running_var")):
            buffer.copy_(torch.stack(ranks.gathered(buffer.cpu())).mean(0))
