"""These functions open files with clear errors, and write them whole or not at all."""

import csv
import glob
import gzip
import io
import json
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeAlias, TypeGuard
from xml.etree.ElementTree import ParseError

from vicinal.errors import InputError
from vicinal.limits import check_expansion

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
def reading(name: str, encoding: str = "utf-8", *more: type[Exception]) -> Iterator[None]:
    """Turn the errors that can only be a file's, and any of the types in `more`, into `InputError`.

    Every other error passes through, so that a bug is never reported as bad input.
    """
    content_errors: tuple[type[Exception], ...] = (*_CONTENT_ERRORS, *more)
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text. Give its --encoding (such as cp1252 or utf-16), "
            "or save it as UTF-8 CSV or as Parquet."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    except content_errors as error:
        raise InputError(f"{name} cannot be read: {_reason(error)}") from error


@contextmanager
def parsing(name: PathLike, problem: str = "cannot be read") -> Iterator[None]:
    """Turn whatever a library's parser raises into `InputError`, unless memory or a module lacks.

    Parsers raise errors of any type on damaged input. Wrap only their call, and no code of ours.
    """
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except BaseException as error:
        # A panic in a parser that is written in Rust is not an `Exception`.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{name} {problem}: {_reason(error)}") from error


def _reason(error: BaseException) -> str:
    first_line = str(error).partition("\n")[0][:200] or type(error).__name__
    return repr(first_line)[1:-1]  # This escapes control characters.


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
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig" if encoding == "utf-8" else encoding)


def read_text(path: Path, encoding: str) -> str:
    """Read the whole of a text file that may be gzipped."""
    with open_text(path, encoding) as file:
        return file.read()


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only if the block ends without an error."""
    with replacing_all([Path(path)]) as (file,):
        yield file


@contextmanager
def replacing_all(paths: Sequence[Path]) -> Iterator[list[BinaryIO]]:
    """Yield a file for each path in one folder. Replace none until all are safely on disk."""
    drafts = [_draft_path(path) for path in paths if path.name]
    abandoned: list[Path] = []
    try:
        if any(path.is_dir() for path in paths):
            raise IsADirectoryError("a folder is in the way")
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            files: list[BinaryIO] = [stack.enter_context(draft.open("wb")) for draft in drafts]
            yield files
            for file in files:
                file.flush()
                os.fsync(file.fileno())
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
            abandoned += _existing_drafts(path)
    except OSError as error:
        place = paths[0] if len(paths) == 1 else paths[0].parent
        raise InputError(f"Cannot write {place}: {error.strerror or error}.") from error
    finally:
        for draft in drafts + abandoned:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `path` only if the block ends without an error."""
    path = path.resolve()
    draft = _draft_path(path)
    old = _draft_path(path)
    try:
        for abandoned in _existing_drafts(path):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft.mkdir(parents=True)
        yield draft
        for written in filter(Path.is_file, draft.iterdir()):
            with written.open("r+b") as file:
                os.fsync(file.fileno())
        if path.exists():
            path.rename(old)
        draft.rename(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _draft_path(path: Path) -> Path:
    """Return a new hidden name beside `path`, for writing what will replace it."""
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")


def _existing_drafts(path: Path) -> Iterator[Path]:
    """Yield the drafts of `path`, such as those that a killed process left behind."""
    return path.parent.glob(f".{glob.escape(path.name)}.????????.part")


def check_folder(path: PathLike) -> None:
    """Refuse a folder that cannot be written, before any time is spent on what goes in it."""
    path = Path(path).absolute()
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write into {path}: {nearest} is not a writable folder.")
