"""Images, text and vectors as graphs."""

import torch
from torch import Tensor

from vicinal.errors import InputError, check_choice
from vicinal.graph import Graph
from vicinal.graph.graph import batch_sizes

__all__ = ["grid", "nearest_neighbours", "sequence"]

_MAX_ARCS = 1 << 31
_DISTANCES_AT_ONCE = 1 << 23


def grid(height: int, width: int, *, neighbours: int = 4) -> Graph:
    """Pixels, numbered row by row, each joined to the 4 beside it or the 8 around it."""
    check_choice("neighbours", neighbours, [4, 8])
    if height < 0 or width < 0:
        raise InputError(f"An image cannot be {height} × {width}.")
    _check_size(height * width * neighbours)
    pixel = torch.arange(height * width).view(height, width)
    pairs = [(pixel[:, :-1], pixel[:, 1:]), (pixel[:-1], pixel[1:])]
    if neighbours == 8:
        pairs += [(pixel[:-1, :-1], pixel[1:, 1:]), (pixel[:-1, 1:], pixel[1:, :-1])]
    edges = torch.cat([torch.stack(pair).flatten(1) for pair in pairs], dim=1)
    return Graph.from_edge_index(torch.cat([edges, edges.flip(0)], dim=1), height * width)


def sequence(length: int, *, window: int | None = 1, directed: bool = False) -> Graph:
    """Tokens, each joined to those within `window` places: 1 is a chain, and None is complete.

    If `directed`, a token hears only from earlier ones.
    """
    if length < 0 or (window is not None and window < 1):
        raise InputError(f"Cannot join {length} tokens with a window of {window}.")
    heard = torch.arange(length).clamp(max=length if window is None else window)
    _check_size(2 * int(heard.sum()))
    later = torch.repeat_interleave(heard)
    edges = torch.stack([later - (heard.cumsum(0)[later] - torch.arange(len(later))), later])
    return Graph.from_edge_index(
        edges if directed else torch.cat([edges, edges.flip(0)], 1), length
    )


def nearest_neighbours(
    x: Tensor,
    k: int,
    *,
    metric: str = "euclidean",
    directed: bool = False,
    batch: Tensor | None = None,
) -> Graph:
    """Each row of `x` hears from the `k` others nearest to it, by "euclidean" or "cosine" distance.

    Unless `directed`, they hear from it too. `batch` gives each row's graph, in ascending order.
    The search is exact, in O(rows²) time and bounded memory.
    """
    check_choice("metric", metric, ["euclidean", "cosine"])
    x = torch.as_tensor(x).detach().double()
    if x.ndim != 2 or not bool(x.isfinite().all()) or k < 1:
        raise InputError(
            "Nearest neighbours need a matrix of finite numbers, and a k of 1 or more."
        )
    if metric == "cosine":
        x = torch.nn.functional.normalize(x)
    start = 0
    keys = [x.new_empty(0, dtype=torch.long)]
    for points in x.split([len(x)] if batch is None else batch_sizes(batch, len(x)).tolist()):
        points = points - points.mean(0)  # far from the origin, distances would cancel away
        rows = torch.arange(len(points), device=x.device)
        for block in rows.split(max(_DISTANCES_AT_ONCE // max(len(rows), 1), 1)):
            distance = torch.cdist(points[block], points)
            distance[torch.arange(len(block)), block] = torch.inf
            nearest = distance.topk(min(k, max(len(rows) - 1, 0)), largest=False).indices
            keys.append(((start + block[:, None]) * len(x) + start + nearest).flatten())
        start += len(points)
    arcs = torch.cat(keys)
    n = max(len(x), 1)
    arcs = arcs if directed else torch.cat([arcs, arcs % n * n + arcs // n]).unique()
    return Graph.from_edge_index(torch.stack([arcs % n, arcs // n]), len(x), batch=batch)


def _check_size(arcs: int) -> None:
    if arcs > _MAX_ARCS:
        raise InputError(f"That graph would have {arcs:,} arcs, and the limit is {_MAX_ARCS:,}.")
