"""Scores links by counting, with nothing to learn but how a count becomes a probability."""

from abc import abstractmethod
from typing import Self

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.estimators.base import Estimator
from vicinal.estimators.link_network import link_outputs
from vicinal.features.encoded import EncodedTables
from vicinal.features.paths import HUB_DEGREE, Paths
from vicinal.store.checking import checked
from vicinal.store.records import HeuristicRecord, State
from vicinal.training import History, Run

_NEWTON_STEPS = 20
_LEAST_SLOPE = 0.01


class _Heuristic(Estimator):
    """logit = slope · log(1 + score / unit) + intercept."""

    _line: Tensor | None = None

    @abstractmethod
    def score(self, data: EncodedTables, examples: Examples) -> Array:
        """Return a number of 0 or more for each pair, which is higher for a likelier link."""

    def take_choices(self, earlier: Self) -> None:
        self._line = earlier._line

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        """Fit a logistic regression on validation, drawn towards a slope of 1 and kept rising."""
        self._hub_degree = Paths.of(data).affordable_hub_degree()
        if self._line is not None and len(validation) == 0:
            return History(is_finished=True)
        score = self.score(data, validation)
        unit = np.quantile(score[score > 0], 0.1) if score.any() else 1.0
        x = np.c_[np.log1p(score / unit), np.ones(len(score))]
        line = np.zeros(2)
        for _ in range(_NEWTON_STEPS):
            p = 1 / (1 + np.exp(-x @ line))
            gradient = x.T @ (validation.truth[:, 0] - p) + [1, 0] - line
            line += np.linalg.solve(x.T * (p * (1 - p)) @ x + np.eye(2), gradient)
        slope, intercept = line
        self._line = torch.tensor([unit, max(slope, _LEAST_SLOPE), intercept], dtype=torch.float64)
        return History(is_finished=True)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        assert self._line is not None
        unit, slope, intercept = self._line
        score = torch.from_numpy(self.score(data, examples))
        return link_outputs((slope * (score / unit).log1p() + intercept).float())

    def state(self) -> HeuristicRecord:
        assert self._line is not None
        return {"line": self._line, "hub_degree": self._hub_degree}

    def load(self, state: State) -> None:
        record = checked(HeuristicRecord, state)
        self._line = record["line"]
        self._hub_degree = record.get("hub_degree", HUB_DEGREE)


class AdamicAdar(_Heuristic):
    def score(self, data: EncodedTables, examples: Examples) -> Array:
        """The two sides of a bipartite graph have no common neighbours, so paths of three serve."""
        counts = Paths.of(data).count(data.global_seeds(examples), examples.time, self._hub_degree)
        is_one_type = data.subject.pair_space(data.dataset).is_one_type
        return counts.adamic_adar if is_one_type else counts.weighted_paths_of_three


class Popularity(_Heuristic):
    def score(self, data: EncodedTables, examples: Examples) -> Array:
        paths = Paths.of(data)
        pairs = data.global_seeds(examples)
        if examples.time is None:
            return paths.degrees[pairs].prod(0)
        # An undated row may mirror the pair itself, and these degrees leave out its own edge.
        counts = paths.count(pairs, examples.time, hub=0)
        return counts.source_degree * counts.target_degree
