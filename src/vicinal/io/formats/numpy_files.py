"""These functions read NumPy's .npy and .npz files, without unpickling anything."""

import math
import sys
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from vicinal.errors import InputError
from vicinal.files import open_archive, parsing
from vicinal.io.formats.arrays import from_arrays
from vicinal.io.formats.records import GraphFrames, has_plain_cells, with_common_type
from vicinal.limits import check_declared_nodes
from vicinal.notes import Notes

_SURROGATES = 0xD800  # The 2048 codes from here stand for no character.
_COMPRESSED_PARTS = ("data", "indices", "indptr", "shape")
_SCIPY_PARTS = (*_COMPRESSED_PARTS, "format", "offsets", "row", "col", "coords", "_is_array")


def read_npy(path: Path, role: str, notes: Notes) -> Any:
    """Read an array that has at least one row."""
    with path.open("rb") as file:
        array = _read_array(file, path.stat().st_size, str(path))
    if array is None:
        raise InputError(f"{path} holds Python objects, which only unpickling could read.")
    columns = [array[field] for field in array.dtype.names or ()] or [array]
    dimensions = (1,) if array.dtype.names else (1, 2)
    if array.ndim not in dimensions or not array.size or not all(map(has_plain_cells, columns)):
        raise InputError(f"{path} holds no table of real numbers or of text.")
    if role == "nodes" and not array.dtype.names:
        notes.say(f"{path} names no column of ids, so its rows are the nodes 0, 1 and so on.")
    return array


def read_npz(path: Path) -> GraphFrames:
    """Read a graph from named arrays, or from a matrix that SciPy saved."""
    arrays = {}
    left_out = []
    with open_archive(path) as archive:
        for member in archive.infolist():
            title = member.filename.removesuffix(".npy")
            with parsing(path):
                file = archive.open(member)
                is_array = file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX
                file.seek(0)
            with file:
                array = _read_array(file, member.file_size, str(path)) if is_array else None
            if array is not None:
                arrays[title] = array
            elif is_array:
                left_out.append(f"{title!r}, which only unpickling could read")
            else:
                left_out.append(f"{title!r}, which is not an array")
    _assemble_sparse_matrices(arrays, path)
    graph = from_arrays(arrays, str(path))
    return graph._replace(left_out=[*left_out, *graph.left_out])


def _read_array(file: IO[bytes], size: int, name: str) -> Any:
    """Read an array from a file of `size` bytes. Return None if it holds Python objects."""
    with parsing(name):
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.hasobject:
        return None
    if min(shape, default=0) < 0 or math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise InputError(f"{name} declares an array of shape {shape}, but holds less.")
    with parsing(name):
        file.seek(0)
        array = npy.read_array(file, allow_pickle=False)
    if dtype.kind == "U" and dtype.itemsize:
        codes = np.frombuffer(array.tobytes(), f"{dtype.byteorder}u4")
        if ((codes > sys.maxunicode) | (codes >> 11 == _SURROGATES >> 11)).any():
            raise InputError(f"{name} holds text that is not Unicode.")
    if not has_plain_cells(array):
        return array
    with parsing(name):  # A time may be out of range.
        return with_common_type(array)


def _assemble_sparse_matrices(arrays: dict[str, Any], path: Path) -> None:
    """Replace the arrays that make up each sparse matrix with the matrix itself."""
    if {"format", "shape", "data"} <= arrays.keys():
        _checked_shape(arrays["shape"], path)
        with parsing(path):
            matrix = sparse.load_npz(path)
        for key in _SCIPY_PARTS:
            arrays.pop(key, None)
        arrays["adj"] = _checked(matrix, path)
    for prefix in [key.removesuffix("indptr") for key in arrays if key.endswith("indptr")]:
        keys = [prefix + each for each in _COMPRESSED_PARTS]
        if all(isinstance(arrays.get(key), np.ndarray) for key in keys):
            data, indices, offsets, shape = map(arrays.pop, keys)
            shape = _checked_shape(shape, path)
            with parsing(path):
                matrix = sparse.csr_array((data, indices, offsets), shape)
            arrays[prefix.strip("_.") or "adj"] = _checked(matrix, path)
    if {"row", "col", "data", "shape"} <= arrays.keys():
        rows, columns, data, shape = map(arrays.pop, ("row", "col", "data", "shape"))
        shape = _checked_shape(shape, path)
        with parsing(path):
            arrays["adj"] = sparse.coo_array((data, (rows, columns)), shape)


def _checked_shape(shape: Any, path: Path) -> tuple[int, ...]:
    if shape.shape != (2,) or shape.dtype.kind not in "iu":
        raise InputError(f"{path}: the shape of a sparse matrix must be two whole numbers.")
    check_declared_nodes(int(shape.max()), str(path))
    return tuple(shape.tolist())


def _checked(matrix: Any, path: Path) -> Any:
    """Return the matrix if its indices are in range. SciPy's compiled loops trust the indices."""
    is_compressed = matrix.format in ("csr", "csc", "bsr")
    # SciPy checks the order of the offsets only if the last is positive.
    if is_compressed and (matrix.indptr[1:] < matrix.indptr[:-1]).any():
        raise InputError(f"{path}: the offsets of a sparse matrix must not decrease.")
    with parsing(path):
        if is_compressed:
            matrix.check_format(full_check=True)
    return matrix
