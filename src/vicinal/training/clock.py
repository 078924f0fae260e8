"""Tells rank 0's time, so that every rank decides alike."""

from vicinal.io import ranks
from vicinal.kernels import clock


def now() -> float:
    return ranks.agreed(clock.job_time())


def working_time() -> float:
    """Read a clock that stands still while kernels compile."""
    return ranks.agreed(clock.working_time())


def paused_seconds() -> float:
    return ranks.agreed(clock.paused_seconds())
