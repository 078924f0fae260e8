"""This module reads graph6 and sparse6 files, which hold one undirected graph on each line."""

import re
from pathlib import Path
from typing import Any

from vicinal.errors import InputError
from vicinal.files import parsing, read_text, reading
from vicinal.io.formats.signatures import check_signature
from vicinal.limits import check_declared_nodes

GRAPH6_SUFFIXES = (".g6", ".graph6", ".s6", ".sparse6")
_ZERO = ord("?")  # Each character stands for six bits, counting up from this one.
_DATA = re.compile(rb"[?-~]+")
_COST_OF_A_NODE = 10  # NetworkX keeps two dictionaries for each node.
_PROBLEM = "is not a graph6 or sparse6 graph"


def read_graph6(path: Path) -> list[tuple[int, list[tuple[int, int]]]]:
    """Return each graph's number of nodes and its edges."""
    with reading(str(path)):
        check_signature(path, ".g6")
        lines = read_text(path, "utf-8").encode().splitlines()
    graphs = []
    for number, line in enumerate(map(bytes.strip, lines), 1):
        if line:
            graph = _parse(line, f"{path}, line {number},")
            graphs.append((len(graph), list(graph.edges())))
    return graphs


def _parse(line: bytes, place: str) -> Any:
    import networkx as nx
    from networkx.readwrite.graph6 import data_to_n

    is_sparse6 = line.startswith((b":", b">>sparse6<<"))
    data = line.removeprefix(b">>sparse6<<").removeprefix(b":").removeprefix(b">>graph6<<")
    if not _DATA.fullmatch(data):  # NetworkX would read other characters as edges.
        raise InputError(f"{place} {_PROBLEM}.")
    with parsing(place, _PROBLEM):
        nodes, _ = data_to_n([byte - _ZERO for byte in data[:8]])
    check_declared_nodes(nodes, place, _COST_OF_A_NODE)
    with parsing(place, _PROBLEM):
        return nx.from_sparse6_bytes(line) if is_sparse6 else nx.from_graph6_bytes(line)
