"""Networks for the labels of edges, and for links, where each pair sees only its own past."""

import numpy as np
import torch
from torch import Tensor, nn

from vicinal.arrays import Array, distinct
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.estimators.link_network import MOST_LINKS_PER_EPOCH
from vicinal.estimators.temporal_network import TemporalGNN, TemporalNetwork
from vicinal.features.biases import is_symmetric
from vicinal.features.encoded import EncodedTables
from vicinal.features.history import label_history, link_history
from vicinal.features.paths import Paths, pair_features
from vicinal.features.temporal_inputs import TemporalBatch, TemporalInputs
from vicinal.nn import NodeHead
from vicinal.nn.linear import Linear
from vicinal.settings import Settings
from vicinal.store.records import Shape
from vicinal.training import numpy_random


class TemporalPairGNN(TemporalGNN):
    """outputs = W (h_u ⊙ h_v) + f(h_u, h_v, h_u ⊙ h_v, both nodes' histories, the pair's features).

    With the "dot" decoder, f is linear in the histories and the features alone.
    """

    def __init__(self, settings: Settings, shape: Shape, out_channels: int) -> None:
        width = settings.hidden
        super().__init__(settings, shape, width)
        self._is_symmetric = shape["symmetric"]
        self._is_dot = settings.decoder == "dot"
        self.product = Linear(width, out_channels, bias=False)
        described = 2 * shape["history_channels"] + shape["pair_channels"]
        if self._is_dot:
            self.f = NodeHead(described, out_channels)
        else:
            self.f = NodeHead(
                3 * width + described, out_channels, hidden_channels=width, dropout=settings.dropout
            )

    def embed(self, batch: TemporalBatch) -> Tensor:
        h = self.initial_states(batch)
        gathered = batch.topology.apply(self.backbone, h)
        return h.index_select(0, batch.root_rows) + gathered.index_select(0, batch.root_rows)

    def forward(self, batch: TemporalBatch) -> Tensor:
        return torch.cat([self.embed(batch), batch.history.index_select(0, batch.root_rows)], dim=1)

    def decode(self, ends: Tensor, features: Tensor) -> Tensor:
        width = self._settings.hidden
        product = ends[0, :, :width] * ends[1, :, :width]
        if self._is_symmetric:
            ends = torch.stack([torch.minimum(*ends), torch.maximum(*ends)])
        inputs = [*ends[:, :, width:], features]
        if not self._is_dot:
            inputs += [*ends[:, :, :width], product]
        return self.product(product) + self.f(torch.cat(inputs, dim=1))


class _TemporalPairNetwork(TemporalNetwork):
    def measure(self, data: EncodedTables, inputs: TemporalInputs, examples: Examples) -> Shape:
        return {
            **super().measure(data, inputs, examples),
            "pair_channels": self.describe(data, examples.take(slice(1))).shape[1],
            "symmetric": is_symmetric(data),
        }

    def build(self, settings: Settings) -> nn.Module:
        return TemporalPairGNN(settings, self.shape, self.targets.width)


class TemporalEdgeNetwork(_TemporalPairNetwork):
    @property
    def uses_labels(self) -> bool:
        return self.settings.spec.sees_other_rows

    def describe(self, data: EncodedTables, examples: Examples) -> Array:
        """Give each edge its own columns, and the earlier labels between its two nodes."""
        own = self.encoder.example_inputs(examples)
        if not self.uses_labels:
            return own
        return np.hstack([own, label_history(data, self.targets).features(examples)])


class TemporalLinkNetwork(_TemporalPairNetwork):
    def describe(self, data: EncodedTables, examples: Examples) -> Array:
        """Give each pair its short paths, and the earlier links between its two nodes."""
        if not self.settings.pair_features:
            return super().describe(data, examples)
        paths = pair_features(data, Paths.of(data), examples, self.encoder.hub_degree)
        return np.hstack([paths, link_history(data).features(examples)])

    def epoch_examples(self, data: EncodedTables, train: Examples) -> Examples:
        """Match each link with a new non-link at the same time."""
        random = numpy_random()
        links = train.take(random.permutation(len(train))[:MOST_LINKS_PER_EPOCH])
        linked = distinct(data.subject.pair_space(data.dataset).numbers(train.seeds))
        return timeline.with_non_links(data.dataset, data.subject, links, linked, random)
