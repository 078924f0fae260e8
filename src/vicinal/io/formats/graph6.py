"""graph6 and sparse6: an undirected graph on each line."""

from pathlib import Path

from vicinal.errors import InputError
from vicinal.files import read_text, reading
from vicinal.limits import check_declared_nodes

GRAPH6_SUFFIXES = (".g6", ".graph6", ".s6", ".sparse6")


def read_graph6(path: Path) -> list[tuple[int, list[tuple[int, int]]]]:
    """Each graph's number of nodes, and its edges."""
    import networkx as nx
    from networkx.readwrite.graph6 import data_to_n

    with reading(str(path)):
        lines = read_text(path, "utf-8").encode().splitlines()
    graphs = []
    for number, line in enumerate(map(bytes.strip, lines), 1):
        is_sparse = line.startswith((b":", b">>sparse6<<"))
        try:
            if line and not is_sparse and min(line.removeprefix(b">>graph6<<")) < ord("?"):
                raise ValueError  # NetworkX would read such characters as edges
            if line:
                size = [byte - 63 for byte in line.removeprefix(b">>sparse6<<").lstrip(b":")[:8]]
                check_declared_nodes(data_to_n(size)[0] if is_sparse else 0, str(path))
                graph = (nx.from_sparse6_bytes if is_sparse else nx.from_graph6_bytes)(line)
                graphs.append((len(graph), list(graph.edges())))
        except (nx.NetworkXError, ValueError, IndexError) as error:
            raise InputError(f"{path}, line {number}, is not a graph6 or sparse6 graph.") from error
    return graphs
