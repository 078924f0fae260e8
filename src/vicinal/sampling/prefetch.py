"""Computes results ahead on threads, since forking after OpenMP starts can abort the child."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from vicinal.kernels.cpu.threads import stay_serial

Item = TypeVar("Item")
Value = TypeVar("Value")


def prefetched(
    function: Callable[[Item], Value], items: Iterable[Item], threads: int
) -> Iterator[Value]:
    """Act as `map`, but compute the next results on threads while the caller uses the last one."""
    if threads == 0:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads, "vicinal-sampler", stay_serial) as pool:
        waiting = deque[Future[Value]]()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
