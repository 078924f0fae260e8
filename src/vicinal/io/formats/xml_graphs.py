"""These functions hold what GraphML and GEXF share. They ignore XML namespaces.

NetworkX is not used, because it reorders edges, refuses mixed directions and early versions of
GEXF, and expands entities.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element

from vicinal.errors import InputError
from vicinal.files import open_bytes, parsing
from vicinal.io.formats.left_out import part


def parse_xml(file: IO[bytes], path: Path) -> Element:
    """Return the root of an XML document, which declares its own encoding."""
    from defusedxml import DefusedXmlException, ElementTree

    with parsing(path):
        try:
            return ElementTree.parse(file).getroot()
        except DefusedXmlException as error:
            raise InputError(f"{path} declares XML entities, which are not read.") from error


def root_and_graph(path: Path) -> tuple[Element, Element]:
    """Return a file's root, and the only graph in it."""
    with open_bytes(path) as file:
        root = parse_xml(file, path)
    graphs = root.findall("{*}graph")
    if len(graphs) != 1:
        raise InputError(f"{path} holds {len(graphs)} graphs, but exactly one is needed.")
    return root, graphs[0]


def tag_of(element: Element) -> str:
    """Return an element's tag, without its namespace."""
    return element.tag.rpartition("}")[2]


def nodes_and_edges(graph: Element) -> Iterator[tuple[Element, Element, str | None]]:
    """Yield each node and edge in order, with the innermost graph and node id that enclose it."""
    waiting: list[tuple[Element, Element, str | None]] = [(graph, graph, None)]
    while waiting:
        element, inner_graph, parent = waiting.pop()
        tag = tag_of(element)
        if tag == "data":
            continue
        if tag in ("node", "edge"):
            yield element, inner_graph, parent
        if tag == "node":
            parent = element.get("id")
        elif tag == "graph":
            inner_graph = element
        waiting += [(child, inner_graph, parent) for child in reversed(element)]


def default_values(keys: list[Element], names: dict[Any, Any]) -> dict[Any, Any]:
    """Return the default value of each attribute that declares one."""
    defaults = {}
    for key in keys:
        default = key.findtext("{*}default")
        if default and default.strip():
            defaults[names[key.get("id")]] = default
    return defaults


def other_children(element: Element, known: Collection[str]) -> list[str]:
    """Return a phrase for each child whose tag is not known."""
    return [part("element", tag_of(child)) for child in element if tag_of(child) not in known]


def other_attributes(element: Element, known: Collection[str]) -> list[str]:
    """Return a phrase for each XML attribute that is not known."""
    kind = f"{tag_of(element)} attribute"
    return [part(kind, name) for name in element.attrib if name not in known]
