"""A network for examples with times, each of which sees only its own past."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.errors import InputError
from vicinal.estimators.backbones import build_backbone
from vicinal.estimators.network import Network
from vicinal.features.diffusion import diffused
from vicinal.features.encoded import EncodedTables
from vicinal.features.graph_inputs import Topology
from vicinal.features.matrices import as_floats
from vicinal.features.temporal_inputs import TemporalBatch, TemporalInputs, reach_with_time
from vicinal.graph.graph import only_adjacency
from vicinal.nn.foreign import as_drawn
from vicinal.nn.linear import Linear
from vicinal.ops.activation import Activation
from vicinal.ops.features import drop
from vicinal.sampling.prefetch import prefetched
from vicinal.sampling.recent import NO_PARTNER, Roots
from vicinal.sampling.sampler import default_threads
from vicinal.settings import Settings
from vicinal.store.records import Shape
from vicinal.training import Objective, Run, numpy_random
from vicinal.training.shares import Share, shuffled_shares, validation_sample

MOST_EXAMPLES_PER_EPOCH = 1 << 16
_ROOTS_AT_ONCE = 1024
_EXAMPLES_AT_ONCE = 1 << 17


class TemporalGNN(nn.Module):
    """A backbone over states that start as W [columns, history] + the node's own vector."""

    def __init__(self, settings: Settings, shape: Shape, out_channels: int) -> None:
        super().__init__()
        width = settings.hidden
        self._settings = settings
        self.from_columns = Linear(shape["in_channels"], width, bias=False)
        self.from_history = Linear(shape["history_channels"], width, bias=False)
        self.own_vectors = None
        if shape["id_count"] > 1:
            self.own_vectors = nn.Embedding(shape["id_count"], width, padding_idx=0)
            with torch.no_grad():
                self.own_vectors.weight *= 0.1
        inner = replace(settings, input_dropout=0.0, input_linear=False)
        self.backbone = build_backbone(inner, width, out_channels, shape["edge_channels"])

    def initial_states(self, batch: TemporalBatch) -> Tensor:
        settings = self._settings
        columns = drop(batch.columns, (settings.input_dropout or 0) if self.training else 0)
        h = self.from_columns(columns).index_select(0, batch.column_rows)
        h = h + self.from_history(batch.history)
        if self.own_vectors is not None:
            h = h + self.own_vectors(batch.ids)
        if not settings.input_linear:
            return h
        return Activation(relu=True, dropout=settings.dropout if self.training else 0)(h)

    def forward(self, batch: TemporalBatch) -> Tensor:
        """Return a row for each root."""
        outputs = self._topology(batch).apply(self.backbone, self.initial_states(batch))
        if steps := self._settings.diffusion:
            graph, weight, _ = batch.topology
            outputs = diffused(outputs, only_adjacency(graph), weight, steps)
        return outputs.index_select(0, batch.root_rows)

    def embed(self, batch: TemporalBatch) -> Tensor:
        h = self._topology(batch).apply(self.backbone.embed, self.initial_states(batch))
        return h.index_select(0, batch.root_rows)

    def decode(self, ends: Tensor, features: Tensor) -> Tensor:
        """Turn the rows of each example's roots, as [ends, examples, channels], into outputs."""
        return ends[0]

    def _topology(self, batch: TemporalBatch) -> Topology:
        """Prediction draws the same neighbours, so a user's layer needs no costly repeats."""
        graph = batch.topology.graph
        if self._settings.spec.registered_as and isinstance(graph, list):
            return batch.topology._replace(graph=list(map(as_drawn, graph)))
        return batch.topology


class TemporalNetwork(Network):
    """This predicts nodes. A subclass for pairs changes the module, and describes each pair."""

    @property
    def uses_labels(self) -> bool:
        return self.settings.label_inputs

    @property
    def reach(self) -> int | None:
        return reach_with_time(self.settings)

    def encode(self, data: EncodedTables, run: Run) -> TemporalInputs:
        return TemporalInputs(
            data, self.encoder, self.settings, self.targets, run.notes, self.uses_labels
        )

    def measure(self, data: EncodedTables, inputs: TemporalInputs, examples: Examples) -> Shape:
        return {
            "in_channels": inputs.in_channels,
            "edge_channels": inputs.edge_channels,
            "history_channels": inputs.history_channels,
            "id_count": inputs.id_count,
        }

    def build(self, settings: Settings) -> nn.Module:
        return TemporalGNN(settings, self.shape, self.targets.width)

    def describe(self, data: EncodedTables, examples: Examples) -> Array:
        """Return the features of the examples themselves, beside those of their nodes."""
        return np.empty((len(examples), 0), np.float32)

    def epoch_examples(self, data: EncodedTables, train: Examples) -> Examples:
        if len(train) <= MOST_EXAMPLES_PER_EPOCH:
            return train
        return train.take(numpy_random().choice(len(train), MOST_EXAMPLES_PER_EPOCH, False))

    def objective(
        self, data: EncodedTables, examples: Examples, validation: Examples, run: Run
    ) -> Objective:
        validation = validation.take(validation_sample(len(validation)))
        return TemporalObjective(self, data, examples, validation, run)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        return self.outputs(self.ready(run), data, examples, run)

    def outputs(self, module: Any, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        inputs = self.inputs(data, run)
        parts = [torch.empty(0, self.targets.width)]
        for start in range(0, len(examples), _EXAMPLES_AT_ONCE):
            own = examples.take(slice(start, start + _EXAMPLES_AT_ONCE))
            roots, index = inputs.roots(own)
            ends = _for_roots(module, inputs, roots, run)[torch.from_numpy(index)]
            features = as_floats(self.describe(data, own), run.device)
            parts.append(module.decode(ends.to(run.device), features).cpu())
        return torch.cat(parts)

    def embed(self, data: EncodedTables, run: Run) -> Tensor:
        """Embed every node as of the present."""
        nodes = np.arange(data.dataset.num_nodes)
        times = np.full(len(nodes), timeline.present(data.dataset))
        roots = Roots(nodes, times, np.full(len(nodes), NO_PARTNER))
        return _for_roots(self.ready(run).embed, self.inputs(data, run), roots, run)

    def attention(self, data: EncodedTables, run: Run) -> list[Any]:
        raise InputError(
            "With --time-column each example attends to its own past, so an edge has no one "
            "attention weight. Use explain for one example."
        )

    def embed_examples(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        inputs = self.inputs(data, run)
        roots, index = inputs.roots(examples)
        return _for_roots(self.ready(run).embed, inputs, roots, run)[torch.from_numpy(index)].sum(0)


def _for_roots(function: Any, inputs: TemporalInputs, roots: Roots, run: Run) -> Tensor:
    def part(start: int) -> Array:
        batch = inputs.batch(roots.take(slice(start, start + _ROOTS_AT_ONCE)))
        return function(batch.to(run.device)).numpy(force=True)

    parts = scratch.map_parts(part, range(0, len(roots.nodes), _ROOTS_AT_ONCE))
    return torch.from_numpy(np.concatenate(list(parts)))


class _Step(NamedTuple):
    share: Share
    batch: TemporalBatch
    root_of_end: Array  # [ends, examples]
    features: Array


@dataclass(frozen=True)
class TemporalObjective:
    """An example is given in training exactly what it would be given in prediction."""

    estimator: TemporalNetwork
    data: EncodedTables
    train: Examples
    validation: Examples
    run: Run

    def training_losses(self, network: Any) -> Iterator[Tensor]:
        estimator = self.estimator
        device = self.run.device
        inputs = estimator.inputs(self.data, self.run)
        examples = estimator.epoch_examples(self.data, self.train)

        def prepare(share: Share) -> _Step:
            own = examples.take(share.rows)
            roots, index = inputs.roots(own)
            return _Step(share, inputs.batch(roots), index, estimator.describe(self.data, own))

        steps = math.ceil(len(examples) / estimator.settings.batch_size)
        for step in prefetched(prepare, shuffled_shares(len(examples), steps), default_threads()):
            index = torch.from_numpy(step.root_of_end).to(device)
            ends = network(step.batch.to(device)).index_select(0, index.flatten())
            outputs = network.decode(
                ends.unflatten(0, index.shape), as_floats(step.features, device)
            )
            loss = estimator.targets.loss(outputs, examples.truth[step.share.rows])
            yield step.share.weighted(loss, examples.truth)

    def validation_loss(self, network: Any) -> float | None:
        if len(self.validation) == 0:
            return None
        estimator = self.estimator
        outputs = estimator.outputs(network, self.data, self.validation, self.run)
        is_tempered = estimator.settings.tempered
        return estimator.targets.validation_loss(outputs, self.validation.truth, is_tempered)
