"""These functions write files and folders whole, or not at all."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from vicinal.errors import InputError
from vicinal.files import PathLike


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
        _move_all(drafts, paths)
        abandoned = [draft for path in paths for draft in _existing_drafts(path)]
    except OSError as error:
        place = paths[0] if len(paths) == 1 else paths[0].parent
        raise InputError(f"Cannot write {place}: {error.strerror or error}.") from error
    finally:
        for draft in drafts + abandoned:
            with suppress(OSError):
                draft.unlink()


def _move_all(drafts: list[Path], paths: Sequence[Path]) -> None:
    """If one file is locked, as Excel does on Windows, put back the others and keep the drafts."""
    spares = [_second_name(path) if len(paths) > 1 else None for path in paths]
    moved = 0
    try:
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
            moved += 1
    except OSError as error:
        rescued = paths[0].with_name(f"unsaved-{secrets.token_hex(4)}")
        rescued.mkdir()
        for number, (draft, path, spare) in enumerate(zip(drafts, paths, spares, strict=True)):
            if number >= moved:
                shutil.move(draft, rescued / path.name)
                continue
            shutil.move(path, rescued / path.name)
            if spare:
                spare.replace(path)
        raise InputError(
            f"Cannot replace {paths[moved]}: {error.strerror or error}. It may be open in another "
            f"program. The earlier results are unchanged, and the new ones are in {rescued}."
        ) from error
    finally:
        for spare in filter(None, spares):
            with suppress(OSError):
                spare.unlink()


def _second_name(path: Path) -> Path | None:
    """Keep a file's content under a hidden name, if the file exists and can be read."""
    spare = _draft_path(path)
    for keep in os.link, shutil.copyfile:  # Some file systems have no links.
        with suppress(OSError):
            keep(path, spare)
            return spare
    return None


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
        try:
            draft.rename(path)
        except OSError:
            if old.exists():
                old.rename(path)
            raise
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
