"""Explains a node or a pair of nodes, by its columns and the edges around it."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse import csgraph

from vicinal.arrays import Array
from vicinal.data.pairs import pair_ids
from vicinal.explaining.because import closeness_to_target, strongest_links
from vicinal.explaining.edge_rows import facts_of, visible_label, visible_rows
from vicinal.explaining.occlusion import (
    Part,
    Prediction,
    Reasons,
    effects,
    find_reasons,
    largest_first,
)
from vicinal.features.encoded import EncodedTables
from vicinal.features.matrices import side_by_side

_HOPS = 3
_WORK = 3e6  # This counts nodes and edges, over all the trials of one kind.
_FADING = 0.05  # Each hop makes a column this much less likely to matter.


@find_reasons.register
def _explain_tables(data: EncodedTables, prediction: Prediction) -> Reasons:
    example = prediction.example
    visible = visible_rows(data, example)
    ends = visible.ends
    seeds = data.global_seeds(example)[:, 0]
    size = data.dataset.num_nodes
    graph = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(size, size))
    hops = csgraph.dijkstra(graph, False, seeds, unweighted=True, limit=_HOPS, min_only=True)
    trials = int(np.clip(_WORK // (size + ends.shape[1]), 30, 150))
    names = pl.concat(
        [_type_prefix(data, name) + nodes.keys for name, nodes in data.dataset.nodes.items()]
    )

    steps = names.gather(seeds).to_list()
    if data.relations and example.relation is not None:
        steps.insert(1, data.relations.names_of(example.relation)[0])
    reasons = prediction.reasons(" → ".join(steps))
    columns = _node_columns(data, prediction, hops, trials) + _own_columns(data, prediction)
    reasons.columns = largest_first(columns)
    pairs = pair_ids(ends, size)
    is_link = data.subject.is_pairs and not reasons.is_label_a_column and not data.relations
    closeness = closeness_to_target(graph, ends, *seeds) if is_link else np.zeros(len(pairs))
    gains = []
    for place, effect in _edges(data, prediction, ends, hops, closeness, trials).items():
        source, target = ends[:, place].tolist()
        near, far = sorted([source, target], key=lambda node: hops[node])
        edge = {"source": names[source], "target": names[target]}
        edge |= facts_of(data, prediction, visible, place)
        edge["rows"] = int((pairs == pairs[place]).sum())
        reasons.edges.append(edge | {"hops": int(hops[near]) + 1, "effect": effect})
        if hops[near] == 0:
            neighbour = {"name": names[far], "of": names[near], "edge": edge, "effect": effect}
            label = visible_label(data, prediction, far)
            reasons.neighbours.append(neighbour if label is None else neighbour | {"label": label})
        if is_link and near == seeds[0] and far != seeds[1]:
            gains.append((far, names[far], effect if prediction.is_second_class else -effect))
    reasons.because = strongest_links(data, steps[0], gains)
    return reasons


def _type_prefix(data: EncodedTables, node_type: str) -> str:
    return f"{node_type} " if len(data.dataset.nodes) > 1 else ""


def _edges(
    data: EncodedTables,
    prediction: Prediction,
    ends: Array,
    hops: Array,
    closeness: Array,
    trials: int,
) -> dict[int, float]:
    """All the rows between two nodes are taken away together. The first one stands for them."""
    pairs = pair_ids(ends, len(hops))
    distances = hops[ends].sum(0)
    rows = np.flatnonzero(distances < 2 * _HOPS)
    rows = rows[np.unique(pairs[rows], return_index=True)[1]]
    rows = rows[np.lexsort([-closeness[rows], distances[rows]])]

    def effect(group: Array) -> float:
        return prediction.fall(data.without_edges(pairs[rows[group]]))

    return {int(rows[part]): size for part, size in effects(len(rows), effect, trials).items()}


def _node_columns(
    data: EncodedTables, prediction: Prediction, hops: Array, trials: int
) -> list[Part]:
    """Each column is set to its mean, or to absent, in every node."""
    channels = {name: np.array(each.channel_names(), object) for name, each in data.columns.items()}
    by_presence = []
    for node_type, x in data.features.items():
        presence = (x != 0).T @ _FADING ** hops[data.dataset.rows_of(node_type)]
        names = channels[node_type]
        by_presence += [(-presence[k], node_type, names[k]) for k in np.flatnonzero(presence)]
    columns = list(dict.fromkeys((node_type, name) for _, node_type, name in sorted(by_presence)))

    def effect(group: Array) -> float:
        removed = {columns[part] for part in group}
        features = {}
        for node_type, x in data.features.items():
            is_kept = np.array(
                [(node_type, name) not in removed for name in channels[node_type]], bool
            )
            features[node_type] = side_by_side([x * is_kept])
        return prediction.fall(replace(data, features=features))

    return [
        {"name": _type_prefix(data, columns[part][0]) + columns[part][1], "effect": size}
        for part, size in effects(len(columns), effect, trials).items()
    ]


def _own_columns(data: EncodedTables, prediction: Prediction) -> list[Part]:
    """Do the same for the columns of an edge's own row."""
    example = prediction.example
    if example.x is None:
        return []
    channels = np.array(data.example_columns.channel_names())
    return [
        {
            "name": name,
            "effect": prediction.fall(data, replace(example, x=example.x * (channels != name))),
        }
        for name in dict.fromkeys(channels[example.x[0] != 0].tolist())
    ]
