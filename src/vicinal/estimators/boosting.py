"""Gradient-boosted trees, by scikit-learn's histogram boosting."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from vicinal.arrays import Array
from vicinal.data.target import Target
from vicinal.data.targets import Targets
from vicinal.estimators.tabular import UNSEEN_CLASS_LOGIT, TabularTrees, varying_columns
from vicinal.estimators.trees import LEAF, Tree, TreeArrays
from vicinal.features.compression import strengths_of
from vicinal.features.tabular import Rows
from vicinal.settings import Settings
from vicinal.training import History, Run, agreed, clock

_MOST_SPARSE_COLUMNS = 256  # Of many columns that are mostly zeros, the strongest are kept.
_WIDE = 100
_PARTS = 5
_FEW_ROWS = 3000
_SCREENING_ROUNDS = 40
_SCREENING_RATE = 0.2
_MOST_SCREENED_ROWS = 40_000
_FIRST_ROUNDS = 2, 64
_FIRST_STAGE_SECONDS = 0.1  # Each stage bins the columns again, so a very short one is wasteful.
_GROWTH = 4
_FEWEST_USEFUL_ROUNDS = 5
_SECONDS_PER_CELL = 4e-9
_SECONDS_PER_TREE = 2e-3
_SECONDS_TO_BIN_A_COLUMN = 2e-4
_SECONDS_TO_BIN_A_CELL = 8e-8


def seconds_per_round(rows: int, columns: int, targets: Targets) -> float:
    """Estimate the time of one round of boosting, on one core."""
    return _trees_per_round(targets) * (_SECONDS_PER_TREE + rows * columns * _SECONDS_PER_CELL)


def _trees_per_round(targets: Targets) -> int:
    return sum(1 if target.width == 2 else target.width for target in targets.each)


class BoostedTrees(TabularTrees):
    """There is a booster for each target. Each learns from all the training rows."""

    # Of many columns, this many are kept for each tree of a round.
    screened_columns: ClassVar[int] = 64
    _columns: Array | None = None

    @staticmethod
    def tree_shape(rows: int, columns: int, target: Target) -> dict[str, Any]:
        """Return scikit-learn's parameters for the size and the regularisation of each tree."""
        has_few_rows = rows < _FEW_ROWS
        return {
            "max_leaf_nodes": 12 if has_few_rows else 31,
            "max_bins": 63 if has_few_rows or columns > _WIDE else 255,
            "min_samples_leaf": int(np.clip(rows // 50, 1, 20)),
            "l2_regularization": 1.0 if has_few_rows or target.classes is None else 8.0,
            "max_features": 0.25 if columns > _WIDE else 0.5,
        }

    def continue_from(self, earlier: Self) -> None:
        """The trees are grown anew, but from the columns that were found useful."""
        super().continue_from(earlier)
        self._columns = earlier._columns

    def learn(self, train: Rows, validation: Rows, run: Run) -> History:
        rows, width = train.x.shape
        binning = (
            len(self.targets.each)
            * width
            * (_SECONDS_TO_BIN_A_COLUMN + rows * _SECONDS_TO_BIN_A_CELL)
        )
        run.require(binning + _FEWEST_USEFUL_ROUNDS * seconds_per_round(rows, width, self.targets))
        if self._columns is None:
            self._columns = self._screened(train, _useful_columns(train, self.targets))
        columns = self._columns
        bags = [self._boosters(*bag, validation, columns) for bag in self._bags(train)]
        boosters = list(chain.from_iterable(bags))
        round_seconds = len(bags) * seconds_per_round(rows, len(columns), self.targets)
        is_finished = self._grow(boosters, round_seconds, run)

        base = np.mean([np.concatenate([each.base() for each in bag]) for bag in bags], axis=0)
        trees = [
            tree._replace(
                features=columns[tree.features],
                values=tree.values / len(bags),
                first_output=outputs[tree.first_output],
            )
            for bag in bags
            for booster, outputs in zip(bag, self.targets.output_ranges, strict=True)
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

    def _bags(self, train: Rows) -> Iterator[tuple[Settings, Rows]]:
        """Each class keeps one row in every bag, or that bag would rule it out."""
        settings = self.settings
        if settings.bags == 1:
            yield settings, train
            return
        order = np.random.default_rng(settings.seed).permutation(len(train.x))
        is_needed = np.zeros(len(order), bool)
        for target, y in zip(self.targets.each, train.truth.T, strict=True):
            is_needed[np.unique(y if target.classes else np.isnan(y), return_index=True)[1]] = True
        for bag in range(settings.bags):
            rows = is_needed | (order % _PARTS != bag % _PARTS)
            seed = (settings.seed + bag) % 2**32
            yield replace(settings, seed=seed), Rows(train.x[rows], train.truth[rows])

    def _boosters(
        self, settings: Settings, train: Rows, validation: Rows, columns: Array
    ) -> list["_Booster"]:
        x = train.x[:, columns].astype(float)  # scikit-learn would convert it at every stage.
        x_validation = validation.x[:, columns].astype(float)
        loss = "absolute_error" if self.targets.predicts_medians else "squared_error"
        return [
            _Booster(target, settings, (x, y), (x_validation, y_validation), self.tree_shape, loss)
            for target, y, y_validation in zip(
                self.targets.each, train.truth.T, validation.truth.T, strict=True
            )
        ]

    def _screened(self, train: Rows, columns: Array) -> Array:
        """Of many columns, keep those by which a few quick trees gain the most.

        Boosting is then several times faster, and finds less in the noise of the others.
        """
        trees = _trees_per_round(self.targets)
        kept = self.screened_columns * (1 + trees) // 2
        if len(train.x) < _FEW_ROWS or len(columns) < 1.5 * kept:
            return columns
        rounds = round(_SCREENING_ROUNDS / np.sqrt(trees))
        step = len(train.x) // _MOST_SCREENED_ROWS + 1
        sample = Rows(train.x[::step], train.truth[::step])
        no_rows = Rows(train.x[:0], train.truth[:0])
        quick = replace(self.settings, lr=_SCREENING_RATE, epochs=rounds)
        gains = np.zeros(len(columns))
        for booster in self._boosters(quick, sample, no_rows, columns):
            booster.grow_to(rounds)
            gains += booster.gains()
        return agreed(np.sort(columns[np.argsort(-gains, kind="stable")[:kept]]))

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
        shape: Callable[[int, int, Target], dict[str, Any]],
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
        self._model.set_params(
            **shape(len(self._y), self._x.shape[1], target),
            learning_rate=max(settings.lr, 1e-12),
            early_stopping=bool(self._validation),
            n_iter_no_change=settings.patience or settings.epochs,
            validation_fraction=None,
            tol=1e-5,
            random_state=settings.seed,
            warm_start=True,
        )
        self._rounds = 0
        self.is_finished = len(np.unique(self._y)) < 2  # With one value, there is nothing to learn.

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
        base = np.full(self._target.width, UNSEEN_CLASS_LOGIT)
        base[self._seen] = 0
        if self._rounds:
            base[self._outputs] = self._model._baseline_prediction[0]
        return base

    def gains(self) -> Array:
        """Return each column's share of all that the splits have gained."""
        gains = np.zeros(self._x.shape[1])
        for predictor in chain.from_iterable(self._model._predictors if self._rounds else []):
            splits = predictor.nodes[predictor.nodes["is_leaf"] == 0]
            np.add.at(gains, splits["feature_idx"], splits["gain"])
        return gains / max(gains.sum(), 1e-12)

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
    varying = varying_columns(x)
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
