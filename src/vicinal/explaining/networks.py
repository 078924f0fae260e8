"""Explains a node or a pair, by its columns and the edges around it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse import csgraph
from torch import Tensor

from vicinal.arrays import Array
from vicinal.data.dataset import Dataset
from vicinal.data.nodes import as_keys
from vicinal.data.pairs import PairSpace
from vicinal.errors import InputError
from vicinal.explaining.occlusion import Measure, Part, Reasons, effects
from vicinal.features.columns import side_by_side
from vicinal.notes import Notes
from vicinal.tasks.edge_model import EdgeModel, Question
from vicinal.tasks.inputs import Scene
from vicinal.tasks.job import Query
from vicinal.tasks.link_model import LinkModel
from vicinal.tasks.node_model import NodeModel

_HOPS = 3
_WORK = 3e6  # nodes and edges, over all the trials of one kind


class _Subject(NamedTuple):
    scene: Scene
    nodes: list[tuple[str, int]]  # their types and numbers
    outputs: Callable[[Scene], Tensor]


def explain_node(model: NodeModel, query: Query, node: str, label: str | None) -> Reasons:
    scene = model.read(query)
    quiet = query._replace(notes=Notes(quiet=True))
    row = _number(scene.tables, model.node_type, node)
    targets, outputs = model.predictor(scene, query)
    subject = _Subject(scene, [(model.node_type, row)], lambda s: outputs(s, quiet)[[row]])
    return _explain(subject, Measure(targets, label, outputs(scene, query)[[row]]))


def explain_link(model: LinkModel, query: Query, pair: list[str], label: str | None) -> Reasons:
    scene, *_ = model.read(query)
    quiet = query._replace(notes=Notes(quiet=True))
    nodes = [
        (t, _number(scene.tables, t, k)) for t, k in zip(model.relation[::2], pair, strict=True)
    ]
    a, b = (np.array([number]) for _, number in nodes)
    subject = _Subject(scene, nodes, lambda s: model.scoring(s, quiet)(a, b))
    return _explain(subject, Measure(model.blend.targets, label, subject.outputs(scene)))


def explain_edge(model: EdgeModel, query: Query, pair: list[str], label: str | None) -> Reasons:
    """The edges that count are those with known labels, and not the table's rows."""
    scene, known, sources, targets, x = model.read(query)
    relation = model.relation
    quiet = query._replace(notes=Notes(quiet=True))
    nodes = [(t, _number(scene.tables, t, k)) for t, k in zip(relation[::2], pair, strict=True)]
    a, b = (np.array([number]) for _, number in nodes)
    rows = np.flatnonzero((sources == a) & (targets == b))
    if len(rows) == 0 and x.shape[1]:
        raise InputError(f"The model needs the columns of {pair[0]!r} → {pair[1]!r}. Give its row.")
    x = x[rows[:1]] if len(rows) else np.empty((1, 0), np.float32)
    twins = PairSpace.of(scene.tables, relation, True).twins
    if len(own := np.flatnonzero(twins(known.sources, known.targets) == twins(a, b))):
        known = known.take(known.folds != known.folds[own[0]])  # as in predict

    tables = known.in_place_of(scene.tables, relation)
    edges = tables.edges[relation]
    numbered = edges.table.with_frame(pl.DataFrame({"row": np.arange(len(edges))}))
    scene = replace(scene, tables=tables.with_edges(relation, replace(edges, table=numbered)))

    def outputs(scene: Scene, x: Array = x) -> Tensor:
        kept = scene.tables.edges[relation].table["row"].to_numpy()
        return model.outputs(Question(scene, known.take(kept), a, b, x), quiet)

    measure = Measure(model.targets, label, outputs(scene))
    names = np.array(model.columns.channel_names())
    reasons = _explain(_Subject(scene, nodes, outputs), measure)
    for name in dict.fromkeys(names[x[0] != 0].tolist()):
        reasons.columns.append(
            {"name": name, "effect": measure.effect(outputs(scene, x * (names != name)))}
        )
    reasons.columns.sort(key=lambda part: -abs(part["effect"]))
    return reasons


def _number(tables: Dataset, node_type: str, key: str) -> int:
    (number,) = tables.nodes[node_type].numbers(as_keys(pl.Series([key])))
    if number is None:
        raise InputError(f"The graph has no {node_type} {key!r}.")
    return number


def _explain(subject: _Subject, measure: Measure) -> Reasons:
    tables = subject.scene.tables
    u, v = tables.ends()
    size = sum(tables.sizes.values())
    seeds = [tables.starts[node_type] + number for node_type, number in subject.nodes]
    graph = sparse.csr_array((np.ones(len(u)), (u, v)), shape=(size, size))
    hops = csgraph.dijkstra(graph, False, seeds, unweighted=True, limit=_HOPS, min_only=True)
    is_typed = len(tables.nodes) > 1
    trials = int(np.clip(_WORK // (size + len(u)), 30, 150))
    keys = pl.concat([f"{name} " * is_typed + each.keys for name, each in tables.nodes.items()])

    reasons = measure.reasons(" → ".join(keys.gather(seeds)))
    reasons.columns = _columns(subject, measure, hops, trials)
    for first, effect in _edges(subject, measure, hops, trials).items():
        near, far = sorted([int(u[first]), int(v[first])], key=lambda node: hops[node])
        ends = {"source": keys[int(u[first])], "target": keys[int(v[first])]}
        reasons.edges.append(ends | {"hops": int(hops[near]) + 1, "effect": effect})
        if hops[near] == 0:
            reasons.neighbours.append({"name": keys[far], "of": keys[near], "effect": effect})
    return reasons


def _edges(subject: _Subject, measure: Measure, hops: Array, trials: int) -> dict[int, float]:
    """By their first rows. All rows between two nodes go together."""
    scene = subject.scene
    u, v = subject.scene.tables.ends()
    twins = np.minimum(u, v) * len(hops) + np.maximum(u, v)
    distance = hops[u] + hops[v]
    rows = np.flatnonzero(distance < 2 * _HOPS)
    rows = rows[np.unique(twins[rows], return_index=True)[1]]
    rows = rows[np.argsort(distance[rows], kind="stable")]

    def effect(group: Array) -> float:
        tables = scene.tables
        is_kept = ~np.isin(twins, twins[rows[group]])
        for relation, edges in tables.edges.items():
            own, is_kept = np.split(is_kept, [len(edges)])
            tables = tables.with_edges(relation, edges.take(np.flatnonzero(own)))
        return measure.effect(subject.outputs(replace(scene, tables=tables)))

    return {int(rows[k]): size for k, size in effects(len(rows), effect, trials).items()}


def _columns(subject: _Subject, measure: Measure, hops: Array, trials: int) -> list[Part]:
    """Each is set to its mean, or to absent, in every node."""
    scene = subject.scene
    tables = subject.scene.tables
    found = []
    names = {kind: np.array(each.channel_names(), object) for kind, each in scene.columns.items()}
    for kind, x in scene.features.items():
        nearness = 0.05 ** hops[tables.starts[kind] :][: x.shape[0]]
        presence = (x != 0).T @ nearness
        found += [(-presence[k], kind, names[kind][k]) for k in np.flatnonzero(presence)]
    columns = list(dict.fromkeys((kind, name) for _, kind, name in sorted(found)))

    def effect(group: Array) -> float:
        features = {}
        gone = {columns[k] for k in group}
        for kind, x in scene.features.items():
            features[kind] = side_by_side(
                [x * np.array([(kind, n) not in gone for n in names[kind]], bool)]
            )
        return measure.effect(subject.outputs(replace(scene, features=features)))

    return [
        {"name": f"{columns[k][0]} " * (len(names) > 1) + columns[k][1], "effect": size}
        for k, size in effects(len(columns), effect, trials).items()
    ]
