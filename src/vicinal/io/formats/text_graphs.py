"""These functions read the GML, Pajek, SIF and Matrix Market formats."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.files import read_text
from vicinal.io.formats.arrays import from_matrix
from vicinal.io.formats.objects import from_networkx
from vicinal.io.formats.records import Edge, GraphFrames, graph_frames
from vicinal.limits import check_declared_nodes

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_PAJEK_SECTIONS = ("dataset", "arcs", "edges", "arcslist", "edgeslist", "matrix")
_LEADING_COMMENTS = re.compile(r"\A(?:\s*%.*)*\s*")


def read_gml(path: Path, encoding: str) -> GraphFrames:
    """Read a GML file, keeping any repeated edges."""
    import networkx as nx

    # NetworkX refuses a repeated edge unless the file declares a multigraph.
    text = re.sub(r"(?m)^\s*multigraph\s+\d\s*$", "", read_text(path, encoding))
    text = re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    try:
        return from_networkx(nx.parse_gml(text, label=None))
    except (nx.NetworkXError, AttributeError) as error:
        raise InputError(f"{path} is not valid GML: {str(error)[:200]!r}") from error


def read_pajek(path: Path, encoding: str) -> GraphFrames:
    """Read a Pajek file. Ids are the vertex numbers, and names go in the column "label"."""
    section = ""
    size = 0
    matrix_row = 0
    nodes: list[tuple[int, dict[str, str]]] = []
    edges: list[Edge] = []
    for number, line in enumerate(read_text(path, encoding).splitlines(), 1):
        words = [quoted or bare for quoted, bare in _WORD.findall(line)]
        if not words or line.lstrip().startswith("%"):
            continue
        try:
            if words[0].startswith("*"):
                section = words[0][1:].lower()
                matrix_row = 0
                if section == "vertices" and not size:
                    size = int(words[1])
                    check_declared_nodes(size, str(path))
                elif section not in _PAJEK_SECTIONS:
                    raise ValueError(f"{words[0]!r} is not read here")
            elif section == "vertices":
                nodes.append((_vertex(words[0], size), _vertex_attributes(words)))
            elif section == "matrix":
                matrix_row += 1
                edges += _matrix_edges(words, matrix_row, size)
            else:
                edges += _listed_edges(words, section, size)
        except InputError:
            raise
        except (ValueError, IndexError) as error:
            raise InputError(f"{path}, line {number}, is not valid Pajek: {error}.") from error
    frames = graph_frames(nodes, edges, is_text=True)
    # A vertex exists even if the file has no line for it.
    listed = frames.nodes.with_columns(pl.col("id").cast(pl.Int64))
    all_ids = pl.DataFrame({"id": np.arange(1, size + 1)})
    return frames._replace(nodes=all_ids.join(listed, "id", "left", maintain_order="left"))


def _vertex_attributes(words: list[str]) -> dict[str, str]:
    """Return the label and the coordinates that follow a vertex's number, where it has them."""
    label = {"label": words[1]} if len(words) > 1 else {}
    coordinates = filter(_is_number, words[2:5])
    return label | dict(zip("xyz", coordinates, strict=False))


def _matrix_edges(weights: list[str], row: int, size: int) -> list[Edge]:
    return [
        Edge(_vertex(row, size), _vertex(column, size), {"weight": weight}, directed=True)
        for column, weight in enumerate(weights, 1)
        if float(weight) != 0
    ]


def _listed_edges(words: list[str], section: str, size: int) -> list[Edge]:
    """Return the edges on a line that holds either one edge or a vertex and its neighbours."""
    source = _vertex(words[0], size)
    directed = section in ("arcs", "arcslist")
    if section.endswith("list"):
        return [Edge(source, _vertex(word, size), {}, directed) for word in words[1:]]
    has_weight = len(words) > 2 and _is_number(words[2])
    attributes = {"weight": words[2]} if has_weight else {}
    return [Edge(source, _vertex(words[1], size), attributes, directed)]


def _vertex(word: str | int, size: int) -> int:
    if not 1 <= int(word) <= size:
        raise ValueError(f"there is no vertex {word} among {size}")
    return int(word)


def _is_number(word: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word))


def read_sif(path: Path, encoding: str) -> GraphFrames:
    """Read Cytoscape's SIF, in which each line has a node, an interaction and its targets."""
    text = read_text(path, encoding)
    separator = "\t" if "\t" in text else None  # Only names between tabs may hold spaces.
    nodes: dict[str, dict[str, Any]] = {}
    edges = []
    for number, line in enumerate(text.splitlines(), 1):
        words = [word.strip() for word in line.split(separator) if word.strip()]
        if not words:
            continue
        if len(words) == 2:
            raise InputError(f"{path}, line {number}: an interaction needs a target.")
        source = words[0]
        targets = words[2:]
        nodes |= {name: {} for name in [source, *targets]}
        for target in targets:
            edges.append(Edge(source, target, {"interaction": words[1]}, directed=None))
    return graph_frames(nodes.items(), edges, is_text=True)


def read_matrix_market(path: Path, encoding: str) -> GraphFrames:
    """Read a Matrix Market file. Ids count from 1, as they do in the file.

    A sparse symmetric matrix gives only the triangle that the file lists.
    """
    from scipy.io import mmread

    text = read_text(path, encoding)
    banner = text.partition("\n")[0].lower().split() if text.startswith("%") else []
    body = _LEADING_COMMENTS.sub("", text, count=1).rstrip() + "\n"
    size_line, first_entry = body.split("\n", 2)[:2]
    sizes = size_line.split()
    is_dense = "array" in banner
    check_declared_nodes(max(map(int, sizes[:2])), str(path))
    # A dense symmetric matrix lists only about half of its entries.
    declared = int(sizes[0]) * int(sizes[1]) // 2 if is_dense else int(sizes[2])
    if declared > len(body):
        raise InputError(f"{path} declares {declared:,} entries, but holds fewer.")
    if "complex" in banner or "skew-symmetric" in banner:
        raise InputError(f"{path} holds complex or negative numbers, which cannot be weights.")

    # Banners are often missing or wrong, so SciPy gets one that matches the entries.
    if is_dense:
        kind = f"array real {banner[-1]}"
    elif len(first_entry.split()) == 2:
        kind = "coordinate pattern general"
    else:
        kind = "coordinate real general"
    matrix = mmread(io.BytesIO(f"%%MatrixMarket matrix {kind}\n{body}".encode()))
    frames = from_matrix(matrix, first_id=1)
    if "symmetric" in banner:
        return frames._replace(directed=False)
    return frames if "general" in banner else frames._replace(directed=None)
