"""A clock that stands still while kernels compile, so a first run shares out its time fairly."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: list[float] = []


def paused_seconds() -> float:
    return sum(_pauses)


def working_time() -> float:
    return time.monotonic() - paused_seconds()


@contextmanager
def paused() -> Iterator[None]:
    started = working_time()
    yield
    _pauses.append(working_time() - started)
