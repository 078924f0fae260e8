"""Chooses among a task's models on validation rows, and then scores the choice on test rows."""

from vicinal.selection.findings import Findings
from vicinal.selection.solving import solve
from vicinal.selection.trial import Outcome

__all__ = ["Findings", "Outcome", "solve"]
