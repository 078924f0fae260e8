"""The circumstances in which a model is fitted or asked, apart from its settings and data."""

import math
from dataclasses import dataclass, field

import torch

from vicinal.io.text_model import TextModel
from vicinal.notes import Notes
from vicinal.training import clock
from vicinal.training.checkpoint import Checkpoint

_NEGLIGIBLE_SECONDS = 0.3


class OutOfTimeError(Exception):
    """A model cannot learn anything before its deadline."""


@dataclass(frozen=True)
class Run:
    notes: Notes = field(default_factory=Notes)
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    name: str = ""  # The checkpoint and the progress bar know the model by this name.
    deadline: float = math.inf  # This is a time on `training.clock`.
    pause_after: float = math.inf  # Training stops after this many epochs, and can go on later.
    is_optional: bool = False  # The job can do without this model.
    text_model: TextModel | None = None  # A fit has this if it was given --text-model.

    def require(self, seconds: float) -> None:
        """Give up on an optional model that needs at least this long, if the time is not there."""
        if self.is_optional and seconds > max(self.deadline - clock.now(), _NEGLIGIBLE_SECONDS):
            raise OutOfTimeError
