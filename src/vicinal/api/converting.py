"""Between a user's files and other libraries' graphs, with ids and attributes kept."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy import sparse

from vicinal.data.arcs import Arcs, merged_arcs, stored_arcs
from vicinal.data.cells import has_leading_zeros, narrowed, try_numbers
from vicinal.data.dataset import Dataset
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.graph import ORDINARY, ordinary_graph
from vicinal.io.graphs.assembling import read_dataset
from vicinal.io.reading import Source
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, DataOptions, refuse_unknown_columns, take
from vicinal.tasks.wiring import adjacency_of, mapped_adjacency


@dataclass(frozen=True, repr=False)
class GraphTables:
    """What `read` returns. The constructor is internal. In arrays, node k is row k of `nodes`."""

    _dataset: Dataset
    _directed: bool

    @property
    def directed(self) -> bool:
        return self._directed

    @property
    def nodes(self) -> pl.DataFrame:
        """`id`, then the attributes."""
        nodes = self._dataset.nodes["node"]
        return _frame({"id": nodes.ids}, nodes.table, [nodes.id_column or "id"])

    @property
    def edges(self) -> pl.DataFrame:
        """`source`, `target`, any `weight`, then the attributes, with a row for each row read."""
        edges = self._dataset.edges[ORDINARY]
        ids = self._dataset.nodes["node"].ids
        first = {"source": ids.gather(edges.sources), "target": ids.gather(edges.targets)}
        first |= {} if edges.weights is None else {"weight": pl.Series(edges.weights)}
        return _frame(
            first, edges.table, [edges.roles.source, edges.roles.target, edges.roles.weight]
        )

    def to_graph(self) -> Graph:
        """The arcs that `fit` trains on: duplicates merged, and undirected edges both ways."""
        if stored := stored_arcs(self._dataset, ORDINARY, self.directed, Notes()):
            return ordinary_graph(mapped_adjacency(stored.forward, self._dataset.sizes["node"]))
        arcs, shape = self._arcs()
        return ordinary_graph(adjacency_of(arcs.sources, arcs.destinations, shape))

    def to_scipy(self) -> Any:
        """Those arcs as a CSR array, whose entry (i, j) is the weight of i → j."""
        arcs, shape = self._arcs()
        weights = np.ones(len(arcs.sources)) if arcs.weights is None else arcs.weights
        return sparse.csr_array((weights, (arcs.sources, arcs.destinations)), shape=shape)

    def to_networkx(self) -> Any:
        """A multigraph if any edge is repeated. Blank attributes are left out."""
        import networkx as nx

        def attributes(row: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in row.items() if value is not None}

        edge_of_row = self._arcs()[0].edge_of_row
        is_multi = len(np.unique(edge_of_row)) < len(edge_of_row)
        graph = getattr(nx, "Multi" * int(is_multi) + "Di" * self.directed + "Graph")()
        graph.add_nodes_from((row.pop("id"), attributes(row)) for row in self.nodes.to_dicts())
        rows = self.edges.to_dicts()
        graph.add_edges_from(
            (row.pop("source"), row.pop("target"), attributes(row)) for row in rows
        )
        return graph

    def to_pyg(self) -> Any:
        """A `Data` with `to_graph`'s arcs. Columns x[0], x[1]… become the matrix `x`.

        Numbers become tensors and other columns lists. Edge columns' names start with "edge_".
        """
        from torch_geometric.data import Data

        arcs, (size, _) = self._arcs()
        numbers, first_row = np.unique(arcs.edge_of_row, return_index=True)
        by_arc = self.edges.drop("source", "target")
        by_arc = (
            by_arc[first_row[numbers.searchsorted(arcs.edge_of_arc)]] if by_arc.width else by_arc
        )
        if arcs.weights is not None:
            by_arc = by_arc.with_columns(weight=arcs.weights.astype(np.float32))
        values = _arrays(by_arc.rename(lambda name: "edge_" + name.removeprefix("edge_")))
        edge_index = torch.from_numpy(np.stack([arcs.sources, arcs.destinations], dtype=np.int64))
        return Data.from_dict(
            _arrays(self.nodes) | values | {"edge_index": edge_index, "num_nodes": size}
        )

    def _arcs(self) -> tuple[Arcs, tuple[int, int]]:
        size = self._dataset.sizes["node"]
        return merged_arcs(self._dataset, ORDINARY, self.directed, Notes()), (size, size)

    def __repr__(self) -> str:
        nodes = self._dataset.sizes["node"]
        rows = len(self._dataset.edges[ORDINARY])
        return f"GraphTables(nodes={nodes}, edges={rows}, directed={self.directed})"


def _frame(first: dict[str, pl.Series], table: Table, roles: list[str | None]) -> pl.DataFrame:
    others = {n + "_attribute" * (n in first): table[n] for n in table.without(roles)}
    return pl.DataFrame(first | {n: _typed(c) if table.is_text else c for n, c in others.items()})


def _typed(cells: pl.Series) -> pl.Series:
    if (
        cells.dtype != pl.String
        or has_leading_zeros(cells)
        or (cells := narrowed(cells)).dtype != pl.String
    ):
        return cells
    if cells.str.to_lowercase().is_in(["true", "false"]).all():
        return cells.str.to_lowercase() == "true"
    numbers, junk = try_numbers(cells)
    return cells if junk.any() or not cells.str.contains(r"\d").any() else numbers


def _arrays(frame: pl.DataFrame) -> dict[str, Any]:
    groups: dict[str, list[pl.Series]] = {}
    for column in frame:
        groups.setdefault(re.sub(r"\[\d+\]$", "", column.name), []).append(column)
    arrays: dict[str, Any] = {}
    for name, columns in groups.items():
        is_numbers = all(
            c.dtype.is_numeric() or (c.dtype == pl.Boolean and not c.has_nulls()) for c in columns
        )
        if not is_numbers:
            arrays |= {column.name: column.to_list() for column in columns}
            continue
        matrix = torch.from_numpy(np.column_stack([column.to_numpy() for column in columns]))
        is_vector = len(columns) == 1 and name not in ("x", "edge_attr")
        arrays[name] = matrix[:, 0] if is_vector else matrix
    return arrays


def read(
    *,
    edges: Source,
    nodes: Source | None = None,
    directed: bool | None = None,
    ignore: str | list[str] | None = None,
    **columns: str | None,
) -> GraphTables:
    """A graph without types, read as `fit` reads it. `edges` may be a NetworkX, SciPy or PyG graph.

    `ignore` keeps a column from being taken for the weights. `columns` are as in `Predictor`.
    """
    refuse_unknown_columns(columns)
    notes = Notes()
    reserved = take(DataOptions, {"ignore": ignore}).ignore
    dataset = read_dataset(nodes, edges, take(ColumnRoles, columns), notes, reserved=reserved)
    if list(dataset.edges) != [ORDINARY]:
        raise InputError("read takes one table of edges, without types.")
    return GraphTables(dataset, dataset.is_directed(directed, notes))
