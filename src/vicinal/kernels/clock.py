"""Clocks that stand still during work that is done once and kept.

Working time leaves out the compiling of kernels, so that a first run shares out its time fairly.
The job's time, which budgets count, leaves out only the encoding of texts.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_pauses: list[float] = []
_stops: list[float] = []


@dataclass
class Timer:
    seconds: float = 0.0


def job_time() -> float:
    return time.monotonic() - sum(_stops)


def paused_seconds() -> float:
    return sum(_pauses)


def working_time() -> float:
    return job_time() - paused_seconds()


@contextmanager
def paused() -> Iterator[None]:
    started = working_time()
    yield
    _pauses.append(working_time() - started)


@contextmanager
def stopped() -> Iterator[Timer]:
    """Stop both clocks. The timer then says for how long."""
    timer = Timer()
    started = job_time()
    yield timer
    timer.seconds = job_time() - started
    _stops.append(timer.seconds)
