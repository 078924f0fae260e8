"""Exact outputs in bounded memory: each layer is finished for every node before the next begins."""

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

_CELLS_AT_ONCE = 1 << 23  # that are gathered for one block
_NARROWEST = 64


class Sweep:
    """Applies functions to all of a graph's nodes, a part at a time. Results are on the CPU."""

    def __init__(self, graph: Any, edge_weight: Any, device: torch.device) -> None:
        self._sampler = NeighbourSampler(graph, [-1], edge_weight=edge_weight)
        self._device = device
        counts, relations = arguments.topology(graph)
        work = {name: np.ones(count, np.int64) for name, count in counts.items()}
        for relation, arcs in relations.items():
            work[relation.destination] += np.diff(arcs.by_destination.offsets.numpy())
        self._work = np.concatenate(list(work.values())).cumsum()

    def hop(self, layer: Callable[[Features, Block, Tensor], Tensor], x: Features) -> Tensor:
        """`layer` gets the sources' rows of `x`, their block, and which nodes they are."""

        def part(rows: slice) -> Any:
            sample = draw(self._sampler, np.arange(rows.start, rows.stop)[None], 0)
            sources = moved(take_rows(x, sample.nodes), self._device)
            return layer(sources, sample.blocks[0].to(self._device), sample.nodes).numpy(force=True)

        width = max(x.shape[1] if isinstance(x, Tensor) else 0, _NARROWEST)
        return as_tensor(
            scratch.stacked(scratch.map_parts(part, self._parts(_CELLS_AT_ONCE // width)))
        )

    def _parts(self, size: int) -> Iterator[slice]:
        start = 0
        work = self._work
        while True:
            done = work[start - 1] if start else 0
            stop = min(max(int(work.searchsorted(done + size, "right")), start + 1), len(work))
            yield slice(start, stop)
            if (start := stop) == len(work):
                return


def by_rows(function: Callable[..., Features], *xs: Features, device: torch.device) -> Tensor:
    """For a function of each node's own rows. It runs on `device`, and the result is on the CPU."""

    def part(rows: slice) -> Any:
        return to_dense(function(*(moved(take_rows(x, rows), device) for x in xs))).numpy(
            force=True
        )

    width = sum(x.shape[1] for x in xs if isinstance(x, Tensor))
    return as_tensor(scratch.by_parts(part, xs[0].shape[0], max(width, _NARROWEST)))
