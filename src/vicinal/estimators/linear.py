"""Ridge and logistic regression by scikit-learn, with the penalty that validation prefers."""

import warnings
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from vicinal.arrays import Array, Matrix
from vicinal.data.target import Target
from vicinal.estimators.tabular import UNSEEN_CLASS_LOGIT, Tabular
from vicinal.features.tabular import Rows
from vicinal.store.checking import checked
from vicinal.store.records import LinearRecord, State
from vicinal.training import History, Run, agreed, clock

_PENALTIES = 0.25 ** np.arange(10)  # These are for each row, so that a refit keeps its scale.
_LEAST_SCALE = 0.03  # A column that hardly varies must not be magnified into one that does.
_ITERATIONS = 5, 100
_WORK_PER_PENALTY = 1e9  # This counts multiplications, and limits the iterations on large data.
_SECONDS_PER_WORK = 4e-10
_WORK_PER_OUTPUT = 30  # A softmax costs as much as this many more columns.
_WORK_PER_SPARSE_CELL = 8


class LinearModel(Tabular):
    """outputs = x @ weights + intercept. Each epoch has a quarter of the last one's penalty."""

    takes_sparse_columns = True

    def learn(self, train: Rows, validation: Rows, run: Run) -> History:
        centre, scale = _standardisation(train.x)
        x = train.x if sparse.issparse(train.x) else (train.x - centre) / scale
        cells = x.size * (_WORK_PER_SPARSE_CELL if sparse.issparse(x) else 1)
        work = (cells + _WORK_PER_OUTPUT * x.shape[0]) * self.targets.width
        run.require(work * _ITERATIONS[0] * _SECONDS_PER_WORK)
        iterations = int(np.clip(_WORK_PER_PENALTY / work, *_ITERATIONS))
        regressions = [
            _Regression(target, x, y, iterations, self.targets.predicts_medians)
            for target, y in zip(self.targets.each, train.truth.T, strict=True)
        ]

        history = History()
        for epoch, penalty in enumerate(_PENALTIES, 1):
            started = clock.now()
            fitted = np.hstack(
                [each.fit(penalty * x.shape[0]) for each in regressions], dtype=np.float32
            )
            weights = fitted[:-1] / scale[:, None]
            intercept = fitted[-1] - centre @ weights
            history.training.append(self._loss(train, weights, intercept, is_validation=False))
            if len(validation.truth):
                loss = self._loss(validation, weights, intercept, is_validation=True)
                history.validation.append(loss)
            if not history.validation or history.validation[-1] == min(history.validation):
                history.best_epoch = epoch
                self._weights = weights
                self._intercept = intercept
            history.end_epoch(epoch, self.settings, 2 * clock.now() - started > run.deadline)
            if history.is_finished or history.out_of_time or run.checkpoint.should_stop():
                return history
        history.is_finished = True
        return history

    def outputs(self, x: Matrix) -> Tensor:
        return torch.from_numpy(x @ self._weights + self._intercept).float()

    def state(self) -> LinearRecord:
        return {
            "encoder": self.features.state(),
            "weights": torch.tensor(self._weights),
            "intercept": torch.tensor(self._intercept),
        }

    def load(self, state: State) -> None:
        record = checked(LinearRecord, state)
        self.load_features(record["encoder"])
        self._weights = record["weights"].numpy()
        self._intercept = record["intercept"].numpy()

    def _loss(self, rows: Rows, weights: Array, intercept: Array, is_validation: bool) -> float:
        outputs = torch.from_numpy(rows.x @ weights + intercept).float()
        if is_validation:
            return agreed(self.targets.validation_loss(outputs, rows.truth, is_tempered=True))
        return float(self.targets.loss(outputs, rows.truth))


class _Regression:
    """One target's model. A logistic one starts each penalty from the last one's solution."""

    def __init__(
        self, target: Target, x: Matrix, y: Array, iterations: int, predicts_medians: bool
    ) -> None:
        from sklearn.linear_model import LogisticRegression, Ridge

        is_known = ~np.isnan(y)
        self._target = target
        self._predicts_medians = predicts_medians
        self._x = x if is_known.all() else x[is_known]
        self._y = ((y[is_known] - target.centre) / target.scale).astype(np.float32)
        self._model: Any = Ridge()
        if target.classes is not None:
            self._model = LogisticRegression(max_iter=iterations, tol=1e-3, warm_start=True)

    def fit(self, penalty: float) -> Array:
        """Return [columns + 1, outputs], with the intercept last."""
        with warnings.catch_warnings(action="ignore"):  # Stopping short of convergence is meant.
            if self._target.classes is None:
                return self._fit_numbers(penalty)
            return self._fit_classes(penalty)

    def _fit_numbers(self, penalty: float) -> Array:
        model = self._model.set_params(alpha=penalty).fit(self._x, self._y)
        shift = np.median(self._y - model.predict(self._x)) if self._predicts_medians else 0
        return np.r_[model.coef_, model.intercept_ + shift][:, None]

    def _fit_classes(self, penalty: float) -> Array:
        seen = np.unique(self._y).astype(int)
        fitted = np.zeros((self._x.shape[1] + 1, self._target.width))
        fitted[-1] = UNSEEN_CLASS_LOGIT
        fitted[-1, seen] = 0
        if len(seen) > 1:
            model = self._model.set_params(C=1 / penalty).fit(self._x, self._y)
            # Of two classes, only the second has weights.
            fitted[:, seen[-len(model.coef_) :]] = np.c_[model.coef_, model.intercept_].T
        return fitted


def _standardisation(x: Matrix) -> tuple[Array, Array]:
    """Return a centre and a scale. A column that is mostly zeros is scaled by its other values."""
    if sparse.issparse(x):
        return np.zeros(x.shape[1], np.float32), np.ones(x.shape[1], np.float32)
    filled = (2 * np.count_nonzero(x, axis=0) / len(x)).clip(1e-9, 1)
    deviation = x.std(0, dtype=float)
    scale = np.where(deviation > 1e-5, (deviation / np.sqrt(filled)).clip(_LEAST_SCALE), np.inf)
    return x.mean(0, dtype=float).astype(np.float32), scale.astype(np.float32)
