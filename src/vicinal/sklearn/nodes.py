"""Estimators whose X is the ids of nodes, in a graph that is given as their parameters."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import polars as pl

from vicinal.api import Predictor
from vicinal.data.nodes import as_keys
from vicinal.io.reading import Source
from vicinal.options import Recipe
from vicinal.sklearn.base import VicinalEstimator, fitted_predictor
from vicinal.sklearn.graph_inputs import GraphInputs, find_ids
from vicinal.sklearn.inputs import read_y
from vicinal.sklearn.roles import Classifier, Embedder, Regressor, label_of_any_type, vectors_in


class NodeEstimator(VicinalEstimator):
    """Answers for every node when it is fitted, so that it never needs the tables again."""

    _contents_of_x = "node ids"

    def __init__(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        ignore: str | Sequence[str] | None = None,
        directed: bool | None = None,
        node_type: str | None = None,
        model: str = "sage",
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
        self.edges = edges
        self.nodes = nodes
        self.ignore = ignore
        self.directed = directed
        self.node_type = node_type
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
        options = self._fit_options(defaults)
        graph = GraphInputs("node", self.edges, self.nodes, self.node_type, options)
        graph.refuse_leaks(x, labels)
        nodes, names = graph.nodes_with_labels(x, labels)
        data = {"edges": self.edges, "nodes": nodes, "label": names}
        predictor = fitted_predictor("node", options | data)
        rows = predictor.predict(**graph.for_predictor(), device=self.device)
        self._keep(predictor, rows["id"], rows.drop("id"))
        return names

    def _keep(self, predictor: Predictor, ids: pl.Series, rows: pl.DataFrame) -> None:
        self.predictor_ = predictor
        self._keys = as_keys(ids)
        self._rows = rows

    def _rows_for(self, x: pl.Series) -> pl.DataFrame:
        return self._rows[find_ids(x, self._keys)]


class NodeClassifier(Classifier, NodeEstimator):
    """Predict the class of each node from its id. The only labels that it sees are those in y.

    Args:
        edges: This is the graph's table of edges, as for `vicinal.fit`.
        nodes: This is its table of nodes, if it has one.
        ignore: This names the columns that are no features, such as the one that y came from.
        directed: If this is true, messages pass from source to target only.
        node_type: In a graph with several types of node, this is the type of the ids in X.
        model: This is any model of `vicinal fit node`, such as "gcn", "graph-trees" or "auto".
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


class NodeRegressor(Regressor, NodeEstimator):
    """Predict a number for each node from its id. The only labels that it sees are those in y.

    Args:
        edges: This is the graph's table of edges, as for `vicinal.fit`.
        nodes: This is its table of nodes, if it has one.
        ignore: This names the columns that are no features, such as the one that y came from.
        directed: If this is true, messages pass from source to target only.
        node_type: In a graph with several types of node, this is the type of the ids in X.
        model: This is any model of `vicinal fit node`, such as "gcn", "graph-trees" or "auto".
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


class NodeEmbedder(Embedder, NodeEstimator):
    """Turn ids into the vectors that `vicinal.embed` gives, which are learnt without labels.

    Args:
        edges: This is the graph's table of edges, as for `vicinal.fit`.
        nodes: This is its table of nodes, if it has one.
        ignore: This names the columns that are no features, such as the one that y came from.
        directed: If this is true, messages pass from source to target only.
        node_type: In a graph with several types of node, this is the type of the ids in X.
        model: This is "gae", "vgae" or another network of `vicinal fit link`.
        latent: This is the length of the vectors of GAE and VGAE, which is 16 by default.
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

    def __init__(
        self,
        *,
        edges: Source | None = None,
        nodes: Source | None = None,
        ignore: str | Sequence[str] | None = None,
        directed: bool | None = None,
        node_type: str | None = None,
        model: str = "gae",
        latent: int | None = None,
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
        super().__init__(
            edges=edges,
            nodes=nodes,
            ignore=ignore,
            directed=directed,
            node_type=node_type,
            model=model,
            hidden=hidden,
            layers=layers,
            dropout=dropout,
            lr=lr,
            weight_decay=weight_decay,
            epochs=epochs,
            patience=patience,
            time_budget=time_budget,
            device=device,
            random_state=random_state,
            options=options,
        )
        self.latent = latent

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on every edge of the graph, whichever ids X holds, and return the transformer.

        Args:
            X: This holds ids, as `[rows]` or `[rows, 1]`.
            y: This is never learnt from. If it is given, a column that reproduces it is refused.
        """
        x = self._read_x(X)
        options = self._fit_options({"val_fraction": 0})
        graph = GraphInputs("link", self.edges, self.nodes, self.node_type, options)
        labels = []
        with suppress(ValueError):  # y is meant for a later step, so it need not be a label at all.
            labels = [label_of_any_type(output) for output in read_y(y, len(x))]
        graph.refuse_leaks(x, labels)
        predictor = fitted_predictor("link", options | {"edges": self.edges, "nodes": self.nodes})
        rows = predictor.embed(**graph.for_predictor(), device=self.device)
        if "type" in rows.columns:
            rows = rows.filter(type=graph.node_type)
        self._keep(predictor, rows["id"], vectors_in(rows))
        self._n_features_out = self._rows.width
        return self
