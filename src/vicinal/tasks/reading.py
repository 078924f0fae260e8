"""Reads the tables that a request names, and checks its options against them."""

from dataclasses import replace

from vicinal.data.collection import Collection
from vicinal.data.dataset import Dataset
from vicinal.data.table import Table, require_in_any
from vicinal.errors import InputError, quoted
from vicinal.features.encoders.embedding import TextInputs
from vicinal.io.collections.reading import read_collections
from vicinal.io.graphs.assembling import read_dataset
from vicinal.io.reading import read_table
from vicinal.notes import Notes, count
from vicinal.options import no_effect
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
    )
    dataset = replace(dataset, directed=dataset.is_directed(request.data.directed, notes))
    _check_named_columns(request, dataset.tables, notes)
    nodes = count(dataset.num_nodes, "node")
    if len(dataset.nodes) > 1:
        by_type = (f"{count(n, 'node')} of type {name!r}" for name, n in dataset.sizes.items())
        nodes = ", ".join(by_type)
    notes.say(f"The graph has {nodes} and {count(dataset.num_edge_rows, 'row')} of edges.")
    return dataset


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
        directed=bool(request.data.directed),
        of_graphs=graph_columns(request),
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
    tables = [graphs.table, graphs.nodes, graphs.edges]
    if graphs.molecules:
        tables.append(graphs.molecules.descriptors)
    _check_named_columns(request, tables, notes)
    nodes = count(int(graphs.sizes.sum()), "node")
    notes.say(f"{table.name} has {count(len(graphs), 'graph')}, with {nodes} in all.")
    return graphs


def _check_named_columns(request: Request, tables: list[Table], notes: Notes) -> None:
    for name in request.data.ignore:
        require_in_any(tables, name, "--ignore")
    for name in request.data.categorical:
        require_in_any(tables, name, "--categorical")
        if name in request.reserved_columns:
            notes.warn(no_effect("categorical", f"on {name!r}, which is not a feature"))
