"""What every estimator shares: its options, its call of `fit`, and pickling."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from vicinal.api import Predictor, fit, load
from vicinal.errors import InputError
from vicinal.notes import log
from vicinal.options import Recipe
from vicinal.registry import AUTO
from vicinal.sklearn.inputs import read_x

_NESTED = "options__"
# These parameters are no options of `fit`. Every other one is passed on under its own name.
_OWN_PARAMETERS = "edges", "nodes", "node_type", "random_state", "options"
_REPLACED_OPTIONS = {
    "seed": "random_state",
    "graphs": "X",
    "smiles": "X",
    "label": "y",
    "labels": "y",
}


class VicinalEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """A subclass says what a row of X is, and a mixin from `roles` says what is predicted."""

    _contents_of_x: ClassVar[str]

    model: str
    device: str
    random_state: Any
    options: Mapping[str, Any] | None
    predictor_: Predictor

    @abstractmethod
    def _learn(self, x: pl.Series, labels: list[pl.Series], defaults: Recipe) -> list[str]:
        """Set `predictor_`, and return its names for the labels."""

    @abstractmethod
    def _rows_for(self, x: pl.Series) -> pl.DataFrame:
        """Return the predictor's row for each cell of X, in order."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and return the estimator.

        Args:
            params: These are the new values. A name such as `options__heads` sets one entry of
                `options`, so that a search can vary any option.
        """
        nested = {name: params.pop(name) for name in list(params) if name.startswith(_NESTED)}
        super().set_params(**params)
        if nested:
            entries = {name.removeprefix(_NESTED): value for name, value in nested.items()}
            self.options = {**(self.options or {}), **entries}
        return self

    def _read_x(self, X: Any) -> pl.Series:
        return read_x(X, self._contents_of_x)

    def _answers(self, X: Any) -> pl.DataFrame:
        check_is_fitted(self, "predictor_")
        return self._rows_for(self._read_x(X))

    def _fit_options(self, defaults: Recipe) -> dict[str, Any]:
        """Gather the options for `fit`. What the user gave overrides the `defaults`."""
        parameters = self.get_params(deep=False)
        given = dict(self.options or {})
        for name in given:
            if name in parameters or name in _REPLACED_OPTIONS:
                instead = _REPLACED_OPTIONS.get(name, f"the parameter {name}")
                raise InputError(f"options cannot hold {name!r}. Give it as {instead}.")
        given |= {name: parameters[name] for name in parameters if name not in _OWN_PARAMETERS}
        given = {name: value for name, value in given.items() if value is not None}
        # Auto blends the baselines into its model. For any other, they are only for comparison.
        usual: dict[str, Any] = {"refit": True, "baselines": self.model == AUTO.name}
        if not given.keys() & {"split_column", "folds"}:
            usual["test_fraction"] = 0
        return {**usual, **defaults, **given, "seed": self._seed()}

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A model file opens in every later release, which the predictor's objects would not."""
        state = dict(super().__getstate__())
        if "predictor_" in state:
            with _temporary_model_file() as path:
                self.predictor_.save(path)
                state["predictor_"] = path.read_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "predictor_" in state:
            with _temporary_model_file() as path:
                path.write_bytes(state["predictor_"])
                state = {**state, "predictor_": load(path)}
        super().__setstate__(state)


def fitted_predictor(task: str, arguments: Recipe) -> Predictor:
    with _without_warning_of_no_test():
        result = fit(task, **arguments)
    if result.metrics.get("interrupted"):  # Otherwise a search would go on, and score this model.
        raise KeyboardInterrupt
    return result.predictor


@contextmanager
def _without_warning_of_no_test() -> Iterator[None]:
    """Here the caller keeps the test rows."""
    thread = threading.get_ident()

    def is_wanted(record: logging.LogRecord) -> bool:
        is_ours = threading.get_ident() == thread
        return not (is_ours and record.getMessage().startswith("There are no test rows"))

    log.addFilter(is_wanted)
    try:
        yield
    finally:
        log.removeFilter(is_wanted)


@contextmanager
def _temporary_model_file() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder, "model.vicinal")
