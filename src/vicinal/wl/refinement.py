"""Exact colour refinement, and the isomorphism test that it gives."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.kernels import backend_for
from vicinal.wl.labelled import Graphs, Ints, LabelledGraph, Packed, pack


def refine(graphs: Graphs, *, rounds: int | None = None) -> Tensor:
    """Each node's colour after `rounds`, or once the partition is stable.

    Colours start as the ranks of the labels. A new colour is the lexicographic rank of (own colour,
    sorted incoming (colour, edge label) pairs, sorted outgoing ones). No hash is involved. Graphs
    that are refined together share their colours.
    """
    return torch.from_numpy(Partition(pack(graphs)).advance(rounds).colours())


def refinements(graphs: Graphs) -> Iterator[Tensor]:
    """The colours at the start, and after each round that splits a class."""
    return map(torch.from_numpy, Partition(pack(graphs)).history())


def compare(
    a: Graph | LabelledGraph, b: Graph | LabelledGraph, *, rounds: int | None = None
) -> str:
    """Either "different", which proves that they are not isomorphic, or "not distinguished"."""
    both = pack([a, b])
    if len(both.sizes) != 2:
        raise InputError("compare takes two single graphs. For a batch, use graph_hashes.")
    ours, theirs = np.split(Partition(both).advance(rounds).colours(), both.sizes[:1])
    return "not distinguished" if np.array_equal(np.sort(ours), np.sort(theirs)) else "different"


def check_rounds(rounds: int | None) -> None:
    if rounds is not None and rounds < 0:
        raise InputError(f"rounds must be at least 0, not {rounds}.")


class Partition:
    """The state of `kernels.cpu.colours.refine`."""

    def __init__(self, graphs: Packed) -> None:
        colour = graphs.nodes.codes.copy()
        nodes = len(graphs.nodes.codes)
        rows = 2 * graphs.destinations
        if not _is_undirected(graphs):  # or the outgoing lists would only repeat the incoming
            rows = np.concatenate([rows, 2 * graphs.sources + 1])
        offsets, entries = _group_by(rows, 2 * nodes)
        neighbours = np.concatenate([graphs.sources, graphs.destinations])[entries]
        self._arcs = offsets, neighbours, np.tile(graphs.edges.codes, 2)[entries]
        self._num_labels = len(graphs.edges.values)

        bounds, order = _group_by(colour, nodes)
        position = np.empty_like(order)
        position[order] = self._changed = np.arange(nodes)
        self._state = order, position, colour, bounds[:-1].copy(), np.diff(bounds)

    def advance(self, rounds: int | None) -> "Partition":
        from vicinal.kernels.cpu.colours import refine

        check_rounds(rounds)
        most = len(self._state[0])
        rounds = most if rounds is None else min(rounds, most)
        self._changed = refine(*self._arcs, *self._state, self._changed, self._num_labels, rounds)
        return self

    def colours(self) -> Ints:
        order, position, colour, _, _ = self._state
        return (np.diff(colour[order], prepend=colour[order[:1]]) != 0).cumsum()[position]

    def history(self) -> Iterator[Ints]:
        yield self.colours()
        while len(self.advance(1)._changed):
            yield self.colours()


def _is_undirected(graphs: Packed) -> bool:
    a = graphs.sources
    b = graphs.destinations
    nodes = len(graphs.nodes.codes)
    if nodes**2 * len(graphs.edges.values) >= 2**63:
        return False
    label = graphs.edges.codes * nodes**2
    return np.array_equal(np.sort(label + a * nodes + b), np.sort(label + b * nodes + a))


def _group_by(index: Ints, size: int) -> tuple[Ints, Ints]:
    keys = torch.from_numpy(index)
    offsets, order = backend_for(keys).group_by(keys, size)
    return offsets.numpy(), order.long().numpy()
