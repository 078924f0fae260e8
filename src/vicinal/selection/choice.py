"""What one split's race ends in: an ensemble, its baseline, and the file that holds it."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from vicinal.data.metrics import Scores
from vicinal.data.targets import Targets
from vicinal.io import ranks
from vicinal.modelfile import SavedModel
from vicinal.options import BASELINES
from vicinal.selection.blending import (
    Weights,
    blend,
    calibrated,
    clearly_beats,
    cooling,
    mixed,
    row_losses,
)
from vicinal.selection.race import Contender
from vicinal.tasks.blend import weighted_sum
from vicinal.tasks.job import Job
from vicinal.tasks.problem import Problem

CONSTANT = "constant"
_USES_THE_GRAPH = "label_propagation"


class Choice:
    def __init__(
        self, job: Job, problem: Problem, contenders: list[Contender], given: Weights | None = None
    ) -> None:
        self.problem, self._job, self._supervision = problem, job, problem.supervision
        self.contenders = {each.name: each for each in contenders}
        self._raw = {each.name: each.fitted.outputs for each in contenders}
        if CONSTANT in problem.baselines:
            self._raw[CONSTANT] = problem.supervision.constant().expand(
                len(problem.supervision.truth), -1
            )
        self._cooling = {name: cooling(self._supervision, each) for name, each in self._raw.items()}
        rows = self._supervision.split.validation
        self._held = {name: each[rows] * self._cooling[name] for name, each in self._raw.items()}
        self.baselines = [n for n in self._raw if n == CONSTANT or self.contenders[n].is_baseline]
        self.weights = given or ranks.agreed(self._choose())
        self.outputs = self.combined(self.weights)
        self.targets = self.calibrated(self.outputs)

    def _choose(self) -> Weights:
        """The baselines stay unless the networks clearly add to them."""
        running = [name for name, each in self.contenders.items() if not each.is_dropped]
        if self._job.asked != "auto" or not len(self._supervision.split.validation):
            return {running[0]: 1.0}
        if not self._job.training.baselines:
            return self._blend(running)
        everything = self._blend([*running, *self.baselines])
        if not self.baselines:
            return everything
        simple = self._blend(self.baselines)
        ours, theirs = mixed(everything, self._held), mixed(simple, self._held)
        leader = min(self._held, key=lambda name: float(self.loss(name)))
        is_won = leader in self.baselines and not clearly_beats(self._supervision, ours, theirs)
        return simple if is_won else everything

    def _blend(self, names: list[str]) -> Weights:
        return blend(self._supervision, {name: self._held[name] for name in names})

    def loss(self, name: str) -> float:
        held = self._held[name]
        return float(row_losses(self._supervision, held).mean()) if len(held) else 0.0

    @cached_property
    def reference(self) -> Weights:
        """What the verdict compares with: the best that can be done with no graph network."""
        names = [name for name in self.baselines if name != _USES_THE_GRAPH]
        if not names or not len(self._supervision.split.validation):
            return dict.fromkeys(names[:1], 1.0)
        if self._job.asked != "auto":
            return {min(names, key=self.loss): 1.0}
        return self.weights if self.weights.keys() <= set(names) else self._blend(names)

    def combined(self, weights: Weights) -> Tensor:
        """In the same arithmetic as the saved `Blend`."""
        parts = [
            (self._raw[n], self._factors(n, weights))
            for n in self._members(weights)
            if n in weights
        ]
        offset = self._offset(weights)
        return weighted_sum(offset, parts) if parts else offset.expand_as(self._raw[CONSTANT])

    def _factors(self, name: str, weights: Weights) -> Tensor:
        cooled = self._cooling[name] if len(weights) > 1 else torch.ones_like(self._cooling[name])
        return weights.get(name, 0.0) * cooled

    def _offset(self, weights: Weights) -> Tensor:
        if CONSTANT not in weights:
            return torch.zeros(self._supervision.targets.width)
        return self._factors(CONSTANT, weights) * self._raw[CONSTANT][0]

    def _members(self, weights: Weights) -> list[str]:
        return list(
            dict.fromkeys([self.lead.name, *(name for name in weights if name != CONSTANT)])
        )

    @cached_property
    def lead(self) -> Contender:
        """The network that embeds, and that stands in where remembered labels are of no use."""

        def rank(each: Contender) -> tuple[Any, ...]:
            options = each.job.architecture
            is_plain = options.model in (*BASELINES, "wl")
            return each.is_baseline, is_plain or options.label_inputs, self.loss(each.name)

        if self._job.asked != "auto":
            return self.contenders[next(iter(self.weights))]
        return min(self.contenders.values(), key=rank)

    def calibrated(self, outputs: Tensor) -> Targets:
        coverage = 0 if self._job.task == "link" else self._job.training.coverage
        return calibrated(self._supervision, outputs, coverage)

    def scores(self) -> Scores:
        others = {name: self._scores_of(name) for name in self.baselines}
        own = self._supervision.scores(self.targets, self.outputs)
        return own | {"baselines": others, "rows": self._supervision.sizes}

    def _scores_of(self, name: str) -> Scores:
        return self._supervision.scores(self.calibrated(self._raw[name]), self._raw[name])

    def leaderboard(self) -> list[dict[str, Any]]:
        """By validation loss. It has no test scores, so that nobody chooses by them."""
        if not len(self._supervision.split.validation):
            return []
        rows = [
            {
                "name": name,
                "validation_loss": self.loss(name),
                "weight": self.weights.get(name, 0.0),
                "epochs": len(each.fitted.history.training),
                "is_baseline": each.is_baseline,
                "is_dropped": each.is_dropped,
            }
            for name, each in self.contenders.items()
        ]
        return sorted(rows, key=lambda row: row["validation_loss"])

    def plan(self) -> list[dict[str, Any]]:
        """All that `--repeat` needs to arrive at the same predictions."""
        plan = []
        for name in dict.fromkeys([*self.weights, self.lead.name]):
            entry = {
                "name": name,
                "weight": self.weights.get(name, 0.0),
                "is_baseline": name in self.baselines,
            }
            if each := self.contenders.get(name):
                history, settings = each.fitted.history, each.job.settings
                settings |= {
                    "time_budget": None,
                    "epochs": history.best_epoch or settings["epochs"],
                }
                entry["settings"] = settings
            plan.append(entry)
        return plan

    def saved(self) -> SavedModel:
        tensors, members = self.problem.tensors | {"offset": self._offset(self.weights)}, []
        for number, name in enumerate(self._members(self.weights)):
            job, fitted = self.contenders[name].job, self.contenders[name].fitted
            own = fitted.tensors | {"factors": self._factors(name, self.weights)}
            tensors |= {f"{number}/{key}": tensor for key, tensor in own.items()}
            facts = {"name": name, "weight": self.weights.get(name, 0.0)}
            members.append(facts | {"architecture": asdict(job.architecture)} | fitted.manifest)
        manifest: dict[str, Any] = {
            "task": self._job.task,
            "model": self._job.asked,
            "settings": self._job.settings,
        }
        manifest |= {"targets": self.targets.to_data(), "members": members}
        if any("known" in each for each in members):
            coverage = 0 if "known" in members[0] else self._job.training.coverage
            alone = calibrated(self._supervision, self.lead.fitted.outputs, coverage)
            manifest["lead_targets"] = alone.to_data()
        return SavedModel(manifest | self.problem.manifest, tensors)
