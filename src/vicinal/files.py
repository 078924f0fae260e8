"""Opens files with our own errors, and writes them whole or not at all."""

import csv
import glob
import gzip
import io
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeAlias

from vicinal.errors import InputError
from vicinal.limits import check_expansion

PathLike: TypeAlias = str | os.PathLike[str]

_PARSER_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, csv.Error, EOFError, SyntaxError),
    *(LookupError, TypeError, ValueError, OverflowError, RuntimeError, MemoryError),
)


@contextmanager
def reading(name: str, encoding: str = "utf-8", *more: type[Exception]) -> Iterator[None]:
    """Turns whatever a parser raises into our own error."""
    parser_errors: tuple[type[Exception], ...] = (*_PARSER_ERRORS, *more)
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
    except parser_errors as error:
        reason = repr(str(error).partition("\n")[0][:200] or type(error).__name__)[1:-1]
        raise InputError(f"{name} cannot be read: {reason}") from error


def open_bytes(path: Path) -> Any:
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    with gzip.open(path) as file:
        while file.read(1 << 24):
            check_expansion(file.tell(), path.stat().st_size, str(path))
    return gzip.open(path)


def open_text(path: Path, encoding: str) -> TextIO:
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig" if encoding == "utf-8" else encoding)


def read_text(path: Path, encoding: str) -> str:
    with open_text(path, encoding) as file:
        return file.read()


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends without an error."""
    with replacing_all([Path(path)]) as (file,):
        yield file


@contextmanager
def replacing_all(paths: Sequence[Path]) -> Iterator[list[BinaryIO]]:
    """As `replacing`, for files in one folder. None takes its place until all are on the disk."""
    drafts = [
        path.with_name(f".{path.name}.{secrets.token_hex(4)}.part") for path in paths if path.name
    ]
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
            # Those that a killed process left behind.
            drafts = [*drafts, *path.parent.glob(f".{glob.escape(path.name)}.????????.part")]
    except OSError as error:
        place = paths[0] if len(paths) == 1 else paths[0].parent
        raise InputError(f"Cannot write {place}: {error.strerror or error}.") from error
    finally:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `path` only if the block ends without an error."""
    path = path.resolve()
    draft, old = (path.with_name(f".{path.name}.{secrets.token_hex(4)}.part") for _ in range(2))
    try:
        for left in path.parent.glob(f".{glob.escape(path.name)}.????????.part"):
            shutil.rmtree(left, ignore_errors=True)  # by a killed process
        draft.mkdir(parents=True)
        yield draft
        for each in filter(Path.is_file, draft.iterdir()):
            with each.open("r+b") as file:
                os.fsync(file.fileno())
        if path.exists():
            path.rename(old)
        draft.rename(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        for each in draft, old:
            shutil.rmtree(each, ignore_errors=True)


def check_folder(path: PathLike) -> None:
    """Refuse a folder that cannot be written, before any time is spent on what goes in it."""
    path = Path(path).absolute()
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write into {path}: {nearest} is not a writable folder.")
