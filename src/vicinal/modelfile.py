"""The saved model: a zip of a JSON manifest and safetensors. Loading one runs no code from it."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from vicinal import __version__
from vicinal.errors import InputError
from vicinal.files import PathLike

FORMAT_VERSION = 1
_MANIFEST, _TENSORS = "manifest.json", "tensors.safetensors"


class SavedModel(NamedTuple):
    manifest: dict[str, Any]
    tensors: dict[str, Tensor]


def write_model(model: SavedModel, file: BinaryIO) -> None:
    stamp = {"format": "vicinal", "format_version": FORMAT_VERSION, "written_by": __version__}
    tensors, aliases, first_names = {}, {}, dict[object, str]()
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
        for name, content in members.items():
            member = zipfile.ZipInfo(name)  # undated, so that equal models are equal files
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_model(path: PathLike) -> SavedModel:
    try:
        with zipfile.ZipFile(Path(path)) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if (version := manifest["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} is in model format {version}, and this Vicinal reads formats up to "
                    f"{FORMAT_VERSION}. Upgrade Vicinal."
                )
            tensors = safetensors.torch.load(archive.read(_TENSORS))
            shared = {name: tensors[first] for name, first in manifest["aliases"].items()}
            return SavedModel(manifest, tensors | shared)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (*DAMAGE, zipfile.BadZipFile, zlib.error, SafetensorError, EOFError) as error:
        raise damaged(path) from error


# What rebuilding a model from the wrong data raises.
DAMAGE = LookupError, TypeError, ValueError, AttributeError, RuntimeError


def damaged(path: PathLike) -> InputError:
    return InputError(f"{path} is damaged, or is not a model file that `vicinal fit` wrote.")
