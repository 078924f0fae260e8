"""Reads format 1 of model files and checkpoints into today's records.

Format 1 kept its tensors apart from the manifest, under names such as "0/convs.0.bias". Its keys
are all spelt out here. The model names below are those of format 1, and never change.
"""

from typing import Any

import torch
from torch import Tensor

from vicinal.store.records import (
    CheckpointRecord,
    CollectionEncoderRecord,
    EncoderRecord,
    GraphEncoderRecord,
    GraphTaskRecord,
    MemberRecord,
    ModelRecord,
    ProgressRecord,
    State,
    StoredLabelsRecord,
    TablesTaskRecord,
)

Json = dict[str, Any]
Tensors = dict[str, Tensor]

_RENAMED_LAYERS = {"from_habits": "from_biases", "heard": "from_labels"}
_NO_FOLD = -1


def migrate_model(manifest: Json, tensors: Tensors) -> ModelRecord:
    members = [
        _member(member, _within(tensors, f"{number}/"), manifest)
        for number, member in enumerate(manifest["members"])
    ]
    if tensors["offset"].any():
        members.append(_constant_member(tensors["offset"]))
    has_collection = "reading" in manifest
    return {
        "task": manifest["task"],
        "model": manifest["model"],
        "settings": manifest["settings"],
        "has_time": False,  # Format 1 used times only to split the rows.
        "task_state": _graph_task(manifest) if has_collection else _tables_task(manifest, tensors),
        "ensemble": {
            "members": members,
            "targets": manifest["targets"],
            "lead_targets": manifest.get("lead_targets"),
        },
    }


def migrate_checkpoint(manifest: Json, tensors: Tensors) -> CheckpointRecord:
    networks: list[ProgressRecord] = [
        {
            "name": name,
            "history": history,
            "best": _renamed(_within(tensors, f"{name}/best/")),
            "live": _renamed(_within(tensors, f"{name}/live/")),
        }
        for name, history in manifest["runs"].items()
    ]
    return {"signature": manifest["signature"], "networks": networks, "is_from_format_1": True}


def _within(tensors: Tensors, prefix: str) -> Tensors:
    return {
        name.removeprefix(prefix): tensor
        for name, tensor in tensors.items()
        if name.startswith(prefix)
    }


def _renamed(weights: Tensors) -> Tensors:
    return {
        ".".join(_RENAMED_LAYERS.get(part, part) for part in name.split(".")): tensor
        for name, tensor in weights.items()
    }


def _member(member: Json, tensors: Tensors, manifest: Json) -> MemberRecord:
    factors = tensors.pop("factors")
    tensors.pop("known", None)  # The task holds the labels now.
    return {
        "name": member["name"],
        "weight": member["weight"],
        "factors": factors,
        "options": member["architecture"],
        "state": _estimator(member, tensors, manifest),
    }


def _constant_member(offset: Tensor) -> MemberRecord:
    """Format 1 held a blend's constant guess as an offset, with its weight multiplied in."""
    return {
        "name": "constant",
        "weight": 1.0,
        "factors": torch.ones_like(offset),
        "options": {"model": "constant"},
        "state": {"outputs": offset},
    }


def _estimator(member: Json, tensors: Tensors, manifest: Json) -> State:
    encoder = _collection_encoder(member) if "encoder" in member else _graph_encoder(member)
    match member["architecture"]["model"]:
        case "trees" | "adamic-adar" | "popularity":
            return tensors
        case "forest":
            return {"encoder": encoder, "trees": tensors}
        case "wl":
            return {"encoder": encoder, **tensors}
        case "label-propagation":
            return {"encoder": encoder, "restart": member["restart"]}
        case "biases":
            return {"shrinkage": manifest["shrinkage"]}
    network = {"encoder": encoder, "shape": member["channels"], "weights": _renamed(tensors)}
    if "shrinkage" in manifest:
        network["shrinkage"] = manifest["shrinkage"]
    return network


def _columns(encoders: list[Json]) -> list[EncoderRecord]:
    return [
        {"kind": each["kind"], "state": {key: each[key] for key in each if key != "kind"}}
        for each in encoders
    ]


def _graph_encoder(member: Json) -> GraphEncoderRecord:
    return {
        "node_types": [
            {"name": each["name"], "structure": each["structure"], "ids": each["ids"]}
            for each in member["node_types"]
        ],
        "relations": [
            {
                "relation": (each["source"], each["name"], each["target"]),
                "has_reverse": each["has_reverse"],
                "weight_scale": each["weight_scale"],
                "columns": _columns(each["columns"]),
            }
            for each in member["relations"]
        ],
        "cycles": member["cycles"],
    }


def _collection_encoder(member: Json) -> CollectionEncoderRecord:
    encoder = member["encoder"]
    return {
        "nodes": _columns(encoder["nodes"]),
        "edges": _columns(encoder["edges"]),
        "descriptors": _columns(encoder["descriptors"]),
        "features": _columns(encoder["features"]),
        "of_molecules": encoder["of_molecules"],
        "by_degree": encoder["by_degree"],
        "weight_scale": encoder["weight_scale"],
        "cycles": encoder["cycles"],
    }


def _graph_task(manifest: Json) -> GraphTaskRecord:
    reading = manifest["reading"]
    return {
        "directed": reading["directed"],
        "graph_columns": reading["of_graphs"],
        "smiles_column": reading["known"].get("smiles"),
        "graph_id_column": reading["known"].get("graph_id"),
    }


def _tables_task(manifest: Json, tensors: Tensors) -> TablesTaskRecord:
    lead = manifest["members"][0]
    relation = manifest.get("relation")
    has_edge_labels = "known_ids" in manifest
    return {
        "seed_types": [relation[0], relation[2]] if relation else [manifest["node_type"]],
        "relation": relation,
        "directed": lead["relations"][0]["directed"],
        "node_tables": [
            {
                "name": each["name"],
                "id_column": each["id_column"],
                "columns": _columns(manifest["node_columns"][each["name"]]),
            }
            for each in lead["node_types"]
        ],
        "edge_tables": [
            {
                "relation": (each["source"], each["name"], each["target"]),
                "source_column": each["source_column"],
                "target_column": each["target_column"],
                "weight_column": each["weight_column"],
            }
            for each in lead["relations"]
        ],
        "example_columns": _columns(manifest.get("pair_columns", [])),
        "clock": None,
        "labels": (_edge_labels if has_edge_labels else _node_labels)(manifest, tensors),
    }


def _edge_labels(manifest: Json, tensors: Tensors) -> StoredLabelsRecord:
    return {
        "ids": manifest["known_ids"],
        "seeds": torch.stack([tensors["known.sources"], tensors["known.targets"]]),
        "truth": tensors["known.truth"],
        "folds": tensors["known.folds"],
        "times": None,
        "landmarks": None,
        "is_from_format_1": True,
    }


def _node_labels(manifest: Json, tensors: Tensors) -> StoredLabelsRecord | None:
    """Every member that used labels held its own copy of the same ones."""
    for number, member in enumerate(manifest["members"]):
        if "known" in member:
            count = len(member["known"]["ids"])
            return {
                "ids": [member["known"]["ids"]],
                "seeds": torch.arange(count)[None],
                "truth": _decoded(tensors[f"{number}/known"], manifest["targets"]),
                "folds": torch.full((count,), _NO_FOLD),
                "times": None,
                "landmarks": member["known"]["landmarks"],
                "is_from_format_1": True,
            }
    return None


def _decoded(encoded: Tensor, targets: list[Json]) -> Tensor:
    """Undo the one-hot encoding of classes and the standardising of numbers. NaN stays NaN."""
    widths = [len(target["classes"] or [None]) for target in targets]
    columns = []
    for target, part in zip(targets, encoded.double().split(widths, dim=1), strict=True):
        if target["classes"] is None:
            columns.append(part[:, 0] * target["scale"] + target["centre"])
        else:
            columns.append(part @ torch.arange(part.shape[1]).double())
    return torch.stack(columns, dim=1)
