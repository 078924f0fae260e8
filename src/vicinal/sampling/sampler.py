"""Neighbour sampling, as in GraphSAGE (Hamilton, Ying and Leskovec, 2017)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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
_NOTHING_HIDDEN = Hidden()


@dataclass(frozen=True, eq=False)
class Sample:
    """One mini-batch from `NeighbourSampler`. The constructor is internal.

    Attributes:
        rows: The positions of the batch's seeds among all the seeds, as `[seeds]`.
        blocks: A `Block` for each layer, in the layers' order.
        nodes: The first block's sources, as `[sampled nodes]`. They are numbered over all the
            types, which are stacked in the graph's order, as `GNN` takes them.
        x: Their features as `[sampled nodes, channels]`, or None if the sampler has none.
        index: Each seed's row in the last layer's output, as `[seeds]` or `[2, pairs]`.
    """

    rows: Tensor
    blocks: list[Block]
    nodes: Tensor
    x: Any
    index: Tensor

    def to(self, device: torch.device | str) -> "Sample":
        """Move the sample to a device.

        Args:
            device: The device, such as `"cuda"`.

        Returns:
            A copy with `blocks`, `x` and `index` on that device.
        """
        blocks = [block.to(device) for block in self.blocks]
        x = None if self.x is None else moved(self.x, device)
        return replace(self, blocks=blocks, x=x, index=self.index.to(device))


class _Seeds(NamedTuple):
    """Seeds that have been checked."""

    ends: Array  # This is [1, nodes] or [2, pairs], numbered over all the types.
    times: Array | None


class NeighbourSampler:
    """Draws a bounded number of the arcs to each node near some seeds, without replacement.

    Args:
        graph: A `Graph` or a `[2, edges]` tensor, on the CPU.
        fanout: For each hop from the seeds, the most arcs to draw to each node, where -1 takes
            them all. In a typed graph, the count applies to each relation.
        features: The nodes' features as `[nodes, channels]`, with any types stacked.
        edge_weight: The `[edges]` weights, which give the blocks their weighted degrees. In a typed
            graph, it is a map by relation.
        weighted: Whether arcs are drawn in proportion to `edge_weight`.
        edge_time: The `[edges]` times. A seed that has a time sees no arc with a later one. In a
            typed graph, it is a map by relation.
        exclude: The relations that a batch's pairs are left out of. By default, it is all of them.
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
            relation: Incoming(arcs, weights.get(relation), times.get(relation))
            for relation, arcs in relations.items()
        }
        self._starts = arguments.first_numbers(self._counts)
        self._features = None if features is None else as_features(features)
        if self._features is not None:
            rows = self._features.shape[0]
            nodes = sum(self._counts.values())
            if rows != nodes:
                raise InputError(f"The features have {rows} rows, but the graph has {nodes} nodes.")

    def sample(
        self,
        seeds: Any,
        *,
        of: str | Sequence[str] | None = None,
        time: Any = None,
        seed: int | None = None,
    ) -> Sample:
        """Sample the neighbourhood of some nodes, or of both ends of some pairs.

        No arc between a pair's two nodes is drawn or counted in a degree, whichever way it runs.

        Args:
            seeds: The numbers of some nodes as `[seeds]`, a `[nodes]` mask, or `[2, pairs]`.
            of: The nodes' type or the pairs' `(source, name, destination)`, if the seeds are
                numbered within their types. By default, they are numbered over all the types.
            time: One time for all the seeds, or `[seeds]` times. It needs `edge_time`.
            seed: The random seed, which by default follows `torch.manual_seed`. With the same one,
                a node has the same neighbours in any batch.

        Returns:
            One sample for all the seeds.
        """
        checked = self._checked(seeds, of, time)
        all_rows = np.arange(checked.ends.shape[1])
        return self._part(checked, all_rows, random_seed(seed))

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
        """Iterate once over the seeds, and sample each batch of them as `sample` does.

        Args:
            seeds: The numbers of some nodes as `[seeds]`, a `[nodes]` mask, or `[2, pairs]`.
            batch_size: The number of seeds in a batch. The last batch may have fewer.
            of: The nodes' type or the pairs' `(source, name, destination)`, if the seeds are
                numbered within their types. By default, they are numbered over all the types.
            time: One time for all the seeds, or `[seeds]` times. It needs `edge_time`.
            shuffle: Whether the seeds are taken in a random order.
            seed: The random seed, which by default follows `torch.manual_seed`.
            threads: The number of threads that draw batches ahead, which does not change the
                result. By default, it depends on PyTorch's number of threads.

        Returns:
            An iterator over the samples.
        """
        checked = self._checked(seeds, of, time)
        random = np.random.default_rng(random_seed(seed))
        threads = default_threads() if threads is None else threads
        if batch_size < 1 or threads < 0:
            raise InputError("batch_size must be at least 1, and threads at least 0.")
        total = checked.ends.shape[1]
        order = random.permutation(total) if shuffle else np.arange(total)
        batch_rows = [order[start : start + batch_size] for start in range(0, total, batch_size)]
        random_seeds = random.integers(2**62, size=len(batch_rows)).tolist()

        def draw_batch(number: int) -> Sample:
            return self._part(checked, batch_rows[number], random_seeds[number])

        return prefetched(draw_batch, range(len(batch_rows)), threads)

    def _part(self, seeds: _Seeds, rows: Array, draw_seed: int) -> Sample:
        ends = seeds.ends[:, rows]
        times = None if seeds.times is None else seeds.times[rows]
        is_pairs = len(ends) == 2
        hidden = Hidden(ends, self._excluded) if is_pairs else _NOTHING_HIDDEN
        sample = draw(self, ends, draw_seed, times, hidden)
        return replace(sample, rows=torch.from_numpy(rows))

    def _checked(self, seeds: Any, of: Any, time: Any) -> _Seeds:
        ends = arguments.stacked_seeds(seeds, of, self._counts)
        if time is None:
            return _Seeds(ends, None)
        num_seeds = ends.shape[1]
        times = arguments.times("time", time).numpy()
        if not self._has_times or times.shape not in ((), (num_seeds,)):
            raise InputError("time needs edge_time, and is one number or one for each seed.")
        return _Seeds(ends, np.broadcast_to(times, num_seeds))


def random_seed(given: int | None) -> int:
    """Return a seed that NumPy takes. Without one, draw it from PyTorch's generator."""
    return int(torch.randint(2**62, ())) if given is None else int(given) % 2**64


def draw(
    sampler: NeighbourSampler,
    ends: Array,
    seed: int,
    times: Array | None = None,
    hidden: Hidden = _NOTHING_HIDDEN,
) -> Sample:
    """Sample around `ends`, which is [1, nodes] or [2, pairs].

    The nodes are numbered over all the types. They are not checked.
    """
    frontier, index = Frontier.around(ends, times, hidden, sampler._counts, sampler._starts)
    random = np.random.default_rng(seed)
    blocks = list[Block]()
    for fanout in sampler._fanout:
        frontier, block = frontier.expanded(sampler._incoming, fanout, sampler._is_weighted, random)
        blocks.insert(0, block)
    rows = torch.from_numpy(np.arange(ends.shape[1]))
    nodes = torch.from_numpy(frontier.stacked())
    x = None if sampler._features is None else take_rows(sampler._features, nodes)
    is_pairs = len(ends) == 2
    return Sample(rows, blocks, nodes, x, torch.from_numpy(index if is_pairs else index[0]))


def default_threads() -> int:
    """Return how many threads draw ahead. With two cores or one, they would only slow training."""
    return min((torch.get_num_threads() - 1) // 2, _MOST_THREADS)
