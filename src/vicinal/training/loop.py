"""Trains until validation stops improving, and keeps the best epoch's weights."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.io import ranks
from vicinal.io.progress import progress_bar
from vicinal.options import Training
from vicinal.training.adam import Adam
from vicinal.training.checkpoint import History, Progress
from vicinal.training.clock import now, working_time
from vicinal.training.replicas import average_statistics, averaging_gradients
from vicinal.training.run import Run
from vicinal.training.runtime import seeded_from_cpu

_STEPS_PER_TIME_CHECK = 64  # An epoch may be longer than the whole budget.


class Objective(Protocol):
    """It must draw its random numbers from PyTorch, or a resumed run would differ."""

    def training_losses(self, network: Any) -> Iterable[Tensor]:
        """Yield a loss for each step of one epoch."""

    def validation_loss(self, network: Any) -> float | None:
        """Return a number for which lower is better, or None if there are no validation rows."""


def train(network: nn.Module, objective: Objective, settings: Training, run: Run) -> History:
    """Go on from wherever a pause, the deadline or Ctrl-C left the run's checkpoint."""
    deadline = working_time() + max(run.deadline - now(), 0)
    progress = _progress_of(network.to(run.device), run)
    history = progress.history
    optimiser = Adam(network.parameters(), settings.lr, settings.weight_decay)
    averaged = copy.deepcopy(network) if settings.averaging else network
    # Checkpoints hold these names.
    parts: dict[str, Any] = {"network": network, "judged": averaged, "adam": optimiser}
    live = {f"{k}.{key}": t for k, part in parts.items() for key, t in part.state_dict().items()}
    if progress.live:
        _restore(live, progress.live)
    shared = averaging_gradients(network)

    with progress_bar(f"Training {run.name}", settings.epochs, len(history.training)) as advance:
        while not history.is_finished and len(history.training) < run.pause_after:
            started = working_time()
            with seeded_from_cpu(run.device):
                losses = _losses(network.train(), objective, settings.precision)
                history.training.append(_epoch(network, losses, optimiser, shared, deadline))
                epoch = len(history.training)
                with torch.no_grad():
                    _update_average(averaged, network, settings.averaging * (1 - 1 / epoch))
                    loss = ranks.agreed(objective.validation_loss(averaged.eval()))
            if not math.isfinite(history.training[-1] + (loss or 0)):
                raise InputError(
                    f"Training {run.name} diverged in epoch {epoch}. Try a lower --lr."
                )
            if loss is None or loss < min(history.validation, default=math.inf):
                history.best_epoch = epoch
                progress.best = {key: each.clone() for key, each in averaged.state_dict().items()}
            if loss is not None:
                history.validation.append(loss)
            advance(1, f"loss {history.training[-1]:.3f}")

            end_of_next_epoch = 2 * working_time() - started
            history.end_epoch(epoch, settings, is_late=end_of_next_epoch >= deadline)
            progress.live = {} if history.is_finished else live | {"random": torch.get_rng_state()}
            run.checkpoint.save_if_due()
            if not history.is_finished and (run.checkpoint.should_stop() or history.out_of_time):
                break
    progress.live = {key: tensor.clone() for key, tensor in progress.live.items()}
    network.eval().load_state_dict(progress.best)
    return history


def _progress_of(network: nn.Module, run: Run) -> Progress:
    """An earlier release may have built another network for the same job."""
    progress = run.checkpoint.progress(run.name)
    if progress.best and _shapes(progress.best) != _shapes(network.state_dict()):
        run.notes.warn(f"The checkpoint holds another network for {run.name}, so it starts afresh.")
        return run.checkpoint.restart(run.name)
    return progress


def _shapes(tensors: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def _restore(live: dict[str, Tensor], saved: dict[str, Tensor]) -> None:
    if not _shapes(live).items() <= _shapes(saved).items():
        raise InputError("The checkpoint does not fit this network. Drop --resume.")
    for key, tensor in live.items():
        tensor.copy_(saved[key])
    torch.set_rng_state(saved["random"])


def _update_average(averaged: nn.Module, network: nn.Module, kept: float) -> None:
    if averaged is network:
        return
    for old, new in zip(averaged.state_dict().values(), network.state_dict().values(), strict=True):
        if old.is_floating_point():
            old.lerp_(new, 1 - kept)
        else:
            old.copy_(new)


def _losses(network: nn.Module, objective: Objective, precision: str) -> Iterator[Tensor]:
    losses = iter(objective.training_losses(network))
    device = next(network.parameters()).device
    while True:
        # Autocast keeps its copies of the weights until it ends, so each step has its own.
        with (
            torch.autocast(device.type, torch.bfloat16)
            if precision == "bfloat16"
            else nullcontext()
        ):
            loss = next(losses, None)
        if loss is None:
            return
        yield loss


def _epoch(
    network: nn.Module,
    steps: Iterator[Tensor],
    optimiser: Adam,
    shared: Callable[[Tensor], Tensor],
    deadline: float,
) -> float:
    losses = []
    with torch.enable_grad():
        for loss in steps:
            shared(loss).backward()
            optimiser.step()
            losses.append(loss.detach())
            if len(losses) % _STEPS_PER_TIME_CHECK == 0 and working_time() > deadline:
                break
    average_statistics(network)
    return sum(ranks.gathered(float(torch.stack(losses).mean()))) / ranks.count()
