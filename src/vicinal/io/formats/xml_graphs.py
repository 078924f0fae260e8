"""GraphML and GEXF, in any namespace. NetworkX would reorder edges, and refuses early GEXF."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from vicinal.errors import InputError
from vicinal.files import open_bytes
from vicinal.io.formats.records import GraphFrames, graph_frames


def read_graphml(path: Path, _encoding: str) -> GraphFrames:
    root = _parse(path)
    graph = _only_graph(root, path)
    keys = root.findall("{*}key")
    if graph.find(".//{*}hyperedge") is not None:
        raise InputError(f"{path} has hyperedges. Write each as a node, joined to its members.")
    names = {key.get("id"): key.get("attr.name") or key.get("id") for key in keys}

    def attributes(kind: str) -> Iterator[tuple[Element, dict[Any, Any]]]:
        own = [key for key in keys if key.get("for", "all") in (kind, "all")]
        defaults = {
            names[key.get("id")]: text for key in own if (text := key.findtext("{*}default"))
        }
        for element in graph.iterfind(f".//{{*}}{kind}"):
            # An editor's drawing of the element is nested data, which has no value of its own.
            data = (each for each in element.findall("{*}data") if len(each) == 0)
            values = {names.get(key := each.get("key"), key): each.text for each in data}
            label = {"label": element.get("label")} if element.get("label") else {}
            yield element, defaults | label | values

    usually = str(graph.get("edgedefault") == "directed").lower()
    return graph_frames(
        [(node.get("id"), more) for node, more in attributes("node")],
        [
            (edge.get("source"), edge.get("target"), more, edge.get("directed", usually) == "true")
            for edge, more in attributes("edge")
        ],
        is_text=True,
    )


def read_gexf(path: Path, _encoding: str) -> GraphFrames:
    graph = _only_graph(_parse(path), path)

    def attributes(kind: str, *plain: str) -> Iterator[tuple[Element, dict[Any, Any]]]:
        keys = graph.findall(f"{{*}}attributes[@class='{kind}']/{{*}}attribute")
        names = {key.get("id"): key.get("title") or key.get("id") for key in keys}
        defaults = {
            names[key.get("id")]: text for key in keys if (text := key.findtext("{*}default"))
        }
        for element in graph.iterfind(f".//{{*}}{kind}"):
            data = element.findall("{*}attvalues/{*}attvalue")
            values = {names.get(k := v.get("for") or v.get("id"), k): v.get("value") for v in data}
            if len(values) < len(data):
                raise InputError(f"{path} has attributes that change over time. Export one moment.")
            own = {name: element.get(name) for name in plain if name in element.attrib}
            yield element, defaults | own | values

    usually = graph.get("defaultedgetype", "undirected")
    directions = {"directed": True, "dir": True, "undirected": False, "mutual": False}
    return graph_frames(
        [(node.get("id"), more) for node, more in attributes("node", "label", "start", "end")],
        [
            (e.get("source"), e.get("target"), more, directions.get(e.get("type", usually)))
            for e, more in attributes("edge", "weight", "label", "kind", "start", "end")
        ],
        is_text=True,
    )


def _parse(path: Path) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    with open_bytes(path) as file:
        try:
            return ElementTree.parse(file).getroot()
        except DefusedXmlException as error:
            raise InputError(f"{path} declares XML entities, which are not read.") from error


def _only_graph(root: Element, path: Path) -> Element:
    if len(graphs := root.findall("{*}graph")) != 1:
        raise InputError(f"{path} holds {len(graphs)} graphs, and this takes one.")
    return graphs[0]
