"""This module recognises the sets of graphs that a Python program holds in memory."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from torch.utils.data import Dataset, Subset

from vicinal.arrays import Array, ranges
from vicinal.data.collection import Collection, Molecules
from vicinal.data.table import Table
from vicinal.io.formats.objects import is_from, is_graph_object
from vicinal.io.frames import is_column


@dataclass(frozen=True)
class DescribedCollection(Collection):
    """These graphs bring their own values for some of the options of `fit`."""

    label: tuple[str, ...] = ()
    label_type: str | None = None
    directed: bool = False

    @classmethod
    def of(cls, graphs: Collection, **options: Any) -> Self:
        """Describe a collection by these values of the fields above."""
        parts = {each.name: getattr(graphs, each.name) for each in fields(graphs)}
        return cls(**parts | options)

    def in_order(self, rows: Array) -> Self:
        """Return these graphs. Unlike those of `take`, the rows may repeat and be in any order."""
        node_offsets: Array = np.r_[0, self.sizes.cumsum()]
        arc_offsets = np.searchsorted(self.destinations, node_offsets)
        sizes = self.sizes[rows]
        arc_counts = np.diff(arc_offsets)[rows]
        nodes = ranges(node_offsets[rows], sizes)
        arcs = ranges(arc_offsets[rows], arc_counts)
        shift = np.repeat(node_offsets[rows] - (sizes.cumsum() - sizes), arc_counts)
        edge_rows, row_of_arc = np.unique(self.row_of_arc[arcs], return_inverse=True)
        molecules = self.molecules and Molecules(
            [column[rows] for column in self.molecules.columns],
            self.molecules.problems[rows],
            _rows_of(self.molecules.descriptors, rows),
        )
        return replace(
            self,
            table=_rows_of(self.table, rows),
            sizes=sizes,
            sources=self.sources[arcs] - shift,
            destinations=self.destinations[arcs] - shift,
            weights=None if self.weights is None else self.weights[arcs],
            nodes=_rows_of(self.nodes, nodes),
            edges=_rows_of(self.edges, edge_rows),
            row_of_arc=row_of_arc,
            molecules=molecules,
            node_names=None if self.node_names is None else self.node_names[nodes],
        )


class SelectedGraphs:
    """This is the base of `vicinal.GraphDataset`: some rows of a collection that has been read."""

    _graphs: DescribedCollection
    _rows: Array


def selected_graphs(source: Any) -> DescribedCollection | None:
    """Return the graphs of a `GraphDataset` or of a `Subset` of one, or None for other sources."""
    selections = []
    while isinstance(source, Subset):
        selections.append(np.asarray(source.indices, np.int64))
        source = source.dataset
    if not isinstance(source, SelectedGraphs):
        return None
    rows = source._rows
    for indices in reversed(selections):
        rows = rows[indices]
    return source._graphs.in_order(rows)


def graph_objects(source: Any) -> list[Any] | None:
    """List the items of a set of PyG or NetworkX graphs, or return None for other sources."""
    if is_from("torch_geometric", source) and hasattr(source, "to_data_list"):
        return source.to_data_list()
    if isinstance(source, Dataset):
        items: Any = source
        return [items[k] for k in range(len(items))]
    if not is_graph_object(source) and is_column(source):
        first = next(iter(source), None)
        if is_graph_object(first) or is_from("vicinal", first):
            return list(source)
    return None


def _rows_of(table: Table, rows: Array) -> Table:
    return table.with_frame(table.frame[rows]) if table.columns else table
