"""Keeps the ranks' copies of a network equal."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from vicinal.io import ranks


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
    """Return a wrapper for a loss, so that its backward pass averages the ranks' gradients."""
    if ranks.count() == 1:
        return lambda loss: loss
    return nn.parallel.DistributedDataParallel(_Trained(network), find_unused_parameters=True)


def average_statistics(network: nn.Module) -> None:
    """Average batch normalisation's statistics, which each rank took from its own share."""
    if ranks.count() == 1:
        return
    for name, buffer in network.named_buffers():
        if name.endswith(("running_mean", "running_var")):
            buffer.copy_(torch.stack(ranks.gathered(buffer.cpu())).mean(0))
