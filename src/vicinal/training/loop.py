"""Trains until validation stops improving, and keeps the best epoch's weights."""

import copy
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.io import ranks
from vicinal.options import Training
from vicinal.training.adam import Adam
from vicinal.training.checkpoint import Checkpoint, History
from vicinal.training.clock import working_time
from vicinal.training.replicas import average_statistics, averaging_gradients

_STEPS_PER_LOOK = 64  # at the clock, since an epoch may be longer than the budget


class Objective(Protocol):
    def training_losses(self, network: nn.Module) -> Iterable[Tensor]:
        """One epoch: a loss for each step."""

    def validation_loss(self, network: nn.Module) -> float | None:
        """Lower is better. None if there is nothing to validate on."""


def train(
    network: nn.Module,
    objective: Objective,
    settings: Training,
    name: str,
    checkpoint: Checkpoint | None = None,
    pause: float = math.inf,
) -> History:
    """Training goes on from where a `pause`, the budget or Ctrl-C left the checkpoint's `name`.

    The objective must draw its random numbers from PyTorch, or a resumed run would differ.
    """
    checkpoint = checkpoint or Checkpoint()
    budget = settings.time_budget
    deadline = working_time() + (math.inf if budget is None else budget)
    run = checkpoint.run(name)
    optimiser = Adam(network.parameters(), settings.lr, settings.weight_decay)
    history = run.history
    judged = copy.deepcopy(network) if settings.averaging else network
    parts: dict[str, Any] = {"network": network, "judged": judged, "adam": optimiser}
    live = {f"{k}.{key}": t for k, part in parts.items() for key, t in part.state_dict().items()}
    if run.live:
        _restore(live, run.live)
    shared = averaging_gradients(network)

    with _progress_bar(name, settings.epochs, len(history.training)) as advance:
        while not history.is_finished and len(history.training) < pause:
            started = working_time()
            losses = _losses(network.train(), objective, settings.precision)
            history.training.append(_epoch(network, losses, optimiser, shared, deadline))
            epoch = len(history.training)
            with torch.no_grad():
                _blend(judged, network, settings.averaging * (1 - 1 / epoch))
                loss = ranks.agreed(objective.validation_loss(judged.eval()))
            if not math.isfinite(history.training[-1] + (loss or 0)):
                raise InputError(f"Training {name} diverged in epoch {epoch}. Try a lower --lr.")
            if loss is None or loss < min(history.validation, default=math.inf):
                history.best_epoch = epoch
                run.best = {key: value.clone() for key, value in judged.state_dict().items()}
            history.validation += [] if loss is None else [loss]
            advance(f"loss {history.training[-1]:.3f}")

            next_end = 2 * working_time() - started
            history.end_epoch(epoch, settings, next_end >= deadline)
            run.live = {} if history.is_finished else live | {"random": torch.get_rng_state()}
            checkpoint.save_if_due()
            if not history.is_finished and (checkpoint.should_stop() or history.out_of_time):
                break
    run.live = {key: tensor.clone() for key, tensor in run.live.items()}
    network.eval().load_state_dict(run.best)
    return history


def _restore(live: dict[str, Tensor], saved: dict[str, Tensor]) -> None:
    if any(key not in saved or saved[key].shape != tensor.shape for key, tensor in live.items()):
        raise InputError("The checkpoint does not fit this network. Drop --resume.")
    for key, tensor in live.items():
        tensor.copy_(saved[key])
    torch.set_rng_state(saved["random"])


def _blend(mean: nn.Module, network: nn.Module, kept: float) -> None:
    if mean is not network:
        for old, new in zip(mean.state_dict().values(), network.state_dict().values(), strict=True):
            old.lerp_(new, 1 - kept) if old.is_floating_point() else old.copy_(new)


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
            if len(losses) % _STEPS_PER_LOOK == 0 and working_time() > deadline:
                break
    average_statistics(network)
    return sum(ranks.gathered(float(torch.stack(losses).mean()))) / ranks.count()


@contextmanager
def _progress_bar(name: str, epochs: int, done: int) -> Iterator[Any]:
    if ranks.rank() or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda _status: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(f"Training {name}", *columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=epochs, completed=done)
        yield lambda status: bar.update(task, advance=1, description=status)
