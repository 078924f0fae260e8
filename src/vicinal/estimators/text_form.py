"""Shows a model its own form of the text columns, when a job has encoded them in two ways."""

from dataclasses import replace
from typing import Any, Self

from torch import Tensor

from vicinal.data.examples import Examples
from vicinal.estimators.base import Estimator
from vicinal.features.columns import ColumnEncoders
from vicinal.features.encoded import Encoded
from vicinal.features.screens import Screen
from vicinal.store.records import State
from vicinal.training import History, Run


class OnTextForm(Estimator):
    """Every call goes to the inner model, with the data as --text-features leaves it."""

    def __init__(self, inner: Estimator) -> None:
        super().__init__(inner.settings, inner.targets)
        self._inner = inner
        self._form = str(inner.settings.text_features)
        self.stopping_measure = inner.stopping_measure

    def fit(self, data: Encoded, train: Examples, validation: Examples, run: Run) -> History:
        shown = self._shown(data, train), self._shown(data, validation)
        history = self._inner.fit(data.with_text(self._form), *shown, run)
        self._follow_inner()
        return history

    def prepare(self, data: Encoded, train: Examples, validation: Examples, run: Run) -> None:
        shown = self._shown(data, train), self._shown(data, validation)
        self._inner.prepare(data.with_text(self._form), *shown, run)

    def predict(self, data: Encoded, examples: Examples, run: Run) -> Tensor:
        return self._inner.predict(data.with_text(self._form), self._shown(data, examples), run)

    def embed(self, data: Encoded, run: Run) -> Tensor:
        return self._inner.embed(data.with_text(self._form), run)

    def attention(self, data: Encoded, run: Run) -> list[Any]:
        return self._inner.attention(data.with_text(self._form), run)

    def embed_examples(self, data: Encoded, examples: Examples, run: Run) -> Tensor | None:
        shown = self._shown(data, examples)
        return self._inner.embed_examples(data.with_text(self._form), shown, run)

    def screens(self, data: Encoded, run: Run) -> list[Screen]:
        return self._inner.screens(data.with_text(self._form), run)

    def ranks_by_first_screen(self, data: Encoded) -> bool:
        return self._inner.ranks_by_first_screen(data.with_text(self._form))

    def bias_terms(self, data: Encoded, example: Examples) -> Tensor | None:
        return self._inner.bias_terms(data.with_text(self._form), self._shown(data, example))

    def can_be_saved(self, data: Encoded) -> bool:
        return self._inner.can_be_saved(data)

    def take_choices(self, earlier: Self) -> None:
        self._inner.take_choices(earlier._inner)

    def continue_from(self, earlier: Self) -> None:
        self._inner.continue_from(earlier._inner)

    def state(self) -> State:
        return self._inner.state()

    def load(self, state: State) -> None:
        self._inner.load(state)
        self._follow_inner()

    def remarks(self) -> list[str]:
        return self._inner.remarks()

    @property
    def passes_for_all_rows(self) -> int | None:
        return self._inner.passes_for_all_rows

    @property
    def attends(self) -> bool:
        return self._inner.attends

    @property
    def uses_labels(self) -> bool:
        return self._inner.uses_labels

    @property
    def columns_by_table(self) -> dict[str, ColumnEncoders]:
        return self._inner.columns_by_table

    @property
    def reach(self) -> int | None:
        return self._inner.reach

    @property
    def wl_rounds(self) -> int | None:
        return self._inner.wl_rounds

    def _follow_inner(self) -> None:
        self.encoder = self._inner.encoder
        self.refit_seconds = self._inner.refit_seconds
        self.stopping_measure = self._inner.stopping_measure

    def _shown(self, data: Any, examples: Examples) -> Examples:
        """Only the examples of edges have columns of their own."""
        if examples.x is None or examples.x.shape[1] == 0:
            return examples
        channels = data.example_columns.channels_with_text(self._form)
        return examples if channels.all() else replace(examples, x=examples.x[:, channels])
