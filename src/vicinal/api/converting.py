"""`read` converts between files and other libraries' graphs, keeping ids and attributes."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy import sparse

from vicinal.data.arcs import Arcs, merged_arcs, stored_arcs
from vicinal.data.cells import are_classes_with_units, count_leading_zeros, narrowed, try_numbers
from vicinal.data.dataset import Dataset
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.features.relations import adjacency_of, mapped_adjacency
from vicinal.graph import Graph
from vicinal.graph.graph import ORDINARY, ordinary_graph
from vicinal.io.graphs.assembling import read_dataset
from vicinal.io.reading import Source
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, DataOptions, refuse_unknown_columns, take


@dataclass(frozen=True, repr=False)
class GraphTables:
    """`read` returns this. The constructor is internal. In arrays, node k is row k of `nodes`."""

    _dataset: Dataset
    _directed: bool

    @property
    def directed(self) -> bool:
        """Return whether edges run only from source to target."""
        return self._directed

    @property
    def nodes(self) -> pl.DataFrame:
        """Return a frame of `id` and then the nodes' attributes."""
        nodes = self._dataset.nodes["node"]
        return _frame({"id": nodes.ids}, nodes.table, [nodes.id_column or "id"])

    @property
    def edges(self) -> pl.DataFrame:
        """Return each row that was read, as `source`, `target`, any `weight` and the attributes."""
        edges = self._dataset.edges[ORDINARY]
        ids = self._dataset.nodes["node"].ids
        leading = {"source": ids.gather(edges.sources), "target": ids.gather(edges.targets)}
        if edges.weights is not None:
            leading["weight"] = pl.Series(edges.weights)
        used = [edges.roles.source, edges.roles.target, edges.roles.weight]
        return _frame(leading, edges.table, used)

    def to_graph(self) -> Graph:
        """Return the arcs that `fit` trains on: duplicates merged, undirected edges both ways."""
        size = self._num_nodes
        stored = stored_arcs(self._dataset, ORDINARY, self.directed, Notes())
        if stored is not None:
            return ordinary_graph(mapped_adjacency(stored.forward, size))
        arcs = self._arcs()
        return ordinary_graph(adjacency_of(arcs.sources, arcs.destinations, (size, size)))

    def to_edge_weight(self) -> torch.Tensor | None:
        """Return the weight of each arc of `to_graph`, or None if the edges have no weights."""
        stored = stored_arcs(self._dataset, ORDINARY, self.directed, Notes())
        weights = self._arcs().weights if stored is None else stored.forward.weights
        return None if weights is None else torch.tensor(weights, dtype=torch.float32)

    def to_scipy(self) -> Any:
        """Return the arcs of `to_graph` as a CSR array. Entry (i, j) is the weight of i → j."""
        arcs = self._arcs()
        weights = np.ones(len(arcs.sources)) if arcs.weights is None else arcs.weights
        shape = (self._num_nodes, self._num_nodes)
        return sparse.csr_array((weights, (arcs.sources, arcs.destinations)), shape=shape)

    def to_networkx(self) -> Any:
        """Return a NetworkX graph, or a multigraph if any edge repeats. Leave out blank values."""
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
        """Return a PyG `Data` object with the arcs of `to_graph`.

        Numbers become tensors, and other columns become lists. The columns x[0], x[1] and so on
        become the matrix `x`. The names of edge columns start with "edge_".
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
        return Data.from_dict(_pyg_values(self.nodes) | _pyg_values(attributes) | structure)

    @property
    def _num_nodes(self) -> int:
        return self._dataset.sizes["node"]

    def _arcs(self) -> Arcs:
        return merged_arcs(self._dataset, ORDINARY, self.directed, Notes())

    def __repr__(self) -> str:
        rows = len(self._dataset.edges[ORDINARY])
        return f"GraphTables(nodes={self._num_nodes}, edges={rows}, directed={self.directed})"


def _frame(leading: dict[str, pl.Series], table: Table, used: list[str | None]) -> pl.DataFrame:
    """Return the `leading` columns, followed by the table's columns other than those `used`."""
    columns = dict(leading)
    for name in table.without(used):
        new_name = f"{name}_attribute" if name in leading else name
        columns[new_name] = _with_inferred_type(table[name]) if table.is_text else table[name]
    return pl.DataFrame(columns)


def _with_inferred_type(cells: pl.Series) -> pl.Series:
    """Turn text into integers, booleans or floats, if every cell is one."""
    if cells.dtype != pl.String or count_leading_zeros(cells):
        return cells
    cells = narrowed(cells)
    if cells.dtype != pl.String:
        return cells
    lower_case = cells.str.to_lowercase()
    if lower_case.is_in(["true", "false"]).all():
        return lower_case == "true"
    if are_classes_with_units(cells):
        return cells
    numbers, is_unreadable = try_numbers(cells)
    if is_unreadable.any() or not cells.str.contains(r"\d").any():
        return cells
    return numbers


def _pyg_values(frame: pl.DataFrame) -> dict[str, Any]:
    """Turn columns into tensors or lists, joining name[0], name[1] and so on into a matrix."""
    groups: dict[str, list[pl.Series]] = {}
    for column in frame:
        name = re.sub(r"\[\d+\]$", "", column.name)
        groups.setdefault(name, []).append(column)
    values: dict[str, Any] = {}
    for name, columns in groups.items():
        if not all(map(_fits_in_tensor, columns)):
            values |= {column.name: column.to_list() for column in columns}
            continue
        matrix = torch.from_numpy(np.column_stack([column.to_numpy() for column in columns]))
        is_vector = len(columns) == 1 and name not in ("x", "edge_attr")
        values[name] = matrix[:, 0] if is_vector else matrix
    return values


def _fits_in_tensor(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or (column.dtype == pl.Boolean and not column.has_nulls())


def read(
    *,
    edges: Source,
    nodes: Source | None = None,
    directed: bool | None = None,
    ignore: str | list[str] | None = None,
    **columns: str | None,
) -> GraphTables:
    """Read a graph without node or edge types, in the same way as `fit`.

    `edges` may also be a NetworkX, SciPy or PyG graph. `ignore` keeps a column from being taken for
    the weights. `columns` are as in `Predictor`.
    """
    refuse_unknown_columns(columns)
    notes = Notes()
    reserved = take(DataOptions, {"ignore": ignore}).ignore
    dataset = read_dataset(nodes, edges, take(ColumnRoles, columns), notes, reserved=reserved)
    if list(dataset.edges) != [ORDINARY]:
        raise InputError("read takes one table of edges, without types.")
    return GraphTables(dataset, dataset.is_directed(directed, notes))
