"""One graph's tables, which become tensors, splits or other libraries' graphs."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy import sparse
from torch import Tensor

from vicinal.api.frames import frame_of, pyg_values, stack_frames
from vicinal.api.label_tensors import classes_of, label_tensor
from vicinal.api.links import LinkSplit, split_links
from vicinal.api.node_features import node_features, rows_by_type
from vicinal.api.seeds import split_seed
from vicinal.api.topology import graph_and_weights, has_types
from vicinal.data.arcs import Arcs, merged_arcs
from vicinal.data.clock import table_key
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Subject
from vicinal.data.labels import Label, stack_values, warn_of_leaks
from vicinal.data.splits import check_split_options, warn_of_missing_classes
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.features.encoded import TrainingRows
from vicinal.graph import Graph
from vicinal.graph.graph import ORDINARY
from vicinal.notes import Notes
from vicinal.options import Recipe
from vicinal.settings import Request, Sources
from vicinal.tasks.link import LinkTask
from vicinal.tasks.node import NodeTask

# Readers give these names to the columns that they make of PyG's masks.
_SPLIT_COLUMN = re.compile(r"split(_\d+)?")


@dataclass(frozen=True, repr=False)
class GraphTables:
    """One graph, with its ids and attributes.

    `vicinal.read(edges=...)` returns this, and the constructor is internal. In every tensor and
    array, node k is row k of `nodes`. If the nodes have types, those are stacked one after another,
    as `GNN` and `NeighbourSampler` take them.
    """

    _dataset: Dataset
    _request: Request  # It has the label and the options for columns, and none of the sources.

    @property
    def directed(self) -> bool:
        """Whether edges run only from source to target."""
        return self._dataset.directed

    @property
    def nodes(self) -> pl.DataFrame:
        """A row for each node: its `id`, its `type` if there are types, and its attributes."""
        frames = {}
        for name, nodes in self._dataset.nodes.items():
            leading = {"id": nodes.ids}
            if has_types(self._dataset):
                leading["type"] = pl.repeat(name, len(nodes), eager=True)
            frames[name] = frame_of(leading, nodes.table, [nodes.id_column or "id"])
        return stack_frames(frames, ["id"])

    @property
    def edges(self) -> pl.DataFrame:
        """Each row that was read, as `source`, `target`, any `weight` and the attributes.

        If there are types, the column `relation` has names such as `user:rates:movie`.
        """
        nodes = self._dataset.nodes
        frames = {}
        for relation, edges in self._dataset.edges.items():
            name = table_key(relation)
            leading = {
                "source": nodes[relation.source].ids.gather(edges.sources),
                "target": nodes[relation.destination].ids.gather(edges.targets),
            }
            if has_types(self._dataset):
                leading["relation"] = pl.repeat(name, len(edges), eager=True)
            if edges.weights is not None:
                leading["weight"] = pl.Series(edges.weights)
            used = [edges.roles.source, edges.roles.target, edges.roles.weight]
            frames[name] = frame_of(leading, edges.table, used)
        return stack_frames(frames, ["source", "target"])

    @property
    def classes(self) -> list[Any] | None:
        """The class that each number of `to_labels` stands for.

        It is None unless there is one label, and that holds classes.
        """
        return classes_of(self._labels) if self._request.label else None

    def to_graph(self) -> Graph:
        """Build the graph that Vicinal's layers take.

        Duplicate edges are merged, and undirected ones run both ways. If there are types, each
        relation that runs one way also gets a reverse, such as `("movie", "rates:reversed",
        "user")`, so that messages reach both its ends.

        Returns:
            The graph.
        """
        return graph_and_weights(self._dataset)[0]

    def to_edge_weight(self) -> Any:
        """Give the weight of each arc of `to_graph`.

        Returns:
            An `[edges]` tensor, or None if the edges have no weights. If there are types, it is a
            map from each weighted relation to such a tensor.
        """
        return graph_and_weights(self._dataset)[1]

    def to_features(self, train: Any = None, *, ids: bool = False) -> Tensor:
        """Encode the nodes' columns as `fit` does.

        Numbers are standardised, categories are one-hot, and text gives the weights of its words.
        Labels, ids and ignored columns are left out. Nodes without any columns get a constant 1.
        Each type has channels of its own, and one more that marks its nodes.

        Args:
            train: The nodes that the means, scales and vocabularies are learnt from, as their
                numbers or a `[nodes]` mask. By default it is all of them, and so it is for any type
                that has no node here.
            ids: Whether each node also gets a one-hot channel, so that a first linear layer learns
                an embedding for it.

        Returns:
            The features, as `[nodes, channels]` floats. With `ids`, the tensor is sparse.
        """
        dataset = self._dataset
        reserved = [*self._request.reserved_columns]
        for nodes in dataset.nodes.values():
            reserved += filter(_SPLIT_COLUMN.fullmatch, nodes.table.columns)
        rows = rows_by_type(dataset, train)
        notes = Notes()
        if self._request.label:
            node_type = self._subject.seed_types[0]
            nodes = dataset.nodes[node_type]
            columns = nodes.table.without([nodes.id_column, *nodes.table.find_all(reserved)])
            warn_of_leaks(nodes.table, columns, self._labels, rows[node_type], notes)
        training = TrainingRows(rows, reserved, self._request.data.categorical)
        return node_features(dataset, training, ids, notes)

    def to_labels(self) -> Tensor:
        """Give the nodes' labels, from the columns that `read` was given as `label`.

        Returns:
            For one label, `[nodes]` class numbers or floats. For several, `[nodes, labels]` floats.
            A blank is NaN, or among class numbers -100, which `cross_entropy` ignores. Nodes of the
            other types are blank.
        """
        labels = self._labels
        values = np.full((self._dataset.num_nodes, len(labels)), np.nan)
        values[self._dataset.rows_of(self._subject.seed_types[0])] = stack_values(labels)
        return label_tensor(labels, values)

    def split_nodes(
        self,
        *,
        val_fraction: float | None = None,
        test_fraction: float | None = None,
        split_column: str | None = None,
        group_column: str | None = None,
        seed: int | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Split the labelled nodes as `fit` does, with about the same mix of labels in each part.

        Args:
            val_fraction: The share of nodes for validation, which is 0.2 by default.
            test_fraction: The share of nodes for the test, which is 0.2 by default.
            split_column: A column that marks each node as train, validation or test. PyG's masks
                are in the column `split`.
            group_column: Nodes that share a value in this column stay together. It is still a
                feature, unless `read` was told to `ignore` it.
            seed: The random seed, which by default follows `torch.manual_seed`.

        Returns:
            The numbers of the training, validation and test nodes, each as a vector.
        """
        options = {
            "val_fraction": val_fraction,
            "test_fraction": test_fraction,
            "split_column": split_column,
            "group_column": group_column,
            "seed": split_seed(seed),
        }
        request = _split_request("node", options)
        notes = Notes()
        dataset = self._dataset
        subject = self._subject
        _warn_of_unused_split(subject.table_in(dataset), request, notes)
        (split,) = NodeTask.splits(dataset, subject, self._labels, request, notes)
        warn_of_missing_classes(split, self._labels, notes)
        start = dataset.starts[subject.seed_types[0]]
        train, validation, test = (torch.from_numpy(part + start) for part in split)
        return train, validation, test

    def split_links(
        self,
        relation: str | tuple[str, str, str] | None = None,
        *,
        val_fraction: float | None = None,
        test_fraction: float | None = None,
        disjoint_fraction: float = 0.0,
        split_column: str | None = None,
        seed: int | None = None,
    ) -> tuple[LinkSplit, LinkSplit, LinkSplit]:
        """Split one relation's links as `fit` does, and match each link with a non-link.

        The repeats and the reverse of a link stay with it. A held-out pair is in no part's graph,
        in either direction or in any other relation. Validation and the test pass messages along
        the training links.

        Args:
            relation: The relation to predict, as its name or as `(source, name, destination)`. By
                default, it is the first.
            val_fraction: The share of links for validation, which is 0.05 by default.
            test_fraction: The share of links for the test, which is 0.1 by default.
            disjoint_fraction: If it is above 0, only this share of the training links are pairs to
                score, and the training graph lacks them. Otherwise the training links serve as
                both, and `NeighbourSampler` hides those of each batch.
            split_column: A column that marks each edge as train, validation or test.
            seed: The random seed, which by default follows `torch.manual_seed`.

        Returns:
            The parts for training, validation and the test.
        """
        options = {
            "relation": relation,
            "val_fraction": val_fraction,
            "test_fraction": test_fraction,
            "split_column": split_column,
            "seed": split_seed(seed),
        }
        request = _split_request("link", options)
        notes = Notes()
        subject = LinkTask.subject_of(self._dataset, request)
        _warn_of_unused_split(subject.table_in(self._dataset), request, notes)
        return split_links(self._dataset, request, disjoint_fraction, notes)

    def to_scipy(self) -> Any:
        """Convert a graph without types to a sparse adjacency matrix.

        Returns:
            A `[nodes, nodes]` CSR array, whose entry (i, j) is the weight of the arc i → j.
        """
        arcs = self._arcs()
        weights = np.ones(len(arcs.sources)) if arcs.weights is None else arcs.weights
        shape = (self._num_nodes, self._num_nodes)
        return sparse.csr_array((weights, (arcs.sources, arcs.destinations)), shape=shape)

    def to_networkx(self) -> Any:
        """Convert a graph without types to NetworkX, leaving out any blank values.

        Returns:
            A NetworkX graph, which is a multigraph if any edge repeats.
        """
        import networkx as nx

        def attributes(row: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in row.items() if value is not None}

        edge_of_row = self._arcs().edge_of_row
        has_repeats = len(np.unique(edge_of_row)) < len(edge_of_row)
        if has_repeats:
            graph = nx.MultiDiGraph() if self.directed else nx.MultiGraph()
        else:
            graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from((row.pop("id"), attributes(row)) for row in self.nodes.to_dicts())
        graph.add_edges_from(
            (row.pop("source"), row.pop("target"), attributes(row)) for row in self.edges.to_dicts()
        )
        return graph

    def to_pyg(self) -> Any:
        """Convert a graph without types to PyG.

        Numbers become tensors, and other columns become lists. The columns `x[0]`, `x[1]` and so
        on become the matrix `x`. The names of edge columns start with `edge_`.

        Returns:
            A `Data` object with the arcs of `to_graph`.
        """
        from torch_geometric.data import Data

        arcs = self._arcs()
        attributes = self.edges.drop("source", "target")
        if attributes.width:
            # Each arc takes the attributes of the first row that lists its edge.
            edge_numbers, first_rows = np.unique(arcs.edge_of_row, return_index=True)
            attributes = attributes[first_rows[edge_numbers.searchsorted(arcs.edge_of_arc)]]
        if arcs.weights is not None:
            attributes = attributes.with_columns(weight=arcs.weights.astype(np.float32))
        attributes = attributes.rename(lambda name: "edge_" + name.removeprefix("edge_"))
        edge_index = torch.from_numpy(np.stack([arcs.sources, arcs.destinations], dtype=np.int64))
        structure = {"edge_index": edge_index, "num_nodes": self._num_nodes}
        return Data.from_dict(pyg_values(self.nodes) | pyg_values(attributes) | structure)

    @property
    def _num_nodes(self) -> int:
        return self._dataset.num_nodes

    @cached_property
    def _subject(self) -> Subject:
        if not self._request.label:
            raise InputError("The nodes have no labels. Name their column in read, as `label`.")
        return NodeTask.subject_of(self._dataset, self._request)

    @cached_property
    def _labels(self) -> list[Label]:
        return NodeTask.read_labels(self._dataset, self._subject, self._request, Notes())

    def _arcs(self) -> Arcs:
        if has_types(self._dataset):
            raise InputError("This needs a graph without types. Use to_graph, nodes and edges.")
        return merged_arcs(self._dataset, ORDINARY, self.directed, Notes())

    def __repr__(self) -> str:
        rows = self._dataset.num_edge_rows
        return f"GraphTables(nodes={self._num_nodes}, edges={rows}, directed={self.directed})"


def _split_request(task: str, options: Recipe) -> Request:
    """Without a refit, even a small table gets a single split."""
    request = Request.of(task, Sources(), None, {**options, "refit": False})
    check_split_options(request.split)
    return request


def _warn_of_unused_split(table: Table, request: Request, notes: Notes) -> None:
    column = next(filter(_SPLIT_COLUMN.fullmatch, table.columns), None)
    if column and not request.split.split_column:
        notes.warn(f"{table.name} has a split of its own. To use it, give split_column={column!r}.")
