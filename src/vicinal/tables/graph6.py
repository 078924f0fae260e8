"""graph6 and sparse6: an undirected graph on each line."""

from pathlib import Path

from vicinal.errors import InputError
from vicinal.tables.reading import reading

GRAPH6_SUFFIXES = (".g6", ".graph6", ".s6", ".sparse6")


def read_graph6(path: Path) -> list[tuple[int, list[tuple[int, int]]]]:
    """Each graph's number of nodes, and its edges."""
    import networkx as nx

    with reading(str(path)):
        lines = path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines()
    graphs = []
    for number, line in enumerate(map(bytes.strip, lines), 1):
        is_sparse = line.startswith((b":", b">>sparse6<<"))
        try:
            if line and not is_sparse and min(line.removeprefix(b">>graph6<<")) < ord("?"):
                raise ValueError  # NetworkX would read such characters as edges
            if line:
                graph = (nx.from_sparse6_bytes if is_sparse else nx.from_graph6_bytes)(line)
                graphs.append((len(graph), list(graph.edges())))
        except (nx.NetworkXError, ValueError, IndexError) as error:
            raise InputError(f"{path}, line {number}, is not a graph6 or sparse6 graph.") from error
    return graphs
