"""Checksums for Numba's cache files. It trusts them, and would run damaged machine code."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache


@contextmanager
def sealed_cache(function: Any) -> Iterator[None]:
    """Delete the function's cache files if they have changed, and seal what the block leaves."""
    folder = Path(FunctionCache(function).cache_path)
    name = function.__qualname__
    seal = folder / f"{name}.seal"

    def files() -> list[Path]:
        return sorted(folder.glob(f"*.{name}-*.nb[ci]"))

    found = files()
    is_intact = _is_sealed(found, seal)
    if not is_intact:
        for path in found:
            path.unlink(missing_ok=True)
    yield
    if not (is_intact and _is_sealed(found, seal)):
        with suppress(OSError):  # without a seal, the next process compiles again
            seal.write_bytes(_checksums(files()))


def _is_sealed(files: list[Path], seal: Path) -> bool:
    try:
        return bool(files) and seal.read_bytes() == _checksums(files)
    except OSError:
        return False


def _checksums(files: list[Path]) -> bytes:
    return b"".join(b"%08x\n" % zlib.crc32(path.read_bytes()) for path in files)
