"""Reads the tables that a request names, and checks its options against them."""

from dataclasses import replace

import numpy as np

from vicinal.arrays import Array
from vicinal.data.cells import as_text
from vicinal.data.collection import Collection
from vicinal.data.dataset import Dataset
from vicinal.data.table import Table, require_in_any
from vicinal.errors import InputError, quoted
from vicinal.features.encoders.embedding import TextInputs
from vicinal.io.collections.in_memory import DescribedCollection
from vicinal.io.collections.reading import read_collections
from vicinal.io.graphs.assembling import read_dataset
from vicinal.io.reading import read_table
from vicinal.notes import Notes, count
from vicinal.options import Architecture, no_effect, option_names
from vicinal.settings import Request
from vicinal.training import Run


def read_tables(request: Request, notes: Notes) -> Dataset:
    """Read the nodes and edges of one graph."""
    sources = request.sources
    if sources.graphs is not None or sources.labels is not None:
        raise InputError(
            f"The {request.task.name} task takes edges and nodes, not graphs or labels."
        )
    dataset = read_dataset(
        sources.nodes,
        sources.edges,
        request.roles,
        notes,
        bipartite=request.data.bipartite,
        reserved=request.reserved_columns,
        time_column=request.split.time_column,
        one_way_messages=request.data.directed if _may_send_one_way(request) else False,
    )
    dataset = replace(dataset, directed=dataset.is_directed(request.data.directed, notes))
    _check_named_columns(request, dataset.tables, notes)
    nodes = count(dataset.num_nodes, "node")
    if len(dataset.nodes) > 1:
        by_type = (f"{count(n, 'node')} of type {name!r}" for name, n in dataset.sizes.items())
        nodes = ", ".join(by_type)
    notes.say(f"The graph has {nodes} and {count(dataset.num_edge_rows, 'row')} of edges.")
    return dataset


def _may_send_one_way(request: Request) -> bool:
    """A task without the option --reverse-messages always sends messages both ways."""
    is_optional = "reverse_messages" in option_names(Architecture, family=request.task.family)
    return is_optional and not request.settings.reverse_messages


def text_inputs(request: Request, run: Run) -> TextInputs:
    return TextInputs(request.text_form, run.text_model)


def graph_columns(request: Request) -> list[str]:
    """List the columns that describe a whole graph, though they may be repeated on its rows."""
    reserved = [name for name in request.reserved_columns if name not in request.data.ignore]
    return [*reserved, *request.data.feature, *request.data.keep]


def read_graphs(request: Request, notes: Notes) -> Collection:
    """Read many whole graphs."""
    sources = request.sources
    (graphs,) = read_collections(
        sources.graphs,
        sources.nodes,
        sources.edges,
        request.roles,
        notes,
        directed=request.data.directed,
        of_graphs=graph_columns(request),
        ignored=request.data.ignore,
    )
    table = graphs.table
    if sources.labels is not None:
        more = read_table(sources.labels, "labels", request.roles.encoding, notes)
        if len(more) != len(table):
            raise InputError(
                f"{more.name} has {len(more):,} rows, for {count(len(table), 'graph')}."
            )
        if replaced := [name for name in more.without([graphs.key]) if name in table.columns]:
            notes.warn(f"{more.name} replaces the columns {quoted(replaced)} of {table.name}.")
        frame = table.frame.with_columns(more[name] for name in more.without([graphs.key]))
        graphs = replace(graphs, table=table.with_frame(frame))
        if isinstance(graphs, DescribedCollection) and not more.find_all(graphs.label):
            graphs = replace(graphs, label=(), label_type=None)  # The given labels come first.
    tables = [graphs.table, graphs.nodes, graphs.edges]
    if graphs.molecules:
        tables.append(graphs.molecules.descriptors)
    _check_named_columns(request, tables, notes)
    if isinstance(graphs, DescribedCollection):
        graphs = _without_label_copies(graphs, request.label or graphs.label, notes)
    nodes = count(int(graphs.sizes.sum()), "node")
    notes.say(f"{table.name} has {count(len(graphs), 'graph')}, with {nodes} in all.")
    return graphs


def _without_label_copies(graphs: Collection, labels: tuple[str, ...], notes: Notes) -> Collection:
    """Drop each column of the nodes or the edges that has a label's name and repeats its values."""

    def without_copies(members: Table, rows: Array, graph_of_row: Array) -> Table:
        copies = []
        for name in graphs.table.find_all(labels):
            column = members.find(name)
            if column is None or members[column].dtype.is_nested() or len(rows) == 0:
                continue
            same = (
                as_text(members[column].gather(rows)) == as_text(graphs.table[name])[graph_of_row]
            )
            if same.any() and same.all():
                notes.say(f"{members.name}: {column!r} repeats the label, so it is not a feature.")
                copies.append(column)
        return members.drop(copies) if copies else members

    graph_of_node = graphs.graph_of_node()
    return replace(
        graphs,
        nodes=without_copies(graphs.nodes, np.arange(len(graph_of_node)), graph_of_node),
        edges=without_copies(graphs.edges, graphs.row_of_arc, graph_of_node[graphs.destinations]),
    )


def _check_named_columns(request: Request, tables: list[Table], notes: Notes) -> None:
    for name in request.data.ignore:
        require_in_any(tables, name, "--ignore")
    for name in request.data.categorical:
        require_in_any(tables, name, "--categorical")
        if name in request.reserved_columns:
            notes.warn(no_effect("categorical", f"on {name!r}, which is not a feature"))
