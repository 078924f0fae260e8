"""Each epoch hides some of the training labels, and learns them from the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.dataset import EdgeSet
from vicinal.data.splits import training_times
from vicinal.graph.block import destination_rows
from vicinal.io import ranks
from vicinal.models.edges import EdgeNetwork
from vicinal.sampling import NeighbourSampler, Sample
from vicinal.sampling.sampler import draw
from vicinal.tasks.edge_model import FOLDS, Labeller, View
from vicinal.tasks.job import Job
from vicinal.tasks.minibatches import Minibatches, few_enough, next_in_time
from vicinal.tasks.supervision import Supervision
from vicinal.training import numpy_random

_MAX_HIDDEN = 1 << 16
_LEAST_SHARE_SAMPLED = 50  # one in so many, to be worth the cost of hiding them


def labels_per_epoch(labels: int, is_sampled: bool) -> int:
    most = max(_MAX_HIDDEN, is_sampled * labels // _LEAST_SHARE_SAMPLED)
    return int(np.clip(labels // FOLDS, 1, most))


@dataclass
class HiddenLabels:
    """In one step, on the whole graph."""

    labeller: Labeller
    edges: EdgeSet
    x: Array
    supervision: Supervision
    job: Job

    def __post_init__(self) -> None:
        twins = self.labeller.space.twins(*self.labeller.known[:2])
        self._twin_of_row = np.unique(twins, return_inverse=True)[1]
        self._twins, self._everything = int(self._twin_of_row.max()) + 1, self.labeller.view()

    def training_losses(self, network: Any) -> Iterator[Tensor]:
        hidden = self._at_random()
        rows = self.supervision.split.train[hidden]
        yield self.supervision.loss(self._outputs(network, self.labeller.view(hidden), rows), rows)

    def validation_loss(self, network: Any) -> float | None:
        if len(rows := self.supervision.split.validation) == 0:
            return None
        outputs = self._outputs(network, self._everything, rows)
        return self.supervision.validation_loss(outputs, self.job.training.tempered)

    def _at_random(self) -> Array:
        wanted = labels_per_epoch(self._twins, self.labeller.inputs.in_parts)
        return np.flatnonzero((numpy_random().permutation(self._twins) < wanted)[self._twin_of_row])

    def _outputs(self, network: Any, view: View, rows: Array) -> Tensor:
        a, b = self.edges.sources[rows], self.edges.targets[rows]
        return self.labeller.outputs(network, view, a, b, self.x[rows])


class SampledLabels(HiddenLabels):
    """In mini-batches. With times, the labels are learnt from earlier ones alone."""

    def __post_init__(self) -> None:
        super().__post_init__()
        train = self.supervision.split.train
        self._times = training_times(self.edges.table, self.job.splitting, train)
        self._for_validation = _Samples(self, self._everything)

    def training_losses(self, network: Any) -> Iterator[Tensor]:
        if self._times is None:
            learnt = hidden = self._at_random()
        else:
            learnt, later = next_in_time(self._times, labels_per_epoch(len(self._times), True))
            is_twin = np.isin(self._twin_of_row, self._twin_of_row[learnt])
            hidden = np.union1d(later, np.flatnonzero(is_twin))
        samples, rows = (
            _Samples(self, self.labeller.view(hidden)),
            self.supervision.split.train[learnt],
        )
        seed = int(numpy_random().integers(2**62))
        for step, (shares, sample) in enumerate(samples.batches.epoch(rows, samples.ends)):
            outputs = samples.outputs(network, shares[ranks.rank()], sample, seed + step)
            yield self.supervision.shared_loss(outputs, shares)

    def validation_loss(self, network: Any) -> float | None:
        if len(rows := few_enough(self.supervision.split.validation)) == 0:
            return None
        samples = self._for_validation
        outputs = samples.batches.evaluated(
            rows, samples.ends, lambda part, sample: samples.outputs(network, part, sample, 0)
        )
        return self.supervision.validation_loss(outputs, self.job.training.tempered, rows)


class _Samples:
    """Of one view. The backbone's sources start from one hop more, along the known labels."""

    def __init__(self, task: HiddenLabels, view: View) -> None:
        self._labeller, self._edges, self._x, self._view = task.labeller, task.edges, task.x, view
        self.batches, self._device = (
            Minibatches(view.inputs, task.job, gathers=False),
            task.job.device,
        )
        last = self.batches.fanout[-1:]
        self._listeners = NeighbourSampler(view.evidence.graph, last, features=view.inputs.x)

    def ends(self, rows: Array) -> Array:
        return self._pairs(rows).edge_index().numpy()

    def outputs(self, network: EdgeNetwork, rows: Array, sample: Sample, seed: int) -> Tensor:
        first = draw(self._listeners, sample.nodes.numpy()[None], seed).to(self._device)
        evidence = self._view.evidence.within(first.blocks[0], first.nodes, self._device)
        h = own = network.start(evidence, first.x)
        for block in sample.blocks:
            own = own[destination_rows(block)]
        h = own + self.batches.through(network.backbone, sample, h)
        states = [h.index_select(0, end) for end in sample.index]
        return self._labeller.decoded(network, self._view, self._pairs(rows), states, self._x[rows])

    def _pairs(self, rows: Array) -> Any:
        return self._labeller.pairs(self._edges.sources[rows], self._edges.targets[rows])
