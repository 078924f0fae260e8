"""The one training loop."""

from vicinal.training.loop import History, Objective, train
from vicinal.training.runtime import choose_device, numpy_random, seeded

__all__ = ["History", "Objective", "choose_device", "numpy_random", "seeded", "train"]
