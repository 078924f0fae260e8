"""What classifiers, regressors and embedders do, whether their rows are molecules or nodes."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import (
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)

from vicinal.arrays import Array
from vicinal.sklearn.base import VicinalEstimator
from vicinal.sklearn.classes import Classes
from vicinal.sklearn.inputs import Output, read_y

_DECISION_OPTIONS = "threshold", "min_precision", "metric"


class Classifier(ClassifierMixin, VicinalEstimator):  # type: ignore[misc]
    """Predicts a class for each column of y."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from every row, and return the estimator.

        Args:
            X: This holds the SMILES or the ids, as [rows] or [rows, 1].
            y: This holds the classes, as [rows], or as [rows, outputs] with NaN for unknown ones.
        """
        x = self._read_x(X)
        outputs = read_y(y, len(x))
        classes = [Classes.of(output) for output in outputs]
        labels = [own.label(output) for own, output in zip(classes, outputs, strict=True)]
        defaults: dict[str, Any] = {"label_type": "class"}
        has_rule = any((self.options or {}).get(name) is not None for name in _DECISION_OPTIONS)
        if not has_rule and any(len(own.values) == 2 for own in classes):
            defaults["threshold"] = 0.5  # scikit-learn expects the likelier class, however rare.
        self._suffixes = _suffixes(self._learn(x, labels, defaults))
        self._class_names = [own.names for own in classes]
        self.classes_ = _alone_or_listed([own.values for own in classes])
        return self

    def predict(self, X: Any) -> Array:
        """Return the classes, as [rows] or [rows, outputs].

        Args:
            X: This holds the SMILES or the ids, as [rows] or [rows, 1].
        """
        rows = self._answers(X)
        columns = [classes.predicted(rows, suffix) for classes, suffix in self._outputs()]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return _side_by_side(columns)

    def predict_proba(self, X: Any) -> Array | list[Array]:
        """Return [rows, classes] in the order of `classes_`, or for several outputs a list of them.

        Args:
            X: This holds the SMILES or the ids, as [rows] or [rows, 1].
        """
        rows = self._answers(X)
        each = [classes.probabilities(rows, suffix) for classes, suffix in self._outputs()]
        return _alone_or_listed(each)

    def _outputs(self) -> list[tuple[Classes, str]]:
        values = self.classes_ if isinstance(self.classes_, list) else [self.classes_]
        return list(zip(map(Classes, values, self._class_names), self._suffixes, strict=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.classifier_tags.multi_label = True
        return tags


class Regressor(RegressorMixin, VicinalEstimator):  # type: ignore[misc]
    """Predicts a number for each column of y."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from every row, and return the estimator.

        Args:
            X: This holds the SMILES or the ids, as [rows] or [rows, 1].
            y: This holds the numbers, as [rows], or as [rows, outputs] with NaN for unknown ones.
        """
        x = self._read_x(X)
        labels = [output.as_numbers() for output in read_y(y, len(x))]
        self._suffixes = _suffixes(self._learn(x, labels, {"label_type": "number"}))
        return self

    def predict(self, X: Any) -> Array:
        """Return the numbers, as [rows] or [rows, outputs].

        Args:
            X: This holds the SMILES or the ids, as [rows] or [rows, 1].
        """
        rows = self._answers(X)
        columns = [rows[f"prediction{suffix}"] for suffix in self._suffixes]
        return _side_by_side([column.to_numpy().astype(np.float64) for column in columns])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Embedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, VicinalEstimator):  # type: ignore[misc]
    """Turns each row of X into a vector."""

    def transform(self, X: Any) -> Array:
        """Return the vectors, as [rows, dimensions] of float32.

        Args:
            X: This holds the SMILES or the ids, as [rows] or [rows, 1].
        """
        return self._answers(X).to_numpy(order="c", writable=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def vectors_in(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep only the vectors' columns of what `Predictor.embed` gave."""
    return rows.select(pl.col(r"^embedding_\d+$"))


def label_of_any_type(output: Output) -> pl.Series:
    """Return a label whose values are left to show whether they are classes or amounts."""
    if output.values.dtype.kind in "iuf":
        return output.as_numbers()
    return Classes.of(output).label(output)


def _suffixes(labels: list[str]) -> list[str]:
    """Return how the names of each label's columns end, in the predictions."""
    return [f"_{label}" for label in labels] if len(labels) > 1 else [""]


def _alone_or_listed(arrays: list[Array]) -> Array | list[Array]:
    return arrays if len(arrays) > 1 else arrays[0]


def _side_by_side(columns: list[Array]) -> Array:
    return np.column_stack(columns) if len(columns) > 1 else columns[0]
