"""A fitted model's attention weights, as a table under the user's ids."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from torch import Tensor

from vicinal.data.collection import Collection
from vicinal.data.dataset import Dataset
from vicinal.errors import InputError
from vicinal.estimators import Ensemble
from vicinal.features.encoded import EncodedGraphs
from vicinal.tasks.base import Question


def attention_frames(ensemble: Ensemble, questions: Iterator[Question]) -> Iterator[pl.DataFrame]:
    """Yield the weights of the heaviest member that has any."""
    members = [member for member in ensemble.members if member.weight]
    attending = [member for member in members if member.estimator.attends]
    if not attending:
        models = ", ".join(dict.fromkeys(each.estimator.settings.model for each in members))
        raise InputError(
            f"This model ({models}) has no attention weights. "
            "Fit one with --model gat, gatv2 or transformer."
        )
    chosen = max(attending, key=lambda member: member.weight)
    earlier_graphs = 0
    for data, _, run, _ in questions:
        if len(members) > 1:
            run.notes.say(f"These are the weights of {chosen.name}, one member of the blend.")
        if isinstance(data, EncodedGraphs):
            nodes = _nodes_of_graphs(data.graphs, earlier_graphs)
            earlier_graphs += len(data.graphs)
        else:
            nodes = _nodes_of_one_graph(data.dataset)
        for layer, weights in enumerate(chosen.estimator.attention(data, run)):
            by_relation: dict[Any, Any] = weights if isinstance(weights, dict) else {None: weights}
            for relation, (edge_index, alpha) in by_relation.items():
                arcs = _named_arcs(edge_index, nodes, relation)
                for head, column in enumerate(alpha.float().numpy(force=True).T):
                    attention = pl.Series(column)
                    yield arcs.select(
                        pl.lit(layer, pl.Int64).alias("layer"),
                        pl.lit(head, pl.Int64).alias("head"),
                        pl.all(),
                        attention=attention,
                    )


def _nodes_of_one_graph(dataset: Dataset) -> pl.DataFrame:
    """Give each node's id, and its type if there are several, by its global number."""
    by_type = [
        pl.DataFrame({"id": nodes.ids}).with_columns(type=pl.lit(name))
        for name, nodes in dataset.nodes.items()
    ]
    nodes = pl.concat(by_type, how="vertical_relaxed")
    return nodes if len(by_type) > 1 else nodes.drop("type")


def _nodes_of_graphs(graphs: Collection, earlier_graphs: int) -> pl.DataFrame:
    """Give each node's id and its graph. Either is a number from 0 if it has no name."""
    graph_of_node = graphs.graph_of_node()
    first_nodes = graphs.sizes.cumsum() - graphs.sizes
    ids = graphs.node_names
    if ids is None:
        ids = pl.Series(np.arange(len(graph_of_node)) - first_nodes[graph_of_node])
    if graphs.key is None:
        names = pl.Series(earlier_graphs + np.arange(len(graphs)))
    else:
        names = graphs.molecules.smiles if graphs.molecules else graphs.table[graphs.key]
    return pl.DataFrame({"id": ids, "graph": names.gather(graph_of_node)})


def _named_arcs(
    edge_index: Tensor, nodes: pl.DataFrame, relation: tuple[str, str, str] | None
) -> pl.DataFrame:
    sources, targets = (nodes[end] for end in edge_index.numpy(force=True))
    arcs = pl.DataFrame({"source": sources["id"], "target": targets["id"]})
    if "graph" in nodes.columns:
        arcs = arcs.select(targets["graph"], pl.all())
    if relation is not None:
        arcs = arcs.with_columns(relation=pl.lit(relation[1]))
    if "type" in nodes.columns:
        arcs = arcs.with_columns(source_type=sources["type"], target_type=targets["type"])
    return arcs
