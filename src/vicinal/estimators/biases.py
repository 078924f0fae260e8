"""label ≈ mean + the source's bias + the target's bias, with each bias shrunk towards 0."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data import timeline
from vicinal.data.examples import Examples
from vicinal.data.targets import Targets
from vicinal.estimators.base import Estimator
from vicinal.features import history
from vicinal.features.encoded import EncodedTables
from vicinal.features.relations import adjacency_of
from vicinal.graph import Adjacency
from vicinal.models.edges import LabelEvidence, LabelledEdges
from vicinal.ops import aggregate
from vicinal.ops.operators import gather
from vicinal.store.checking import checked
from vicinal.store.records import BiasesRecord, State
from vicinal.training import History, Run

_SHRINKAGES = 5.0, 1.0, 2.5, 10.0, 25.0, 100.0  # The first serves if there are no validation rows.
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


def best_shrinkage(data: EncodedTables, validation: Examples, targets: Targets) -> float:
    pairs = torch.from_numpy(data.global_seeds(validation))
    nothing = np.zeros(len(data.labels), bool)

    def loss(shrinkage: float) -> float:
        biases = fit_biases(data, nothing, targets, shrinkage, pairs.device)
        return float(targets.loss(targets.outputs_for(biases.expected(pairs)), validation.truth))

    return data.derive("shrinkage", lambda: min(_SHRINKAGES, key=loss))


class NodeBiases(Estimator):
    """The biases are fitted anew to whatever labels are known at prediction."""

    @property
    def uses_labels(self) -> bool:
        return True

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        self._shrinkage = best_shrinkage(data, validation, self.targets)
        return History(is_finished=True)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        pairs = torch.from_numpy(data.global_seeds(examples))
        expected = torch.empty(len(examples), self.targets.width)
        for rows, is_hidden in data.by_fold(examples):
            biases = fit_biases(data, is_hidden, self.targets, self._shrinkage, pairs.device)
            expected[rows] = biases.expected(pairs[:, rows])
        return self.targets.outputs_for(expected)

    def state(self) -> BiasesRecord:
        return {"shrinkage": self._shrinkage}

    def load(self, state: State) -> None:
        self._shrinkage = checked(BiasesRecord, state)["shrinkage"]


class RunningBiases(NodeBiases):
    """With times, each bias is a mean of earlier labels alone.

    The target's comes first. The source's is the mean of what its targets' biases, as they stood
    at the time, left unexplained.
    """

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        self._mean = self.targets.encoded(train.truth).nanmean(0)

        def loss(shrinkage: float) -> float:
            return float(
                self.targets.loss(self._outputs(data, validation, shrinkage), validation.truth)
            )

        self._shrinkage = min(_SHRINKAGES, key=loss)
        return History(is_finished=True)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        return self._outputs(data, examples, self._shrinkage)

    def _outputs(self, data: EncodedTables, examples: Examples, shrinkage: float) -> Tensor:
        events = data.labels.take(data.labels.is_labelled)
        assert events.time is not None
        times = events.time
        is_tied = is_symmetric(data)
        ends = data.global_seeds(events)

        def bias(stream: history.EventStream, end: int, asked: Examples) -> Array:
            assert asked.time is not None
            totals = stream.totals(data.global_seeds(asked)[end], timeline.just_before(asked.time))
            return totals.sums[:, 0] / (totals.counts[:, :1] + shrinkage)

        def streams(values: Array) -> list[history.EventStream]:
            return history.streams_by_end(ends, times, values, not is_tied, history.span_of(data))

        deviations = (self.targets.encoded(events.truth) - self._mean).nan_to_num().numpy()
        of_targets = streams(deviations)[-1]
        of_sources = of_targets if is_tied else streams(deviations - bias(of_targets, 1, events))[0]
        own = bias(of_sources, 0, examples) + bias(of_targets, 1, examples)
        return self.targets.outputs_for(self._mean + torch.from_numpy(own))

    def state(self) -> BiasesRecord:
        return {**super().state(), "mean": self._mean}

    def load(self, state: State) -> None:
        super().load(state)
        self._mean = state["mean"]
