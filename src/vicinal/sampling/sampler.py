"""Neighbour sampling, as in GraphSAGE (Hamilton, Ying and Leskovec, 2017)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.errors import InputError, check_choice
from vicinal.graph import Graph
from vicinal.graph.block import Block
from vicinal.ops.features import as_features, moved, take_rows
from vicinal.sampling import arguments
from vicinal.sampling.frontier import Frontier, Hidden
from vicinal.sampling.incoming import Incoming
from vicinal.sampling.prefetch import prefetched

_MOST_THREADS = 4
_NOTHING = Hidden()


@dataclass(frozen=True, eq=False)
class Sample:
    """One mini-batch. The constructor is internal.

    rows: which of the seeds it holds.
    blocks: one for each layer, in the layers' order.
    nodes: the first block's sources. Types are stacked in the graph's order, as `GNN` takes them.
    x: their features, if the sampler was given any.
    index: each seed's row in the last layer's output; for pairs, [2, pairs].
    """

    rows: Tensor
    blocks: list[Block]
    nodes: Tensor
    x: Any
    index: Tensor

    def to(self, device: torch.device | str) -> "Sample":
        """With `blocks`, `x` and `index` there."""
        x = self.x
        blocks = [block.to(device) for block in self.blocks]
        x = None if x is None else moved(x, device)
        return replace(self, blocks=blocks, x=x, index=self.index.to(device))


class NeighbourSampler:
    """Draws up to `fanout[k]` of the arcs to each node k hops from a seed, without replacement.

    A fan-out of -1 takes them all, and in a typed graph it counts for each relation. With
    `weighted`, arcs are drawn in proportion to `edge_weight`; either way it gives the blocks their
    weighted degrees. With `edge_time`, a seed that has a time sees no later arc. Both are maps by
    relation in a typed graph. `features` has a row for each node, with the types stacked.
    `exclude` lists the relations that a batch of pairs is left out of; by default, all.
    """

    def __init__(
        self,
        graph: Graph | Tensor,
        fanout: Sequence[int],
        *,
        features: Any = None,
        edge_weight: Any = None,
        weighted: bool = False,
        edge_time: Any = None,
        exclude: Sequence[tuple[str, str, str]] | None = None,
    ) -> None:
        self._counts, relations = arguments.topology(graph)
        self._fanout = arguments.fanouts(fanout)
        weights = arguments.weights(edge_weight, relations)
        times = arguments.edge_times(edge_time, relations)
        if weighted and not weights:
            raise InputError("weighted=True needs edge_weight.")
        self._excluded = None if exclude is None else list(map(tuple, exclude))
        for relation in self._excluded or []:
            check_choice("relation", relation, list(map(tuple, relations)))
        self._is_weighted = weighted
        self._has_times = bool(times)
        self._incoming = {
            r: Incoming(arcs, weights.get(r), times.get(r)) for r, arcs in relations.items()
        }
        *starts, nodes = accumulate(self._counts.values(), initial=0)
        self._starts = dict(zip(self._counts, starts, strict=True))
        self._features = None if features is None else as_features(features)
        if self._features is not None and (rows := self._features.shape[0]) != nodes:
            raise InputError(f"The features have {rows} rows, but the graph has {nodes} nodes.")

    def sample(
        self,
        seeds: Any,
        *,
        of: str | Sequence[str] | None = None,
        time: Any = None,
        seed: int | None = None,
    ) -> Sample:
        """The neighbourhood of some nodes, or of the ends of [2, pairs].

        No arc between a pair's two nodes is drawn or counted in a degree, whichever way it runs.
        of: the nodes' type, or the pairs' relation, if they are numbered within their types.
        time: one for all the seeds, or one for each.
        seed: by default it follows `torch.manual_seed`. With one seed, a node has the same
            neighbours in any batch.
        """
        ends, times, number = self._checked(seeds, of, time, seed)
        return self._part(ends, times, np.arange(ends.shape[1]), number)

    def batches(
        self,
        seeds: Any,
        batch_size: int,
        *,
        of: str | Sequence[str] | None = None,
        time: Any = None,
        shuffle: bool = True,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Iterator[Sample]:
        """One pass over the seeds, drawn ahead on `threads`, which do not change the result."""
        ends, times, number = self._checked(seeds, of, time, seed)
        threads = default_threads() if threads is None else threads
        if batch_size < 1 or threads < 0:
            raise InputError("batch_size must be at least 1, and threads at least 0.")
        random = np.random.default_rng(number)
        total = ends.shape[1]
        order = random.permutation(total) if shuffle else np.arange(total)
        parts = [order[start : start + batch_size] for start in range(0, total, batch_size)]
        work = zip(parts, random.integers(2**62, size=len(parts)).tolist(), strict=True)
        return prefetched(lambda each: self._part(ends, times, *each), work, threads)

    def _part(self, ends: Array, times: Array | None, rows: Array, seed: int) -> Sample:
        ends = ends[:, rows]
        times = None if times is None else times[rows]
        hidden = Hidden(ends, self._excluded) if len(ends) == 2 else Hidden()
        return replace(draw(self, ends, seed, times, hidden), rows=torch.from_numpy(rows))

    def _checked(
        self, seeds: Any, of: Any, time: Any, seed: int | None
    ) -> tuple[Array, Array | None, int]:
        ends = arguments.stacked_seeds(seeds, of, self._counts)
        times = None
        if time is not None:
            given = arguments.times("time", time).numpy()
            if not self._has_times or given.shape not in ((), ends.shape[1:]):
                raise InputError("time needs edge_time, and is one number or one for each seed.")
            times = np.broadcast_to(given, ends.shape[1:])
        return ends, times, int(torch.randint(2**62, ())) if seed is None else int(seed) % 2**64


def draw(
    sampler: NeighbourSampler,
    ends: Array,
    seed: int,
    times: Array | None = None,
    hidden: Hidden = _NOTHING,
) -> Sample:
    """Around [1 or 2, seeds] nodes, which are numbered over all the types, and trusted."""
    frontier, index = Frontier.around(ends, times, hidden, sampler._counts, sampler._starts)
    random = np.random.default_rng(seed)
    blocks = list[Block]()
    for fanout in sampler._fanout:
        frontier, block = frontier.widened(sampler._incoming, fanout, sampler._is_weighted, random)
        blocks.insert(0, block)
    rows, nodes = map(torch.from_numpy, (np.arange(ends.shape[1]), frontier.stacked()))
    x = None if sampler._features is None else take_rows(sampler._features, nodes)
    return Sample(rows, blocks, nodes, x, torch.from_numpy(index if len(index) == 2 else index[0]))


def default_threads() -> int:
    """A process that was given one thread keeps to one."""
    return min(torch.get_num_threads() // 2, _MOST_THREADS)
