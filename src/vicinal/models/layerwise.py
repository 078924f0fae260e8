"""Computes exact outputs in bounded memory, by finishing each layer before starting the next."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.graph.block import Block
from vicinal.kernels.memory import as_tensor
from vicinal.ops.features import Features, moved, take_rows, to_dense
from vicinal.sampling import NeighbourSampler, arguments
from vicinal.sampling.sampler import draw

_CELLS_AT_ONCE = 1 << 23  # One block gathers about this many feature values.
_MIN_WIDTH = 64  # Parts are sized as if the features had at least this many channels.
_ALL_NEIGHBOURS = -1


class Sweep:
    """Applies functions to all of a graph's nodes, a part at a time. Results are on the CPU."""

    def __init__(self, graph: Any, edge_weight: Any, device: torch.device) -> None:
        self._sampler = NeighbourSampler(graph, [_ALL_NEIGHBOURS], edge_weight=edge_weight)
        self._device = device
        counts, relations = arguments.topology(graph)
        # A node costs one row for itself, and one for each incoming arc.
        costs = {name: np.ones(count, np.int64) for name, count in counts.items()}
        for relation, arcs in relations.items():
            costs[relation.destination] += np.diff(arcs.by_destination.offsets.numpy())
        self._cumulative_cost = np.concatenate(list(costs.values())).cumsum()

    def hop(self, layer: Callable[[Features, Block, Tensor], Tensor], x: Features) -> Tensor:
        """Return every node's output of one layer.

        For each part, `layer` is given the sources' rows of `x`, the block, and the source nodes.
        """

        def part(rows: slice) -> Any:
            destinations = np.arange(rows.start, rows.stop)
            sample = draw(self._sampler, destinations[np.newaxis], seed=0)
            (block,) = sample.blocks
            sources = moved(take_rows(x, sample.nodes), self._device)
            return layer(sources, block.to(self._device), sample.nodes).numpy(force=True)

        dense_width = x.shape[1] if isinstance(x, Tensor) else 0
        parts = self._parts(_CELLS_AT_ONCE // max(dense_width, _MIN_WIDTH))
        return as_tensor(scratch.stacked(scratch.map_parts(part, parts)))

    def _parts(self, budget: int) -> Iterator[slice]:
        """Yield runs of nodes that each cost at most `budget`, or else hold a single node."""
        cumulative_cost = self._cumulative_cost
        num_nodes = len(cumulative_cost)
        start = 0
        while True:
            spent = cumulative_cost[start - 1] if start else 0
            affordable = int(cumulative_cost.searchsorted(spent + budget, "right"))
            stop = min(max(affordable, start + 1), num_nodes)
            yield slice(start, stop)
            if stop == num_nodes:
                return
            start = stop


def by_rows(function: Callable[..., Features], *inputs: Features, device: torch.device) -> Tensor:
    """Apply a function that treats each row separately, to a few rows at a time.

    It runs on `device`, and the result is on the CPU.
    """

    def part(rows: slice) -> Any:
        own_rows = [moved(take_rows(x, rows), device) for x in inputs]
        return to_dense(function(*own_rows)).numpy(force=True)

    num_rows = inputs[0].shape[0]
    dense_width = sum(x.shape[1] for x in inputs if isinstance(x, Tensor))
    return as_tensor(scratch.by_parts(part, num_rows, max(dense_width, _MIN_WIDTH)))
