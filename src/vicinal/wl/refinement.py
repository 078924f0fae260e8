"""Exact colour refinement, and the isomorphism test that it gives."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.kernels import backend_for
from vicinal.wl.labelled import Graphs, Ints, OneGraph, Packed, pack


def refine(graphs: Graphs, *, rounds: int | None = None) -> Tensor:
    """Return each node's colour after colour refinement.

    Colours start as the ranks of the labels. A new colour is the lexicographic rank of (own colour,
    sorted incoming (colour, edge label) pairs, sorted outgoing ones). No hash is involved. Graphs
    that are refined together share their colours.

    Args:
        graphs: A graph, a batch or a list of graphs, in the forms that `vicinal.wl` lists.
        rounds: The number of rounds. By default, refinement goes on until no class splits.

    Returns:
        The colours as integers from 0, `[nodes]`, one graph after another.
    """
    return torch.from_numpy(Partition(pack(graphs)).advance(rounds).colours())


def refinements(graphs: Graphs) -> Iterator[Tensor]:
    """Yield the colours at the start, and after each round that splits a class.

    Args:
        graphs: A graph, a batch or a list of graphs, in the forms that `vicinal.wl` lists.

    Returns:
        An iterator over the colours of each round, each `[nodes]`, as `refine` gives them.
    """
    return map(torch.from_numpy, Partition(pack(graphs)).history())


def compare(a: OneGraph, b: OneGraph, *, rounds: int | None = None) -> str:
    """Run the WL test on two graphs.

    `vicinal.compare` also reads files and SMILES strings, and shows each round.

    Args:
        a: One graph, in any of the forms that `vicinal.wl` lists.
        b: The other graph.
        rounds: The number of rounds. By default, refinement goes on until no class splits.

    Returns:
        Either "different", which proves that the graphs are not isomorphic, or "not
            distinguished", which does not prove that they are.
    """
    both = pack([a, b])
    if len(both.sizes) != 2:
        raise InputError("compare takes two single graphs. For a batch, use graph_hashes.")
    colours = Partition(both).advance(rounds).colours()
    size_of_a, _ = both.sizes
    colours_a, colours_b = np.split(colours, [size_of_a])
    have_same_colours = np.array_equal(np.sort(colours_a), np.sort(colours_b))
    return "not distinguished" if have_same_colours else "different"


def check_rounds(rounds: int | None) -> None:
    if rounds is not None and rounds < 0:
        raise InputError(f"rounds must be at least 0, not {rounds}.")


class Partition:
    """The nodes' colour classes, in the arrays that `kernels.cpu.colours.refine` updates."""

    def __init__(self, graphs: Packed) -> None:
        num_nodes = len(graphs.nodes.codes)
        # Rows 2v and 2v + 1 list node v's incoming and outgoing arcs. In an undirected graph the
        # outgoing ones would only repeat the incoming ones, so they are left out.
        rows = 2 * graphs.destinations
        if not is_undirected(graphs):
            rows = np.concatenate([rows, 2 * graphs.sources + 1])
        self._offsets, entries = _group_by(rows, 2 * num_nodes)
        self._neighbours = np.concatenate([graphs.sources, graphs.destinations])[entries]
        self._edge_labels = np.tile(graphs.edges.codes, 2)[entries]
        self._num_edge_labels = len(graphs.edges.values)

        # The nodes of each class form one run of `_order`.
        self._class_of_node = graphs.nodes.codes.copy()
        bounds, self._order = _group_by(self._class_of_node, num_nodes)
        self._class_starts = bounds[:-1].copy()
        self._class_sizes = np.diff(bounds)
        self._position = np.empty_like(self._order)
        self._position[self._order] = np.arange(num_nodes)
        self._changed = np.arange(num_nodes)

    def advance(self, rounds: int | None) -> "Partition":
        """Refine in place for this many rounds, or for None until the partition is stable."""
        from vicinal.kernels.cpu.colours import refine

        check_rounds(rounds)
        num_nodes = len(self._order)  # No partition takes more rounds than this to become stable.
        self._changed = refine(
            self._offsets,
            self._neighbours,
            self._edge_labels,
            self._order,
            self._position,
            self._class_of_node,
            self._class_starts,
            self._class_sizes,
            self._changed,
            self._num_edge_labels,
            num_nodes if rounds is None else min(rounds, num_nodes),
        )
        return self

    def colours(self) -> Ints:
        """Return each node's colour, which is the rank of its class's run in the order."""
        classes = self._class_of_node[self._order]
        starts_new_run = np.diff(classes, prepend=classes[:1]) != 0
        return starts_new_run.cumsum()[self._position]

    def history(self) -> Iterator[Ints]:
        """Yield the colours now, and after each round that changes any."""
        yield self.colours()
        while len(self.advance(1)._changed):
            yield self.colours()


def is_undirected(graphs: Packed) -> bool:
    """Return True only if every arc has a reverse with the same label."""
    num_nodes = len(graphs.nodes.codes)
    keys_would_overflow = num_nodes**2 * len(graphs.edges.values) >= 2**63
    if keys_would_overflow:
        return False
    label_keys = graphs.edges.codes * num_nodes**2
    forward = np.sort(label_keys + graphs.sources * num_nodes + graphs.destinations)
    backward = np.sort(label_keys + graphs.destinations * num_nodes + graphs.sources)
    return np.array_equal(forward, backward)


def _group_by(index: Ints, size: int) -> tuple[Ints, Ints]:
    """Return the offsets of the groups 0 to `size` - 1, and the stable order that sorts `index`."""
    keys = torch.from_numpy(index)
    offsets, order = backend_for(keys).group_by(keys, size)
    return offsets.numpy(), order.long().numpy()
