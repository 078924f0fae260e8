"""Model files and checkpoints: a zip of a JSON manifest and safetensors. Opening one runs no code.

A record may hold tensors anywhere. In the manifest, each is replaced by {"$tensor": its name}.
"""

import hashlib
import json
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import safetensors.torch
from polars.exceptions import PolarsError
from safetensors import SafetensorError
from torch import OutOfMemoryError, Tensor
from torch.nn.modules.module import register_module_parameter_registration_hook

from vicinal import __version__
from vicinal.errors import InputError
from vicinal.files import PathLike
from vicinal.limits import check_archive
from vicinal.store import format_1
from vicinal.store.checking import DamagedError, NewerFormatError, RegistrationError, checked
from vicinal.store.records import CheckpointRecord, ModelRecord

FORMAT_VERSION = 2

_MODEL = "vicinal model"
_CHECKPOINT = "vicinal checkpoint"
_FROM_FORMAT_1 = {_MODEL: format_1.migrate_model, _CHECKPOINT: format_1.migrate_checkpoint}
_MANIFEST = "manifest.json"
_TENSORS = "tensors.safetensors"
_CHECKSUMS = "SHA256SUMS"
_TENSOR_KEY = "$tensor"
_MOST_COMPRESSED = 1 << 24  # Weights hardly compress, and trying takes a second for this much.
_SPARE_PARAMETERS = 1 << 24

# What unpacking a file raises if it holds the wrong data.
_SIGNS_OF_DAMAGE = (
    *(LookupError, TypeError, ValueError, AttributeError, RuntimeError, ArithmeticError, EOFError),
    *(OSError, PolarsError, SafetensorError, zipfile.BadZipFile, zlib.error),
)


def write_model(record: ModelRecord, file: BinaryIO) -> None:
    _write(record, file, _MODEL)


def write_checkpoint(record: CheckpointRecord, file: BinaryIO) -> None:
    _write(record, file, _CHECKPOINT)


def read_model(path: PathLike) -> ModelRecord:
    record = _read(path, _MODEL)
    with opening(path, is_intact=True):
        return checked(ModelRecord, record)


def read_checkpoint(path: PathLike) -> CheckpointRecord:
    record = _read(path, _CHECKPOINT)
    with opening(path, is_intact=True):
        return checked(CheckpointRecord, record)


@contextmanager
def opening(path: PathLike, *, is_intact: bool = False) -> Iterator[None]:
    """Report a failure to make sense of a file.

    Once its checksums show that a file `is_intact`, only a failed check says that it is at fault.
    Any other error then passes through, with a note of where it arose.
    """
    try:
        yield
    except RegistrationError as error:
        raise InputError(f"Cannot load {path}. {error}") from error
    except NewerFormatError as error:
        raise InputError(
            f"{path} holds {error}, which this Vicinal does not know. Upgrade Vicinal."
        ) from error
    except (DamagedError, *_SIGNS_OF_DAMAGE) as error:
        if _is_out_of_memory(error) or (
            is_intact and not isinstance(error, DamagedError | InputError)
        ):
            error.add_note(f"This arose while loading {path}.")
            raise
        raise InputError(
            f"{path} is damaged, or is not a model file that `vicinal fit` wrote."
        ) from error


def _is_out_of_memory(error: Exception) -> bool:
    """On the CPU, PyTorch raises a plain `RuntimeError`."""
    return isinstance(error, OutOfMemoryError) or "can't allocate memory" in str(error)


@contextmanager
def no_larger_than(record: ModelRecord) -> Iterator[None]:
    """Stop a manifest from building, and filling, a network that is far larger than its tensors."""
    tensors: list[Tensor] = []
    _map_tensors(record, lambda _name, tensor: tensors.append(tensor))
    allowed = _SPARE_PARAMETERS + 2 * sum(tensor.numel() for tensor in tensors)
    thread = threading.get_ident()

    def count_parameter(_module: Any, _name: str, parameter: Any) -> None:
        nonlocal allowed
        if threading.get_ident() == thread:
            allowed -= parameter.numel()
            if allowed < 0:
                raise DamagedError("The manifest describes more parameters than the file holds.")

    with register_module_parameter_registration_hook(count_parameter):
        yield


def _write(record: Any, file: BinaryIO, kind: str) -> None:
    tensors: dict[str, Tensor] = {}
    names: dict[object, str] = {}

    def set_aside(name: str, tensor: Tensor) -> dict[str, str]:
        # Layers may share a tensor, such as an eigenbasis. It is stored once.
        name = names.setdefault((tensor.data_ptr(), tensor.shape, tensor.dtype), name)
        tensors[name] = tensor.detach().cpu().contiguous().clone()
        return {_TENSOR_KEY: name}

    stamp = {"format": kind, "format_version": FORMAT_VERSION, "written_by": __version__}
    manifest = stamp | _map_tensors(record, set_aside)
    members = {
        _MANIFEST: json.dumps(manifest, allow_nan=False, sort_keys=True).encode(),
        _TENSORS: safetensors.torch.save(tensors),
    }
    members[_CHECKSUMS] = _checksums(members)
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)  # It has no date, so equal models are equal files.
            member.external_attr = 0o644 << 16
            method = zipfile.ZIP_STORED if len(content) > _MOST_COMPRESSED else zipfile.ZIP_DEFLATED
            archive.writestr(member, content, method, compresslevel=1)


def _read(path: PathLike, kind: str) -> Any:
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    with file:
        with opening(path):
            archive = zipfile.ZipFile(file)
        check_archive(archive, str(path))
        with opening(path):
            text = archive.read(_MANIFEST)
            manifest = json.loads(text)
            version = manifest.pop("format_version")
            if version > FORMAT_VERSION:
                raise NewerFormatError(f"format {version}")
            members = {_MANIFEST: text, _TENSORS: archive.read(_TENSORS)}
            is_intact = archive.read(_CHECKSUMS) == _checksums(members)
            found_kind = manifest.pop("format")
    if not is_intact:
        raise InputError(f"{path} is damaged: it was altered after it was written.")
    if found_kind != kind:
        raise InputError(f"{path} is a {found_kind!r} file, not a {kind.removeprefix('vicinal ')}.")
    with opening(path):
        del manifest["written_by"]
        tensors = safetensors.torch.load(members[_TENSORS])
        if version == 1:
            tensors |= {name: tensors[first] for name, first in manifest["aliases"].items()}
            return _FROM_FORMAT_1[kind](manifest, tensors)
        return _with_tensors(manifest, tensors)


def _map_tensors(value: Any, function: Callable[[str, Tensor], Any], path: str = "") -> Any:
    """Copy a record, with `function(its path, tensor)` in place of each tensor."""
    if isinstance(value, Tensor):
        return function(path.removeprefix("/"), value)
    if isinstance(value, dict):
        return {key: _map_tensors(value[key], function, f"{path}/{key}") for key in sorted(value)}
    if isinstance(value, list) and value and isinstance(value[0], dict | list | Tensor):
        return [_map_tensors(each, function, f"{path}/{k}") for k, each in enumerate(value)]
    return value


def _with_tensors(value: Any, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, dict):
        if _TENSOR_KEY in value:
            return tensors[value[_TENSOR_KEY]]
        return {key: _with_tensors(each, tensors) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_tensors(each, tensors) for each in value]
    return value


def _checksums(members: dict[str, bytes]) -> bytes:
    lines = (
        f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in members.items()
    )
    return "".join(lines).encode()
