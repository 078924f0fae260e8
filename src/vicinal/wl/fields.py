"""PATCHY-SAN's receptive fields (Niepert, Ahmed and Kutzkov, 2016)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.errors import InputError, check_choice
from vicinal.wl.labelled import Graphs, Ints, Packed, pack
from vicinal.wl.refinement import Partition

LABELLINGS = ("wl", "degree", "betweenness")
_MAX_BETWEENNESS_WORK = 10**10  # nodes × arcs


class Fields(NamedTuple):
    nodes: Tensor
    arcs: Tensor


def receptive_fields(
    graphs: Graphs, *, width: int, size: int, stride: int = 1, labelling: str = "wl"
) -> Fields:
    """`width` ordered neighbourhoods of `size` nodes in each graph.

    Nodes are ranked from the highest "wl" colour, "degree" or "betweenness" down. Ties go by WL
    colour, then by node number. Every `stride`-th node is a root, and its field is the first nodes
    by (distance from the root, rank), following arcs backwards as messages would arrive.

    Returns `nodes`, [graphs, width, size], and `arcs`, [graphs, width, size, size], where
    [..., i, j] is the first arc from the field's node j to its node i. Padding is -1.
    """
    from vicinal.kernels.cpu.searches import entries_within, nearest

    check_fields(width, size, stride, labelling)
    packed = pack(graphs)
    colours = Partition(packed).advance(None).colours()
    by_rank = np.lexsort([-colours, -_scores(packed, labelling), packed.graph_of_node()])
    rank = np.argsort(by_rank)
    offsets, neighbours, arcs = _csr(rank[packed.destinations], rank[packed.sources], len(rank))

    places = stride * np.arange(width)
    sizes = packed.sizes[:, None]
    roots = np.where(places < sizes, sizes.cumsum(0) - sizes + places, -1)
    fields = nearest(offsets, neighbours, roots.ravel(), size)
    entries = entries_within(offsets, neighbours, fields)
    return Fields(
        torch.from_numpy(np.append(by_rank, -1)[fields]).view(*roots.shape, size),
        torch.from_numpy(np.append(arcs, -1)[entries]).view(*roots.shape, size, size),
    )


def check_fields(width: int, size: int, stride: int, labelling: str) -> None:
    check_choice("labelling", labelling, LABELLINGS)
    if min(width, size, stride) < 1:
        raise InputError(f"width, size and stride must be at least 1, not {width, size, stride}.")


def _scores(graphs: Packed, labelling: str) -> np.ndarray:
    from vicinal.kernels.cpu.searches import betweenness

    nodes = int(graphs.sizes.sum())
    if labelling == "wl":
        return np.zeros(nodes)
    if labelling == "degree":
        return np.bincount(graphs.destinations, minlength=nodes)
    if graphs.sizes[graphs.graph_of_node()[graphs.sources]].sum() > _MAX_BETWEENNESS_WORK:
        raise InputError("Betweenness takes nodes × edges time, too long here. Use wl or degree.")
    offsets, neighbours, _ = _csr(graphs.sources, graphs.destinations, nodes)
    return betweenness(offsets, neighbours).astype(np.float32)  # so that rounding breaks no tie


def _csr(rows: Ints, columns: Ints, nodes: int) -> tuple[Ints, Ints, Ints]:
    """Offsets, sorted distinct columns, and the first arc for each."""
    cells, arcs = np.unique(rows * nodes + columns, return_index=True)
    return np.searchsorted(cells, np.arange(nodes + 1) * nodes), cells % max(nodes, 1), arcs
