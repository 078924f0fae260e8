"""This module reads Matrix Market files, through SciPy."""

import io
import re
from pathlib import Path

from vicinal.errors import InputError
from vicinal.files import parsing, read_text
from vicinal.io.formats.arrays import from_matrix
from vicinal.io.formats.records import GraphFrames
from vicinal.limits import check_declared_nodes

_LEADING_COMMENTS = re.compile(r"\A(?:\s*+%.*)*+\s*")
_COUNT = re.compile(r"[0-9]{1,18}")
# SciPy stops at the first character that is not part of a number, and so reads 0,5 as 0.
_NUMBER = r"[-+]?+(?:(?:\d++(?:\.\d*+)?+|\.\d++)(?:e[-+]?+\d++)?+|inf(?:inity)?+|nan)"


def read_matrix_market(path: Path, encoding: str) -> GraphFrames:
    """Read a Matrix Market file. Ids count from 1, as they do in the file.

    A sparse symmetric matrix gives only the triangle that the file lists.
    """
    from scipy.io import mmread

    text = read_text(path, encoding)
    banner = text.partition("\n")[0].lower().split() if text.startswith("%") else []
    if "complex" in banner or "skew-symmetric" in banner:
        raise InputError(f"{path} holds complex or negative numbers, which cannot be weights.")
    is_dense = "array" in banner
    is_symmetric = "symmetric" in banner or "hermitian" in banner
    size_line, _, entries = _LEADING_COMMENTS.sub("", text, count=1).partition("\n")
    entries = entries.strip()
    sizes = _sizes(size_line, is_dense, is_symmetric, len(entries), path)
    width = len(entries.partition("\n")[0].split())
    _check_entries(entries, is_dense, width, path)

    # Banners are often missing or wrong, so SciPy gets one that matches the entries.
    if is_dense:
        kind = "array real symmetric" if is_symmetric else "array real general"
    else:
        kind = "coordinate pattern general" if width == 2 else "coordinate real general"
    content = f"%%MatrixMarket matrix {kind}\n{' '.join(map(str, sizes))}\n{entries}\n"
    with parsing(path):
        matrix = mmread(io.BytesIO(content.encode()))
    frames = from_matrix(matrix, first_id=1)
    if not is_dense and width > 3:
        frames = frames._replace(left_out=["what follows the third number of each entry"])
    if is_symmetric:
        return frames._replace(directed=False)
    return frames if "general" in banner else frames._replace(directed=None)


def _sizes(line: str, is_dense: bool, is_symmetric: bool, length: int, path: Path) -> list[int]:
    """Return the counts of rows, columns and any entries, if `length` characters can hold them."""
    words = line.split()
    if len(words) != (2 if is_dense else 3) or not all(map(_COUNT.fullmatch, words)):
        raise InputError(f"{path} is not valid Matrix Market: {line[:40]!r} is not its size.")
    sizes = list(map(int, words))
    rows, columns = sizes[:2]
    check_declared_nodes(max(rows, columns), str(path))
    if rows * columns == 0:
        raise InputError(f"{path} is empty.")
    if is_dense and is_symmetric and rows != columns:
        raise InputError(f"{path} declares a symmetric matrix that is not square.")
    # A dense symmetric matrix lists only about half of its entries.
    declared = rows * columns // 2 if is_dense else sizes[2]
    if declared > length:
        raise InputError(f"{path} declares {declared:,} entries, but holds fewer.")
    return sizes


def _check_entries(entries: str, is_dense: bool, width: int, path: Path) -> None:
    """Refuse a line that is not as many numbers as the first, of which SciPy would read a part."""
    listed_entry = rf"\d++[ \t]++\d++(?:[ \t]++{_NUMBER}){{{max(width - 2, 0)}}}"
    entry = _NUMBER if is_dense else listed_entry
    bad = re.search(rf"(?aim)^(?![ \t]*+(?:{entry})?[ \t]*+$).+", entries)
    if bad:
        raise InputError(f"{path} is not valid Matrix Market: {bad[0][:40]!r} is not an entry.")
