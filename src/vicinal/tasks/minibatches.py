"""An epoch as samples of the graph. Each batch is split among the ranks."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.graph.graph import Relation
from vicinal.io import ranks
from vicinal.options import parse_fanout
from vicinal.sampling import NeighbourSampler, Sample
from vicinal.sampling.frontier import Hidden
from vicinal.sampling.prefetch import prefetched
from vicinal.sampling.sampler import default_threads, draw
from vicinal.tasks.job import Job
from vicinal.tasks.scale import fitted
from vicinal.tasks.wiring import GraphInputs
from vicinal.training import numpy_random
from vicinal.training.replicas import shares_of

_MOST_VALIDATED = 50_000  # in each epoch
_EARLIEST_CUT = 0.3  # of the training rows, so that there is a past to learn from

Ends = Callable[[Array], Array]  # from rows to [1 or 2, seeds], numbered over all the types


class Minibatches:
    def __init__(self, inputs: GraphInputs, job: Job, *, gathers: bool = True) -> None:
        graph, self._weight, self._attr = inputs.arguments
        self.fanout = fitted(parse_fanout(str(job.training.fanout)), job.architecture.layers)
        features = inputs.x if gathers else None
        self._sampler = NeighbourSampler(
            graph, self.fanout, features=features, edge_weight=self._weight
        )
        self._inputs, self._device, self._size = inputs, job.device, job.training.batch_size

    def epoch(
        self,
        rows: Array,
        ends: Ends,
        most: int | None = None,
        hiding: tuple[Relation, Ends] | None = None,
    ) -> Iterator[tuple[list[Array], Sample]]:
        """Each batch's rows by rank, and this rank's sample.

        `hiding` gives a table's pairs whose arcs are left out, for the whole batch.
        """
        random, size = numpy_random(), min(self._size, most or self._size)
        batches = np.array_split(random.permutation(rows), -(-len(rows) // size))

        def sample(work: tuple[Array, int]) -> tuple[list[Array], Sample]:
            (batch, seed), hidden = work, Hidden()
            if hiding is not None:
                wirings = self._inputs.wirings.items()
                own = [r for r, each in wirings if each.origin == hiding[0]]
                hidden = Hidden(hiding[1](batch), own if self._inputs.is_typed else None)
            shares = shares_of(batch)
            return shares, draw(self._sampler, ends(shares[ranks.rank()]), seed, hidden=hidden)

        work = zip(batches, random.integers(2**62, size=len(batches)).tolist(), strict=True)
        for shares, drawn in prefetched(sample, work, default_threads()):
            yield shares, drawn.to(self._device)

    def evaluated(
        self, rows: Array, ends: Ends, outputs: Callable[[Array, Sample], Tensor]
    ) -> Tensor:
        """On the same neighbours every time, so that epochs can be compared."""

        def part(rows: Array) -> Any:
            sample = draw(self._sampler, ends(rows), 0).to(self._device)
            return outputs(rows, sample).numpy(force=True)

        parts = np.array_split(rows, -(-len(rows) // self._size))
        return torch.from_numpy(np.concatenate(list(scratch.map_parts(part, parts))))

    def through(self, network: Any, sample: Sample, x: Any = None) -> Tensor:
        attr = {} if self._attr is None else {"edge_attr": self._attr}
        return network(sample.x if x is None else x, sample.blocks, self._weight, **attr)


def few_enough(rows: Array) -> Array:
    """Of the validation rows, those that judge each epoch."""
    if len(rows) <= _MOST_VALIDATED:
        return rows
    return np.random.default_rng(0).choice(rows, _MOST_VALIDATED, replace=False)


def next_in_time(times: Array, wanted: int) -> tuple[Array, Array]:
    """After a random moment: the rows that come next, and all that are still to come."""
    order = np.argsort(times, kind="stable")
    latest = max(len(order) - wanted, 0)
    start = numpy_random().integers(min(int(_EARLIEST_CUT * len(order)), latest), latest + 1)
    return order[start : start + wanted], np.flatnonzero(times >= times[order[start]])
