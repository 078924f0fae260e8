"""Names the links that a source already has, and that make another one likelier."""

import numpy as np
from scipy import sparse

from vicinal.arrays import Array, Matrix
from vicinal.data.cells import as_text
from vicinal.explaining.occlusion import Part
from vicinal.features.encoded import EncodedTables

_TITLE_COLUMNS = "title", "name"
_MOST_REASONS = 3
_LEAST_SHARE = 0.1  # A link with less than this share of the largest effect is not worth naming.


def closeness_to_target(graph: Matrix, ends: Array, source: int, target: int) -> Array:
    """Rate each of the source's edges by the neighbours that its other end shares with the target.

    Any other edge gets −1.
    """
    linked = (graph + graph.T + sparse.eye_array(graph.shape[0])).sign().tocsr()
    cosines = linked @ linked[[target]].toarray()[0] / np.sqrt(linked.sum(1))
    other_ends = np.where(ends[0] == source, ends[1], ends[0])
    return np.where((ends == source).any(0), cosines[other_ends], -1)


def strongest_links(
    data: EncodedTables, source: str, gains: list[tuple[int, str, float]]
) -> list[Part]:
    """Each gain has a node's global number, its name, and what its link adds to the log odds."""
    gains = sorted(gains, key=lambda each: -each[2])[:_MOST_REASONS]
    return [
        {"name": name, "title": _title(data, node) or name, "of": source, "effect": gain}
        for node, name, gain in gains
        if gain > max(_LEAST_SHARE * gains[0][2], 0)
    ]


def _title(data: EncodedTables, node: int) -> str | None:
    node_type = [name for name, start in data.dataset.starts.items() if start <= node][-1]
    table = data.dataset.nodes[node_type].table
    column = table.find(*_TITLE_COLUMNS)
    if column is None or table[column].dtype.is_nested():
        return None
    return as_text(table[column].slice(node - data.dataset.starts[node_type], 1))[0]
