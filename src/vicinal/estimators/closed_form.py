"""EASE, item neighbours and a low-pass filter. Each scores a source by its given links."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from vicinal import scratch
from vicinal.arrays import Array
from vicinal.data.examples import Examples
from vicinal.errors import InputError
from vicinal.estimators.heuristics import Heuristic
from vicinal.estimators.link_validation import LinkValidation
from vicinal.features.encoded import EncodedTables
from vicinal.features.learnt_links import (
    EASE,
    ITEM_NEIGHBOURS,
    LOW_PASS,
    Asked,
    ClosedForm,
    LearntLinks,
    seen_links,
    source_rows,
)
from vicinal.features.screens import Screen
from vicinal.features.target_weights import TargetWeights
from vicinal.store.checking import DamagedError, checked
from vicinal.store.records import ClosedFormRecord, State
from vicinal.training import History, Run, agreed, clock

_TYPICAL_LINKS = 64
_SECONDS_PER_LINK = 2e-6


def tuned_setting(
    form: ClosedForm, data: EncodedTables, train: Examples, validation: LinkValidation
) -> float:
    """Start from the usual setting, and go up or down for as long as validation gains."""
    links = LearntLinks.of_training(data, train)
    settings = form.settings
    place = int(np.abs(np.log1p(settings) - np.log1p(form.usual(links.x))).argmin())

    def tried(place: int) -> tuple[float, TargetWeights]:
        solved = form.solve(links, settings[place])
        weights = solved.renumbered(links.placing(data))
        scores = pair_scores(weights, data, validation.pairs)
        return agreed(validation.error_by_screen(scores, partial(screen, weights, data))), solved

    def climb() -> float:
        best = place
        least_error, weights = tried(best)
        for step in 1, -1:
            while (best - place) * step >= 0 and 0 <= best + step < len(settings):
                error, others = tried(best + step)
                if error >= least_error:
                    break
                best += step
                least_error = error
                weights = others
        links.derive((form, settings[best]), lambda: weights)
        return settings[best]

    return data.derive((form, "setting"), climb) if len(validation.pairs) else settings[place]


def screen(weights: TargetWeights, data: EncodedTables, queries: Examples) -> Array:
    x = source_rows(data, queries, seen_links(data, queries))
    scores = np.zeros(x.shape, np.float32)
    weights.add_to(scores, x)
    return scores


def pair_scores(weights: TargetWeights, data: EncodedTables, pairs: Examples) -> Array:
    """A pair that has no direction gets the sum of both."""

    def one_way(pairs: Examples) -> Array:
        asked = Asked.of(pairs)
        x = source_rows(data, asked.queries, seen_links(data, asked.queries))
        return asked.in_given_order(weights.at(x, asked.rows, asked.targets))

    def part(rows: slice) -> Array:
        own = pairs.take(rows)
        if data.subject.pair_space(data.dataset).is_ordered:
            return one_way(own)
        return one_way(own) + one_way(replace(own, seeds=own.seeds[::-1]))

    return scratch.by_parts(part, len(pairs), _TYPICAL_LINKS if data.clock else 1)


class _ClosedFormModel(Heuristic):
    form: ClassVar[ClosedForm]
    _setting: float | None = None

    @property
    @abstractmethod
    def _choice(self) -> str:
        """Word the setting that validation chose."""

    @property
    def _given(self) -> float | None:
        """The setting, if the user gave it."""
        return None

    def take_choices(self, earlier: Self) -> None:
        super().take_choices(earlier)
        self._setting = earlier._setting

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        self._setting = self._setting if self._given is None else self._given
        if self._setting is None:
            run.require(_SECONDS_PER_LINK * len(train))
            held_out = LinkValidation.of(data, validation, self.targets.metric)
            self._setting = tuned_setting(self.form, data, train, held_out)
        started = clock.working_time()
        self._links = LearntLinks.of_training(data, train)
        self.fit_line(data, validation)
        self.refit_seconds = clock.working_time() - started + _SECONDS_PER_LINK * len(train)
        return History(is_finished=True)

    def score(self, data: EncodedTables, examples: Examples) -> Array:
        return pair_scores(self._weights(data), data, examples)

    def screens(self, data: EncodedTables, run: Run) -> list[Screen]:
        return [partial(screen, self._weights(data), data)]

    def ranks_by_first_screen(self, data: EncodedTables) -> bool:
        return data.subject.pair_space(data.dataset).is_ordered

    def remarks(self) -> list[str]:
        return [f"The model has {self._choice}."]

    def state(self) -> ClosedFormRecord:
        assert self._line is not None
        assert self._setting is not None
        links = self._links.state(with_frequencies=self.form is LOW_PASS)
        return {"line": self._line, "setting": self._setting, "links": links}

    def load(self, state: State) -> None:
        record = checked(ClosedFormRecord, state)
        if record["setting"] < 0:
            raise DamagedError("A setting is out of range.")
        self._line = record["line"]
        self._setting = record["setting"]
        self._links = LearntLinks.load(record["links"])

    def _weights(self, data: EncodedTables) -> TargetWeights:
        assert self._setting is not None
        return self._links.suited_to(data).weights(self.form, self._setting, data)


class Ease(_ClosedFormModel):
    form = EASE

    @property
    def _given(self) -> float | None:
        if self.settings.penalty == 0:
            raise InputError("EASE needs a --penalty above 0.")
        return self.settings.penalty

    @property
    def _choice(self) -> str:
        return f"a penalty of {self._setting:g}"


class ItemNeighbours(_ClosedFormModel):
    form = ITEM_NEIGHBOURS

    @property
    def _choice(self) -> str:
        return f"a discount on popularity of {self._setting:g}"


class LowPass(_ClosedFormModel):
    form = LOW_PASS

    @property
    def _choice(self) -> str:
        return f"the lowest {self._setting:g} frequencies"
