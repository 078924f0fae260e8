"""Gradient-boosted trees on an example's own columns, by scikit-learn's histogram boosting."""

from typing import Any

import numpy as np
from scipy import sparse
from torch import Tensor

from vicinal.arrays import Array, Matrix
from vicinal.data.examples import Examples
from vicinal.data.targets import Target
from vicinal.errors import InputError
from vicinal.estimators.base import Estimator
from vicinal.estimators.trees import LEAF, Tree, TreeArrays
from vicinal.features.encoded import EncodedTables
from vicinal.features.matrices import dense
from vicinal.settings import Settings
from vicinal.store.records import State, TreeArraysRecord
from vicinal.training import History, Run, agreed, clock

# scikit-learn makes every column dense, so of many sparse ones, such as words, the best are kept.
_MOST_SPARSE_COLUMNS = 500
_WIDE = 100
_FIRST_ROUNDS = 2
_GROWTH = 3
_UNSEEN_CLASS_LOGIT = -10.0


class BoostedTrees(Estimator):
    """There is a booster for each target. Each learns from all the training rows."""

    def fit(self, data: EncodedTables, train: Examples, validation: Examples, run: Run) -> History:
        x = data.own_columns(train)
        if x.shape[1] == 0:
            raise InputError(f"{self.settings.model} needs columns to learn from, and has none.")
        columns = _strongest_columns(x, self.targets.encoded(train.truth).numpy())
        x = dense(x[:, columns])
        x_validation = dense(data.own_columns(validation)[:, columns])
        boosters = [
            _Booster(target, self.settings, (x, y), (x_validation, y_validation))
            for target, y, y_validation in zip(
                self.targets.each, train.truth.T, validation.truth.T, strict=True
            )
        ]
        is_finished = self._grow(boosters, run)

        base = np.concatenate([booster.base() for booster in boosters])
        trees = [
            tree._replace(features=columns[tree.features], first_output=outputs[tree.first_output])
            for booster, outputs in zip(boosters, self.targets.output_ranges, strict=True)
            for tree in booster.trees()
        ]
        self._trees = TreeArrays.of(base, trees, are_shares=False)
        return History(
            training=_mean_curve([booster.training_losses for booster in boosters]),
            validation=_mean_curve([booster.validation_losses for booster in boosters]),
            best_epoch=max(booster.best_round for booster in boosters),
            out_of_time=not is_finished,
            is_finished=is_finished,
        )

    def predict(self, data: EncodedTables, examples: Examples, run: Run) -> Tensor:
        return self._trees.outputs(data.own_columns(examples), self.targets)

    def state(self) -> TreeArraysRecord:
        return self._trees.state()

    def load(self, state: State) -> None:
        self._trees = TreeArrays.load(state)

    def _grow(self, boosters: list["_Booster"], run: Run) -> bool:
        """Grow in ever longer stages, with a look at the clock after each. Say if all finished.

        The stages are always the same, and time can only cut one short and end there. So a run
        that is repeated with fewer epochs grows the same trees.
        """
        rounds = 0
        wanted = _FIRST_ROUNDS
        is_last_stage = False
        while True:
            started = clock.now()
            wanted = min(wanted, self.settings.epochs)
            for booster in boosters:
                booster.grow_to(wanted)
            if agreed(all(booster.is_finished for booster in boosters)):
                return True
            now = clock.now()
            affordable = (run.deadline - now) / max(now - started, 1e-9) * (wanted - rounds)
            if is_last_stage or affordable < 1 or run.checkpoint.should_stop():
                return False
            rounds = wanted
            is_last_stage = rounds + affordable < min(_GROWTH * rounds, self.settings.epochs)
            wanted = int(min(_GROWTH * rounds, rounds + affordable))


class _Booster:
    """One target's trees. This is the only code that reads scikit-learn's private attributes."""

    def __init__(
        self,
        target: Target,
        settings: Settings,
        train: tuple[Array, Array],
        validation: tuple[Array, Array],
    ) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        self._target = target
        self._epochs = settings.epochs
        self._x, self._y = self._usable_rows(*train)
        self._seen = None if target.classes is None else np.unique(self._y).astype(int)
        x_validation, y_validation = self._usable_rows(*validation, self._seen)
        self._validation = (
            {"X_val": x_validation, "y_val": y_validation} if len(y_validation) else {}
        )
        kind = (
            HistGradientBoostingRegressor if self._seen is None else HistGradientBoostingClassifier
        )
        self._model: Any = kind(
            learning_rate=max(settings.lr, 1e-12),
            min_samples_leaf=int(np.clip(len(self._y) // 50, 1, 20)),
            l2_regularization=1.0,
            max_features=0.3 if self._x.shape[1] > _WIDE else 0.8,
            early_stopping=bool(self._validation),
            n_iter_no_change=settings.patience or settings.epochs,
            validation_fraction=None,
            random_state=settings.seed,
            warm_start=True,
        )
        self._rounds = 0
        self.is_finished = np.ptp(self._y) == 0  # With one value, there is nothing to learn.

    def grow_to(self, rounds: int) -> None:
        if not self.is_finished:
            self._model.set_params(max_iter=rounds).fit(self._x, self._y, **self._validation)
            self._rounds = self._model.n_iter_
            self.is_finished = self._rounds < rounds or rounds == self._epochs

    @property
    def training_losses(self) -> Array:
        return -self._model.train_score_[1:] if self._rounds else np.empty(0)

    @property
    def validation_losses(self) -> Array:
        return -self._model.validation_score_[1:] if self._rounds else np.empty(0)

    @property
    def best_round(self) -> int:
        losses = self.validation_losses
        return 1 + int(losses.argmin()) if len(losses) else self._rounds

    def base(self) -> Array:
        """Return the outputs before the first tree."""
        if self._seen is None:
            return np.array([self._y.mean()])
        base = np.full(self._target.width, _UNSEEN_CLASS_LOGIT)
        base[self._seen] = 0
        if self._rounds:
            base[self._outputs] = self._model._baseline_prediction[0]
        return base

    def trees(self) -> list[Tree]:
        rounds = self._model._predictors[: self.best_round] if self._rounds else []
        return [
            _as_tree(predictor.nodes, output)
            for predictors in rounds
            for predictor, output in zip(predictors, self._outputs, strict=True)
        ]

    @property
    def _outputs(self) -> Array:
        """The output of each tree in a round. Of two classes, only the second has trees."""
        if self._seen is None:
            return np.zeros(1, int)
        return self._seen[1:] if len(self._seen) == 2 else self._seen

    def _usable_rows(self, x: Array, y: Array, classes: Array | None = None) -> tuple[Array, Array]:
        is_usable = ~np.isnan(y) if classes is None else np.isin(y, classes)
        y = (y[is_usable] - self._target.centre) / self._target.scale
        return x if is_usable.all() else x[is_usable], y


def _as_tree(nodes: Array, output: int) -> Tree:
    children = np.c_[nodes["left"], nodes["right"]].astype(np.int64)
    children[nodes["is_leaf"] > 0] = LEAF
    values = nodes["value"][:, None]
    return Tree(nodes["feature_idx"], nodes["num_threshold"], children, values, output)


def _strongest_columns(x: Matrix, encoded: Array) -> Array:
    """Keep all dense columns. Of sparse ones, keep those most correlated with any target."""
    if not sparse.issparse(x) or x.shape[1] <= _MOST_SPARSE_COLUMNS:
        return np.arange(x.shape[1])
    y = np.nan_to_num(encoded - np.nanmean(encoded, axis=0))
    y /= np.linalg.norm(y, axis=0).clip(1e-12)
    spread = np.sqrt((x.power(2).sum(0) - x.sum(0) ** 2 / x.shape[0]).clip(1e-12))
    strength = np.abs(x.T @ y).max(1) / spread
    is_dense = (x != 0).sum(0) > x.shape[0] / 2
    strongest = np.argsort(-strength, kind="stable")[:_MOST_SPARSE_COLUMNS]
    return np.union1d(strongest, np.flatnonzero(is_dense))


def _mean_curve(curves: list[Array]) -> list[float]:
    """Average the targets' losses by round. A target that has stopped keeps its last loss."""
    curves = [curve for curve in curves if len(curve)]
    rounds = max(map(len, curves), default=0)
    padded = [np.pad(curve, (0, rounds - len(curve)), "edge") for curve in curves]
    return np.mean(padded, axis=0).tolist() if curves else []
