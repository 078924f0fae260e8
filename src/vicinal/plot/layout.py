"""Chooses where to draw each node. The same graph always gets the same positions."""

from functools import lru_cache

import networkx as nx
import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph

from vicinal.errors import InputError

_MAX_NODES = 3_000
_MAX_KAMADA_KAWAI_NODES = 500  # Above this, that method takes minutes.
_GAP = 1.0  # This is the space between components, in edge lengths.


def layout(num_nodes: int, edges: np.ndarray) -> np.ndarray:
    """Return positions, `[nodes, 2]`, at which the `[edges, 2]` are about 1 long."""
    if num_nodes > _MAX_NODES:
        raise InputError(
            f"A layout is limited to {_MAX_NODES:,} nodes, and this graph has {num_nodes:,}. "
            "Draw a part of it, or give positions."
        )
    distinct = np.unique(np.sort(edges, axis=1), axis=0)
    return _layout(num_nodes, distinct.astype(np.int64).tobytes()).copy()


@lru_cache(maxsize=32)
def _layout(num_nodes: int, edges: bytes) -> np.ndarray:
    ends = np.frombuffer(edges, np.int64).reshape(-1, 2).T
    matrix = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(num_nodes, num_nodes))
    count, component_of_node = csgraph.connected_components(matrix, directed=False)
    components = [np.flatnonzero(component_of_node == number) for number in range(count)]
    components.sort(key=len, reverse=True)
    parts = [_connected_layout(matrix[nodes][:, nodes]) for nodes in components]
    positions = np.empty((num_nodes, 2))
    for nodes, part in zip(components, _in_rows(parts), strict=True):
        positions[nodes] = part
    return positions


def _connected_layout(matrix: sparse.csr_array) -> np.ndarray:
    """Return positions whose distances follow the graph's, with the longest side across."""
    num_nodes = matrix.shape[0]
    if num_nodes <= 2:
        return np.column_stack([np.arange(num_nodes, dtype=float), np.zeros(num_nodes)])
    hops = csgraph.shortest_path(matrix, directed=False, unweighted=True)
    # Noise parts the nodes that are at equal distances from all others, and breaks symmetries.
    random = np.random.default_rng(0)
    noise = random.normal(scale=0.01, size=hops.shape)
    start = _classical_scaling(hops + noise + noise.T)
    start += random.normal(scale=0.05, size=start.shape)
    graph = nx.from_scipy_sparse_array(matrix)
    if num_nodes <= _MAX_KAMADA_KAWAI_NODES:
        placed = nx.kamada_kawai_layout(graph, pos=dict(enumerate(start)), weight=None)
    else:
        start = nx.rescale_layout(start, scale=0.5) + 0.5
        placed = nx.spring_layout(graph, pos=dict(enumerate(start)), iterations=15, seed=0)
    positions = np.array([placed[node] for node in range(num_nodes)])
    sources, destinations = matrix.nonzero()
    positions /= np.linalg.norm(positions[sources] - positions[destinations], axis=1).mean()
    # A crowded component is enlarged, so that its area is in proportion to its nodes.
    radius = np.sqrt(positions.var(axis=0).sum())
    return _upright(positions * max(1, 0.3 * np.sqrt(num_nodes) / radius))


def _classical_scaling(distances: np.ndarray) -> np.ndarray:
    """Return a start from which the layout is unlikely to end up twisted."""
    products = -0.5 * distances**2
    products -= products.mean(0)
    products -= products.mean(1, keepdims=True)
    last = len(products) - 1
    values, vectors = linalg.eigh(products, subset_by_index=[last - 1, last])
    vectors *= np.where(vectors[0] > 0, -1, 1)
    return vectors * np.sqrt(values.clip(min=0))


def _upright(positions: np.ndarray) -> np.ndarray:
    """Turn the positions so that they are widest across, with the first node at the upper left."""
    centred = positions - positions.mean(0)
    _, _, directions = np.linalg.svd(centred, full_matrices=False)
    turned = centred @ directions.T
    return turned * np.where(turned[0] > 0, -1, 1) * [1, -1]


def _in_rows(parts: list[np.ndarray]) -> list[np.ndarray]:
    """Shift the components so that they lie side by side, in rows that fill a wide rectangle."""
    boxes = np.array([np.ptp(part, axis=0) + _GAP for part in parts])
    row_width = max(boxes[:, 0].max(), 2 * np.sqrt(boxes.prod(axis=1).sum()))
    left = top = row_height = 0.0
    shifted = []
    for part, (width, height) in zip(parts, boxes, strict=True):
        if left + width > row_width:
            top -= row_height
            left = row_height = 0.0
        shifted.append(part - [part[:, 0].min() - left, part[:, 1].max() - top])
        left += width
        row_height = max(row_height, height)
    return shifted
