"""Arrays that move to a temporary file once they are large, so that they need not fit in memory.

The file has no name, so nothing is left behind. The ranks of one host share it.
"""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vicinal import ranks
from vicinal.errors import InputError

LARGE_BYTES = 1 << 26
CELLS_AT_ONCE = 1 << 21


def slices(rows: int, width: int = 1) -> list[slice]:
    """Parts of a matrix that are small enough to copy freely. There is at least one."""
    step = max(CELLS_AT_ONCE // max(width, 1), 1)
    return [slice(start, min(start + step, rows)) for start in range(0, max(rows, 1), step)]


def by_parts(function: Callable[[slice], NDArray[Any]], rows: int, width: int = 1) -> NDArray[Any]:
    """`function(slice(0, rows))`, a part at a time, with the work shared among the ranks."""
    return stacked(ranks.spread(function, slices(rows, width)))


def stacked(parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """`np.concatenate`. The result must not be written to."""
    parts, held, size = iter(parts), [], 0
    for part in parts:
        held.append(part)
        if (size := size + part.nbytes) > LARGE_BYTES:
            break
    else:
        return held[0] if len(held) == 1 else np.concatenate(held)

    rows, (dtype, shape) = 0, (held[0].dtype, held[0].shape[1:])
    parts, held = chain(iter(held), parts), []
    with _shared_file() as file:
        for part in parts:
            rows += len(part)
            if file.writable():
                file.write(np.ascontiguousarray(part, dtype).data)
        file.flush()
        ranks.gathered(None)  # wait for the writer
        return np.memmap(file, dtype, "r", shape=(rows, *shape))


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """`np.zeros`, for this rank alone."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) <= LARGE_BYTES:
        return np.zeros(shape, dtype)
    with own_file() as file:
        for part in slices(size):  # written now, since a full disk would later be a crash
            file.write(bytes(part.stop - part.start))
        file.flush()
        return np.memmap(file, dtype, "r+", shape=shape)


def is_mapped(array: Any) -> bool:
    return isinstance(array, np.memmap)


@contextmanager
def own_file(named: bool = False) -> Iterator[IO[bytes]]:
    try:
        with tempfile.NamedTemporaryFile() if named else tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        raise InputError(
            f"Cannot keep a temporary file in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Set TMPDIR to a folder on a disk with room."
        ) from error


@contextmanager
def _shared_file() -> Iterator[IO[bytes]]:
    """Only the first rank of each host can write to it."""
    if ranks.count() == 1:
        with own_file() as file:
            yield file
        return
    is_writer = ranks.local_rank() == 0
    with ExitStack() as stack:
        with ExitStack() as until_opened:
            own = until_opened.enter_context(own_file(named=True)).name if is_writer else ""
            path = Path(ranks.gathered(own)[ranks.rank() - ranks.local_rank()])
            file = stack.enter_context(path.open("r+b" if is_writer else "rb"))
            ranks.gathered(None)
        yield file
