"""What a command needs to know of `torchrun`. This module imports no heavy library."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_RUN_ID = "TORCHELASTIC_RUN_ID"


def is_main_process() -> bool:
    """Say whether this is the one process that prints and writes files."""
    return _RUN_ID not in os.environ or os.environ["RANK"] == "0"


def keep_only_main_process() -> None:
    """Make the other processes exit, before work that cannot be shared."""
    if not is_main_process():
        raise SystemExit(0)
    os.environ.pop(_RUN_ID, None)


def restarts() -> int:
    """Count the times that `torchrun` has started this command again, after a process died."""
    return int(os.environ.get("TORCHELASTIC_RESTART_COUNT", 0))


@contextmanager
def joined() -> Iterator[None]:
    """Share the work of the block with the other processes that `torchrun` started, if any."""
    if _RUN_ID not in os.environ or os.environ["WORLD_SIZE"] == "1":
        yield
        return
    from vicinal.io.ranks import process_group

    with process_group(attempt=restarts()):
        yield
