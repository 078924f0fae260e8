"""label ≈ mean + the source's bias + the target's bias, with each bias shrunk towards 0."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.targets import Targets
from vicinal.features.encoded import EncodedTables
from vicinal.features.relations import adjacency_of
from vicinal.graph import Adjacency
from vicinal.models.edges import LabelEvidence, LabelledEdges
from vicinal.ops import aggregate
from vicinal.ops.operators import gather

USUAL_SHRINKAGE = 5.0
_SWEEPS = 6


class Biases(NamedTuple):
    """Fitted biases, for nodes by their global numbers, and the labels that they were fitted to."""

    mean: Tensor
    of_sources: Tensor
    of_targets: Tensor
    to_sources: Adjacency
    to_targets: Adjacency
    labels: Tensor  # There is a row for each arc, with NaN for blanks.

    @classmethod
    def fit(cls, to_targets: Adjacency, labels: Tensor, shrinkage: float, tied: bool) -> "Biases":
        """Use alternating least squares. If they are tied, a node has one bias for both roles."""
        to_sources = Adjacency(to_targets.destinations, to_targets.sources, to_targets.shape)
        is_known = (~labels.isnan()).to(labels)
        y = labels.nan_to_num()
        mean = y.sum(0) / is_known.sum(0).clamp(min=1)

        def weights(arcs: Adjacency) -> Tensor:
            return aggregate(is_known, arcs.incidence) + shrinkage

        def best_given(others: Tensor, arcs: Adjacency) -> Tensor:
            residuals = y - mean - gather(others, arcs, "source")
            return aggregate(residuals * is_known, arcs.incidence)

        target_weights = weights(to_targets)
        source_weights = weights(to_sources)
        of_sources = torch.zeros_like(source_weights)
        for _ in range(_SWEEPS):
            of_targets = best_given(of_sources, to_targets) / target_weights
            of_sources = best_given(of_targets, to_sources) / source_weights
        if tied:
            of_sources = of_targets = (of_targets + of_sources) / 2
        return cls(mean, of_sources, of_targets, to_sources, to_targets, labels)

    def expected(self, pairs: Tensor) -> Tensor:
        """Estimate the encoded labels of [2, pairs] global node numbers."""
        own = self.of_sources.index_select(0, pairs[0]) + self.of_targets.index_select(0, pairs[1])
        return self.mean + own

    def terms(self, pair: Array) -> Tensor:
        """Return the three terms of `expected`, for one pair."""
        source, target = pair
        return torch.stack([self.mean, self.of_sources[source], self.of_targets[target]]).cpu()

    def evidence(self, tied: bool) -> LabelEvidence:
        directions = [self.to_sources] if tied else [self.to_sources, self.to_targets]
        counts = [
            arcs.in_degree[:, None].log1p() / 4 for arcs in (self.to_sources, self.to_targets)
        ]
        residuals = (self.labels - self.expected(self.to_targets.edge_index())).nan_to_num()
        return LabelEvidence(
            [LabelledEdges(arcs, residuals, arcs.in_degree) for arcs in directions],
            torch.cat([self.of_sources, self.of_targets, *counts], dim=1),
        )


def is_symmetric(data: EncodedTables) -> bool:
    return not data.subject.pair_space(data.dataset).is_ordered


def fit_biases(
    data: EncodedTables, is_hidden: Array, targets: Targets, shrinkage: float, device: torch.device
) -> Biases:
    """Fit to the known labels that are not hidden."""
    known = data.labels.take(~is_hidden)
    ends = data.global_seeds(known)
    labels = targets.encoded(known.truth).to(device)
    if is_symmetric(data):
        ends = np.hstack([ends, ends[::-1]])
        labels = labels.repeat(2, 1)
    nodes = data.dataset.num_nodes
    to_targets = adjacency_of(ends[0], ends[1], (nodes, nodes), device)
    return Biases.fit(to_targets, labels, shrinkage, is_symmetric(data))
