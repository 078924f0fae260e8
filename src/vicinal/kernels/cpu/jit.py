"""Compiles functions with Numba, keeps them on disk where it can, and says when it compiles."""

import hashlib
import logging
import os
import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

from vicinal.kernels.clock import paused
from vicinal.kernels.cpu.seals import sealed_cache

log = logging.getLogger(__name__)

# Numba notices edits to a function's own file only, and kernels inline code from their siblings.
_SOURCES = sorted(path for folder in Path(__file__).parents[:2] for path in folder.glob("*.py"))
_SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:10]
_compiling = threading.RLock()  # so that time spent waiting for another thread counts once
if sys.platform != "win32":  # a fork waits, or its child would inherit the compiler's locks held
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )

# A function that only compiled code calls. It allocates nothing, so it need not count references.
helper = register_jitable(_nrt=False, error_model="numpy", forceinline=True)
subroutine = register_jitable(_nrt=False, error_model="numpy")


def compiled(
    function: Any, signature: Any, *, variant: str = "", decorator: Any = numba.njit, **options: Any
) -> Any:
    """`function` in machine code. Closures over different values need different `variant` names."""
    # One cache file per variant also keeps processes that compile side by side out of each
    # other's way.
    identity = hashlib.sha256(f"{variant}{signature}".encode()).hexdigest()[:16]
    function.__qualname__ = f"{function.__name__}_{identity}_{_SOURCE_DIGEST}"
    with _compiling, paused():
        try:
            with sealed_cache(function):
                return decorator(signature, cache=True, error_model="numpy", **options)(function)
        except (RuntimeError, OSError):  # no folder is writable, or the disk is full
            return decorator(signature, error_model="numpy", **options)(function)


def lazily_compiled(*signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A serial function of NumPy arrays, compiled when it is first called."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        machine_code = cache(lambda: compiled(function, signature, nogil=True))
        return wraps(function)(lambda *arguments: machine_code()(*arguments))

    return decorate


class _Announcer(event.Listener):  # type: ignore[misc]
    """Numba raises this event only after its disk cache has missed."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith(
            __package__
        ):
            self.announced = True
            log.info("Compiling kernels for this processor. Later runs load them from disk.")

    def on_end(self, _ended: Any) -> None:
        """Nothing to add."""


event.register("numba:compile", _Announcer())
