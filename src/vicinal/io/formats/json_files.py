"""These functions read JSON that holds records, a map from ids, or a node-link graph."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.errors import InputError
from vicinal.files import read_text
from vicinal.io.formats.records import Edge, GraphFrames, frame_of, graph_frames

JSON_LINES = (".jsonl", ".ndjson")


def read_json_lines(path: Path, encoding: str) -> pl.DataFrame:
    """Read a file that has one JSON object on each line."""
    records = []
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        if not line.strip():
            continue
        try:
            records.append(dict(json.loads(line).items()))
        except (ValueError, AttributeError) as error:
            raise InputError(f"{path}, line {number}, is not one JSON object.") from error
    return frame_of(records)


def read_json(path: Path, encoding: str, role: str) -> pl.DataFrame | GraphFrames:
    """Read a JSON file as a table or a graph, according to its structure."""
    text = read_text(path, encoding).strip()
    content, end = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode(text)
    if end < len(text):  # More than one value follows, so this is JSON Lines.
        return read_json_lines(path, encoding)
    if isinstance(content, list):
        if _is_list_of(list, content):
            return frame_of([_numbered_cells(row) for row in content])
        if _is_list_of(dict, content):
            return frame_of(content)
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a list of records, or a map from ids.")
    graph = _try_node_link(content)
    if graph is not None:
        return graph
    if role == "edges":
        return _from_adjacency_lists(content)
    return _from_id_map(content, value_name=path.name.partition(".")[0])


def _is_list_of(item_type: type, value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, item_type) for item in value)


def _numbered_cells(row: list[Any]) -> dict[str, Any]:
    return {f"column_{number}": cell for number, cell in enumerate(row, 1)}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object, refusing a key that is repeated with another value."""
    record: dict[str, Any] = {}
    for key, value in pairs:
        first = record.setdefault(key, value)
        if first is not value and first != value:  # NaN differs even from itself.
            raise ValueError(f"the key {key!r} is repeated, with another value")
    return record


def _from_adjacency_lists(content: dict[str, Any]) -> GraphFrames:
    edges = []
    for source, neighbours in content.items():
        if not isinstance(neighbours, list):
            raise ValueError("each id must map to a list of its neighbours")
        edges += [Edge(source, target, {}, directed=None) for target in neighbours]
    return graph_frames([(key, {}) for key in content], edges, is_text=True)


def _from_id_map(content: dict[str, Any], value_name: str) -> pl.DataFrame:
    """Build a row for each id. A value that is not a record goes in the column `value_name`."""
    records = []
    for key, value in content.items():
        record = value if isinstance(value, dict) else {value_name: value}
        records.append(record | {"id": key})
    return frame_of(records, ["id"])


def _try_node_link(content: dict[str, Any]) -> GraphFrames | None:
    """Read node-link data as NetworkX, D3 and Cytoscape write it. Return None for other JSON."""
    elements = content["elements"] if isinstance(content.get("elements"), dict) else content
    node_items = elements.get("nodes")
    edge_items = elements.get("edges", elements.get("links"))
    if not (_is_list_of(dict, node_items) and _is_list_of(dict, edge_items)):
        return None
    directed = content["directed"] if isinstance(content.get("directed"), bool) else None
    nodes = []
    for position, attributes in enumerate(_attributes(node_items)):
        key = attributes.pop("id", position)
        nodes.append((key, attributes))
    edges = []
    for attributes in _attributes(edge_items):
        source = attributes.pop("source", None)
        target = attributes.pop("target", None)
        edges.append(Edge(source, target, attributes, directed))
    return graph_frames(nodes, edges)


def _attributes(items: Any) -> list[dict[str, Any]]:
    """Return a copy of each item's attributes, which Cytoscape nests under "data"."""
    return [dict(item.get("data", item)) for item in items]
