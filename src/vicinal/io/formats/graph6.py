"""This module reads graph6 and sparse6 files, which hold one undirected graph on each line."""

from pathlib import Path
from typing import Any

from vicinal.errors import InputError
from vicinal.files import read_text, reading
from vicinal.limits import check_declared_nodes

GRAPH6_SUFFIXES = (".g6", ".graph6", ".s6", ".sparse6")
_ZERO = ord("?")  # Each character stands for six bits, counting up from this one.


def read_graph6(path: Path) -> list[tuple[int, list[tuple[int, int]]]]:
    """Return each graph's number of nodes and its edges."""
    import networkx as nx

    with reading(str(path)):
        lines = read_text(path, "utf-8").encode().splitlines()
    graphs = []
    for number, line in enumerate(map(bytes.strip, lines), 1):
        if not line:
            continue
        try:
            is_sparse6 = line.startswith((b":", b">>sparse6<<"))
            graph = _parse_sparse6(line, path) if is_sparse6 else _parse_graph6(line)
        except (nx.NetworkXError, ValueError, IndexError) as error:
            raise InputError(f"{path}, line {number}, is not a graph6 or sparse6 graph.") from error
        graphs.append((len(graph), list(graph.edges())))
    return graphs


def _parse_graph6(line: bytes) -> Any:
    import networkx as nx

    if min(line.removeprefix(b">>graph6<<")) < _ZERO:
        raise ValueError  # NetworkX would read such characters as edges.
    return nx.from_graph6_bytes(line)


def _parse_sparse6(line: bytes, path: Path) -> Any:
    import networkx as nx
    from networkx.readwrite.graph6 import data_to_n

    header = line.removeprefix(b">>sparse6<<").lstrip(b":")[:8]
    nodes, _ = data_to_n([byte - _ZERO for byte in header])
    check_declared_nodes(nodes, str(path))
    return nx.from_sparse6_bytes(line)
