"""This module reads Cytoscape's simple interaction format."""

from pathlib import Path
from typing import Any

from vicinal.errors import InputError
from vicinal.files import read_text
from vicinal.io.formats.records import Edge, GraphFrames, graph_frames


def read_sif(path: Path, encoding: str) -> GraphFrames:
    """Read a SIF file, in which each line has a node, an interaction and its targets."""
    text = read_text(path, encoding)
    separator = "\t" if "\t" in text else None  # Only names between tabs may hold spaces.
    nodes: dict[str, dict[str, Any]] = {}
    edges = []
    for number, line in enumerate(text.split("\n"), 1):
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
    return graph_frames(nodes.items(), edges, path, is_text=True)
