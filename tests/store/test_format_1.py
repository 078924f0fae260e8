"""The files of format 1 migrate to records whose keys are all declared."""

import json
import zipfile
from pathlib import Path

import pytest
import safetensors.torch

from vicinal.store import format_1
from vicinal.store.checking import checked
from vicinal.store.records import CheckpointRecord, ModelRecord

FILES = sorted(Path(__file__).parents[1].glob("promises/models/format-1/*.vicinal"))


def tensors_in(record):
    if isinstance(record, dict | list):
        for each in record.values() if isinstance(record, dict) else record:
            yield from tensors_in(each)
    elif hasattr(record, "data_ptr"):
        yield record


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_no_learnt_tensor_is_lost(path):
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        tensors = safetensors.torch.load(archive.read("tensors.safetensors"))
    if path.stem == "checkpoint":
        record = checked(CheckpointRecord, format_1.migrate_checkpoint(manifest, tensors))
    else:
        record = checked(ModelRecord, format_1.migrate_model(manifest, tensors))
    kept = set(map(id, tensors_in(record)))
    lost = [name for name, tensor in tensors.items() if id(tensor) not in kept and tensor.any()]
    assert [name for name in lost if "known" not in name] == []  # Labels change their form.
