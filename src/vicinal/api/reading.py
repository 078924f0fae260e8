"""`read` gives one graph or a set of graphs to a training loop, or to another library."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, overload

from vicinal.api.converting import GraphTables
from vicinal.api.graph_dataset import GraphDataset
from vicinal.data.dataset import Dataset
from vicinal.data.table import require_in_any
from vicinal.errors import InputError
from vicinal.io.formats.objects import is_from
from vicinal.io.graphs.assembling import read_dataset
from vicinal.io.reading import Source
from vicinal.notes import Notes
from vicinal.options import refuse_unknown_columns
from vicinal.settings import Request, Sources

_PYG_LABEL = "y"


@overload
def read(*, graphs: Source, **others: Any) -> GraphDataset: ...


@overload
def read(*, graph_id: str, **others: Any) -> GraphDataset: ...


@overload
def read(*, edges: Source, **others: Any) -> GraphTables: ...


def read(
    *,
    edges: Source | None = None,
    nodes: Source | None = None,
    graphs: Source | None = None,
    labels: Source | None = None,
    label: str | Sequence[str] = (),
    label_type: str | None = None,
    categorical: str | Sequence[str] = (),
    directed: bool | None = None,
    ignore: str | list[str] | None = None,
    like: GraphDataset | None = None,
    **columns: Any,
) -> GraphTables | GraphDataset:
    """Read one graph, or a set of whole graphs, in the same way as `fit`.

    Args:
        edges: The table of edges, as a path or a frame. It may instead be a graph file, a folder
            from `prepare`, or a NetworkX, SciPy or PyG graph, which may be a `HeteroData`. With
            types, it is a map such as `{("user", "rates", "movie"): ratings}`.
        nodes: The table of nodes, or a list of tables to join. With types, it is a map such as
            `{"movie": movies}`.
        graphs: A set of whole graphs: a table with SMILES, the path of an SDF, TU or graph6 file, a
            list or data set of PyG or NetworkX graphs, or a `GraphDataset`. With `edges`, it is a
            table with a row for each graph's id.
        labels: More columns for a set of graphs, with a row for each graph in order.
        label: The column or columns that hold the labels of the nodes, or of the whole graphs. They
            are never features. By default, they are PyG's `y`, or a TU data set's own.
        label_type: Whether the labels are a `"class"`, a `"number"` or a `"list"` such as `a|b`. By
            default, their values decide.
        categorical: Columns to encode as categories, though they hold numbers.
        directed: Whether edges run only from source to target. By default they run both ways,
            unless the file or the object says otherwise.
        ignore: Columns that are neither features nor weights.
        like: A data set whose encoders and classes these graphs take, so that one network suits
            both. By default, the encoders are fitted on all the graphs that are read.
        **columns: The names of the columns that are not found by themselves: `id`, `source`,
            `target`, `weight`, `smiles` and `graph_id`, and the files' `encoding`.

    Returns:
        A `GraphDataset` if `graphs` or `graph_id` is given, and otherwise `GraphTables`.
    """
    refuse_unknown_columns(columns)
    options = {
        "label_type": label_type,
        "categorical": categorical,
        "directed": directed,
        "ignore": ignore,
    }
    sources = Sources(nodes, edges, graphs, labels)
    # The graph task takes every option that is here, so it checks them for one graph too.
    request = Request.of("graph", sources, label, options | columns)
    if graphs is not None or request.roles.graph_id:
        if like is not None and not isinstance(like, GraphDataset):
            raise InputError(f"`like` must be a GraphDataset, not {type(like).__name__}.")
        return GraphDataset(request, like, Notes())
    if edges is None:
        raise InputError("Give `edges` for one graph, or `graphs` for a set of graphs.")
    if labels is not None or like is not None:
        raise InputError(
            "`labels` and `like` are for a set of graphs. Give `graphs` or `graph_id`."
        )
    return _read_one_graph(request, Notes())


def _read_one_graph(request: Request, notes: Notes) -> GraphTables:
    sources = request.sources
    reserved = request.reserved_columns
    dataset = read_dataset(sources.nodes, sources.edges, request.roles, notes, reserved=reserved)
    dataset = replace(dataset, directed=dataset.is_directed(request.data.directed, notes))
    for name in request.data.categorical:
        require_in_any(dataset.tables, name, "--categorical")
    for name in request.label:
        require_in_any([nodes.table for nodes in dataset.nodes.values()], name, "--label")

    if is_from("torch_geometric", sources.edges) and _node_columns(dataset, [_PYG_LABEL]):
        request = request.with_given({"ignore": [*request.data.ignore, _PYG_LABEL]})
        request = replace(request, label=request.label or (_PYG_LABEL,))
    label = _node_columns(dataset, request.label)
    return GraphTables(dataset, replace(request, sources=Sources(), label=label))


def _node_columns(dataset: Dataset, names: Sequence[str]) -> tuple[str, ...]:
    """Find columns among the nodes of any type. A vector stands for all its components."""
    found = (column for nodes in dataset.nodes.values() for column in nodes.table.find_all(names))
    return tuple(dict.fromkeys(found))
