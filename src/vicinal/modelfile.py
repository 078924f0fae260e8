"""The saved model: a zip of a JSON manifest and safetensors. Loading one runs no code from it."""

import hashlib
import json
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import safetensors.torch
from polars.exceptions import PolarsError
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.modules.module import register_module_parameter_registration_hook

from vicinal import __version__
from vicinal.errors import InputError
from vicinal.files import PathLike
from vicinal.limits import check_archive

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_TENSORS = "tensors.safetensors"
_CHECKSUMS = "SHA256SUMS"
_SPARE_PARAMETERS = 1 << 24

# What rebuilding a model from the wrong data raises.
DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RuntimeError,
    ArithmeticError,
    PolarsError,
)


class SavedModel(NamedTuple):
    manifest: dict[str, Any]
    tensors: dict[str, Tensor]


def write_model(model: SavedModel, file: BinaryIO, kind: str = "model") -> None:
    stamp = {
        "format": f"vicinal {kind}",
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
    }
    tensors = {}
    aliases = {}
    first_names = dict[object, str]()
    for name, each in model.tensors.items():  # layers may share an eigenbasis
        first = first_names.setdefault((each.data_ptr(), each.shape, each.dtype), name)
        if first == name:
            tensors[name] = each.detach().cpu().contiguous().clone()
        else:
            aliases[name] = first
    manifest = model.manifest | stamp | {"aliases": aliases}
    members = {
        _MANIFEST: json.dumps(manifest, allow_nan=False).encode(),
        _TENSORS: safetensors.torch.save(tensors),
    }
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (members | {_CHECKSUMS: _checksums(members)}).items():
            member = zipfile.ZipInfo(name)  # undated, so that equal models are equal files
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_model(path: PathLike, kind: str = "model") -> SavedModel:
    try:
        with Path(path).open("rb") as file:
            return _read(file, path, kind)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _read(file: BinaryIO, path: PathLike, kind: str) -> SavedModel:
    try:
        with zipfile.ZipFile(file) as archive:
            check_archive(archive, str(path))
            manifest = json.loads(text := archive.read(_MANIFEST))
            if (version := manifest["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} is in format {version}, and this Vicinal reads formats up to "
                    f"{FORMAT_VERSION}. Upgrade Vicinal."
                )
            members = {_MANIFEST: text, _TENSORS: archive.read(_TENSORS)}
            if archive.read(_CHECKSUMS) != _checksums(members):
                raise InputError(f"{path} is damaged: it was altered after it was written.")
            if manifest["format"] != f"vicinal {kind}":
                raise InputError(f"{path} is a {manifest['format']!r} file, not a {kind}.")
            tensors = safetensors.torch.load(members[_TENSORS])
            shared = {name: tensors[first] for name, first in manifest["aliases"].items()}
            return SavedModel(manifest, tensors | shared)
    except InputError:
        raise
    except (*DAMAGE, zipfile.BadZipFile, zlib.error, SafetensorError, EOFError, OSError) as error:
        raise damaged(path) from error


def _checksums(members: dict[str, bytes]) -> bytes:
    lines = (
        f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in members.items()
    )
    return "".join(lines).encode()


@contextmanager
def no_larger_than(saved: SavedModel) -> Iterator[None]:
    """Stops a manifest from building, and filling, a network far larger than its tensors."""
    left = _SPARE_PARAMETERS + 2 * sum(tensor.numel() for tensor in saved.tensors.values())
    thread = threading.get_ident()

    def charge(_module: Any, _name: str, parameter: Any) -> None:
        nonlocal left
        if threading.get_ident() == thread and (left := left - parameter.numel()) < 0:
            raise ValueError("The manifest describes more parameters than the file holds.")

    with register_module_parameter_registration_hook(charge):
        yield


def damaged(path: PathLike) -> InputError:
    return InputError(f"{path} is damaged, or is not a model file that `vicinal fit` wrote.")
