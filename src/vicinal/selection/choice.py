"""Turns one split's fitted candidates into a calibrated ensemble."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from vicinal.data.rankings import Ranked, with_targets
from vicinal.data.target import Predicted
from vicinal.data.targets import Outputs, Targets
from vicinal.estimators import Ensemble, Member
from vicinal.estimators.ensemble import blended
from vicinal.estimators.link_validation import LinkValidation
from vicinal.estimators.ranking import Ranker, Shortlists
from vicinal.notes import Notes
from vicinal.selection.blending import Blender, Weights
from vicinal.selection.calibration import calibrated, tempered
from vicinal.selection.candidates import Candidate, Candidates
from vicinal.tasks.problem import Part
from vicinal.training import agreed, clock

# However late it is, the blend may take this long to predict, or this share of all the time.
_NEGLIGIBLE_SECONDS = 1.0
_NEGLIGIBLE_SHARE = 0.05


class Choice:
    def __init__(self, fitted: Candidates, given: Weights | None = None) -> None:
        """Without `given` weights, they are chosen on the validation rows."""
        problem = fitted.problem
        targets = problem.targets
        truth = problem.validation.truth
        self.problem = problem
        self.candidates = {each.name: each for each in fitted.fitted}
        self.left_out = [each for each in fitted.left_out if each.name not in self.candidates]
        self.baselines = [each.name for each in fitted.fitted if each.is_baseline]
        self._temperatures = {
            each.name: targets.temperatures(each.validation_outputs, truth)
            for each in fitted.fitted
        }
        self.blender = self._blender()
        self._ranked: dict[Any, Ranked] = {}
        self._calibrations: dict[Any, Targets] = {}
        self._too_slow: list[str] = []
        self.weights = given or agreed(self._choose_within(self._seconds_to_predict(fitted)))
        self.targets = self.calibration(self.weights)

    def _blender(self) -> Blender:
        """Rankings are compared on a pool of the targets that any candidate puts near the top."""
        problem = self.problem
        targets = problem.targets
        outputs = {name: each.validation_outputs for name, each in self.candidates.items()}

        def calibrate(by_name: dict[str, Tensor]) -> dict[str, Tensor]:
            temperatures = self._temperatures
            return {
                n: each / targets.for_each_output(temperatures[n]) for n, each in by_name.items()
            }

        lists = problem.task.lists(problem, "validation")
        held_out = (
            None if lists is None else LinkValidation(problem.validation, lists, targets.metric)
        )
        if held_out is None or held_out.measure is None:
            units = problem.task.units(problem.validation)
            return Blender.of_labels(targets, problem.validation.truth, calibrate(outputs), units)
        pool = Shortlists.of([each.validation_ranking.best for each in self.candidates.values()])
        pairs = with_targets(held_out.lists.queries, *pool)
        for name, each in self.candidates.items():
            outputs[name] = torch.cat([outputs[name], each.predict(problem.data, pairs)])
        return Blender.of_rankings(replace(held_out, listed=pool), calibrate(outputs))

    @staticmethod
    def _seconds_to_predict(fitted: Candidates) -> float:
        """The baselines must still be scored, whether or not they are chosen."""
        baselines = [each for each in fitted.fitted if each.is_baseline and not each.is_dropped]
        left = fitted.last_moment - clock.now() - sum(each.test_seconds for each in baselines)
        return max(left, _NEGLIGIBLE_SECONDS, _NEGLIGIBLE_SHARE * fitted.seconds_in_all)

    def _choose_within(self, seconds: float) -> Weights:
        """Leave out members, the slowest for its weight first, until the rest predict in time."""
        running = [each for each in self.candidates.values() if not each.is_dropped]
        request = self.problem.request
        if not request.is_auto or len(self.problem.validation) == 0:
            return {running[0].name: 1.0}
        names = [
            each.name for each in running if request.settings.baselines or not each.is_baseline
        ]
        names = names or [each.name for each in running]
        costs = {name: self.candidates[name].prediction_seconds for name in names}
        if any(self._could_stand_in(name, seconds) for name in names):
            # Blending takes time too, so these are left out before it starts.
            self._too_slow = [name for name in names if costs[name] > seconds]
        while True:
            weights = self._choose([name for name in names if name not in self._too_slow])
            if sum(costs[name] for name in weights) <= seconds:
                return weights
            self._too_slow.append(max(weights, key=lambda name: costs[name] / weights[name]))
            others = (name for name in names if name not in self._too_slow)
            if not any(self._could_stand_in(name, seconds) for name in others):
                return {max(weights, key=weights.__getitem__): 1.0}

    @cached_property
    def better_but_too_slow(self) -> list[str]:
        """The models that clearly beat the blend on validation, and could not predict in time."""
        clearly_beats = self.blender.clearly_beats
        return [name for name in self._too_slow if clearly_beats({name: 1.0}, self.weights)]

    def _could_stand_in(self, name: str, seconds: float) -> bool:
        """It is better to be late than to save a constant."""
        candidate = self.candidates[name]
        return candidate.prediction_seconds <= seconds and not candidate.settings.spec.is_instant

    def _choose(self, names: list[str]) -> Weights:
        """The baselines alone are kept, unless the other models clearly add to them."""
        everything = self.blender.blend(names)
        if min(names, key=self.blender.loss) not in self.baselines:
            return everything
        simple = self.blender.blend([name for name in names if name in self.baselines])
        return everything if self.blender.clearly_beats(everything, simple) else simple

    @cached_property
    def references(self) -> list[str]:
        """The baselines that use no graph model."""
        return [name for name in self.baselines if self.candidates[name].settings.is_reference]

    @cached_property
    def reference(self) -> Weights:
        """What the verdict compares with: the best that can be done with those baselines."""
        names = self.references
        if not names or len(self.problem.validation) == 0:
            return dict.fromkeys(names[:1], 1.0)
        if not self.problem.request.is_auto:
            return {min(names, key=self.blender.loss): 1.0}
        return self.weights if self.weights.keys() <= set(names) else self.blender.blend(names)

    @cached_property
    def lead(self) -> Candidate:
        """The network that gives embeddings, and predicts where stored labels are of no use."""
        networks = [each for each in self.candidates.values() if each.settings.spec.is_network]
        if not self.problem.request.is_auto or not networks:
            return self.candidates[next(iter(self.weights))]

        def rank(each: Candidate) -> tuple[bool, bool, float]:
            return each.is_baseline, each.settings.label_inputs, self.blender.loss(each.name)

        return min(networks, key=rank)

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
        uses_labels = any(member.estimator.uses_labels for member in members)
        return Ensemble(members, self.targets, self.lead_calibration() if uses_labels else None)

    def lead_calibration(self) -> Targets:
        """If the lead itself has lost its labels, no coverage can be promised."""
        return self.calibration({self.lead.name: 1.0}, not self.lead.estimator.uses_labels)

    def calibration(self, weights: Weights, with_ranges: bool = True) -> Targets:
        key = *weights.items(), with_ranges
        if key not in self._calibrations:
            request = self.problem.request
            truth = self.problem.validation.truth
            mean, spread, novelty = self.outputs(weights, "validation")
            targets = tempered(self.problem.targets, mean, truth)
            coverage = request.settings.coverage if with_ranges else 0
            self._calibrations[key] = calibrated(
                targets,
                targets.estimates(mean),
                spread.numpy(),
                truth,
                coverage,
                request.decisions,
                novelty,
            )
        return self._calibrations[key]

    def outputs(self, weights: Weights, part: Part) -> Outputs:
        members = [self.candidates[name] for name in weights]
        outputs = [
            each.test_outputs if part == "test" else each.validation_outputs for each in members
        ]
        factors = [self._factors(name, weights) for name in weights]
        problem = self.problem
        data = problem.scoring_data if part == "test" else problem.data
        novelty = problem.task.novelty(data, getattr(problem, part))
        return blended(outputs, factors, problem.targets)._replace(novelty=novelty)

    def predicted(self, weights: Weights, part: Part) -> list[Predicted]:
        """The chosen blend's test rows are asked for again and again, so they are kept."""
        if part == "test" and weights == self.weights:
            return self._tested
        return self.calibration(weights).predicted(self.outputs(weights, part))

    @torch.no_grad()
    def ranked(self, weights: Weights, part: Part) -> Ranked | None:
        """Rank the part's links among all their sources' targets, if the task has such lists."""
        problem = self.problem
        lists = problem.task.lists(problem, part)
        if not lists:
            return None
        if part == "validation" and len(weights) == 1:
            return Ranked(lists, self.candidates[next(iter(weights))].validation_ranking.ranks)
        key = *weights.items(), part
        if key not in self._ranked:
            members = [
                (self.candidates[name].estimator, float(self._factors(name, weights)[1]))
                for name in weights
            ]
            data = problem.scoring_data if part == "test" else problem.data
            ranker = Ranker.of(members, data, self.lead.run)
            self._ranked[key] = Ranked(lists, ranker.rank(lists).ranks)
        return self._ranked[key]

    @torch.no_grad()
    def with_edges_shuffled(self) -> list[Predicted] | None:
        """Predict the test rows from a graph that can say nothing, if the task has one."""
        problem = self.problem
        data = problem.task.with_edges_shuffled(problem)
        if data is None:
            return None
        quiet = replace(self.lead.run, notes=Notes(quiet=True))
        return self.targets.predicted(self.ensemble.predict(data, problem.test, quiet))

    @cached_property
    def _tested(self) -> list[Predicted]:
        return self.targets.predicted(self.outputs(self.weights, "test"))

    def whole_temperatures(self, name: str) -> Tensor:
        """For each target, return the member's own temperature times the blend's."""
        of_blend = torch.tensor([target.temperature for target in self.targets.each])
        return of_blend * self._temperatures[name] if len(self.weights) > 1 else of_blend

    def _factors(self, name: str, weights: Weights) -> Tensor:
        """A model that stands alone is left as it is, since its calibration follows."""
        factors = 1 / self.problem.targets.for_each_output(self._temperatures[name])
        return weights.get(name, 0.0) * (factors if len(weights) > 1 else torch.ones_like(factors))

    def leaderboard(self) -> list[dict[str, Any]]:
        """Rank by validation loss. There are no test scores, so that nobody chooses by them."""
        if len(self.problem.validation) == 0:
            return []
        rows: list[dict[str, Any]] = [
            {
                "name": name,
                "validation_loss": self.blender.loss(name),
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
            plan.append(
                {
                    "name": name,
                    "weight": self.weights.get(name, 0.0),
                    "is_baseline": candidate.is_baseline,
                    "settings": candidate.recipe(),
                }
            )
        return plan
