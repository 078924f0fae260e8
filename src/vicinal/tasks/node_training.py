"""What a network of nodes learns from in an epoch: the whole graph, or samples of it."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vicinal.arrays import Array
from vicinal.data.targets import Targets
from vicinal.tasks.job import Job
from vicinal.tasks.known_labels import hiding
from vicinal.tasks.minibatches import Minibatches, few_enough
from vicinal.tasks.node_model import network_outputs
from vicinal.tasks.supervision import Supervision
from vicinal.tasks.wiring import GraphInputs
from vicinal.training import numpy_random

_SHARPENING = 3


class WholeGraph(NamedTuple):
    """The objective, on all nodes at once."""

    inputs: GraphInputs
    start: int  # the labelled type's first node
    supervision: Supervision
    job: Job

    def outputs(self, network: nn.Module, inputs: GraphInputs | None = None) -> Tensor:
        outputs = network_outputs(network, inputs or self.inputs, self.job.architecture)
        rows = len(self.supervision.truth)
        return outputs if rows == len(outputs) else outputs[self.start : self.start + rows]

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        rows, inputs, targets = self.supervision.split.train, self.inputs, self.supervision.targets
        if self.job.architecture.label_inputs:  # half of the labels are learnt from the other half
            rows = numpy_random().permutation(rows)[: (len(rows) + 1) // 2]
            inputs = inputs.with_x(
                hiding(inputs.x, self._index(rows + self.start), targets.width + 1)
            )
        if weight := self.job.training.consistency:
            with torch.no_grad():
                settled = self.outputs(network.eval())
        outputs = self.outputs(network.train(), inputs)
        loss = self.supervision.loss(outputs.index_select(0, self._index(rows)), rows)
        yield loss + weight * _inconsistency(outputs, settled, targets) if weight else loss

    def validation_loss(self, network: nn.Module) -> float | None:
        if len(rows := self.supervision.split.validation) == 0:
            return None
        outputs = self.outputs(network).index_select(0, self._index(rows))
        return self.supervision.validation_loss(outputs, self.job.training.tempered)

    def embed(self, network: nn.Module, rows: Array) -> Tensor:
        return self.inputs.embeddings(network)[rows + self.start]

    def _index(self, rows: Array) -> Tensor:
        return torch.from_numpy(rows).to(self.job.device)


def _inconsistency(outputs: Tensor, settled: Tensor, targets: Targets) -> Tensor:
    """How far dropout moves the classes from sharpened ones, as in GRAND (Feng et al., 2020)."""
    gaps = [
        (noisy.T.softmax(0) - (_SHARPENING * calm.T).softmax(0)).square().sum(0).mean()
        for (_, noisy), (_, calm) in zip(
            targets.split(outputs), targets.split(settled), strict=True
        )
    ]
    return torch.stack(gaps).mean()


class SampledNodes:
    def __init__(self, inputs: GraphInputs, start: int, supervision: Supervision, job: Job) -> None:
        self.outputs = WholeGraph(inputs, start, supervision, job).outputs
        self._batches, self._start = Minibatches(inputs, job), start
        self._supervision, self._job = supervision, job

    def training_losses(self, network: nn.Module) -> Iterator[Tensor]:
        supervision, has_labels = self._supervision, self._job.architecture.label_inputs
        train = supervision.split.train
        most = (len(train) + 1) // 2 if has_labels else None  # some must be left to show
        for shares, sample in self._batches.epoch(train, self._ends, most):
            x = sample.x
            if has_labels:
                batch = torch.cat([torch.from_numpy(rows + self._start) for rows in shares])
                own = torch.isin(sample.nodes, batch).nonzero()[:, 0].to(self._job.device)
                x = hiding(x, own, supervision.targets.width + 1)
            outputs = self._batches.through(network, sample, x)
            yield supervision.shared_loss(outputs.index_select(0, sample.index), shares)

    def validation_loss(self, network: nn.Module) -> float | None:
        if len(rows := few_enough(self._supervision.split.validation)) == 0:
            return None
        outputs = self._evaluated(network, rows)
        return self._supervision.validation_loss(outputs, self._job.training.tempered, rows)

    def embed(self, network: nn.Module, rows: Array) -> Tensor:
        return self._evaluated(network.embed, rows)

    def _evaluated(self, network: object, rows: Array) -> Tensor:
        through = self._batches.through
        return self._batches.evaluated(rows, self._ends, lambda _, s: through(network, s)[s.index])

    def _ends(self, rows: Array) -> Array:
        return rows[None] + self._start
