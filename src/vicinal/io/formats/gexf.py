"""This module reads GEXF."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from vicinal.errors import InputError
from vicinal.io.formats.left_out import part
from vicinal.io.formats.records import Edge, GraphFrames, graph_frames
from vicinal.io.formats.xml_graphs import (
    default_values,
    nodes_and_edges,
    other_attributes,
    other_children,
    root_and_graph,
    tag_of,
)

_IS_DIRECTED = {"directed": True, "dir": True, "undirected": False, "mutual": False}
# GEXF writes these as XML attributes of the element itself.
_BUILT_IN = {
    "node": ("label", "start", "end", "timestamp"),
    "edge": ("weight", "label", "kind", "start", "end", "timestamp"),
}
_STRUCTURE = {"node": ("id", "pid"), "edge": ("id", "source", "target", "type")}
_DRAWING = ("color", "position", "shape", "size", "thickness")
_CHILDREN = ("attvalues", "nodes", "edges", "node", "edge", *_DRAWING)


def read_gexf(path: Path, _encoding: str) -> GraphFrames:
    """Read a GEXF file. A node inside another has that one's id in the column "parent"."""
    root, graph = root_and_graph(path)
    reader = _AttributeReader(graph, path)
    reader.left_out += other_children(root, ("meta", "graph"))
    reader.left_out += other_children(graph, ("attributes", *_CHILDREN[1:]))
    by_default = _IS_DIRECTED.get(graph.get("defaultedgetype", "undirected").lower())
    nodes = []
    edges = []
    for element, _, parent in nodes_and_edges(graph):
        attributes = reader.attributes(element)
        if tag_of(element) == "node":
            parent = element.get("pid", parent)
            if parent is not None:
                attributes.setdefault("parent", parent)
            nodes.append((element.get("id"), attributes))
            continue
        kind = element.get("type", "")
        if kind and kind.lower() not in _IS_DIRECTED:  # NetworkX puts any "type" here.
            attributes.setdefault("type", kind)
        directed = _IS_DIRECTED.get(kind.lower(), by_default)
        edges.append(Edge(element.get("source"), element.get("target"), attributes, directed))
    frames = graph_frames(nodes, edges, path, is_text=True)
    return frames._replace(left_out=reader.left_out, has_drawing=reader.has_drawing)


class _AttributeReader:
    """This class reads the values of nodes and edges, and keeps track of what it passes over."""

    def __init__(self, graph: Element, path: Path) -> None:
        self.left_out: list[str] = []
        self.has_drawing = False
        self._path = path
        self._names = {}
        self._defaults = {}
        for tag in ("node", "edge"):
            keys = graph.findall(f"{{*}}attributes[@class='{tag}']/{{*}}attribute")
            self._names[tag] = {key.get("id"): key.get("title") or key.get("id") for key in keys}
            self._defaults[tag] = default_values(keys, self._names[tag])

    def attributes(self, element: Element) -> dict[Any, Any]:
        """Return the attributes of a node or an edge."""
        tag = tag_of(element)
        values = {}
        for value in element.findall("{*}attvalues/{*}attvalue"):
            key = value.get("for") or value.get("id")
            name = self._names[tag].get(key, key)
            if name in values:
                raise InputError(
                    f"{self._path} has attributes that change over time. Export one moment."
                )
            values[name] = value.get("value")
            if value.attrib.keys() - {"for", "id", "value"}:
                self.left_out.append(part(f"times of the {tag} attribute", name))
        built_in = {key: element.get(key) for key in _BUILT_IN[tag] if key in element.attrib}
        self.has_drawing |= any(tag_of(child) in _DRAWING for child in element)
        self.left_out += other_children(element, _CHILDREN)
        self.left_out += other_attributes(element, _BUILT_IN[tag] + _STRUCTURE[tag])
        return self._defaults[tag] | built_in | values
