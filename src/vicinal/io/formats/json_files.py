"""JSON: records, one on each line or in a list; a map from ids; or a node-link graph."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.errors import InputError
from vicinal.files import read_text
from vicinal.io.formats.records import ENDS, GraphFrames, frame_of, graph_frames

JSON_LINES = (".jsonl", ".ndjson")


def read_json_lines(path: Path, encoding: str) -> pl.DataFrame:
    records = []
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        try:
            records += [dict(json.loads(line).items())] if line.strip() else []
        except (ValueError, AttributeError) as error:
            raise InputError(f"{path}, line {number}, is not one JSON object.") from error
    return frame_of(records)


def read_json(path: Path, encoding: str, role: str) -> pl.DataFrame | GraphFrames:
    text = read_text(path, encoding).strip()
    content, end = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode(text)
    if end < len(text):
        return read_json_lines(path, encoding)
    if isinstance(content, list):
        if all(isinstance(each, list) for each in content):
            return frame_of([{f"column_{k}": v for k, v in enumerate(row, 1)} for row in content])
        if all(isinstance(each, dict) for each in content):
            return frame_of(content)
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a list of records, or a map from ids.")
    if graph := _node_link(content):
        return graph
    if role == "edges":  # an adjacency list
        pairs: Any = [(a, b, {}, None) for a, others in content.items() for b in _listed(others)]
        return graph_frames([(key, {}) for key in content], pairs, is_text=True)
    name = path.name.partition(".")[0]
    values = (v if isinstance(v, dict) else {name: v} for v in content.values())
    return frame_of([more | {"id": key} for key, more in zip(content, values, strict=True)], ["id"])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if record.setdefault(key, value) is not value and record[key] != value:
            raise ValueError(f"the key {key!r} is repeated, with another value")
    return record


def _listed(values: Any) -> list[Any]:
    if not isinstance(values, list):
        raise ValueError("each id must map to a list of its neighbours")
    return values


def _node_link(content: dict[str, Any]) -> GraphFrames | None:
    """As NetworkX, D3 and Cytoscape write it."""
    parts = content["elements"] if isinstance(content.get("elements"), dict) else content
    lists: Any = parts.get("nodes"), parts.get("edges", parts.get("links"))
    if not all(isinstance(each, list) and all(isinstance(x, dict) for x in each) for each in lists):
        return None
    nodes, edges = ([dict(x.get("data", x)) for x in each] for each in lists)
    directed = content["directed"] if isinstance(content.get("directed"), bool) else None
    return graph_frames(
        [(node.pop("id", number), node) for number, node in enumerate(nodes)],
        [(edge.pop(ENDS[0], None), edge.pop(ENDS[1], None), edge, directed) for edge in edges],
    )
