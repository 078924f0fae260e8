"""`rank` computes PageRank, and reports it under the user's ids."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
import torch

from vicinal.data.arcs import merged_arcs
from vicinal.data.nodes import NodeSet
from vicinal.errors import InputError, quoted
from vicinal.features.relations import adjacency_of
from vicinal.graph.graph import ORDINARY
from vicinal.io.graphs.assembling import read_dataset
from vicinal.io.reading import Source
from vicinal.notes import Notes
from vicinal.options import ColumnRoles, DataOptions, take
from vicinal.spectral import pagerank


def rank(
    *,
    edges: Source,
    nodes: Source | None = None,
    directed: bool | None = None,
    ignore: Iterable[str] = (),
    damping: float = 0.85,
    personalize: Iterable[Any] | Mapping[Any, float] | None = None,
    id: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    encoding: str = "utf-8",
) -> pl.DataFrame:
    """Rank the nodes of a graph by PageRank, under their own ids.

    `vicinal.spectral.pagerank` gives the equation, and takes tensors.

    Args:
        edges: The edges, as a file, a frame, a prepared folder or another library's graph.
        nodes: A table of nodes, which adds those that have no edge.
        directed: Whether edges run only from source to target. By default they run both ways,
            unless the file says otherwise.
        ignore: Columns that must not be taken for the weights.
        damping: The probability, from 0 to 1, that the random walk follows an edge and does not
            restart.
        personalize: The ids at which the walk restarts, or a map from each of them to a weight. By
            default it restarts at any node.
        id: The column of `nodes` that holds the ids. This and the next three are found by their
            usual names if they are not given.
        source: The column of `edges` that holds where each edge starts.
        target: The column of `edges` that holds where each edge ends.
        weight: The column of `edges` that holds the weights.
        encoding: The text encoding of the files.

    Returns:
        A frame with a row for each node and the columns `id` and `pagerank`, highest first.

    Raises:
        ConvergenceError: The damping is 1, and the ranks do not settle, as on many bipartite
            graphs.
    """
    notes = Notes()
    ignored = take(DataOptions, {"ignore": ignore}).ignore
    stated = ColumnRoles(id=id, source=source, target=target, weight=weight, encoding=encoding)
    dataset = read_dataset(nodes, edges, stated, notes, reserved=ignored)
    directed = dataset.is_directed(directed, notes)
    if list(dataset.edges) != [ORDINARY]:
        raise InputError("PageRank takes one table of edges, without types.")
    arcs = merged_arcs(dataset, ORDINARY, directed, notes)
    node_set = dataset.nodes["node"]
    if not directed:
        notes.say("Edges are followed both ways. For links or citations, give --directed.")
    scores = pagerank(
        adjacency_of(arcs.sources, arcs.destinations, (len(node_set), len(node_set))),
        None if arcs.weights is None else torch.from_numpy(arcs.weights),
        damping=damping,
        personalization=None if personalize is None else _restart_weights(node_set, personalize),
    )
    frame = pl.DataFrame({"id": node_set.ids, "pagerank": scores.numpy()})
    return frame.sort("pagerank", descending=True, maintain_order=True)


def _restart_weights(nodes: NodeSet, chosen: Iterable[Any] | Mapping[Any, float]) -> torch.Tensor:
    """Return each node's weight as a place for the random walk to restart."""
    if isinstance(chosen, str | int):
        chosen = [chosen]
    if not isinstance(chosen, Mapping):
        chosen = dict.fromkeys(chosen, 1.0)
    names = pl.Series([str(name).strip() for name in chosen], dtype=pl.String)
    numbers = nodes.numbers(names)
    if numbers.has_nulls():
        unknown = names.filter(numbers.is_null())
        raise InputError(f"--personalize: there is no node {quoted(unknown)}.")
    weights = np.bincount(numbers.to_numpy(), list(chosen.values()), len(nodes))
    return torch.from_numpy(weights)
