"""These functions build graphs from images, sequences and vectors."""

from collections.abc import Iterator

import torch
from torch import Tensor

from vicinal.errors import InputError, check_choice
from vicinal.graph import Graph
from vicinal.graph.graph import batch_sizes
from vicinal.kernels.precision import float64_device

__all__ = ["grid", "nearest_neighbours", "sequence"]

_MAX_ARCS = 1 << 31
_DISTANCES_AT_ONCE = 1 << 23


def grid(height: int, width: int, *, neighbours: int = 4) -> Graph:
    """Join each pixel of an image to those next to it.

    Args:
        height: The number of rows of pixels.
        width: The number of columns of pixels.
        neighbours: 4 joins a pixel to those beside it, and 8 to all those around it.

    Returns:
        An undirected graph of `height * width` nodes, which are numbered row by row.
    """
    check_choice("neighbours", neighbours, [4, 8])
    if height < 0 or width < 0:
        raise InputError(f"An image cannot be {height} × {width}.")
    _check_size(height * width * neighbours)
    pixel = torch.arange(height * width).view(height, width)
    horizontal = (pixel[:, :-1], pixel[:, 1:])
    vertical = (pixel[:-1], pixel[1:])
    pairs = [horizontal, vertical]
    if neighbours == 8:
        down_and_right = (pixel[:-1, :-1], pixel[1:, 1:])
        down_and_left = (pixel[:-1, 1:], pixel[1:, :-1])
        pairs += [down_and_right, down_and_left]
    edges = torch.cat([torch.stack(pair).flatten(1) for pair in pairs], dim=1)
    return Graph.from_edge_index(_both_ways(edges), height * width)


def sequence(length: int, *, window: int | None = 1, directed: bool = False) -> Graph:
    """Join each token of a sequence to those near it.

    Args:
        length: The number of tokens.
        window: Tokens are joined if they are at most this far apart. A window of 1 gives a chain,
            and None gives a complete graph.
        directed: Whether a token receives messages only from earlier ones.

    Returns:
        A graph of `length` nodes.
    """
    if length < 0 or (window is not None and window < 1):
        raise InputError(f"Cannot join {length} tokens with a window of {window}.")
    num_earlier = torch.arange(length).clamp(max=length if window is None else window)
    _check_size(2 * int(num_earlier.sum()))
    later = torch.repeat_interleave(num_earlier)
    # Along the edges of one later token, the distance counts down to 1.
    distance = num_earlier.cumsum(0)[later] - torch.arange(len(later))
    edges = torch.stack([later - distance, later])
    return Graph.from_edge_index(edges if directed else _both_ways(edges), length)


def nearest_neighbours(
    x: Tensor,
    k: int,
    *,
    metric: str = "euclidean",
    directed: bool = False,
    batch: Tensor | None = None,
) -> Graph:
    """Give each point an arc from each of the `k` other points that are nearest to it.

    The search is exact, and takes O(points²) time and bounded memory.

    Args:
        x: The points, as `[points, channels]`.
        k: The number of neighbours. In a graph with too few points, each takes all the others.
        metric: The distance, which is `"euclidean"` or `"cosine"`.
        directed: Whether the arcs run one way. By default, every arc also has its reverse.
        batch: The number of each point's graph, as `[points]` integers in ascending order.

    Returns:
        A graph with a node for each point.
    """
    check_choice("metric", metric, ["euclidean", "cosine"])
    x = torch.as_tensor(x).detach()
    device = x.device
    x = x.to(float64_device(device)).double()
    if x.ndim != 2 or not bool(x.isfinite().all()) or k < 1:
        raise InputError(
            "Nearest neighbours need a matrix of finite numbers, and a k of 1 or more."
        )
    if metric == "cosine":
        x = torch.nn.functional.normalize(x)
    num_nodes = len(x)
    sizes = [num_nodes] if batch is None else batch_sizes(batch, num_nodes).tolist()
    # An arc's key is destination · base + source.
    base = max(num_nodes, 1)
    parts = [x.new_empty(0, dtype=torch.long)]
    start = 0
    for points in x.split(sizes):
        for rows, nearest in _nearest_rows(points, k):
            parts.append(((start + rows[:, None]) * base + start + nearest).flatten())
        start += len(points)
    keys = torch.cat(parts)
    if not directed:
        reversed_keys = (keys % base) * base + keys // base
        keys = torch.cat([keys, reversed_keys]).unique()
    edges = torch.stack([keys % base, keys // base]).to(device)
    return Graph.from_edge_index(edges, num_nodes, batch=batch)


def _nearest_rows(points: Tensor, k: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield a few rows at a time, with the numbers of the `k` other rows nearest to each."""
    # Distances between points that are far from the origin would be lost to rounding.
    points = points - points.mean(0)
    num_points = len(points)
    k = min(k, max(num_points - 1, 0))
    rows_at_once = max(_DISTANCES_AT_ONCE // max(num_points, 1), 1)
    for rows in torch.arange(num_points, device=points.device).split(rows_at_once):
        distances = torch.cdist(points[rows], points)
        distances[torch.arange(len(rows)), rows] = torch.inf  # No row is its own neighbour.
        yield rows, distances.topk(k, largest=False).indices


def _both_ways(edges: Tensor) -> Tensor:
    return torch.cat([edges, edges.flip(0)], dim=1)


def _check_size(arcs: int) -> None:
    if arcs > _MAX_ARCS:
        raise InputError(f"That graph would have {arcs:,} arcs, and the limit is {_MAX_ARCS:,}.")
