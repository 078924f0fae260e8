"""Turns one split's fitted candidates into an ensemble, and scores it beside its baselines."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from vicinal.data.metrics import Scores
from vicinal.data.targets import Targets
from vicinal.estimators import Ensemble, Member
from vicinal.estimators.ensemble import weighted_sum
from vicinal.selection.blending import Blender, Weights
from vicinal.selection.calibration import calibrated, inverse_temperatures
from vicinal.selection.candidates import Candidate, Candidates
from vicinal.training import agreed


class Choice:
    def __init__(self, fitted: Candidates, given: Weights | None = None) -> None:
        """Without `given` weights, they are chosen on the validation rows."""
        problem = fitted.problem
        truth = problem.validation.truth
        self.problem = problem
        self.candidates = {each.name: each for each in fitted.fitted}
        self.baselines = [each.name for each in fitted.fitted if each.is_baseline]
        self._inverse_temperatures = {
            each.name: inverse_temperatures(problem.targets, each.validation_outputs, truth)
            for each in fitted.fitted
        }
        outputs = {
            each.name: each.validation_outputs * self._inverse_temperatures[each.name]
            for each in fitted.fitted
        }
        self._blender = Blender(problem.targets, truth, outputs)
        self.weights = given or agreed(self._choose())
        self.targets = self.calibration(self.weights)

    def _choose(self) -> Weights:
        """The baselines alone are kept, unless the other models clearly add to them."""
        request = self.problem.request
        running = [each for each in self.candidates.values() if not each.is_dropped]
        if not request.is_auto or len(self.problem.validation) == 0:
            return {running[0].name: 1.0}
        if not request.settings.baselines:
            return self._blender.blend([each.name for each in running if not each.is_baseline])
        everything = self._blender.blend([each.name for each in running])
        if min(self.candidates, key=self._blender.loss) not in self.baselines:
            return everything
        simple = self._blender.blend(self.baselines)
        return everything if self._blender.clearly_beats(everything, simple) else simple

    @cached_property
    def reference(self) -> Weights:
        """What the verdict compares with: the best that can be done with no graph model."""
        names = [name for name in self.baselines if self.candidates[name].settings.is_reference]
        if not names or len(self.problem.validation) == 0:
            return dict.fromkeys(names[:1], 1.0)
        if not self.problem.request.is_auto:
            return {min(names, key=self._blender.loss): 1.0}
        return self.weights if self.weights.keys() <= set(names) else self._blender.blend(names)

    @cached_property
    def lead(self) -> Candidate:
        """The network that gives embeddings, and predicts where stored labels are of no use."""
        if not self.problem.request.is_auto:
            return self.candidates[next(iter(self.weights))]

        def rank(each: Candidate) -> tuple[bool, bool, float]:
            stands_alone = each.settings.spec.is_network and not each.settings.label_inputs
            return each.is_baseline, not stands_alone, self._blender.loss(each.name)

        return min(self.candidates.values(), key=rank)

    @cached_property
    def ensemble(self) -> Ensemble:
        members = [
            Member(
                name,
                self.candidates[name].estimator,
                self.weights.get(name, 0.0),
                self._factors(name, self.weights),
            )
            for name in dict.fromkeys([self.lead.name, *self.weights])
        ]
        ensemble = Ensemble(members, self.targets)
        if not ensemble.uses_labels:
            return ensemble
        # If the lead itself has lost its labels, no coverage can be promised.
        coverage = 0 if self.lead.estimator.uses_labels else None
        return Ensemble(members, self.targets, self.calibration({self.lead.name: 1.0}, coverage))

    def calibration(self, weights: Weights, coverage: float | None = None) -> Targets:
        problem = self.problem
        coverage = problem.request.settings.coverage if coverage is None else coverage
        outputs = self.validation_outputs(weights)
        return calibrated(problem.targets, outputs, problem.validation.truth, coverage)

    def validation_outputs(self, weights: Weights) -> Tensor:
        outputs = [self.candidates[name].validation_outputs for name in weights]
        return weighted_sum(outputs, [self._factors(name, weights) for name in weights])

    def test_outputs(self, weights: Weights) -> Tensor:
        outputs = [self.candidates[name].test_outputs for name in weights]
        return weighted_sum(outputs, [self._factors(name, weights) for name in weights])

    def _factors(self, name: str, weights: Weights) -> Tensor:
        """A model that stands alone is left as it is, since its calibration follows."""
        factors = self._inverse_temperatures[name]
        return weights.get(name, 0.0) * (factors if len(weights) > 1 else torch.ones_like(factors))

    def scores(self) -> Scores:
        problem = self.problem
        parts = {"train": problem.train, "validation": problem.validation, "test": problem.test}
        return {
            **self._scores_of(self.weights),
            "baselines": {name: self._scores_of({name: 1.0}) for name in self.baselines},
            "rows": {name: problem.task.count(examples) for name, examples in parts.items()},
        }

    def _scores_of(self, weights: Weights) -> Scores:
        problem = self.problem
        targets = self.calibration(weights)
        validation = self.validation_outputs(weights)
        return {
            "validation": problem.task.scores(targets, validation, problem.validation),
            "test": problem.task.scores(targets, self.test_outputs(weights), problem.test),
        }

    def leaderboard(self) -> list[dict[str, Any]]:
        """Rank by validation loss. There are no test scores, so that nobody chooses by them."""
        if len(self.problem.validation) == 0:
            return []
        rows: list[dict[str, Any]] = [
            {
                "name": name,
                "validation_loss": self._blender.loss(name),
                "weight": self.weights.get(name, 0.0),
                "epochs": len(each.history.training),
                "is_baseline": each.is_baseline,
                "is_dropped": each.is_dropped,
            }
            for name, each in self.candidates.items()
            if name in self.weights or not each.settings.spec.is_instant
        ]
        return sorted(rows, key=lambda row: row["validation_loss"])

    def plan(self) -> list[dict[str, Any]]:
        """List all that `--repeat` needs to arrive at the same predictions."""
        plan = []
        for name in dict.fromkeys([*self.weights, self.lead.name]):
            candidate = self.candidates[name]
            settings = self.problem.request.recorded(candidate.settings)
            settings["time_budget"] = None
            settings["epochs"] = candidate.history.best_epoch or settings["epochs"]
            plan.append(
                {
                    "name": name,
                    "weight": self.weights.get(name, 0.0),
                    "is_baseline": candidate.is_baseline,
                    "settings": settings,
                }
            )
        return plan
