"""These functions read GraphML and GEXF, in any XML namespace.

NetworkX is not used, because it reorders edges and refuses early versions of GEXF.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from vicinal.errors import InputError
from vicinal.files import open_bytes
from vicinal.io.formats.records import Edge, GraphFrames, graph_frames

_GEXF_IS_DIRECTED = {"directed": True, "dir": True, "undirected": False, "mutual": False}
# GEXF writes these as XML attributes of the element itself.
_GEXF_BUILT_IN = {
    "node": ("label", "start", "end"),
    "edge": ("weight", "label", "kind", "start", "end"),
}


def read_graphml(path: Path, _encoding: str) -> GraphFrames:
    """Read a GraphML file. The file declares its own encoding."""
    root = _parse(path)
    graph = _only_graph(root, path)
    if graph.find(".//{*}hyperedge") is not None:
        raise InputError(f"{path} has hyperedges. Write each as a node, joined to its members.")
    keys = root.findall("{*}key")
    nodes = [
        (node.get("id"), attributes) for node, attributes in _graphml_elements(graph, keys, "node")
    ]
    default_direction = "true" if graph.get("edgedefault") == "directed" else "false"
    edges = []
    for edge, attributes in _graphml_elements(graph, keys, "edge"):
        directed = edge.get("directed", default_direction) == "true"
        edges.append(Edge(edge.get("source"), edge.get("target"), attributes, directed))
    return graph_frames(nodes, edges, is_text=True)


def _graphml_elements(
    graph: Element, keys: list[Element], tag: str
) -> Iterator[tuple[Element, dict[Any, Any]]]:
    """Yield each node or each edge, with its attributes."""
    names = {key.get("id"): key.get("attr.name") or key.get("id") for key in keys}
    defaults = _defaults([key for key in keys if key.get("for", "all") in (tag, "all")], names)
    for element in graph.iterfind(f".//{{*}}{tag}"):
        attributes = dict(defaults)
        if element.get("label"):
            attributes["label"] = element.get("label")
        for data in element.findall("{*}data"):
            if len(data) == 0:  # Nested data is an editor's drawing of the element, not a value.
                key_id = data.get("key")
                attributes[names.get(key_id, key_id)] = data.text
        yield element, attributes


def read_gexf(path: Path, _encoding: str) -> GraphFrames:
    """Read a GEXF file. The file declares its own encoding."""
    graph = _only_graph(_parse(path), path)
    nodes = [
        (node.get("id"), attributes) for node, attributes in _gexf_elements(graph, "node", path)
    ]
    default_type = graph.get("defaultedgetype", "undirected")
    edges = []
    for edge, attributes in _gexf_elements(graph, "edge", path):
        directed = _GEXF_IS_DIRECTED.get(edge.get("type", default_type))
        edges.append(Edge(edge.get("source"), edge.get("target"), attributes, directed))
    return graph_frames(nodes, edges, is_text=True)


def _gexf_elements(
    graph: Element, tag: str, path: Path
) -> Iterator[tuple[Element, dict[Any, Any]]]:
    """Yield each node or each edge, with its attributes."""
    keys = graph.findall(f"{{*}}attributes[@class='{tag}']/{{*}}attribute")
    names = {key.get("id"): key.get("title") or key.get("id") for key in keys}
    defaults = _defaults(keys, names)
    for element in graph.iterfind(f".//{{*}}{tag}"):
        values = {}
        for value in element.findall("{*}attvalues/{*}attvalue"):
            key_id = value.get("for") or value.get("id")
            name = names.get(key_id, key_id)
            if name in values:
                raise InputError(f"{path} has attributes that change over time. Export one moment.")
            values[name] = value.get("value")
        built_in = {key: element.get(key) for key in _GEXF_BUILT_IN[tag] if key in element.attrib}
        yield element, defaults | built_in | values


def _defaults(keys: list[Element], names: dict[Any, Any]) -> dict[Any, Any]:
    """Return the default value of each attribute that declares one."""
    defaults = {}
    for key in keys:
        default = key.findtext("{*}default")
        if default:
            defaults[names[key.get("id")]] = default
    return defaults


def _parse(path: Path) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    with open_bytes(path) as file:
        try:
            return ElementTree.parse(file).getroot()
        except DefusedXmlException as error:
            raise InputError(f"{path} declares XML entities, which are not read.") from error


def _only_graph(root: Element, path: Path) -> Element:
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise InputError(f"{path} holds {len(graphs)} graphs, but exactly one is needed.")
    return graphs[0]
