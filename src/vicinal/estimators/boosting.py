"""Gradient-boosted trees, by scikit-learn's histogram boosting."""

from typing import Any

import numpy as np

from vicinal.arrays import Array
from vicinal.data.target import Target
from vicinal.data.targets import Targets
from vicinal.estimators.tabular import TabularTrees
from vicinal.estimators.trees import LEAF, Tree, TreeArrays
from vicinal.features.compression import strengths_of
from vicinal.features.tabular import Rows
from vicinal.settings import Settings
from vicinal.training import History, Run, agreed, clock

_MOST_SPARSE_COLUMNS = 256  # Of many columns that are mostly zeros, the strongest are kept.
_WIDE = 100
_FEW_ROWS = 3000
_FIRST_ROUNDS = 2, 64
_FIRST_STAGE_SECONDS = 0.1  # Each stage bins the columns again, so a very short one is wasteful.
_GROWTH = 4
_FEWEST_USEFUL_ROUNDS = 5
_SECONDS_PER_CELL = 2e-9
_SECONDS_PER_TREE = 2e-3
_SECONDS_TO_BIN_A_CELL = 8e-8
_UNSEEN_CLASS_LOGIT = -10.0


def seconds_per_round(rows: int, columns: int, targets: Targets) -> float:
    """Estimate the time of one round of boosting, on one core."""
    trees = sum(1 if target.width == 2 else target.width for target in targets.each)
    return trees * (_SECONDS_PER_TREE + rows * columns * _SECONDS_PER_CELL)


class BoostedTrees(TabularTrees):
    """There is a booster for each target. Each learns from all the training rows."""

    def learn(self, train: Rows, validation: Rows, run: Run) -> History:
        rows, width = train.x.shape
        binning = len(self.targets.each) * rows * width * _SECONDS_TO_BIN_A_CELL
        round_seconds = seconds_per_round(rows, width, self.targets)
        run.require(binning + _FEWEST_USEFUL_ROUNDS * round_seconds)
        columns = _useful_columns(train, self.targets)
        x = train.x[:, columns].astype(float)  # scikit-learn would convert it at every stage.
        x_validation = validation.x[:, columns].astype(float)
        loss = "absolute_error" if self.targets.predicts_medians else "squared_error"
        boosters = [
            _Booster(target, self.settings, (x, y), (x_validation, y_validation), loss)
            for target, y, y_validation in zip(
                self.targets.each, train.truth.T, validation.truth.T, strict=True
            )
        ]
        is_finished = self._grow(boosters, round_seconds, run)

        base = np.concatenate([booster.base() for booster in boosters])
        trees = [
            tree._replace(features=columns[tree.features], first_output=outputs[tree.first_output])
            for booster, outputs in zip(boosters, self.targets.output_ranges, strict=True)
            for tree in booster.trees()
        ]
        self.trees = TreeArrays.of(base, trees, are_shares=False)
        return History(
            training=_mean_curve([booster.training_losses for booster in boosters]),
            validation=_mean_curve([booster.validation_losses for booster in boosters]),
            best_epoch=max(booster.best_round for booster in boosters),
            out_of_time=not is_finished,
            is_finished=is_finished,
        )

    def _grow(self, boosters: list["_Booster"], round_seconds: float, run: Run) -> bool:
        """Grow in ever longer stages, with a look at the clock after each. Say if all finished.

        The stages are always the same, and time can only cut one short and end there. So a run
        that is repeated with fewer epochs grows the same trees.
        """
        rounds = 0
        wanted = int(np.clip(_FIRST_STAGE_SECONDS / round_seconds, *_FIRST_ROUNDS))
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
        loss_for_numbers: str = "squared_error",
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
        self._model: Any = HistGradientBoostingClassifier()
        if self._seen is None:
            self._model = HistGradientBoostingRegressor(loss=loss_for_numbers)
        has_few_rows = len(self._y) < _FEW_ROWS
        self._model.set_params(
            max_leaf_nodes=12 if has_few_rows else 31,
            max_bins=63 if has_few_rows or self._x.shape[1] > _WIDE else 255,
            learning_rate=max(settings.lr, 1e-12),
            min_samples_leaf=int(np.clip(len(self._y) // 50, 1, 20)),
            l2_regularization=1.0,
            max_features=0.25 if self._x.shape[1] > _WIDE else 0.6,
            early_stopping=bool(self._validation),
            n_iter_no_change=settings.patience or settings.epochs,
            validation_fraction=None,
            tol=1e-5,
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
            return self._model._baseline_prediction[0] if self._rounds else self._y[:1]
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


def _useful_columns(rows: Rows, targets: Targets) -> Array:
    """Drop constant columns, and of many that are mostly zeros, the least correlated ones."""
    x = rows.x
    varying = np.union1d(np.flatnonzero(np.ptp(x, axis=0) > 0), [0])
    rare = varying[10 * np.count_nonzero(x, axis=0)[varying] < len(x)]
    if len(rare) <= _MOST_SPARSE_COLUMNS:
        return varying
    y = np.nan_to_num(targets.encoded(rows.truth).numpy() - targets.mean_encoded(rows.truth))
    weakest_last = rare[np.argsort(-strengths_of(x[:, rare], y), kind="stable")]
    return np.setdiff1d(varying, weakest_last[_MOST_SPARSE_COLUMNS:])


def _mean_curve(curves: list[Array]) -> list[float]:
    """Average the targets' losses by round. A target that has stopped keeps its last loss."""
    curves = [curve for curve in curves if len(curve)]
    rounds = max(map(len, curves), default=0)
    padded = [np.pad(curve, (0, rounds - len(curve)), "edge") for curve in curves]
    return np.mean(padded, axis=0).tolist() if curves else []
