"""A set of whole graphs as a PyTorch data set, encoded as `fit` encodes it."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self, overload

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.utils.data import Dataset

from vicinal.api.batches import Batch, LazyItems
from vicinal.api.label_tensors import classes_of, label_tensor
from vicinal.api.seeds import split_seed
from vicinal.arrays import Array
from vicinal.data.collection import Collection
from vicinal.data.examples import Examples
from vicinal.data.labels import Label, values_of
from vicinal.data.splits import check_split_options, split_rows
from vicinal.errors import InputError
from vicinal.features.collection_encoder import CollectionEncoder
from vicinal.features.encoded import EncodedGraphs, TrainingRows
from vicinal.features.matrices import as_floats
from vicinal.io.collections.in_memory import DescribedCollection, SelectedGraphs
from vicinal.notes import Notes
from vicinal.settings import Request, Sources
from vicinal.tasks.graph import are_directed
from vicinal.tasks.graph_labels import (
    graph_label_names,
    graph_label_type,
    graphs_to_split,
    read_graph_labels,
)
from vicinal.tasks.molecule_groups import groups_of
from vicinal.tasks.reading import read_graphs
from vicinal.training import Run

_CPU = torch.device("cpu")
# A data set has the inputs of a network that takes the features of both nodes and edges.
_INPUTS_OF = {"model": "gine", "descriptors": False}


class GraphDataset(SelectedGraphs, Dataset[Batch]):
    """A set of whole graphs, with encoded features and labels.

    `vicinal.read(graphs=...)` returns this, and the constructor is internal. PyTorch's `DataLoader`
    batches it as it is. `fit`, `predict` and `embed` take it, or any subset of it, as `graphs`.

    `dataset[k]` is a `Batch` of one graph. A slice, a list or tensor of indices, or a mask gives a
    data set of those graphs, with the same channels and classes.
    """

    def __init__(self, request: Request, like: "GraphDataset | None", notes: Notes) -> None:
        if like is not None:
            request = like._request_for(request)
        graphs = _described(read_graphs(request, notes), request)
        if len(graphs) == 0:
            raise InputError(f"{graphs.table.name} has no graphs.")
        self._graphs = graphs
        self._rows = np.arange(len(graphs))

        self._labels: list[Label] = []
        if like is not None:
            self._labels = _labels_like(like._labels, graphs, notes)
        elif graphs.label:
            self._labels = read_graph_labels(graphs, request, notes)
        self._y = None
        if self._labels:
            values = np.column_stack([label.values for label in self._labels])
            self._y = label_tensor(self._labels, values)

        # The encoder would scale the weights for one kind of layer, so it does not see them.
        data = EncodedGraphs(replace(graphs, weights=None), TrainingRows({}, [], ()))
        settings = request.resolve(_INPUTS_OF)
        self._encoder: CollectionEncoder = (
            CollectionEncoder.fit(data, Examples(self._rows[None]), settings, notes)
            if like is None
            else like._encoder
        )
        weights = None if graphs.weights is None else as_floats(graphs.weights, _CPU)
        if like is not None and like._graphs.weights is None:
            weights = None
        elif like is not None and weights is None:
            raise InputError(
                "The data set in `like` has edge weights. Name these ones as `weight`."
            )
        packed = self._encoder.encode(data, settings, _CPU, notes)
        self._packed = replace(packed, edge_weight=weights)

    @property
    def num_features(self) -> int:
        """The number of channels in a batch's `x`."""
        return self._packed.in_channels

    @property
    def num_edge_features(self) -> int:
        """The number of channels in a batch's `edge_attr`, or 0 if there is none."""
        return self._packed.edge_channels or 0

    @property
    def classes(self) -> list[Any] | None:
        """The class that each number in `y` stands for, or None unless there is one class label."""
        return classes_of(self._labels)

    @property
    def num_classes(self) -> int:
        """The number of outputs that a network needs.

        It counts the classes of a single class label, and otherwise the labels.
        """
        return len(self.classes or self._labels)

    @property
    def y(self) -> Tensor | None:
        """The labels of all the graphs, or None if there are none.

        One label gives `[graphs]`, of class numbers or of floats. Several give `[graphs, labels]`
        floats. A blank is NaN, or among class numbers -100, which `cross_entropy` ignores.
        """
        return None if self._y is None else self._y[self._rows]

    @property
    def table(self) -> pl.DataFrame:
        """The columns that describe whole graphs, such as SMILES, with a row for each graph."""
        return self._graphs.table.frame[self._rows]

    def split(
        self,
        method: str | None = None,
        *,
        val_fraction: float | None = None,
        test_fraction: float | None = None,
        split_column: str | None = None,
        group_column: str | None = None,
        seed: int | None = None,
    ) -> tuple[Self, Self, Self]:
        """Split the labelled graphs as `fit` does.

        Each part has about the same mix of labels, and the forms of one compound stay together.

        Args:
            method: `"random"`, or for molecules `"scaffold"` or `"scaffold-largest-first"`. By
                default, the split is at random or by the column that is named.
            val_fraction: The share of graphs for validation, which is 0.1 by default.
            test_fraction: The share of graphs for the test, which is 0.1 by default.
            split_column: A column of `table` that marks each graph as train, validation or test.
            group_column: Graphs that share a value in this column of `table` stay together.
            seed: The random seed, which by default follows `torch.manual_seed`.

        Returns:
            The data sets for training, validation and the test.
        """
        if not self._labels:
            raise InputError("Only labelled graphs are split. Name a label, or use random_split.")
        options = {
            "split": method,
            "val_fraction": val_fraction,
            "test_fraction": test_fraction,
            "split_column": split_column,
            "group_column": group_column,
            "seed": split_seed(seed),
        }
        request = Request.of("graph", Sources(), None, options | {"refit": False})
        check_split_options(request.split)
        run = Run()
        graphs = self._graphs.in_order(self._rows)
        labels = [replace(label, values=label.values[self._rows]) for label in self._labels]
        groups = groups_of(graphs.molecules, request.split, run)
        candidates = graphs_to_split(graphs, labels, groups, run)
        (split,) = split_rows(candidates, request.split, request.split_seed, run.notes)
        return self[split.train], self[split.validation], self[split.test]

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: slice | Sequence[int] | Array) -> Self: ...

    @overload
    def __getitem__(self, index: int) -> Batch: ...

    @overload
    def __getitem__(self, index: Tensor) -> Any: ...

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            index = index.numpy(force=True) if isinstance(index, Tensor) else np.asarray(index)
            index = index if index.size else index.astype(np.int64)
            is_number = index.ndim == 0 and index.dtype.kind in "iu"
            if is_number:
                return self._batch([int(index)])
            if index.ndim != 1 or index.dtype.kind not in "iub":
                raise InputError("Index a data set by a number, a slice, a list of them or a mask.")
        subset = copy(self)
        subset._rows = self._rows[index]
        return subset

    def __getitems__(self, indices: Sequence[int]) -> LazyItems:
        """`DataLoader` asks for all the items of a batch at once."""
        return LazyItems(self._batch, indices)

    def __iter__(self) -> Iterator[Batch]:
        return (self[k] for k in range(len(self)))

    def __repr__(self) -> str:
        widths = f"num_features={self.num_features}, num_edge_features={self.num_edge_features}"
        return f"GraphDataset(graphs={len(self)}, {widths}, num_classes={self.num_classes})"

    def _batch(self, indices: Sequence[int]) -> Batch:
        """This must not use Polars, whose threads do not survive the fork of a worker."""
        rows = self._rows[[int(each) for each in indices]]
        batch = self._packed.batch(rows)
        y = None if self._y is None else self._y[rows]
        return Batch(batch.x, batch.graph, batch.edge_attr, batch.edge_weight, y)

    def _request_for(self, request: Request) -> Request:
        """Return the request that reads other graphs as these were read."""
        settled = {"label": request.label, **request.given}
        for name in "label", "label_type", "categorical", "directed":
            if settled.get(name) not in (None, (), []):
                raise InputError(f"`like` settles `{name}`, so give only one of them.")
        graphs = self._graphs
        own: dict[str, Any] = {"directed": graphs.directed}
        if graphs.molecules is not None:
            columns = graphs.molecules.column_names
            own = {"smiles": request.roles.smiles or columns} if len(columns) > 1 else {}
        return replace(request.with_given(own), label=graphs.label)


def _described(graphs: Collection, request: Request) -> DescribedCollection:
    """Apply the request's options to the graphs, so that `fit` need not be given them again."""
    ignored = request.data.ignore
    stated = request.data.categorical
    categorical = [*graphs.nodes.find_all(stated), *graphs.edges.find_all(stated)]
    return DescribedCollection.of(
        graphs,
        nodes=graphs.nodes.drop(graphs.nodes.find_all(ignored)),
        edges=graphs.edges.drop(graphs.edges.find_all(ignored)),
        categorical=(*graphs.categorical, *categorical),
        label=tuple(graph_label_names(graphs, request)),
        label_type=graph_label_type(graphs, request),
        directed=are_directed(graphs, request),
    )


def _labels_like(labels: list[Label], graphs: Collection, notes: Notes) -> list[Label]:
    """Read labels with the classes of another data set. Graphs without their columns have none."""
    table = graphs.table
    if not any(table.find(each.item_of[0] if each.item_of else each.column) for each in labels):
        return []
    is_readable = graphs.is_readable()
    return [
        replace(each, values=np.where(is_readable, values_of(table, each, notes), np.nan))
        for each in labels
    ]
