"""Decides which models are fitted again on every row, and for how long, to suit the time left."""

from collections import Counter
from typing import Any, NamedTuple

from vicinal.options import Recipe
from vicinal.selection.candidates import Candidate
from vicinal.selection.choice import Choice

_MOST_MEMBERS = 6
_LEAST_WEIGHT = 0.05
_MORE_EPOCHS = 1.2  # More rows support a little more training.
_IF_CUT_SHORT = 1.5
_FOR_NETWORKS = 0.6  # Continued networks are sure of this much of their weight's share of the time.
_FOR_UNWEIGHTED_LEAD = 0.3  # A lead that only gives embeddings is sure of this share of its time.
_CONTINUED_EPOCHS = 0.6
_CONTINUED_RATE = 0.5
_HIGHEST_RATE = 0.3
_FOR_BAGS = 0.8
_FEWEST_BAGS = 3  # Fewer do not make up for the rows that each leaves out.
_MOST_BAGS = 5


class Step(NamedTuple):
    name: str
    fold: int  # The model of this fold is the one that is fitted again.
    weight: float
    settings: Recipe | None  # Without these, the model stays as it is.
    seconds: float = 0.0


class RefitPlan(NamedTuple):
    """If there is no time to start afresh, the encoders stay, and networks go on training."""

    is_continued: bool
    steps: list[Step]
    is_cut_short: bool = False  # With more time, it would have done more.

    def record(self) -> dict[str, Any]:
        keys = "name", "fold", "weight", "settings"
        members = [{key: getattr(step, key) for key in keys} for step in self.steps]
        return {"is_continued": self.is_continued, "members": members}


class _Wish(NamedTuple):
    """A member, with the time that fitting it from the start would take."""

    candidate: Candidate
    fold: int
    weight: float
    seconds: float

    def step(self, settings: Recipe | None, seconds: float = 0.0) -> Step:
        own = None if settings is None else {**self.candidate.recipe(), "patience": 0, **settings}
        return Step(self.candidate.name, self.fold, self.weight, own, seconds)


def plan_refit(choices: list[Choice], seconds: float) -> RefitPlan | None:
    """`seconds` must do for the predictions as well. Return None if they leave no time."""
    problem = choices[0].problem
    growth = len(problem.split.all_for_training().train) / len(problem.split.train)
    wishes = _wishes(choices, growth)
    wanted = len(wishes)

    def time_to_train() -> float:
        weighted = [each.candidate for each in wishes if each.weight]
        shared = growth * max(each.shared_seconds for each in weighted)
        # A network is also asked twice, to see how much surer it has become.
        asked = [*weighted, *(each for each in weighted if each.settings.spec.is_network)]
        return seconds - shared - sum(each.prediction_seconds for each in asked)

    def has_time() -> bool:
        return sum(each.seconds for each in wishes) <= time_to_train()

    if len(choices) == 1 and not has_time():
        return _continued(wishes, time_to_train(), growth) if time_to_train() > 0 else None
    # Each fold has encoders of its own, so none of their models can be continued.
    while not has_time() and sum(each.weight > 0 for each in wishes) > 1:
        weighted = [each for each in wishes if each.weight]
        worst = max(weighted, key=lambda each: each.seconds / each.weight**2)
        wishes.remove(worst)
        if worst.candidate.name == choices[0].lead.name:
            wishes.append(worst._replace(weight=0.0, seconds=_FOR_UNWEIGHTED_LEAD * worst.seconds))
    total = sum(each.weight for each in wishes)
    steps = [
        each._replace(weight=each.weight / total).step(_epochs(each.candidate), each.seconds)
        for each in wishes
    ]
    spare = time_to_train() - sum(each.seconds for each in wishes)
    if "bags" not in problem.request.given:
        steps = _with_bags(steps, wishes, spare)
    is_cut_short = len(wishes) < wanted or spare < _MOST_BAGS * sum(each.seconds for each in wishes)
    return RefitPlan(False, _networks_last(steps, wishes), is_cut_short)


def _wishes(choices: list[Choice], growth: float) -> list[_Wish]:
    """Average the folds' weights. Of a model's folds, the one with the middle epochs is taken."""
    totals: Counter[str] = Counter()
    for choice in choices:
        totals.update(choice.weights)
    weights = {name: total / len(choices) for name, total in totals.most_common(_MOST_MEMBERS)}
    weights = {name: weight for name, weight in weights.items() if weight >= _LEAST_WEIGHT}
    total = sum(weights.values())
    wishes = []
    for name in dict.fromkeys([*weights, choices[0].lead.name]):
        folds = [fold for fold, each in enumerate(choices) if name in each.weights] or [0]
        folds.sort(key=lambda fold: choices[fold].candidates[name].history.best_epoch)
        fold = folds[len(folds) // 2]
        candidate = choices[fold].candidates[name]
        history = candidate.history
        useful = (
            _MORE_EPOCHS * history.best_epoch / len(history.training) if history.training else 1
        )
        seconds = candidate.refit_seconds * useful * _epoch_growth(candidate, growth)
        if name not in weights:
            seconds *= _FOR_UNWEIGHTED_LEAD
        wishes.append(_Wish(candidate, fold, weights.get(name, 0.0) / total, seconds))
    return wishes


def _epoch_growth(candidate: Candidate, growth: float) -> float:
    """A full-batch epoch takes no longer with more labels, and now has no validation pass."""
    settings = candidate.settings
    is_full_batch = settings.spec.is_network and "batch_size" not in settings.effective_options
    return 0.85 if is_full_batch else growth


def _was_still_improving(candidate: Candidate) -> bool:
    history = candidate.history
    return not history.is_finished and history.best_epoch >= 0.95 * len(history.training)


def _epochs(candidate: Candidate, if_cut_short: float = _IF_CUT_SHORT) -> Recipe:
    """Only a model with a learning rate has epochs that measure how long it has learnt."""
    if "lr" not in candidate.settings.effective_options:
        return {}
    factor = if_cut_short if _was_still_improving(candidate) else _MORE_EPOCHS
    epochs = round(factor * max(candidate.history.best_epoch, 1))
    return {"epochs": min(epochs, candidate.settings.epochs)}


def _continued(wishes: list[_Wish], seconds: float, growth: float) -> RefitPlan:
    weighted = [each for each in wishes if each.weight]
    networks = [each for each in weighted if each.candidate.settings.spec.is_network]
    quick = [each for each in weighted if each not in networks]
    steps = [each.step(None) for each in wishes if not each.weight]
    for_quick = seconds * (1 - _FOR_NETWORKS * sum(each.weight for each in networks))
    for wish in sorted(quick, key=lambda each: -each.weight):
        step = _within(wish, for_quick)
        for_quick -= step.seconds
        seconds -= step.seconds
        steps.append(step)
    for wish in networks:
        candidate = wish.candidate
        settings = candidate.settings
        own = seconds * wish.weight / sum(each.weight for each in networks)
        affordable = own / (candidate.epoch_seconds * _epoch_growth(candidate, growth))
        wanted = max(round(_CONTINUED_EPOCHS * candidate.history.best_epoch), 1)
        if _was_still_improving(candidate):
            wanted = max(wanted, round(2 * affordable))
        changes = {"epochs": min(wanted, settings.epochs), "lr": _CONTINUED_RATE * settings.lr}
        # The first steps of a new optimiser do harm, which a few more must have time to undo.
        is_worthwhile = affordable >= max(settings.patience / 5, 1)
        steps.append(wish.step(changes, own) if is_worthwhile else wish.step(None))
    return RefitPlan(True, steps, is_cut_short=True)


def _within(wish: _Wish, seconds: float) -> Step:
    """Where it must, boosting goes as far as it did before in fewer and larger steps."""
    candidate = wish.candidate
    # A model that holds links is solved again at any rate, or it would not know the latest ones.
    if wish.seconds <= seconds or candidate.estimator.refit_seconds is not None:
        return wish.step(_epochs(candidate, if_cut_short=_MORE_EPOCHS), wish.seconds)
    wanted = _MORE_EPOCHS * candidate.history.best_epoch
    rounds = int(wanted * seconds / wish.seconds)
    rate = round(candidate.settings.lr * wanted / max(rounds, 1), 3)
    if "lr" in candidate.settings.effective_options and rounds and rate <= _HIGHEST_RATE:
        return wish.step({"epochs": rounds, "lr": rate}, seconds)
    return wish.step(None)


def _with_bags(steps: list[Step], wishes: list[_Wish], spare: float) -> list[Step]:
    """Spend spare time on bagging, which steadies boosted trees. The heaviest model goes first."""
    steps = list(steps)
    for place in sorted(range(len(steps)), key=lambda place: -steps[place].weight):
        step = steps[place]
        settings = wishes[place].candidate.settings
        if step.settings and step.weight and "bags" in settings.effective_options:
            bags = int(min(1 + _FOR_BAGS * spare / max(step.seconds, 1e-9), _MOST_BAGS))
            if bags >= _FEWEST_BAGS:
                spare -= (bags - 1) * step.seconds
                changed = {**step.settings, "bags": bags}
                steps[place] = step._replace(settings=changed, seconds=bags * step.seconds)
    return steps


def _networks_last(steps: list[Step], wishes: list[_Wish]) -> list[Step]:
    """Networks can use whatever time the others leave."""
    is_network = {each.candidate.name: each.candidate.settings.spec.is_network for each in wishes}
    return sorted(steps, key=lambda step: (is_network[step.name], not step.weight))
