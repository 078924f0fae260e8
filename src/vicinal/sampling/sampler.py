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
    """One mini-batch. The constructor is internal.

    rows: These are the positions of the batch's seeds among all the seeds.
    blocks: There is one for each layer, in the layers' order.
    nodes: These are the first block's sources. Types are stacked in the graph's order, as `GNN`
        takes them.
    x: This holds the features of `nodes`, if the sampler was given any.
    index: This is each seed's row in the last layer's output. For pairs, it is [2, pairs].
    """

    rows: Tensor
    blocks: list[Block]
    nodes: Tensor
    x: Any
    index: Tensor

    def to(self, device: torch.device | str) -> "Sample":
        """Return a copy with `blocks`, `x` and `index` on the device."""
        blocks = [block.to(device) for block in self.blocks]
        x = None if self.x is None else moved(self.x, device)
        return replace(self, blocks=blocks, x=x, index=self.index.to(device))


class _Seeds(NamedTuple):
    """Seeds that have been checked."""

    ends: Array  # This is [1, nodes] or [2, pairs], numbered over all the types.
    times: Array | None


class NeighbourSampler:
    """Draws up to `fanout[k]` of the arcs to each node k hops from a seed, without replacement.

    fanout: -1 takes all the arcs. In a typed graph, the count applies to each relation.
    features: This has a row for each node, with the types stacked.
    edge_weight: This gives the blocks their weighted degrees.
    weighted: If true, arcs are drawn in proportion to `edge_weight`.
    edge_time: A seed that has a time sees no arc with a later one.
    exclude: A batch's pairs are left out of these relations. By default, they are left out of all.

    In a typed graph, `edge_weight` and `edge_time` are maps by relation.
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
        """Sample the neighbourhood of some nodes, or of both ends of [2, pairs].

        No arc between a pair's two nodes is drawn or counted in a degree, whichever way it runs.

        of: This names the nodes' type, or the pairs' relation, if the seeds are numbered within
            their types.
        time: This is one time for all the seeds, or one for each.
        seed: This is the random seed, which by default follows `torch.manual_seed`. With the same
            one, a node has the same neighbours in any batch.
        """
        checked = self._checked(seeds, of, time)
        all_rows = np.arange(checked.ends.shape[1])
        return self._part(checked, all_rows, _random_seed(seed))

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
        """Iterate once over the seeds, in batches. The other arguments are as in `sample`.

        Batches are drawn ahead on `threads` threads, whose number does not change the result.
        """
        checked = self._checked(seeds, of, time)
        random = np.random.default_rng(_random_seed(seed))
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

    def _part(self, seeds: _Seeds, rows: Array, random_seed: int) -> Sample:
        ends = seeds.ends[:, rows]
        times = None if seeds.times is None else seeds.times[rows]
        is_pairs = len(ends) == 2
        hidden = Hidden(ends, self._excluded) if is_pairs else _NOTHING_HIDDEN
        sample = draw(self, ends, random_seed, times, hidden)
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


def _random_seed(given: int | None) -> int:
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
