"""Estimators whose X is SMILES."""

from collections.abc import Mapping
from typing import Any, Self

import polars as pl

from vicinal.api import Predictor
from vicinal.data.cells import as_text
from vicinal.errors import InputError
from vicinal.io.collections.molecules import from_smiles
from vicinal.options import Recipe
from vicinal.sklearn.base import VicinalEstimator, fitted_predictor
from vicinal.sklearn.inputs import label_frame, read_y
from vicinal.sklearn.roles import Classifier, Embedder, Regressor, label_of_any_type, vectors_in

_SMILES = "smiles"


class MoleculeEstimator(VicinalEstimator):
    """Learns a property of whole molecules."""

    _contents_of_x = "SMILES"

    def __init__(
        self,
        *,
        model: str = "gine",
        hidden: int | None = None,
        layers: int | None = None,
        dropout: float | None = None,
        lr: float | None = None,
        weight_decay: float | None = None,
        epochs: int | None = None,
        patience: int | None = None,
        time_budget: float | None = None,
        device: str = "cpu",
        random_state: Any = 0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.hidden = hidden
        self.layers = layers
        self.dropout = dropout
        self.lr = lr
        self.weight_decay = weight_decay
        self.epochs = epochs
        self.patience = patience
        self.time_budget = time_budget
        self.device = device
        self.random_state = random_state
        self.options = options

    def _learn(self, x: pl.Series, labels: list[pl.Series], defaults: Recipe) -> list[str]:
        named = label_frame(labels, taken=[_SMILES])
        self.predictor_ = self._train(x, named, defaults)
        return named.columns

    def _train(self, x: pl.Series, labels: pl.DataFrame, defaults: Recipe) -> Predictor:
        options = self._fit_options(defaults)
        table = _as_table(x)
        # `fit` would leave these rows out, and the fault would only show when they were scored.
        molecules = map(from_smiles, table[_SMILES])
        problems = [each if isinstance(each, str) else None for each in molecules]
        _refuse_unreadable(x, pl.Series(problems, dtype=pl.String))
        data = {"graphs": table.hstack(labels), "smiles": _SMILES, "label": labels.columns}
        return fitted_predictor("graph", options | data)

    def _rows_for(self, x: pl.Series) -> pl.DataFrame:
        rows = self.predictor_.predict(graphs=_as_table(x), device=self.device)
        _refuse_unreadable(x, rows["problem"])
        return rows


class MoleculeClassifier(Classifier, MoleculeEstimator):
    """Predict the class of each molecule from its SMILES.

    Args:
        model: This is any model of `vicinal fit graph`, such as "dmpnn", "forest" or "auto".
        hidden: This is the width of the network. Here and below, None is the model's default.
        layers: This is the number of graph layers.
        dropout: This share of the hidden values is dropped in training.
        lr: This is the learning rate.
        weight_decay: This is the penalty on the weights.
        epochs: Training stops after this many epochs.
        patience: Training stops after this many epochs without improvement.
        time_budget: This limits the seconds that a fit takes.
        device: This is "cpu", "cuda" or "auto".
        random_state: This is the seed, a `RandomState`, or None for NumPy's global one.
        options: This maps the names of any other options of `vicinal.fit` to their values.

    Attributes:
        classes_: These are y's distinct values, sorted. With several outputs, it is a list of them.
        predictor_: This is the fitted `vicinal.Predictor`, which can be saved and served.
    """


class MoleculeRegressor(Regressor, MoleculeEstimator):
    """Predict a number for each molecule from its SMILES.

    Args:
        model: This is any model of `vicinal fit graph`, such as "dmpnn", "forest" or "auto".
        hidden: This is the width of the network. Here and below, None is the model's default.
        layers: This is the number of graph layers.
        dropout: This share of the hidden values is dropped in training.
        lr: This is the learning rate.
        weight_decay: This is the penalty on the weights.
        epochs: Training stops after this many epochs.
        patience: Training stops after this many epochs without improvement.
        time_budget: This limits the seconds that a fit takes.
        device: This is "cpu", "cuda" or "auto".
        random_state: This is the seed, a `RandomState`, or None for NumPy's global one.
        options: This maps the names of any other options of `vicinal.fit` to their values.

    Attributes:
        predictor_: This is the fitted `vicinal.Predictor`, which can be saved and served.
    """


class MoleculeEmbedder(Embedder, MoleculeEstimator):
    """Turn SMILES into the vectors of a network that is trained to predict y.

    Args:
        model: This is any network of `vicinal fit graph`, such as "gin" or "dmpnn".
        hidden: This is the width of the network. Here and below, None is the model's default.
        layers: This is the number of graph layers.
        dropout: This share of the hidden values is dropped in training.
        lr: This is the learning rate.
        weight_decay: This is the penalty on the weights.
        epochs: Training stops after this many epochs.
        patience: Training stops after this many epochs without improvement.
        time_budget: This limits the seconds that a fit takes.
        device: This is "cpu", "cuda" or "auto".
        random_state: This is the seed, a `RandomState`, or None for NumPy's global one.
        options: This maps the names of any other options of `vicinal.fit` to their values.

    Attributes:
        predictor_: This is the fitted `vicinal.Predictor`, which can be saved and served.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train the network on every row, and return the transformer.

        Args:
            X: This holds the SMILES, as `[rows]` or `[rows, 1]`.
            y: This holds classes or numbers, as `[rows]` or `[rows, outputs]`. The values decide
                which they are, unless `options` has a `label_type`.
        """
        x = self._read_x(X)
        labels = [label_of_any_type(output) for output in read_y(y, len(x))]
        predictor = self._train(x, label_frame(labels, taken=[_SMILES]), {})
        first = predictor.embed(graphs=_as_table(x[:1]), device=self.device)
        self._n_features_out = vectors_in(first).width
        self.predictor_ = predictor
        return self

    def _rows_for(self, x: pl.Series) -> pl.DataFrame:
        rows = self.predictor_.embed(graphs=_as_table(x), device=self.device)
        _refuse_unreadable(x, rows["problem"])
        return vectors_in(rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _as_table(x: pl.Series) -> pl.DataFrame:
    return as_text(x).to_frame(_SMILES)


def _refuse_unreadable(x: pl.Series, problems: pl.Series) -> None:
    rows = problems.is_not_null().arg_true()
    if len(rows):
        first = rows[0]
        others = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        raise InputError(
            f"X has a molecule that cannot be read in row {first}, from 0{others}: "
            f"{x[first]!r} ({problems[first]}). Correct it, or leave the row out."
        )
