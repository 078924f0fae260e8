"""The one training loop, its loaders and checkpoints, and the sharing of work among ranks."""

from vicinal.training.checkpoint import Checkpoint, History
from vicinal.training.loop import Objective, train
from vicinal.training.run import OutOfTimeError, Run
from vicinal.training.runtime import agreed, choose_device, numpy_random, seeded

__all__ = [
    "Checkpoint",
    "History",
    "Objective",
    "OutOfTimeError",
    "Run",
    "agreed",
    "choose_device",
    "numpy_random",
    "seeded",
    "train",
]
