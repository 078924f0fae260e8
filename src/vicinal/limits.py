"""Sizes far above real use. A small file that claims more is refused before memory is spent."""

import math
import zipfile

from vicinal.errors import InputError

MAX_DECLARED_NODES = 50_000_000  # that a file counts without listing them
MAX_DENSE_CELLS = 1 << 31  # of 4 bytes
MAX_EXPANSION = 500  # of compressed data, once it is larger than FREE_BYTES
FREE_BYTES = 1 << 28


def check_archive(archive: zipfile.ZipFile, name: str) -> None:
    """`zipfile` never gives more than a member declares."""
    members = archive.infolist()
    stored = sum(member.compress_size for member in members)
    check_expansion(sum(member.file_size for member in members), stored, name)


def check_expansion(expanded: int, stored: int, name: str) -> None:
    if expanded > max(FREE_BYTES, MAX_EXPANSION * stored):
        raise InputError(
            f"{name} expands over {MAX_EXPANSION}-fold. If you trust it, unpack it first."
        )


def check_dense(shape: tuple[int, ...], name: str) -> None:
    if math.prod(shape) > MAX_DENSE_CELLS:
        raise InputError(f"{name} would take over {4 * MAX_DENSE_CELLS >> 30} GB as a dense table.")


def check_declared_nodes(nodes: int, name: str) -> None:
    if nodes > MAX_DECLARED_NODES:
        raise InputError(f"{name} declares {nodes:,} nodes; the limit is {MAX_DECLARED_NODES:,}.")
