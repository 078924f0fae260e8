"""PATCHY-SAN's receptive fields (Niepert, Ahmed and Kutzkov, 2016)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.errors import InputError, check_choice
from vicinal.wl.labelled import Graphs, Ints, Packed, pack
from vicinal.wl.refinement import Partition

LABELLINGS = ("wl", "degree", "betweenness")
_MAX_BETWEENNESS_WORK = 10**10  # The work is nodes × arcs, summed over the graphs.


class Fields(NamedTuple):
    nodes: Tensor
    arcs: Tensor


def receptive_fields(
    graphs: Graphs, *, width: int, size: int, stride: int = 1, labelling: str = "wl"
) -> Fields:
    """Choose PATCHY-SAN's ordered neighbourhoods in each graph.

    Nodes are ranked by the labelling, from the highest down. Ties go by WL colour, and then by node
    number. Each field holds the first nodes by (distance from its root, rank). Distances follow
    arcs backwards, as messages would arrive.

    Args:
        graphs: A graph, a batch or a list of graphs, in the forms that `vicinal.wl` lists.
        width: The number of fields in each graph.
        size: The number of nodes in each field.
        stride: The step between the ranks of one root and the next.
        labelling: What nodes are ranked by: their "wl" colour, "degree" or "betweenness".

    Returns:
        A named pair. `nodes` is `[graphs, width, size]`, with each root first in its field. `arcs`
            is `[graphs, width, size, size]`, where `[..., i, j]` is the number of the first arc
            from the field's node j to its node i. Both hold -1 where there is none.
    """
    from vicinal.kernels.cpu.searches import entries_within, nearest

    check_fields(width, size, stride, labelling)
    packed = pack(graphs)
    colours = Partition(packed).advance(None).colours()
    by_rank = np.lexsort([-colours, -_scores(packed, labelling), packed.graph_of_node()])
    rank = np.argsort(by_rank)
    offsets, neighbours, arcs = _csr(rank[packed.destinations], rank[packed.sources], len(rank))

    # From here on, a node is known by its rank. Each graph's ranks form one run.
    rank_in_graph = stride * np.arange(width)
    sizes = packed.sizes[:, None]
    first_ranks = sizes.cumsum(0) - sizes
    roots = np.where(rank_in_graph < sizes, first_ranks + rank_in_graph, -1)
    fields = nearest(offsets, neighbours, roots.ravel(), size)
    entries = entries_within(offsets, neighbours, fields)
    return Fields(
        _look_up(by_rank, fields).view(*roots.shape, size),
        _look_up(arcs, entries).view(*roots.shape, size, size),
    )


def _look_up(values: Ints, index: Ints) -> Tensor:
    """Return `values[index]`, except that the padding index -1 stays -1."""
    return torch.from_numpy(np.append(values, -1)[index])


def check_fields(width: int, size: int, stride: int, labelling: str) -> None:
    check_choice("labelling", labelling, LABELLINGS)
    if min(width, size, stride) < 1:
        raise InputError(f"width, size and stride must be at least 1, not {width, size, stride}.")


def _scores(graphs: Packed, labelling: str) -> np.ndarray:
    """Return what nodes are ranked by before their WL colours are."""
    from vicinal.kernels.cpu.searches import betweenness

    nodes = int(graphs.sizes.sum())
    if labelling == "wl":
        return np.zeros(nodes)
    if labelling == "degree":
        return np.bincount(graphs.destinations, minlength=nodes)
    graph_of_arc = graphs.graph_of_node()[graphs.sources]
    if graphs.sizes[graph_of_arc].sum() > _MAX_BETWEENNESS_WORK:
        raise InputError("Betweenness takes nodes × edges time, too long here. Use wl or degree.")
    offsets, neighbours, _ = _csr(graphs.sources, graphs.destinations, nodes)
    # In float32, scores that differ only by rounding error are tied.
    return betweenness(offsets, neighbours).astype(np.float32)


def _csr(rows: Ints, columns: Ints, nodes: int) -> tuple[Ints, Ints, Ints]:
    """Return the row offsets, each row's distinct columns in order, and the first arc for each."""
    cells, first_arcs = np.unique(rows * nodes + columns, return_index=True)
    offsets = np.searchsorted(cells, np.arange(nodes + 1) * nodes)
    return offsets, cells % max(nodes, 1), first_arcs
