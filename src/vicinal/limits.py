"""These limits refuse a small file that claims a huge size, before any memory is spent on it."""

import math
import zipfile

from vicinal.errors import InputError

MAX_DECLARED_NODES = 50_000_000  # A file may count this many nodes without listing them.
MAX_DENSE_CELLS = 1 << 31  # Each cell is taken to need 4 bytes.
MAX_EXPANSION = 500  # Compressed data may expand by this factor, or to FREE_BYTES if that is more.
FREE_BYTES = 1 << 28
MAX_COLUMNS = 1_000_000  # An array may be split into this many columns.
MAX_NESTING = 32  # Lists and records may lie this deep in one another.


def check_archive(archive: zipfile.ZipFile, name: str) -> None:
    """Refuse a zip file that expands too far. `zipfile` never reads past the declared sizes."""
    members = archive.infolist()
    stored = sum(member.compress_size for member in members)
    expanded = sum(member.file_size for member in members)
    check_expansion(expanded, stored, name)


def check_expansion(expanded: int, stored: int, name: str) -> None:
    """Refuse data that is far larger than its compressed size. Both sizes are in bytes."""
    if expanded > max(FREE_BYTES, MAX_EXPANSION * stored):
        raise InputError(
            f"{name} expands over {MAX_EXPANSION}-fold. If you trust it, unpack it first."
        )


def check_dense(shape: tuple[int, ...], name: str) -> None:
    """Refuse a shape that is too large to allocate as a dense array."""
    if math.prod(shape) > MAX_DENSE_CELLS:
        gigabytes = 4 * MAX_DENSE_CELLS // 2**30
        raise InputError(f"{name} would take over {gigabytes} GB as a dense table.")


def check_columns(columns: int, name: str) -> None:
    """Refuse an array that is too wide to be split into columns."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def check_declared_nodes(nodes: int, name: str, cost: int = 1) -> None:
    """Refuse a file that declares too many nodes. Each takes `cost` times the usual memory."""
    limit = MAX_DECLARED_NODES // cost
    if nodes > limit:
        raise InputError(f"{name} declares {nodes:,} nodes; the limit is {limit:,}.")


def check_nesting(depth: int, name: str) -> None:
    """Refuse lists or records that lie too deep in one another."""
    if depth > MAX_NESTING:
        raise InputError(f"{name} has lists or records nested over {MAX_NESTING} deep.")
