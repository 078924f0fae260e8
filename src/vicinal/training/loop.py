"""Trains until validation stops improving, and keeps the best epoch's weights."""

import copy
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.options import Training
from vicinal.training.adam import Adam


class Objective(Protocol):
    def training_losses(self, network: nn.Module) -> Iterable[Tensor]:
        """One epoch: a loss for each step."""

    def validation_loss(self, network: nn.Module) -> float | None:
        """Lower is better. None if there is nothing to validate on."""


@dataclass
class History:
    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    best_epoch: int = 0  # counting from 1
    out_of_time: bool = False


def train(network: nn.Module, objective: Objective, settings: Training, name: str) -> History:
    budget = math.inf if settings.time_budget is None else settings.time_budget
    deadline = time.monotonic() + budget
    optimiser = Adam(network.parameters(), settings.lr, settings.weight_decay)
    history, best_loss, best_state = History(), math.inf, {}
    judged = copy.deepcopy(network) if settings.averaging else network
    with _progress_bar(name, settings.epochs) as advance:
        for epoch in range(1, settings.epochs + 1):
            history.training.append(_epoch(network.train(), objective, optimiser))
            with torch.no_grad():
                _blend(judged, network, settings.averaging * (1 - 1 / epoch))
                loss = objective.validation_loss(judged.eval())
            if not math.isfinite(history.training[-1] + (loss or 0)):
                raise InputError(f"Training {name} diverged in epoch {epoch}. Try a lower --lr.")
            if loss is not None:
                history.validation.append(loss)
            if loss is None or loss < best_loss:
                history.best_epoch, best_loss = epoch, math.inf if loss is None else loss
                best_state = {key: value.clone() for key, value in judged.state_dict().items()}
            advance(f"loss {history.training[-1]:.3f}")
            history.out_of_time = time.monotonic() >= deadline and epoch < settings.epochs
            if history.out_of_time or 0 < settings.patience <= epoch - history.best_epoch:
                break
    network.eval().load_state_dict(best_state)
    return history


def _blend(mean: nn.Module, network: nn.Module, kept: float) -> None:
    if mean is not network:
        for old, new in zip(mean.state_dict().values(), network.state_dict().values(), strict=True):
            old.lerp_(new, 1 - kept) if old.is_floating_point() else old.copy_(new)


def _epoch(network: nn.Module, objective: Objective, optimiser: Adam) -> float:
    losses = []
    with torch.enable_grad():
        for loss in objective.training_losses(network):
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
    return float(torch.stack(losses).mean())


@contextmanager
def _progress_bar(name: str, epochs: int) -> Iterator[Any]:
    console = Console(stderr=True)
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    is_watched = console.is_terminal or console.is_jupyter
    with Progress(
        f"Training {name}", *columns, console=console, transient=True, disable=not is_watched
    ) as bar:
        task = bar.add_task("", total=epochs)
        yield lambda status: bar.update(task, advance=1, description=status)
