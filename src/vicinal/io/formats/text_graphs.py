"""GML, Pajek, SIF and Matrix Market."""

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
from vicinal.io.formats.records import GraphFrames, graph_frames
from vicinal.limits import check_declared_nodes

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_BANNERS = {2: "pattern", 3: "real"}


def read_gml(path: Path, encoding: str) -> GraphFrames:
    import networkx as nx

    # Without this, NetworkX refuses a repeated edge.
    text = re.sub(r"(?m)^\s*multigraph\s+\d\s*$", "", read_text(path, encoding))
    text = re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    try:
        return from_networkx(nx.parse_gml(text, label=None))
    except (nx.NetworkXError, AttributeError) as error:
        raise InputError(f"{path} is not valid GML: {str(error)[:200]!r}") from error


def read_pajek(path: Path, encoding: str) -> GraphFrames:
    """Ids are the vertices' numbers, and their names are a column, "label"."""
    section = ""
    size = 0
    row = 0
    nodes: list[Any] = []
    edges: list[Any] = []
    for number, line in enumerate(read_text(path, encoding).splitlines(), 1):
        words = [quoted or bare for quoted, bare in _WORD.findall(line)]
        if not words or line.lstrip().startswith("%"):
            continue
        try:
            if words[0].startswith("*"):
                section = words[0][1:].lower()
                row = 0
                if section == "vertices" and not size:
                    check_declared_nodes(size := int(words[1]), str(path))
                elif section not in ("dataset", "arcs", "edges", "arcslist", "edgeslist", "matrix"):
                    raise ValueError(f"{words[0]!r} is not read here")
            elif section == "vertices":
                place = zip("xyz", filter(_is_number, words[2:5]), strict=False)
                names = {"label": words[1]} if words[1:] else {}
                nodes.append((_vertex(words[0], size), names | dict(place)))
            elif section == "matrix":
                row += 1
                cells = ((_vertex(k, size), w) for k, w in enumerate(words, 1) if float(w))
                edges += [(_vertex(row, size), k, {"weight": w}, True) for k, w in cells]
            elif section.endswith("list"):
                first, *others = (_vertex(word, size) for word in words)
                edges += [(first, other, {}, section == "arcslist") for other in others]
            else:
                weight = {"weight": words[2]} if words[2:] and _is_number(words[2]) else {}
                edges.append(
                    (_vertex(words[0], size), _vertex(words[1], size), weight, section == "arcs")
                )
        except (ValueError, IndexError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{path}, line {number}, is not valid Pajek: {error}.") from error
    frames = graph_frames(nodes, edges, is_text=True)
    listed = frames.nodes.with_columns(pl.col("id").cast(pl.Int64))
    every = pl.DataFrame({"id": np.arange(1, size + 1)})
    return frames._replace(nodes=every.join(listed, "id", "left", maintain_order="left"))


def _vertex(word: str | int, size: int) -> int:
    if not 1 <= int(word) <= size:
        raise ValueError(f"there is no vertex {word} among {size}")
    return int(word)


def _is_number(word: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word))


def read_sif(path: Path, encoding: str) -> GraphFrames:
    """Cytoscape's: a node, an interaction, and its targets, between tabs or else spaces."""
    text = read_text(path, encoding)
    edges = []
    names: dict[str, Any] = {}
    separator = "\t" if "\t" in text else None
    for number, line in enumerate(text.splitlines(), 1):
        words = [word.strip() for word in line.split(separator)]
        words = list(filter(None, words))
        if len(words) == 2:
            raise InputError(f"{path}, line {number}: an interaction needs a target.")
        names |= {name: {} for name in words[:1] + words[2:]}
        edges += [(words[0], target, {"interaction": words[1]}, None) for target in words[2:]]
    return graph_frames(names.items(), edges, is_text=True)


def read_matrix_market(path: Path, encoding: str) -> GraphFrames:
    """Ids count from 1, as in the file. A symmetric matrix gives the triangle that it lists."""
    from scipy.io import mmread

    text = read_text(path, encoding)
    banner = text.partition("\n")[0].lower().split() if text.startswith("%") else []
    body = text[re.match(r"(?:\s*%.*)*\s*", text).end() :].rstrip() + "\n"  # type: ignore[union-attr]
    size, entry = (line.split() for line in f"{body}\n".split("\n", 2)[:2])
    is_dense = "array" in banner
    is_symmetric = "symmetric" in banner
    check_declared_nodes(max(map(int, size[:2])), str(path))
    if (declared := int(size[0]) * int(size[1]) // 2 if is_dense else int(size[2])) > len(body):
        raise InputError(f"{path} declares {declared:,} entries, but holds fewer.")
    if "complex" in banner or "skew-symmetric" in banner:
        raise InputError(f"{path} holds complex or negative numbers, which cannot be weights.")
    kind = (
        f"array real {banner[-1]}"
        if is_dense
        else f"coordinate {_BANNERS.get(len(entry), 'real')} general"
    )
    frames = from_matrix(mmread(io.BytesIO(f"%%MatrixMarket matrix {kind}\n{body}".encode())), 1)
    return frames._replace(
        directed=False if is_symmetric else frames.directed if "general" in banner else None
    )
