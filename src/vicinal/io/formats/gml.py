"""This module reads GML.

NetworkX is not used, because it reads the weight 1e-05 as 1 and refuses much that igraph writes.
"""

import re
from collections.abc import Iterator
from html.entities import name2codepoint
from pathlib import Path
from typing import Any

from vicinal.errors import InputError
from vicinal.files import read_text
from vicinal.io.formats.left_out import unused
from vicinal.io.formats.records import Edge, GraphFrames, graph_frames
from vicinal.limits import check_nesting

_TOKEN = re.compile(r'"[^"]*"|[\[\]"]|#.*|[^\s\[\]"]+')
_KEY = re.compile(r"[^\W\d][\w.-]*")
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_REAL = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.ASCII | re.I)
_ENTITY = re.compile(r"&(?:#([0-9]{1,7})|#x([0-9A-Fa-f]{1,6})|(\w+));")
_LIST_START = "_networkx_list_start"  # NetworkX marks a list of one item with this.


def read_gml(path: Path, encoding: str) -> GraphFrames:
    """Read a GML file, keeping the order of its edges and any that are repeated."""
    content = _parse(read_text(path, encoding), path)
    graphs = _records(content, "graph", path)
    if len(graphs) != 1:
        raise InputError(f"{path} holds {len(graphs)} graphs, but exactly one is needed.")
    graph = graphs[0]
    directed = graph.pop("directed", 0) not in (0, "0", "false")
    is_multigraph = bool(graph.pop("multigraph", 0))

    nodes = {}
    for node in _records(graph, "node", path):
        key = _pop_id(node, "id", path)
        if key in nodes:
            raise _invalid(path, f"the node id {key!r} is repeated")
        nodes[key] = node
    edges = []
    for edge in _records(graph, "edge", path):
        source = _pop_id(edge, "source", path)
        target = _pop_id(edge, "target", path)
        if source not in nodes or target not in nodes:
            raise _invalid(path, f"the edge from {source!r} to {target!r} names an unlisted node")
        if is_multigraph:  # NetworkX numbers parallel edges.
            edge.pop("key", None)
        edges.append(Edge(source, target, edge, directed))
    graph.pop("hierarchic", None)  # This only tells yEd how to draw.
    left_out = unused("key", content.items()) + unused("graph attribute", graph.items())
    frames = graph_frames(nodes.items(), edges, path)
    return frames._replace(directed=directed, left_out=left_out)


def _records(parent: dict[str, Any], key: str, path: Path) -> list[dict[str, Any]]:
    """Remove and return the records that `parent` has under `key`."""
    found = parent.pop(key, [])
    records = found if isinstance(found, list) else [found]
    if not all(isinstance(record, dict) for record in records):
        raise _invalid(path, f"each {key} needs square brackets")
    return records


def _pop_id(record: dict[str, Any], key: str, path: Path) -> Any:
    value = record.pop(key, None)
    if not isinstance(value, int | float | str):
        raise _invalid(path, f"each {'node' if key == 'id' else 'edge'} needs one {key}")
    return value


def _parse(text: str, path: Path) -> dict[str, Any]:
    """Return the file as nested records. The values of a repeated key become a list."""
    open_records: list[dict[str, list[Any]]] = [{}]
    open_keys: list[str] = []
    tokens = _tokens(text)
    for token in tokens:
        if token[0] == "]" and open_keys:
            key = open_keys.pop()
            value = _closed(open_records.pop())
        else:
            key = token[0]
            following = next(tokens, None)
            if not _KEY.fullmatch(key) or following is None or following[0] in ("]", '"'):
                line = text.count("\n", 0, token.start()) + 1
                raise _invalid(path, f"on line {line}, {key[:40]!r} is not a key with a value")
            if following[0] == "[":
                check_nesting(len(open_records), str(path))
                open_keys.append(key)
                open_records.append({})
                continue
            value = _value(following[0])
        open_records[-1].setdefault(key, []).append(value)
    if open_keys:
        raise _invalid(path, "a square bracket is never closed")
    return _closed(open_records[0])


def _tokens(text: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text) if not token[0].startswith("#"))


def _closed(record: dict[str, list[Any]]) -> Any:
    closed = {}
    for key, values in record.items():
        if values[0] == _LIST_START:
            closed[key] = values[1:]
        else:
            closed[key] = values[0] if len(values) == 1 else values
    return closed


def _value(token: str) -> Any:
    if token in ('"[]"', '"()"'):  # NetworkX writes an empty list so.
        return []
    if token.startswith('"'):
        return _ENTITY.sub(_character, token[1:-1])
    if _INTEGER.fullmatch(token):
        return int(token)
    return float(token) if _REAL.fullmatch(token) else token


def _character(entity: re.Match[str]) -> str:
    decimal, hexadecimal, name = entity.groups()
    if name:
        code = name2codepoint.get(name, -1)
    else:
        code = int(decimal) if decimal else int(hexadecimal, 16)
    is_character = 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF
    return chr(code) if is_character else entity[0]


def _invalid(path: Path, problem: str) -> InputError:
    return InputError(f"{path} is not valid GML: {problem}.")
