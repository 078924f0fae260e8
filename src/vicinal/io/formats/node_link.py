"""This module reads the JSON graphs of NetworkX, D3, Cytoscape, vis.js and graphology."""

from pathlib import Path
from typing import Any, TypeAlias

from vicinal.errors import InputError, quoted
from vicinal.io.formats.left_out import unused
from vicinal.io.formats.records import Edge, GraphFrames, graph_frames, is_list_of
from vicinal.notes import Notes

Item: TypeAlias = dict[str, Any]

# These are matched without regard to letter case, spaces and underscores.
END_NAMES = (
    ("source", "target"),
    ("from", "to"),
    ("source", "destination"),
    ("src", "dst"),
    ("sourceid", "targetid"),
    ("fromid", "toid"),
    ("start", "end"),
    ("startnode", "endnode"),
    ("u", "v"),
    ("id1", "id2"),
    ("node1", "node2"),
    ("head", "tail"),
    ("subject", "object"),
    ("sender", "receiver"),
    ("user", "item"),
    ("userid", "itemid"),
)
_NODE_KEYS = ("nodes", "vertices")
_EDGE_KEYS = ("edges", "links", "relationships", "adjacency")
_NAMES = ("key", "name")
# Cytoscape.js keeps the state of its view beside the data.
_VIEW = {"style", "layout", "pan", "zoom", "minZoom", "maxZoom", "renderer"}


def try_node_link(content: Any, path: Path, notes: Notes) -> GraphFrames | None:
    """Read JSON that lists nodes and edges. Return None for any other JSON."""
    outer = _with_lists_on_top(content)
    node_key = next((key for key in _NODE_KEYS if isinstance(outer.get(key), list | dict)), "")
    edge_key = next((key for key in _EDGE_KEYS if isinstance(outer.get(key), list)), "")
    if not node_key or not edge_key:
        return None
    node_items = _node_items(outer.pop(node_key))
    directed = _pop_direction(outer)
    if edge_key == "adjacency":
        edge_items = _adjacency_items(node_items, outer.pop(edge_key), directed, path)
    else:
        edge_items = [_edge_item(entry, path) for entry in outer.pop(edge_key)]
    has_drawing = any("data" in item and "position" in item for item in node_items)

    left_out: list[str] = []
    nodes = [_unwrapped(item, left_out) for item in node_items]
    edges = [_edge(_unwrapped(item, left_out), directed, path) for item in edge_items]
    ids = _pop_ids(nodes, edges)
    edges = _with_positions_resolved(edges, ids, path, notes)
    frames = graph_frames(zip(ids, nodes, strict=True), edges, path)
    return frames._replace(left_out=_unused_keys(outer) + left_out, has_drawing=has_drawing)


def plain_name(key: str) -> str:
    """Return a key as it is spelled in `END_NAMES`."""
    return key.lower().replace("_", "").replace(" ", "")


def _with_lists_on_top(content: Any) -> Item:
    """Return a copy in which the nodes and edges are not under a key such as "elements"."""
    outer = dict(content) if isinstance(content, dict) else {"elements": content}
    for key in ("graph", "data", "elements"):
        inner = outer.get(key)
        if isinstance(inner, dict) and inner.keys() & _NODE_KEYS and "nodes" not in outer:
            del outer[key]
            outer |= {"edges": []} | inner if key == "elements" else inner
    elements = outer.get("elements", [])
    if is_list_of(dict, elements) and all(map(_is_cytoscape, elements)):
        edges = [item for item in elements if "source" in item["data"]]
        if any("target" in item["data"] for item in edges):
            del outer["elements"]
            outer["nodes"] = [item for item in elements if "source" not in item["data"]]
            outer["edges"] = edges
    return outer


def _pop_direction(outer: Item) -> bool | None:
    if isinstance(outer.get("directed"), bool):
        return outer.pop("directed")
    options = outer.get("options")
    if isinstance(options, dict) and options.get("type") in ("directed", "undirected", "mixed"):
        return outer.pop("options")["type"] != "undirected"
    return None


def _node_items(nodes: list[Any] | Item) -> list[Item]:
    if isinstance(nodes, list):
        return [node if isinstance(node, dict) else {"id": node} for node in nodes]
    return [
        {"id": key} | (node if isinstance(node, dict) else {"value": node})
        for key, node in nodes.items()
    ]


def _edge_item(entry: Any, path: Path) -> Item:
    """Return an edge as a record, though it may be a list of its ends and a weight or a record."""
    if isinstance(entry, dict):
        return entry
    if not isinstance(entry, list) or len(entry) not in (2, 3):
        raise InputError(f"{path}: an edge must be a record or a pair, not {repr(entry)[:60]}.")
    item = {"source": entry[0], "target": entry[1]}
    for extra in entry[2:]:
        is_number = isinstance(extra, int | float)
        named = extra if isinstance(extra, dict) else {"weight" if is_number else "label": extra}
        item = named | item
    return item


def _adjacency_items(
    nodes: list[Item], adjacency: list[Any], directed: bool | None, path: Path
) -> list[Item]:
    """Return the edges of NetworkX's adjacency data, which lists an undirected one at both ends."""
    if len(adjacency) != len(nodes) or not all(is_list_of(dict, row) for row in adjacency):
        raise InputError(f"{path}: 'adjacency' needs a list of records for each node.")
    items = []
    listed = set()
    for position, (node, row) in enumerate(zip(nodes, adjacency, strict=True)):
        source = _as_id(node.get("id", position))
        for neighbour in map(dict, row):
            target = _as_id(neighbour.pop("id", None))
            if directed is not False or source == target or (target, source) not in listed:
                listed.add((source, target))
                items.append(neighbour | {"source": source, "target": target})
    return items


def _is_cytoscape(item: Item) -> bool:
    """Return whether the item's identity is under "data", so that "data" is not an attribute."""
    return isinstance(item.get("data"), dict) and not item.keys() & {"id", "source", "from"}


def _unwrapped(item: Item, left_out: list[str]) -> Item:
    """Return a copy of an item's attributes, which Cytoscape and graphology nest."""
    if _is_cytoscape(item):
        left_out += unused("key", [("classes", item.get("classes"))])
        return dict(item["data"])
    if isinstance(item.get("attributes"), dict) and "id" not in item:
        return item["attributes"] | {key: item[key] for key in item if key != "attributes"}
    return dict(item)


def _edge(attributes: Item, directed: bool | None, path: Path) -> Edge:
    keys = {plain_name(key): key for key in attributes} | {key: key for key in attributes}
    for source, target in END_NAMES:
        if source in keys and target in keys:
            ends = [_as_id(attributes.pop(keys[name])) for name in (source, target)]
            if directed and attributes.get("undirected") is True:  # graphology marks it so.
                directed = not attributes.pop("undirected")
            return Edge(ends[0], ends[1], attributes, directed)
    raise InputError(f"{path}: an edge needs 'source' and 'target', but has {quoted(attributes)}.")


def _as_id(value: Any) -> Any:
    """Return a value that can be an id. A list was a tuple, and a record is the node itself."""
    if isinstance(value, dict):
        return _as_id(next((value[key] for key in ("id", *_NAMES, "index") if key in value), None))
    return tuple(map(_as_id, value)) if isinstance(value, list) else value


def _pop_ids(nodes: list[Item], edges: list[Edge]) -> list[Any]:
    """Return each node's id, or else the attribute that the edges use, or else its position."""
    ends = {end for edge in edges for end in edge[:2]}
    if nodes and ends and not any("id" in node for node in nodes):
        are_positions = _are_positions(ends, len(nodes))
        for key in _NAMES if are_positions else (*_NAMES, *nodes[0]):
            values = [_as_id(node.get(key)) for node in nodes]
            if len(set(values) - {None}) == len(nodes) and ends <= set(values):
                return values
    return [_as_id(node.pop("id", position)) for position, node in enumerate(nodes)]


def _are_positions(ends: set[Any], count: int) -> bool:
    return all(type(end) is int and 0 <= end < count for end in ends)


def _with_positions_resolved(
    edges: list[Edge], ids: list[Any], path: Path, notes: Notes
) -> list[Edge]:
    """Take the ends for positions in the list of nodes, as D3 does, if they cannot all be ids."""
    ends = {end for edge in edges for end in edge[:2]}
    unknown = set(map(str, ends)) - set(map(str, ids))
    if not unknown or not _are_positions(ends, len(ids)):
        return edges
    tell = notes.say if len(unknown) == len(ends) else notes.warn
    tell(f"{path}: no node has the id {min(unknown)}, so ends are positions in the list of nodes.")
    return [edge._replace(source=ids[edge.source], target=ids[edge.target]) for edge in edges]


def _unused_keys(outer: Item) -> list[str]:
    left_out = []
    for key, value in outer.items():
        if key == "multigraph" or key in _VIEW or key.endswith("Enabled"):
            continue
        if key in ("graph", "data", "attributes") and isinstance(value, dict):
            left_out += unused("graph attribute", value.items())
        elif is_list_of(list, value) and key in ("graph", "data") and all(value):
            left_out += unused("graph attribute", [(pair[0], pair[-1]) for pair in value])
        else:
            left_out += unused("key", [(key, value)])
    return left_out
