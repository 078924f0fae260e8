"""These functions open files for reading, with clear errors."""

import csv
import gzip
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeAlias, TypeGuard
from xml.etree.ElementTree import ParseError

from vicinal.errors import InputError
from vicinal.limits import check_archive, check_expansion

PathLike: TypeAlias = str | os.PathLike[str]

# Only a file's content raises these. A ValueError or a KeyError may be a bug of ours.
_CONTENT_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    csv.Error,
    json.JSONDecodeError,
    ParseError,
    EOFError,
)


def is_path(source: object) -> TypeGuard[PathLike]:
    """Return whether `source` is a path, as opposed to data in memory."""
    return isinstance(source, str | os.PathLike)


@contextmanager
def reading(name: str, encoding: str = "utf-8") -> Iterator[None]:
    """Turn the errors that can only be a file's into `InputError`.

    Every other error passes through, so that a bug is never reported as bad input.
    """
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text. Give its --encoding (such as cp1252 or utf-16), "
            "or save it as UTF-8 CSV or as Parquet."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    except _CONTENT_ERRORS as error:
        raise InputError(f"{name} cannot be read: {_reason(error)}") from error


@contextmanager
def parsing(name: PathLike, problem: str = "cannot be read") -> Iterator[None]:
    """Turn whatever a library's parser raises into `InputError`, but not a lack of memory.

    Parsers raise errors of any type on damaged input. Wrap only their call, and no code of ours.
    """
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    except BaseException as error:
        # A panic in a parser that is written in Rust is not an `Exception`.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{name} {problem}: {_reason(error)}") from error


def _reason(error: BaseException) -> str:
    first_line = str(error).partition("\n")[0][:200] or type(error).__name__
    return repr(first_line)[1:-1]  # This escapes control characters.


def open_archive(path: Path) -> zipfile.ZipFile:
    """Open a zip file, unless it expands too far."""
    with parsing(path):
        archive = zipfile.ZipFile(path)
    try:
        check_archive(archive, str(path))
    except InputError:
        archive.close()
        raise
    return archive


def first_bytes(path: Path, *, unpack: bool) -> bytes:
    """Return enough of a file's start to tell its format. With `unpack`, it is a gzip file."""
    with gzip.open(path) if unpack else path.open("rb") as file:
        return file.read(512)


def open_bytes(path: Path) -> Any:
    """Open a file for reading. A .gz file is decompressed, unless it expands too far."""
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    with gzip.open(path) as file:
        while file.read(1 << 24):
            check_expansion(file.tell(), path.stat().st_size, str(path))
    return gzip.open(path)


def open_text(path: Path, encoding: str) -> TextIO:
    """Open a text file that may be gzipped, skipping any UTF-8 byte-order mark."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError as error:
        raise InputError(f"Unknown --encoding {encoding!r}. Try cp1252 or utf-16.") from error
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig" if encoding == "utf-8" else encoding)


def read_text(path: Path, encoding: str) -> str:
    """Read the whole of a text file that may be gzipped."""
    with open_text(path, encoding) as file:
        return file.read()
