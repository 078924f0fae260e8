"""Matches X and y to the graph that a node estimator was given as its parameters."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from vicinal.arrays import Array
from vicinal.data.cells import as_text
from vicinal.data.nodes import as_keys, is_rounded, numbers_among
from vicinal.errors import InputError, check_choice, quoted
from vicinal.io.prepared.opening import prepared_folder
from vicinal.io.reading import Source
from vicinal.notes import Notes, count
from vicinal.options import Recipe
from vicinal.settings import Request, Sources
from vicinal.sklearn.inputs import label_frame
from vicinal.sklearn.leaks import refuse_copies
from vicinal.tasks.reading import read_tables

_ID = "id"
# Some models take the labels in a table as inputs. No column of the user's may pass for those,
# even in the tables that a saved model is given later.
_LABEL_PREFIX = "given_"


class GraphInputs:
    """The tables, read as `fit` will read them for this task and these options."""

    def __init__(
        self, task: str, edges: Source, nodes: Source, node_type: str | None, options: Recipe
    ) -> None:
        if edges is None:
            raise InputError("Give the graph's table of edges as the parameter edges.")
        of_job = {name: value for name, value in options.items() if name != "out"}
        self._request = Request.of(task, Sources(nodes, edges), None, of_job)
        self._dataset = read_tables(self._request, Notes(quiet=True))
        types = list(self._dataset.nodes)
        if node_type is None and len(types) > 1:
            raise InputError(f"Say which nodes X holds, with node_type: {quoted(types)}.")
        self.node_type = types[0] if node_type is None else node_type
        check_choice("node_type", self.node_type, types)
        self._nodes = self._dataset.nodes[self.node_type]

    def refuse_leaks(self, x: pl.Series, labels: list[pl.Series]) -> None:
        """Raise an error if an id is unknown, or if a feature is one of the labels."""
        rows = find_ids(x, self._nodes.keys)
        table = self._nodes.table
        reserved = table.find_all(self._request.reserved_columns)
        features = table.without([self._nodes.id_column or _ID, *reserved])
        for label in labels:
            refuse_copies(table, features, rows, label)

    def nodes_with_labels(self, x: pl.Series, labels: list[pl.Series]) -> tuple[Source, list[str]]:
        """Return the node tables with one more, which is blank outside X, and its labels' names."""
        sources = self._request.sources
        if folder := prepared_folder(sources.nodes, sources.edges):
            raise InputError(f"y cannot be added to the prepared folder {folder}. Give its tables.")
        taken = {name for table in self._dataset.tables for name in table.columns}
        given = label_frame(labels, sorted(taken), _LABEL_PREFIX)
        rows = find_ids(x, self._nodes.keys)
        places = np.full(len(self._nodes), -1)
        places[rows] = np.arange(len(rows))
        for label in given:
            differs = label.ne_missing(label.gather(places[rows]))
            if differs.any():
                repeated = quoted(x.filter(differs).unique(maintain_order=True))
                raise InputError(f"X repeats {repeated} with different labels. A node has one.")
        row_of_node = pl.Series(places).replace(-1, None)
        columns = [self._nodes.ids.alias(_ID), *(label.gather(row_of_node) for label in given)]
        return [sources.nodes, {self.node_type: pl.DataFrame(columns)}], given.columns

    def for_predictor(self) -> dict[str, Any]:
        """Return the arguments with which a predictor reads the user's own tables."""
        sources = self._request.sources
        return {"edges": sources.edges, "nodes": sources.nodes, **asdict(self._request.roles)}


def find_ids(x: pl.Series, keys: pl.Series) -> Array:
    """Return the place among the graph's `keys` of each id in X."""
    if is_rounded(x).any():
        raise InputError("X has ids that lost digits as floats. Give them as text or integers.")
    rows = numbers_among(as_text(x), keys)
    rows = np.where(rows < 0, numbers_among(as_keys(x), keys), rows)
    if (rows < 0).any():
        unknown = x.filter(rows < 0).unique(maintain_order=True)
        raise InputError(
            f"X has {count(len(unknown), 'id')} that the graph lacks: {quoted(unknown)}. "
            f"It has ids such as {quoted(keys[:3])}."
        )
    return rows
