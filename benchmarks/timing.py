"""Times contenders fairly: in turns, and with freed memory kept for all of them."""

import ctypes
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

# With these, glibc keeps freed memory, so that a large tensor's pages are faulted in only once.
TUNED_ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 36),
    "MALLOC_TOP_PAD_": str(1 << 28),
}
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+sse4.2,+popcnt,+bmi,+bmi2,+f16c,+fma,+avx,+avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "LIBXSMM_TARGET": "hsw",
}
_SECONDS_PER_TIMING = 1.5
_LEAST_REPEATS = 3
_SECONDS_PER_TURN = 0.15
_FAR_BEHIND = 1.5

Action = Callable[[], object]


def restart_with(environment: Mapping[str, str]) -> None:
    """Run this command again with the variables set, since they are read as a process starts."""
    if not environment.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, {**os.environ, **environment})


def release_freed_memory() -> None:
    """Give back what the tuned allocator keeps, which otherwise grows with every workload."""
    ctypes.CDLL(None).malloc_trim(0)


def seconds(action: Action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_ms(action: Action) -> float:
    action()
    times: list[float] = []
    while len(times) < _LEAST_REPEATS or sum(times) < _SECONDS_PER_TIMING:
        times.append(seconds(action))
    return 1000 * statistics.median(times)


def in_turns(
    ours: Mapping[str, Action], peers: Mapping[str, Action], rounds: int = _LEAST_REPEATS
) -> dict[str, float]:
    """Give each action's median milliseconds. Turns share out the changes in the machine's speed.

    A peer that is far behind another after one turn gets no more.
    """
    actions = {**ours, **peers}
    times: dict[str, list[float]] = {name: [] for name in actions}
    for action in actions.values():
        action()
    for _ in range(rounds):
        for name, action in actions.items():
            end = time.perf_counter() + _SECONDS_PER_TURN
            while time.perf_counter() < end:
                times[name].append(seconds(action))
        limit = _FAR_BEHIND * min(min(times[name]) for name in peers)
        actions = {k: each for k, each in actions.items() if k in ours or min(times[k]) < limit}
    return {name: 1000 * statistics.median(each) for name, each in times.items()}


def reset_peak_memory() -> float:
    """Forget the peak so far, and give the megabytes that are in use now."""
    release_freed_memory()
    Path("/proc/self/clear_refs").write_text("5")
    return memory_mb("VmRSS")


def memory_mb(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
