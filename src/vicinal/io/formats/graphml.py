"""This module reads GraphML."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from vicinal.errors import InputError
from vicinal.io.formats.left_out import part, unused
from vicinal.io.formats.records import Edge, GraphFrames, graph_frames
from vicinal.io.formats.xml_graphs import (
    default_values,
    nodes_and_edges,
    other_attributes,
    other_children,
    root_and_graph,
    tag_of,
)

_CHILDREN = ("data", "desc", "edge", "graph", "key", "node")
_STRUCTURE = ("id", "source", "target", "directed", "yfiles.foldertype")
_PARSING_HINTS = ("parse.indegree", "parse.outdegree")
_LABELS = ("NodeLabel", "EdgeLabel", "Label", "Label.Text")


def read_graphml(path: Path, _encoding: str) -> GraphFrames:
    """Read a GraphML file. A node inside another has that one's id in the column "parent"."""
    root, graph = root_and_graph(path)
    if graph.find(".//{*}hyperedge") is not None:
        raise InputError(f"{path} has hyperedges. Write each as a node, joined to its members.")
    reader = _AttributeReader(root.findall("{*}key"))
    for each in [root, *root.iterfind(".//{*}graph")]:
        reader.skip(each)
    nodes = []
    edges = []
    for element, inner_graph, parent in nodes_and_edges(graph):
        attributes = reader.attributes(element)
        if tag_of(element) == "node":
            if parent is not None:
                attributes.setdefault("parent", parent)
            nodes.append((element.get("id"), attributes))
            continue
        default = inner_graph.get("edgedefault") or graph.get("edgedefault", "")
        directed = element.get("directed", default).lower() in ("true", "1", "directed")
        edges.append(Edge(element.get("source"), element.get("target"), attributes, directed))
    frames = graph_frames(nodes, edges, path, is_text=True)
    return frames._replace(left_out=reader.left_out, has_drawing=reader.has_drawing)


class _AttributeReader:
    """This class reads the data of nodes and edges, and keeps track of what it passes over."""

    def __init__(self, keys: list[Element]) -> None:
        self.left_out: list[str] = []
        self.has_drawing = False
        self._names = {key.get("id"): key.get("attr.name") or key.get("id") for key in keys}
        self._defaults = {}
        for tag in ("node", "edge"):
            own_keys = [key for key in keys if key.get("for", "all") in (tag, "all")]
            self._defaults[tag] = default_values(own_keys, self._names)

    def attributes(self, element: Element) -> dict[Any, Any]:
        """Return the attributes of a node or an edge."""
        tag = tag_of(element)
        values: dict[Any, Any] = {}
        label = element.get("label")
        for data in element.findall("{*}data"):
            name = self._name(data)
            if _is_drawing(data):
                self.has_drawing = True
                label = label or _drawn_label(data)
            elif len(data):
                self.left_out.append(part(f"XML in the {tag} attribute", name))
            else:
                if values.get(name, data.text) != data.text:
                    self.left_out.append(part(f"earlier values of the {tag} attribute", name))
                values[name] = data.text
        attributes = self._defaults[tag] | ({"label": label} if label else {}) | values
        known = (*_STRUCTURE, *_PARSING_HINTS, "label", *attributes)
        self.left_out += other_children(element, _CHILDREN) + other_attributes(element, known)
        return attributes

    def skip(self, graph: Element) -> None:
        """Pass over what describes a graph or the file as a whole."""
        data = [each for each in graph.findall("{*}data") if not _is_drawing(each)]
        entries = [(self._name(each), len(each) or (each.text or "").strip()) for each in data]
        self.left_out += unused("graph attribute", entries) + other_children(graph, _CHILDREN)

    def _name(self, data: Element) -> str | None:
        return self._names.get(data.get("key"), data.get("key"))


def _is_drawing(data: Element) -> bool:
    return any("yworks.com" in child.tag for child in data)


def _drawn_label(data: Element) -> str | None:
    """Return the text that yEd shows on a node or an edge."""
    labels = (each for each in data.iter() if tag_of(each) in _LABELS)
    texts = (label.get("Text") or (label.text or "").strip() for label in labels)
    return next(filter(None, texts), None)
