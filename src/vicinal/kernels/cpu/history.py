"""Running sums that decay with time. `tests/features/test_history.py` has the plain version."""

import math

import numba
import numpy as np

from vicinal.kernels.cpu.jit import lazily_compiled
from vicinal.kernels.cpu.vector import Array

_TIMES = numba.float64[::1]


@lazily_compiled(numba.int64[::1], _TIMES, numba.float64[:, :], _TIMES)
def decayed_sums(offsets: Array, times: Array, values: Array, lifetimes: Array) -> Array:
    """Return [events, lifetimes, channels]: Σ exp(−age / lifetime) · value, up to each event.

    Events are grouped by `offsets`, and are in order of time within each group.
    """
    out = np.empty((len(times), len(lifetimes), values.shape[1]), np.float32)
    running = np.empty(out.shape[1:])
    for group in range(len(offsets) - 1):
        running[:] = 0
        for event in range(offsets[group], offsets[group + 1]):
            gap = times[event] - times[max(event - 1, offsets[group])]
            for k in range(len(lifetimes)):
                decay = math.exp(-gap / lifetimes[k])
                for channel in range(values.shape[1]):
                    running[k, channel] = decay * running[k, channel] + values[event, channel]
                    out[event, k, channel] = running[k, channel]
    return out
