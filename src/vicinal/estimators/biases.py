"""Predicts the label of an edge as the mean, plus a bias for each of its ends."""

from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data import timeline
from vicinal.data.examples import FOLDS, Examples
from vicinal.data.targets import Targets
from vicinal.estimators.base import Estimator
from vicinal.features import history
from vicinal.features.biases import USUAL_SHRINKAGE, fit_biases, is_symmetric
from vicinal.features.encoded import EncodedTables
from vicinal.store.checking import checked
from vicinal.store.records import BiasesRecord, State
from vicinal.training import History, Run

_SHRINKAGES = USUAL_SHRINKAGE, 1.0, 2.5, 10.0, 25.0, 100.0


def best_shrinkage(data: EncodedTables, validation: Examples, targets: Targets) -> float:
    pairs = torch.from_numpy(data.global_seeds(validation))
    nothing = np.zeros(len(data.labels), bool)

    def loss(shrinkage: float) -> float:
        biases = fit_biases(data, nothing, targets, shrinkage, pairs.device)
        return float(targets.loss(targets.outputs_for(biases.expected(pairs)), validation.truth))

    return data.derive("shrinkage", lambda: min(_SHRINKAGES, key=loss))


def terms_of(data: EncodedTables, example: Examples, targets: Targets, shrinkage: float) -> Tensor:
    ((_, is_hidden),) = data.by_fold(example)
    biases = fit_biases(data, is_hidden, targets, shrinkage, torch.device("cpu"))
    return biases.terms(data.global_seeds(example)[:, 0])


class NodeBiases(Estimator):
    """The biases are fitted anew to whatever labels are known at prediction."""

    _shrinkage = USUAL_SHRINKAGE

    @property
    def passes_for_all_rows(self) -> int | None:
        return None if self.settings.has_time else FOLDS + 1

    @property
    def uses_labels(self) -> bool:
        return True

    def take_choices(self, earlier: Self) -> None:
        self._shrinkage = earlier._shrinkage

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        if len(validation):
            self._shrinkage = best_shrinkage(data, validation, self.targets)
        return History(is_finished=True)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        pairs = torch.from_numpy(data.global_seeds(examples))
        expected = torch.empty(len(examples), self.targets.width)
        for rows, is_hidden in data.by_fold(examples):
            fit = partial(fit_biases, data, is_hidden, self.targets, self._shrinkage, pairs.device)
            expected[rows] = data.for_fold(self, is_hidden, fit).expected(pairs[:, rows])
        return self.targets.outputs_for(expected)

    def bias_terms(self, data: EncodedTables, example: Examples) -> Tensor:
        return terms_of(data, example, self.targets, self._shrinkage)

    def state(self) -> BiasesRecord:
        return {"shrinkage": self._shrinkage}

    def load(self, state: State) -> None:
        self._shrinkage = checked(BiasesRecord, state)["shrinkage"]


class RunningBiases(NodeBiases):
    """With times, each bias is a mean of earlier labels alone.

    The target's comes first. The source's is the mean of what its targets' biases, as they stood
    at the time, left unexplained.
    """

    @property
    def reach(self) -> int | None:
        """A source's bias depends on the biases that its targets had."""
        return 2

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        self._mean = self.targets.encoded(train.truth).nanmean(0)

        def loss(shrinkage: float) -> float:
            return float(
                self.targets.loss(self._outputs(data, validation, shrinkage), validation.truth)
            )

        if len(validation):
            self._shrinkage = min(_SHRINKAGES, key=loss)
        return History(is_finished=True)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        return self._outputs(data, examples, self._shrinkage)

    def bias_terms(self, data: EncodedTables, example: Examples) -> Tensor:
        return torch.cat([self._mean[None], *self._biases(data, example, self._shrinkage)])

    def _outputs(self, data: EncodedTables, examples: Examples, shrinkage: float) -> Tensor:
        of_sources, of_targets = self._biases(data, examples, shrinkage)
        return self.targets.outputs_for(self._mean + (of_sources + of_targets))

    def _biases(self, data: EncodedTables, examples: Examples, shrinkage: float) -> list[Tensor]:
        latest: dict[float, list[history.EventStream]] = data.derive((self, "streams"), dict)
        if shrinkage not in latest:
            latest.clear()
            latest[shrinkage] = self._streams(data, shrinkage)
        by_end = enumerate(latest[shrinkage])
        return [torch.from_numpy(_bias(s, data, end, examples, shrinkage)) for end, s in by_end]

    def _streams(self, data: EncodedTables, shrinkage: float) -> list[history.EventStream]:
        """Return the deviations that the sources' biases are means of, and then the targets'."""
        events = data.labels.take(data.labels.is_labelled)
        assert events.time is not None
        times = events.time
        is_tied = is_symmetric(data)
        ends = data.global_seeds(events)

        def streams(values: Array) -> list[history.EventStream]:
            return history.streams_by_end(ends, times, values, not is_tied, history.span_of(data))

        deviations = (self.targets.encoded(events.truth) - self._mean).nan_to_num().numpy()
        of_targets = streams(deviations)[-1]
        if is_tied:
            return [of_targets, of_targets]
        return [streams(deviations - _bias(of_targets, data, 1, events, shrinkage))[0], of_targets]

    def state(self) -> BiasesRecord:
        return {**super().state(), "mean": self._mean}

    def load(self, state: State) -> None:
        super().load(state)
        self._mean = state["mean"]


def _bias(
    stream: history.EventStream, data: EncodedTables, end: int, asked: Examples, shrinkage: float
) -> Array:
    assert asked.time is not None
    totals = stream.totals(data.global_seeds(asked)[end], timeline.just_before(asked.time))
    return totals.sums[:, 0] / (totals.counts[:, :1] + shrinkage)
