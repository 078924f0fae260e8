"""Scores links by counting, with nothing to learn but how a count becomes a probability."""

from abc import abstractmethod
from functools import partial
from typing import Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.estimators.base import Estimator
from vicinal.estimators.link_network import link_outputs
from vicinal.features.encoded import EncodedTables
from vicinal.features.paths import HUB_DEGREE, Paths
from vicinal.features.screens import Screen, nearness, popularity
from vicinal.store.checking import checked
from vicinal.store.records import HeuristicRecord, State
from vicinal.training import History, Run

_NEWTON_STEPS = 20
_LEAST_SLOPE = 0.01


class Heuristic(Estimator):
    """logit = slope · log(1 + score / unit) + intercept, and likewise for a score below 0."""

    _line: Tensor | None = None

    @abstractmethod
    def score(self, data: EncodedTables, examples: Examples) -> Array:
        """Return a number for each pair, which is higher for a likelier link."""

    def take_choices(self, earlier: Self) -> None:
        self._line = earlier._line

    def fit_line(self, data: EncodedTables, validation: Examples) -> None:
        if self._line is not None and len(validation) == 0:
            return
        score = self.score(data, validation)
        unit = np.quantile(score[score > 0], 0.1) if (score > 0).any() else 1.0
        line = logistic_line(_signed_log(score / unit), validation.truth[:, 0])
        self._line = torch.tensor([unit, *line], dtype=torch.float64)

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        assert self._line is not None
        unit, slope, intercept = self._line.tolist()
        logits = slope * _signed_log(self.score(data, examples) / unit) + intercept
        return link_outputs(torch.from_numpy(logits).float())


def logistic_line(scores: Array, is_link: Array) -> tuple[float, float]:
    """Return the slope and intercept of a logistic regression. The slope is drawn towards 1."""
    x = np.c_[scores, np.ones(len(scores))]
    line = np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        p = expit(x @ line)
        gradient = x.T @ (is_link - p) + [1, 0] - line
        line += np.linalg.solve(x.T * (p * (1 - p)) @ x + np.eye(2), gradient)
    return max(line[0], _LEAST_SLOPE), line[1]


def _signed_log(values: Array) -> Array:
    return np.sign(values) * np.log1p(np.abs(values))


class Counting(Heuristic):
    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        self._hub_degree = Paths.of(data).affordable_hub_degree()
        self.fit_line(data, validation)
        return History(is_finished=True)

    def ranks_by_first_screen(self, data: EncodedTables) -> bool:
        return True

    def state(self) -> HeuristicRecord:
        assert self._line is not None
        return {"line": self._line, "hub_degree": self._hub_degree}

    def load(self, state: State) -> None:
        record = checked(HeuristicRecord, state)
        self._line = record["line"]
        self._hub_degree = record.get("hub_degree", HUB_DEGREE)


class AdamicAdar(Counting):
    def score(self, data: EncodedTables, examples: Examples) -> Array:
        """The two sides of a bipartite graph have no common neighbours, so paths of three serve."""
        counts = Paths.of(data).count(data.global_seeds(examples), examples.time, self._hub_degree)
        is_one_type = data.subject.pair_space(data.dataset).is_one_type
        return counts.adamic_adar if is_one_type else counts.weighted_paths_of_three

    def screens(self, data: EncodedTables, run: Run) -> list[Screen]:
        is_one_type = data.subject.pair_space(data.dataset).is_one_type
        factors = [1.0, 0.0] if is_one_type else [0.0, 1.0]
        return [partial(nearness, data, hub=self._hub_degree, factors=factors)]


class Popularity(Counting):
    def score(self, data: EncodedTables, examples: Examples) -> Array:
        paths = Paths.of(data)
        pairs = data.global_seeds(examples)
        if examples.time is None:
            return paths.degrees[pairs].prod(0)
        # An undated row may mirror the pair itself, and these degrees leave out its own edge.
        counts = paths.count(pairs, examples.time, hub=0)
        return counts.source_degree * counts.target_degree

    def screens(self, data: EncodedTables, run: Run) -> list[Screen]:
        return [partial(popularity, data)]
