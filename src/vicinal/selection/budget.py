"""Divides a job's time among its seeds, its folds, its refit and its outputs."""

import math

import numpy as np

from vicinal.notes import Notes
from vicinal.selection.candidates import share_of_time
from vicinal.tasks import Problem, Traits
from vicinal.training import clock

_USABLE = 0.94  # The rest is for starting up, and for the report.
_FOR_SEARCH = 0.7  # If there is a refit, it gets the rest.
_SECONDS_PER_OUTPUT = 2e-7  # This is for scoring a cell of the predictions, and writing it.
_OTHER_COLUMNS = 6
_SMALL_WORK = 50_000
# A search is worth making if it has this long, and a second more for this much work.
_LEAST_SECONDS = 0.8
_WORK_PER_SECOND = 25_000
_ENOUGH_TEST_ROWS = 1500
_FEWEST_EPOCHS = 20
_NEGLIGIBLE_SECONDS = 0.5


def default_budget(traits: Traits) -> float:
    return float(np.clip(round(60 * (traits.work / _SMALL_WORK) ** 0.8, -1), 60, 480))


class Budget:
    """It is made once the tables have been read, since they decide the default."""

    def __init__(self, problem: Problem, started: float, is_repeat: bool, notes: Notes) -> None:
        request = problem.request
        seconds = request.settings.time_budget
        if seconds is None and request.is_auto and not is_repeat:
            seconds = request.settings.seeds * default_budget(problem.traits)
            notes.say(f"auto has up to {seconds:.0f} seconds (--time-budget).")
        seconds = math.inf if seconds is None else seconds
        reading = clock.now() - started
        if reading > max(seconds, 1):
            notes.warn(
                f"Reading the tables alone took {reading:.0f} seconds, which is more than the "
                f"--time-budget of {seconds:g}. Each model gets the least training that it can."
            )
        outputs = len(problem.rows) * (problem.targets.width + _OTHER_COLUMNS)
        self._end = started + _USABLE * seconds - outputs * _SECONDS_PER_OUTPUT
        self._seeds = request.settings.seeds
        # Plans go by this and not by the clock, so that they are the same in every run.
        self.search_seconds = seconds * (_FOR_SEARCH if request.refits else 1) / self._seeds

    def deadlines(self, seed_number: int, has_refit: bool) -> tuple[float, float]:
        """Return when one seed's search must end, and when all of its work must."""
        own = 1 / _FOR_SEARCH if has_refit else 1
        total = own + self._seeds - seed_number - 1
        return share_of_time(self._end, 1 / total), share_of_time(self._end, own / total)


def can_train_networks(problem: Problem, seconds: float, deadline: float = math.inf) -> bool:
    """Say whether a search of this length, with what is left of it, has time for a network."""
    epoch = problem.task.epoch_seconds(problem)
    if epoch < _NEGLIGIBLE_SECONDS:
        return True
    return _FEWEST_EPOCHS * epoch < seconds and clock.now() + epoch < deadline


def folds_to_test(problem: Problem, folds: int, seconds: float) -> int:
    """Of the folds that auto made, test as many as give enough rows, and as time allows."""
    if problem.request.split.folds or folds == 1:
        return folds
    needed = math.ceil(_ENOUGH_TEST_ROWS / len(problem.split.test))
    affordable = seconds / (_LEAST_SECONDS + problem.traits.work / _WORK_PER_SECOND)
    return max(int(min(folds, needed, affordable)), 1)
