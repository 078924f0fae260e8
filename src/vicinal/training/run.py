"""The circumstances in which a model is fitted or asked, apart from its settings and data."""

import math
from dataclasses import dataclass, field

import torch

from vicinal.notes import Notes
from vicinal.training.checkpoint import Checkpoint


@dataclass(frozen=True)
class Run:
    notes: Notes = field(default_factory=Notes)
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    name: str = ""  # The checkpoint and the progress bar know the model by this name.
    deadline: float = math.inf  # This is a time on `training.clock`.
    pause_after: float = math.inf  # Training stops after this many epochs, and can go on later.
