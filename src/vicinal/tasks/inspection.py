"""The counts and column roles that `inspect` shows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import torch
from scipy import sparse
from scipy.sparse import csgraph

from vicinal import wl
from vicinal.arrays import Array
from vicinal.data.arcs import merged_arcs
from vicinal.data.cells import as_text, filled
from vicinal.data.collection import Collection
from vicinal.data.dataset import Dataset
from vicinal.data.examples import Subject
from vicinal.data.labels import Label, labelled_table, read_labels, warn_of_leaks
from vicinal.data.table import Table
from vicinal.errors import quoted
from vicinal.features.ceiling import ceiling, graph_classes, node_classes
from vicinal.features.columns import ColumnEncoders, kind_of
from vicinal.features.encoded import EncodedGraphs, TrainingRows
from vicinal.features.encoders import ENCODERS, Category
from vicinal.graph import Graph
from vicinal.notes import Notes
from vicinal.settings import Request
from vicinal.tasks.graph import are_directed
from vicinal.tasks.graph_labels import graph_label_names, read_graph_labels
from vicinal.tasks.reading import read_graphs, read_tables
from vicinal.tasks.table_encoder import TableEncoder, fit_node_columns
from vicinal.training.planning import is_huge

Facts: TypeAlias = dict[str, Any]
Roles: TypeAlias = Mapping[str | None, str]


def dataset_facts(request: Request, notes: Notes) -> Facts:
    """With several relations, the counts are totals."""
    dataset = read_tables(request, notes)
    edges, by_relation = _distinct_edges(dataset, notes)
    facts: Facts = {"nodes": dataset.num_nodes}
    for name in next(iter(by_relation.values())):
        facts[name] = sum(counts[name] for counts in by_relation.values())
    facts["directed"] = dataset.directed
    facts |= _shape(dataset.num_nodes, edges)
    if len(dataset.nodes) + len(dataset.edges) > 2:
        facts |= {"node_types": dataset.sizes, "relations": by_relation}

    roles: dict[Subject, Roles] = {
        Subject((name,)): {nodes.id_column: "id"}
        for name, nodes in dataset.nodes.items()
        if nodes.id_column
    }
    for relation, each in dataset.edges.items():
        ends = {each.roles.source: "source", each.roles.target: "target"}
        roles[Subject.of_edges(relation)] = ends | {each.roles.weight: "weight"}
    tables = {subject: subject.table_in(dataset) for subject in roles}
    columns = {key: _columns(request, table, roles[key], notes) for key, table in tables.items()}
    facts["columns"] = [column for each in columns.values() for column in each]
    if not request.label:
        return facts

    with_label = {k: t for k, t in tables.items() if not k.is_pairs and t.find(request.label[0])}
    subject = labelled_table(with_label or tables, request.label)
    table = tables[subject]
    ids = [name for name, role in roles[subject].items() if role != "weight"]
    labels = read_labels(table, request.label, ids, request.data.label_type, notes)
    features = [each["name"] for each in columns[subject] if each["role"] == "feature"]
    warn_of_leaks(table, features, labels, np.arange(len(table)), notes)
    facts["labels"] = {label.column: _balance(label) for label in labels}
    if not subject.is_pairs:
        between_two = edges[:, edges[0] != edges[1]]
        for label in labels:
            y = np.full(dataset.num_nodes, np.nan)
            y[dataset.rows_of(subject.seed_types[0])] = label.values
            facts["labels"][label.column] |= _homophily(y[between_two], label)
        if not is_huge(dataset):
            facts["wl_ceiling"] = _node_ceiling(request, dataset, subject, labels[0])
    facts["homophily"] = facts["labels"][labels[0].column].get("homophily")
    return facts


def collection_facts(request: Request, notes: Notes) -> Facts:
    graphs = read_graphs(request, notes)
    directed = are_directed(graphs, request)
    arcs = np.stack([graphs.sources, graphs.destinations])
    edges = arcs if directed else arcs[:, arcs[0] >= arcs[1]]
    sizes = graphs.sizes[graphs.is_readable()]
    node_columns = _columns(request, graphs.nodes, {}, notes, graphs.categorical)
    edge_columns = _columns(request, graphs.edges, {}, notes, graphs.categorical)
    facts: Facts = {
        "graphs": len(graphs),
        "nodes": int(sizes.sum()),
        "edges": edges.shape[1],
        "duplicate_edges": graphs.duplicates,
        "directed": directed,
        **_shape(int(sizes.sum()), edges),
        "graph_size": _spread(sizes),
        "unreadable": len(graphs) - len(sizes),
        "wl_classes": _count_wl_classes(graphs, node_columns, edge_columns),
    }

    request = replace(request, label=tuple(graph_label_names(graphs, request)))
    if request.label:
        labels = read_graph_labels(graphs, request, notes)
        facts["labels"] = {label.column: _balance(label) for label in labels}
        training = TrainingRows({}, list(request.data.ignore), request.data.categorical)
        classes_of = partial(graph_classes, EncodedGraphs(graphs, training, request.data.feature))
        facts["wl_ceiling"] = ceiling(classes_of, request.settings.layers, labels[0], graphs.names)
    table = graphs.table
    roles: dict[str | None, str] = dict.fromkeys(
        table.without(map(table.find, request.label)), "unused"
    )
    roles[graphs.key] = "id"
    if graphs.molecules:
        roles |= dict.fromkeys(graphs.molecules.column_names, "smiles")
    facts["columns"] = [*_columns(request, table, roles, notes), *node_columns, *edge_columns]
    return facts


def _distinct_edges(dataset: Dataset, notes: Notes) -> tuple[Array, dict[str, Facts]]:
    """Return every distinct edge once, in global numbers, and each relation's counts."""
    every = []
    by_relation = {}
    for relation, rows in dataset.edges.items():
        arcs = merged_arcs(dataset, relation, dataset.directed, notes)
        ends = np.stack([arcs.sources, arcs.destinations])
        if not dataset.is_one_way(relation):
            ends = ends[:, ends[0] >= ends[1]]
        every.append(Subject.of_edges(relation).global_seeds(dataset, ends))
        by_relation[":".join(relation)] = {
            "edges": ends.shape[1],
            "edge_rows": len(rows),
            "duplicate_edges": arcs.duplicates,
            "listed_both_ways": len(rows) - ends.shape[1] - arcs.duplicates,
        }
    return np.hstack(every), by_relation


def _node_ceiling(request: Request, dataset: Dataset, subject: Subject, label: Label) -> Any:
    quiet = Notes(quiet=True)
    every_node = {name: np.arange(size) for name, size in dataset.sizes.items()}
    training = TrainingRows(every_node, request.reserved_columns, request.data.categorical)
    columns = fit_node_columns(dataset, training, quiet)
    encoder = TableEncoder(
        subject, dataset.schema, dataset.directed, columns, ColumnEncoders([]), clock=None
    )
    classes_of = partial(node_classes, encoder.encode(dataset, None, quiet, training))
    keys = dataset.nodes[subject.seed_types[0]].keys
    layers = request.settings.layers
    return ceiling(classes_of, layers, label, lambda rows: keys.gather(rows).to_list())


def _count_wl_classes(
    graphs: Collection, node_columns: list[Facts], edge_columns: list[Facts]
) -> int:
    sizes = graphs.sizes[graphs.is_readable()]
    batch = Graph.from_edge_index(
        torch.from_numpy(np.stack([graphs.sources, graphs.destinations])),
        batch=torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes)),
    )
    edge_labels = _categories(graphs.edges, edge_columns)
    arc_labels = None if edge_labels is None else edge_labels[graphs.row_of_arc]
    labelled = wl.LabelledGraph(batch, _categories(graphs.nodes, node_columns), arc_labels)
    # Empty graphs at the end are not in the batch. They are one more class.
    ends_with_empty = batch.num_graphs < len(sizes)
    return min(len(set(wl.graph_hashes(labelled))) + ends_with_empty, len(sizes))


def _categories(table: Table, columns: list[Facts]) -> Array | None:
    """Number the rows, so that those with all the same categories are equal."""
    names = [each["name"] for each in columns if each.get("type") == Category.kind]
    if not names:
        return None
    cells = table.frame.select(as_text(table[name]).fill_null("") for name in names)
    return cells.to_struct().rank("dense").to_numpy()


def _shape(nodes: int, edges: Array) -> Facts:
    """`edges` lists each distinct edge once. A self-loop adds 2 to its node's degree."""
    a, b = edges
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
    if len(values) == 0:
        return {}
    return {
        "min": float(values.min()),
        "median": float(np.median(values)),
        "mean": float(values.mean()),
        "max": float(values.max()),
    }


def _columns(
    request: Request, table: Table, roles: Roles, notes: Notes, codes: tuple[str, ...] = ()
) -> list[Facts]:
    stated: dict[str | None, str] = {}
    stated |= dict.fromkeys([*table.find_all(request.data.ignore), *table.set_aside], "ignored")
    stated |= {table.find(name): "label" for name in request.label}
    stated |= roles
    categorical = table.find_all(request.data.categorical + codes)
    found = []
    for name in table.columns:
        column: Facts = {"table": table.name, "name": name, "role": stated.get(name, "feature")}
        if column["role"] == "feature":
            kind = Category.kind if name in categorical else kind_of(table, name, notes)
            column |= {"type": kind} if kind in ENCODERS else {"role": "left out", "reason": kind}
        if column["role"] in ("feature", "label"):
            cells = table[name]
            is_plain = (
                cells.dtype.is_integer() or cells.dtype == pl.Binary or cells.dtype.is_nested()
            )
            column["blanks"] = (cells if is_plain else filled(cells)).null_count()
        found.append(column)
    for reason in dict.fromkeys(each["reason"] for each in found if "reason" in each):
        names = [each["name"] for each in found if each.get("reason") == reason]
        notes.warn(f"{table.name}: left out {quoted(names)}, as {reason}.")
    return found


def _balance(label: Label) -> Facts:
    known = label.values[~np.isnan(label.values)]
    facts: Facts = {"labelled": len(known), "blank": len(label.values) - len(known)}
    if label.classes is None:
        return facts | {"type": "number"} | _spread(known)
    sizes = np.bincount(known.astype(int), minlength=len(label.classes)).tolist()
    classes = dict(zip(map(str, label.classes), sizes, strict=True))
    return facts | {"type": "class", "classes": classes}


def _homophily(at_ends: Array, label: Label) -> Facts:
    """Over edges with two labelled ends, find the share that agree, or the correlation."""
    at_ends = at_ends[:, ~np.isnan(at_ends).any(0)]
    a, b = at_ends
    if len(a) == 0 or (label.classes is None and at_ends.var() == 0):
        return {}
    if label.classes is None:
        correlation = 1 - ((a - b) ** 2).mean() / (2 * at_ends.var())
        return {"homophily": float(correlation), "homophily_by_chance": 0.0}
    shares = np.bincount(at_ends.ravel().astype(int)) / at_ends.size
    return {"homophily": float((a == b).mean()), "homophily_by_chance": float(shares @ shares)}
