"""Where training runs, and its random numbers."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import numpy as np
import torch

from vicinal.errors import InputError
from vicinal.io import ranks

Value = TypeVar("Value")


def agreed(value: Value) -> Value:
    """Settle a decision that rounding could make differently in each process of a job."""
    return ranks.agreed(value)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and ranks.count() > 1:
        name = f"cuda:{ranks.local_rank()}"
    try:
        probe = torch.zeros(1, device=name)
        probe.cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"PyTorch cannot use --device {name!r} here. Try cpu or auto.") from error
    if probe.is_cuda and ranks.count() > 1:
        torch.cuda.set_device(probe.device)
    return probe.device


def numpy_random() -> np.random.Generator:
    """Seed a generator from PyTorch's, so that one state holds all of training's randomness."""
    return np.random.default_rng(ranks.agreed(int(torch.randint(2**62, ()))))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make the block repeatable, and leave the caller's own random numbers as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def seeded_from_cpu(device: torch.device) -> Iterator[None]:
    """Seed a device's generator from the CPU's, whose state is all that a checkpoint holds.

    The caller's own random numbers on the device are left as they were.
    """
    backend: Any = getattr(torch, device.type, None)
    if device.type == "cpu" or not hasattr(backend, "get_rng_state"):
        yield
        return
    before = backend.get_rng_state(device)
    # `manual_seed` acts on the current device. MPS has only one, and so no way to choose.
    with backend.device(device) if hasattr(backend, "device") else nullcontext():
        backend.manual_seed(int(torch.randint(2**62, ())))
    try:
        yield
    finally:
        backend.set_rng_state(before, device)
