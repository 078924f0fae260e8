"""This module recognises a binary file by its first bytes, whatever its name."""

import re
from pathlib import Path
from typing import NamedTuple

from vicinal.errors import InputError
from vicinal.files import first_bytes

_UNPACK = "Unpack it first."
_EXPORT = "Export the table as CSV or Parquet."


class _Signature(NamedTuple):
    pattern: bytes
    description: str
    remedy: str
    suffixes: tuple[str, ...] = ()  # Under these, the file is read.


_SIGNATURES = (
    _Signature(rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    _Signature(rb".{8}DUCK.{4}\0{4}", "a DuckDB database", _EXPORT),
    _Signature(rb"\x89HDF\r\n", "an HDF5 file", _EXPORT),
    _Signature(rb"\x80[\x02-\x05]", "a Python pickle", _EXPORT),
    _Signature(rb"%PDF-\d", "a PDF document", _EXPORT),
    _Signature(
        rb"\xd0\xcf\x11\xe0",
        "an old Excel workbook (.xls), or one with a password",
        "Save it as .xlsx without a password, or as CSV.",
    ),
    _Signature(
        rb"PK(\x03\x04|\x05\x06)",
        "a zip file",
        "Unpack it first. If it is a workbook, end its name in .xlsx.",
        (".xlsx", ".xlsm", ".npz"),
    ),
    _Signature(rb"\x1f\x8b", "a gzip file", "Unpack it, or end its name in .gz if it holds text."),
    _Signature(rb"BZh[1-9]1AY&SY", "a bzip2 (.bz2) file", _UNPACK),
    _Signature(rb"\xfd7zXZ\0", "an xz file", _UNPACK),
    _Signature(rb"\x28\xb5\x2f\xfd", "a Zstandard (zstd) file", _UNPACK),
    _Signature(rb"7z\xbc\xaf", "a 7-Zip file", _UNPACK),
    _Signature(rb".{257}ustar(\0| {2}\0)", "a tar archive", _UNPACK),
    _Signature(rb"PAR1\x15", "a Parquet file", "End its name in .parquet.", (".parquet", ".pq")),
    _Signature(
        rb"ARROW1\0\0|FEA1\0|\xff{4}..\0\0",
        "an Arrow file",
        "End its name in .arrow.",
        (".arrow", ".arrows", ".feather", ".ipc"),
    ),
    _Signature(rb"\x93NUMPY", "a NumPy array", "End its name in .npy.", (".npy",)),
)
_BINARY_SUFFIXES = {suffix for signature in _SIGNATURES for suffix in signature.suffixes}


def check_signature(path: Path, suffix: str) -> None:
    """Refuse a binary file that is not in the format that `suffix` names, and say what it is."""
    if not path.is_file():  # Looking into a pipe would use up its first bytes.
        return
    start = first_bytes(path, unpack=False)
    is_gzipped = path.suffix.lower() == ".gz" and start.startswith(b"\x1f\x8b")
    if is_gzipped and suffix not in _BINARY_SUFFIXES:
        start = first_bytes(path, unpack=True)
    for signature in _SIGNATURES:
        if re.match(signature.pattern, start, re.DOTALL) and suffix not in signature.suffixes:
            remedy = _UNPACK if is_gzipped else signature.remedy
            raise InputError(f"{path} is {signature.description}. {remedy}")
