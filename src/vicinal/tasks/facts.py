"""Counts and column roles, for `inspect`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.sparse import csgraph

from vicinal import wl
from vicinal.arrays import Array
from vicinal.data.arcs import merged_arcs
from vicinal.data.cells import as_text, filled
from vicinal.data.dataset import Dataset
from vicinal.data.labels import Label, labelled_table, read_labels, warn_of_leaks
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.features.columns import kind_of
from vicinal.features.encoders import ENCODERS
from vicinal.graph import Graph
from vicinal.notes import Notes
from vicinal.tasks.ceiling import ceiling, graph_classes, node_classes
from vicinal.tasks.graph import graph_names, labels_of, read_graphs
from vicinal.tasks.inputs import Scene, read_for
from vicinal.tasks.job import Job
from vicinal.tasks.scale import is_huge

Facts = dict[str, Any]


def network_facts(job: Job) -> Facts:
    """With several relations, the counts are totals."""
    network = read_for(job)
    starts = network.starts
    ends, relations = [], {}
    for relation, edges in network.edges.items():
        arcs = merged_arcs(network, relation, job.directed, job.notes)
        one_way = job.directed or relation.source != relation.destination
        once = slice(None) if one_way else arcs.sources >= arcs.destinations
        a, b = arcs.sources[once], arcs.destinations[once]
        ends.append((a + starts[relation.source], b + starts[relation.destination]))
        relations[":".join(relation)] = {
            "edges": len(a),
            "edge_rows": len(edges),
            "duplicate_edges": arcs.duplicates,
            "listed_both_ways": len(edges) - len(a) - arcs.duplicates,
        }
    a, b = map(np.concatenate, zip(*ends, strict=True))
    facts: Facts = {"nodes": sum(network.sizes.values())}
    facts |= {
        name: sum(each[name] for each in relations.values())
        for name in next(iter(relations.values()))
    }
    facts |= {"directed": job.directed} | _shape(facts["nodes"], a, b)
    if len(network.nodes) + len(relations) > 2:
        facts |= {"node_types": network.sizes, "relations": relations}

    roles: list[dict[str | None, str]] = [
        {each.id_column or "id": "id"} for each in network.nodes.values()
    ]
    roles += [
        {getattr(e.roles, r): r for r in ("source", "target", "weight")}
        for e in network.edges.values()
    ]
    tables = dict(enumerate(network.tables))
    unlisted = {k for k, each in enumerate(network.nodes.values()) if each.id_column is None}
    tables = {k: table for k, table in tables.items() if k not in unlisted}
    columns = {k: _columns(job, table, roles[k]) for k, table in tables.items()}
    facts["columns"] = [column for each in columns.values() for column in each]
    if job.label:
        of_nodes = {k: t for k, t in tables.items() if k < len(starts) and t.find(job.label[0])}
        k = labelled_table(of_nodes or tables, job.label)
        taken = [name for name, role in roles[k].items() if role != "weight"]
        labels = read_labels(tables[k], job.label, taken, job.meaning.label_type, job.notes)
        features = [each["name"] for each in columns[k] if each["role"] == "feature"]
        warn_of_leaks(tables[k], features, labels, np.arange(len(tables[k])), job.notes)
        facts["labels"] = {label.column: _balance(label) for label in labels}
        for label in labels if k < len(starts) else []:
            y, start = np.full(facts["nodes"], np.nan), list(starts.values())[k]
            y[start : start + len(label.values)] = label.values
            facts["labels"][label.column] |= _homophily(y[a[a != b]], y[b[a != b]], label)
        if k < len(starts) and not is_huge(network):
            facts["wl_ceiling"] = _node_ceiling(job, network, list(starts)[k], labels[0])
        facts["homophily"] = facts["labels"][labels[0].column].get("homophily")
    return facts


def collection_facts(job: Job) -> Facts:
    graphs, _ = read_graphs(job)
    a, b, sizes = graphs.sources, graphs.destinations, graphs.sizes[graphs.is_readable()]
    once = slice(None) if job.directed else a >= b
    facts: Facts = {"graphs": len(graphs), "nodes": int(sizes.sum()), "edges": len(a[once])}
    facts |= {"duplicate_edges": graphs.duplicates, "directed": job.directed}
    facts |= _shape(facts["nodes"], a[once], b[once]) | {"graph_size": _spread(sizes)}
    facts["unreadable"] = len(graphs) - len(sizes)

    columns = [
        _columns(job, table, {}, graphs.categorical) for table in (graphs.nodes, graphs.edges)
    ]
    node_labels, edge_labels = map(_categories, (graphs.nodes, graphs.edges), columns)
    batch = Graph.from_edge_index(
        torch.from_numpy(np.stack([a, b])),
        batch=torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes)),
    )
    arc_labels = None if edge_labels is None else edge_labels[graphs.row_of_arc]
    hashes = wl.graph_hashes(wl.LabelledGraph(batch, node_labels, arc_labels))
    facts["wl_classes"] = min(len(set(hashes)) + (batch.num_graphs < len(sizes)), len(sizes))

    table = graphs.table
    if job.label or table.find("label", "attribute"):
        labels = labels_of(job, graphs)
        facts["labels"] = {label.column: _balance(label) for label in labels}
        classes_of = partial(graph_classes, graphs, job)
        facts["wl_ceiling"] = ceiling(
            classes_of, job.architecture.layers, labels[0], partial(graph_names, graphs)
        )
    roles: dict[str | None, str] = dict.fromkeys(
        table.without(map(table.find, job.label)), "unused"
    )
    own = _columns(job, table, {**roles, graphs.key: "smiles" if graphs.molecules else "id"})
    return facts | {"columns": [*own, *columns[0], *columns[1]]}


def _node_ceiling(job: Job, network: Dataset, node_type: str, label: Label) -> Facts | None:
    quiet, keys = job.variant("", {"model": job.asked}), network.nodes[node_type].keys
    quiet.notes = Notes(quiet=True)
    scene = Scene.fit(network, {name: np.arange(n) for name, n in network.sizes.items()}, quiet)
    classes_of = partial(node_classes, scene, node_type, job)
    return ceiling(
        classes_of, job.architecture.layers, label, lambda rows: keys.gather(rows).to_list()
    )


def _categories(table: Table, columns: list[Facts]) -> Array | None:
    """A number for each row, equal where all its categories are."""
    names = [each["name"] for each in columns if each.get("type") == "category"]
    if not names:
        return None
    cells = table.frame.select(as_text(table[name]).fill_null("") for name in names)
    return cells.to_struct().rank("dense").to_numpy()


def _shape(nodes: int, a: Array, b: Array) -> Facts:
    """From each distinct edge, once. A self-loop adds 2 to its node's degree."""
    degree = np.bincount(a, minlength=nodes) + np.bincount(b, minlength=nodes)
    matrix = sparse.csr_array((np.ones(len(a)), (b, a)), shape=(nodes, nodes))
    components, component = csgraph.connected_components(matrix, connection="weak")
    return {
        "self_loops": int((a == b).sum()),
        "isolated_nodes": int((degree == 0).sum()),
        "components": int(components),
        "largest_component": int(np.bincount(component).max(initial=0)),
        "degree": _spread(degree),
    }


def _spread(values: Array) -> Facts:
    measures = {"min": np.min, "median": np.median, "mean": np.mean, "max": np.max}
    return {name: float(f(values)) for name, f in measures.items()} if len(values) else {}  # type: ignore[operator]


def _columns(
    job: Job, table: Table, roles: Mapping[str | None, str], codes: tuple[str, ...] = ()
) -> list[Facts]:
    stated = {table.find(name): "ignored" for name in job.meaning.ignore}
    stated |= {table.find(name): "label" for name in job.label} | dict(roles)
    categorical, found = set(map(table.find, job.meaning.categorical + codes)), []
    for name in table.columns:
        column: Facts = {"table": table.name, "name": name, "role": stated.get(name, "feature")}
        if column["role"] == "feature":
            kind = "category" if name in categorical else kind_of(table, name)
            column |= {"type": kind} if kind in ENCODERS else {"role": "left out", "reason": kind}
        if column["role"] in ("feature", "label"):
            cells = table[name]
            is_plain = cells.dtype.is_integer() or cells.dtype.is_nested()
            column["blanks"] = (cells if is_plain else filled(cells)).null_count()
        found.append(column)
    for reason in dict.fromkeys(each["reason"] for each in found if "reason" in each):
        names = [each["name"] for each in found if each.get("reason") == reason]
        job.notes.warn(f"{table.name}: left out {quoted(names)}, as {reason}.")
    return found


def _balance(label: Label) -> Facts:
    known = label.values[~np.isnan(label.values)]
    facts: Facts = {"labelled": len(known), "blank": len(label.values) - len(known)}
    if label.classes is None:
        return facts | {"type": "number"} | _spread(known)
    sizes = np.bincount(known.astype(int), minlength=len(label.classes)).tolist()
    return facts | {
        "type": "class",
        "classes": dict(zip(map(str, label.classes), sizes, strict=True)),
    }


def _homophily(a: Array, b: Array, label: Label) -> Facts:
    """Over edges with both ends labelled: the share that agree, or for numbers the correlation."""
    is_known = ~np.isnan(a + b)
    ends = np.r_[a[is_known], b[is_known]]
    if not is_known.any() or (label.classes is None and ends.var() == 0):
        return {}
    if label.classes is None:
        correlation = 1 - ((a - b)[is_known] ** 2).mean() / (2 * ends.var())
        return {"homophily": float(correlation), "homophily_by_chance": 0.0}
    shares = np.bincount(ends.astype(int)) / len(ends)
    return {
        "homophily": float((a == b)[is_known].mean()),
        "homophily_by_chance": float(shares @ shares),
    }
