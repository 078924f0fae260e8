"""Trains the contenders in the time there is. Only a lack of time makes the order depend on it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vicinal.defaults import FOR_MODEL, Settings
from vicinal.errors import InputError
from vicinal.notes import log
from vicinal.selection.portfolio import Recipes, for_sampling, portfolio, without_graph
from vicinal.tasks.ceiling import cycles_would_help
from vicinal.tasks.job import Job
from vicinal.tasks.problem import Fitted, Problem
from vicinal.training import clock

_HEAT_EPOCHS = {"node": 80, "edge": 40, "link": 40, "graph": 12}
_FOR_HEATS, _FOR_BASELINES = 0.25, 0.2  # of the time that is left
_FINALISTS, _MORE_SEEDS = 3, 3
_CEILING_ROUNDS = 4
_CLOSE = 1.15  # to the best validation loss
_NO_GRAPH = {"structure": "none", "cycles": False, "label_inputs": False, "diffusion": 0}


@dataclass
class Contender:
    name: str
    job: Job
    fitted: Fitted
    seconds: float
    is_baseline: bool = False
    is_dropped: bool = False

    def loss(self, epochs: int | None = None) -> float:
        return min(self.fitted.history.validation[:epochs], default=math.inf)


class Race:
    def __init__(self, job: Job, problem: Problem, deadline: float, fold: int) -> None:
        self.contenders: list[Contender] = []
        self._job, self._problem, self._deadline = job, problem, deadline
        self._suffix = f" (fold {fold + 1})" * (fold > 0)

    def named(self) -> None:
        """The model that the user asked for, then the baselines."""
        job, has_features = self._job, self._problem.traits.has_features
        recipes = {job.asked: {"model": job.asked}}
        is_network = job.asked not in ("trees", "label-propagation")
        if job.task == "node" and is_network and not (has_features or job.architecture.structure):
            job.notes.say("Where nodes have no features, structural ones are used.")
            kinds = ["degrees"] + ["positions"] * (not self._problem.traits.is_huge)
            recipes = {f"{job.asked} on {k}": {"model": job.asked, "structure": k} for k in kinds}
        variants = [self._variant(*each) for each in recipes.items()]
        self._run_all(variants, self._at(0.8 if job.training.baselines else 1))
        for each in sorted(self.contenders, key=Contender.loss)[1:]:
            each.is_dropped = True
        self._baselines(self._deadline)

    def repeat(self, chosen: list[dict[str, Any]]) -> None:
        variants = [
            self._variant(each["name"], each["settings"], **each["settings"]) for each in chosen
        ]
        self._run_all(variants, self._deadline)
        for contender, each in zip(self.contenders, chosen, strict=False):
            contender.is_baseline = each["is_baseline"]
        self._baselines(self._deadline)

    def auto(self, budget: float) -> None:
        job, problem = self._job, self._problem
        recipes, epochs = (
            self._with_cycles(portfolio(job.task, problem, budget)),
            _HEAT_EPOCHS[job.task],
        )
        if problem.traits.is_sampled:
            recipes, epochs = for_sampling(recipes, problem.traits), job.training.patience // 2 + 1
        shared = {"tempered": True}
        variants = [self._variant(name, shared | recipe) for name, recipe in recipes.items()]
        if len(problem.supervision.split.validation) == 0:
            job.notes.warn(f"With no validation rows to choose by, auto trains {variants[0].name}.")
            self._run_all(variants[:1], self._at(0.8))
            self._baselines(self._deadline)
            return

        log.info(f"Trying {', '.join(recipes)}.")
        self._run_all(variants, self._at(_FOR_HEATS), pause=epochs, may_skip=True, may_fail=True)
        trained = [each for each in self.contenders if each.fitted.history.validation]
        self._baselines(self._at(_FOR_BASELINES))
        trained.sort(key=lambda each: each.loss(epochs))
        finalists = trained[:_FINALISTS]
        for each in trained[_FINALISTS:]:
            history = each.fitted.history
            each.is_dropped = not (history.is_finished and len(history.training) <= epochs)
        for place, each in enumerate(finalists):  # the best gets the largest share
            self._go_on(each, self._share(self._deadline, min(2, len(finalists) - place)))
        finalists.sort(key=Contender.loss)
        for each in finalists:
            self._go_on(each, self._deadline)

        close = [each for each in finalists if each.loss() <= _CLOSE * finalists[0].loss()]
        for number, each in enumerate((close * _MORE_SEEDS)[:_MORE_SEEDS], 1):
            if clock.now() + 0.7 * each.seconds < self._deadline:
                settings = each.job.settings | {"seed": (job.training.seed + number) % 2**32}
                again = self._variant(f"{each.name}, seed {settings['seed']}", settings, **settings)
                self._run_all([again], self._deadline, may_fail=True)

    def _with_cycles(self, recipes: Recipes) -> Recipes:
        """Cycle features go first if they raise the WL ceiling, judged without the test rows."""
        supervision = self._problem.supervision
        label = supervision.first_label()
        label.values[supervision.split.test] = np.nan
        if not cycles_would_help(self._problem.wl_classes, _CEILING_ROUNDS, label):
            return recipes
        self._job.notes.say("The WL ceiling binds, so features such as cycle counts are tried.")
        names = [n for n in recipes if n.startswith("residual")] or list(recipes)
        plain = {"label_inputs": False} if self._job.task == "node" else {}
        richer = {
            f"{name} with cycles": recipes[name] | plain | {"cycles": True} for name in names[:2]
        }
        return richer | recipes

    def _baselines(self, deadline: float) -> None:
        job, problem = self._job, self._problem
        if not job.training.baselines:
            return
        recipes = {
            n: {"model": m}
            for n, m in problem.baselines.items()
            if m not in ("constant", job.asked)
        }
        if job.asked == "auto":
            own = without_graph(job.task, problem)
            recipes |= for_sampling(own, problem.traits) if problem.traits.is_sampled else own
        elif "no_graph" in recipes:  # otherwise the network that was asked for
            recipes["no_graph"] = self.contenders[0].job.settings | recipes["no_graph"]
        variants = [
            self._variant(name, recipe, **_NO_GRAPH | FOR_MODEL.get(recipe["model"], {}))
            for name, recipe in recipes.items()
            if all(name != each.name for each in self.contenders)
        ]
        for variant in variants:
            variant.is_only_scored = job.asked != "auto"
        before = len(self.contenders)
        self._run_all(variants, deadline, may_fail=True)
        for each in self.contenders[before:]:
            each.is_baseline = True

    def _variant(self, name: str, recipe: Settings, **forced: Any) -> Job:
        return self._job.variant(name + self._suffix, recipe, **forced)

    def _run_all(
        self,
        variants: list[Job],
        deadline: float,
        pause: float = math.inf,
        *,
        may_skip: bool = False,
        may_fail: bool = False,
    ) -> None:
        """Each gets an equal share of the time that is left."""
        errors, at_first = [], clock.paused_seconds()
        for place, job in enumerate(variants):
            end = min(deadline + clock.paused_seconds() - at_first, self._deadline)
            is_late = may_skip and clock.now() > end
            if self.contenders and (is_late or self._job.checkpoint.should_stop()):
                break
            job.deadline, job.pause = self._share(end, len(variants) - place), pause
            started, name = clock.working_time(), job.name.removesuffix(self._suffix)
            try:
                fitted = self._problem.fit(job)
            except InputError as error:
                if not may_fail:
                    raise
                errors.append((name, error))
            else:
                self.contenders.append(Contender(name, job, fitted, clock.working_time() - started))
        for name, reason in errors:
            if not self.contenders:
                raise reason
            self._job.notes.warn(f"Left out {name}: {reason}")

    def _go_on(self, contender: Contender, deadline: float) -> None:
        job, history, started = contender.job, contender.fitted.history, clock.now()
        epoch = contender.seconds / (len(history.training) + 1)
        if history.is_finished or started + 3 * epoch > deadline or job.checkpoint.should_stop():
            return
        job.deadline, job.pause = deadline - 2 * epoch, math.inf  # it still has to predict
        try:
            contender.fitted = self._problem.fit(job)
        except InputError as error:  # it diverged
            contender.fitted = replace(contender.fitted, history=replace(history, is_finished=True))
            job.notes.warn(f"Stopped {contender.name}: {error}")
        contender.seconds += clock.now() - started

    def _at(self, share: float) -> float:
        return self._share(self._deadline, 1 / share)

    def _share(self, deadline: float, parts: float) -> float:
        now = clock.now()
        return now + (deadline - now) / parts
