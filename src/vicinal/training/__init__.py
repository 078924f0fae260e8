"""The one training loop."""

from vicinal.training.checkpoint import Checkpoint, History
from vicinal.training.loop import Objective, train
from vicinal.training.runtime import choose_device, numpy_random, seeded

__all__ = ["Checkpoint", "History", "Objective", "choose_device", "numpy_random", "seeded", "train"]
