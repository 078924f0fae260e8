"""EASE, item neighbours and a low-pass filter. Each scores a source by its given links."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from vicinal import scratch
from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.data.rankings import Asked
from vicinal.errors import InputError
from vicinal.estimators.heuristics import Heuristic
from vicinal.estimators.link_validation import LinkValidation
from vicinal.features.encoded import EncodedTables
from vicinal.features.learnt_links import (
    EASE,
    ITEM_NEIGHBOURS,
    LOW_PASS,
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
_FOR_POPULARITY = 0.01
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
        scorer = _Scorer.of(solved.renumbered(links.placing(data)), links, data)
        error = validation.error_by_screen(scorer.of_pairs(validation.pairs), scorer.screen)
        return agreed(error), solved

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


class _Scorer(NamedTuple):
    """A source with no link that the weights know of gets the targets' popularity."""

    weights: TargetWeights
    data: EncodedTables
    popularity: Array

    @classmethod
    def of(cls, weights: TargetWeights, links: LearntLinks, data: EncodedTables) -> "_Scorer":
        return cls(weights, data, _FOR_POPULARITY * links.degrees(data) / links.x.shape[0])

    def screen(self, queries: Examples) -> Array:
        x, is_unknown = self._rows(queries)
        scores = np.zeros(x.shape, np.float32)
        self.weights.add_to(scores, x)
        scores[is_unknown] = self.popularity
        return scores

    def of_pairs(self, pairs: Examples) -> Array:
        """A pair that has no direction gets the sum of both."""
        data = self.data

        def part(rows: slice) -> Array:
            own = pairs.take(rows)
            if data.subject.pair_space(data.dataset).is_ordered:
                return self._one_way(own)
            return self._one_way(own) + self._one_way(replace(own, seeds=own.seeds[::-1]))

        return scratch.by_parts(part, len(pairs), _TYPICAL_LINKS if data.clock else 1)

    def _one_way(self, pairs: Examples) -> Array:
        asked = Asked.of(pairs)
        x, is_unknown = self._rows(asked.queries)
        scores = self.weights.at(x, asked.rows, asked.targets)
        scores = np.where(is_unknown[asked.rows], self.popularity[asked.targets], scores)
        return asked.in_given_order(scores)

    def _rows(self, queries: Examples) -> tuple[Matrix, Array]:
        x = source_rows(self.data, queries, seen_links(self.data, queries))
        return x, x @ self.popularity == 0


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
        return self._scorer(data).of_pairs(examples)

    def screens(self, data: EncodedTables, run: Run) -> list[Screen]:
        return [partial(_Scorer.screen, self._scorer(data))]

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

    def _scorer(self, data: EncodedTables) -> _Scorer:
        assert self._setting is not None
        links = self._links.suited_to(data)
        return _Scorer.of(links.weights(self.form, self._setting, data), links, data)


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
