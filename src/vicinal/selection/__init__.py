"""Chooses among a task's models on validation rows, and then judges the choice on test rows."""

from vicinal.selection.outcome import Findings, Outcome
from vicinal.selection.solving import solve

__all__ = ["Findings", "Outcome", "solve"]
