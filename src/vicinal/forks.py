"""Keeps a forked process from hanging. It inherits its parent's thread pools without their threads.

This module imports no heavy library, so that it can watch for forks from the start.
"""

import os
import sys
import threading

_PROBE_SECONDS = 3.0  # A live pool answers in milliseconds.

_is_forked = False
_probe: threading.Thread | None = None


def check_polars_threads() -> None:
    """Raise an error if this process was forked from one that had started Polars' threads."""
    global _probe
    if not _may_be_forked():
        return
    if _probe is None:
        import polars  # noqa: F401 (the import must not count against the probe's time)

        probe = threading.Thread(target=_use_polars_threads, name="vicinal-probe", daemon=True)
        probe.start()
        probe.join(_PROBE_SECONDS)
        _probe = probe
    if _probe.is_alive():
        raise RuntimeError(
            "This process was forked after its parent had used Polars, whose threads do not "
            "survive a fork, so it cannot read tables. Start workers with the spawn start method, "
            'as in multiprocessing.get_context("spawn"), or fork before any table is read.'
        )


def _may_be_forked() -> bool:
    """A worker that was the first to import this module saw no fork, so ask `multiprocessing`."""
    processes = sys.modules.get("multiprocessing")
    if _is_forked or processes is None or processes.parent_process() is None:
        return _is_forked
    return processes.get_start_method(allow_none=True) != "spawn"


def _use_polars_threads() -> None:
    """Reading, sorting and streaming can each wait on a different pool."""
    import polars as pl

    frame = pl.read_csv(b"key\n2\n1\n").sort("key")
    frame.lazy().group_by("key").len().collect(engine="streaming")


def _after_fork() -> None:
    global _is_forked, _probe
    _is_forked = True
    _probe = None
    if (torch := sys.modules.get("torch")) is not None:
        torch.set_num_threads(1)  # Its OpenMP pool would wait for ever for the parent's threads.


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
