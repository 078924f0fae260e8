"""Gives a network its examples: on the whole graph, or on samples of their neighbourhoods.

The choice of loader changes the time and the memory that training takes, but not what is learnt.
Seeds are global node numbers of shape [ends, examples, ...].
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.features.graph_inputs import GraphInputs
from vicinal.graph.block import destination_rows
from vicinal.ops.features import Features
from vicinal.sampling import NeighbourSampler, Sample
from vicinal.sampling.frontier import Hidden
from vicinal.sampling.prefetch import prefetched
from vicinal.sampling.sampler import default_threads, draw
from vicinal.settings import Settings
from vicinal.training.runtime import numpy_random
from vicinal.training.shares import Share, validation_sample


@dataclass(frozen=True)
class Batch:
    share: Share
    inputs: GraphInputs
    index: Tensor  # This is each seed's row in the last layer's output.
    sample: Sample | None = None  # It is None on the whole graph.
    random_seed: int = 0

    @property
    def x(self) -> Features:
        return self.inputs.x if self.sample is None else self.sample.x

    def apply(self, network: Any, x: Features | None = None) -> Tensor:
        """Call any function that has the arguments of a `GNN`."""
        x = self.x if x is None else x
        if self.sample is None:
            return self.inputs.apply(network, x)
        return self.inputs.topology._replace(graph=self.sample.blocks).apply(network, x)

    def input_rows(self, nodes: Array) -> Array:
        """Find the rows of `x` that belong to any of these nodes."""
        if self.sample is None:
            return nodes
        return np.flatnonzero(np.isin(self.sample.nodes.numpy(), nodes))

    def at_outputs(self, h: Tensor) -> Tensor:
        """From a row for each input, keep the rows of the nodes that have an output."""
        for block in [] if self.sample is None else self.sample.blocks:
            h = h[destination_rows(block)]
        return h


class Loader(ABC):
    def __init__(self, inputs: GraphInputs, settings: Settings, device: torch.device) -> None:
        self.inputs = inputs
        self._settings = settings
        self._device = device

    @abstractmethod
    def batches(
        self, seeds: Array, most: int | None = None, hidden_pairs: Array | None = None
    ) -> Iterator[Batch]:
        """Yield one epoch, with at `most` that many examples in a step.

        `hidden_pairs` has a pair for each example, whose arcs a sample must leave out. A caller
        removes them from the whole graph by itself, since that is done once for the epoch.
        """

    @abstractmethod
    def evaluate(self, seeds: Array, outputs: Callable[[Batch], Tensor]) -> Tensor:
        """Compute `outputs` for all the seeds, on the same neighbours every time."""

    def validation_rows(self, rows: int) -> Array:
        return np.arange(rows)


class FullBatchLoader(Loader):
    def batches(
        self, seeds: Array, most: int | None = None, hidden_pairs: Array | None = None
    ) -> Iterator[Batch]:
        rows = np.arange(seeds.shape[1])
        yield self._batch(seeds, rows if most is None else numpy_random().permutation(rows)[:most])

    def evaluate(self, seeds: Array, outputs: Callable[[Batch], Tensor]) -> Tensor:
        return outputs(self._batch(seeds, np.arange(seeds.shape[1])))

    def _batch(self, seeds: Array, rows: Array) -> Batch:
        index = torch.from_numpy(seeds[:, rows]).to(self._device)
        return Batch(Share.undivided(rows), self.inputs, index)


class NeighbourLoader(Loader):
    def __init__(self, inputs: GraphInputs, settings: Settings, device: torch.device) -> None:
        super().__init__(inputs, settings, device)
        graph, weight, _ = inputs.topology
        self._sampler = NeighbourSampler(
            graph, settings.fanout_by_layer, features=inputs.x, edge_weight=weight
        )

    def batches(
        self, seeds: Array, most: int | None = None, hidden_pairs: Array | None = None
    ) -> Iterator[Batch]:
        random = numpy_random()
        size = min(self._settings.batch_size, most or self._settings.batch_size)
        order = random.permutation(seeds.shape[1])
        batches = np.array_split(order, math.ceil(len(order) / size))
        random_seeds = random.integers(2**62, size=len(batches)).tolist()

        def sampled(work: tuple[Array, int]) -> Batch:
            rows, random_seed = work
            hidden = Hidden() if hidden_pairs is None else Hidden(hidden_pairs[:, rows])
            return self._batch(seeds, Share.of(rows), random_seed, hidden)

        return prefetched(sampled, zip(batches, random_seeds, strict=True), default_threads())

    def evaluate(self, seeds: Array, outputs: Callable[[Batch], Tensor]) -> Tensor:
        def part(rows: Array) -> Array:
            return outputs(self._batch(seeds, Share.undivided(rows), 0, Hidden())).numpy(force=True)

        rows = np.arange(seeds.shape[1])
        parts = np.array_split(rows, math.ceil(len(rows) / self._settings.batch_size))
        return torch.from_numpy(np.concatenate(list(scratch.map_parts(part, parts))))

    def validation_rows(self, rows: int) -> Array:
        return validation_sample(rows)

    def _batch(self, seeds: Array, share: Share, random_seed: int, hidden: Hidden) -> Batch:
        own = seeds[:, share.rows]
        sample = draw(self._sampler, own.reshape(1, -1), random_seed, hidden=hidden)
        sample = sample.to(self._device)
        return Batch(share, self.inputs, sample.index.view(own.shape), sample, random_seed)


def loader_for(inputs: GraphInputs, settings: Settings, device: torch.device) -> Loader:
    return (NeighbourLoader if inputs.is_in_parts else FullBatchLoader)(inputs, settings, device)
